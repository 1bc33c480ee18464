#!/usr/bin/env python3
"""Types the countertop commands from the fenced blocks of some pages into a terminal.

Usage: commands.py BUILD PAGE...

Each page gets a folder of stand-ins for the reader's programs and files. Before a command runs, its
process ids, ports and folders are replaced by ones that belong to this test; one that still names
something outside is refused. Commands must succeed, or name the hardware or right that they lack.
"""
import contextlib
import os
import pty
import re
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(sys.argv[1]).resolve()
PATIENCE_S = 60

PROGRAMS = "app controller host make motor new old server xz".split()
# Sources that open no connection, or only the one that from= or port= names.
HARMLESS = "backtrace log neuralspot opencl perf profile swo xrt ./space.so".split()
ABSENT = "no OpenCL device|no signal `perf.(instructions|cycles)`|as root|perf_event_paranoid|ptrace_scope"
CONSOLE = "".join(f"****** Dcache Accesses : {count}\r\n" for count in (100, 300))
PLACEHOLDERS = {"FILE[@RANGE]": "run.ctr@1..2", "FILE FILE...": "old.ctr new.ctr", "CMD...": "./app"}


def commands_of(page):
    """A line may start with a prompt, go on after a backslash, and end in words after two spaces."""
    for block in re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.M | re.S):
        for line in re.sub(r" *\\\n *", " ", block).splitlines():
            line = re.split(r"  +", line.removeprefix("$ "))[0]
            if re.match(r"(sudo |ssh -n \w+ )?(\./)?countertop( |$)", line):
                yield line


