#!/usr/bin/env python3
"""What rules and their evidence cost, how soon faults are found, and that healthy programs give no
finding. Usage: rules.py BUILD [cost|evidence|faults|healthy[=SECONDS]]"""
import itertools
import re
import subprocess
import sys
import time
from statistics import mean, median

from harness import BUILD, COUNTERTOP, QUIET, cost, cpu_s, report, running, show, working_folder

DEMO = f"{BUILD}/countertop-demo"
RECORD = [COUNTERTOP, "record", "--force", "-o"]
MACHINE = ["cpu.busy", "cpu.user", "cpu.system", "cpu.iowait", "cpu.busy{cpu0}", "memory.used",
           "memory.cached", "pressure.cpu", "pressure.io", "workload.cpu", "workload.user",
           "workload.system", "workload.wait", "workload.switches", "workload.faults",
           "workload.read", "workload.write", "workload.memory", "workload.threads",
           "workload.cpu{control}"]
WATCHES = ["motor.rpm", "motor.current", "motor.temperature", "queue_depth", "vibration"]


def hundred_rules(names):
    """Five forms over twenty signals, no two alike. All hold, as on a healthy system."""
    forms = [("--goal", "mean({0}) < 1e15"), ("--goal", "p99({0}) < 1e15"), ("--goal", "{0} >= -1e15"),
             ("--trigger", "{0} > 1e15 for 50ms"), ("--trigger", "{0} > 1e15 && {1} > 1e15")]
    pairs = zip(names, names[1:] + names[:1])
    return [word for (option, form), pair in itertools.product(forms, pairs)
            for word in (option, form.format(*pair))]


def side_by_side(first, second, seconds):
    """The shares of a core that two recorders take at the same time."""
    with running([*RECORD, "first.ctr", *first], **QUIET) as a:
        time.sleep(0.055)
        with running([*RECORD, "second.ctr", *second], **QUIET) as b:
            time.sleep(1.1)
            before = cpu_s(a.pid), cpu_s(b.pid)
            time.sleep(seconds)
            return (cpu_s(a.pid) - before[0]) / seconds, (cpu_s(b.pid) - before[1]) / seconds


def compare(what, options, beside, other_options, rounds, limit=None):
    """Whichever wakes first pays more for waking the machine, so they take turns and are summed."""
    pairs = [side_by_side(*(options, other_options)[::way], 3)[::way] for way in (-1, 1) * rounds]
    ours, theirs = map(mean, zip(*pairs))
    show(what, f"{ours:.3%}", f"{beside} {theirs:.3%} of a core", ours / theirs, limit)


def cost_of_rules():
    """One pair of recorders differs by some 8% either way, which is more than the rules cost."""
    for what, watches, rounds in (("polls alone", [], 4), ("with five watches", WATCHES, 2)):
        names = ([f"var.{watch}" for watch in watches] + MACHINE)[:20]
        options = [word for watch in watches for word in ("-w", watch)]
        with running([DEMO], **QUIET) as demo:
            attach = [*options, "-p", str(demo.pid)]
            compare(f"100 rules, {what}", [*attach, *hundred_rules(names)], "no rules", attach, rounds, 1.10)
        goals = report("first.ctr")["goals"]
        assert len(goals) == 60 and all(goal["met"] for goal in goals), goals


def cost_of_evidence():
    """To us, of thread states and of watching for a crash; and to the workload, of the latter."""
    others = "cpu.*,memory.*,pressure.*,disk.*,net.*,perf.*,probe.*,log.*,workload.cpu,workload.memory"
    with running([DEMO], **QUIET) as demo:
        attach = ["-p", str(demo.pid), "--only"]
        compare("thread states and crash evidence", [*attach, f"{others},workload.state,crash.*"],
                "without", [*attach, others], 1)
    faults = "import mmap\nfor _ in range(20): mmap.mmap(-1, 32 << 20, mmap.MAP_PRIVATE).write(bytes(32 << 20))"
    jobs = (("nothing but page faults", [sys.executable, "-c", faults]),
            ("nothing but forks", ["sh", "-c", "for i in $(seq 500); do /bin/true; done"]))
    for what, job in jobs:
        seconds = [[cost([*RECORD, "job.ctr", "--only", only, "--", *job])[0]
                    for only in ("workload.*,crash.*", "workload.*")] for _ in range(50)]
        show(f"backtraces, {what}", f"{median(each[0] for each in seconds):.3f} s",
             f"without {median(each[1] for each in seconds):.3f} s of CPU",
             median(each[0] / each[1] for each in seconds))


def time_to_find():
    rules = ["-w", "spectra,as=counter", "--heartbeat", "var.spectra", "--goal", "rate(var.spectra) >= 20"]
    for fault, kind in (("deadlock", "deadlock"), ("stall", "stall"), ("slow", "drop"), ("crash", "crash")):
        start = time.monotonic()
        with subprocess.Popen([*RECORD, "fault.ctr", *rules, "--", DEMO, "4", f"{fault}=1.7"], text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as recorder:
            heard = [time.monotonic() - start - 1.7 for line in recorder.stderr
                     if line.startswith(f"countertop: {kind} at")]
        replayed = [each for each in report("fault.ctr")["findings"] if each["kind"] == kind]
        show(f"the demo's {fault}, told after", f"{heard[0]:.2f} s" if heard else "never",
             f"{len(replayed)} `{kind}` in the recording", is_met=bool(heard and replayed) and heard[0] <= 2)


def healthy(seconds="5"):
    with open("Makefile", "w") as makefile:
        makefile.write(".PHONY: all\nall: $(addsuffix .o,a b c d e f g h)\n"
                       "%.o:\n\techo '#include <stdio.h>' | $(CC) -O2 -x c -c - -o /dev/null\n")
    gently, limited = ["nice", "-n", "19"], ["timeout", seconds]
    programs = {
        "an idle redis-server": [*limited, "redis-server", "--port", "0", "--unixsocket", "redis.socket", "--save", ""],
        "sleep": ["sleep", seconds],
        "xz -T2": [*gently, *limited, "xz", "-T2", "-1", "-c", "/dev/urandom"],
        "make -j4": [*gently, *limited, "sh", "-c", "while make -j4; do :; done"],
    }
    files = {what: re.sub(r"\W", "", what) + ".ctr" for what in programs}
    recorders = [subprocess.Popen([*RECORD, files[what], "--", *command], **QUIET)
                 for what, command in programs.items()]
    for what, recorder in zip(programs, recorders):
        recorder.wait()
        found = report(files[what])
        lasted = found["duration_ns"] / 1e9
        show(f"findings on {what}", str(len(found["findings"])), f"in {lasted:.0f} s",
             is_met=not found["findings"] and lasted >= 0.99 * float(seconds))
        for finding in found["findings"]:
            print(f"    {finding['kind']}: {finding['text']}")


PARTS = {"cost": cost_of_rules, "evidence": cost_of_evidence, "faults": time_to_find, "healthy": healthy}
with working_folder():
    for part in sys.argv[2:] or PARTS:
        name, *arguments = part.split("=")
        PARTS[name](*arguments)
