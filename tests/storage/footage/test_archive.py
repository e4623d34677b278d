"""Dated recordings on one timeline."""

import os
import shutil
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from archives import FRAMES, NOON, record, record_run
from clips import write_video
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage import Clock, open_footage, write_image
from tensorbg_storage.footage.archive import index
from tensorbg_storage.footage.archive.archive import Archive
from tensorbg_storage.footage.archive.index import Index
from tensorbg_storage.footage.archive.timeline import lay_out


def seconds(source, origin=NOON):
    return (source.times - Clock().nanoseconds(origin)) / 1e9


def pixels(source):
    return np.stack([frame.rgb() for frame in source.frames(range(source.count))])


def test_names_give_the_order_and_gaps_stay(tmp_path):
    late, early = (
        record(tmp_path, 3700, FRAMES[10:20], "%F/%H/%M.%S.MKV"),
        record(tmp_path, 0, FRAMES[:10], "%F/%H/%M.%S.MKV"),
    )
    (tmp_path / "2026-03-01/12/00.00.xml").write_text("<a/>")
    for inputs in [tmp_path], [late, early]:
        source = open_footage(inputs)
        np.testing.assert_array_equal(pixels(source), FRAMES[:20])
        np.testing.assert_allclose(seconds(source), np.add.outer([0, 3700], np.arange(10) / 10).ravel())
        assert not source.faults


def test_names_cut_to_whole_seconds_lose_no_frame(tmp_path):
    record_run(tmp_path, 0, 100, each=17)
    source = open_footage([tmp_path])
    np.testing.assert_array_equal(pixels(source), FRAMES[:100])
    np.testing.assert_allclose(seconds(source), np.arange(100) / 10)


def test_a_camera_whose_rate_is_off_loses_no_frame_and_keeps_to_the_clock(tmp_path):
    for n in range(12):
        record(tmp_path, 2 * n, FRAMES[:22])
    times = seconds(open_footage([tmp_path]))
    assert len(times) == 12 * 22
    assert (np.diff(times) > 0).all()
    assert times[-22] - 22 < 1.3


def test_overlaps_and_copies_are_used_once_and_told(tmp_path):
    """The pre-roll starts at a keyframe, 3.6 s in, so its packets repeat. Its name drops the 0.6 s."""
    record(tmp_path, 0, FRAMES[:50])
    shutil.copy(record(tmp_path, 3, FRAMES[36:80]), tmp_path / "cam1_20260301_120003 (copy).mkv")
    source = open_footage([tmp_path])
    np.testing.assert_array_equal(pixels(source), FRAMES[:80])
    np.testing.assert_allclose(seconds(source), np.arange(80) / 10)
    assert [values.tolist() for values in source.trace(np.array([49, 50]))] == [[0, 1], [49, 14]]
    assert "14 of its frames are left out" in source.notes[0]
    assert "is a copy" in source.notes[1]
    assert not source.faults


@pytest.mark.parametrize("other", ["cam2_%Y%m%d_%H%M%S.mkv", "yard/cam1_%Y%m%d_%H%M%S.mkv"])
def test_two_cameras_in_one_folder_are_refused(tmp_path, other):
    record(tmp_path, 0, FRAMES[:50])
    record(tmp_path, 1, FRAMES[50:100], other)
    with pytest.raises(TensorbgError, match="two cameras"):
        open_footage([tmp_path])


def test_two_channels_named_after_the_time_are_refused(tmp_path):
    for channel in 1, 2:
        record(tmp_path, 0, FRAMES[50 * channel :][:50], f"%Y%m%d_%H%M%S_ch{channel}.mkv")
    with pytest.raises(TensorbgError, match="two cameras"):
        open_footage([tmp_path])


def test_an_exported_excerpt_is_only_noted(tmp_path):
    record_run(tmp_path, 0, 200)
    record(tmp_path / "exports", 2, FRAMES[20:40])
    assert open_footage([tmp_path]).count == 200


def test_images_that_share_a_second_are_spread_over_it(tmp_path):
    for n in range(6):
        write_image(tmp_path / f"20260301_12000{n // 2}_{500 * (n % 2):03}.png", FRAMES[n])
    np.testing.assert_allclose(seconds(open_footage([tmp_path])), np.arange(6) / 2)


def test_counters_are_not_taken_for_times_in_silence(tmp_path):
    for n in range(5):
        record(tmp_path, n, FRAMES[50 * n : 50 * n + 50], "%F/0000%S.mkv")
    with pytest.raises(TensorbgError, match="may be a counter"):
        open_footage([tmp_path])


