#!/usr/bin/env python3
"""What the defaults add to a workload's own CPU time, as the workload measures it: the median over
50 rounds of its ratio to a bare run in the same round.
Usage: overhead.py BUILD [faults|threads|forks|memory]"""
import os
import random
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from harness import (AS_NOBODY, BUILD, COUNTERTOP, IS_ROOT, Monitor, run_parts, show,
                     working_folder)

ROUND_COUNT = 50
LIMIT = 1.05
RECORD = ["./countertop", "record", "--force", "-o"]
LAUNCHERS = {
    "bare": [],
    "record": [*RECORD, "run.ctr", "--"],
    "stat": ["./countertop", "stat", "--"],
    "dashboard": ["./countertop", "--"],
    "perf": ["perf", "stat", "--"],
}
if IS_ROOT:
    LAUNCHERS["record as a user"] = [*AS_NOBODY, *RECORD, "user.ctr", "--"]


def measure_cpu_us(name, arguments):
    result = Path("result")
    result.unlink(missing_ok=True)
    command = [*LAUNCHERS[name], "./load", *map(str, arguments), str(result)]
    if name == "dashboard":
        with ExitStack() as stack:
            monitor = Monitor(stack, command)
            while not (result.exists() and result.read_text()):
                monitor.read()
    else:
        subprocess.run(command, check=True, capture_output=True)
    return int(result.read_text())


def compare_launchers(title, arguments, names=tuple(LAUNCHERS), round_count=ROUND_COUNT):
    rounds = [{name: measure_cpu_us(name, arguments) for name in random.sample(names, len(names))}
              for _ in range(round_count)]
    ratios = {name: median(times[name] / times["bare"] for times in rounds) for name in names}
    bare_ms = median(times["bare"] for times in rounds) / 1000
    for name in names:
        if name not in ("bare", "perf"):
            show(f"{name}, {title}", f"{bare_ms * ratios[name]:.1f} ms",
                 f"bare {bare_ms:.1f} ms; perf stat {ratios['perf']:.2f}x", ratios[name], LIMIT)


def compare_short_and_long(kind, short_count, long_count):
    """The long run spans several polls."""
    compare_launchers(f"{short_count:,} {kind}", [kind, short_count])
    compare_launchers(f"{long_count:,} {kind}", [kind, long_count])


def measure_faults():
    compare_short_and_long("faults", 4600, 250_000)


def measure_threads():
    compare_short_and_long("threads", 3000, 12_000)


def measure_forks():
    compare_short_and_long("forks", 300, 2500)


def measure_memory():
    """Two processes share 2 GiB, so that their page tables are scanned, while one maps and unmaps
    memory, which a scan can block. The run is long enough to earn a scan."""
    compare_launchers("mmap beside 2 shared GiB", ["mappings", 2_000_000],
                      ("bare", "record", "perf"), 5)


with working_folder() as directory:
    os.chmod(directory, 0o777)
    shutil.copy(COUNTERTOP, ".")
    shutil.copy(f"{BUILD}/bench/load", ".")
    run_parts(measure_faults, measure_threads, measure_forks, measure_memory)
