"""Choosing among the readings of names, by what the other witnesses and the neighbouring files support."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.footage.archive.cards import is_on_card
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.listing import is_image
from tensorbg_storage.footage.archive.stamps import Reading, Stamp, named_days, readings, searched_text
from tensorbg_storage.footage.archive.witnesses import DESCRIPTIONS, WITNESSES, Witness, Witnesses, sample_of
from tensorbg_storage.footage.timing import SECOND

COPY_SECONDS = 3900  # how long after its recording a file may be fetched by a job that runs each hour
STEADY_SECONDS = 120  # A witness whose lag varies by less than this merely has another clock.
LONGEST_FILE_SECONDS = 2 * 3600  # A second time in a name that is at most this much later is that of the file's end.
LARGEST_COUNTER_STEP = 19  # between the ids of a camera's events, while other cameras take the ids between
LONGEST_STAY_DAYS = 366  # on a card, before the files are copied to a folder that is named for that day
_SHORT_DATE = re.compile(r"(?<!\d)(\d{6})[-_ T]$")
_NUMBER = re.compile(r"[0-9a-f]*\d[0-9a-f]*", re.IGNORECASE)
_LIKE_FRIGATE = re.compile(r"\d{4}-\d\d-\d\d/\d\d/[^/]+/\d\d\.\d\d$")  # outside the folder that it records to


class Choice(NamedTuple):
    """The stamps of some files, and why those were chosen."""

    stamps: dict[AnyPath, Stamp]
    reason: str = ""
    warning: str = ""  # what the user should know, even without asking


class Candidate(NamedTuple):
    """One reading, applied to all the names of a family that it fits."""

    example: Reading
    stamps: dict[AnyPath, Stamp]

    @property
    def first(self) -> AnyPath:
        return next(iter(self.stamps))

    def __str__(self) -> str:
        return f"{self.example.stamp.time:%d %B %Y %H:%M:%S}"


class Undecided(NamedTuple):
    """Why the names of a family give no times that can be trusted, with the remedy."""

    message: str
    yields_to_metadata: bool = False


def families(paths: Sequence[AnyPath]) -> list[list[AnyPath]]:
    """Group the paths that differ only in their digits, and so are to be read in one way."""
    groups = defaultdict(list)
    for path in paths:
        groups[_NUMBER.sub(lambda number: "0" * len(number[0]), searched_text(path))].append(path)
    return list(groups.values())


def candidates_for(family: Sequence[AnyPath]) -> list[Candidate]:
    """The readings that fit a family, the likeliest first. Digits that are often no valid time are a counter."""
    found: dict[object, Candidate] = {}
    ranks: dict[object, int] = {}
    for path in family:
        for rank, reading in enumerate(readings(path)):
            found.setdefault(reading.rule, Candidate(reading, {})).stamps[path] = reading.stamp
            ranks[reading.rule] = max(rank, ranks.get(reading.rule, 0))
    most = max((len(candidate.stamps) for candidate in found.values()), default=0)

    def fits(candidate: Candidate) -> bool:
        misfits = len(family) - len(candidate.stamps)
        if candidate.example.variant.endswith(("-", "+")) and not _is_one_zone(candidate):
            return False
        if candidate.example.variant:  # The order of day and month, and an offset, must fit all the names.
            return len(candidate.stamps) == most and misfits <= len(family) / 4
        if candidate.example.kind == "layout":  # Now and then, microseconds since 1970 look like a channel and a date.
            return 2 * len(candidate.stamps) >= most
        if misfits and _is_plain_number(candidate):  # A counter goes on from 59 to 60.
            invalid = [path for path in family if path not in candidate.stamps and named_days(path)]
            if len(invalid) > len(family) / 20:
                return False
        return misfits <= len(family) / (4 if _is_clear(candidate) else 20)

    return [found[rule] for rule in sorted(found, key=ranks.__getitem__) if fits(found[rule])]


def choose(candidates: list[Candidate], witnesses: Witnesses) -> Choice | Undecided:
    """Take the reading that the witnesses support or, if they are silent, the only one that makes sense."""
    best = candidates[0]
    if layout := best.example.layout:
        return _in_its_zone(best, f"their names, as {layout.recorder} writes them", witnesses)
    for candidate in candidates:
        for witness in WITNESSES:
            if witnesses.agrees(witness, candidate.stamps, in_any_zone=not candidate.example.stamp.time.tzinfo):
                return _in_its_zone(candidate, f"their names, which {DESCRIPTIONS[witness]} confirm", witnesses)
    if witnesses.clock.time_from != "name":
        if not (candidates := [candidate for candidate in candidates if not _is_counting(candidate, witnesses)]):
            message = f"the number in {best.first} may be a counter, or the time {best}, and nothing decides which"
            return Undecided(f"{message}; give --time-from name, modified or none", yields_to_metadata=True)
        best = candidates[0]
        if doubt := next(filter(None, (_contradiction(best, witness, witnesses) for witness in WITNESSES)), None):
            return doubt
        if doubt := _other_date_in_name(best):
            return doubt
    if any("+" in candidate.example.variant for candidate in candidates):
        return _with_lost_sign(candidates, witnesses.clock)
    for rival in candidates[1:]:
        if doubt := _ambiguity(best, rival, witnesses):
            return doubt
    choice = _in_its_zone(best, "their names; no other witness confirms or refutes them", witnesses)
    return choice._replace(warning=choice.warning or _guess(candidates, witnesses.clock))


def _with_lost_sign(candidates: list[Candidate], clock: Clock) -> Choice | Undecided:
    """Read names whose offset from UTC has no sign, if it is that of the zone of the days."""
    plain = next(candidate for candidate in candidates if not candidate.example.stamp.time.tzinfo)
    start = clock.nanoseconds(plain.example.stamp.time)
    is_local = any(clock.nanoseconds(each.example.stamp.time) == start for each in candidates if each is not plain)
    if is_local or clock.name_timezone or not clock.timezone:
        return Choice(plain.stamps, "their names; no other witness confirms or refutes them")
    return Undecided(f"the offset from UTC in {plain.first} has lost its sign; give --name-timezone")


def _other_date_in_name(candidate: Candidate) -> Undecided | None:
    """Say so if the date is a folder's, and the name may hold an earlier one with a year of two digits."""
    text, day = searched_text(candidate.first), candidate.example.stamp.time.date()
    if match := _SHORT_DATE.search(text, text.rfind("/"), candidate.example.digits[0]):
        with suppress(ValueError):
            if 0 < (day - (short := datetime.strptime(match[1], "%y%m%d").date())).days <= LONGEST_STAY_DAYS:
                return Undecided(
                    f"the date of {candidate.first} is ambiguous ({day:%d %B %Y} or {short:%d %B %Y}); "
                    "give --time-format, such as '%y%m%d_%H%M%S', or --time-from name for the first",
                    yields_to_metadata=True,
                )
    return None


