"""What pictures made from a store must hide, and what they must keep of their source."""

from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import tensorbg
from clips import write_video
from tensorbg.cli import main
from tensorbg.render.excerpts import ExcerptArchive
from tensorbg.render.preview import preview
from tensorbg_core.errors import TransientError
from tensorbg_core.settings import Settings
from tensorbg_storage.footage import Clock
from tensorbg_storage.footage.archive import index
from tensorbg_storage.footage.video import writing
from tensorbg_storage.store.playback import Playback, SourceGone
from tensorbg_storage.store.store import Store

WINDOW, INSIDE = "41,29,59,43", np.s_[29:43, 41:59]  # Its odd edges cut through samples of chroma.
COLOUR = 200, 60, 40
BT709, LIMITED, FULL = 1, 1, 2


def scene(count=40, visit=range(10, 26)):
    frames = np.full((count, 48, 64, 3), COLOUR, np.uint8)
    for step, number in enumerate(visit):
        frames[number, 2:14, step : step + 12] = 250
    return frames


def command(*arguments):
    main(list(map(str, arguments)))


def decoded(path):
    with av.open(str(path)) as container:
        return np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)], int)


def probed(path):
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        return (
            stream.sample_aspect_ratio,
            stream.colorspace,
            stream.color_primaries,
            stream.color_trc,
            stream.color_range,
        )


def write_anamorphic(path, frames, color_range):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", rate=10, width=64, height=48, options={"qp": "0"})
        encoder = stream.codec_context
        encoder.colorspace = encoder.color_primaries = encoder.color_trc = BT709
        encoder.sample_aspect_ratio, encoder.color_range = Fraction(16, 11), color_range
        for rgb in frames:
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            planes = frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range=color_range)
            container.mux(stream.encode(planes))
        container.mux(stream.encode())
    return path


def run(video, **options):
    tensorbg.run(video, video.with_suffix(".zarr"), workers=1, tensor_every=0, **options)
    return video.with_suffix(".zarr")


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "bgr0"])
def test_nothing_of_an_ignored_region_reaches_a_picture(tmp_path, pix_fmt):
    made = []
    for name, secret in ("a", (0, 0, 255)), ("b", (0, 255, 0)):
        frames = scene()
        frames[:, *INSIDE] = secret
        video = write_video(tmp_path / f"{name}.mkv", frames, 10, "ffv1", pix_fmt=pix_fmt)
        store, folder = run(video, ignore={"window": WINDOW}), tmp_path / name
        command("clips", store, "-o", folder)
        command("clips", store, "-o", folder, "--best-frame")
        command("render", store, "-o", folder / "overlay.mkv")
        command("preview", video, "--at", 1, "--ignore", f"window={WINDOW}", "-o", folder / "preview.jpg")
        [frame] = Playback(Store.open(store)).frames(np.array([15]))
        files = sorted(folder.glob("[!.]*"), key=lambda path: path.suffix)
        assert len(files) == 4 and abs(frame.rgb()[40, 10] - np.array(COLOUR)).max() < 5
        made.append([frame.rgb(), *frame.yuv(), *map(decoded, files)])
    for one, other in zip(*made, strict=True):
        np.testing.assert_array_equal(one, other)


def test_clips_blank_what_the_command_ignores_and_replace_those_that_showed_it(tmp_path):
    store = run(write_video(tmp_path / "a.mkv", scene(), 10, "ffv1", pix_fmt="bgr0"))
    for options, colour in ([], COLOUR), (["--ignore", f"window={WINDOW}"], 128):
        command("clips", store, "-o", tmp_path / "clips", *options)
        [clip] = tmp_path.glob("clips/*.mp4")
        assert abs(decoded(clip)[:, *INSIDE] - colour).max() < 8


def test_pictures_of_earlier_days_blank_what_the_latest_run_ignores(tmp_path):
    for day, ignore in ("2026-03-01", {}), ("2026-03-02", {"window": WINDOW}):
        video = write_video(tmp_path / f"{day}_12-00-00.mkv", scene(), 10, "ffv1", pix_fmt="bgr0")
        tensorbg.run(video, tmp_path / f"gate/{day}.zarr", workers=1, tensor_every=0, ignore=ignore)
    command("clips", tmp_path / "gate", "--until", "2026-03-01", "-o", tmp_path / "shown")
    command("render", tmp_path / "gate", "--until", "2026-03-01", "-o", tmp_path / "shown/overlay.mp4")
    assert [abs(decoded(path)[:, *INSIDE] - 128).max() < 8 for path in tmp_path.glob("shown/*.mp4")] == [True, True]


def test_preview_does_not_look_for_motion_in_an_ignored_region(tmp_path):
    frames = scene(200, range(150, 166))
    frames[20:40, 24:, 30:] = 255  # larger than the visitor
    video = write_video(tmp_path / "a.mkv", frames, 10, "ffv1", pix_fmt="bgr0")
    settings = Settings.parse({"ignore": {"screen": "30,24 64,24 64,48 30,48"}, "tensor_every": 0})
    moments = preview(ExcerptArchive([video], Clock(), None), [settings], None, {})
    assert moments[1].masks[0].sum() > 100


@pytest.mark.parametrize(("source_range", "suffix"), [(LIMITED, ".mp4"), (FULL, ".mkv")])
def test_videos_keep_the_shape_and_colours_of_their_source(tmp_path, source_range, suffix):
    plain = write_video(tmp_path / "plain.mkv", scene(), 10, "ffv1", pix_fmt="bgr0")
    video = write_anamorphic(tmp_path / "wide.mp4", scene(), source_range)
    store = run(video)
    command("render", store, "-o", tmp_path / f"overlay{suffix}")
    command("clips", store, "-o", tmp_path / "clips")
    for path in tmp_path / f"overlay{suffix}", next(tmp_path.glob("clips/*.mp4")):
        assert probed(path) == (Fraction(16, 11), BT709, BT709, BT709, LIMITED)
        assert abs(decoded(path)[0, 40, 50] - COLOUR).max() < 6  # The wrong matrix or range is off by 12 or more.
    for source in plain, video:
        command("preview", source, "--at", 1, "--sensitivity", 1, "-o", source.with_suffix(".png"))
    with Image.open(tmp_path / "plain.png") as square, Image.open(tmp_path / "wide.png") as wide:
        assert square.height - wide.height == 3 * (480 - 480 * 11 // 16)


def test_frames_of_another_colour_matrix_are_converted_to_that_of_the_first(tmp_path):
    def flat(values, matrix):
        planes = tuple(np.full((size, size), value, np.uint8) for size, value in zip((16, 8, 8), values, strict=True))
        return writing.OutputFrame(planes, 10**8, writing.Display(matrix=matrix))

    red = [flat((63, 102, 240), BT709), flat((81, 90, 240), writing.BT601)]
    writing.write_video(tmp_path / "a.mp4", red, 10, crf=1, tags={})
    assert abs(decoded(tmp_path / "a.mp4") - (255, 0, 0)).max() < 8


def test_footage_that_cannot_be_read_is_not_said_to_have_changed(tmp_path, monkeypatch):
    def fail(path, *_):
        raise TransientError(f"cannot read {path}: Input/output error")

    store = Store.open(run(write_video(tmp_path / "a.mkv", scene(), 10, "ffv1", pix_fmt="bgr0")))
    monkeypatch.setattr(index.Index, "known", lambda *_: [])
    monkeypatch.setattr(index, "index_video", fail)
    with pytest.raises(SourceGone, match="Input/output error"):
        Playback(store).part(0)
