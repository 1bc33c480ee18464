#!/usr/bin/env python3
"""Each call of libcountertop and of the plugin interface, at two widths ten times apart.
Usage: calls.py BUILD [PART]

Figures are the CPU time of the caller and the recorder together.
"""
import contextlib
import os
import select
import subprocess
from pathlib import Path

from harness import BUILD, COUNTERTOP, Monitor, cpu_s, least_cpu_ms, run_parts, show_growth, signals, working_folder

LIBRARY = f"{BUILD}/bench/library-calls"
RECORD = [COUNTERTOP, "record", "--force", "-o", "calls.ctr"]
HOST_CALLS = {"track": 100_000, "rename": 100_000, "label": 100_000, "derive": 20_000, "emit": 400_000,
              "place": 100_000, "frame": 100_000, "stack": 100_000, "problem": 50_000, "snapshot": 1000,
              "urgent": 50_000, "add": 20_000, "set_env": 10_000, "pass_fd": 900, "import": 500, "others": 400_000}
SUMMARY = Path(__file__).resolve().parent.parent / "import/fixtures/run/summary.csv"


def compare(what, width, command):
    show_growth(what, *(least_cpu_ms(command(each)) for each in (width // 10, width)), "{:.1f} ms")


def probes():
    os.environ["COUNTERTOP_PROBE_RECORDS"] = str(1 << 20)
    jobs = [*((call, 4000, "names") for call in ("value", "integer", "state", "count", "mark", "begin+end",
                                                 "begin+end_with", "get_finding")),
            ("snapshot", 1000, "names"), ("scope", 2000, "threads")]
    for call, width, things in jobs:
        compare(f"ct_probe_{call}, {width:,} {things}", width,
                lambda each: [*RECORD, "--only", "probe.*", "--", LIBRARY, call, str(each)])
        assert not any(signal["lost"] for signal in signals("calls.ctr").values()), call


def counters():
    for call in "open+close", "start+stop", "reset", "capture+delta+value", "print":
        compare(f"counters: {call}, 10 events", 10, lambda each: [LIBRARY, call, str(each)])


def hooks(width=30_000):
    """In assembly, since a compiler would take longer over so many functions than all the rest."""
    if os.uname().machine != "x86_64":
        return print("skipped: the instrumented program is written for x86-64")
    for count in width // 10, width:
        Path("hooked.s").write_text("\n".join([
            ".globl main; main: push %rax", *(f"call f{i}" for i in range(count)), "pop %rax; xor %eax, %eax; ret",
            *(f""".type f{i}, @function; f{i}: push %rax; lea f{i}(%rip), %rdi; call __cyg_profile_func_enter
                  lea f{i}(%rip), %rdi; call __cyg_profile_func_exit; pop %rax; ret; .size f{i}, . - f{i}"""
              for i in range(count)), ""]))
        subprocess.run(["cc", "-z", "noexecstack", "hooked.s", f"{BUILD}/libcountertop.a", "-o", f"hooked{count}"], check=True)
    compare(f"-finstrument-functions, {width:,} functions", width,
            lambda each: [*RECORD, "--only", "func.*", "-f", "f1", "--", f"./hooked{each}"])


def plugin(call, count):
    return "-s", f"{BUILD}/bench/host_calls.so,call={call},count={count},file={SUMMARY}"


def plugins():
    for call, width in HOST_CALLS.items():
        compare(f"a plugin's {call}, {width:,} times", width,
                lambda each: [*RECORD, "--only", "calls.*,profile.calls,item*,vitis.*", *plugin(call, each),
                              *(["--", "true"] if call in ("set_env", "pass_fd") else [])])


def switching_ms(count):
    """What it costs the dashboard to stop and start a plugin, and to find and remove an item."""
    def until_made(keys, file):
        before = cpu_s(monitor.pid)
        monitor.press(keys)
        while not os.path.exists(file):
            if select.select([monitor.terminal], [], [], 0.005)[0]:
                monitor.read()
        monitor.frame_end()
        os.remove(file)
        return 1000 * (cpu_s(monitor.pid) - before)

    with contextlib.ExitStack() as stack:
        monitor = Monitor(stack, [COUNTERTOP, "--only", "item*", *plugin("wait", count)])
        monitor.frame_end(b"help")
        return until_made("p", "stopped") + until_made("p", "started"), until_made("citem0\r", "removed")


def items(width=20_000):
    compare(f"a plugin's list, {10 * width:,} items", 10 * width,
            lambda each: [COUNTERTOP, "list", "items", *plugin("list", each)])
    for call, small, large in zip(("control", "remove"), switching_ms(width // 10), switching_ms(width)):
        show_growth(f"a plugin's {call}, among {width:,} items", small, large, "{:.1f} ms")


with working_folder():
    run_parts(probes, counters, hooks, plugins, items)