def unused_port(stack):
    """Held but not listened on, so that a connection is refused and can reach nobody else."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def make_local(line, pid, port):
    for placeholder, example in PLACEHOLDERS.items():
        line = line.replace(placeholder, example)
    line = re.sub(r"-p (\d+|PID)", f"-p {pid}", line)
    line = re.sub(r"@[\d.]+s\.\.[\d.]+s", "@100ms..200ms", line)
    line = re.sub(r"-d \d+[a-z]+", "-d 300ms", line)
    line = line.replace("countertop compare ", "countertop compare -r 3 ")
    line = re.sub(r"--listen \S+", f"--listen 127.0.0.1:{port}", line)
    line = re.sub(r"from=[^,\s]+:\d+", f"from=127.0.0.1:{port}", line)
    line = re.sub(r"-s (openocd|qemu)\S*", rf"-s \1,host=127.0.0.1,port={port}", line)
    return re.sub(r"(?<=[ =])/(?=(var|etc|dev|run|sys|tmp|usr)\b)", "./", line)


def reaches_outside(line, pid, port):
    words = shlex.split(line)
    for before, word in zip(words, words[1:]):
        if (re.search(r"(^|[=>])/|^--(pid|source|listen)=|^-[ps].", word)
                or before in ("-p", "--pid") and word != str(pid)
                or before in ("-s", "--source") and word.split(",")[0] not in HARMLESS
                and not word.endswith(f"host=127.0.0.1,port={port}")):
            return True
    return False


def environment_of(folder):
    return dict(HOME=str(folder), PATH=f"{folder}:/usr/bin:/bin", TERM="xterm-256color",
                LC_ALL="C.UTF-8", XDG_CONFIG_HOME=f"{folder}/config", XDG_STATE_HOME=str(folder))


def make_stock(stock):
    def script(name, text):
        (stock / name).write_text(f"#!/bin/sh\n{text}\n")
        (stock / name).chmod(0o755)

    shutil.copytree(SOURCE / "tests/import/fixtures/run", stock)
    shutil.copy(SOURCE / "tests/import/fixtures/axis.vcd", stock / "ila.vcd")
    subprocess.run(["cc", "-g", SOURCE / "tests/manual/motor.c", "-o", stock / "app"], check=True)
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{SOURCE}/include", SOURCE / "doc/example-plugin.c",
                    "-o", stock / "space.so"], check=True)
    for name in PROGRAMS[1:]:
        (stock / name).symlink_to("app")
    (stock / "countertop-demo").symlink_to(BUILD / "countertop-demo")
    (stock / "countertop").symlink_to(BUILD / "countertop")
    (stock / "fw.elf").symlink_to(BUILD / "fixtures/manual.elf")
    script("ssh", 'shift 2; exec "$@"')
    script("flamegraph.pl", "exec cat")
    script("sudo", 'exec "$@"')
    (stock / "tasks.h").write_text("#define TASK_IDLE 0\n#define TASK_BUSY 1\n")
    (stock / "capture.bin").write_bytes(b"\0\0\0\0\0\x80\x01h\x01i\x01\n")
    (stock / "console.log").write_text(CONSOLE)
    subprocess.run(["./countertop", "record", "-o", "sample.ctr", "--snapshot-every", "100ms", "--profile",
                    "-w", "motor.rpm", "--", "./app"], cwd=stock, env={"TICKS": "50", "HOME": stock},
                   check=True, capture_output=True)
    (stock / "var/lib").mkdir(parents=True)
    (stock / "config/countertop").mkdir(parents=True)
    (stock / "config/countertop/config.ini").write_text("[countertop]\nduration = 300ms\n")


def run_in_terminal(line, folder):
    """Returns the exit status, and what was printed outside the dashboard."""
    terminal, side = pty.openpty()
    termios.tcsetwinsize(side, (40, 140))
    shell = subprocess.Popen(["setsid", "--ctty", "bash", "-c", line], cwd=folder,
                             env=environment_of(folder), stdin=side, stdout=side, stderr=side)
    output, deadline = b"", time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        has_ended = os.waitid(os.P_PID, shell.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if select.select([terminal], [], [], 0 if has_ended else 0.05)[0]:
            output += os.read(terminal, 1 << 16)
            spoke = time.monotonic()
        elif has_ended:
            break
        elif b"help" in output and time.monotonic() > spoke + 0.3:
            os.write(terminal, b"q")  # a replay waits for this, and a live view ends by itself
            spoke = time.monotonic()
    os.killpg(shell.pid, signal.SIGKILL)  # a workload is left running when the time is up
    os.close(terminal)
    os.close(side)
    plain = re.sub(rb"\033\[\?1049h.*\033\[\?1049l", b"", output, flags=re.S)
    return shell.wait(), plain.decode(errors="replace")


def prepare_recordings(line, folder, sample):
    for flag, name in re.findall(r"(-o |>)?([\w-]+\.ctr)", line):
        if flag:
            (folder / name).unlink(missing_ok=True)
        elif not (folder / name).exists():
            shutil.copy(sample, folder / name)


def check_page(page, folder, stock, pid):
    shutil.copytree(stock, folder, symlinks=True)
    verdicts = []
    for typed in commands_of(page):
        with contextlib.ExitStack() as stack:
            port = unused_port(stack)
            line = make_local(typed, pid, port)
            if reaches_outside(line, pid, port):
                verdicts.append((False, f"{page.name}: no stand-in for {typed}"))
                continue
            prepare_recordings(line, folder, stock / "sample.ctr")
            status, said = run_in_terminal(line, folder)
        may_miss = "--goal" in line or "--fail-above" in line
        if status == 0 or status == 1 and may_miss:
            verdicts.append((True, f"ran: {typed}"))
        elif status == 2 and re.search(ABSENT, said):
            verdicts.append((True, f"parsed: {typed}"))
        else:
            verdicts.append((False, f"{page.name}: status {status} from {typed}\n{said}"))
    return verdicts


def main(pages):
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(4) as pool:
        scratch, stock = Path(name), Path(name) / "stock"
        make_stock(stock)
        with subprocess.Popen([stock / "app"], env={"TICKS": "30000"}) as running:
            try:
                results = list(pool.map(
                    lambda page: check_page(page, scratch / page.name, stock, running.pid), pages))
            finally:
                running.kill()
    verdicts = [verdict for result in results for verdict in result]
    for is_good, words in verdicts:
        print(words, file=sys.stdout if is_good else sys.stderr)
    return not all(is_good for is_good, _ in verdicts)


sys.exit(main([Path(page) for page in sys.argv[2:]]))
