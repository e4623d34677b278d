"""Stores whose files are now read as other times are not doubled, and lose nothing."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import tensorbg
from recorders import BERLIN, MOMENT, after, film, photograph, touch
from runs import open_plainly
from stores import blocks, write_store
from tensorbg.api import request_for
from tensorbg.queries.times import Calendar
from tensorbg_core.errors import COMPLETE, PARTIAL, TensorbgError
from tensorbg_flows.config.offsets import offset_seconds
from tensorbg_flows.nightly_config import read_nightly
from tensorbg_flows.run.dry_run import describe_work
from tensorbg_flows.run.execution import execute
from tensorbg_storage.backends.folder import INDEX
from tensorbg_storage.footage.archive import archive
from tensorbg_storage.store.playback import Playback
from tensorbg_storage.store.store import Store
from tensorbg_storage.store.update import replacement

DAILY = "out/{date}.zarr"


@pytest.fixture
def footage(tmp_path):
    return tmp_path / "in"


@pytest.fixture
def run(footage, tmp_path):
    def run(store="s.zarr", **options):
        options = {"method": "gmm", "workers": 1, "tensor_every": 0, "timezone": BERLIN} | options
        return execute(request_for(footage, tmp_path / store, options))

    return run


@pytest.fixture
def stored(tmp_path):
    def stored(every=20):
        """The seconds after `MOMENT` of each n-th frame of all the stores."""
        times = np.concatenate([open_plainly(path).time.values for path in sorted(tmp_path.rglob("*.zarr"))])
        return (times.astype(np.int64)[::every] / 1e9 - MOMENT.timestamp()).round(1).tolist()

    return stored


def films(footage, *seconds):
    return [film(footage / f"{after(s):%Y%m%d_%H%M%S}.mkv", 20 * n) for n, s in enumerate(seconds)]


@pytest.mark.parametrize("renamed", [0, 1])
def test_a_file_that_is_renamed_to_its_true_time_moves(footage, run, stored, renamed):
    paths = films(footage, 0, 60)
    run()
    paths[renamed].rename(footage / "20260314_150509.mkv")
    assert [run().status, run().computed] == [COMPLETE, 0]
    assert stored() == [60 - 60 * renamed, 3600]


def test_it_stays_if_results_that_cannot_be_made_again_follow_it(footage, run, stored):
    paths = films(footage, 0, 60)
    run()
    paths[0].rename(footage / "20260314_150509.mkv")
    paths[1].unlink()
    assert [run().status, run().status] == [PARTIAL, PARTIAL]
    assert stored() == [0, 60]


def test_a_renamed_photograph_moves(footage, run, stored):
    paths = [photograph(footage / f"{after(60 * n):%Y%m%d_%H%M%S}.jpg", n) for n in range(3)]
    run()
    paths[1].rename(footage / "20260314_160509.jpg")
    assert run().status == COMPLETE
    assert stored(1) == [0, 120, 7200]


@pytest.mark.parametrize("store", ["s.zarr", DAILY])
def test_a_new_reading_of_the_same_name_is_a_fault_until_it_is_overwritten(footage, run, stored, store):
    """The name turns out to be UTC, which in Berlin is the next day."""
    film(footage / "20260314_100000.mkv", 40)
    path = film(footage / "20260314_233000.mkv")
    run(store)
    before = stored()
    for each in footage.iterdir():
        touch(each, datetime.strptime(f"{each.stem}Z", "%Y%m%d_%H%M%S%z") + timedelta(seconds=3))
    outcome = run(store)
    assert (outcome.status, stored()) == (PARTIAL, before)
    told = [*outcome.faults, *(line for summary in outcome.summaries.values() for line in summary.news)]
    assert any(f"{path} is now read as starting at 2026-03-15 00:30:00" in line for line in told)
    assert run(store, overwrite=True).status == COMPLETE
    assert stored() == [seconds + 3600 for seconds in before]


def test_a_file_that_is_renamed_to_another_day_is_not_stored_twice(footage, run, stored):
    paths = films(footage, 0, 60)
    run(DAILY)
    paths[1].rename(footage / "20260310_140509.mkv")
    assert (run(DAILY).status, stored()) == (PARTIAL, [0, 60])
    assert (run(DAILY, overwrite=True).status, stored()) == (COMPLETE, [-4 * 86_400, 0])


def test_a_store_without_clock_times_grows_without_them(footage, run, tmp_path):
    paths = [film(footage / f"IMAG000{n}.AVI", 20 * n) for n in range(2)]
    run(timezone=None)
    for n, path in enumerate([*paths, film(footage / "IMAG0002.AVI", 40)]):
        touch(path, after(600 * n))
    assert run(timezone=None).status == COMPLETE
    time = open_plainly(tmp_path / "s.zarr").time
    assert (time.dtype.kind, len(time)) == ("m", 60)


def test_a_card_that_loses_its_modification_times_keeps_its_stored_times(footage, run, stored):
    paths = [film(footage / f"IMAG000{n}.AVI", 20 * n, modified=after(600 * n + 2)) for n in range(2)]
    run(timezone=None)
    before = stored()
    for path in paths:
        path.touch()
    assert (run(timezone=None).computed, stored()) == (0, before)


def test_a_leap_that_was_stored_is_repaired(footage, run, stored, monkeypatch):
    films(footage, 0, 2, 4)
    film(footage / "20260314_140511.mkv", 20, stamps=np.arange(20) * 100 + 3600_000 * (np.arange(20) >= 15))
    with monkeypatch.context() as patch:
        patch.setattr(archive, "without_leaps", lambda part, neighbours: part)
        assert run().status == PARTIAL
    assert run().status == COMPLETE
    assert stored(1) == (np.arange(60) / 10).tolist()


def test_a_correction_is_recorded_and_photographs_are_found_again(footage, run, stored, tmp_path):
    for n in range(3):
        photograph(footage / f"DCIM/100MEDIA/IMAG000{n}.JPG", n, after(60 * n))
    run(clock_offset="-3d")
    with pytest.raises(TensorbgError, match=r"clock_offset was -259200\.0 and is now not set.*--overwrite"):
        run()
    run(clock_offset=timedelta(hours=1), overwrite=True)
    assert stored(1) == [3600, 3660, 3720]
    store = Store.open(tmp_path / "s.zarr")
    store.folder.discard(INDEX)
    assert len(list(Playback(store).frames(np.arange(3)))) == 3


def test_a_run_reads_the_root_twice(footage, run, monkeypatch):
    films(footage, 0)
    run()
    reads, real = [], replacement.read_root
    monkeypatch.setattr(replacement, "read_root", lambda folder: reads.append(folder) or real(folder))
    run()
    assert len(reads) == 2


def test_a_dry_run_says_which_reading_it_chose(footage, tmp_path):
    film(footage / "20260314_140509.mkv", modified=after(2))
    told = next(describe_work(request_for(footage, tmp_path / "s.zarr", {"timezone": BERLIN})))
    assert "come from their names, which their modification times confirm" in told


def test_a_nightly_file_takes_the_options(tmp_path):
    options = "time_from = 'name'\nname-timezone = 'utc'\ntime_marks = 'end'\nclock_offset = -90\ntimezone = 'UTC'"
    (tmp_path / "n.toml").write_text(f"[cameras.gate]\nsources = 'in'\noutput = 'out'\n{options}")
    clock = read_nightly(tmp_path / "n.toml").cameras[0].request.options.clock
    assert list(clock.record().values()) == ["UTC", "name", "UTC", "end", -90]


@pytest.mark.parametrize(
    ("given", "seconds"),
    [("-1h30min", -5400), ("+1:00:30", 3630), (2.5, 2.5), ("2 days", 172_800), ("2020-01-01=2020-01-01 00:05", 300)],
)
def test_offsets_as_people_type_them(given, seconds):
    assert offset_seconds(given) == seconds


def test_words_for_days():
    zone = "Pacific/Kiritimati"
    today, calendar = datetime.now(ZoneInfo(zone)).date(), Calendar(True, zone)
    yesterday = today - timedelta(days=1)
    assert calendar.span("Yesterday", "yesterday") == calendar.span(str(yesterday), str(today - timedelta(days=1)))
    assert calendar.moment("today 6:30") == calendar.moment(f"{today} 06:30")
    assert calendar.moment(f"{today:%A}") == calendar.moment("today")
    assert calendar.span("mon", "2026-03-13") == calendar.span("2026-03-09", "2026-03-13")
    options = request_for("in", DAILY, {"timezone": zone, "from_date": "monday", "until_date": "2026-03-13"}).options
    assert options.from_date == date(2026, 3, 9)
    assert request_for("in", DAILY, {"timezone": zone, "from_date": "yesterday"}).options.from_date == yesterday


def test_one_file_from_1970_adds_two_rows_to_the_activity(tmp_path):
    store = write_store(tmp_path / "s.zarr", blocks(20), [("1970-01-01T00:00:05", 10), ("2026-03-14T12:00", 10)])
    table = tensorbg.open_results(store).activity(interval="1min")
    assert table.seconds_observed.tolist() == [1, 0, 1]
    assert table.time.iloc[-1] == pd.Timestamp("2026-03-14 12:00")
