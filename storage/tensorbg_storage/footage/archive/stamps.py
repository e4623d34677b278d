"""The times that the names of a file and its folders can be read as. `dating.py` chooses among them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Literal, NamedTuple

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.footage.archive.layouts import LAYOUTS, Layout

FOLDERS = 6  # how many of the folders above a file are searched for its date

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_YEAR, _NAMED = r"(?P<Y>(?:19|20)\d\d)", rf"(?P<m>{'|'.join(_MONTHS)})[a-z]*"
_YEAR_FIRST = [
    rf"{_YEAR}(?P<s>[-_./ ]?)(?P<m>\d\d)(?P=s)(?P<d>\d\d)",
    rf"{_YEAR}[-_./ 年](?P<m>\d\d?)[-_./ 月](?P<d>\d\d?)(?!\d)日?",
    rf"{_YEAR}-?(?P<m>\d\d)/(?P<d>\d\d)(?!\d)",
    rf"{_YEAR}[_/](?P<m>\d\d)(?P<d>\d\d)(?!\d)",
    rf"{_YEAR}[-_./ ]?{_NAMED}[-_./ ]?(?P<d>\d\d?)(?!\d)",
    rf"(?P<d>\d\d?)[-_. ]{{0,2}}{_NAMED}[-_., ]{{0,2}}{_YEAR}",
    rf"(?<![a-z]){_NAMED}[-_. ]?(?P<d>\d\d?)[-_., ]{{1,2}}{_YEAR}",
]
_YEAR_LAST = [rf"(?P<a>\d\d?)[-_. ](?P<b>\d\d?)[-_. ]{_YEAR}", rf"(?P<a>\d\d)(?P<b>\d\d){_YEAR}"]
_DATES = [re.compile(rf"(?<!\d){pattern}", re.IGNORECASE | re.ASCII) for pattern in _YEAR_FIRST + _YEAR_LAST]
_REGULAR_DATE = re.compile(r"\d+([-_./ ])\d+\1\d+")

# Hours from UTC. Abbreviations that have several meanings, such as CST and IST, are not read.
_ABBREVIATIONS = {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ABBREVIATIONS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_OFFSET = r"(?:0\d|1[0-4])[-:_]?(?:[03]0|45)"
_ZONE = re.compile(
    rf"[ _-]?\(?(?:utc|gmt)(?P<named>[-+]\d\d?(?:[-:_.]?(?:[03]0|45))?)?(?![a-z\d])|(?:_(?-i:Z)|z)(?![a-z])"
    rf"|[ _]?(?P<signed>\+(?:{_OFFSET}|0\d|1[0-4])|-(?:0\d|1[0-2]):[03]0|(?<=[ _])-{_OFFSET})(?![:\d])"
    rf"|[ _](?-i:(?P<short>{'|'.join(_ABBREVIATIONS)}))(?![a-z])",
    re.IGNORECASE,
)
_UTC_BEFORE = re.compile(r"(?<![a-z])(?:utc|gmt)[-_ ]?$", re.IGNORECASE)
_MAYBE_BEHIND_UTC = re.compile(r"-(?:0[1-9]|1[0-2])[03]0(?![a-z\d])", re.IGNORECASE)  # or else a counter
# After the T of ISO 8601, more spellings are offsets. Making a name safe turns both + and - into - or _.
_AFTER_ISO = re.compile(r"(?P<sign>[-_])(?P<offset>(?:0\d|1[0-4])[-_](?:[03]0|45)|0000)(?![-_]?\d|[a-z])")
_FRACTION = r"(?:(?:\.|[-_,](?=\d{3,9}(?:z|\+\d)))(?P<f>\d{1,9})|(?P<ms>\d{3}))?(?!\d)s?"
_TAIL = rf"{_FRACTION}(?:[ _\u202f]?(?P<p>[ap])\.?m(?![a-z]))?"
_HALVES = {"am": "a", "pm": "p", "上午": "a", "下午": "p", "오전": "a", "오후": "p"}  # between a date and its time
_SECONDS = [
    r"(?P<H>\d\d?)(?P<s>[-_.:/ ])(?P<M>\d\d)(?P=s)(?P<S>\d\d)",
    r"(?P<H>\d\d?)[h时](?P<M>\d\d)[m分](?P<S>\d\d)",
    r"(?P<H>\d\d)/?(?P<M>\d\d)(?P<S>\d\d)",
]
_MINUTES = [r"(?P<H>\d\d?)[-_.:/ h](?P<M>\d\d)", r"(?P<H>\d\d)(?P<M>\d\d)"]
_BETWEEN = rf"(?:[-_.,T /]{{0,3}}|[-_ ](?:at|{'|'.join(_HALVES)})[-_ ]?)"
_SECONDS_AFTER, _MINUTES_AFTER = (
    [re.compile(f"{_BETWEEN}{pattern}{_TAIL}", re.IGNORECASE) for pattern in patterns]
    for patterns in (_SECONDS, _MINUTES)
)
_ADDRESS = re.compile(r"(?<![\d.])\d{1,3}(\.\d{1,3}){3}(?![\d.])")  # a camera's IP address may look like a time
# Away from its date, a time must not take in the number of a channel, as in ch02_14-05-09.
_IN_NAME = [
    re.compile(
        rf"(?:(?<![a-z\d])|(?<=[-_/][st]))(?P<H>\d\d)(?P<s>[-_.: ])(?P<M>\d\d)(?P=s)(?P<S>\d\d){_TAIL}", re.IGNORECASE
    ),
    re.compile(rf"(?<!\d)(?P<H>\d\d)h?(?P<M>\d\d)m?(?P<S>\d\d){_TAIL}", re.IGNORECASE),
]
_WITHIN_HOUR = re.compile(
    r"(?:/[^/]+)??/?(?P<H>\d\d)/(?:[^/]+/)?(?P<M>\d\d)[-_.m](?P<S>\d\d)(?!\d)(?=[^/]*$)", re.IGNORECASE
)
_COUNTED = re.compile(r"(?:(?<![a-z])(?:id|event|evt|seq|serial|sn|frame)[-_ ]?|#)$", re.IGNORECASE)
# Seconds since 1970, from 2008 to 2033, perhaps with a fraction.
_EPOCH = re.compile(r"(?<![0-9a-z])(?P<e>1[2-9]\d{8})(?:\.?(?P<f>(?:\d{3}){1,3}))?(?![0-9a-z])", re.IGNORECASE)
_HEXADECIMAL_EPOCH = re.compile(r"(?=.*[A-F])[56][0-9A-F]{7}")

_FIELDS = {"Y": r"(?:19|20)\d\d", "e": r"\d{10}"} | dict.fromkeys("ymdHMS", r"\d\d")
_KNOWN = [
    (layout, re.compile(re.sub(r"\{([a-zA-Z])\}", lambda m: f"(?P<{m[1]}>{_FIELDS[m[1]]})", layout.pattern) + "$"))
    for layout in LAYOUTS
    if layout.pattern
]

_DIRECTIVES = {"Y": r"\d{4}", "f": r"\d{1,6}", "j": r"\d{3}", "p": "[ap]m", "z": r"(?:z|[-+]\d\d:?\d\d)", "%": "%"}
_DIRECTIVES |= dict.fromkeys("ymdHIMS", r"\d\d?") | dict.fromkeys("bBaA", "[a-z]{3,9}")


class Stamp(NamedTuple):
    """The time at which a file starts."""

    time: datetime  # with a zone only if the name or the metadata gives one
    precision: float  # seconds by which the true start may be later
    camera: str  # what the file's name has before the time
    of_folder: bool = False  # the time is that of the first of several files: a folder's, or a recording's chapters
    is_named: bool = True  # the time comes from the path, and not from the file itself


class Reading(NamedTuple):
    """One way to read a path as a time."""

    stamp: Stamp
    kind: Literal["layout", "clear", "doubtful", "epoch", "hexadecimal"]  # "doubtful" may as well be a counter
    digits: tuple[int, int]  # where the time of day lies in the path's `searched_text`
    variant: str = ""  # tells apart readings of the same digits, such as "day first" or the sign of an offset
    layout: Layout | None = None

    @property
    def rule(self) -> tuple[tuple[int, int], str]:
        """What is the same for the same reading of names that differ only in their digits."""
        return self.digits, self.variant


def searched_text(path: AnyPath) -> str:
    """The part of a path in which times are looked for."""
    return "/".join(["", *path.parts[-1 - FOLDERS : -1], path.stem])


def readings(path: AnyPath) -> list[Reading]:
    """Return every time that a path can be read as, the likeliest first. A known layout leaves only its own."""
    text = searched_text(path)
    for layout, pattern in _KNOWN:
        if match := pattern.search(text):
            with suppress(ValueError):
                return [] if layout.time == "metadata" else [_of_layout(layout, match)]
    without_address = _ADDRESS.sub(lambda match: "x" * len(match[0]), text)
    found = _after_dates(without_address) or (_after_dates(text) if without_address != text else [])
    found = [reading._replace(stamp=_with_epoch(reading.stamp, text)) for reading in found]
    clear = [reading for reading in found if reading.kind == "clear" and not reading.stamp.of_folder]
    return [*clear, *_epochs(text), *(reading for reading in found if reading not in clear)]


def named_days(path: AnyPath) -> set[date]:
    """The dates that a path holds, whether or not a time of day goes with them."""
    return {day for day, *_ in _dates(searched_text(path))}


def read_stamps(paths: Sequence[AnyPath], time_format: str | None = None) -> list[Stamp | None]:
    """The likeliest stamp of each path that has one, going by its name alone."""
    if time_format:
        return _by_format(paths, time_format)
    return [next((reading.stamp for reading in readings(path)), None) for path in paths]


def _of_layout(layout: Layout, match: re.Match[str]) -> Reading:
    parts, name = match.groupdict(), match.string.rfind("/") + 1
    if "e" in parts:
        return Reading(Stamp(datetime.fromtimestamp(int(parts["e"]), UTC), 1, ""), "layout", (0, 0), layout=layout)
    day = date(int(parts.get("Y") or f"20{parts['y']}"), int(parts["m"]), int(parts["d"]))
    first, last = min(match.start(key) for key in parts), max(match.end(key) for key in parts)
    stamp = Stamp(datetime.combine(day, _time(parts)), _precision(parts), match.string[name:first], last < name)
    return Reading(stamp, "layout", (0, 0), layout=layout)


def _after_dates(text: str) -> list[Reading]:
    """The readings that go with the nearest date that has any. A date with the year last may be read in two ways.

    Dates that share their year, as in 28-09-2026_08_24_38, are rivals only if a whole time follows each directly.
    """
    found: dict[object, Reading] = {}
    used = None
    for day, start, end, order in _dates(text):
        if used and (start, end) != used:
            if start >= used[1] or used[0] >= end:
                continue
            is_adjacent = any(pattern.match(text, end) for pattern in _SECONDS_AFTER)
            exact = [reading for reading in found.values() if reading.stamp.precision <= 1]
            is_better = is_adjacent or (not exact and any(pattern.search(text, end) for pattern in _IN_NAME))
            shares_day = start == used[0] + len("2026_")  # Either number beside the day and month may be the year.
            if is_better and not shares_day and not any(reading.digits[0] <= used[1] + 3 for reading in exact):
                found, used = {}, None
            elif not is_adjacent:
                continue
        for match in _times_after(text, end):
            with suppress(ValueError):
                for reading in _of_match(match, day, start, end, order):
                    found.setdefault(reading.rule, reading)
                used = used or (start, end)
    return list(found.values())


def _times_after(text: str, end: int) -> Iterator[re.Match[str]]:
    """Yield whatever looks like a time of day after a date that ends at `end`, the likeliest first."""
    name = text.rfind("/") + 1
    in_name = []
    for pattern in _IN_NAME:
        place = max(name, end)
        while match := pattern.search(text, place):
            place = match.start() + 1
            if not _COUNTED.search(text, 0, match.start()):
                in_name.append(match)
    seconds = list(filter(None, (pattern.match(text, end) for pattern in _SECONDS_AFTER)))
    yield from [*seconds, *in_name] if end > name else filter(None, [*in_name, _WITHIN_HOUR.match(text, end), *seconds])
    if not seconds:
        yield from filter(None, (pattern.match(text, end) for pattern in _MINUTES_AFTER))


def _of_match(match: re.Match[str], day: date, date_start: int, date_end: int, order: str) -> list[Reading]:
    text, parts = match.string, match.groupdict()
    name, digits = text.rfind("/") + 1, (match.start("H"), match.end("S" if "S" in parts else "M"))
    written, between = text[slice(*digits)], text[date_end : digits[0]]
    parts["p"] = parts.get("p") or (_HALVES.get(between.strip("-_ ").lower()) if int(parts["H"]) <= 12 else None)
    zone = _zone_at(text, match.end()) or (UTC if _UTC_BEFORE.search(text, name, date_start) else None)
    moment = datetime.combine(day, _time(parts), zone)
    camera = text[name : date_start if date_start >= name else digits[0]]
    stamp = Stamp(moment, _precision(parts), camera, digits[1] < name)
    if "S" in parts:
        is_clear = not written.isdigit() or (match.start() == date_end and "/" not in between)
    else:
        is_clear = between in ("", "T") or bool(re.search("[-.:h]", written))
    plain = Reading(stamp, "clear" if is_clear or parts.get("p") or moment.tzinfo else "doubtful", digits, order)
    offsets = [] if zone or "S" not in parts else _possible_offsets(text, match.end(), between)
    zoned = {offset: stamp._replace(time=moment.replace(tzinfo=_offset(offset))) for offset in offsets}
    return [*(Reading(each, "clear", digits, f"{order} {offset[0]}") for offset, each in zoned.items()), plain]


def _possible_offsets(text: str, place: int, between: str) -> list[str]:
    """The offsets from UTC that the digits after a time may be. `between` is what parts that time from its date."""
    if behind := _MAYBE_BEHIND_UTC.match(text, place):
        return [behind[0]]
    if between not in ("T", "t") or not (match := _AFTER_ISO.match(text, place)):
        return []
    offset = match["offset"]
    has_sign = (between, match["sign"]) == ("T", "-") or not offset.strip("-_0")
    return [f"-{offset}"] if has_sign else [f"-{offset}", f"+{offset}"]


def _epochs(text: str) -> Iterator[Reading]:
    name = text.rfind("/") + 1
    for match in _EPOCH.finditer(text, name):
        if not _COUNTED.search(text, 0, match.start()):
            moment = datetime.fromtimestamp(int(match["e"]), UTC) + timedelta(seconds=float(f"0.{match['f'] or 0}"))
            yield Reading(Stamp(moment, 0.001 if match["f"] else 1, text[name : match.start()]), "epoch", match.span())
    if _HEXADECIMAL_EPOCH.fullmatch(text, name):
        yield Reading(Stamp(datetime.fromtimestamp(int(text[name:], 16), UTC), 1, ""), "hexadecimal", (name, len(text)))


def _with_epoch(stamp: Stamp, text: str) -> Stamp:
    """Give a stamp the zone in which it is the same moment as an epoch in the name, if there is such a zone."""
    for epoch in () if stamp.time.tzinfo else _epochs(text):
        ahead = (stamp.time.replace(tzinfo=UTC) - epoch.stamp.time).total_seconds()
        offset = round(ahead / 900) * 900
        if abs(offset) <= 14 * 3600 and abs(ahead - offset) <= stamp.precision + 2:
            moment = epoch.stamp.time.astimezone(timezone(timedelta(seconds=offset)))
            is_finer = stamp.precision > 1
            time = moment if is_finer else stamp.time.replace(tzinfo=moment.tzinfo)
            return stamp._replace(time=time, precision=min(stamp.precision, 1))
    return stamp


def _dates(text: str) -> Iterator[tuple[date, int, int, str]]:
    """Yield each date in a path with its start, its end and its order: nearest the file first, then from the left."""
    starts = {0, text.rfind("/") + 1}
    matches = list({(m.span(), m.re): m for p in _DATES for n in starts for m in p.finditer(text, n)}.values())
    # In 1926/12-06-2026/0430, the folders on either side are no part of a date.
    whole = [match.span() for match in matches if "/" not in match[0]]
    matches = [m for m in matches if "/" not in m[0] or not any(a < m.end() and m.start() < b for a, b in whole)]
    matches.sort(key=lambda m: (text.count("/", m.end()), "/" in m[0], "a" in m.re.groupindex, m.start()))
    days = {match: found for match in matches if (found := dict(_days(match.groupdict())))}
    for match, found in days.items():
        if not any(_borrows_from(match, other) for other in days if other is not match):
            yield from ((day, *match.span(), order) for order, day in found.items())


def _days(parts: Mapping[str, str]) -> Iterator[tuple[str, date]]:
    """Yield each order of day and month in which the parts are a date, with that date."""
    orders = {"": "dm"} if "d" in parts else {"day first": "ab", "month first": "ba"}
    for order, keys in orders.items():
        day, month = (parts[key] for key in keys)
        with suppress(ValueError):
            number = int(month) if month.isdigit() else 1 + _MONTHS.index(month.lower())
            yield order, date(int(parts["Y"]), number, int(day))


def _borrows_from(match: re.Match[str], other: re.Match[str]) -> bool:
    """Whether a date is part of a more regular one and a number beside that, as 2026_0701 is in 13-05-2026_0701."""
    if match.end() <= other.start() or other.end() <= match.start() or _REGULAR_DATE.fullmatch(match[0]):
        return False
    regular = _REGULAR_DATE.fullmatch(other[0])
    return bool(regular and not match[0].replace(regular[1], "").isalnum())


def _time(parts: Mapping[str, str | None]) -> time:
    hour, minute, second = (int(parts.get(key) or 0) for key in "HMS")
    if half := parts.get("p"):
        hour = hour % 12 + 12 * (half.lower() == "p")
    return time(hour, minute, second, int((parts.get("f") or parts.get("ms") or "0").ljust(6, "0")[:6]))


def _precision(parts: Mapping[str, str | None]) -> float:
    return 10.0 ** -len(fraction[:6]) if (fraction := parts.get("f")) else 1 if "S" in parts else 60


def _zone_at(text: str, place: int) -> timezone | None:
    """The zone that is written at a place, just after a time."""
    if not (match := _ZONE.match(text, place)):
        return None
    if match["short"]:
        return timezone(timedelta(hours=_ABBREVIATIONS[match["short"]]))
    return _offset(match["named"] or match["signed"] or "+0")


def _offset(text: str) -> timezone:
    """Read an offset from UTC, such as +1, -0500 or +05:30."""
    digits = re.sub(r"\D", "", text)
    hours, minutes = (digits, "0") if len(digits) <= 2 else (digits[:-2], digits[-2:])
    return timezone((-1 if text[0] == "-" else 1) * timedelta(hours=int(hours), minutes=int(minutes)))


def _by_format(paths: Sequence[AnyPath], time_format: str) -> list[Stamp | None]:
    """The format may match any part of the name and its folders. The match that is nearest the file is used."""
    pieces = re.split("%(.)", time_format)
    if not set(pieces[1::2]) <= set(_DIRECTIVES) or not set(pieces[1::2]) & {"Y", "y"}:
        raise TensorbgError(f"--time-format {time_format} needs a year, and only codes among %{' %'.join(_DIRECTIVES)}")
    body = "".join(_DIRECTIVES[piece] if n % 2 else re.escape(piece) for n, piece in enumerate(pieces))
    before, after = r"(?<!\d)" * (not pieces[0]), r"(?!\d)" * (not pieces[-1])  # A number must be matched whole.
    pattern = re.compile(rf"{before}(?=({body}){after})", re.IGNORECASE)
    precision = next((step for code, step in (("f", 0.001), ("S", 1), ("M", 60)) if code in pieces[1::2]), 3600)

    def stamp(path: AnyPath) -> Stamp | None:
        text = "/".join(path.parts[-1 - max(FOLDERS, time_format.count("/")) :])
        name = text.rfind("/") + 1
        for match in sorted(pattern.finditer(text), key=lambda match: text.count("/", match.end(1))):
            with suppress(ValueError, re.error):
                moment = datetime.strptime(match[1], time_format)
                moment = moment.replace(tzinfo=moment.tzinfo or _zone_at(text, match.end(1)))
                return _with_epoch(Stamp(moment, precision, text[name : match.start()], match.end(1) <= name), text)
        return None

    return [stamp(path) for path in paths]
