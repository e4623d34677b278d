"""The memory cards of cameras, whose files have numbers for names."""

import re
from collections import defaultdict
from collections.abc import Sequence

from tensorbg_core.footage import LONGEST_CLIP_SECONDS
from tensorbg_storage.backends.paths import AnyPath

# The standard for cards (DCF) gives folders three digits and five characters, and files four of each.
# Camcorders have folders of their own.
CARD_FOLDER = re.compile(r"DCIM|M4ROOT|BDMV|[1-9]\d\d(?=\w*[A-Z])\w{5}")
_CARD_NAME = re.compile(r"(?:[A-Z][A-Z_]{3}|[A-Z]{3}\d|G[HXP]\d\d|I__0)\d{4}")
_CHAPTER = re.compile(r"(?:GOPR|G[HXP](?P<chapter>\d\d))(?P<number>\d{4})", re.IGNORECASE)  # GoPro
_TIME_LAPSE = re.compile(r"TLC\d{5}", re.IGNORECASE)  # Brinno
LAST_NUMBER = 9999  # after which a card's counter starts again


def is_on_card(path: AnyPath) -> bool:
    """Whether a file is named as on a camera's card, or lies in a card's folder."""
    return bool(_CARD_NAME.fullmatch(path.stem) or any(map(CARD_FOLDER.fullmatch, path.parts[-3:-1])))


def is_time_lapse(path: AnyPath) -> bool:
    """Whether a video comes from a time-lapse camera, so that its timestamps give only the speed of playing."""
    return bool(_TIME_LAPSE.fullmatch(path.stem))


def is_card_clip(path: AnyPath, seconds: float) -> bool:
    """Whether a video is a short one on a card. The camera stopped after it, even if no clock time shows that."""
    is_whole_video = bool(path.suffix) and not chapter_of(path) and not is_time_lapse(path)
    return is_whole_video and is_on_card(path) and seconds <= LONGEST_CLIP_SECONDS


def chapter_of(path: AnyPath) -> str | None:
    """The number of the recording that a file is a chapter of, if it is one."""
    match = _CHAPTER.fullmatch(path.stem)
    return match["number"] if match else None


def in_recorded_order(paths: Sequence[AnyPath]) -> list[AnyPath]:
    """Put the numbered files of each card folder in the order in which they were made. Others keep their places."""
    places = defaultdict(list)
    for place, path in enumerate(paths):
        if is_on_card(path) and re.search(r"\d{4}$", path.stem):
            places[path.parent].append(place)
    ordered = list(paths)
    for taken in places.values():
        for place, path in zip(taken, _by_counter([paths[place] for place in taken]), strict=True):
            ordered[place] = path
    return ordered


def _by_counter(paths: list[AnyPath]) -> list[AnyPath]:
    numbers = [int(path.stem[-4:]) for path in paths]
    if len(set(numbers)) < len(numbers) and not any(map(chapter_of, paths)):  # several counters, or one for each day
        return paths
    middle = range(LAST_NUMBER // 3, 2 * LAST_NUMBER // 3)
    has_wrapped = max(numbers) > 0.9 * LAST_NUMBER and not any(number in middle for number in numbers)

    def place(path: AnyPath) -> tuple[bool, int, int]:
        number, match = int(path.stem[-4:]), _CHAPTER.fullmatch(path.stem)
        return has_wrapped and number < middle.start, number, int(match["chapter"] or 0) if match else 0

    return sorted(paths, key=place)
