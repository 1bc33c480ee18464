#!/usr/bin/env python3
"""Each screen and command at two widths, ten times apart. Usage: width.py BUILD [PART]

The wide case is 512 cores, 2,000 threads and 5,000 signals at once, at 10 Hz. No cost may grow
faster than that.
"""
import contextlib
import os
import re

from harness import BUILD, COUNTERTOP, SCREENS, Monitor, cost, least_cpu_ms, run_parts, show, show_growth, watch, working_folder

SHAPES = {"narrow": "cores=51,threads=200,signals=500", "wide": "cores=512,threads=2000,signals=5000"}
COMMANDS = ["report {}", "report {} --format json", "report {} --format markdown", "diff {0}@5s..10s {0}@10s..15s",
            "list signals --in {}", *(f"export {{}}@5s..15s --force -o out --format {format}" for format in
                                      ("csv", "csv-wide", "log", "chrome", "vcd", "openmetrics", "recording"))]


def compare(what, narrow, wide, form):
    show(what, form.format(wide), "a tenth as wide: " + form.format(narrow), wide / narrow, 10)


def signals():
    with contextlib.ExitStack() as stack:
        both = {name: Monitor(stack, [COUNTERTOP, "-o", name, "-s", f"{BUILD}/bench/many.so,{shape}", "-p", str(os.getpid())])
                for name, shape in SHAPES.items()}
        watch(both, 5)
        for digit, screen in enumerate(SCREENS, 1):
            for monitor in both.values():
                monitor.press(str(digit))
            watch(both, 1)
            figures = watch(both, 4)
            compare(f"live and recording, on {screen}", figures["narrow"][0], figures["wide"][0], "{:.1f}%")
        compare("  resident memory", both["narrow"].resident_mb(), both["wide"].resident_mb(), "{:.0f} MB")
    for command in COMMANDS:
        narrow, wide = (min(cost([COUNTERTOP, *command.format(name).split()])[0] for _ in range(3)) for name in SHAPES)
        compare(re.sub(r" (--in )?\{\S*|--force -o out ", "", command), 1000 * narrow, 1000 * wide, "{:.0f} ms")


def runs():
    """A folder that also holds a run of another command is reported run by run, not as repeats."""
    counts, repeating = (200, 2000), []
    for count in counts:
        os.mkdir(f"runs{count}")
        repeating.append(1000 * cost([COUNTERTOP, "stat", "-r", str(count), "-o", f"runs{count}/1.ctr", "--", "true"])[0])
        cost([COUNTERTOP, "stat", "-o", f"runs{count}/2.ctr", "--", "echo"])
    show_growth("stat -r 2000 -o FILE -- true", *repeating)
    for what, line in {"report": "report {}/1.ctr", "report --format json": "report {}/1.ctr --format json",
                       "diff": "diff {0}/1.ctr {0}/1.ctr", "report, run by run": "report {}"}.items():
        show_growth(f"  {what}", *(least_cpu_ms([COUNTERTOP, *line.format(f"runs{count}").split()]) for count in counts))


with working_folder(on_disk=True):
    run_parts(signals, runs)
