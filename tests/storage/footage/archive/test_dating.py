"""Which time a file gets, from its name, its header and its modification time."""

import re
import runpy
from datetime import UTC, timedelta
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from archives import FRAMES
from recorders import BERLIN, MOMENT, after, film, photograph, read, starts
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage import Clock, open_footage
from tensorbg_storage.footage.archive import index
from tensorbg_storage.footage.archive.archive import Archive
from tensorbg_storage.footage.archive.layouts import LAYOUTS
from tensorbg_storage.footage.timing import made_rising, unsquashed

LATER = 1231


@pytest.mark.parametrize("is_copy", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.recorder)
def test_each_known_layout(tmp_path, layout, is_copy):
    path = tmp_path / layout.example
    if path.suffix == ".jpg":
        photograph(path, modified=None if is_copy else MOMENT)
        photograph(tmp_path / layout.example.replace("09", "19"), 1, modified=None if is_copy else after(10))
    else:
        film(path, 0, 3, MOMENT if layout.time == "metadata" else None, None if is_copy else after(1))
    if "hexadecimal" in layout.recorder:  # One such name alone could be any id.
        film(tmp_path / "69B55E05.MP4", 3, 3, modified=None if is_copy else after(257))
    source = read(tmp_path)
    assert starts(source)[0] == (-9 if layout.recorder == "Wyze" else 0)
    assert not source.faults


def test_the_page_of_layouts_is_current():
    docs = Path(__file__).parents[4] / "docs"
    assert runpy.run_path(str(docs / "recorders.py"))["page"]() == (docs / "recorders.md").read_text()


def two_films(folder, names, created=False, modified=False):
    for n, name in enumerate(names):
        film(folder / name, 20 * n, 20, created and after(LATER * n), modified and after(LATER * n + 2))
    return folder


@pytest.mark.parametrize("witness", ["created", "modified"])
@pytest.mark.parametrize(
    "names",
    [
        ["20260314_101112_140509.mkv", "20260314_093011_142540.mkv"],
        ["2026-03-14_01_14_05_09.mkv", "2026-03-14_01_14_25_40.mkv"],
        ["2026_03_14_2019_14.05.09.mkv", "2026_03_14_2020_14.25.40.mkv"],
        ["2026-03-14/1259.mkv", "2026-03-14/1260.mkv"],
        ["2026-03-14/event_120701.mkv", "2026-03-14/event_120755.mkv"],
        ["clip1.mkv", "clip2.mkv"],
    ],
)
def test_the_witnesses_find_the_time_among_other_numbers(tmp_path, names, witness):
    assert starts(read(two_films(tmp_path, names, **{witness: True}))) == [0, LATER]


@pytest.mark.parametrize(
    ("names", "modified", "told"),
    [
        (["20260314_101112_140509.mkv", "20260314_093011_142540.mkv"], False, "is ambiguous .*--time-format"),
        (["20260314_131112_14-05-09.mkv", "20260314_133011_14-25-40.mkv"], False, "is ambiguous .*--time-format"),
        (["2026-03-14/1207.mkv", "2026-03-14/1208.mkv"], False, "may be a counter.*--time-from"),
        (["2026-03-14/1207.mkv", "2026-03-14/1259.mkv"], True, "disagree with their modification times.*--time-from"),
        (["01-03-2026_14-05-09.mkv"], False, r"ambiguous \(01 March 2026 or 03 January 2026\); give --time-format"),
        (["gate-2026-03-14t08-05-09-05-00.mkv"], False, "has lost its sign; give --name-timezone"),
        (["2026-04-01/260314_140509.mkv"], False, r"ambiguous \(01 April 2026 or 14 March 2026\); give --time-format"),
        (["2026-04-01/gate_140509.mkv", "2026-04-01/gate_142540.mkv"], True, "disagree with their modification"),
        (["DCIM/100MEDIA/IMAG0001.AVI", "DCIM/100MEDIA/IMAG0002.AVI"], False, "--time-from modified"),
    ],
)
def test_where_nothing_decides_the_option_is_named(tmp_path, names, modified, told):
    with pytest.raises(TensorbgError, match=told):
        read(two_films(tmp_path, names, modified=modified))


