from datetime import UTC, datetime
from pathlib import PurePosixPath as P

import pytest

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.stamps import read_stamps

MOMENT = datetime(2026, 3, 1, 14, 5, 9)


@pytest.mark.parametrize(
    "name",
    [
        "cam1_20260301_140509.mp4",
        "2026-03-01T14-05-09.mkv",
        "2026-03-01T14:05:09.mkv",
        "2026-03-01/14/05.09.mp4",
        "recordings/2026-03-01/14/gate/05.09.mp4",
        "2026/03/01/140509.mp4",
        "2026/03/01/14/05/09.mp4",
        "202603/01/140509.mp4",
        "20260301/gate/ch2_14-05-09.mp4",
        "20260301/ch02_14_05_09.mp4",
        "ch01_20260301140509.dav",
        "ch01_20260301140509_20260301141000.dav",
        "2026-03-01/001/dav/14/14.05.09-14.10.00[M][0@0][0].dav",
        "Gate 2026-03-01 at 2.05.09 PM.mov",
        "2026.3.1 14h05m09s.AVI",
        "2026_03_01__14_05_09.ts",
        "01-Mar-2026 14.05.09.mp4",
        "March 1, 2026 14-05-09.mp4",
        "2026年3月1日14时05分09秒.mp4",
        "backup-2027-01-01/20260301-140509-0001.mp4",
        "2026-03-01_01_14-05-09.mp4",
        "2026-03-01/10.10.20.15_140509.mp4",
        "2026.03.01.14.05.09.mp4",
        "2026-03-01 2.05.09 p.m..mp4",
        "2026_0301_140509_001F.MP4",
    ],
)
def test_usual_spellings(name):
    assert read_stamps([P("/data", name)])[0].time == MOMENT


@pytest.mark.parametrize(
    "name",
    [
        "2026-03-01T14-05-09Z.mp4",
        "2026-03-01T15:05:09+01:00.mp4",
        "20260301T090509-0500.mp4",
        "2026-03-01 09:05:09.000-05:00.mp4",
        "2026-03-01T15-05-09+01-00.mp4",
        "20260301_150509 GMT+1.mp4",
        "20260301_193509_UTC+05:30.mp4",
        "20260301_140509_UTC.mp4",
        "2026-03-01 09.05.09 EST.mp4",
        "2026-03-01 09.05.09 -0500.mp4",
        f"20260301-230509-{int(MOMENT.replace(tzinfo=UTC).timestamp())}.mp4",
        f"{int(MOMENT.replace(tzinfo=UTC).timestamp())}.mp4",
        f"cam-{int(MOMENT.replace(tzinfo=UTC).timestamp())}000.mp4",
    ],
)
def test_names_that_give_their_zone(name):
    assert read_stamps([P(name)])[0].time == MOMENT.replace(tzinfo=UTC)


def test_precision():
    assert read_stamps([P("20260301_140509123.jpg")])[0].time.microsecond == 123_000
    stamps = read_stamps([P("2026-03-01_14-05.mp4"), P("202603011405.mp4"), P("2026-03-01_14-05-09.25.mp4")])
    assert [(stamp.time.minute, stamp.precision) for stamp in stamps] == [(5, 60), (5, 60), (5, 0.01)]


@pytest.mark.parametrize(
    "name",
    [
        "clip12.mp4",
        "2026-03-01/clip_0001.mp4",
        "20261301_120000.mp4",
        "1920x1080.mp4",
        "in000001.png",
        "2026-03-01.mp4",
    ],
)
def test_names_with_no_time(name):
    assert read_stamps([P(name)]) == [None]


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("c7_01-03-2026_14-05-09.mp4", "%d-%m-%Y_%H-%M-%S"),
        ("260301/x140509.mp4", "%y%m%d/x%H%M%S"),
        ("2026Y03M01D14H/05M09S60.mp4", "%YY%mM%dD%HH/%MM%SS"),
        ("2026060-140509.ts", "%Y%j-%H%M%S"),
    ],
)
def test_a_format_matches_any_part_of_the_path(name, spelling):
    assert [stamp and stamp.time for stamp in read_stamps([P("/a", name), P("/a/stray.mp4")], spelling)] == [
        MOMENT,
        None,
    ]


@pytest.mark.parametrize(("spelling", "told"), [("%H%M%S", "needs a year"), ("%Y%Q", "only codes")])
def test_a_bad_format(spelling, told):
    with pytest.raises(TensorbgError, match=told):
        read_stamps([P("260301.mp4")], spelling)


def test_a_format_may_match_folders_alone():
    [stamp] = read_stamps([P("/260301-140509/video/part1.mp4")], "%y%m%d-%H%M%S")
    assert (stamp.time, stamp.of_folder) == (MOMENT, True)


def test_time_zones_as_people_type_them():
    assert Clock(" america/new york").timezone == "America/New_York"
    with pytest.raises(TensorbgError, match="did you mean 'Europe/Berlin'"):
        Clock("Berlin")
