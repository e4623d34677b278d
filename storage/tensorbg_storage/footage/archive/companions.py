"""Files that recorders keep beside their footage: small copies of videos, and thumbnails."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.footage.archive.stamps import read_stamps

TWIN_SECONDS = 15  # The two streams of a camera start their files at their own keyframes.

_WORDS = r"sub(?:[-_ ]?stream)?|extra\d?|prox(?:y|ies)|low(?:[-_ ]?res)?|previews?|thumb(?:nail)?s?"
# The extensions are those of GoPro and DJI, and RecS is Reolink's.
_SMALL_COPY = re.compile(rf"\.lr[vf]$|/RecS\w\w_|(?<![a-z])(?:{_WORDS})(?=[-_./]|\d)", re.IGNORECASE)
_THUMBNAIL = re.compile(r"(?<![a-z])(?:thumb(?:nail)?s?|thm|previews?)(?![a-z])", re.IGNORECASE)


def small_copies(videos: Sequence[AnyPath], depth: int) -> dict[AnyPath, bool]:
    """Find the sub-streams and proxies among some videos, and tell for each whether its full-size twin is there.

    The first `depth` parts of a path are those that the user gave, and are not looked at. If there is no full-size
    video at all, the small ones are the footage.
    """
    small = {path for path in videos if _SMALL_COPY.search("/" + "/".join(path.parts[depth:]))}
    if not small or not (full := [path for path in videos if path not in small]):
        return {}
    starts = sorted(stamp.time.timestamp() for stamp in read_stamps(full) if stamp)
    numbers = {_digits(path) for path in full}

    def has_twin(path: AnyPath) -> bool:
        if not (stamp := read_stamps([path])[0]):
            return _digits(path) in numbers
        place = bisect_left(starts, stamp.time.timestamp() - TWIN_SECONDS)
        return place < len(starts) and starts[place] <= stamp.time.timestamp() + TWIN_SECONDS

    twins = {path: has_twin(path) for path in videos if path in small}
    # A word such as "low" may as well be part of a camera's name, or of a folder's.
    return twins if any(twins.values()) else {path: False for path in twins if path.suffix.lower()[:3] == ".lr"}


def thumbnails(images: Sequence[AnyPath], videos: Sequence[AnyPath], depth: int) -> set[AnyPath]:
    """Find the images that only show a video or another image in small. `depth` is as for `small_copies`."""
    stems = {(path.parent, name) for path in videos for name in (path.stem, path.name)}
    named = {path for path in images if _THUMBNAIL.search("/".join(path.parts[depth:]))}
    beside = {path for path in images if (path.parent, path.stem) in stems}
    return beside | (named if len(named) < len(images) else set())


def _digits(path: AnyPath) -> str:
    return re.sub(r"\D", "", path.stem)
