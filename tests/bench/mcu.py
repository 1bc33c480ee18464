#!/usr/bin/env python3
"""Reading a microcontroller's variables through OpenOCD and QEMU, and decoding its trace."""
import contextlib
import random
import socket
import statistics
import struct
import subprocess
import time
from pathlib import Path

from harness import BUILD, COUNTERTOP, QUIET, cost, running, show, signals, working_folder

FIRMWARE = f"{BUILD}/firmware.elf"
OPENOCD_SETUP = Path(__file__).resolve().parent.parent / "sources/mcu/fixtures/openocd.cfg"
VARIABLES, SECONDS, ROUNDS = 16, 1.5, 3
TRACE_BYTES = 100_000_000
ORBUCULUM_MB_S = 12.5


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def connect(port):
    for _ in range(200):
        with contextlib.suppress(ConnectionRefusedError):
            client = socket.create_connection(("127.0.0.1", port))
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return client
        time.sleep(0.05)
    raise TimeoutError(f"nothing listens on port {port}")


def one_request_each(port, greeting, command, ending):
    """Rounds a second of a bare client that asks for each variable in turn."""
    symbols = subprocess.check_output(["readelf", "-sW", FIRMWARE], text=True).splitlines()
    first = next(int(line.split()[1], 16) for line in symbols if line.endswith(" bands"))

    with connect(port) as client:
        def ask(request):
            client.sendall(request)
            answer = b""
            while not answer.endswith(ending):
                answer += client.recv(4096)
            return answer

        if greeting:
            ask(b"")
            ask(greeting)
        rounds, start = 0, time.monotonic()
        while time.monotonic() - start < SECONDS:
            for i in range(VARIABLES):
                assert b"0x" in ask(command % (first + 4 * i))
            rounds += 1
        return rounds / (time.monotonic() - start)


def sampled(source):
    """Samples a second of the last of the variables, as recorded."""
    watches = [word for i in range(VARIABLES) for word in ("-w", f"bands[{i}],every=fastest")]
    subprocess.run([COUNTERTOP, "record", "--force", "-o", "r.ctr", "-d", f"{SECONDS}s", "--elf", FIRMWARE,
                    "-s", source, *watches], check=True, **QUIET)
    return signals("r.ctr")[f"var.bands[{VARIABLES - 1}]", "all"]["count"] / SECONDS


def compare(name, port, greeting, command, ending):
    connect(port).close()
    pairs = [(sampled(f"{name.lower()},port={port}"), one_request_each(port, greeting, command, ending))
             for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*pairs))
    show(f"{VARIABLES} variables through {name}", f"{ours:,.0f}/s", f"one request each {theirs:,.0f}/s",
         ours / theirs, least=4)


def through_openocd():
    port = free_port()
    with running([f"{BUILD}/fixtures/debug_port", FIRMWARE, "memory", "bus.log"],
                 stdout=subprocess.PIPE) as debug_port:
        ports = f"set JTAG_PORT {int(debug_port.stdout.readline())}; set TCL_PORT {port}"
        with running(["openocd", "-c", ports, "-f", OPENOCD_SETUP], **QUIET):
            compare("OpenOCD", port, None, b"read_memory 0x%x 32 1\x1a", b"\x1a")
    assert "HALTED" not in Path("bus.log").read_text()


def through_qemu():
    port = free_port()
    with running(["qemu-system-arm", "-M", "mps2-an386", "-display", "none", "-serial", "null", "-monitor",
                  "none", "-nic", "none", "-kernel", FIRMWARE, "-qmp",
                  f"tcp:127.0.0.1:{port},server=on,wait=off"], **QUIET):
        compare("QEMU", port, b'{"execute":"qmp_capabilities"}',
                b'{"execute":"human-monitor-command","arguments":{"command-line":"x/1wx 0x%x"}}', b"\n")


def ticks(count):
    return bytes([0xC0, count & 0x7F | 0x80, count >> 7])


def mixed_trace(dice):
    """A busy core with everything switched on: PC samples, traced writes, interrupts and wraps."""
    sort = dice.random()
    if sort < 0.5:
        return struct.pack("<BI", 0x17, 2 * dice.randrange(32, 300)) + ticks(dice.randrange(900, 1100))
    if sort < 0.75:
        return struct.pack("<BIBi", 0x47, 0x100, 0x8F, dice.randrange(-1000, 1000)) + ticks(dice.randrange(128, 900))
    if sort < 0.9:
        return b"".join(struct.pack("<BH", 0x0E, event) + ticks(dice.randrange(128, 300))
                        for event in (0x100F, 0x200F, 0x3000))
    return b"\x05\x01" + ticks(256)


def bare_pcs(dice):
    """The most samples that a byte can hold in practice: PC samples with no timestamps."""
    return struct.pack("<BI", 0x17, 2 * dice.randrange(32, 300))


def decode(what, packets):
    dice = random.Random(1)
    pieces = [packets(dice) for _ in range(500_000)]
    block = b"".join(pieces)
    repeats = TRACE_BYTES // len(block)
    Path("trace").write_bytes(block * repeats)
    command = [COUNTERTOP, "record", "--force", "-o", "r.ctr", "--elf", FIRMWARE, "-s", "swo,from=trace,clock=96M"]
    seconds = statistics.median(cost(command)[1] for _ in range(ROUNDS))
    found = signals("r.ctr")
    assert found["profile.pc", "all"]["count"] == repeats * sum(piece[0] == 0x17 for piece in pieces)
    assert not any(signal["lost"] for signal in found.values())
    rate = repeats * len(block) / seconds / 1e6
    show(f"SWO to a recording, {what}", f"{rate:.1f} MB/s", f"Orbuculum, published: {ORBUCULUM_MB_S} MB/s",
         rate / ORBUCULUM_MB_S, least=2)


with working_folder():
    through_openocd()
    through_qemu()
    decode("mixed trace", mixed_trace)
    decode("PC samples alone", bare_pcs)