def test_other_names_or_a_witness_settle_the_order_of_day_and_month(tmp_path):
    by_name = two_films(tmp_path / "a", ["03-01-2026_140509.mkv", "03-14-2026_140509.mkv"])
    assert starts(read(by_name)) == [-13 * 86_400, 0]
    film(tmp_path / "b/03-01-2026_140509.mkv", modified=after(2 - 13 * 86_400))
    assert starts(read(tmp_path / "b")) == [-13 * 86_400]


@pytest.mark.parametrize(
    "name",
    [
        "2026-03-14T13-05-09-000Z",
        "2026-03-14T13-05-09.000000000Z",
        "20260314_130509_Z",
        "gate_UTC_20260314_130509",
        "2026-03-14T08-05-09-05-00",
        "2026-03-14T13_05_09_00_00",
        "gate-2026-03-14t14-05-09-01-00",
        "2026-03-14 PM 02-05-09",
        "2026-03-14 오후 2.05.09",
        "14-03-2026_0701_14.05.09",
        "2026_03_14-2045-140509",
        "1773493509000000000",
        "120260314140509_140511",
        "2026-03-14/10.10.10.12_1_S14-05-09",
        "recordings/2026-03/14/13/gate/05.09",
    ],
)
def test_spellings_that_a_copied_name_must_decide_alone(tmp_path, name):
    film(tmp_path / f"{name}.mkv", count=2)
    assert starts(read(tmp_path)) == [0]


def test_an_offset_in_the_names_may_change_with_summer_time(tmp_path):
    names = ["2026-03-07_08.05.09-0500.mkv", "2026-03-14_09.05.09-0400.mkv", "2026-03-14_09.25.40-0400.mkv"]
    assert starts(read(two_films(tmp_path, names))) == [-7 * 86_400, 0, LATER]


def test_a_time_that_is_one_number_with_its_date_has_no_rival(tmp_path):
    names = ["20260314140509_120701.mkv", "20260314142540_120833.mkv"]
    assert starts(read(two_films(tmp_path, names))) == [0, LATER]


def test_exif_decides_against_a_number_after_the_date(tmp_path):
    for n, number in enumerate([120701, 120833]):
        photograph(tmp_path / f"20260314_{number}.jpg", n, after(3600 * n))
    assert starts(read(tmp_path)) == [0, 3600]


@pytest.mark.parametrize(
    ("names", "told"),
    [
        (["2026-03-14/gate_140509.mkv"], "if it is a counter, give --time-from none"),
        (["2026-03-14/13/gate/05.09.mkv"], "if Frigate wrote it, give --name-timezone UTC"),
        (["20260314_080509-0500.mkv"], "-0500 in .* is read as a time zone"),
    ],
)
def test_a_guess_is_mentioned(tmp_path, names, told):
    assert re.search(told, read(two_films(tmp_path, names)).notes[0])


def test_one_doubtful_stray_stops_nothing(tmp_path):
    two_films(tmp_path, ["20260314_140509.mkv", "export 01-02-2026 10.00.00.mkv"])
    source = read(tmp_path)
    assert starts(source) == [0]
    assert "ambiguous" in next(iter(source.faults.values()))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 0),
        ({"time_from": "metadata"}, -7 * 86_400),
        ({"time_from": "modified"}, 498),
        ({"clock_offset": -90.0}, -90),
        ({"name_timezone": "UTC"}, 3600),
        ({"time_marks": "end"}, -2),
    ],
)
def test_options(tmp_path, options, expected):
    film(tmp_path / "20260314_140509.mkv", created=after(-7 * 86_400), modified=after(500))
    assert starts(read(tmp_path, **options)) == [expected]


def test_a_format_must_fit_and_leaves_a_zone_its_say(tmp_path):
    film(tmp_path / "260314-130509Z.mkv")
    assert starts(read(tmp_path, time_format="%y%m%d-%H%M%S")) == [0]
    with pytest.raises(TensorbgError, match="fits no name"):
        read(tmp_path, time_format="%Y-%m")


def test_modification_times_show_that_names_are_utc(tmp_path):
    source = read(two_films(tmp_path, ["20260314_130509.mkv", "20260314_132540.mkv"], modified=True))
    assert starts(source) == [0, LATER]
    assert "read as UTC" in source.notes[0]


def test_metadata_shows_that_names_are_ends(tmp_path):
    film(tmp_path / "20260314_140514.mkv", count=50, created=MOMENT)
    assert starts(read(tmp_path)) == [0]


