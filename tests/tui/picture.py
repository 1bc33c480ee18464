#!/usr/bin/env python3
"""Renders what `tmux capture-pane -epN` prints as a picture. Needs python3-pil and fonts-dejavu-core.

Usage: tmux capture-pane -epN | picture.py OUT.png [light]
"""
import re
import sys

from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT = 9, 18
FONTS = [ImageFont.truetype(name, 15) for name in ("DejaVuSansMono.ttf", "DejaVuSansMono-Bold.ttf")]
INK, PAPER = ((30, 30, 30), (255, 255, 255)) if "light" in sys.argv[2:] else ((208, 208, 208), (18, 18, 18))
BASIC = [(0, 0, 0), (205, 49, 49), (13, 188, 121), (229, 229, 16), (36, 114, 200), (188, 63, 188),
         (17, 168, 205), (229, 229, 229)]
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


def palette(index):
    if index < 16:
        return BASIC[index % 8] if index != 8 else (102, 102, 102)
    if index >= 232:
        return (8 + 10 * (index - 232),) * 3
    return tuple(level and 55 + 40 * level for level in ((index - 16) // 36, (index - 16) // 6 % 6, (index - 16) % 6))


def restyle(style, codes):
    while codes:
        code = codes.pop(0)
        if code == 0:
            style.clear()
        elif code in (1, 2, 7):
            style[code] = True
        elif code in (22, 27, 39, 49):
            for key in {22: (1, 2), 27: (7,), 39: (3,), 49: (4,)}[code]:
                style.pop(key, None)
        elif code in (38, 48):
            style[code // 10] = palette(codes.pop(0)) if codes.pop(0) == 5 else tuple(codes.pop(0) for _ in "rgb")
        elif code // 10 in (3, 4, 9, 10):
            style[code // 10 % 6] = palette(code % 10 + 8 * (code >= 90))


def paint(draw, x, y, character, style):
    ink, paper = style.get(3, INK), style.get(4, PAPER)
    if 2 in style:
        ink = tuple((a + b) // 2 for a, b in zip(ink, paper))
    if 7 in style:
        ink, paper = paper, ink
    draw.rectangle((x, y, x + WIDTH - 1, y + HEIGHT - 1), paper)
    code = ord(character)
    if code >> 8 == 0x28:
        for bit, (across, down) in enumerate(BRAILLE_DOTS):
            if code >> bit & 1:
                left, top = x + 1 + across * 4.5, y + 1 + down * 4.5
                draw.ellipse((left, top, left + 2, top + 2), ink)
    elif "▁" <= character <= "█":
        draw.rectangle((x, y + HEIGHT - (code - 0x2580) * HEIGHT // 8, x + WIDTH - 1, y + HEIGHT - 1), ink)
    else:
        draw.text((x, y), character, ink, FONTS[1 in style])


rows = sys.stdin.read().splitlines()
columns = max(len(re.sub(r"\x1b\[[0-9;]*m", "", row)) for row in rows)
image = Image.new("RGB", ((columns + 2) * WIDTH, (len(rows) + 1) * HEIGHT), PAPER)
canvas, look = ImageDraw.Draw(image), {}
for number, row in enumerate(rows):
    column = 0
    for escape, text in re.findall(r"\x1b\[([0-9;]*)m|(.)", row):
        if text:
            column += 1
            paint(canvas, column * WIDTH, number * HEIGHT + HEIGHT // 2, text, look)
        else:
            restyle(look, [int(part or 0) for part in escape.split(";")])
image.quantize(128).save(sys.argv[1], optimize=True)
