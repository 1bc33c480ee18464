#!/usr/bin/env python3
"""How often `diff` takes noise for a change, and whether it finds a real one.
Usage: noise.py BUILD"""
import json
import random
import subprocess

from harness import COUNTERTOP, show, working_folder

COMPARISONS = 20
INPUT_BYTES = 600_000


def record(name, runs, source):
    """Runs of a real program, one after another, as a user would make them."""
    subprocess.run([COUNTERTOP, "stat", "-r", str(runs), "-o", name, "--force", "--",
                    "xz", "-1", "--keep", "--force", source], check=True, stdout=subprocess.DEVNULL)
    return name


def diff(a, b):
    output = subprocess.check_output([COUNTERTOP, "diff", a, b, "--format", "json"])
    return [signal for signal in json.loads(output)["signals"] if signal["significant"] is not None]


def is_flagged(signals, name):
    return any(s["significant"] for s in signals if s["name"] == name and s["instance"] == "all")


def noise(runs):
    same, larger = [], []
    previous = record("0.ctr", runs, "input")
    for number in range(1, COMPARISONS + 1):
        latest = record(f"{number}.ctr", runs, "input")
        same.append(diff(previous, latest))
        larger.append(diff(latest, record("larger.ctr", runs, "larger")))
        previous = latest
    shares = [sum(s["significant"] for s in signals) / len(signals) for signals in same]
    share = sum(shares) / len(shares)
    show(f"same runs, {runs} a side: flagged, against 5%", f"{share:.1%}",
         f"{len(same[0])} signals, {COMPARISONS} comparisons", share / 0.05, 1)
    found = sum(is_flagged(signals, "workload.read") for signals in larger)
    timed = sum(is_flagged(signals, "workload.cpu") for signals in larger)
    show(f"10% more input, {runs} a side: bytes read", f"{found} of {COMPARISONS}",
         f"CPU time, which is not steady: {timed}", is_met=found == COMPARISONS)


with working_folder():
    text = random.Random(1).randbytes(INPUT_BYTES).hex()
    for path, length in ("input", INPUT_BYTES), ("larger", INPUT_BYTES * 11 // 10):
        with open(path, "w") as file:
            file.write(text[:length])
    noise(3)
    noise(5)
