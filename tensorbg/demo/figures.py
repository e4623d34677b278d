"""The things that move in the demo. Each is drawn facing right, standing on the bottom edge of its canvas."""

import math
from collections.abc import Callable

from PIL.ImageDraw import ImageDraw

Figure = Callable[[ImageDraw, float, str], None]  # It is given its column, which sets its stride, and its colour.

CANVAS = 480, 200  # width and height. Figures are drawn large and then shrunk, which smooths their edges.
GLASS, TYRE, HUB, SKIN = "#bee2f0", "#18181e", "#cdd0d6", "#e8b896"
FUR, WOOD = "#f6eedc", "#f0c070"


def car(pen: ImageDraw, x: float, colour: str) -> None:
    pen.rounded_rectangle((148, 76, 300, 156), 32, colour)
    pen.rounded_rectangle((104, 118, 376, 178), 20, colour)
    for left in 164, 228:
        pen.rounded_rectangle((left, 88, left + 56, 120), 10, GLASS)
    pen.circle((364, 140), 8, "#fff0aa")
    _wheels(pen, 160, 320)


def bus(pen: ImageDraw, x: float, colour: str) -> None:
    pen.rounded_rectangle((24, 36, 456, 180), 24, colour)
    pen.rectangle((24, 134, 456, 146), "#faf6eb")
    for left in range(46, 400, 68):
        pen.rounded_rectangle((left, 58, left + 52, 110), 8, "#285482")
    _wheels(pen, 108, 372)


def walker(pen: ImageDraw, x: float, colour: str) -> None:
    swing = 24 * math.sin(x / 6)
    for foot in 240 - swing, 240 + swing:
        pen.line((240, 132, foot, 198), "#242c60", 20)
    pen.rounded_rectangle((218, 68, 262, 140), 16, colour)
    pen.line((240, 84, 240 - swing, 132), SKIN, 14)
    pen.circle((240, 48), 20, "#46281c")
    pen.circle((244, 52), 17, SKIN)


def boat(pen: ImageDraw, x: float, colour: str) -> None:
    pen.rectangle((170, 44, 198, 92), "#1e1e24")
    pen.rounded_rectangle((144, 80, 304, 152), 12, "#faf8f0")
    for x in 180, 224, 268:
        pen.circle((x, 112), 13, "#28466e")
    pen.polygon([(56, 144), (424, 144), (376, 200), (104, 200)], colour)


def crate(pen: ImageDraw, x: float, colour: str) -> None:
    _crate(pen, 160, 199, colour)


def carrier(pen: ImageDraw, x: float, colour: str) -> None:
    """A walker who carries the crate."""
    walker(pen, x, colour)
    _crate(pen, 268, 150, WOOD)
    pen.line((240, 84, 290, 124), SKIN, 14)


def deer(pen: ImageDraw, x: float, colour: str) -> None:
    _legs(pen, x, 116, (178, 272), "#6e4020")
    pen.ellipse((142, 76, 166, 104), FUR)
    pen.rounded_rectangle((152, 76, 296, 136), 30, colour)
    pen.line((280, 100, 312, 48), colour, 30)
    pen.polygon([(296, 30), (326, 30), (360, 54), (352, 64), (304, 62)], colour)
    pen.polygon([(304, 38), (278, 16), (316, 28)], colour)
    pen.line((314, 32, 312, 14, 298, 2), FUR, 6)
    pen.line((312, 16, 328, 2), FUR, 6)
    for spot in (190, 94), (212, 102), (232, 92), (254, 100):
        pen.circle(spot, 5, FUR)
    pen.circle((326, 43), 4, TYRE)
    pen.circle((356, 58), 6, TYRE)


def fox(pen: ImageDraw, x: float, colour: str) -> None:
    _legs(pen, x, 156, (196, 274), "#46281c")
    pen.ellipse((76, 120, 190, 158), colour)
    pen.ellipse((68, 127, 108, 151), FUR)
    pen.rounded_rectangle((172, 116, 300, 168), 26, colour)
    pen.circle((304, 118), 26, colour)
    pen.polygon([(304, 98), (362, 128), (304, 144)], colour)
    pen.polygon([(290, 130), (358, 130), (296, 154)], FUR)
    for left in 282, 304:
        pen.polygon([(left, 104), (left + 8, 70), (left + 22, 102)], colour)
    pen.circle((318, 114), 4, TYRE)
    pen.circle((360, 128), 6, TYRE)


def hare(pen: ImageDraw, x: float, colour: str) -> None:
    pen.circle((176, 176), 15, FUR)
    pen.ellipse((180, 120, 288, 200), colour)
    pen.rounded_rectangle((210, 184, 304, 199), 8, colour)
    pen.ellipse((260, 104, 320, 150), colour)
    for left in 256, 278:
        pen.ellipse((left, 44, left + 20, 120), colour)
    pen.circle((298, 122), 5, TYRE)


def _legs(pen: ImageDraw, x: float, top: int, hips: tuple[int, int], colour: str) -> None:
    swing = (200 - top) / 3 * math.sin(x / 9)
    for hip in hips:
        for foot in hip - swing, hip + swing:
            pen.line((hip, top, foot, 198), colour, 12)


def _crate(pen: ImageDraw, left: int, bottom: int, colour: str) -> None:
    right, top = left + 160, bottom - 112
    pen.rectangle((left, top, right, bottom), colour, "#8c5a28", 10)
    pen.line((left + 6, top + 6, right - 6, bottom - 6), "#8c5a28", 10)
    pen.line((left + 6, bottom - 6, right - 6, top + 6), "#8c5a28", 10)


def _wheels(pen: ImageDraw, *axles: int) -> None:
    for x in axles:
        pen.circle((x, 174), 26, TYRE)
        pen.circle((x, 174), 12, HUB)
