"""Files that recorders keep beside their footage: small copies of videos, and thumbnails."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.footage.archive.stamps import read_stamps

TWIN_SECONDS = 15  # The two streams of a camera start their files at their own keyframes.

_WORDS = r"sub(?:[-_ ]?stream)?|extra\d?|prox(?:y|ies)|low(?:[-_ ]?res)?|previews?|thumb(?:nail)?s?"
_PROXY_EXTENSIONS = (".lrv", ".lrf", ".glv")  # GoPro, DJI and Garmin
_SMALL_COPIES = {
    "any": rf"(?<![a-z])(?:{_WORDS})(?=[-_./]|\d)",
    "Insta360": r"/LRV_",
    "Motion": r"\d{14}m\.",  # It shows only the pixels that moved.
    "Nextbase": r"_\d{3}_[FR]L\.",
    "Reolink": r"/RecS\w\w_|/Rec_[\d_]+_S\.",
    "UniFi": r"_[12]_rotating_|_\d_timelapse_",
}
_SMALL_COPY = re.compile("|".join(_SMALL_COPIES.values()), re.IGNORECASE)
_ANIMATIONS = (".gif", ".webp")
# These marks are too common to mean anything, unless a file has the same name without them.
_MARK_OF_COPY = re.compile(
    r"^(?:tn|th|small)[-_]|(?:\.jpe?g)?[-_.](?:small|mini|mobile|low|lq|sd|tn|th|[st]|[1-7]\d\dp)$", re.IGNORECASE
)
_MARK_OF_ORIGINAL = re.compile(r"[-_.](?:hd|hq|high|large|full|\d{3,4}p)$", re.IGNORECASE)
_THUMBNAIL = re.compile(r"(?<![a-z])(?:thumb(?:nail)?s?|thm(?:bnl)?|previews?)(?![a-z])|\d{14}-\d\dm\.", re.IGNORECASE)


def small_copies(videos: Sequence[AnyPath], depth: int) -> dict[AnyPath, bool]:
    """Find the sub-streams and proxies among some videos, and tell for each whether its full-size twin is there.

    The first `depth` parts of a path are those that the user gave, and are not looked at. If there is no full-size
    video at all, the small ones are the footage.
    """
    proxies = {path for path in videos if path.suffix.lower() in _PROXY_EXTENSIONS}
    small = proxies | {path for path in videos if _SMALL_COPY.search("/" + "/".join(path.parts[depth:]))}
    animations = {path for path in videos if path.suffix.lower() in _ANIMATIONS}
    small |= animations | _marked_copies(videos)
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
    twins = {path: is_twin for path, is_twin in twins.items() if is_twin or path not in animations}
    # A word such as "low" may as well be part of a camera's name, or of a folder's.
    return twins if any(twins.values()) else {path: False for path in twins if path in proxies}


def thumbnails(images: Sequence[AnyPath], videos: Sequence[AnyPath], depth: int) -> set[AnyPath]:
    """Find the images that only show a video or another image in small. `depth` is as for `small_copies`."""
    stems = {(path.parent, name) for path in videos for name in (path.stem, path.name)}
    named = {path for path in images if _THUMBNAIL.search("/".join(path.parts[depth:]))}
    beside = {path for path in images if (path.parent, path.stem) in stems} | _marked_copies(images)
    return beside | (named if len(named) < max(len(images), len(videos) + 1) else set())


def _marked_copies(paths: Sequence[AnyPath]) -> set[AnyPath]:
    """Return the files that are named as another in their folder is, but for a mark such as `_small`."""
    marked = {path for path in paths if _MARK_OF_COPY.search(path.stem)}
    others = (path for path in paths if marked and path not in marked)
    originals = {(path.parent, _MARK_OF_ORIGINAL.sub("", path.stem)) for path in others}
    return {path for path in marked if (path.parent, _MARK_OF_COPY.sub("", path.stem)) in originals}


def _digits(path: AnyPath) -> str:
    """The digits that a small copy shares with its video. Sony adds S03 to the name of a proxy."""
    return re.sub(r"S03$|\d{3,4}p$|\D", "", path.stem)
