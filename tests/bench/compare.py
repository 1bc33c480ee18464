#!/usr/bin/env python3
"""How often `compare` and hyperfine take a drifting load for a change, and how often they find a
planted slowdown. Both get their default options. Usage: compare.py BUILD [TRIALS]"""
import contextlib
import json
import math
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import COUNTERTOP, QUIET, cost, show, working_folder

TRIAL_COUNT = int(sys.argv[2]) if len(sys.argv) > 2 else 20
INPUT_BYTES = 2_000_000
SLOWDOWN = 0.05
LOAD_PERIOD_S = 0.05


def generate_load(seed):
    """Keeps a CPU busy for a share of the time that wanders between 0 and 1."""
    generator = random.Random(seed)
    share = generator.random()
    while True:
        share = min(1, max(0, share + generator.gauss(0, 0.04)))
        end = time.monotonic() + share * LOAD_PERIOD_S
        while time.monotonic() < end:
            pass
        time.sleep((1 - share) * LOAD_PERIOD_S)


@contextlib.contextmanager
def drifting_load():
    workers = [multiprocessing.Process(target=generate_load, args=(seed,), daemon=True)
               for seed in range(os.cpu_count())]
    for worker in workers:
        worker.start()
    try:
        yield
    finally:
        for worker in workers:
            worker.terminate()
            worker.join()


def measure_median_seconds(path):
    return statistics.median(cost(["sha256sum", path])[0] for _ in range(101))


def write_inputs():
    """Starting the program costs the same for both, so the larger has over 5% more bytes."""
    data = random.Random(1).randbytes(2 * INPUT_BYTES)
    Path("empty").touch()
    Path("input").write_bytes(data[:INPUT_BYTES])
    total_s, start_s = measure_median_seconds("input"), measure_median_seconds("empty")
    growth = SLOWDOWN * total_s / (total_s - start_s)
    Path("larger").write_bytes(data[:int(INPUT_BYTES * (1 + growth))])


def run_countertop(commands):
    """Whether any row is significant, whether B's duration is significantly longer, and by what."""
    result = json.loads(subprocess.check_output(
        [COUNTERTOP, "compare", "--format", "json", *commands], stdin=subprocess.DEVNULL))
    duration = result["duration_ns"]
    rows = [duration, *result["signals"], *result["states"]]
    is_flagged = any(row["significant"] for row in rows)
    return is_flagged, duration["significant"] and duration["percent"] > 0, duration["percent"]


def run_hyperfine(commands):
    """The same. hyperfine gives no verdict, so its times get Welch's test at `compare`'s level."""
    subprocess.run(["hyperfine", "--shell=none", "--export-json", "times.json", *commands],
                   check=True, **QUIET)
    a, b = json.loads(Path("times.json").read_text())["results"]
    error = math.sqrt(sum(side["stddev"] ** 2 / len(side["times"]) for side in (a, b)))
    is_flagged = abs(b["mean"] - a["mean"]) > statistics.NormalDist().inv_cdf(0.995) * error
    return is_flagged, is_flagged and b["mean"] > a["mean"], 100 * (b["mean"] / a["mean"] - 1)


def run_trials(path, trial_count):
    """For each tool: trials flagged, trials found slower, percents, and mean seconds."""
    commands = ["sha256sum input", f"sha256sum {path}"]
    rows = {run_countertop: [], run_hyperfine: []}
    for _ in range(trial_count):
        for tool, results in rows.items():
            start = time.monotonic()
            results.append((*tool(commands), time.monotonic() - start))
    columns = (zip(*results) for results in rows.values())
    return [(sum(flagged), sum(slower), percents, statistics.mean(seconds))
            for flagged, slower, percents, seconds in columns]


def show_estimates(ours, theirs):
    def format_range(percents):
        return f"{min(percents):+.1f}..{max(percents):+.1f}%"

    show("  change in duration, least to greatest", format_range(ours[2]),
         "hyperfine: " + format_range(theirs[2]))
    show("  time for a trial", f"{ours[3]:.1f} s", f"hyperfine: {theirs[3]:.1f} s")


def main():
    write_inputs()
    with drifting_load():
        count = 2 * TRIAL_COUNT
        ours, theirs = run_trials("input", count)
        show("identical commands: flagged, against 5%", f"{ours[0]} of {count}",
             f"hyperfine: {theirs[0]} of {count}", is_met=ours[0] <= 0.05 * count)
        show_estimates(ours, theirs)
        ours, theirs = run_trials("larger", TRIAL_COUNT)
        show("a planted 5% slowdown: found, against 90%", f"{ours[1]} of {TRIAL_COUNT}",
             f"hyperfine: {theirs[1]} of {TRIAL_COUNT}", is_met=ours[1] >= 0.9 * TRIAL_COUNT)
        show_estimates(ours, theirs)


with working_folder():
    main()
