"""Footage is used, or else named as a fault."""

import errno
import pickle
from pathlib import Path

import av
import numpy as np
import pytest

from archives import FRAMES, record
from clips import write_images, write_video
from tensorbg_storage.footage import open_footage, write_image
from tensorbg_storage.footage.archive.archive import Archive
from tensorbg_storage.footage.archive.recordings import NOT_FOOTAGE
from tensorbg_storage.footage.archive.timeline import lay_out
from tensorbg_storage.footage.thinning import sampled_frames


@pytest.fixture
def first(tmp_path):
    return record(tmp_path, 0, FRAMES[:50])


@pytest.mark.parametrize("folder", ["a/b/c/d/e/f/g/h", "#2", "@home", "$1"])
def test_deep_and_oddly_named_folders_are_used(tmp_path, first, folder):
    record(tmp_path / folder, 10, FRAMES[50:60])
    source = open_footage([tmp_path])
    assert (source.count, source.faults) == (60, {})


def test_system_folders_and_links_back_are_skipped(tmp_path):
    record(tmp_path / "in", 0, FRAMES[:5])
    for folder in "in/#recycle", "in/@eaDir", "in/$RECYCLE.BIN", "other":
        record(tmp_path / folder, 10, FRAMES[5:10])
    (tmp_path / "in/up").symlink_to(tmp_path)
    source = open_footage([tmp_path / "in"])
    assert (source.count, source.faults, source.notes) == (5, {}, [])


@pytest.mark.parametrize("name", ["cam1_20260301_120010.mkv", "cam1_20260301_120010.jpg", "2026-03-02"])
def test_a_link_whose_target_is_missing(tmp_path, first, name):
    (tmp_path / name).symlink_to(tmp_path / "unmounted")
    assert list(open_footage([tmp_path]).faults) == [str(tmp_path / name)]


def test_a_folder_that_cannot_be_read(tmp_path, first, monkeypatch):
    closed, iterdir = record(tmp_path / "closed", 10, FRAMES[:5]).parent, Path.iterdir

    def refuse(path):
        if path == closed:
            raise OSError(errno.EACCES, "Permission denied")
        return iterdir(path)

    monkeypatch.setattr(Path, "iterdir", refuse)
    assert open_footage([tmp_path]).faults == {str(closed): f"cannot read {closed}: Permission denied"}


def test_a_video_in_a_subfolder_without_a_time(tmp_path):
    record(tmp_path, 0, FRAMES[:5], "a.mkv")
    below = record(tmp_path, 0, FRAMES[5:10], "more/b.mkv")
    assert list(open_footage([tmp_path]).faults) == [str(below)]
    assert not open_footage([tmp_path, below.parent]).faults


def test_an_undated_video_with_the_recorders_own_extension(tmp_path, first):
    first.rename(first.with_suffix(".dvr"))
    stray = record(tmp_path, 0, FRAMES[50:55], "a.mkv").rename(tmp_path / "a.dvr")
    (tmp_path / "settings.dvr").write_text("words")
    assert list(open_footage([tmp_path]).faults) == [str(stray)]


def test_our_own_video_among_the_footage_is_no_fault(tmp_path, first):
    with av.open(str(tmp_path / "overlay.mkv"), "w") as container:
        container.metadata["comment"] = NOT_FOOTAGE
        stream = container.add_stream("ffv1", 25, width=32, height=24)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(FRAMES[0], "rgb24")) + stream.encode())
    assert not open_footage([tmp_path]).faults


def test_a_video_among_images(tmp_path):
    video = record(write_images(tmp_path, FRAMES[:6]), 0, FRAMES[6:9], "a.mkv")
    assert list(open_footage([tmp_path]).faults) == [str(video)]


@pytest.mark.parametrize("name", ["yard_20260301_120002.png", "more/gate_20260301_120002.png"])
def test_a_dated_image_that_has_no_place(tmp_path, name):
    write_images(tmp_path, FRAMES[:5], "gate_20260301_12000{}.png")
    (tmp_path / "more").mkdir()
    write_image(tmp_path / name, FRAMES[9])
    source = open_footage([tmp_path])
    assert (source.count, len(source.faults)) == (5, 1)


def test_distinct_frames_in_an_overlap(tmp_path, first):
    later = record(tmp_path, 3, FRAMES[100:150])
    source = open_footage([tmp_path])
    assert source.count == 80
    assert "20 frames" in source.faults[str(later)]


def used(source):
    return {stretch.key: stretch.frames for stretch in source.stretches}


@pytest.mark.parametrize(
    ("start", "name", "kept"),
    [(-2, "cam1", range(20)), (0, "cam0", None), (0, "cam2", None), (3, "cam1", range(20, 50))],
)
def test_a_late_file_never_displaces_results(tmp_path, first, start, name, kept):
    late = record(tmp_path, start, FRAMES[100:150], f"{name}_%Y%m%d_%H%M%S.mkv")
    stored = {str(first): open_footage([first]).stretches[0]}
    source = lay_out(Archive([tmp_path]).select(), stored=stored)
    assert used(source) == {str(first): range(50)} | ({str(late): kept} if kept else {})
    assert list(source.faults) == [str(late)]
    np.testing.assert_array_equal(np.diff(source.times), 10**8)
    again = lay_out(Archive([tmp_path]).select(), stored={stretch.key: stretch for stretch in source.stretches})
    assert (used(again), again.faults) == (used(source), source.faults)


def test_a_late_file_with_the_same_packets_takes_their_place(tmp_path):
    excerpt, whole = record(tmp_path, 6, FRAMES[60:80]), record(tmp_path, 0, FRAMES[:100])
    source = lay_out(Archive([tmp_path]).select(), stored={str(excerpt): open_footage([excerpt]).stretches[0]})
    assert (used(source), source.faults) == ({str(whole): range(100)}, {})


def test_workers_get_no_checksums_that_they_do_not_need(first):
    part = pickle.loads(pickle.dumps(open_footage([first]))).stretches[0].part
    assert len(part.checksums) == 0


@pytest.mark.parametrize(
    ("rates", "sample_fps", "counts"),
    [((25, 0.5, 25), 5, [20, 2, 20]), ((0.5, 25), 5, [2, 20]), ((0.5, 25), 0.25, [1, 1])],
)
def test_each_file_is_thinned_by_its_own_rate(tmp_path, rates, sample_fps, counts):
    for n, rate in enumerate(rates):
        write_video(tmp_path / f"{n}.mkv", FRAMES[: round(4 * rate)], rate, "ffv1")
    source = open_footage([tmp_path])
    files, _ = source.trace(sampled_frames(source.times, source.rates, sample_fps))
    assert np.bincount(files).tolist() == counts
