"""Lists and folders, and refusals."""

import os
import wave

import numpy as np
import pytest

from clips import moving_pattern, write_images, write_video
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage import open_footage

PICTURES = moving_pattern(30)


def lossless(path, pictures):
    return write_video(path, pictures, codec="ffv1", pix_fmt="bgr0", format="matroska")


def pixels(source):
    return np.stack([frame.rgb() for frame in source.frames(range(source.count))])


def refusal(*inputs, **options):
    with pytest.raises(TensorbgError) as caught:
        open_footage(inputs, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_a_folder_is_one_timeline_in_natural_order(tmp_path):
    for name, piece in zip(["clip2.mkv", "Clip9.MKV", "clip10.dvr"], np.split(PICTURES, 3), strict=True):
        lossless(tmp_path / name, piece)
    write_images(tmp_path, PICTURES[:3], "thumbnail{}.jpg")
    (tmp_path / "clip5.mkv").touch()
    (tmp_path / ".hidden.mkv").touch()
    source = open_footage([tmp_path])
    np.testing.assert_array_equal(pixels(source), PICTURES)
    np.testing.assert_array_equal(source.times, np.arange(30) * 40_000_000)
    assert source.faults == {str(tmp_path / "clip5.mkv"): f"{tmp_path / 'clip5.mkv'} is empty"}
    assert "skipped thumbnail1.jpg" in source.notes[0]


def test_a_list_keeps_its_order_and_the_first_size(tmp_path):
    paths = [lossless(tmp_path / "b.mkv", PICTURES[:5]), lossless(tmp_path / "a.mkv", PICTURES[5:, :24, :32])]
    source = open_footage(paths)
    assert pixels(source).shape == PICTURES.shape
    np.testing.assert_array_equal(pixels(source)[:5], PICTURES[:5])
    assert source.notes == ["a.mkv: frames of 32x24 are scaled to 64x48"]


@pytest.mark.parametrize("name", ["a b [1].mkv", "cam:12:00.mkv", "дверь 門.mkv", "100%d.mkv", "~a.mkv"])
def test_unusual_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    lossless(tmp_path / name, PICTURES[:2])
    np.testing.assert_array_equal(pixels(open_footage([name])), PICTURES[:2])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mp4", b"", "is empty"),
        ("a.mp4", b"words\n" * 500, "not a video"),
        ("a.txt", b"words\n" * 500, "not a video"),
        ("a.h264", b"words\n" * 500, "not a video"),
        ("a.png", b"words", "single image"),
        ("a.mp4", b"ffconcat version 1.0\nfile real.ts\n", "playlist"),
        ("a.m3u8", b"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nreal.ts\n#EXT-X-ENDLIST\n", "playlist"),
        ("a.y4m", b"YUV4MPEG2 W12000 H9000 F25:1 C420\nFRAME\n", "8K"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_not_video(tmp_path, name, content, cause):
    write_video(tmp_path / "real.ts", PICTURES[:3])  # the playlists would play if they were followed
    (tmp_path / name).write_bytes(content)
    message = refusal(tmp_path / name)
    assert name in message
    assert cause in message


def test_a_frame_past_8k_in_a_coded_stream(tmp_path):
    path = write_video(tmp_path / "a.avi", PICTURES[:1], codec="mjpeg")
    size = b"\x08\x00\x30\x00\x40"  # precision, height and width in the JPEG frame header
    assert size in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(size, b"\x08\x30\x00\x40\x00"))
    assert "8K" in refusal(path)


def test_sound_alone(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    assert "sound but no video" in refusal(tmp_path / "a.wav")


def test_a_missing_index(tmp_path):
    path = write_video(tmp_path / "a.mp4", PICTURES)
    path.write_bytes(path.read_bytes().partition(b"moov")[0][:-4])
    assert "a.mp4 has no usable index" in refusal(path)


def test_paths_that_hold_no_footage(tmp_path):
    assert "no input" in refusal()
    assert "gone.mp4 does not exist" in refusal(tmp_path / "gone.mp4")
    assert "holds no video and no numbered images" in refusal(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert "is a pipe" in refusal(tmp_path / "pipe")
    write_images(tmp_path / "input", PICTURES[:2])
    write_images(tmp_path, PICTURES[:1], "ROI.bmp")
    assert str(tmp_path / "input") in refusal(tmp_path)


@pytest.mark.parametrize("rate", [0, -1, float("nan"), float("inf")])
def test_impossible_rates(tmp_path, rate):
    assert "--source-fps" in refusal(tmp_path, source_fps=rate)


def test_frame_numbers_are_checked(tmp_path):
    source = open_footage([lossless(tmp_path / "a.mkv", PICTURES[:3])])
    assert list(source.frames([])) == []
    with pytest.raises(ValueError, match="rise"):
        list(source.frames([1, 1]))
    with pytest.raises(IndexError):
        list(source.frames([3]))
