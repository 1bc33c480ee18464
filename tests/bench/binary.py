#!/usr/bin/env python3
"""Finding names in a program of 200 MB with debug information, and in one of 20 MB.
Usage: binary.py BUILD

One C++ source file is compiled, and its object linked many times under different names. The program
calls all of its functions in turn, so that a profile of it reaches into every source file.
"""
import os
import subprocess
from pathlib import Path

from harness import COUNTERTOP, IS_ROOT, least_cpu_ms, running, show, show_growth, working_folder

PARTS = 100
PART = """
struct Motor# { long rpm, turns; double load[4]; Motor# *next; enum { IDLE, RUN } mode; };
Motor# motor#;
Port port#;
static inline long clamp#(long value, long most) { return value < most ? value : most; }
__attribute__((noinline)) void step#(long pace)
{
    static volatile long calls;
    for (long i = 0; i < pace; i++) {
        double share = motor#.load[i % 4];
        motor#.rpm = clamp#(motor#.rpm + (long)share + calls++, 3000);
    }
}
"""
MAIN = """
#include <stdio.h>
struct Port { long sent = 0; virtual void send(); };
void Port::send() {} // so the class is described here alone
extern void (*const __start_steps[])(long), (*const __stop_steps[])(long);
int main()
{
    for (fclose(stdout);;)
        for (auto step = __start_steps; step < __stop_steps; step++)
            (*step)(100);
}
"""
# The names are those of the last unit to be linked, so that a search has the farthest to go.
RECORD = "record --force -o out.ctr -p {pid} "
JOBS = [
    ("list variables", "list variables --elf {file}", 0),
    ("list variables PATTERN", "list variables motor42 --elf {file}", 0),
    ("list variables, with their values", "list variables -p {pid}", 0),
    ("list functions", "list functions --elf {file}", 0),
    ("list functions PATTERN", "list functions unit0000::step4* --elf {file}", 0),
    ("-w, a global", RECORD + "-d 1ms --only var.* -w unit0000::motor42.rpm", 0),
    ("-w, a function's static", RECORD + "-d 1ms --only var.* -w unit0000::step42::calls", 0),
    ("-w, a cast", RECORD + "-d 1ms --only var.* -w ((unit0000::Motor41*)&unit0000::motor42)->rpm", 0),
    ("-w, a mistyped name", RECORD + "-d 1ms --only var.* -w unit0000::mootor42", 2),
    ("-f PATTERN", RECORD + "-d 1ms --only func.* -f unit0000::step42*", 0),
    ("-f, a mistyped name", RECORD + "-d 1ms --only func.* -f unit0000::stpe42", 2),
    ("--profile for half a second, with names", RECORD + "-d 500ms --only profile.* --profile", 0),
]


def compile_unit():
    parts = "".join(PART.replace("#", str(i)) for i in range(PARTS))
    steps = ", ".join(f"step{i}" for i in range(PARTS))
    Path("unit0000.cc").write_text(f"""struct Port {{ long sent = 0; virtual void send(); }};
        namespace unit0000 {{ {parts}
        __attribute__((used, section("steps"), aligned(8))) void (*steps[])(long) = {{ {steps} }}; }}""")
    Path("main.cc").write_text(MAIN)
    subprocess.run(["g++", "-O2", "-g", "-c", "unit0000.cc", "main.cc"], check=True)
    return Path("unit0000.o").read_bytes()


def link(name, unit, copies):
    objects = {f"{i}.o": b"unit%04d" % i for i in reversed(range(copies))}
    for path, tag in objects.items():
        Path(path).write_bytes(unit.replace(b"unit0000", tag))
    subprocess.run(["g++", "-fuse-ld=lld", "-Wl,-z,nostart-stop-gc", *objects, "main.o", "-o", name], check=True)
    for path in objects:
        os.remove(path)
    return os.path.getsize(name) / 1e6


def measure(name):
    with running([f"./{name}"], stdout=subprocess.PIPE) as program:
        program.stdout.read()
        return {what: least_cpu_ms([COUNTERTOP, *line.format(file=name, pid=program.pid).split()], status)
                for what, line, status in JOBS if IS_ROOT or what != "-f PATTERN"}


def one_unit_ms(count):
    """As Rust and link-time optimisation make them."""
    variables = "".join(f"struct Job{i} {{ int id; }} job{i};" for i in range(count))
    Path("whole.cc").write_text(f"namespace whole {{ {variables} }} int main() {{}}")
    subprocess.run(["g++", "-g", "whole.cc", "-o", "whole"], check=True)
    return least_cpu_ms([COUNTERTOP, "list", "variables", "--elf", "whole"])


with working_folder(on_disk=True):
    unit = compile_unit()
    copies = round(20 * 20 / link("small", unit, 20))
    sizes = link("small", unit, copies), link("large", unit, 10 * copies)
    show(f"a program of {10 * copies * PARTS:,} functions", f"{sizes[1]:.0f} MB", f"a tenth of the job: {sizes[0]:.0f} MB")
    small, large = measure("small"), measure("large")
    for what in small:
        show_growth(what, small[what], large[what])
    show_growth("list variables, 20,000 in one namespace", one_unit_ms(2000), one_unit_ms(20_000))
