"""Every kind of video gives the frames of decoding in order, wherever reading begins."""

import gc
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest

from clips import moving_pattern, write_fields, write_video
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage import open_footage
from tensorbg_storage.footage.video.decoding import _DecodePass
from tensorbg_storage.footage.video.demuxer import ANY_METADATA, Demuxer

PICTURES = moving_pattern(60)
TICK = 40_000_000  # nanoseconds a frame, at 25 a second
X264 = {"g": 10, "x264_params": "b-adapt=0:scenecut=0"}
OPEN_GOP = {"g": 10, "x264_params": "b-adapt=0:scenecut=0:open-gop=1"}
X265 = {"codec": "libx265", "preset": "ultrafast", "x265_params": "keyint=10:b-adapt=0:scenecut=0"}
KINDS = {
    "plain.mp4": X264,
    "plain.mkv": X264,
    "plain.ts": X264,
    "plain.avi": X264,
    "raw.h264": X264,
    "no_b_frames.h264": {"g": 10, "bf": 0},
    "open_gop.mp4": OPEN_GOP,
    "open_gop.ts": OPEN_GOP,
    "open_gop.h264": OPEN_GOP,
    "intra_refresh.mp4": {"g": 10, "x264_params": "intra-refresh=1"},
    "interlaced.mp4": {"g": 10, "x264_params": "interlaced=1"},
    "hevc.mp4": X265,
    "raw.hevc": X265,
    "mjpeg.avi": {"codec": "mjpeg"},
    "raw.mjpeg": {"codec": "mjpeg"},
    "mpeg4.avi": {"codec": "mpeg4", "g": 10, "bf": 2},
    "program.mpg": {"codec": "mpeg2video", "g": 10, "bf": 2},
    "wmv.asf": {"codec": "wmv2", "g": 10},
    "vp9.webm": {"codec": "libvpx-vp9", "g": 10, "deadline": "realtime"},
}


def clip(folder, name="plain.mp4", pictures=PICTURES):
    return write_video(folder / name, pictures, **KINDS[name])


def in_order(path):
    with av.open(str(path), **ANY_METADATA) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def pixels(source, numbers=None):
    return np.stack([frame.rgb() for frame in source.frames(range(source.count) if numbers is None else numbers)])


def invalid(source):
    return [n for n, frame in enumerate(source.frames(range(source.count))) if not frame.valid]


def assert_any_split_agrees(source):
    whole = [(frame.valid, frame.rgb().tobytes()) for frame in source.frames(range(source.count))]
    rng = np.random.default_rng(0)
    sparse = [np.flatnonzero(rng.random(source.count) < share) for share in (0.05, 0.2, 0.6)]
    for numbers in [*(range(n, min(n + 2, source.count)) for n in range(source.count)), *sparse]:
        found = [(frame.valid, frame.rgb().tobytes()) for frame in source.frames(numbers)]
        assert found == [whole[n] for n in numbers], numbers