def _guess(candidates: list[Candidate], clock: Clock) -> str:
    """Tell the user of digits that were taken for a time or a zone only because nothing speaks against it."""
    best, text = candidates[0], searched_text(candidates[0].first)
    if clock.time_from:
        return ""
    if clock.timezone not in (None, "UTC") and not clock.name_timezone and _LIKE_FRIGATE.search(text):
        return f"{best.first} is read in {clock.timezone}; if Frigate wrote it, give --name-timezone UTC"
    if best.example.kind == "doubtful":
        digits = text[slice(*best.example.digits)]
        return f"{digits} in {best.first} is read as the time of day; if it is a counter, give --time-from none"
    if best.example.stamp.time.tzinfo and any(rival.example.digits == best.example.digits for rival in candidates[1:]):
        return f"{best.example.stamp.time:%z} in {best.first} is read as a time zone; if it is none, give --time-format"
    return ""


def _steps(candidate: Candidate) -> list[float]:
    """The seconds between the different times that a reading gives."""
    times = sorted({stamp.time.replace(tzinfo=None) for stamp in candidate.stamps.values()})
    return [(after - before).total_seconds() for before, after in pairwise(times)]


def _is_dense(candidate: Candidate) -> bool:
    """Whether the digits are close together and never go from 59 to 00, as a clock's would sooner or later."""
    unit = max(candidate.example.stamp.precision, 1)
    carries = {(s.time.hour, s.time.minute if unit == 1 else 0) for s in candidate.stamps.values()}
    days = {stamp.time.date() for stamp in candidate.stamps.values()}
    within_days = [step for step in _steps(candidate) if step < 12 * 3600]
    is_close = bool(within_days) and max(within_days) <= LARGEST_COUNTER_STEP * unit
    return is_close and len(carries) == 1 and len(within_days) >= len(days) - 1 and _is_plain_number(candidate)


def _is_plain_number(candidate: Candidate) -> bool:
    """Whether the time is written with no separators. Nobody writes a counter with them."""
    example = candidate.example
    return searched_text(candidate.first)[slice(*example.digits)].isdigit() and example.stamp.precision >= 1


