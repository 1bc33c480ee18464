"""Checks that doc/read-recording.py finds the samples that `export` does. Usage: agree.py FILE"""
import csv
import json
import os
import subprocess
import sys
from collections import Counter

READER = os.path.join(os.path.dirname(__file__), "../../doc/read-recording.py")
MISSING, BEGIN, END = 2, 1, 2


def lines(*command):
    return subprocess.check_output(command, text=True).splitlines()


ours = Counter((int(row["time_ns"]), row["signal"], row["instance"], float(row["value"]), int(row["tid"] or 0))
               for row in csv.DictReader(lines("countertop", "export", sys.argv[1])) if row["value"])
theirs = Counter((sample["time_ns"] - (sample["value"] if sample["edge"] == END else 0), sample["signal"],
                  sample["instance"], float(sample["value"]), sample["tid"])
                 for sample in map(json.loads, lines(sys.executable, READER, sys.argv[1]))
                 if sample["quality"] != MISSING and sample["edge"] != BEGIN)
if ours != theirs:
    sys.exit(f"only export: {list(ours - theirs)[:5]}\nonly the reader: {list(theirs - ours)[:5]}")
print(sum(ours.values()))
