#!/usr/bin/env python3
"""What watching costs, beside its peers and floors. Usage: watch.py BUILD"""
import contextlib
import os
import shlex
import shutil
import subprocess
import time
from statistics import median

from harness import (AS_NOBODY, BUILD, IS_ROOT, QUIET, Monitor, cost, report, run_parts, running, show, signals, watch,
                     working_folder)


class Puppet:
    def __init__(self, stack, user=()):
        self.process = stack.enter_context(running(
            [*user, "./puppet"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1))
        self.pid = str(self.process.pid)
        self.do("level 1")

    def send(self, command):
        print(command, file=self.process.stdin)

    def do(self, command):
        self.send(command)
        return self.process.stdout.readline()

    def write_ns(self, count):
        return int(self.do(f"burst {count}").split()[0])

    def address(self, name):
        symbols = (line.split() for line in subprocess.check_output(["nm", "puppet"], text=True).splitlines())
        with open(f"/proc/{self.pid}/maps") as maps:
            base = int(maps.readline().split("-")[0], 16)
        return hex(base + next(int(words[0], 16) for words in symbols if words[-1] == name))


def measure(command):
    """CPU seconds, wall seconds and peak megabytes. time(1) keeps our own size out of the last."""
    seconds = cost(["/usr/bin/time", "-o", "peak", "-f", "%M", *command])
    with open("peak") as peak:
        return *seconds, int(peak.read()) / 1024


def record(name, *options):
    return ["./countertop", "record", "--force", "-o", name, *options]


def traced_write():
    """Each tool stays attached to a puppet of its own, and the puppets take turns to write."""
    def ours(name):
        return lambda puppet: record(name, "-w", "ramp,by=trace", "-p", puppet.pid)

    def perf(puppet):
        return ["perf", "stat", "-e", f"mem:{puppet.address('ramp')}/4:wu", "-p", puppet.pid]

    def registers(puppet):
        names = "ax,bx,cx,dx,si,di,bp,sp,ip,flags," + ",".join(f"r{number}" for number in range(8, 16))
        return ["perf", "record", "-o", "/dev/null", "-c", "1", f"--user-regs={names}",
                "-e", f"mem:{puppet.address('ramp')}/4:wu", "-p", puppet.pid]

    def bpftrace(puppet):
        at = puppet.address("ramp")
        return ["bpftrace", "-p", puppet.pid, "-e", f'watchpoint:{at}:4:w {{ printf("%llu %u %u %llx %u\\n", '
                f'nsecs, tid, cpu, reg("ip"), *(uint32 *){at}); }}']

    tools = {"trap": ((), perf), "an ordinary user": (AS_NOBODY if IS_ROOT else (), ours("user.ct"))}
    if IS_ROOT:
        tools.update({"root": ((), ours("root.ct")), "bpftrace": ((), bpftrace)})
    if os.uname().machine == "x86_64":
        tools["registers"] = (), registers
    costs = {name: [] for name in tools}
    with contextlib.ExitStack() as stack:
        puppets = {}
        for name, (user, command) in tools.items():
            puppet = puppets[name] = Puppet(stack, user)
            tool = stack.enter_context(running([*user, *command(puppet)], **QUIET))
            while min(puppet.write_ns(1000), puppet.write_ns(1000)) < 200:
                assert tool.poll() is None, f"{name} could not attach"
                time.sleep(0.05)
        for _ in range(100):
            for name, puppet in puppets.items():
                costs[name].append(puppet.write_ns(5000))
                time.sleep(0.02)

    def excess(name):
        return median(ns - trap for ns, trap in zip(costs[name], costs["trap"]))

    for name in [name for name in tools if name not in ("trap", "bpftrace", "registers")]:
        ratio = median(ns / trap for ns, trap in zip(costs[name], costs["trap"]))
        show(f"a traced write, as {name}", f"{median(costs[name]):.0f} ns",
             f"bare trap {median(costs['trap']):.0f} ns", ratio, 1.10)
        if name != "root" and "registers" in costs:
            show("  its floor", "", f"perf record --user-regs {median(costs['registers']):.0f} ns",
                 median(ns / floor for ns, floor in zip(costs[name], costs["registers"])))
        if IS_ROOT:
            share = excess(name) / excess("bpftrace")
            show("  its excess over the trap", f"{excess(name):.0f} ns",
                 f"bpftrace's {excess('bpftrace'):.0f} ns", share, 0.25)


def ramp_on_disk():
    writes = 1_000_000
    measure(record("ramp.ct", "-w", "ramp,by=trace", "--", "./puppet", f"ramp={writes}"))
    ramp, size = signals("ramp.ct")["var.ramp", "all"], os.path.getsize("ramp.ct") / writes
    show("a ramp from four threads: 3 B a write", f"{size:.2f} B",
         f"{ramp['max']:.0f} writes, {ramp['lost']} lost", size / 3, is_met=size <= 3 and not ramp["lost"])


def fastest_sampling():
    def sample(seconds):
        peak = measure(record("fast.ct", "-d", f"{seconds}s", "--history", "16M", "-p", puppet.pid,
                              "-w", "neighbours,every=fastest"))[2]
        found = signals("fast.ct")
        counts = [found[f"var.neighbours[{i}]", "all"]["count"] for i in range(8)]
        return min(counts) / report("fast.ct")["duration_ns"] * 1e9, peak

    with contextlib.ExitStack() as stack:
        puppet = Puppet(stack)
        puppet.send("churn 1000000")
        floor = [f"{BUILD}/fixtures/read_floor", puppet.pid, puppet.address("neighbours"), "1000"]
        pairs = [(sample(1)[0], float(subprocess.check_output(floor))) for _ in range(7)]
        ratio = median(rate / bare for rate, bare in pairs)
        rate, bare = map(median, zip(*pairs))
        show("every=fastest, eight variables recorded", f"{rate / 1e6:.2f} M/s",
             f"bare reads {bare / 1e6:.2f} M/s", ratio, least=0.7)
        short, long = sample(6)[1], sample(12)[1]
        show("  peak memory after 12 s, --history 16M", f"{long:.0f} MB", f"after 6 s {short:.0f} MB",
             long / short, 1.25)


def answering_keys():
    def slowest_ms(every):
        with contextlib.ExitStack() as stack:
            puppet = Puppet(stack)
            puppet.send("churn 1000000")
            dashboard = Monitor(stack, ["./countertop", "-p", puppet.pid, "-w", f"neighbours,every={every}"])
            delays = []
            for _ in range(10):
                watch({every: dashboard}, 0.25)
                start = time.monotonic()
                dashboard.press("?")
                delays.append(dashboard.frame_end(b"Getting about") - start)
                dashboard.press("?")
            return 1000 * max(delays)

    fastest, normal = slowest_ms("fastest"), slowest_ms("normal")
    show("every=fastest: slowest key, against 100 ms", f"{fastest:.1f} ms", f"every=normal {normal:.1f} ms",
         fastest / normal, is_met=fastest <= 100)


def finding_a_variable():
    program = os.path.realpath("/usr/bin/python3-dbg")
    commands = {
        "gdb": ["gdb", "-nx", "-batch", "-iex", "set auto-load off", "-ex", "print &_PyRuntime", program],
        "in a file": ["./countertop", "list", "variables", "_PyRuntime", "--elf", program],
    }
    with running([program, "-c", "print(flush=True); input()"], stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as python:
        python.stdout.readline()
        commands["and watching it"] = ["./countertop", "stat", "-d", "1ms", "--only", "var.*", "-w",
                                       "_PyRuntime.interpreters.next_id", "-p", str(python.pid)]
        for command in commands.values():
            assert "_PyRuntime" in subprocess.getoutput(shlex.join(command)), command
        rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(9)]
    for name in list(commands)[1:]:
        for what, index, unit, scale in ("CPU", 0, "ms", 1000), ("time", 1, "ms", 1000), ("memory", 2, "MB", 1):
            ours, gdb = (median(each[tool][index] for each in rounds) * scale for tool in (name, "gdb"))
            show(f"finding _PyRuntime {name}: {what}", f"{ours:.0f} {unit}", f"gdb {gdb:.0f} {unit}",
                 ours / gdb, 0.5)


with working_folder() as folder:
    shutil.copytree(f"{BUILD}/fixtures/watch", folder, dirs_exist_ok=True)
    shutil.copy(f"{BUILD}/countertop", folder)
    os.chmod(folder, 0o1777)
    run_parts(traced_write, ramp_on_disk, fastest_sampling, answering_keys, finding_a_variable)
