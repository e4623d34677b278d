"""What users ask of the default method, on drawn scenes. The benchmarks do the same on real footage."""

import numpy as np
import pytest
from scipy import ndimage

import tensorbg
from benchmarks.accuracy.disturbances import DISTURBANCES, GEOMETRIC, disturbed
from drawn_ground import SHAPE, empty, f_measure, ground, with_box
from scenes import as_bytes
from tensorbg_core.methods.lookahead.schedule import Schedule


@pytest.mark.parametrize("name", DISTURBANCES)
def test_a_disturbance_is_not_foreground_and_hides_nothing(name):
    frames = empty(150)
    truth = with_box(frames, [3 * t % 120 + 10 if t % 50 > 30 else None for t in range(150)], colour=(250, 240, 150))
    masks = tensorbg.segment(np.stack(list(disturbed(frames, 150, name))))
    assert masks[~truth.any(axis=(1, 2))].mean(axis=(1, 2)).max() < 0.005
    if name in GEOMETRIC:
        truth = np.stack(list(disturbed(truth * np.uint8(255), 150, name))) > 127
    assert f_measure(masks, truth) > 0.9


@pytest.mark.parametrize("penumbra", [0, 3])
def test_a_shadow_is_background_and_a_plain_dark_object_is_not(penumbra):
    frames = empty(60)
    shade = with_box(frames.copy(), [2 * t for t in range(60)], top=70, size=(40, 36)).astype(np.float32)
    frames = as_bytes(frames * (1 - 0.4 * ndimage.gaussian_filter(shade, (0, penumbra, penumbra))[..., None]))
    truth = with_box(frames, [130 - 2 * t for t in range(60)], top=10, size=(40, 30), colour=55)
    masks = tensorbg.segment(frames)
    assert masks[:, 60:].mean(axis=(1, 2)).max() < 0.005
    assert f_measure(masks, truth) > 0.93


@pytest.mark.parametrize("order", [1, -1], ids=["from the first frame", "to the last"])
def test_an_object_that_stands_for_most_of_a_clip_is_found_and_leaves_no_ghost(order):
    frames = empty(200)
    truth = with_box(frames, [30 + 4 * max(t - 150, 0) for t in range(200)][::order])
    masks = tensorbg.segment(frames)
    assert (masks != truth).sum(axis=(1, 2)).max() < 200  # of 720; chroma is at half size, and bleeds


def test_a_stopped_object_becomes_background_when_told_and_leaves_no_ghost():
    frames = empty(700, (90, 96))
    truth = with_box(frames, [min(2 * t - 200, 40) + 2 * max(t - 520, 0) for t in range(700)])  # stands from 120 to 520
    seen = tensorbg.segment(frames, still_seconds=6).sum(axis=(1, 2))
    assert (seen[120:240] > 680).all()  # 6 s are 150 frames, give or take the 32 between samples
    assert not seen[310:520].any()
    assert seen[535] > 680
    assert not seen[550:].any()
    assert f_measure(tensorbg.segment(frames), truth) > 0.93


def test_what_is_parked_from_the_start_for_long_is_background_from_the_start():
    frames = empty(500, (90, 96))
    with_box(frames, [40 + 2 * max(t - 300, 0) for t in range(500)])
    seen = tensorbg.segment(frames, still_seconds=6).sum(axis=(1, 2))
    assert not seen[:300].any()
    assert not seen[330:].any()


def test_a_crowd_that_hides_the_scene_most_of_the_time_is_found():
    frames, truth = empty(200), np.zeros((200, *SHAPE), bool)
    crowd = ground((SHAPE[0], 1200), seed=5)[..., ::-1] * [0.4, 0.3, 1.5]
    for t in range(200):
        truth[t] = (np.arange(SHAPE[1]) + 5 * t) % 130 < 90
        frames[t][truth[t]] = as_bytes(crowd[:, 5 * t : 5 * t + SHAPE[1]])[truth[t]]
    assert f_measure(tensorbg.segment(frames), truth) > 0.95
    assert f_measure(tensorbg.segment(frames, without="patches"), truth) < 0.7


def test_foliage_that_sways_in_gusts_is_background():
    frames, leaves = empty(160), ndimage.gaussian_filter(np.random.default_rng(2).normal(size=(60, 100)), 2) > 0
    for t in range(160):
        left = 10 + round(6 * np.sin(t / 2.3) * (t % 80 > 50))
        frames[t, :60, 40:120][leaves[:, left : left + 80]] = 30, 70, 20
    false, without = (tensorbg.segment(frames, without=left_out).mean() for left_out in ("", "tensors"))
    assert false < 0.003
    assert without > 4 * false


@pytest.mark.parametrize("contrast", [-30, 30])
def test_a_small_faint_animal_is_found_in_a_large_frame(contrast):
    frames = np.repeat(as_bytes(ground((270, 300))[None, ..., 1]).repeat(4, axis=1).repeat(4, axis=2), 24, axis=0)
    truth = np.zeros(frames.shape, bool)
    for t in range(24):
        truth[t, 500 + t : 512 + t, 43 * t : 43 * t + 12] = True
    frames[truth] = as_bytes(frames[truth] + float(contrast))
    masks = tensorbg.segment(frames)
    found = (masks & truth).sum(axis=(1, 2))[1:] / 144  # in the first frame it touches the border
    assert found.min() > 0.4 and (found > 0.5).mean() > 0.95
    assert f_measure(masks, truth) > 0.86
    assert not tensorbg.segment(frames, min_size=20).any()


