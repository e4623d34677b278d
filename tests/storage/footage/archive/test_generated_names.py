"""Generated names, whose counters, channels and ids look like times, give the true times or none."""

import os
import random
from collections import Counter
from datetime import UTC, timedelta

from recorders import BERLIN, MOMENT
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage import Clock
from tensorbg_storage.footage.archive.dating import Dating
from tensorbg_storage.footage.archive.metadata import Metadata
from tensorbg_storage.footage.archive.witnesses import Witnesses

DATES = ["%Y%m%d", "%Y-%m-%d", "%Y_%m_%d", "%Y/%m/%d", "%d-%m-%Y"]
TIMES = ["%H%M%S", "%H-%M-%S", "%H_%M_%S", "%H.%M.%S"]
WITH_TIME = [
    "{date}{s}{time}",
    "{date}/{time}",
    "{number}{s}{date}{s}{time}",
    "{date}{s}{time}{s}{number}",
    "{date}{s}{number}{s}{time}",
    "{date}/{number}/{time}",
    "{date}/{number}{s}{time}",
    "{date}/{time}{s}{number}",
    "{date}/ch{number}{s}{time}",
    "{number}/{date}{s}{time}",
    "{date}{s}{time}{s}{end}",
    "{date}/{number}{s}{epoch}",
]
WITHOUT_TIME = ["{date}/{number}", "{date}{s}{number}", "{date}/clip{s}{number}", "{date}/{number}/video"]


def numbers(rng, count, may_be_constant):
    kind = rng.choice(["count", "count like a time", "ids", *["channel", "serial"] * may_be_constant])
    width = rng.choice([4, 6])
    first = int(f"{rng.randrange(24):02}{rng.randrange(60):02}{rng.randrange(60):02}"[:width])
    if kind == "ids":
        return [f"{first + step:0{width}}" for step in sorted(rng.sample(range(4 * count), count))]
    if kind in ("channel", "serial"):
        return [f"{rng.randrange(1, 17):02}" if kind == "channel" else f"{first:0{width}}"] * count
    return [f"{(1 if kind == 'count' else first) + n:0{width}}" for n in range(count)]


def outcome(seed, folder):
    """Generate one camera's files, and return "right", "refused", "unknowable", or a description of a wrong time."""
    rng = random.Random(seed)
    template, count, length = rng.choice(WITH_TIME + WITHOUT_TIME), rng.randrange(3, 9), rng.choice([2, 10, 60])
    has_created, has_modified = rng.random() < 0.4, rng.random() < 0.5
    spellings = {"date": rng.choice(DATES), "time": rng.choice(TIMES)}
    start, separator = MOMENT + timedelta(days=rng.randrange(200), seconds=rng.randrange(-40_000, 0)), rng.choice("-_")
    truth = {}
    for number in numbers(rng, count, template in WITH_TIME):
        end = start + timedelta(seconds=length)
        fields = {key: format(start, spelling) for key, spelling in spellings.items()}
        fields |= {"end": format(end, spellings["time"]), "epoch": int(start.timestamp())}
        path = folder / str(seed) / f"{template.format(s=separator, number=number, **fields)}.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        os.utime(path, (end.timestamp() if has_modified else 1.8e9,) * 2)
        truth[path], start = start, end + timedelta(seconds=rng.randrange(20, 3000))

    def header(path):
        return Metadata(truth[path].astimezone(UTC) if has_created else None, length)

    clock = Clock(BERLIN)
    stamps = Dating(Witnesses(clock, header, lambda path: length), True, False).stamps(list(truth))
    for path, stamp in stamps.items():
        if abs(clock.nanoseconds(stamp.time) / 1e9 - truth[path].timestamp()) > 1:
            if template in WITHOUT_TIME and not (has_created or has_modified):
                return "unknowable"  # The same names and lengths could as well come from a camera that writes times.
            names = [str(each.relative_to(folder)) for each in truth]
            return f"{names}: {stamp.time} for {truth[path]}, {length=} {has_created=} {has_modified=}"
    return "right" if len(stamps) == count else "refused"


def outcomes(seeds, folder):
    found = Counter()
    for seed in seeds:
        try:
            found[outcome(seed, folder)] += 1
        except TensorbgError:
            found["refused"] += 1
    return found


def test_no_time_is_wrong_and_most_are_found(tmp_path):
    found = outcomes(range(400), tmp_path)
    assert set(found) <= {"right", "refused", "unknowable"}
    assert found["unknowable"] <= 4
    assert found["right"] > 3 * found["refused"]