def test_a_camera_that_writes_local_time_as_utc(tmp_path):
    film(tmp_path / "IMAG0001.MOV", created=MOMENT.replace(tzinfo=UTC), modified=after(2))
    assert starts(read(tmp_path)) == [0]
    assert starts(read(tmp_path, None)) == [3600]  # as the camera's clock showed it


def test_a_single_video_keeps_times_from_its_start_unless_a_clock_is_asked_for(tmp_path):
    path = film(tmp_path / "holiday.mkv", created=MOMENT)
    assert not open_footage([path]).dated
    assert starts(read(path)) == [0]


@pytest.mark.parametrize("kept", ["modified", "created"])
def test_a_card_with_bursts_videos_and_a_counter_that_wraps(tmp_path, kept):
    """The card was mounted in another zone, so its modification times are three hours out."""
    numbers = iter([9997, 9998, 9999, 1, 2, 3, 4, 5])
    for trigger in 0, 600:
        for _ in range(3):
            name = f"DCIM/100MEDIA/IMAG{(number := next(numbers)):04}.JPG"
            photograph(tmp_path / name, number % 50, after(trigger), kept == "modified" and after(trigger + 10_800))
        times = {"modified": after(trigger + 10_803), "created": after(trigger + 1).replace(tzinfo=UTC)}
        film(tmp_path / f"DCIM/100MEDIA/IMAG{next(numbers):04}.AVI", trigger, **{kept: times[kept]})
    source = read(tmp_path)
    assert (starts(source), source.count, source.faults) == ([0, 1, 600, 601], 46, {})
    assert [stretch.part.first_file.stem[-4:] for stretch in source.stretches] == ["9997", "0001", "0002", "0005"]


def test_a_copied_card_with_no_times_plays_in_order(tmp_path):
    names = ["DCIM/100MEDIA/IMAG9999.AVI", "DCIM/100MEDIA/IMAG0001.AVI", "DCIM/101MEDIA/IMAG0001.AVI"]
    source = open_footage([two_films(tmp_path, names)])
    assert (source.dated, [s.key for s in source.stretches]) == (False, [str(tmp_path / name) for name in names])


def test_two_cards_are_two_cameras(tmp_path):
    for site, delay in ("north", 0), ("south", 100):
        for n in range(2):
            photograph(tmp_path / site / f"DCIM/100MEDIA/IMAG000{n}.JPG", n, after(delay + 600 * n))
    with pytest.raises(TensorbgError, match="two cameras"):
        read(tmp_path)


def test_a_time_lapse_needs_its_rate(tmp_path):
    film(tmp_path / "TLC00001.AVI", modified=after(200))
    with pytest.raises(TensorbgError, match="time-lapse; give --source-fps"):
        read(tmp_path)
    source = open_footage([tmp_path], 0.1, Clock(BERLIN, time_from="modified"))
    assert (starts(source), source.rate) == ([0], 0.1)


def test_chapters_follow_each_other_and_proxies_are_left_out(tmp_path):
    for n, (name, start) in enumerate({"GH010155.MP4": 0, "GH020155.MP4": 0, "GH010156.MP4": 99}.items()):
        film(tmp_path / name, 20 * n, created=after(start))
    film(tmp_path / "GL010155.LRV", 100, created=MOMENT)
    for source in read(tmp_path), read(tmp_path, None, time_from="none"):
        assert [s.part.path.stem for s in source.stretches] == ["GH010155", "GH020155", "GH010156"]
        assert "GL010155.LRV" in source.notes[0]
    assert starts(read(tmp_path)) == [0, 2, 99]


@pytest.mark.parametrize(("main", "small"), [("RecM02_", "RecS02_"), ("main/", "sub/"), ("ch1_main_", "ch1_extra_")])
def test_sub_streams_and_snapshots_never_displace_the_footage(tmp_path, main, small):
    two_films(tmp_path, [f"{main}20260314_140509_140511.mkv", f"{small}20260314_140508_140511.mkv"])
    alone = film(tmp_path / f"{small}20260314_150000_150002.mkv")
    for n in range(20):
        photograph(tmp_path / f"pic/20260314_1405{n:02}.jpg", n)
    source = read(tmp_path)
    assert (starts(source), list(source.faults)) == ([0], [str(alone)])
    assert starts(read(alone)) == [3291]