def remux(path, target, skip=0, shift=0, **options):
    """Copy all but the first `skip` packets, `shift` seconds later."""
    with av.open(str(path)) as old, av.open(str(target), "w", options=options) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in [packet for packet in old.demux() if packet.size][skip:]:
            ticks = round(shift / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + ticks, packet.dts + ticks, stream
            new.mux(packet)
    return target


def packet_of(path, frame):
    with av.open(str(path)) as container:
        packet = sorted((packet for packet in container.demux() if packet.size), key=lambda p: p.pts)[frame]
        return packet.pos, packet.size


def zero(path, start, stop):
    data = bytearray(path.read_bytes())
    data[start:stop] = bytes(stop - start)
    path.write_bytes(data)


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_is_frame_exact(tmp_path, name):
    source = open_footage([clip(tmp_path, name)])
    assert (source.count, source.shape, source.rate) == (60, (48, 64), 25)
    np.testing.assert_array_equal(source.times, np.arange(60) * TICK)
    np.testing.assert_array_equal(pixels(source), in_order(tmp_path / name))
    assert all("no timestamps" in note for note in source.notes)
    assert_any_split_agrees(source)


@pytest.mark.parametrize(
    "name", ["plain.mp4", "plain.mkv", "plain.ts", "raw.h264", "program.mpg", "mjpeg.avi", "raw.mjpeg"]
)
def test_a_late_frame_is_reached_by_seeking(tmp_path, monkeypatch, name):
    source = open_footage([clip(tmp_path, name, moving_pattern(400))])
    read, demux = [], Demuxer._demux
    monkeypatch.setattr(Demuxer, "_demux", lambda demuxer: (read.append(1) or packet for packet in demux(demuxer)))
    assert len(list(source.frames([3, 395]))) == 2
    assert len(read) < 150  # of 400; packets are read a group ahead, to verify them


@pytest.mark.parametrize("name", ["plain.mp4", "plain.ts", "hevc.mp4", "raw.hevc"])
def test_unwanted_disposable_frames_are_not_decoded(tmp_path, monkeypatch, name):
    source = open_footage([clip(tmp_path, name)])
    sent, send = [], _DecodePass._send
    monkeypatch.setattr(_DecodePass, "_send", lambda run, *arguments: sent.append(1) or send(run, *arguments))
    assert len(list(source.frames(range(9, 60, 10)))) == 6
    assert len(sent) < 45


def test_frames_whose_fields_are_separate_packets(tmp_path):
    source = open_footage([write_fields(tmp_path / "fields.h264")])
    assert (source.count, invalid(source)) == (40, [])
    luma = [frame.yuv()[0][:2, 0].tolist() for frame in source.frames(range(40))]
    assert luma == [[20 + 4 * n, 22 + 4 * n] for n in range(40)]
    assert_any_split_agrees(source)


def test_keyframes(tmp_path):
    assert open_footage([clip(tmp_path)]).keyframes.tolist() == [0, 10, 20, 30, 40, 50]
    assert open_footage([clip(tmp_path, "intra_refresh.mp4")]).keyframes.tolist() == [0]


def test_times_come_from_timestamps(tmp_path):
    stamps = np.cumsum([0] + [1, 1, 3] * 13)
    source = open_footage([write_video(tmp_path / "variable.mkv", PICTURES[:40], stamps=stamps)], source_fps=5)
    np.testing.assert_array_equal(source.times, stamps * TICK)
    assert source.notes == ["variable.mkv: it has timestamps, so --source-fps is not used"]


def test_rounded_timestamps_give_the_declared_rate(tmp_path):
    assert open_footage([write_video(tmp_path / "a.mkv", PICTURES, Fraction(30000, 1001))]).rate == 30000 / 1001


def test_lost_frames_are_reported(tmp_path):
    source = open_footage([write_video(tmp_path / "a.mkv", PICTURES[:40], stamps=[*range(20), *range(25, 45)])])
    assert source.notes == ["a.mkv: frames are missing for 0.20 s in all, before frame 20"]


def test_a_raw_stream_takes_its_own_rate_or_the_given_one(tmp_path):
    path = write_video(tmp_path / "a.h264", PICTURES, rate=10)
    assert open_footage([path]).times[-1] == 5_900_000_000
    given = open_footage([path], source_fps=50)
    assert given.times[-1] == 1_180_000_000
    assert "taken as 50 frames a second" in given.notes[0]


def test_timestamps_that_wrap(tmp_path):
    source = open_footage([remux(clip(tmp_path), tmp_path / "wrap.ts", shift=2**33 // 90000 - 1)])
    np.testing.assert_array_equal(source.times, np.arange(60) * TICK)
    assert_any_split_agrees(source)


def test_timestamps_that_start_again(tmp_path):
    halves = [clip(tmp_path, "plain.ts", half).read_bytes() for half in (PICTURES[:30], PICTURES[30:])]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(halves))
    source = open_footage([path])
    np.testing.assert_array_equal(source.times, np.arange(60) * TICK)
    np.testing.assert_array_equal(pixels(source), in_order(path))
    assert source.notes == ["joined.ts: timestamps start again at frame 30; time carries on from the frame before"]
    assert_any_split_agrees(source)


def test_an_edit_list_hides_frames(tmp_path):
    source = open_footage([remux(clip(tmp_path), tmp_path / "edited.mp4", shift=Fraction(-6, 25))])
    np.testing.assert_array_equal(pixels(source), in_order(tmp_path / "plain.mp4")[6:])
    assert source.notes == []
    assert_any_split_agrees(source)


@pytest.mark.parametrize("name", ["plain.ts", "open_gop.ts"])
def test_a_start_between_keyframes(tmp_path, name):
    source = open_footage([remux(clip(tmp_path, name), tmp_path / "late.ts", skip=3)])
    np.testing.assert_array_equal(pixels(source), in_order(tmp_path / name)[10:])
    assert "starts between keyframes" in source.notes[0]
    assert_any_split_agrees(source)


def test_a_change_of_size_is_scaled_and_reported(tmp_path):
    large = PICTURES[20:40].repeat(2, axis=1).repeat(2, axis=2)
    pieces = [clip(tmp_path, "plain.ts", piece).read_bytes() for piece in (PICTURES[:20], large, PICTURES[40:])]
    (path := tmp_path / "sizes.ts").write_bytes(b"".join(pieces))
    source = open_footage([path])
    assert "changed to 128x96 by frame 20" in source.notes[0]
    assert np.abs(pixels(source).astype(int) - PICTURES).mean() < 8  # coding alone leaves about 5
    assert next(source.frames([25])).yuv()[0].shape == (48, 64)
    assert_any_split_agrees(source)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotation_is_applied(tmp_path, turns):
    stored = next(open_footage([write_video(tmp_path / "a.mp4", PICTURES[:3])]).frames([1]))
    source = open_footage([write_video(tmp_path / "b.mp4", PICTURES[:3], rotation=90 * turns)])
    frame = next(source.frames([1]))
    assert source.shape == frame.rgb().shape[:2]
    for found, plane in zip((frame.rgb(), *frame.yuv()), (stored.rgb(), *stored.yuv()), strict=True):
        np.testing.assert_array_equal(found, np.rot90(plane, turns))


@pytest.mark.parametrize(
    ("codec", "layout"),
    [("ffv1", "yuv420p"), ("ffv1", "yuv420p10le"), ("ffv1", "gray16le"), ("ffv1", "bgr0"), ("mjpeg", "yuvj420p")],
)
@pytest.mark.parametrize(("grey", "luma"), [(0, 16), (128, 126), (255, 235)])
def test_depth_range_and_odd_sizes(tmp_path, codec, layout, grey, luma):
    path = write_video(tmp_path / "a.mkv", np.full((2, 49, 65, 3), grey, np.uint8), codec=codec, pix_fmt=layout)
    frame = next(open_footage([path]).frames([1]))
    y, u, v = frame.yuv()
    assert (frame.rgb().shape, y.shape, u.shape, v.shape) == ((49, 65, 3), (49, 65), (25, 33), (25, 33))
    for found, expected in ((frame.rgb(), grey), (y, luma), (u, 128), (v, 128)):
        np.testing.assert_allclose(found, expected, atol=2)  # two conversions, each rounded


@pytest.mark.parametrize(("tags", "red"), [({}, 179), ({"colorspace": "bt709"}, 187), ({"color_range": "pc"}, 171)])
def test_matrix_and_range_follow_the_tags(tmp_path, tags, red):
    planes = np.repeat(np.array([126, 128, 160], np.uint8), [48 * 64, 24 * 32, 24 * 32]).reshape(-1, 64)
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, options=tags, width=64, height=48)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")) + stream.encode())
    assert abs(int(next(open_footage([tmp_path / "a.mkv"]).frames([0])).rgb()[9, 9, 0]) - red) <= 2  # fixed point


def test_ordinary_planes_are_read_only_views(tmp_path):
    frame = next(open_footage([clip(tmp_path)]).frames([7]))
    for one, again in zip(frame.yuv(), frame.yuv(), strict=True):
        assert np.shares_memory(one, again)
        assert not one.flags.writeable


def test_metadata_that_is_not_utf8(tmp_path):
    path = clip(tmp_path, "plain.avi")
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9\xff\xfe\xe9"))
    assert open_footage([path]).count == 60


@pytest.mark.parametrize(
    ("name", "last"), [("plain.mp4", 39), ("open_gop.mp4", 39), ("hevc.mp4", 39), ("mjpeg.avi", 30)]
)
def test_damage_lasts_until_the_next_keyframe(tmp_path, name, last):
    path = clip(tmp_path, name)
    clean = in_order(path)
    start, size = packet_of(path, 30)
    zero(path, start, start + size)
    source = open_footage([path])
    lost = invalid(source)
    assert lost == list(range(lost[0], last + 1))
    assert 25 < lost[0] <= 30  # in an open GOP, the frames just before a key depend on it
    np.testing.assert_array_equal(np.delete(pixels(source), lost, 0), np.delete(clean, lost, 0))
    assert_any_split_agrees(source)


@pytest.mark.parametrize("frame", range(31, 36))
def test_concealed_damage_never_reaches_a_valid_frame(tmp_path, frame):
    path = write_video(tmp_path / "a.mp4", PICTURES[:45], crf=10, **X264)
    clean = in_order(path)
    start, size = packet_of(path, frame)
    zero(path, start + 16, start + size)
    source = open_footage([path])
    lost = invalid(source)
    assert frame in lost
    assert set(lost) <= set(range(31, 40))
    np.testing.assert_array_equal(np.delete(pixels(source), lost, 0), np.delete(clean, lost, 0))
    assert_any_split_agrees(source)


@pytest.mark.parametrize("name", ["plain.mp4", "plain.mkv", "mjpeg.avi"])
def test_a_file_cut_short_gives_what_is_left_and_says_so(tmp_path, name):
    path = clip(tmp_path, name)
    if name == "plain.mp4":
        path = remux(path, tmp_path / "index_first.mp4", movflags="faststart")
    clean = in_order(path)
    path.write_bytes(path.read_bytes()[: packet_of(path, 30)[0] + 50])
    source = open_footage([path])
    np.testing.assert_array_equal(pixels(source), clean[:30])
    assert "cut short" in next(iter(source.faults.values()))


def test_a_file_that_shrinks_or_vanishes_is_an_error(tmp_path):
    source = open_footage([path := clip(tmp_path, "plain.ts")])
    path.write_bytes(path.read_bytes()[:9400])
    with pytest.raises(TensorbgError, match="has shrunk"):
        pixels(source)
    path.unlink()
    with pytest.raises(TensorbgError, match=r"cannot read .*plain\.ts"):
        pixels(source)


def test_a_source_is_small_and_works_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("long.mp4", np.tile(PICTURES[:, :16, :16], (40, 1, 1, 1)), preset="veryfast")
    source = open_footage(["long.mp4"])
    expected, _ = pixels(source, [2000]), source.times
    monkeypatch.chdir("/")
    assert len(pickle.dumps(source)) < 2 * source.count
    np.testing.assert_array_equal(pixels(pickle.loads(pickle.dumps(source)), [2000]), expected)


def test_threads_share_a_source(tmp_path):
    source = open_footage([path := clip(tmp_path)])
    with ThreadPoolExecutor(4) as pool:
        pieces = list(pool.map(lambda start: pixels(source, range(start, start + 5)), range(0, 60, 5)))
    np.testing.assert_array_equal(np.concatenate(pieces), in_order(path))


def test_importing_leaves_the_store_libraries_alone():
    code = "import sys, tensorbg_storage.footage; print({'zarr', 'xarray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("numbers", [range(5), range(25, 30), range(60)])
def test_a_decoder_is_freed_as_soon_as_reading_ends(tmp_path, numbers):
    source = open_footage([write_video(tmp_path / "clip.mp4", PICTURES, **X264)])
    gc.collect()
    gc.disable()
    try:
        before = sum(type(thing) is Demuxer for thing in gc.get_objects())
        assert len(list(source.frames(numbers))) == len(numbers)
        assert sum(type(thing) is Demuxer for thing in gc.get_objects()) == before
    finally:
        gc.enable()
