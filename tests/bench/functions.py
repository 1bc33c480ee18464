#!/usr/bin/env python3
"""Profiles beside perf, and timed calls beside bare uprobes and uftrace. Usage: functions.py BUILD [PART]"""
import contextlib
import os
import re
import subprocess
from collections import Counter
from statistics import median

from harness import (BUILD, COUNTERTOP, IS_ROOT, QUIET, Monitor, cost, report, run_parts, running, show, show_floor, watch,
                     working_folder)

FIXTURES = f"{BUILD}/fixtures/functions"
RECORD = [COUNTERTOP, "record", "--force", "-o", "ours.ct"]
PROFILE_ONLY = ["--only", "profile.*"]
PERF_RECORD = ["perf", "record", "-q", "-o", "perf.data"]
PERF_REPORT = ["perf", "report", "-i", "perf.data", "--stdio"]
SCRIPT = """
import json, re, sys
rows = [{"id": i, "name": f"row {i}", "parts": list(range(i % 9))} for i in range(2000)]
for _ in range(int(sys.argv[1])):
    text = json.dumps(sorted(rows, key=lambda row: row["name"]))
    assert len(json.loads(text)) == len(re.findall(r"row \\d+", text)) == sum(1 for row in rows if row["id"] >= 0)
"""
PYTHON = ["/usr/bin/python3", "-c", SCRIPT]


def known_split():
    subprocess.run([*RECORD, "--profile", "--", f"{FIXTURES}/busy", "split=2000"], check=True, **QUIET)
    # The three call nothing, so their totals add only the interrupts that came while they ran.
    shares = {row["function"]: row["total_percent"] for row in report("ours.ct")["profile"]}
    found = [shares[name] for name in ("seventy", "twenty", "ten")]
    worst = max(abs(share - truth) for share, truth in zip(found, (70, 20, 10)))
    show("a known 70/20/10 split", f"{worst:.2f} points", "/".join(f"{share:.1f}" for share in found), is_met=worst <= 2)


def percentages(samples):
    return {name: 100 * count / samples.total() for name, count in samples.most_common()}


def top_ten(title, command):
    """Both sample one run at once, in user mode. perf calls free by its other name, cfree."""
    subprocess.run([*PERF_RECORD, "-e", "cpu-clock:u", "-F", "7001", "--", *RECORD, *PROFILE_ONLY,
                    "--profile=cpu-clock:u@6997", "-s", "profile,stacks=no", "--", *command], check=True, **QUIET)
    name = os.path.basename(command[0])
    listing = subprocess.check_output([*PERF_REPORT, "--comms", name, "-F", "sample,sym", "-t", "\t"],
                                      text=True, stderr=subprocess.DEVNULL)
    theirs, ours = Counter(), Counter()
    for count, function in re.findall(r"^ *(\d+) *\t\[.\] (.*?) *(?:\t.*)?$", listing, re.M):
        theirs[re.sub(r"^0x0*", "0x", re.sub(r"@+GLIBC.*", "", function)).replace("cfree", "free")] += int(count)
    for row in report("ours.ct")["profile"]:
        ours[re.sub(r"^.*\+0x", "0x", row["function"])] += row["samples"]
    theirs, ours = percentages(theirs), percentages(ours)
    top = list(theirs)[:10]
    worst = max(abs(theirs[function] - ours.get(function, 0)) for function in top)
    # Two samplings of 5,000 differ by chance, with a deviation of 0.7 points at a share of 15%.
    # So they may order neighbours differently, also at the edge of the ten.
    is_met = worst <= 2 and set(top) <= set(list(ours)[:15])
    show(f"the top ten functions of {title}", f"{len(set(top) & set(list(ours)[:10]))} the same",
         f"perf report, within {worst:.2f} points", is_met=is_met)


def recording(pid, title, ours, theirs):
    """Attached to a running workload, whose own time is then in neither figure."""
    rounds = []
    for _ in range(2):
        our_cpu = cost([*RECORD, *PROFILE_ONLY, "--profile", *ours, "-d", "4s", "-p", pid])[0]
        our_cpu += cost([COUNTERTOP, "report", "ours.ct"])[0]
        their_cpu = cost([*PERF_RECORD, "-e", "cpu-clock", "-F", "997", *theirs, "-p", pid, "--", "sleep", "4"])[0] + cost(PERF_REPORT)[0]
        rounds.append((our_cpu, their_cpu, os.path.getsize("ours.ct"), os.path.getsize("perf.data")))
    # The least of each: perf fills a cache of its own in its first run.
    our_cpu, their_cpu, our_size, their_size = map(min, zip(*rounds))
    show(f"CPU to record and report, {title}", f"{1000 * our_cpu:.0f} ms", f"perf record and report {1000 * their_cpu:.0f} ms",
         our_cpu / their_cpu, 0.5)
    show(f"bytes of a profile, {title}", f"{our_size / 1000:.1f} kB", f"perf.data {their_size / 1000:.1f} kB",
         our_size / their_size, 0.25)


