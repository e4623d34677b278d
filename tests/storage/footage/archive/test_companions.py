"""Which of the files that a recorder leaves are the footage."""

import struct

import pytest
from PIL import Image

from archives import FRAMES
from recorders import after, film, photograph, read, starts

TIMES = 0, 1231, 3422


def named(template, seconds, number):
    return template.format(t=f"{after(seconds):%Y%m%d_%H%M%S}", run=f"{after(seconds):%Y%m%d%H%M%S}", n=number)


@pytest.mark.parametrize(
    ("video", "companion"),
    [
        ("{t}.mkv", "{t}.gif"),
        ("{t}.mkv", "{t}_small.mkv"),
        ("{t}_1080p.mkv", "{t}_360p.mkv"),
        ("{t}_hd.mkv", "{t}_sd.mkv"),
        ("{n:02}-{run}.mkv", "{n:02}-{run}m.mkv"),
        ("Rec_{t}_411_M.mkv", "Rec_{t}_411_S.mkv"),
        ("VID_{t}_00_{n:03}.mkv", "LRV_{t}_11_{n:03}.mkv"),
        ("{t}_0_rotating_.mkv", "{t}_2_rotating_.mkv"),
        ("GRMN{n:04}.MP4", "GRMN{n:04}.GLV"),
        ("M4ROOT/CLIP/C{n:04}.MP4", "M4ROOT/SUB/C{n:04}S03.MP4"),
    ],
)
def test_a_small_copy_of_a_video_is_left_out_and_named(tmp_path, video, companion):
    for n, seconds in enumerate(TIMES, 1):
        film(tmp_path / named(video, seconds, n), 20 * n, 3, after(seconds))
        film(tmp_path / named(companion, seconds, n), 100 + 20 * n, 2, after(seconds))
    source = read(tmp_path)
    assert (starts(source), source.count, source.faults) == (list(TIMES), 9, {})
    assert "sub-streams or proxies" in source.notes[0]


def test_a_mark_means_nothing_without_its_original(tmp_path):
    for n, side in enumerate("ns"):
        film(tmp_path / named(f"{{t}}_{side}.mkv", TIMES[n], n), 20 * n, 3)
    assert starts(read(tmp_path)) == list(TIMES[:2])


@pytest.mark.parametrize(
    ("image", "companion"),
    [
        ("{t}.jpg", "{t}_small.jpg"),
        ("{t}.jpg", "tn_{t}.jpg"),
        ("{t}.jpg", "{t}.jpg.th.jpg"),
        ("{n:02}-{run}-01.jpg", "{n:02}-{run}-01m.jpg"),
        ("event{n}_cam1_{t}.jpg", "lastsnap.jpg"),
        ("{n}-1-{run}.jpg", "lastsnap.jpg"),
    ],
)
def test_each_photograph_is_one_frame_without_its_thumbnail(tmp_path, image, companion):
    for n, seconds in enumerate(TIMES, 1):
        photograph(tmp_path / named(image, seconds, n), n)
        photograph(tmp_path / named(companion, seconds, n), 10 + n)
    source = read(tmp_path)
    assert ([time / 1e9 for time in source.times], source.faults) == ([after(s).timestamp() for s in TIMES], {})


def test_reconyx_keeps_the_time_in_its_makers_note(tmp_path):
    for n, seconds in enumerate(TIMES):
        t, tags = after(seconds), Image.Exif()
        words = 0xF101, *[0] * 10, t.second, t.minute, t.hour, t.month, t.day, t.year
        tags.get_ifd(0x8769)[0x927C] = struct.pack("<17H", *words)
        Image.fromarray(FRAMES[n]).save(tmp_path / f"RCNX{n:04}.JPG", exif=tags)
    assert [time / 1e9 for time in read(tmp_path).times] == [after(seconds).timestamp() for seconds in TIMES]