@pytest.mark.parametrize(("prefixes", "used"), [("01 01 02 02 03 01 01 02", 8), ("cam1 " * 7 + "cam2", 7)])
def test_an_event_number_is_not_a_camera(tmp_path, prefixes, used):
    for n, prefix in enumerate(prefixes.split()):
        photograph(tmp_path / f"{prefix}-{after(7 * n):%Y%m%d%H%M%S}-00.jpg", n)
    assert read(tmp_path).count == used


def test_no_header_is_read_again(tmp_path, monkeypatch):
    for n in range(20):
        photograph(tmp_path / f"card/IMG_{n:04}.JPG", n, after(n))
    reads, real = [], index.read_metadata
    monkeypatch.setattr(index, "read_metadata", lambda path: reads.append(path) or real(path))
    for _ in range(2):
        Archive([tmp_path / "card"], index=index.Index(folder=tmp_path / "index")).index.save()
    assert len(reads) == 20


LEAP = np.arange(20) * 100 + 11 * 3600_000 * (np.arange(20) >= 15)


@pytest.mark.parametrize("leaping", [0, 1, 2])
def test_a_leap_costs_no_other_file_and_no_other_day(tmp_path, leaping):
    for n in range(3):
        film(tmp_path / f"{after(2 * n):%Y%m%d_%H%M%S}.mkv", 20 * n, stamps=LEAP if n == leaping else None)
    source = read(tmp_path)
    np.testing.assert_array_equal(np.diff(source.times), [10**8] * 59)
    assert "timestamps leap by 39,600 s at frame 15" in source.notes[0]
    assert len(list(Archive([tmp_path]).days())) == 1


def test_a_leap_of_seconds_costs_the_next_file_no_frames(tmp_path):
    film(tmp_path / "20260314_140509.mkv", stamps=np.arange(20) * 100 + 5000 * (np.arange(20) >= 15))
    film(tmp_path / "20260314_140511.mkv", 20)
    np.testing.assert_array_equal(np.diff(read(tmp_path).times), [10**8] * 39)


def test_a_pause_that_nothing_refutes_stays(tmp_path):
    film(tmp_path / "20260314_140509.mkv", stamps=LEAP)
    assert np.ptp(read(tmp_path).times) == LEAP[-1] * 10**6


@pytest.mark.parametrize(
    "steps",
    [
        [100] * 9 + [1] * 20,  # to the end
        [100] * 9 + [1] * 10 + [100] * 10,  # until the clock has caught up
        [100] * 9 + [1090] + [1] * 10 + [100] * 9,  # after a stall
    ],
)
@pytest.mark.parametrize("tick", [10**6, 10**9 / 90_000], ids=["as recorded", "copied to a finer tick"])
def test_frames_one_tick_apart_are_spread_out(steps, tick):
    times, notes = unsquashed(np.cumsum([0, *steps]) * 10**6, tick, None)
    np.testing.assert_array_equal(times, np.arange(30) * 10**8)
    assert "one tick apart" in notes[0]


def test_one_stamp_far_ahead_moves_nothing():
    stamped = np.arange(10) * 10**8 + 3600 * 10**9 * (np.arange(10) == 4)
    np.testing.assert_array_equal(made_rising(stamped, 10)[0], np.arange(10) * 10**8)


def test_times_count_from_the_sound_that_comes_first(tmp_path):
    with av.open(str(tmp_path / "20260314_140509.mkv"), "w") as container:
        video = container.add_stream("ffv1", 10, width=FRAMES.shape[2], height=FRAMES.shape[1], pix_fmt="bgr0")
        sound = container.add_stream("pcm_s16le", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux(sound.encode(silence))
        for n in range(5):
            frame = av.VideoFrame.from_ndarray(FRAMES[n], "rgb24")
            frame.pts, frame.time_base = 30 + n, Fraction(1, 10)
            container.mux(video.encode(frame))
    assert starts(read(tmp_path)) == [3]


def test_a_reset_clock_is_mentioned(tmp_path):
    names = [f"{MOMENT + timedelta(days=days):%Y%m%d_%H%M%S}.mkv" for days in (-20_000, 0, 1)]
    assert "clock was reset: 1971" in read(two_films(tmp_path, names)).notes[0]
