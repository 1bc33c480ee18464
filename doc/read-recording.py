#!/usr/bin/env python3
"""Prints the samples of one recording file as JSON lines. It follows format.md and shares no code
with Countertop; it needs the zstd program. Usage: read-recording.py FILE"""
import io
import json
import struct
import subprocess
import sys
import zlib

MAGIC = bytes.fromhex("5c2a4d18 18000000") + b"CTOP"
DEFINITIONS, PAGE, CHECKPOINT = 2, 3, 5
COLUMNS = "time_ns value quality edge field0 field1 tid place cpu_1 depth".split()
MASK = 2**64 - 1


def frames(data):
    """The type and payload of each valid frame."""
    at = -1
    while 0 <= (at := data.find(MAGIC, at + 1)) <= len(data) - 32:
        version, kind, length, _, crc = struct.unpack_from("<HHIQI", data, at + 12)
        if crc != zlib.crc32(data[at:at + 28]):
            continue
        if version != 1:
            sys.exit(f"this is format version {version}")
        packed = data[at + 32:at + 32 + length]
        zstd = subprocess.run(["zstd", "-dc"], input=packed, capture_output=True)
        if zstd.returncode == 0 and len(packed) == length:
            yield kind, io.BytesIO(zstd.stdout)
            at += 31 + length


def uint(stream):
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value |= (byte & 0x7f) << shift
        shift += 7
    return value | byte << shift


def sint(stream):
    code = uint(stream)
    return code >> 1 ^ -(code & 1)


def skip_links(stream):
    for _ in range(5 * uint(stream)):
        uint(stream)


def column(stream, rows):
    coding, value, step = uint(stream), sint(stream), 0
    yield value & MASK
    for _ in range(rows - 1):
        if coding == 1:
            value = sint(stream)
        elif coding in (2, 3):
            step = sint(stream) + (step if coding == 3 else 0)
            value += step
        elif coding == 4:
            value = int.from_bytes(uint(stream).to_bytes(8, "little"), "big")
        yield value & MASK


def samples(chunk):
    rows, present = uint(chunk), uint(chunk)
    table = [list(column(chunk, rows)) if present >> i & 1 else [0] * rows for i in range(len(COLUMNS))]
    texts = chunk.read().split(b"\0")[:-1] + [b""] * rows
    for row, text in zip(zip(*table), texts):
        yield dict(zip(COLUMNS, row), text=text.decode(errors="replace"))


def leaf_chunks(page):
    skip_links(page)
    level, _first_leaf, _from_ns, _to_ns = uint(page), uint(page), sint(page), sint(page)
    track, slots = 0, []
    while level == 0 and (step := uint(page)):
        track += step
        slots.append((track, uint(page)))
    return [(track, io.BytesIO(page.read(length))) for track, length in slots]


def typed(bits, type_name):
    code = {"unsigned": "<Q", "signed": "<q", "real": "<d"}[type_name]
    return struct.unpack(code, bits.to_bytes(8, "little"))[0]


def main(path):
    known = {"signal": {}, "track": {}}
    with open(path, "rb") as file:
        data = file.read()
    for kind, payload in frames(data):
        if kind == CHECKPOINT:
            skip_links(payload)
        for line in payload if kind in (DEFINITIONS, CHECKPOINT) else ():
            for what, definition in json.loads(line).items():
                if what in known:
                    known[what][definition["id"]] = definition
        for track_id, chunk in leaf_chunks(payload) if kind == PAGE else ():
            track = known["track"][track_id]
            signal = known["signal"][track["signal"]]
            for sample in samples(chunk):
                sample["time_ns"] = typed(sample["time_ns"], "signed")
                sample["value"] = typed(sample["value"], signal["type"])
                print(json.dumps({"signal": signal["name"], "instance": track["instance"], **sample}))


if __name__ == "__main__":
    main(sys.argv[1])