def test_keyframes_that_draw_the_texture_anew_are_not_new_scenes():
    frames = as_bytes(ground() + 9 * np.random.default_rng(0).standard_normal((4, *SHAPE, 3))).repeat(50, axis=0)
    truth = with_box(frames, [40 if 50 <= t < 100 else None for t in range(200)])
    assert f_measure(tensorbg.segment(frames), truth) > 0.9


def plain(count):
    return as_bytes(130 + 2 * np.random.default_rng(1).standard_normal((count, *SHAPE, 3), np.float32))


@pytest.mark.parametrize("grey", [55, 70, 100])
def test_a_plain_dim_object_on_plain_ground_is_no_shadow(grey):
    frames = plain(40)
    truth = with_box(frames, [3 * t for t in range(40)], colour=grey)
    assert f_measure(tensorbg.segment(frames), truth) > 0.95


@pytest.mark.parametrize(("light", "frames_dim"), [(0.3, 60), (0.15, 60), (0.3, 8)])
def test_objects_are_found_while_the_light_is_dim(light, frames_dim):
    frames, dim = empty(150), np.s_[50 : 50 + frames_dim]
    truth = with_box(frames, [3 * t % 130 for t in range(150)], colour=(250, 240, 150))
    frames[dim] = as_bytes(frames[dim] * light)
    assert f_measure(tensorbg.segment(frames)[dim], truth[dim]) > 0.9


@pytest.mark.parametrize(("scene", "size"), [(plain, (70, 70)), (empty, (110, 115))])
def test_a_large_object_that_stops_is_not_a_new_scene(scene, size):
    frames = scene(200)
    truth = with_box(frames, [20 if 60 <= t < 130 else None for t in range(200)], top=5, size=size)
    assert f_measure(tensorbg.segment(frames), truth) > 0.95


def test_an_object_near_the_lens_is_not_a_change_of_exposure():
    frames = plain(120)
    truth = with_box(frames, [6 * t - 400 for t in range(120)], top=0, size=(120, 130), colour=200)
    assert f_measure(tensorbg.segment(frames), truth) > 0.93


def test_sensitivity_sets_the_contrast_that_is_found():
    frames = np.full((40, *SHAPE, 3), 110, np.uint8)
    truth = with_box(frames, [3 * t for t in range(40)], colour=134)
    low, high = (f_measure(tensorbg.segment(frames, sensitivity=value), truth) for value in (0.25, 2))
    assert low < 0.1
    assert high > 0.9


@pytest.mark.parametrize("rate", [1 / 60, 1, 12.5, 25, 60])
@pytest.mark.parametrize("still", [None, 2, 3600])
def test_samples_reach_back_as_far_as_an_object_may_stand(rate, still):
    schedule = Schedule.of(10**8, rate, still)
    frame = 12_345_678
    samples = schedule.samples(frame)
    assert frame - samples[0] >= schedule.still * schedule.spacing / 0.75
    assert samples[-1] > frame
    wanted = still * rate if still else max(60 * rate, 24)
    assert schedule.still * schedule.spacing == pytest.approx(wanted, rel=0.13, abs=2)


def test_added_footage_changes_only_the_last_windows():
    short, long = (Schedule.of(count, 25, None) for count in (20_000, 90_000))
    assert all(short.samples(frame) == long.samples(frame) for frame in range(0, 20_000 - 2048, 97))
    assert set(long.samples(0)[:4]) < set(Schedule.of(250, 25, None).samples(0))


def test_a_box_that_stands_from_the_first_frame_stays_background_if_someone_hides_it():
    frames = empty(160, (64, 96))  # at one frame a second
    with_box(frames, [40 if t < 120 else None for t in range(160)], top=20, size=(20, 20))
    truth = with_box(frames, [30 if 15 <= t < 35 else None for t in range(160)], top=8, size=(50, 40), colour=30)
    masks = tensorbg.segment(frames, source_fps=1)
    assert not masks[~truth.any(axis=(1, 2))].any()
    assert f_measure(masks, truth) > 0.9


def test_a_flock_of_small_objects_is_found_whole():
    frames, truth = empty(40), np.zeros((40, *SHAPE), bool)
    places = np.indices((6, 7)).reshape(2, -1).T * (17, 22) + np.random.default_rng(0).integers(2, 10, (42, 2))
    for t in range(40):
        for y, x in places:
            truth[t, y : y + 4, (x + t) % 156 : (x + t) % 156 + 4] = True
    frames[truth] = 25
    assert f_measure(tensorbg.segment(frames, min_size=3), truth) > 0.9


@pytest.mark.parametrize("seconds", [0.5, 1.5])
def test_a_short_switch_to_infrared_never_becomes_the_background(seconds):
    frames = as_bytes(empty(200) * 0.4)
    truth = with_box(frames, [4 * t - 400 if 100 <= t < 135 else None for t in range(200)], colour=(150, 150, 170))
    y, x = np.indices(SHAPE)
    lit = ground() @ [0.9, 0.3, -0.3] * (0.1 + 0.5 * np.exp(-((x - 80) ** 2 + (y - 65) ** 2) / 65**2))
    for start in 40, 150:
        frames[start : start + round(25 * seconds)] = as_bytes(lit)[..., None]
    assert f_measure(tensorbg.segment(frames), truth) > 0.9
