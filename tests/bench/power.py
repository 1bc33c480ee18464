#!/usr/bin/env python3
"""What power cuts take from a recording. A copy of a mounted ext4 image holds only what was synced.
Usage: power.py BUILD"""
import contextlib
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from harness import COUNTERTOP, IS_ROOT, running, show

CUTS = 50


@contextlib.contextmanager
def mounted(image):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mount", "-o", "loop", image, folder], check=True)
        try:
            yield folder
        finally:
            subprocess.run(["umount", folder], check=True)


def remains(recording):
    """The wall-clock time of the last sample, or None, and the names of the snapshots."""
    report = subprocess.run([COUNTERTOP, "report", recording, "--format", "json"], capture_output=True)
    if report.returncode:
        return None, set()
    report = json.loads(report.stdout)
    rows = subprocess.run([COUNTERTOP, "export", recording], capture_output=True, text=True).stdout
    times = [int(row.split(",")[0]) for row in rows.splitlines() if ",memory.used," in row]
    names = {snapshot["name"] for snapshot in report["snapshots"]}
    return (report["runs"][0]["wall_ns"] + max(times)) / 1e9 if times else None, names


def cut(seed, options=()):
    """Seconds lost, snapshots acknowledged, and those of them lost. Half of the runs take none,
    since a snapshot's sync would hide a late one of the ordinary sort."""
    chance = random.Random(seed)
    name = chance.choice(["run.ctr", "flight/"])
    with tempfile.TemporaryDirectory() as folder:
        image, copy = f"{folder}/image", f"{folder}/copy"
        subprocess.run(["mkfs.ext4", "-q", image, "16M"], check=True, stdout=subprocess.DEVNULL)
        with mounted(image) as disk, running([COUNTERTOP, "record", "-o", f"{disk}/{name}", *options],
                                             stderr=subprocess.PIPE, text=True) as recorder:
            start = time.time()
            time.sleep(chance.uniform(1, 3))
            for _ in range(seed % 2 * chance.randint(1, 3)):
                recorder.send_signal(signal.SIGUSR1)
                time.sleep(chance.expovariate(1 / 0.05))
            recorder.kill()
            news = recorder.stderr.read()
            end = time.time()
            subprocess.run(["cp", image, copy], check=True)
        with mounted(copy) as disk:
            last, kept = remains(f"{disk}/{name}")
    told = {line.rsplit("@", 1)[1] for line in news.splitlines() if "snapshot saved" in line}
    return end - (last or start), len(told), len(told - kept)


if not IS_ROOT:
    print("skipped: mounting an image needs root")
    sys.exit()
with ThreadPoolExecutor(3) as pool:
    unsynced = pool.submit(cut, 0, ["--sync", "never"])
    seconds, told, lost = zip(*pool.map(cut, range(CUTS)))
show(f"{CUTS} power cuts: most lost, against 1 s", f"{max(seconds):.2f} s",
     f"median {median(seconds):.2f} s, unsynced {unsynced.result()[0]:.2f} s", max(seconds), 1)
show("  acknowledged snapshots lost", f"{sum(lost)}", f"of {sum(told)}", is_met=not sum(lost))
