"""What the benchmarks share. Each is run as NAME.py BUILD and prints its rows with show()."""
import contextlib
import json
import os
import pty
import re
import select
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

BUILD = os.path.abspath(sys.argv[1] if len(sys.argv) > 1 else "build")
COUNTERTOP = f"{BUILD}/countertop"
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
QUIET = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
SCREENS = "Overview", "Scope", "Units", "Functions", "Stats", "Compare", "Log"
IS_ROOT = os.geteuid() == 0


def show(what, figure, beside="", ratio=None, limit=None, least=None, is_met=None):
    """One row: ours, the peer or floor beside it, and their ratio against a limit or a least.
    A target that is no ratio has is_met."""
    verdict = "" if ratio is None else f"{ratio:.3g}x"
    if limit is not None:
        verdict += f" (at most {limit:g}x): {'met' if ratio <= limit else 'MISSED'}"
    if least is not None:
        verdict += f" (at least {least:g}x): {'met' if ratio >= least else 'MISSED'}"
    if is_met is not None:
        verdict += (": " if verdict else "") + ("met" if is_met else "MISSED")
    print(f"{what:<44} {figure:>12}   {beside:<34} {verdict}".rstrip(), flush=True)


def show_floor(ours, floor, what):
    """The row that follows a comparison with a peer."""
    show("  its floor", "", what, ours / floor)


def show_growth(what, small, large, form="{:.0f} ms"):
    """One row for a job made ten times larger. Work that is exactly in proportion would pass or fail
    by chance at ten times the cost, so a quarter is allowed for caches and noise."""
    show(what, form.format(large), "a tenth of the job: " + form.format(small), large / small, 12.5)


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def working_folder(on_disk=False):
    """A temporary folder, made the current one. /tmp may be in memory."""
    with tempfile.TemporaryDirectory(dir="/var/tmp" if on_disk else None) as folder:
        os.chdir(folder)
        yield folder


def run_parts(*parts):
    """Runs them all, or those with the script's second argument in their names."""
    for part in parts:
        if len(sys.argv) < 3 or sys.argv[2] in part.__name__:
            part()


def cost(command, exit_status=0):
    """CPU seconds and wall seconds."""
    start = time.monotonic()
    with subprocess.Popen(command, **QUIET) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == exit_status, command
    return usage.ru_utime + usage.ru_stime, time.monotonic() - start


def least_cpu_ms(command, exit_status=0):
    """The least of up to five runs: as many as begin within half a second."""
    end, runs = time.monotonic() + 0.5, []
    while not runs or len(runs) < 5 and time.monotonic() < end:
        runs.append(cost(command, exit_status)[0])
    return 1000 * min(runs)


def report(recording):
    return json.loads(subprocess.check_output([COUNTERTOP, "report", recording, "--format", "json"]))


def signals(recording):
    return {(signal["name"], signal["instance"]): signal for signal in report(recording)["signals"]}


def cpu_s(pid):
    return time.clock_gettime(~pid << 3 | 2)  # the clock that clock_getcpuclockid gives


class Monitor:
    """A program in a terminal of 160x45, with the working folder for its home."""

    def __init__(self, stack, command):
        self.terminal, side = pty.openpty()
        termios.tcsetwinsize(side, (45, 160))
        home = dict(HOME=os.getcwd(), PATH=os.environ["PATH"], TERM="xterm-256color", LANG="C.UTF-8")
        self.pid = stack.enter_context(running(["setsid", "--ctty", *command], stdin=side, stdout=side,
                                               stderr=side, env=home)).pid
        stack.callback(os.close, self.terminal)  # first, so that its last words do not wait for a reader
        os.close(side)
        self.bytes = self.frames = self.heard = 0

    def press(self, keys):
        os.write(self.terminal, keys.encode())

    def read(self):
        self.bytes += len(os.read(self.terminal, 1 << 16))
        self.frames += time.monotonic() - self.heard > 0.04
        self.heard = time.monotonic()

    def frame_end(self, awaited=b""):
        """When the output paused, once it had held that text."""
        seen = b""
        while not (seen and awaited in seen) or select.select([self.terminal], [], [], 0.005)[0]:
            seen += os.read(self.terminal, 1 << 16)
            end = time.monotonic()
        return end

    def totals(self):
        return 100 * cpu_s(self.pid), self.bytes / 1000, self.frames

    def status_kib(self, key):
        return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1])

    def resident_mb(self):
        return self.status_kib("VmRSS") * 1024 / 1e6


class Replay(Monitor):
    """The dashboard on a recording."""

    def __init__(self, stack, path):
        start = time.monotonic()
        super().__init__(stack, [COUNTERTOP, path, "--scope", "cpu.busy{cpu*}"])
        self.first_frame_s = self.frame_end(b"help") - start

    def press(self, keys):
        start = time.monotonic()
        super().press(keys)
        return self.frame_end() - start


def watch(monitors, seconds):
    """Each monitor's percent of a core, kilobytes a second and frames a second."""
    before = {name: monitor.totals() for name, monitor in monitors.items()}
    by_terminal = {monitor.terminal: monitor for monitor in monitors.values()}
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for terminal in select.select(list(by_terminal), [], [], 0.1)[0]:
            by_terminal[terminal].read()
    return {name: [(now - then) / seconds for now, then in zip(monitor.totals(), before[name])]
            for name, monitor in monitors.items()}