def live(pid):
    with contextlib.ExitStack() as stack:
        monitors = {"ours": Monitor(stack, [COUNTERTOP, "--profile", "-p", pid]),
                    "perf": Monitor(stack, ["perf", "top", "-e", "cpu-clock", "-F", "997", "-p", pid])}
        watch(monitors, 1)
        monitors["ours"].press("4")
        watch(monitors, 5)
        ours, theirs = (monitor.resident_mb() for monitor in monitors.values())
    show("memory of a live profile", f"{ours:.1f} MB", f"perf top {theirs:.1f} MB", ours / theirs, 0.5)


def call_ns(*command):
    return float(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL))


def timed_ns(program, count):
    ns = call_ns(*RECORD, "--only", "func.*", "-f", "tick", "--", f"{FIXTURES}/{program}", f"time={count}")
    calls = report("ours.ct")["calls"][0]
    # Dropping a record is cheaper than writing it, so a figure holds only if none was dropped.
    assert (calls["calls"], calls["lost"]) == (count + 100, 0), calls
    return ns


def compare(what, pairs, peer, limit):
    ours, theirs = map(median, zip(*pairs))
    show(what, f"{ours:.0f} ns", f"{peer} {theirs:.0f} ns", median(a / b for a, b in pairs), limit)


def probed_call():
    if not IS_ROOT:
        return show("a timed call", "skipped", "uprobes need root")
    listing = subprocess.check_output(["objdump", "-F", "--disassemble=tick", "--no-show-raw-insn", f"{FIXTURES}/caller"], text=True)
    start, offset = (int(text, 16) for text in re.search(r"^(\w+) <tick> \(File Offset: (\w+)\)", listing, re.M).groups())
    steps = [(int(at, 16), name) for at, name in re.findall(r"^ +(\w+):\t(\w+)", listing, re.M) if name != "endbr64"]
    places = ",".join(f"{at - start + offset:x}" for at, name in steps if at == steps[0][0] or name == "ret")
    pairs = [(timed_ns("caller", 20000), call_ns(f"{FIXTURES}/count-uprobes", places, f"{FIXTURES}/caller", "time=20000"))
             for _ in range(7)]
    compare("a timed call, with an exact count", pairs, "bare counting uprobes", 1.10)
    script = (f"uprobe:{FIXTURES}/caller:tick {{ @began[tid] = nsecs; }} "
              f"uretprobe:{FIXTURES}/caller:tick {{ @ns = sum(nsecs - @began[tid]); }} END {{ clear(@began); clear(@ns); }}")
    compare("  beside a probe that rewrites the stack", [
        (ours, call_ns("bpftrace", "-q", "-e", script, "-c", f"{FIXTURES}/caller time=20000")) for ours, _ in pairs[:3]],
        "bpftrace", None)


def instrumented_call():
    pairs = [(timed_ns("caller-hooked", 1000000),
              call_ns("uftrace", "record", "--no-libcall", f"{FIXTURES}/caller-pg", "time=1000000")) for _ in range(5)]
    compare("an instrumented call, with an exact count", pairs, "uftrace", 0.5)
    floor = float(subprocess.check_output([f"{BUILD}/bench/probe-cost", "reads"]).split()[1])
    show_floor(median(ours for ours, _ in pairs), floor, f"two clock reads {floor:.0f} ns")


def real_programs():
    top_ten("python3", [*PYTHON, "800"])
    top_ten("bash", ["bash", "-c", 'for ((i = 0; i < 300000; i++)); do a[i % 97]="x$((i * 3))"; done'])


def cost_of_a_profile():
    with running([*PYTHON, "1000000"]) as workload:
        recording(str(workload.pid), "with stacks", [], ["-g"])
        recording(str(workload.pid), "without", ["-s", "profile,stacks=no"], [])
        live(str(workload.pid))


with working_folder() as folder:
    os.environ["HOME"] = folder
    run_parts(known_split, real_programs, cost_of_a_profile, probed_call, instrumented_call)
