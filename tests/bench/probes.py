#!/usr/bin/env python3
"""What a probe costs the program, beside the clock's own cost and uftrace. Usage: probes.py BUILD"""
import subprocess
from statistics import median

from harness import BUILD, COUNTERTOP, show, signals, working_folder

PROGRAM = f"{BUILD}/bench/probe-cost"
RECORD = [COUNTERTOP, "record", "--force", "-o", "probes.ct", "--only", "probe.*", "--"]


def timed(*command):
    lines = subprocess.check_output(command, text=True).splitlines()
    return {name: float(ns) for name, ns in map(str.split, lines)}


def one_round():
    attached = timed(*RECORD, PROGRAM, "read", "value", "reads", "span", "count")
    recorded = signals("probes.ct")
    # Dropping a record is cheaper than writing it, so the figures hold only if few were dropped.
    attached["dropped"] = max(each["lost"] / (each["lost"] + each["count"]) for each in recorded.values())
    detached = timed(PROGRAM, "branch", "value", "span", "call")
    traced = timed("uftrace", "record", "--no-libcall", f"{PROGRAM}-pg", "call")
    return {**attached, **{f"idle {name}": ns for name, ns in detached.items()},
            "uftrace": traced["call"] - detached["call"]}


with working_folder():
    rounds = [one_round() for _ in range(5)]


def compare(what, ours, name, other, limit):
    show(what, f"{median(each[ours] for each in rounds):.2f} ns",
         f"{name} {median(each[other] for each in rounds):.2f} ns",
         median(each[ours] / each[other] for each in rounds), limit)


compare("a span", "span", "two clock reads", "reads", 1.25)
compare("a span", "span", "a call under uftrace", "uftrace", 0.33)
compare("a value", "value", "one clock read", "read", 1.35)
compare("a count", "count", "one clock read", "read", None)
compare("a value, with nobody attached", "idle value", "a predictable branch", "idle branch", 1.5)
compare("a span, with nobody attached", "idle span", "a predictable branch", "idle branch", 1.5)
show("records dropped while timing", f"{max(each['dropped'] for each in rounds):.2%}", "")
