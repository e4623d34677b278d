"""Folders of images, single images and arrays."""

import struct

import av
import cv2
import numpy as np
import pytest

from clips import moving_pattern, write_images
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage import ArrayFootage, open_footage, read_grey, write_image

PICTURES = moving_pattern(12, (25, 33))
GREYS = np.arange(256, dtype=np.uint8).reshape(16, 16)


def pixels(source):
    return np.stack([frame.rgb() for frame in source.frames(range(source.count))])


def save(path, frame):
    """Write a frame in its own pixel format."""
    encoder = av.CodecContext.create(path.suffix[1:], "w")
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, frame.format.name
    path.write_bytes(b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None))))
    return path


@pytest.mark.parametrize("pattern", ["in{:06d}.png", "{}.PNG", "cam2 {}.bmp", "{}_left.tif", "2026_{}.png"])
def test_numbered_images(tmp_path, pattern):
    source = open_footage([write_images(tmp_path, PICTURES, pattern)])
    np.testing.assert_array_equal(pixels(source), PICTURES)
    np.testing.assert_array_equal(source.times, np.arange(12) * 40_000_000)
    assert len(source.notes) == 1
    assert "taken as 25 frames a second" in source.notes[0]


def test_jpeg_at_a_given_rate(tmp_path):
    source = open_footage([write_images(tmp_path, PICTURES, "{}.jpg")], source_fps=2)
    assert np.abs(pixels(source).astype(int) - PICTURES).mean() < 4  # JPEG smooths noise of ±4
    assert (source.rate, source.times[-1], source.notes) == (2, 5_500_000_000, [])


def test_strays_holes_damage_and_other_sizes_are_reported(tmp_path):
    write_images(tmp_path, PICTURES, "{}.png")
    for name in ("._1.png", "Thumbs.db", "cover.png", "1.png"):
        (tmp_path / name).write_bytes(b"junk")
    (tmp_path / "5.png").unlink()
    write_image(tmp_path / "7.png", PICTURES[0, :10, :10])
    source = open_footage([tmp_path], source_fps=25)
    assert [frame.valid for frame in source.frames(range(11))] == [False] + [True] * 10
    assert pixels(source).shape == (11, 25, 33, 3)
    parts = ["missing after 4.png", "skipped cover.png, Thumbs.db", "33x25, first 7.png"]
    assert all(part in note for part, note in zip(parts, source.notes, strict=True))
    assert "not valid, first 1.png" in source.faults[str(tmp_path)]


@pytest.mark.parametrize(
    "patterns", [("in{}.png", "gt{}.png"), ("{}.png", "{}.jpg"), ("{}.png", "0{}.png"), ("cam1_{}.png", "cam2_{}.png")]
)
def test_ambiguous_numbering(tmp_path, patterns):
    for pattern in patterns:
        write_images(tmp_path, PICTURES[:3], pattern)
    with pytest.raises(TensorbgError, match="ambiguous"):
        open_footage([tmp_path])


def test_clock_times_in_names_are_an_order(tmp_path):
    for name, picture in zip(["12-00-58", "12-00-59", "12-01-00"], PICTURES, strict=False):
        write_image(tmp_path / f"2026-03-01_{name}.png", picture)
    np.testing.assert_array_equal(pixels(open_footage([tmp_path])), PICTURES[:3])


@pytest.mark.parametrize("layout", ["gray16be", "rgb48be", "rgba"])
def test_depth_and_alpha(tmp_path, layout):
    rgb, wide = np.dstack([GREYS] * 3), np.uint16(257)
    stored = {"gray16be": GREYS * wide, "rgb48be": rgb * wide, "rgba": np.dstack([rgb, GREYS.T])}[layout]
    save(tmp_path / "1.png", av.VideoFrame.from_ndarray(stored, layout))
    np.testing.assert_allclose(pixels(open_footage([tmp_path]))[0], rgb, atol=1)  # 16 bits are rounded to 8


def test_an_image_past_8k_is_refused(tmp_path):
    path = write_images(tmp_path, PICTURES[:2]) / "in000002.png"
    path.write_bytes(path.read_bytes().replace(struct.pack(">II", 33, 25), struct.pack(">II", 20000, 10000)))
    with pytest.raises(TensorbgError, match=r"in000002\.png has frames of 20000x10000"):
        open_footage([tmp_path])


@pytest.mark.parametrize("kind", ["png", "bmp"])
def test_read_grey_is_exact(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    for stored in (GREYS, np.dstack([GREYS] * 3)):
        write_image(path, stored)
        np.testing.assert_array_equal(read_grey(path), GREYS)
    palette = np.array([[255, grey, grey, grey] for grey in range(255, -1, -1)], np.uint8)
    np.testing.assert_array_equal(read_grey(save(path, av.VideoFrame.from_ndarray((GREYS, palette), "pal8"))), ~GREYS)
    bits = av.VideoFrame(16, 16, "monob")
    bits.planes[0].update(b"\xf0" * bits.planes[0].buffer_size)
    np.testing.assert_array_equal(read_grey(save(path, bits)), np.where(GREYS % 8 < 4, 255, 0))


def test_single_image_errors(tmp_path):
    (tmp_path / "bad.png").write_text("words")
    with pytest.raises(TensorbgError, match=r"bad\.png is damaged"):
        read_grey(tmp_path / "bad.png")
    with pytest.raises(TensorbgError, match="cannot read"):
        read_grey(tmp_path / "gone.png")
    for name in ("a.doc", "gone/a.png"):
        with pytest.raises(TensorbgError, match="cannot write"):
            write_image(tmp_path / name, GREYS)


@pytest.mark.parametrize("pictures", [PICTURES, PICTURES[:, :24, :32, ::-1], PICTURES[..., 0], PICTURES[:, :1, :1]])
def test_an_array_equals_a_png_folder(tmp_path, pictures):
    array, folder = ArrayFootage(pictures), open_footage([write_images(tmp_path, pictures)])
    assert (array.count, array.shape, array.rate) == (folder.count, folder.shape, folder.rate)
    np.testing.assert_array_equal(array.times, folder.times)
    for one, other in zip(array.frames(range(12)), folder.frames(range(12)), strict=True):
        for found, expected in zip((one.rgb(), *one.yuv()), (other.rgb(), *other.yuv()), strict=True):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (GREYS, r"shape \(16, 16\)"),
        (np.zeros((2, 8, 8, 4), np.uint8), "shape"),
        (PICTURES[:0], "shape"),
        (PICTURES / 255, "dtype float64"),
        ([GREYS, GREYS[:4]], "differ in shape"),
    ],
)
def test_other_arrays_are_refused(frames, cause):
    with pytest.raises(TensorbgError, match=cause):
        ArrayFootage(frames)


def test_jpeg_images_have_the_colours_that_libjpeg_gives(tmp_path):
    for number in (1, 2):
        cv2.imwrite(str(tmp_path / f"{number}.jpg"), moving_pattern(1)[0])
    found = pixels(open_footage([tmp_path]))[0].astype(int)
    assert np.abs(found - cv2.imread(str(tmp_path / "1.jpg"))[..., ::-1]).max() <= 3  # their transforms round otherwise
