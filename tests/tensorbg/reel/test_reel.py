import shutil
from itertools import combinations

import av
import numpy as np
import pytest
from scipy import ndimage

import tensorbg
from clips import write_video
from stores_with_footage import store_of
from tensorbg.cli import main
from tensorbg.reel.placing import length_of, place

RATE, SHAPE, SIZE, COUNT = 5, (90, 160), (14, 8), 12
# Every passer-by has a colour of its own, far from the grey of the scene and of the captions.
COLOURS = np.array(
    [(r, g, b) for r in (10, 128, 245) for g in (10, 128, 245) for b in (10, 245) if r + b == 255 or g + b == 255]
)
COLOURS = np.vstack([COLOURS, [(128, 128, 245), (128, 128, 10)]])[:COUNT]


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """A recording for each passer-by, five minutes apart. They take turns at going left and right, on two paths."""
    root, all_masks = tmp_path_factory.mktemp("street"), []
    (root / "in").mkdir()
    for number, colour in enumerate(COLOURS):
        masks = np.zeros((30, *SHAPE), bool)
        for step, left in enumerate(range(0, 153, 8)[:: 1 if number % 2 else -1]):
            masks[5 + step, 25 + 35 * (number % 3 == 0) :, left : left + SIZE[1]][: SIZE[0]] = True
        frames = np.where(masks[..., None], colour, 110).astype(np.uint8)
        write_video(root / f"in/20260301_12{5 * number:02}00.mkv", frames, RATE, "ffv1", pix_fmt="bgr0")
        all_masks.append(masks)
    store_of(root / "in", root / "street.zarr", np.concatenate(all_masks))
    return root


def frames_of(path):
    with av.open(str(path)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def test_each_passer_by_is_shown_whole_under_a_caption_and_several_at_once(street, tmp_path):
    contents = tensorbg.make_reel(tensorbg.open_results(street / "street.zarr"), tmp_path / "reel.mp4")
    frames = frames_of(tmp_path / "reel.mp4")
    assert len(contents) == COUNT and frames[-1][0] < 4 * COUNT / 2  # Each takes 4 s to pass.
    assert contents.start_time.dt.strftime("%H:%M:%S").tolist() == [f"12:{5 * n:02}:01" for n in range(COUNT)]
    for row, colour in zip(contents.itertuples(), COLOURS, strict=True):
        lefts = []
        for picture in [picture for time, picture in frames if row.reel_start - 0.01 < time < row.reel_end - 0.01][::4]:
            own = ndimage.binary_erosion(np.abs(picture[::2, ::2] - colour).max(axis=2) < 45)  # It is enlarged twice.
            rows, columns = np.nonzero(own)
            assert own.sum() >= 0.8 * (SIZE[0] - 2) * (SIZE[1] - 2)
            above = picture[2 * rows.min() - 20 : 2 * rows.min() - 5, 2 * columns.min() : 2 * columns.max()]
            assert above.max(axis=2).min() < 40 and above.min(axis=2).max() > 150
            lefts.append(columns.min())
        assert np.ptp(lefts) > 110


def test_a_plain_reel_has_the_events_in_turn(street, tmp_path, capsys):
    main(["reel", str(street / "street.zarr"), "--plain", "--until=2026-03-01 12:12", "-o", str(tmp_path / "a.mp4")])
    assert "3 events in 11." in capsys.readouterr().out
    shown = [
        [n for n, colour in enumerate(COLOURS[:3]) if (np.abs(picture[::2, ::2] - colour).max(axis=2) < 45).sum() > 50]
        for _, picture in frames_of(tmp_path / "a.mp4")[::5]
    ]
    assert shown == sorted(shown) and {tuple(each) for each in shown} == {(0,), (1,), (2,)}


def test_a_region_that_is_ignored_is_blanked_and_lost_footage_is_told(street, tmp_path, caplog):
    results = tensorbg.open_results(street / "street.zarr", until="2026-03-01 12:07")
    shutil.move(street / "in/20260301_120000.mkv", tmp_path)
    try:
        contents = tensorbg.make_reel(results, tmp_path / "a.mp4", ignore="60,0,100,90")
        with pytest.raises(tensorbg.TensorbgError, match="is gone"):
            tensorbg.make_reel(results.select(until="2026-03-01 12:01"), tmp_path / "b.mp4")
    finally:
        shutil.move(tmp_path / "20260301_120000.mkv", street / "in")
    assert contents.reel_start.isna().tolist() == [True, False] and "lacks 1 of 2" in caplog.text
    assert all(np.ptp(picture[:, 124:196], axis=2).max() < 20 for _, picture in frames_of(tmp_path / "a.mp4"))
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]


def test_nothing_is_written_for_an_empty_range_or_over_another_file(street, tmp_path):
    results = tensorbg.open_results(street / "street.zarr")
    assert tensorbg.make_reel(results.select(since="2026-03-02"), tmp_path / "a.mp4").empty
    for output, options, told in [
        (street / "in/20260301_120000.mkv", {"overwrite": True}, "is an input"),
        (tmp_path / "a.mp4", {"speed": 0}, "speed=0"),
        (tmp_path / "a.mp4", {"pad": 2}, "add --plain"),
    ]:
        with pytest.raises(tensorbg.TensorbgError, match=told):
            tensorbg.make_reel(results, output, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(3))
def test_no_two_tubes_share_a_pixel_in_any_frame(seed):
    random = np.random.default_rng(seed)
    corners = [np.linspace(*random.integers(0, 50, (2, 2)), random.integers(1, 30)).astype(int) for _ in range(15)]
    tubes = [np.hstack([each, each + random.integers(3, 20, 2)]) for each in corners]
    starts = place(tubes)
    volumes = np.zeros((len(tubes), length_of(tubes, starts), 70, 70), bool)
    for volume, tube, start in zip(volumes, tubes, starts, strict=True):
        for frame, (left, top, right, bottom) in enumerate(tube, start):
            volume[frame, top:bottom, left:right] = True
    assert not any((one & other).any() for one, other in combinations(volumes, 2))
    assert volumes.shape[1] < sum(map(len, tubes)) / 2