def _is_one_zone(candidate: Candidate) -> bool:
    """Whether the offsets from UTC are all the same, but for the hour of summer time."""
    offsets = {stamp.time.utcoffset() or timedelta() for stamp in candidate.stamps.values()}
    return offsets <= {min(offsets), min(offsets) + timedelta(hours=1)}


def _is_clear(candidate: Candidate) -> bool:
    return candidate.example.kind == "clear"


def _is_counting(candidate: Candidate, witnesses: Witnesses) -> bool:
    """Whether the digits behave as a counter or an id does, and not as the starts of these files would."""
    kind, unit, steps = candidate.example.kind, candidate.example.stamp.precision, _steps(candidate)
    first = min(stamp.time.time() for stamp in candidate.stamps.values())
    starts_at_one = (first.hour, first.minute * 60 + first.second) == (0, unit)
    if not steps:  # A camera's serial number is the same in all its names.
        is_repeated = len(candidate.stamps) > 2 and not candidate.example.stamp.of_folder and kind == "doubtful"
        return kind == "hexadecimal" or is_repeated or (kind == "doubtful" and starts_at_one)
    if kind in ("epoch", "hexadecimal") and median(steps) > 90 * 86_400:
        return True
    if not _is_dense(candidate):
        return False
    if kind != "epoch" and starts_at_one and median(steps) == unit:
        return True
    if kind != "doubtful":  # Only videos that would overlap show that these are no times.
        is_one_camera = len({stamp.camera for stamp in candidate.stamps.values()}) == 1
        return is_one_camera and len(steps) > 1 and witnesses.usual_length(list(candidate.stamps)) > 1.9 * median(steps)
    length = witnesses.usual_length(list(candidate.stamps))
    if len(set(steps)) == 1 and steps[0] % (5 * unit) == 0 and length < steps[0]:
        return False
    return any(abs(length - step) > step / 4 for step in steps if step < 12 * 3600)


def _contradiction(candidate: Candidate, witness: Witness, witnesses: Witnesses) -> Undecided | None:
    """Say so if a witness that can be believed gives other times, and no clock or late copy explains them."""
    paths, lags = list(candidate.stamps), witnesses.lags(witness, candidate.stamps)
    if not lags or not witnesses.is_credible(witness, sample_of(paths) if witness == "metadata" else paths):
        return None
    least, most = min(lags.values()), max(lags.values())
    longest = max(witnesses.metadata(path).seconds for path in lags)
    has_own_folders = len({path.parent for path in paths}) == len(paths) and not _is_clear(candidate)
    is_of_folder = candidate.example.stamp.of_folder and not has_own_folders
    # A file that is days older than the date of its folder was copied there.
    is_older = not _is_clear(candidate) and -LONGEST_STAY_DAYS * 86_400 < least <= most < -86_400
    if len(lags) > 1 and most - least < STEADY_SECONDS + longest and not (is_of_folder or is_older):
        return None
    said = {path: witnesses.seconds(candidate.stamps[path].time) + lag for path, lag in lags.items()}
    local = {path: witnesses.clock.local(round(seconds * SECOND)) for path, seconds in said.items()}
    is_same_day = all(time.date() == candidate.stamps[path].time.date() for path, time in local.items())
    is_clear = _is_clear(candidate) and not _is_dense(candidate)
    is_early = least < -STEADY_SECONDS
    path = next(iter(lags))
    if witness == "metadata" and is_of_folder:  # The folder may be named for when the card was emptied.
        is_refuted = is_on_card(path) or (len(lags) > 1 and is_same_day)
    elif witness == "metadata":
        is_refuted = (is_same_day and len(lags) > 1) if is_clear else (is_same_day or len(lags) > 1)
    elif is_clear or is_of_folder:
        is_refuted = is_same_day and is_early and len(lags) > 1 and bool(witnesses.clock.timezone) and not is_of_folder
    else:
        is_refuted = is_older or (is_same_day and (is_early or most > COPY_SECONDS + longest))
    if not is_refuted:
        return None
    is_weak = not is_clear or (is_image(path) and _is_plain_number(candidate))  # Exporting keeps EXIF times.
    return Undecided(
        f"the names of files such as {path} disagree with {DESCRIPTIONS[witness]} ({candidate.stamps[path].time:%F %T} "
        f"against {local[path]:%F %T}); give --time-from name or --time-from {witness}",
        yields_to_metadata=witness == "metadata" and (is_of_folder or (is_same_day and is_weak)),
    )


