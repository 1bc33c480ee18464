#!/usr/bin/env python3
"""What counting costs, beside perf stat and bare reads. Usage: counters.py BUILD [PART]"""
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from harness import BUILD, COUNTERTOP, IS_ROOT, QUIET, cost, cpu_s, run_parts, show, show_floor, signals, working_folder

EVENTS = ["cpu-clock", "context-switches", "cpu-migrations", "page-faults", "minor-faults", "major-faults"]
LIST = ",".join(EVENTS)


def pollers(interval_ms, seconds):
    """Commands that each poll the six events on every CPU, and nothing else."""
    return {
        "countertop": [COUNTERTOP, "record", "--force", "-o", "counters.ct", "--only", "perf.*", "-e", LIST,
                       "-i", f"{interval_ms}ms", "-d", f"{seconds}s"],
        "perf": ["perf", "stat", "-a", "-A", "-I", str(interval_ms), "-e", LIST, "-x,", "-o", "perf.csv",
                 "--", "sleep", str(seconds)],
        "floor": [f"{BUILD}/bench/read-groups", str(interval_ms * 1000), str(seconds * 1000 // interval_ms),
                  *EVENTS],
    }


def recording_at_100_hz(seconds=3):
    rounds = [{name: 100 * cost(command)[0] / seconds for name, command in pollers(10, seconds).items()}
              for _ in range(4)]
    ours, perf, floor = (median(each[name] for each in rounds) for name in rounds[0])
    show("six events a core at 100 Hz: CPU", f"{ours:.2f}%", f"perf stat {perf:.2f}%",
         median(each["countertop"] / each["perf"] for each in rounds), 0.4)
    show_floor(ours, floor, f"bare group reads {floor:.2f}%")


def polls_at_1_ms(seconds=1):
    commands, rounds = pollers(1, seconds), []
    for _ in range(5):
        cost(commands["countertop"])
        cost(commands["perf"])
        # The baseline and the reading at the end are not polls on the beat.
        ours = signals("counters.ct")["perf.cpu-clock", "all"]["count"] - 2
        perf = sum(",CPU0," in line and "cpu-clock" in line for line in open("perf.csv"))
        rounds.append((ours, perf, int(subprocess.check_output(commands["floor"]))))
    ours, perf, floor = (median(polls) / (10 * seconds) for polls in zip(*rounds))
    show("polls made at -i 1ms, against 99%", f"{ours:.1f}%", f"perf stat {perf:.1f}%", ours / perf, is_met=ours >= 99)
    show_floor(ours, floor, f"bare group reads {floor:.1f}%")


def stat_of_true():
    commands = [COUNTERTOP, "stat", "-s", "perf", "--", "true"], ["perf", "stat", "--", "true"], ["true"]
    rounds = [[cost(command) for command in commands] for _ in range(100)]
    for index, what in enumerate(("CPU", "time")):
        ours, perf, floor = (1000 * median(each[index] for each in runs) for runs in zip(*rounds))
        show(f"stat -s perf -- true: {what}", f"{ours:.1f} ms", f"perf stat {perf:.1f} ms",
             median(each[0][index] / each[1][index] for each in rounds), 0.5)
        show_floor(ours, floor, f"true alone {floor:.1f} ms")


def cost_of_a_poll(options, environment=None, interval_s=0.1, polls=20):
    """CPU microseconds a poll once it has settled, and resident megabytes after that."""
    command = [COUNTERTOP, "record", "--force", "-o", "scale.ct", "-i", f"{interval_s}s", *options]
    with subprocess.Popen(command, env=environment, **QUIET) as process:
        time.sleep(1.2)
        before = cpu_s(process.pid)
        time.sleep(polls * interval_s)
        used = cpu_s(process.pid) - before
        pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
        process.terminate()
    instances = {instance for (name, instance), signal in signals("scale.ct").items()
                 if name == "perf.page-faults" and signal["total"] is not None}
    return len(instances), 1e6 * used / polls, pages * os.sysconf("SC_PAGESIZE") / 2**20


def with_cpus(count):
    root = Path(f"root{count}")
    (root / "proc").mkdir(parents=True)
    (root / "sys/devices/system/cpu").mkdir(parents=True)
    (root / "sys/devices/system/cpu/online").write_text(f"0-{count - 1}\n")
    names = ["cpu "] + [f"cpu{cpu}" for cpu in range(count)]
    (root / "proc/stat").write_text("".join(f"{name} 10 0 10 100 0 0 0 0 0 0\n" for name in names))
    return cost_of_a_poll(["--root", root, "--only", "perf.*,cpu.*", "-e", "page-faults,major-faults"],
                          dict(os.environ, LD_PRELOAD=f"{BUILD}/bench/fold-cpus.so"))


def with_threads(count):
    with subprocess.Popen([f"{BUILD}/fixtures/counted", "idle", str(count - 1), "wait", "1"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as workload:
        workload.stdout.readline()
        return cost_of_a_poll(["-p", str(workload.pid), "--only", "perf.*,workload.*",
                               "-s", "perf,scope=threads", "-e", "page-faults,major-faults"])


def growth():
    for what, measure, counts in ("CPUs", with_cpus, (32, 128, 512)), ("threads", with_threads, (125, 500, 2000)):
        instances, times, sizes = zip(*map(measure, counts))
        assert list(instances) == [count + 1 for count in counts], instances
        for kind, figures, form in ("CPU a poll", times, "{:.0f} us"), ("memory", sizes, "{:.1f} MB"):
            few, some, many = map(form.format, figures)
            show(f"{counts[2]} {what}: {kind}", many, f"{counts[1]}: {some}, {counts[0]}: {few}",
                 figures[2] / figures[0], counts[2] / counts[0])


if not IS_ROOT:
    print("skipped: counting on every CPU needs root")
    sys.exit(0)
with working_folder():
    run_parts(recording_at_100_hz, polls_at_1_ms, stat_of_true, growth)
