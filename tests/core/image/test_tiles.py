import numpy as np
import pytest

from tensorbg_core.image.tiles import Box, split


def test_boxes_by_hand():
    box = Box(2, 3, 7, 11)
    assert (box.shape, box.area, box.slices) == ((5, 8), 40, np.s_[2:7, 3:11])
    assert box.grown(3) == (-1, 0, 10, 14)
    assert box.grown(3).clipped(Box.whole((9, 20))) == (0, 0, 9, 14)
    assert box.within(Box(1, 1, 30, 30)) == (1, 2, 6, 10)


@pytest.mark.parametrize("box", [Box(20, 20, 25, 25), Box(-9, -9, -2, -2), Box(0, 10, 5, 15)])
def test_a_box_outside_the_limit_is_clipped_to_nothing(box):
    assert box.clipped(Box.whole((10, 10))).area == 0


@pytest.mark.parametrize("stride", [1, 2, 3, 7])
def test_sampling_keeps_the_grid_points_in_the_box(stride):
    for start in range(15):
        for stop in range(start, 15):
            points = Box(start, 0, stop, 1).sampled(stride)
            expected = [y for y in range(start, stop) if y % stride == 0]
            assert [i * stride for i in range(points.top, points.bottom)] == expected


@pytest.mark.parametrize("tile", [(1, 1), (4, 5), (13, 20), (5, 100)], ids=str)
@pytest.mark.parametrize("stride", [1, 3])
def test_tiles_cover_each_grid_point_once(tile, stride):
    covered = np.zeros((13, 20), int)[::stride, ::stride]
    tiles = split((13, 20), tile)
    for box in tiles:
        covered[box.sampled(stride).slices] += 1
    assert (covered == 1).all()
    assert sum(box.area for box in tiles) == 13 * 20
    assert tiles == sorted(tiles)
