#!/usr/bin/env python3
"""Memory and descriptors while workloads and counters come and go. Usage: endurance.py BUILD [MINUTES, 5]

Every two seconds the dashboard attaches to a new process, adds a watch, changes its set of events,
passes through every screen, and lets go. History is held to 1 MiB, which it fills in five minutes.
Memory swings by a megabyte with what was last drawn, so each minute's is the median of its last nine visits.
"""
import contextlib
import os
import statistics
import subprocess
import sys
import time

from harness import BUILD, COUNTERTOP, Monitor, running, show, watch, working_folder


def visit(ours):
    with running([f"{BUILD}/countertop-demo"], stdout=subprocess.DEVNULL) as workload:
        for keys in "", f"/\025motor {workload.pid}\r", "j\r", "wmotor.rpm\r", "e", "\t" * 7, "\033" * 3:
            ours.press(keys)
            watch({"": ours}, 0.3)


with working_folder(on_disk=True), contextlib.ExitStack() as stack:
    ours, marks = Monitor(stack, [COUNTERTOP, "--history", "1M", "-o", "run.ctr"]), []
    for _ in range(int(sys.argv[2]) if len(sys.argv) > 2 else 5):
        end, sizes = time.monotonic() + 60, []
        while time.monotonic() < end:
            visit(ours)
            sizes.append(ours.resident_mb())
        marks.append((statistics.median(sizes[-9:]), len(os.listdir(f"/proc/{ours.pid}/fd"))))
    runs = subprocess.check_output([COUNTERTOP, "export", "run.ctr", "--format", "log"], text=True).count(" begins")
    (first_mb, first_fds), (last_mb, last_fds) = marks[0], marks[-1]
    show(f"memory after {len(marks)} minutes and {runs // 2} workloads", f"{last_mb:.1f} MB", f"after one: {first_mb:.1f} MB",
         last_mb / first_mb, 1.1)
    show("descriptors", str(last_fds), f"after one: {first_fds}", last_fds / first_fds, 1)
    show("  memory each minute", "", " ".join(f"{size:.1f}" for size, _ in marks))
