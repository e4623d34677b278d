"""Dating files that have no time in their names, by their metadata or else their modification times."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from tensorbg_storage.backends.paths import AnyPath, S3Path
from tensorbg_storage.footage.archive.cards import chapter_of, in_recorded_order
from tensorbg_storage.footage.archive.listing import is_image
from tensorbg_storage.footage.archive.name_times import Choice
from tensorbg_storage.footage.archive.stamps import Stamp
from tensorbg_storage.footage.archive.witnesses import DESCRIPTIONS, Witnesses, sample_of
from tensorbg_storage.footage.timing import SECOND

CARD_SECONDS = 2  # the step of modification times on a memory card

Stamps = dict[AnyPath, Stamp]


def by_metadata(paths: Sequence[AnyPath], witnesses: Witnesses, photographs: Stamps) -> Choice | None:
    """Date videos by their creation times, or images by their EXIF. Return None if those cannot be believed.

    `photographs` are the stamps of the images among these videos, if there are any.
    """
    clock = witnesses.clock
    if not any(witnesses.metadata(path).created for path in sample_of(paths)):
        return None
    times = {path: time for path in paths if (time := witnesses.metadata(path).created)}
    recordings = Counter((chapter_of(path), time) for path, time in times.items())
    firsts = {chapter_of(path) or path: path for path in times}
    if not clock.time_from and not witnesses.is_credible("metadata", list(firsts.values())):
        return None
    as_written = {
        path: Stamp(time, 0.01 if time.microsecond else 1, "", bool(number and recordings[number, time] > 1), False)
        for path, time in times.items()
        for number in [chapter_of(path)]
    }
    local = {path: stamp._replace(time=stamp.time.replace(tzinfo=None)) for path, stamp in as_written.items()}
    reason, example = DESCRIPTIONS["metadata"], next(iter(times))
    if is_image(example) or times[example].tzinfo is not UTC:
        return Choice(as_written if clock.timezone else local, reason)
    if clock.name_timezone:
        return Choice(local, reason)
    if not clock.timezone:
        return Choice(local, reason, f"times are as the metadata of files such as {example.name} has them, maybe UTC")
    # The standards ask for UTC, but many cameras know only their local time, and write that.
    options = [as_written, local]
    options.sort(key=lambda each: (_disorder(each, photographs, witnesses), not witnesses.agrees("modified", each)))
    if options[0] is local:
        return Choice(local, f"{reason}, which the other witnesses show to be local")
    if photographs or witnesses.agrees("modified", as_written):
        return Choice(as_written, f"{reason}, which the other witnesses show to be UTC")
    warning = f"the metadata of files such as {example.name} is read as UTC; if the camera wrote its local time there"
    return Choice(as_written, f"{reason}, as UTC", f"{warning}, give --name-timezone {clock.timezone}")


def by_modification(paths: Sequence[AnyPath], witnesses: Witnesses, photographs: Stamps) -> Choice | None:
    """Date files by when they were last written. Return None if copying them has replaced those times."""
    clock = witnesses.clock
    shift = _clock_shift(photographs, witnesses)
    if not clock.time_from and shift is None:
        is_uploaded = isinstance(paths[0], S3Path)
        if len(paths) < 2 or is_uploaded or photographs or not witnesses.is_credible("modified", paths):
            return None
    starts = {
        path: Stamp(time + timedelta(seconds=shift or 0), 1 if is_image(path) else CARD_SECONDS, "", is_named=False)
        for path in paths
        if (time := witnesses.modified(path))
    }
    if not starts:
        return None
    warning = f"files such as {paths[0].name} hold no time, so they are dated by their modification times"
    stamps = starts
    if not clock.time_marks:  # Most cameras save a file when it ends.
        stamps = min(moved_to_starts(starts, witnesses), starts, key=lambda s: _disorder(s, photographs, witnesses))
    return Choice(stamps, DESCRIPTIONS["modified"], "" if clock.time_from else warning)


def moved_to_starts(ends: Stamps, witnesses: Witnesses) -> Stamps:
    """Move the stamps of the ends of files to their starts."""
    return {path: end._replace(time=end.time - timedelta(seconds=witnesses.length(path))) for path, end in ends.items()}


def _clock_shift(photographs: Stamps, witnesses: Witnesses) -> int | None:
    """The seconds that turn a card's modification times into its photographs' times, or None if there is no rule."""
    lags = witnesses.lags("modified", photographs).values()
    shifts = {round(lag / 900) * 900 for lag in lags}
    if len(shifts) != 1 or abs(shift := shifts.pop()) > 26 * 3600 or any(abs(lag - shift) > 30 for lag in lags):
        return None
    return -shift


def _disorder(videos: Stamps, photographs: Stamps, witnesses: Witnesses) -> int:
    """Count the files of a card that would start before the file with the number before theirs."""
    if not photographs:
        return 0
    stamps = videos | photographs
    times = [witnesses.seconds(stamps[path].time) for path in in_recorded_order(sorted(stamps, key=str))]
    return sum(after < before - 1 for before, after in pairwise(times))


def local_time(stamp: Stamp, witnesses: Witnesses) -> datetime:
    """A stamp's time on the clock of the days."""
    return witnesses.clock.local(round(witnesses.seconds(stamp.time) * SECOND))
