"""What a folder holds, and in which order."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.footage.images import ENCODERS
from tensorbg_storage.footage.reading import reading

_NUMBER = re.compile(r"([0-9]+)")
_DATE = re.compile(r"(?:19|20)[0-9]{2}[-_.]?[01][0-9][-_.]?[0-3][0-9]")


def is_image(path: AnyPath) -> bool:
    return path.suffix.lower() in ENCODERS


def entries(folder: AnyPath) -> list[AnyPath]:
    """Everything in a folder that is not hidden, with clip2 before clip10."""
    with reading(folder):
        return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=_natural)


def image_sequence(images: Sequence[AnyPath]) -> list[AnyPath]:
    """The images that form the folder's one numbered sequence, in order. Lone images with other names are left out."""
    families = defaultdict(list)
    for path in images:
        if _NUMBER.search(path.stem):
            families[_NUMBER.sub("#", path.stem).casefold()].append(path)
    if not families:
        return []
    sequence, *others = sorted(families.values(), key=len, reverse=True)
    if others and (len(others[0]) > 1 or len(sequence) == 1):
        raise _ambiguous(sequence[0], others[0][0], "belong to different sequences")
    sequence.sort(key=_numbers)
    for before, after in pairwise(sequence):
        if _numbers(before) == _numbers(after):
            raise _ambiguous(before, after, "have the same number")
        if _series(before) != _series(after) and _numbers(after)[-1] <= _numbers(before)[-1]:
            raise _ambiguous(before, after, "belong to different sequences")
    return sequence


def numbering_notes(sequence: Sequence[AnyPath]) -> list[str]:
    """Mention holes in a numbering that otherwise has one step."""
    if _DATE.search(sequence[0].stem) and _numbers(sequence[0])[:-1] != _numbers(sequence[-1])[:-1]:
        return []
    steps = [after[-1] - before[-1] for before, after in pairwise(map(_numbers, sequence))]
    usual = min((step for step in steps if step > 0), default=0)
    holes = [path.name for path, step in zip(sequence, steps, strict=False) if 0 < usual < step]
    if not holes:
        return []
    return [f"numbers are missing after {names_text(holes)}; the images are taken as consecutive frames"]


def names_text(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _natural(path: AnyPath) -> tuple[list[str | int], str]:
    pieces = _NUMBER.split(path.stem.casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], path.name


def _numbers(path: AnyPath) -> list[int]:
    return [int(digits) for digits in _NUMBER.findall(path.stem)]


def _series(path: AnyPath) -> list[str]:
    """The numbers that come before the date, or else before the last number: the 2 of cam2_0001."""
    date = _DATE.search(path.stem)
    return _NUMBER.findall(path.stem[: date.start()]) if date else _NUMBER.findall(path.stem)[:-1]


def _ambiguous(one: AnyPath, other: AnyPath, reason: str) -> TensorbgError:
    return TensorbgError(
        f"the order of the images in {one.parent} is ambiguous: {one.name} and {other.name} {reason}; "
        "keep one sequence in a folder"
    )
