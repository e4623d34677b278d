"""The things that move in the demo. Each is drawn facing right, standing on the bottom edge of its canvas."""

import math

from PIL.ImageDraw import ImageDraw

CANVAS = 480, 200  # width and height. Figures are drawn large and then shrunk, which smooths their edges.
GLASS, TYRE, HUB, SKIN = "#bee2f0", "#18181e", "#cdd0d6", "#e8b896"


def car(pen: ImageDraw, frame: int, colour: str) -> None:
    pen.rounded_rectangle((148, 76, 300, 156), 32, colour)
    pen.rounded_rectangle((104, 118, 376, 178), 20, colour)
    for left in 164, 228:
        pen.rounded_rectangle((left, 88, left + 56, 120), 10, GLASS)
    pen.circle((364, 140), 8, "#fff0aa")
    _wheels(pen, 160, 320)


def bus(pen: ImageDraw, frame: int, colour: str) -> None:
    pen.rounded_rectangle((24, 36, 456, 180), 24, colour)
    pen.rectangle((24, 134, 456, 146), "#faf6eb")
    for left in range(46, 400, 68):
        pen.rounded_rectangle((left, 58, left + 52, 110), 8, "#285482")
    _wheels(pen, 108, 372)


def walker(pen: ImageDraw, frame: int, colour: str) -> None:
    swing = 24 * math.sin(frame * 0.35)
    for foot in 240 - swing, 240 + swing:
        pen.line((240, 132, foot, 198), "#242c60", 20)
    pen.rounded_rectangle((218, 68, 262, 140), 16, colour)
    pen.line((240, 84, 240 - swing, 132), SKIN, 14)
    pen.circle((240, 48), 20, "#46281c")
    pen.circle((244, 52), 17, SKIN)


def boat(pen: ImageDraw, frame: int, colour: str) -> None:
    pen.rectangle((170, 44, 198, 92), "#1e1e24")
    pen.rounded_rectangle((144, 80, 304, 152), 12, "#faf8f0")
    for x in 180, 224, 268:
        pen.circle((x, 112), 13, "#28466e")
    pen.polygon([(56, 144), (424, 144), (376, 200), (104, 200)], colour)


def _wheels(pen: ImageDraw, *axles: int) -> None:
    for x in axles:
        pen.circle((x, 174), 26, TYRE)
        pen.circle((x, 174), 12, HUB)
