"""The linker on drawn masks, where the right tracks are known."""

import numpy as np
import pytest
from scipy import ndimage

from tensorbg_core.image.components import Components
from tensorbg_core.image.structure_tensor import StructureTensor
from tensorbg_core.tracking import blobs as blob_module
from tensorbg_core.tracking.blobs import find_blobs, mean_log_tensors
from tensorbg_core.tracking.columns import SIDES, boxes_of, extents, take
from tensorbg_core.tracking.linking import link
from tensorbg_core.tracking.summary import summarise
from tensorbg_core.tracking.tables import Reason, interpolate
from tensorbg_core.tracking.timing import SECOND, FrameTimes

SHAPE = (120, 240)


def draw(count, *things):
    """Each thing gives the left, top, width and height that it has in a frame, or None."""
    masks = np.zeros((count, *SHAPE), bool)
    for number, mask in enumerate(masks):
        for box in filter(None, (thing(number) for thing in things)):
            left, top, width, height = map(round, box)
            mask[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)] = True
    return masks


def clock_for(count, rate=10, times=None):
    period = round(SECOND / rate)
    return FrameTimes(
        0, np.arange(count) * period if times is None else times, np.full(count, period), np.arange(count)
    )


def linked(masks, clock=None, look=None):
    blobs = np.concatenate([find_blobs(number, Components(mask)) for number, mask in enumerate(masks)])
    if look:
        blobs["log_tensor"] = np.array([look(blob["index"], blob["box"]) for blob in blobs])[:, None]
    return link(blobs, clock or clock_for(len(masks)), SHAPE)


def tables(masks, clock=None, look=None):
    return summarise(linked(masks, clock, look), clock or clock_for(len(masks)), SHAPE)


def objects(masks, clock=None, look=None):
    tracks = tables(masks, clock, look).tracks
    return take(tracks, tracks["reason"] == 0)


def journeys(tracks):
    return sorted(zip(tracks["entry_x"].round().tolist(), tracks["exit_x"].round().tolist(), strict=True))


def test_blobs_are_those_that_scipy_labels():
    mask = np.random.default_rng(0).random((30, 45)) < 0.4
    labels, count = ndimage.label(mask)
    blobs = find_blobs(7, Components(mask))
    assert blobs["box"].tolist() == [[x.start, y.start, x.stop, y.stop] for y, x in ndimage.find_objects(labels)]
    assert blobs["area"].tolist() == np.bincount(labels.ravel())[1:].tolist()
    assert blobs["index"].tolist() == [7] * count


def test_of_too_many_blobs_the_largest_are_kept():
    mask = np.zeros(SHAPE, bool)
    mask[:60:2, ::2] = mask[100:110, 5:15] = True
    blobs = find_blobs(0, Components(mask))
    assert (len(blobs), blobs["area"].max()) == (blob_module.MOST_BLOBS, 100)