def test_files_in_a_folder_with_a_time_follow_each_other(tmp_path):
    for n in range(3):
        record(tmp_path, 0, FRAMES[20 * n : 20 * n + 20], f"%F_%H-%M-%S/part{n}.mkv")
    np.testing.assert_allclose(seconds(open_footage([tmp_path])), np.arange(60) / 10)


def test_start_dates_files_that_have_no_times(tmp_path):
    for n in range(2):
        record(tmp_path, 0, FRAMES[:10], f"clip{n}.mkv")
    source = open_footage([tmp_path], clock=Clock("Europe/Berlin", start=NOON))
    np.testing.assert_allclose(seconds(source), np.arange(20) / 10 - 3600)
    with pytest.raises(TensorbgError, match="--timezone needs clock times"):
        open_footage([tmp_path], clock=Clock("Europe/Berlin"))


@pytest.mark.parametrize("copied", [False, True])
def test_the_hour_that_repeats_is_put_in_order(tmp_path, copied):
    """Twenty-minute files through the night when Berlin's clocks go back."""
    first, clock = datetime(2026, 10, 24, 23, 40, tzinfo=UTC), Clock("Europe/Berlin")
    for n in range(8):
        start = first + timedelta(seconds=1201 * n)
        path = tmp_path / f"{clock.local(clock.nanoseconds(start)):%Y%m%d_%H%M%S}.mkv"
        write_video(path, FRAMES[4 * n : 4 * n + 4], 1, "ffv1", pix_fmt="bgr0", stamps=np.arange(4) * 300)
        if not copied:
            os.utime(path, (start.timestamp() + 1200,) * 2)
    source = open_footage([tmp_path], clock=clock)
    np.testing.assert_array_equal(pixels(source), FRAMES[:32])
    np.testing.assert_allclose(seconds(source, first)[::4], 1201 * np.arange(8))


def test_dated_images_have_their_own_times(tmp_path):
    offsets = [0, 600, 3000, 3900, 7300]
    for n, offset in enumerate(offsets):
        write_image(tmp_path / f"snap_{NOON + timedelta(seconds=offset):%F_%H-%M-%S}.png", FRAMES[n])
    source = open_footage([tmp_path])
    np.testing.assert_array_equal(pixels(source), FRAMES[:5])
    np.testing.assert_allclose(seconds(source), offsets)


def test_days_share_out_every_frame_once(tmp_path):
    record_run(tmp_path, 0, 170, each=17, start=datetime(2026, 3, 1, 23, 59, 50))
    record(tmp_path, datetime(2026, 3, 5, 23, 59, 59), FRAMES[170:200])
    archive = Archive([tmp_path], Clock("Asia/Tokyo"))
    days = list(archive.days())
    assert [day.day for day in days] == [1, 2, 5, 6]
    assert list(archive.days(date(2026, 3, 2), date(2026, 3, 5))) == days[1:3]
    assert list(archive.days(date(2026, 3, 6))) == days[3:]
    np.testing.assert_array_equal(np.concatenate([pixels(lay_out(archive.select(day))) for day in days]), FRAMES[:200])


def test_a_file_that_is_being_written_is_no_fault_but_an_old_broken_one_is(tmp_path):
    now = datetime.now(UTC).replace(tzinfo=None)
    record(tmp_path, now - timedelta(minutes=2), FRAMES[:10])
    for minutes in 0, 1:
        record(tmp_path, now - timedelta(minutes=minutes), FRAMES[:1]).write_bytes(b"")
    source = open_footage([tmp_path])
    assert len(source.faults) == 1
    assert "still being written" in source.notes[0]


def test_each_file_is_indexed_once_until_it_changes(tmp_path, monkeypatch):
    files, indexed, real = record_run(tmp_path / "in", 0, 60, each=20), [], index.index_video
    monkeypatch.setattr(index, "index_video", lambda path, *rest: indexed.append(path) or real(path, *rest))

    def read():
        archive = Archive([tmp_path / "in"], index=Index(folder=tmp_path / "index"))
        source = lay_out(archive.select())
        archive.index.save()
        return pixels(source)

    np.testing.assert_array_equal(read(), read())
    assert indexed == files
    record(tmp_path / "in", 4, FRAMES[40:70])
    np.testing.assert_array_equal(read(), FRAMES[:70])
    assert indexed == [*files, files[2]]
    (tmp_path / "index/2026-03-01").write_bytes(b"spoiled")
    np.testing.assert_array_equal(read(), FRAMES[:70])
