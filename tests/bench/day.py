#!/usr/bin/env python3
"""Each command, export and screen on a day's recording, and on a tenth of a day. Usage: day.py BUILD

The recordings have a four-core machine at 10 Hz, and each second a log line, a span, a change of
state and a sample of a profile. Figures are CPU time.
"""
import contextlib
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD, COUNTERTOP, SCREENS, Replay, cost, cpu_s, least_cpu_ms, show_growth, working_folder

LENGTHS = {"tenth": 8640, "day": 86400}
FORMATS = "csv", "csv-wide", "log", "chrome", "vcd", "folded", "openmetrics", "recording"
COMMANDS = {
    "report": "report {file}",
    "report --format json": "report {file} --format json",
    "report --format markdown": "report {file} --format markdown",
    "report, with a formula and a goal": "report {file} -m load=cpu.user+cpu.system --goal mean(load)<1000",
    "diff of its halves": "diff {file}@0s..{half}s {file}@{half}s..{whole}s",
    **{f"list {subject}": f"list {subject} --in {{file}}" for subject in ("signals", "functions", "snapshots")},
    **{f"export --format {format}": f"export {{file}} --format {format}" for format in FORMATS},
}


def screen_ms(path, digit):
    """To go to a screen, fit all of the recording, and step back through it."""
    with contextlib.ExitStack() as stack:
        replay = Replay(stack, path)
        before = cpu_s(replay.pid)
        for key in f"{digit}f+HHH-":
            replay.press(key + "\f")  # a redraw, since the key may change nothing
        return 1000 * (cpu_s(replay.pid) - before)


def command_ms(line):
    return [least_cpu_ms([COUNTERTOP, *line.format(file=name, half=seconds // 2, whole=seconds).split()])
            for name, seconds in LENGTHS.items()]


with working_folder(on_disk=True):
    for name, seconds in LENGTHS.items():
        cost([f"{BUILD}/synthesize", "--busy", name, str(seconds)])
    for digit, screen in enumerate(SCREENS, 1):
        show_growth(f"replay, seven keys on {screen}", *(screen_ms(name, digit) for name in LENGTHS))
    with ThreadPoolExecutor(2) as pool:
        for what, figures in zip(COMMANDS, pool.map(command_ms, COMMANDS.values())):
            show_growth(what, *figures)
    show_growth("annotate", *command_ms("annotate {file}@{half}s --note half"))
