"""A failed read or a changed file raises, and never gives other frames."""

import errno
import io
import pickle
import uuid
from datetime import date, datetime
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from archives import FRAMES, NOON, record, record_run
from clips import moving_pattern, write_images, write_video
from servers import BUCKET
from tensorbg_core.errors import TransientError
from tensorbg_storage.footage import Clock, open_footage, write_image
from tensorbg_storage.footage.archive.archive import Archive
from tensorbg_storage.footage.archive.index import Index
from tensorbg_storage.footage.archive.timeline import lay_out

PICTURES = moving_pattern(40)


def pixels(source):
    return np.stack([frame.rgb() for frame in source.frames(range(source.count))])


def fail_once(monkeypatch, path, nth=0):
    """Make the nth read of `path` fail with EIO. Reads are short, so small files take many. Return the failures."""
    reads, failures, real_open = count(), [], Path.open

    class Flaky(io.FileIO):
        def read(self, size=-1):
            if next(reads) == nth:
                failures.append(nth)
                raise OSError(errno.EIO, "Input/output error")
            return super().read(min(size, 4096))

    monkeypatch.setattr(Path, "open", lambda p, *a, **k: Flaky(p) if p == path else real_open(p, *a, **k))
    return failures


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.h264"])
def test_whichever_read_fails_the_error_is_transient(tmp_path, monkeypatch, name):
    path = write_video(tmp_path / name, PICTURES, g=10, crf=10)
    expected = pixels(open_footage([path]))
    for nth in count():
        found, error = [], None
        with monkeypatch.context() as patch:
            failures = fail_once(patch, path, nth)
            try:
                source = open_footage([path])
                assert not source.faults
                found.extend(frame.rgb() for frame in source.frames(range(source.count)))
            except TransientError as caught:
                error = str(caught)
        assert all(np.array_equal(one, other) for one, other in zip(found, expected, strict=False))
        if not failures:
            break
        assert error == f"cannot read {path}: Input/output error"
    assert nth > 10
    assert len(found) == 40


def cached_run(folder, cache):
    archive = Archive([folder], index=Index(folder=cache))
    source = lay_out(archive.select())
    archive.index.save()
    return source


@pytest.mark.parametrize("kind", ["mkv", "dvr", "png"])
def test_a_failure_at_indexing_is_a_fault_of_that_run_only(tmp_path, monkeypatch, kind):
    first = record(tmp_path / "in", 0, FRAMES[:10])
    if kind == "png":
        first.unlink()
        for hour in 12, 13:
            write_image(path := tmp_path / f"in/20260301_{hour}0000.png", FRAMES[0])
    else:
        path = record(tmp_path / "in", 1, FRAMES[10:20])
        path = path.rename(path.with_suffix(f".{kind}"))
    with monkeypatch.context() as patch:
        fail_once(patch, path)
        partial = cached_run(tmp_path / "in", tmp_path / "cache")
    assert list(partial.faults.values()) == [f"cannot read {path}: Input/output error"]
    whole = cached_run(tmp_path / "in", tmp_path / "cache")
    assert (whole.count, whole.faults) == (2 * partial.count, {})


def test_an_unreadable_file_does_not_shift_the_times_of_those_after_it(tmp_path, monkeypatch):
    paths = [record(tmp_path, 0, FRAMES[:10], f"clip{n}.mkv") for n in range(3)]
    fail_once(monkeypatch, paths[1])
    source = open_footage([tmp_path], clock=Clock(start=NOON))
    assert (source.count, set(source.faults)) == (10, {str(paths[1]), str(paths[2])})


def test_an_unreadable_file_from_before_midnight_is_a_fault_of_the_next_day(tmp_path, monkeypatch):
    first, _ = record_run(tmp_path, 0, 40, each=20, start=datetime(2026, 3, 1, 23, 59, 59))
    fail_once(monkeypatch, first)
    assert list(Archive([tmp_path]).select(date(2026, 3, 2)).faults) == [str(first)]


def test_a_cache_without_the_header_of_this_format_is_ignored(tmp_path):
    path = record(tmp_path / "in", 0, FRAMES[:10])
    cached_run(tmp_path / "in", tmp_path / "cache")

    def known():
        return list(Index(folder=tmp_path / "cache").known(str(path), path, Clock().nanoseconds(NOON)))

    assert len(known()) == 1
    cache = tmp_path / "cache/2026-03-01"
    cache.write_bytes(cache.read_bytes().partition(b"\n")[2])
    assert known() == []
    assert cached_run(tmp_path / "in", tmp_path / "cache").count == 10


@pytest.mark.parametrize("name", ["a.ts", "a.mp4", "a.y4m"])
@pytest.mark.parametrize("numbers", [range(30), [25]])
def test_a_replaced_video_raises(tmp_path, name, numbers):
    options = {"codec": "rawvideo"} if name == "a.y4m" else {"g": 10}
    source = pickle.loads(pickle.dumps(open_footage([write_video(tmp_path / name, PICTURES[:30], **options)])))
    write_video(tmp_path / name, PICTURES[::-1], **options)
    with pytest.raises(TransientError, match="has changed"):
        next(source.frames(numbers))


def test_a_video_that_changes_while_it_is_read_raises(tmp_path):
    pictures = moving_pattern(100)
    path = write_video(tmp_path / "a.y4m", pictures, codec="rawvideo")
    frames = open_footage([path]).frames(range(100))
    next(frames)
    with path.open("r+b") as file:
        file.seek(-100, 2)
        file.write(bytes(100))
    with pytest.raises(TransientError, match="has changed"):
        list(frames)


def test_a_replaced_image_raises(tmp_path):
    source = pickle.loads(pickle.dumps(open_footage([write_images(tmp_path, PICTURES[:3])])))
    write_image(tmp_path / "in000002.png", PICTURES[9])
    with pytest.raises(TransientError, match=r"in000002\.png has changed"):
        pixels(source)


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.h264"])
def test_a_video_that_grows_gives_the_frames_that_were_indexed(tmp_path, name):
    whole = (path := write_video(tmp_path / name, PICTURES, g=10)).read_bytes()
    path.write_bytes(whole[: len(whole) * 2 // 3])
    source = open_footage([path])
    before = pixels(source)
    path.write_bytes(whole)
    np.testing.assert_array_equal(pixels(source), before)


def test_an_object_that_vanishes_from_a_bucket_is_a_transient_error(s3, tmp_path):
    key = f"{uuid.uuid4().hex}/a.mp4"
    source = open_footage([s3.put(key, write_video(tmp_path / "a.mp4", PICTURES).read_bytes())])
    np.testing.assert_array_equal(pixels(source), pixels(open_footage([tmp_path / "a.mp4"])))
    s3.client.delete_object(Bucket=BUCKET, Key=key)
    with pytest.raises(TransientError, match=r"cannot read s3://.*a\.mp4"):
        pixels(source)
