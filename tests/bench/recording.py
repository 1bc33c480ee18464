#!/usr/bin/env python3
"""The size of a recording, and the speed of reading one. Usage: recording.py BUILD [PART]"""
import contextlib
import os
import subprocess
from pathlib import Path
from statistics import median

from harness import BUILD, COUNTERTOP, QUIET, Replay, cost, run_parts, running, show, signals, working_folder

SYNTHESIZE = f"{BUILD}/synthesize"
EVENTS = "cpu-clock,context-switches,cpu-migrations,page-faults,minor-faults,major-faults"


def bytes_on_disk(seconds=10):
    """Both count the same ten seconds of a busy machine."""
    load = ["sh", "-c", "while :; do ls -lR /usr/share/doc | gzip; done"]
    ours = [COUNTERTOP, "record", "-o", "counters.ctr", "--only", "perf.*", "-e", EVENTS, "-i", "10ms",
            "-d", f"{seconds}s"]
    with running(load, **QUIET), subprocess.Popen(ours, **QUIET):
        cost(["perf", "stat", "-a", "-A", "-I", "10", "-e", EVENTS, "-x,", "-o", "perf.csv", "--",
              "sleep", str(seconds)])
    cost(["zstd", "-19", "perf.csv"])
    with open("perf.csv") as rows:
        perf = os.path.getsize("perf.csv.zst") / sum(",CPU" in row for row in rows)
    size = os.path.getsize("counters.ctr") / sum(
        signal["count"] for (_, instance), signal in signals("counters.ctr").items() if instance != "all")
    show("per-core counters at 100 Hz: bytes a value", f"{size:.2f} B",
         f"perf stat CSV, zstd -19: {perf:.2f} B", size / perf, 0.5)


def evict(path):
    with open(path) as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def first_frame_s(path):
    with contextlib.ExitStack() as stack:
        return Replay(stack, path).first_frame_s


def slowest_zooms(path, seconds):
    """Zooms from all of it to a few microseconds a dot, and out again, at five places. Returns the
    slowest zoom's median going in, which loads pages, the same coming out, and peak memory."""
    steps = 28 if seconds > 3600 else 20
    inward, outward, peak = [], [], 0
    for place in 0.93, 0.77, 0.61, 0.45, 0.29:
        with contextlib.ExitStack() as stack:
            replay = Replay(stack, path)
            replay.press("g")
            replay.press(f"{int(seconds * place * 1000)}ms\r")
            inward.append([replay.press("+") for _ in range(steps)])
            outward.append([replay.press("-") for _ in range(steps)])
            peak = max(peak, replay.status_kib("VmHWM") / 1024)
    return *(max(map(median, zip(*passes))) for passes in (inward, outward)), peak


def replaying():
    for name, seconds, samples in ("100 M samples", 600, 100_000_000), ("24 hours", 86400, 0):
        cost([SYNTHESIZE, "long.ctr", str(seconds), str(samples)])
        cost([SYNTHESIZE, "minute.ctr", "60", str(samples * 60 // seconds)])
        for cache, prepare in ("cold", evict), ("warm", Path.read_bytes):
            rounds = []
            for _ in range(3):
                prepare(Path("long.ctr"))
                ours = first_frame_s("long.ctr")
                prepare(Path("long.ctr"))
                rounds.append((ours, cost([SYNTHESIZE, "--decode", "long.ctr"])[1]))
            ours, whole = map(median, zip(*rounds))
            show(f"{name}: first frame, {cache}", f"{1000 * ours:.1f} ms",
                 f"decoding it whole {1000 * whole:.0f} ms", ours / whole, 0.1)
        *long, peak = slowest_zooms("long.ctr", seconds)
        for visit, ours, minute in zip(("first visit", "again"), long, slowest_zooms("minute.ctr", 60)):
            show(f"  redraw at the slowest zoom, {visit}", f"{1000 * ours:.1f} ms",
                 f"one minute of the same {1000 * minute:.1f} ms", ours / minute, 2)
        show("  peak memory, against 64 MB", f"{peak:.0f} MB",
             f"the file has {os.path.getsize('long.ctr') / 1e6:.0f} MB", peak / 64, 1)


def opening_a_folder():
    """--only has every file played, as a damaged folder is."""
    for _ in range(2):
        cost([SYNTHESIZE, "flight/", "43200", "0"])
    played = cost([COUNTERTOP, "report", "flight", "--only", "*"])[1]
    for name, ours in (("first frame", median(first_frame_s("flight") for _ in range(3))),
                       ("report", min(cost([COUNTERTOP, "report", "flight"])[1] for _ in range(3)))):
        show(f"a folder of two 12-hour boots: {name}", f"{1000 * ours:.0f} ms",
             f"playing it whole {1000 * played:.0f} ms")


def exporting(samples=10_000_000):
    cost([SYNTHESIZE, "export.ctr", "600", str(samples)])
    floor = min(cost([SYNTHESIZE, "--decode", "export.ctr"])[1] for _ in range(3))
    ours = min(cost([COUNTERTOP, "export", "export.ctr", "--format", "csv"])[1] for _ in range(3))
    show("export --format csv: rows", f"{samples / ours / 1e6:.1f} M/s",
         f"decoding alone {samples / floor / 1e6:.0f} M/s")


with working_folder(on_disk=True):
    run_parts(bytes_on_disk, replaying, opening_a_folder, exporting)
