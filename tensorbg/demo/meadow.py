"""The memory card of a camera trap in a meadow, where the wind sets off most of the clips."""

import os
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
from PIL import Image

from tensorbg.demo.drawing import COLUMNS, HEIGHT, WIDTH, countryside, crowns, in_the_wind, texture, textured
from tensorbg.demo.figures import deer, fox, hare
from tensorbg.demo.scene import Mover, Scene

RATE, SECONDS = 10, 3
ZONE = ZoneInfo("Europe/Berlin")
DAYLIGHT = range(5, 21)  # hours
FOOT = 150  # the row on which the trees stand
TREES = [(48, 72, 52), (140, 92, 32), (330, 88, 36), (410, 66, 50)]
CLIPS: dict[str, list[Mover]] = {
    "2026-05-01 09:12": [],
    "2026-05-01 11:47": [],
    "2026-05-01 18:31": [Mover(deer, "#a8622c", 226, [(0, 110), (SECONDS, 330)])],
    "2026-05-01 22:05": [],
    "2026-05-01 23:40": [Mover(fox, "#8c4614", 232, [(0, 370), (SECONDS, 90)])],
    "2026-05-02 01:18": [],
    "2026-05-02 02:56": [],
    "2026-05-02 06:24": [Mover(hare, "#8c6844", 250, [(0, 300), (SECONDS, 300)])],
    "2026-05-02 10:09": [],
    "2026-05-02 19:15": [Mover(fox, "#e06a1e", 216, [(0, 70), (SECONDS, 350)])],
}


def record_card(folder: Path) -> str:
    """Write the clips with the names, metadata and modification times that a trap gives them. Return what they show."""
    random = np.random.default_rng(5)
    backdrop = partial(in_the_wind, _land(random), crowns(TREES, random), FOOT)
    for number, (time, animals) in enumerate(CLIPS.items()):
        start = datetime.fromisoformat(time).replace(tzinfo=ZONE)
        path = folder / f"DCIM/100MEDIA/IMAG{number + 1:04}.MP4"
        # Each clip is another stretch of one long scene, so that no two have the same wind and noise.
        later = [mover._replace(course=[(number * SECONDS + t, x) for t, x in mover.course]) for mover in animals]
        frames = range(number * SECONDS * RATE, (number + 1) * SECONDS * RATE)
        scene = Scene(backdrop, later, RATE, is_infrared=start.hour not in DAYLIGHT)
        scene.record(path, frames, creation_time=f"{start.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}")
        os.utime(path, ((start + timedelta(seconds=SECONDS)).timestamp(),) * 2)
    return f"a camera trap's card with {len(CLIPS)} clips, of which {sum(map(bool, CLIPS.values()))} have an animal"


def _land(random: np.random.Generator) -> Image.Image:
    sheet = countryside(TREES, FOOT)
    sheet.fill_below(FOOT + 3 * np.sin(COLUMNS / 45), "#68a450")
    sheet.fill_below(196 + 10 * np.sin(COLUMNS / 90), "#b4a878")  # the path that the animals take
    sheet.fill_below(238 + 8 * np.sin(COLUMNS / 80 + 1), "#5a9846")
    for x, y, radius in (84, 176, 9), (98, 180, 6), (388, 262, 11):  # stones
        sheet.box((x - 1.4 * radius, y - radius, x + 1.4 * radius, y + radius / 2), "#969a98", radius)
    for x, y in random.uniform((0, FOOT + 8), (WIDTH, HEIGHT), (260, 2)):
        if not 186 < y < 248:
            for lean in -3, 0, 3:  # a tuft
                sheet.line((x, y, x + lean, y - y / 36), "#3f7c38", 1)
            if random.random() < 0.2:
                sheet.circle(x, y - y / 30, 1.8, str(random.choice(["#fafaf0", "#fad83c"])))
    return textured(sheet.picture(), FOOT, 4 * texture(random, HEIGHT - FOOT, (0.8, 2)))