class Planes:
    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.planes = tuple(random.integers(60, 200, (40 // n, 60 // n), np.uint8) for n in (1, 2, 2))

    def yuv(self):
        return self.planes


def test_a_blobs_tensor_is_the_mean_logarithm_over_its_thumbnail():
    frame, mask, side = Planes(0), np.zeros((40, 60), bool), blob_module.THUMBNAIL
    mask[4 : 4 + side, 6 : 6 + side] = mask[25:35, 40:43] = True
    luma, blue, red = (plane.astype(float) for plane in frame.planes)
    yuv = np.dstack([luma - 16, *(plane.repeat(2, 0).repeat(2, 1) - 128 for plane in (blue, red))])
    rgb = (yuv @ blob_module.RGB_OF_YUV.T)[4 : 4 + side, 6 : 6 + side].clip(0, 255).astype(np.uint8)
    padded = np.full((side + 6, side + 6, 3), rgb.mean((0, 1)).astype(np.uint8))
    padded[3:-3, 3:-3] = rgb
    entries = StructureTensor(0.7, 100).field(padded, blob_module.Box(2, 2, 9, 9), 2).reshape(-1, 15)
    rows, columns = np.triu_indices(5)
    matrices = np.zeros((len(entries), 5, 5))
    matrices[:, rows, columns] = matrices[:, columns, rows] = entries
    values, vectors = np.linalg.eigh(matrices)
    mean = (vectors * np.log(values)[:, None] @ vectors.transpose(0, 2, 1)).mean(0)
    expected = mean[rows, columns] * np.where(rows == columns, 1, 2**0.5)
    # The kernel's logarithm is a rational approximation in float32.
    np.testing.assert_allclose(mean_log_tensors(frame, mask)[0], expected, atol=0.02)


def test_neither_the_scene_nor_a_hidden_pixel_reaches_a_tensor():
    one, other, mask, hidden = Planes(0), Planes(1), np.zeros((40, 60), bool), np.zeros((40, 60), bool)
    mask[10:30, 10:30] = mask[10:30, 50:55] = hidden[:, 20:] = True
    for ours, theirs, n in zip(one.planes, other.planes, (1, 2, 2), strict=True):
        theirs[10 // n : 30 // n, 10 // n : 20 // n] = ours[10 // n : 30 // n, 10 // n : 20 // n]
    tensors = mean_log_tensors(one, mask, hidden)
    np.testing.assert_array_equal(tensors, mean_log_tensors(other, mask, hidden))
    assert np.isnan(tensors).all(1).tolist() == [False, True]


@pytest.mark.parametrize("speed", [1, 2])
def test_people_who_pass_each_other_keep_their_identities(speed):
    count = 180 // speed + 1
    masks = draw(count, lambda n: (20 + speed * n, 40, 14, 40), lambda n: (200 - speed * n, 44, 14, 40))
    assert journeys(objects(masks)) == [(27, 207), (207, 27)]
    rows = linked(masks)
    assert not rows["alone"].all()
    assert np.abs(rows["left"][:count] - 20 - speed * np.arange(count)).max() <= 1


def test_appearance_tells_who_is_who_when_two_meet_and_turn_back():
    def away(n):
        return max(abs(n - 60) - 20, 0)

    masks = draw(121, lambda n: (100 - away(n), 40, 14, 40), lambda n: (112 + away(n), 40, 14, 40))
    assert journeys(objects(masks, look=lambda n, box: box[0] > 105)) == [(67, 67), (159, 159)]


def test_two_who_come_in_together_both_have_boxes_from_the_start():
    masks = draw(70, lambda n: (10 + 2 * n, 40, 14, 40), lambda n: (24 + 2 * n + max(n - 20, 0), 40, 14, 40))
    assert objects(masks)["first_frame"].tolist() == [0, 0]


def test_someone_who_passes_straight_from_one_blob_to_another_is_followed():
    masks = draw(
        81, lambda n: (20 + 2 * n, 40, 14, 40), lambda n: (87, 50 - n / 4, 14, 40), lambda n: (116, 30, 14, 40)
    )
    assert journeys(objects(masks)) == [(27, 187), (94, 94), (123, 123)]


@pytest.mark.parametrize(("pole", "speed"), [(3, 1), (6, 1), (6, 3), (12, 2), (40, 2)])
def test_an_object_behind_a_pole_stays_one(pole, speed):
    masks = draw(180 // speed + 1, lambda n: (20 + speed * n, 40, 20, 30))
    masks[:, :, 110 : 110 + pole] = False
    tracks, paths = tables(masks)
    assert journeys(tracks) == [(30, 210)]
    assert paths["seen"].all() == (pole < 20)


def test_a_vehicle_that_leaves_does_not_come_back_as_the_next_one_in_the_other_lane():
    masks = draw(
        70, lambda n: (200 - 10 * n, 40, 40, 20), lambda n: (10 * (n - 40) - 40, 64, 40, 20) if n < 62 else None
    )
    assert journeys(objects(masks, look=lambda n, box: 0)) == [(5, 190), (220, 5)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_car_that_leaves_behind_an_oncoming_bus_is_not_carried_back_with_it(order):
    masks = draw(70, lambda n: (8 * n, 68, 30, 16), lambda n: (340 - 5 * n, 40, 80, 30))
    rows = linked(masks[::order])
    car = take(rows, rows["track"] == rows["track"][rows["bottom"] - rows["top"] == 16][0])
    assert np.abs(car["left"] - 8 * np.arange(70)[::order][car["index"]]).max() <= 8
    assert len(objects(masks[::order])["reason"]) == 2


def test_a_speck_is_no_piece_of_someone_far_from_it_who_later_leaves_the_frame():
    masks = draw(83, lambda n: (160 - 2 * n - n // 8, 20, 14, 40), lambda n: (110, 94, 5, 4) if 20 <= n < 23 else None)
    rows = linked(masks)
    assert rows["bottom"][rows["reason"] == 0].max() == 60


def test_a_body_in_two_pieces_is_one_box_but_two_side_by_side_are_two():
    body = objects(draw(60, lambda n: (20 + 2 * n, 30, 14, 16), lambda n: (20 + 2 * n, 50, 14, 20)))
    assert (body["width"].tolist(), body["height"].tolist()) == ([14], [40])
    pair = objects(draw(60, lambda n: (20 + 2 * n, 30, 14, 40), lambda n: (38 + 2 * n, 30, 14, 40)))
    assert pair["width"].tolist() == [14, 14]


def test_a_small_fast_animal_is_one_object():
    assert journeys(objects(draw(21, lambda n: (10 + 10 * n, 90, 6, 4)))) == [(13, 213)]


def test_cars_that_leap_past_the_place_of_the_next_keep_their_identities():
    def car(first, top, step):
        return lambda n: (4 + step * (n - first), top, 12, 8) if 0 <= n - first < 5 else None

    cars = [car(first, 20 + first % 3, 50 + first % 4) for first in (0, 1, 3, 4, 5, 8, 10, 11)]
    found = objects(draw(17, *cars), clock_for(17, rate=2))
    assert found["first_frame"].tolist() == [0, 1, 3, 4, 5, 8, 10, 11]
    assert found["frames"].tolist() == [5] * 8


def test_nothing_is_linked_across_a_gap_in_the_recording():
    times = np.arange(40) * SECOND // 10 + np.repeat([0, 3 * SECOND // 2], 20)
    tracks = objects(draw(40, lambda n: (50, 50, 20, 20)), clock_for(40, times=times))
    assert tracks["first_frame"].tolist() == [0, 20]


def restless(seed, left=100):
    sizes = np.random.default_rng(seed).integers(6, 26, (1000, 2))
    return lambda n: (left - sizes[n, 0] / 2, 30 - sizes[n, 1] / 2, *sizes[n])


@pytest.mark.parametrize(
    ("thing", "reasons"),
    [
        (lambda n: (100 + 12 * np.sin(n / 3), 30, 20, 20), {Reason.SWAYING}),
        (lambda n: (100, 30, 10, 10) if n % 10 < 5 else None, {Reason.FLICKERING}),
        (restless(0), {Reason.SWAYING, Reason.RESTLESS, Reason.BRIEF}),
        (lambda n: (30 * (n % 40), 30, 20, 4) if n % 40 < 3 else None, {Reason.BRIEF}),
    ],
    ids=["bough", "lamp", "leaves", "moths"],
)
def test_scenery_has_a_reason_and_a_walker_beside_it_is_an_object(thing, reasons):
    tracks = tables(draw(150, thing, lambda n: (2 * n - 60, 70, 14, 40) if 40 <= n < 120 else None)).tracks
    assert tracks["first_frame"][tracks["reason"] == 0].tolist() == [40]
    assert set(tracks["reason"]) - {0} and set(tracks["reason"]) - {0} <= reasons


def test_a_turning_blade_is_scenery():
    y, x = np.indices(SHAPE) - np.array([60, 120])[:, None, None]
    masks = [(np.abs(y * np.cos(n / 5) - x * np.sin(n / 5)) < 3) & (np.hypot(y, x) < 30) for n in range(150)]
    assert tables(masks).tracks["reason"].tolist() == [Reason.SWAYING]


def test_rain_is_gathered_into_few_rows():
    masks, random = np.zeros((300, *SHAPE), bool), np.random.default_rng(0)
    for number, top, left in zip(np.arange(600) // 2, *random.integers(0, [[110], [238]], (2, 600)), strict=True):
        masks[number, top : top + 10, left] = True
    tracks = tables(masks).tracks
    assert set(tracks["reason"]) == {Reason.BRIEF}
    assert len(tracks["reason"]) < 70
    assert (np.diff(tracks["first_time"]) >= 0).all()


@pytest.mark.parametrize(
    ("count", "rate", "thing"),
    [
        (100, 10, lambda n: (50, 50, 8, 8) if 20 <= n < 40 else None),
        (100, 10, lambda n: (50, 50, 20, 20) if 20 <= n < 22 else None),
        (10, 10, lambda n: (50, 50, 8, 8)),
        (30, 1 / 60, lambda n: (50, 50, 8, 8) if n == 12 else None),
        (300, 10, lambda n: (50, 50, 20 + n // 7 % 3, 14 + n // 4 % 2)),
        (300, 10, lambda n: (20 + 3 * min(n, 40), 50, 14, 30)),
    ],
    ids=["stands and goes", "large and quick", "short clip", "one photograph", "feeds", "comes and stays"],
)
def test_what_stays_in_a_calm_place_is_an_object(count, rate, thing):
    assert tables(draw(count, thing), clock_for(count, rate)).tracks["reason"].tolist() == [0]


def test_thinned_paths_give_back_every_box_within_the_tolerance():
    lefts = 60 + np.random.default_rng(0).normal(0.4, 1.5, 200).cumsum()
    masks = draw(200, lambda n: (lefts[n], 20 + n / 4, 30, 40))
    rows, paths = linked(masks), tables(masks).paths
    found = interpolate(paths, clock_for(200).times)
    assert len(paths["time"]) < 50
    # Interpolated sides are rounded to whole pixels.
    assert (np.abs(boxes_of(found) - boxes_of(rows)) <= np.tile(0.1 * extents(boxes_of(rows)), 2) + 0.5).all()


@pytest.mark.parametrize("seed", range(6))
def test_any_masks_give_sound_tables_that_cover_every_frame_with_foreground(seed):
    random = np.random.default_rng(seed)
    masks = ndimage.gaussian_filter(random.standard_normal((60, 30, 60)), (seed / 2, 2, 2))
    masks = (masks > masks.std() * (0.5 + seed % 3 / 2)).repeat(4, 1).repeat(4, 2)
    masks[random.random(60) < 0.05] = False
    tracks, paths = tables(masks)
    assert (np.diff(paths["time"])[np.diff(paths["track"]) == 0] > 0).all()
    assert np.array_equal(tracks["frames"], tracks["last_frame"] - tracks["first_frame"] + 1)
    left, top, right, bottom = (paths[side] for side in SIDES)
    assert ((left >= 0) & (left < right) & (right <= SHAPE[1]) & (top >= 0) & (top < bottom)).all()
    boxes = interpolate(paths, clock_for(60).times)
    assert set(boxes["place"][boxes["seen"]]) >= set(np.flatnonzero(masks.any((1, 2))))
