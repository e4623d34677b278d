"""Reading the time at which a recording starts from the names of its file and folders."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import NamedTuple

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import AnyPath

FOLDERS = 6  # how many of the folders above a file are searched for its date

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_YEAR, _NAMED = r"(?P<y>(?:19|20)\d\d)", rf"(?P<m>{'|'.join(_MONTHS)})[a-z]*"
_YEAR_FIRST = [
    rf"{_YEAR}(?P<s>[-_./ ]?)(?P<m>\d\d)(?P=s)(?P<d>\d\d)",
    rf"{_YEAR}[-_./ 年](?P<m>\d\d?)[-_./ 月](?P<d>\d\d?)(?!\d)日?",
    rf"{_YEAR}(?P<m>\d\d)/(?P<d>\d\d)(?!\d)",
    rf"{_YEAR}[_/](?P<m>\d\d)(?P<d>\d\d)(?!\d)",
    rf"{_YEAR}[-_./ ]?{_NAMED}[-_./ ]?(?P<d>\d\d?)(?!\d)",
    rf"(?P<d>\d\d?)[-_. ]{{0,2}}{_NAMED}[-_., ]{{0,2}}{_YEAR}",
    rf"(?<![a-z]){_NAMED}[-_. ]?(?P<d>\d\d?)[-_., ]{{1,2}}{_YEAR}",
]
_YEAR_LAST = [rf"(?P<a>\d\d?)[-_. ](?P<b>\d\d?)[-_. ]{_YEAR}", rf"(?P<a>\d\d)(?P<b>\d\d){_YEAR}"]
_DATES = [re.compile(rf"(?<!\d){pattern}", re.IGNORECASE | re.ASCII) for pattern in _YEAR_FIRST + _YEAR_LAST]

_FRACTION = r"(?:\.(?P<f>\d{1,6})|(?P<ms>\d{3}))?(?!\d)s?"
_ZONE = r"(?P<z>z(?![a-z])|utc|\+\d\d[-:]?\d\d(?!\d)|-(?:0\d|1[0-2]):[03]0(?![:\d]))?"
_TAIL = rf"{_FRACTION}(?:[ _\u202f]?(?P<p>[ap])\.?m(?![a-z]))?{_ZONE}"
_SECONDS = [
    r"(?P<H>\d\d?)(?P<s>[-_.:/ ])(?P<M>\d\d)(?P=s)(?P<S>\d\d)",
    r"(?P<H>\d\d?)[h时](?P<M>\d\d)[m分](?P<S>\d\d)",
    r"(?P<H>\d\d)/?(?P<M>\d\d)(?P<S>\d\d)",
]
_MINUTES = [r"(?P<H>\d\d?)[-_.:/ h](?P<M>\d\d)", r"(?P<H>\d\d)(?P<M>\d\d)"]
_SECONDS_AFTER, _MINUTES_AFTER = (
    [re.compile(rf"(?:[-_.T /]{{0,3}}|[ _]at[ _]){pattern}{_TAIL}", re.IGNORECASE) for pattern in patterns]
    for patterns in (_SECONDS, _MINUTES)
)
_ADDRESS = re.compile(r"(?<![\d.])\d{1,3}(\.\d{1,3}){3}(?![\d.])")  # a camera's IP address may look like a time
# Away from its date, a time must not take in the number of a channel, as in ch02_14-05-09.
_IN_NAME = [
    re.compile(rf"(?<![a-z\d])(?P<H>\d\d)(?P<s>[-_.: ])(?P<M>\d\d)(?P=s)(?P<S>\d\d){_TAIL}", re.IGNORECASE),
    re.compile(rf"(?<!\d)(?P<H>\d\d)h?(?P<M>\d\d)m?(?P<S>\d\d){_TAIL}", re.IGNORECASE),
]
_WITHIN_HOUR = re.compile(
    r"(?:/[^/]+)??/(?P<H>\d\d)/(?:[^/]+/)?(?P<M>\d\d)[-_.m](?P<S>\d\d)(?!\d)[^/]*$", re.IGNORECASE
)
_BEHIND_UTC = re.compile(r"T\d\d[-:]?\d\d[-:]?\d\d(-(?:0\d|1[0-2]):?[03]0)$")
_EPOCH = re.compile(r"(?<![0-9a-z])(1[2-9]\d{8})(\d{3})?(?![0-9a-z])", re.IGNORECASE)  # from 2008 to 2033

_DIRECTIVES = {"Y": r"\d{4}", "f": r"\d{1,6}", "j": r"\d{3}", "p": "[ap]m", "z": r"(?:z|[-+]\d\d:?\d\d)", "%": "%"}
_DIRECTIVES |= dict.fromkeys("ymdHIMS", r"\d\d?") | dict.fromkeys("bBaA", "[a-z]{3,9}")


class Stamp(NamedTuple):
    """The start time that a path gives."""

    time: datetime  # with a zone only if the name gives one
    precision: float  # seconds by which the true start may be later
    camera: str  # what the file's name has before the time
    of_folder: bool = False  # the time comes from the folders alone, so it is that of the folder's first file


def read_stamps(paths: Sequence[AnyPath], time_format: str | None = None) -> list[Stamp | None]:
    """The stamp of each path that has one. Whether the day or the month comes first is decided for all together."""
    texts = ["/".join([*path.parts[-1 - FOLDERS : -1], path.stem]) for path in paths]
    if time_format:
        return _by_format(paths, time_format)
    readings = [(_stamp(text, True), _stamp(text, False)) for text in texts]
    plain = sum(bool(one and one == other and one.time.day != one.time.month) for one, other in readings)
    if sum(one != other for one, other in readings) <= plain:  # only a few stray files are ambiguous
        return [one if one == other else None for one, other in readings]
    day_first, month_first = (sum(pair[n] is not None for pair in readings) for n in (0, 1))
    if day_first != month_first:
        return [pair[day_first < month_first] for pair in readings]
    path, pair = next((path, pair) for path, pair in zip(paths, readings, strict=True) if pair[0] != pair[1])
    meanings = " or ".join(f"{stamp.time:%d %B %Y}" for stamp in pair if stamp)
    raise TensorbgError(
        f"the date of {path} is ambiguous ({meanings}); give --time-format, such as '%d-%m-%Y_%H-%M-%S' for day first"
    )


def _stamp(text: str, day_first: bool) -> Stamp | None:
    return _stamp_in(_ADDRESS.sub("address", text), day_first) or _stamp_in(text, day_first)


def _stamp_in(text: str, day_first: bool) -> Stamp | None:
    name = text.rfind("/") + 1
    for day, start, end in _dates(text, day_first):
        in_name = [pattern.search(text, max(name, end)) for pattern in _IN_NAME]
        seconds, minutes = ([pattern.match(text, end) for pattern in kind] for kind in (_SECONDS_AFTER, _MINUTES_AFTER))
        found = [*seconds, *in_name] if end > name else [*in_name, _WITHIN_HOUR.match(text, end), *seconds]
        for match in filter(None, found + minutes):
            parts = match.groupdict()
            precision = 10.0 ** -len(parts["f"]) if parts.get("f") else 1 if "S" in parts else 60
            camera = text[name : start if start >= name else match.start()]
            with suppress(ValueError):
                return Stamp(datetime.combine(day, _time(parts, text)), precision, camera, match.end() < name)
    if epoch := _EPOCH.search(text, name):
        moment = datetime.fromtimestamp(int(epoch[1]) + int(epoch[2] or 0) / 1000, UTC)
        return Stamp(moment, 0.001 if epoch[2] else 1, text[name : epoch.start()])
    return None


def _dates(text: str, day_first: bool) -> Iterator[tuple[date, int, int]]:
    """Yield each date in a path with its start and end in `text`: nearest the file first, then from the left."""
    matches = [match for pattern in _DATES for match in pattern.finditer(text)]
    for match in sorted(matches, key=lambda m: (text.count("/", m.end()), "a" in m.re.groupindex, m.start())):
        parts = match.groupdict()
        day, month = (parts["d"], parts["m"]) if "d" in parts else (parts["a"], parts["b"])[:: 1 if day_first else -1]
        with suppress(ValueError):
            number = int(month) if month.isdigit() else 1 + _MONTHS.index(month.lower())
            yield date(int(parts["y"]), number, int(day)), *match.span()


def _time(parts: dict[str, str | None], text: str) -> time:
    hour, minute, second = (int(parts.get(key) or 0) for key in "HMS")
    if half := parts.get("p"):
        hour = hour % 12 + 12 * (half.lower() == "p")
    behind = _BEHIND_UTC.search(text)  # elsewhere a hyphen and four digits are a counter, or the time of the end
    zone = behind[1] if behind else (parts.get("z") or "").upper().replace("UTC", "Z")
    zone = zone[:1] + zone[1:].replace("-", "")
    micro = int((parts.get("f") or parts.get("ms") or "0").ljust(6, "0"))
    return time(hour, minute, second, micro, datetime.strptime(zone, "%z").tzinfo if zone else None)


def _by_format(paths: Sequence[AnyPath], time_format: str) -> list[Stamp | None]:
    """The format may match any part of the name, and of as many folders as it has slashes."""
    pieces = re.split("%(.)", time_format)
    if not set(pieces[1::2]) <= set(_DIRECTIVES) or not set(pieces[1::2]) & {"Y", "y"}:
        raise TensorbgError(f"--time-format {time_format} needs a year, and only codes among %{' %'.join(_DIRECTIVES)}")
    body = "".join(_DIRECTIVES[piece] if n % 2 else re.escape(piece) for n, piece in enumerate(pieces))
    pattern = re.compile(rf"(?<!\d)(?=({body})(?!\d))", re.IGNORECASE)
    precision = next((step for code, step in (("f", 0.001), ("S", 1), ("M", 60)) if code in pieces[1::2]), 3600)

    def stamp(path: AnyPath) -> Stamp | None:
        text = "/".join(path.parts[-1 - time_format.count("/") :])
        for match in pattern.finditer(text):
            with suppress(ValueError, re.error):
                return Stamp(datetime.strptime(match[1], time_format), precision, text[: match.start()])
        return None

    stamps = [stamp(path) for path in paths]
    if paths and not any(stamps):
        raise TensorbgError(f"--time-format {time_format} fits no name, such as {paths[0]}")
    return stamps