def _ambiguity(best: Candidate, rival: Candidate, witnesses: Witnesses) -> Undecided | None:
    """Say so if a second reading makes as much sense as the first."""
    ours, theirs = best.example, rival.example
    pairs = [(stamp.time, rival.stamps[path].time) for path, stamp in best.stamps.items() if path in rival.stamps]
    if any(one.date() != other.date() for one, other in pairs) and theirs.kind != "epoch" != ours.kind:
        return Undecided(
            f"the date of {best.first} is ambiguous ({ours.stamp.time:%d %B %Y} or {theirs.stamp.time:%d %B %Y}); "
            "give --time-format, such as '%d-%m-%Y_%H-%M-%S' for day first"
        )
    is_alike = ours.stamp.precision == theirs.stamp.precision and ours.variant == theirs.variant
    is_weaker = theirs.stamp.of_folder or "epoch" in (ours.kind, theirs.kind) or ours.digits == theirs.digits
    if witnesses.clock.time_from or len(pairs) < 2 or not is_alike or is_weaker:
        return None
    if re.search(r"(?<!\d)\d{8}T?$", searched_text(best.first)[: ours.digits[0]]):  # It is one number with its date.
        return None
    texts = [searched_text(best.first)[slice(*reading.digits)] for reading in (ours, theirs)]
    if texts[0].isdigit() < texts[1].isdigit():  # Nobody writes a counter with separators.
        return None
    seconds = [(other.replace(tzinfo=None) - one.replace(tzinfo=None)).total_seconds() for one, other in pairs]
    if theirs.digits[0] < ours.digits[1] and ours.digits[0] < theirs.digits[1]:  # as in 01_14_05_09
        is_plausible = len({one.hour for one, _ in pairs}) == 1 and max(other.second for _, other in pairs) > 30
    else:
        is_end = all(later % 86_400 <= LONGEST_FILE_SECONDS for later in seconds)
        is_end &= texts[0].isdigit() == texts[1].isdigit() and bool(_steps(best))  # It is spelt alike, and starts vary.
        is_plausible = not is_end and len({other.time() for _, other in pairs}) > 1 and any(b.hour for _, b in pairs)
    if not is_plausible:
        return None
    return Undecided(
        f"the time of {best.first} is ambiguous ({texts[0]} or {texts[1]}); give --time-format, "
        "or --time-from name for the first"
    )


def _in_its_zone(candidate: Candidate, reason: str, witnesses: Witnesses) -> Choice:
    """Read names that have no zone as UTC, if their layout or their modification times say so."""
    clock, stamps, layout = witnesses.clock, candidate.stamps, candidate.example.layout
    if not clock.timezone or clock.name_timezone or candidate.example.stamp.time.tzinfo:
        return Choice(stamps, reason)
    in_utc = {path: stamp._replace(time=stamp.time.replace(tzinfo=UTC)) for path, stamp in stamps.items()}
    if layout and layout.time == "UTC" and not witnesses.agrees("modified", stamps):
        return Choice(in_utc, f"{reason}: in UTC")
    if clock.time_from or is_on_card(candidate.first) or (layout and layout.time == "UTC"):
        return Choice(stamps, reason)
    if witnesses.agrees("modified", stamps) or not witnesses.agrees("modified", in_utc):
        return Choice(stamps, reason)
    # A memory card keeps local times, in even seconds, which a machine that runs on UTC takes for UTC.
    modified = [time for path in sample_of(list(stamps)) if (time := witnesses.modified(path))]
    if layout or all(time.timestamp() % 2 == 0 for time in modified):
        warning = f"names such as {candidate.first.name} are read in {clock.timezone}, but their modification times"
        return Choice(stamps, reason, f"{warning} suggest UTC; if that is so, give --name-timezone UTC")
    warning = f"names such as {candidate.first.name} are read as UTC, as their modification times show"
    return Choice(in_utc, f"{reason}: in UTC", f"{warning}; --name-timezone overrides that")


def are_ends(stamps: dict[AnyPath, Stamp], witnesses: Witnesses) -> bool:
    """Whether the names give the ends of their files: each file's metadata is earlier by just its length."""
    lags = {} if is_image(next(iter(stamps))) else witnesses.lags("metadata", stamps)
    lengths = {path: witnesses.metadata(path).seconds for path in lags}
    return bool(lags) and all(lengths[path] > 3 and abs(lag + lengths[path]) <= 1.5 for path, lag in lags.items())
