#!/usr/bin/env python3
"""What the dashboard costs beside top, htop and btop. Usage: dashboard.py BUILD [MINUTES]

All four and the floor run at once, at 10 Hz in terminals of 160x45, over a load that keeps bars,
processes and scope moving. Memory is then followed for MINUTES (10), alone.
"""
import contextlib
import os
import subprocess
import sys
from pathlib import Path

from harness import BUILD, COUNTERTOP, Monitor, running, show, show_floor, watch, working_folder

PEERS = {"top": ["top", "-d", "0.1"], "htop": ["htop", "-d", "1"], "btop": ["btop", "--utf-force"]}
FLOOR = [f"{BUILD}/bench/dashboard-floor"]
LOAD = """
import math, os, time
with open("load", "wb", 0) as file:
    while True:
        end = time.monotonic() + 0.025 * (1 + math.sin(time.monotonic()))
        while time.monotonic() < end: pass
        os.pwrite(file.fileno(), os.urandom(4096 << int(end) % 5), 0), os.fdatasync(file.fileno())
        time.sleep(0.03)
"""


def compare_cpu(what, figures, limit):
    cheapest = min(figures[name][0] for name in PEERS)
    show(what, f"{figures['ours'][0]:.2f}%", ", ".join(f"{name} {figures[name][0]:.2f}%" for name in PEERS),
         figures["ours"][0] / cheapest, limit)
    show_floor(figures["ours"][0], figures["floor"][0], f"three traces and CPU clocks {figures['floor'][0]:.2f}%")
    show("  frames a second", f"{figures['ours'][2]:.1f}", ", ".join(f"{name} {figures[name][2]:.1f}" for name in PEERS))


def processes():
    return sum(name.isdigit() for name in os.listdir("/proc"))


with working_folder(on_disk=True), contextlib.ExitStack() as stack:
    os.makedirs(".config/btop")
    Path(".config/btop/btop.conf").write_text("update_ms = 100\n")
    stack.enter_context(running([sys.executable, "-c", LOAD]))
    ours = {"ours": Monitor(stack, [COUNTERTOP])}
    with contextlib.ExitStack() as others:
        everyone = {**ours, **{name: Monitor(others, command) for name, command in PEERS.items()}}
        everyone["floor"] = Monitor(others, FLOOR)
        watch(everyone, 30)  # until the scope is full
        figures = watch(everyone, 30)
        compare_cpu(f"CPU, with {processes()} processes", figures, 0.5)
        show("terminal output", f"{figures['ours'][1]:.1f} kB/s", f"btop {figures['btop'][1]:.1f} kB/s",
             figures["ours"][1] / figures["btop"][1], 0.1)
        show_floor(figures["ours"][1], figures["floor"][1], f"three traces {figures['floor'][1]:.1f} kB/s")
        for _ in range(1000):
            others.enter_context(running(["sleep", "600"], stdin=subprocess.DEVNULL))
        everyone["earlier floor"], everyone["floor"] = everyone["floor"], Monitor(others, FLOOR)
        watch(everyone, 8)
        compare_cpu(f"CPU, with {processes()} processes", watch(everyone, 22), 0.2)
        peers_mb = ", ".join(f"{name} {everyone[name].resident_mb():.1f}" for name in [*PEERS, "floor"])

    sizes = []
    for _ in range(int(sys.argv[2]) if len(sys.argv) > 2 else 10):
        watch(ours, 60)
        sizes.append(ours["ours"].resident_mb())
    if sizes:
        show("resident memory, against 10 MB", f"{max(sizes):.1f} MB", peers_mb, max(sizes) / 10, 1)
        settled = sizes[len(sizes) * 2 // 3]
        show("  flat: at the end", f"{sizes[-1]:.1f} MB", f"two thirds through {settled:.1f} MB", sizes[-1] / settled, 1.05)
        show("  each minute", "", " ".join(f"{size:.1f}" for size in sizes))
