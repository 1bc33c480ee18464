#!/usr/bin/env python3
"""Our totals beside those of perf stat and mpstat, for one and the same run of real programs.

Usage: agreement.py BUILD. Countertop launches a shell that waits until the peers are ready, so it
also counts that shell's start: about a millisecond and a hundred faults.
"""
import json
import os
import shutil
import subprocess
import time

from harness import AS_NOBODY, COUNTERTOP, IS_ROOT, QUIET, show, signals, working_folder

PROGRAMS = {
    "stress-ng": "stress-ng --cpu 1 --vm 1 --vm-bytes 64M -t 3",
    "xz -T2": "xz -T2 -1 -c data",
    "python3": "/usr/bin/python3 -c 'print(len({i: str(i) for i in range(8000000)}))'",
}
PAIRS = {"task-clock": "workload.cpu", "page-faults": "perf.page-faults", "context-switches": "workload.switches"}


def compare(name, command, user):
    launch = f"echo $$; read go; exec {command} >/dev/null 2>&1"
    with subprocess.Popen([*user, "./countertop", "record", "--force", "-o", "run.ctr", "-e", "page-faults", "--",
                           "sh", "-c", launch],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as ours:
        pid = ours.stdout.readline().strip()
        perf = subprocess.Popen(["perf", "stat", "-x,", "-o", "perf.csv", "-e", ",".join(PAIRS), "-p", pid], **QUIET)
        time.sleep(0.5)
        ours.communicate("\n")
    perf.send_signal(2)
    perf.wait()
    rows = [line.split(",") for line in open("perf.csv") if line[0].isdigit()]
    recorded = signals("run.ctr")
    for row in rows:
        scale = 1e6 if row[1] == "msec" else 1
        total = recorded[PAIRS[row[2]], "all"]["total"] / scale
        show(f"{name}: {PAIRS[row[2]]}", f"{total:.0f}", f"perf stat {row[2]} {float(row[0]):.0f}", total / float(row[0]))
    os.remove("run.ctr")


def compare_cpus():
    with subprocess.Popen(["stress-ng", "--cpu", "1", "--cpu-load", "60", "--urandom", "1", "-t", "6"], **QUIET):
        mpstat = subprocess.Popen(["mpstat", "-o", "JSON", "5", "1"], stdout=subprocess.PIPE)
        subprocess.run([COUNTERTOP, "record", "-o", "cpus.ctr", "-d", "5s"], check=True, **QUIET)
        load = json.loads(mpstat.communicate()[0])["sysstat"]["hosts"][0]["statistics"][0]["cpu-load"][0]
    recorded = signals("cpus.ctr")
    for name, theirs in ("cpu.user", load["usr"] + load["nice"]), ("cpu.system", load["sys"]), ("cpu.idle", load["idle"]):
        show(name, f"{recorded[name, 'all']['mean']:.2f}%", f"mpstat {theirs:.2f}%")


with working_folder() as folder:
    os.chmod(folder, 0o777)
    shutil.copy(COUNTERTOP, folder)
    with open("data", "w") as data:
        data.writelines(f"{i * i}\n" for i in range(4_000_000))
    for who, prefix in [("root", []), ("a user", AS_NOBODY)] if IS_ROOT else []:
        for program, line in PROGRAMS.items():
            compare(f"{program}, as {who}", line, prefix)
    if not IS_ROOT:
        print("skipped: without root, perf stat leaves out the kernel's share of these counts")
    compare_cpus()
