#!/usr/bin/env python3
"""What the OpenCL layer costs a stream of kernels, and how fast a trace is imported.
Usage: accelerators.py BUILD"""
import random
import subprocess
import sys
from statistics import median

from harness import BUILD, COUNTERTOP, cost, show, signals, working_folder

KNOWN = f"{BUILD}/fixtures/known"
RECORD = [COUNTERTOP, "record", "--force", "-o", "cl.ctr", "--only", "opencl.*", "-s", "opencl", "--"]
KERNELS, PAIRS = 2000, 50

PAIRING = """
import csv, sys
opened, spans = {}, []
with open(sys.argv[1], newline="") as file:
    rows = csv.reader(file)
    while next(rows) != ["EVENTS"]:
        pass
    for row in rows:
        if not row:
            break
        if row[1] == "0":
            opened[row[0]] = float(row[2])
        else:
            spans.append((row[3], opened.pop(row[1]), float(row[2])))
"""


def kernel_ns(rounds, *before):
    return float(subprocess.check_output([*before, KNOWN, "stream", str(rounds), str(KERNELS)]))


def layer():
    if subprocess.run([KNOWN]).returncode:
        return show("a 100 us kernel under the OpenCL layer", "skipped", "there is no device")
    rounds = 50_000
    for _ in range(2):
        rounds = round(rounds * 100_000 / min(kernel_ns(rounds) for _ in range(2)))
    pairs = []
    for pair in range(PAIRS):
        order = [(), RECORD] if pair % 2 else [RECORD, ()]
        times = {bool(before): kernel_ns(rounds, *before) for before in order}
        pairs.append((times[True], times[False]))
    assert signals("cl.ctr")["opencl.kernel.add", "all"]["count"] == KERNELS + 1
    show("a 100 us kernel under the OpenCL layer", f"{median(a for a, _ in pairs) / 1000:.1f} us",
         f"alone {median(b for _, b in pairs) / 1000:.1f} us", median(a / b for a, b in pairs), 1.03)


def write_trace(path, events):
    """Eight units, each of which reads memory while it runs."""
    generator, lines, ms = random.Random(1), [], 0
    for call in range(events // 4):
        first, row = 4 * call + 1, 2 * generator.randrange(8) + 1
        times = [ms := ms + generator.uniform(0.001, 0.05) for _ in range(4)]
        lines += [f"{first},0,{times[0]:.6f},{row},KERNEL,1,2", f"{first + 1},0,{times[1]:.6f},{row + 1},KERNEL_READ,3",
                  f"{first + 2},{first + 1},{times[2]:.6f},{row + 1},KERNEL_READ,3",
                  f"{first + 3},{first},{times[3]:.6f},{row},KERNEL,1,2"]
    units = [f"Group_Start,Compute Unit unit_{i}\nDynamic_Row_Summary,{2 * i + 1},Executions\n"
             f"Group_Start,m_axi_gmem-DDR(a)\nStatic_Row,{2 * i + 2},Read Channel\nGroup_End\nGroup_End" for i in range(8)]
    with open(path, "w") as file:
        print("HEADER", "VTF File Version,1.1", "VTF File Type,1", "", "STRUCTURE", "Group_Start,card", *units, "",
              "MAPPING", "", "EVENTS", *lines, "", "DEPENDENCIES", sep="\n", file=file)


def importing():
    write_trace("small.csv", 250_000)
    write_trace("large.csv", 1_000_000)
    assert sum(each["count"] for each in signals("large.csv").values()) == 500_000
    commands = [[COUNTERTOP, "report", "large.csv"], [COUNTERTOP, "report", "small.csv"],
                [sys.executable, "-c", PAIRING, "large.csv"]]
    large, small, python = map(median, zip(*([cost(command)[1] for command in commands] for _ in range(7))))
    show("a report on a million trace events", f"{large * 1000:.0f} ms",
         f"Python's csv, pairing {python * 1000:.0f} ms", python / large, least=5)
    show("an event among a million", f"{large * 1000:.0f} ns", f"among 250,000 {small * 4000:.0f} ns",
         large / (4 * small), 1.25)


with working_folder():
    importing()
    layer()
