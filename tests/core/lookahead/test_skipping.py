"""Frames between probes are judged only where something may be in view, and that loses nothing which stays."""

import numpy as np
import pytest

import tensorbg
from drawn_ground import empty, f_measure, with_box
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import Unit
from tensorbg_core.methods.lookahead.model import LookaheadModel
from tensorbg_core.methods.lookahead.schedule import Schedule
from tensorbg_core.methods.lookahead.score.evidence import EvidenceSource
from tensorbg_core.methods.lookahead.settings import Lookahead
from tensorbg_core.sample_cache import SampleCache
from tensorbg_storage.footage import ArrayFootage
from tensorbg_storage.footage.frames import Damaged

COUNT = 600  # enough for samples that are 16 frames apart


class WithDamage(ArrayFootage):
    damaged = ()

    def frames(self, numbers):
        numbers = list(numbers)
        for number, frame in zip(numbers, super().frames(numbers), strict=True):
            yield Damaged(self.shape) if number in self.damaged else frame


def masks_of(footage, frames):
    found = LookaheadModel(Lookahead(), footage).detect(Unit(frames, SampleCache(), Box.whole(footage.shape)))
    return [None if one.mask is None else np.asarray(one.mask) for one in found]


@pytest.fixture(scope="module")
def brief_visits():
    """A box is in view for a fifth of a second, 16 times, and starts once at each place between two samples."""
    frames = empty(COUNT)
    truth = with_box(frames, [20 + 12 * (t % 33) if t % 33 < 5 and t < 16 * 33 else None for t in range(COUNT)])
    return frames, truth


@pytest.mark.parametrize("rate", [0.3, 4, 10, 25, 29.97, 60, 240])
def test_probes_are_at_most_a_fifth_of_a_second_apart_and_have_the_same_samples(rate):
    schedule = Schedule.of(5003, rate, None, start=7)
    for frame in range(7, 5010):
        before, after = schedule.probes(frame)
        assert 7 <= before <= frame <= after < 5010
        assert after - before <= rate / 5
        assert (schedule.probes(before), schedule.probes(after)) == ((before, before), (after, after))
        assert schedule.samples(before) == schedule.samples(after)


def test_an_object_that_is_in_view_for_a_fifth_of_a_second_is_found_from_its_first_frame(brief_visits):
    frames, truth = brief_visits
    masks = tensorbg.segment(frames, source_fps=25)
    assert (masks.any(axis=(1, 2)) == truth.any(axis=(1, 2))).all()
    assert min(f_measure(masks[t], truth[t]) for t in np.flatnonzero(truth.any(axis=(1, 2)))) > 0.85


@pytest.mark.parametrize("raindrops", [0, 0.004])
def test_an_object_in_a_single_frame_is_found_if_it_stands_out(raindrops):
    frames = empty(COUNT // 2)
    frames[np.random.default_rng(0).random(frames.shape[:3]) < raindrops] = 235
    truth = with_box(frames, [40 if t % 32 == 3 else None for t in range(len(frames))], colour=(250, 240, 150))
    masks = tensorbg.segment(frames, source_fps=25)
    assert min(f_measure(masks[t], truth[t]) for t in range(3, len(frames), 32)) > 0.85


def test_most_frames_of_an_empty_scene_are_never_compared(monkeypatch):
    compared, evidence = [], EvidenceSource.evidence
    monkeypatch.setattr(EvidenceSource, "evidence", lambda self, n, near: compared.append(n) or evidence(self, n, near))
    assert not any(mask.any() for mask in masks_of(ArrayFootage(empty(COUNT), 25), range(COUNT)))
    assert len(compared) == len(set(compared)) <= COUNT / 4 + 1


def test_masks_do_not_depend_on_where_a_segment_ends(brief_visits):
    footage = ArrayFootage(brief_visits[0], 25)
    parts = [mask for ends in ((0, 35), (35, 67), (67, 68), (68, 110)) for mask in masks_of(footage, range(*ends))]
    np.testing.assert_array_equal(parts, masks_of(footage, range(110)))


def test_a_damaged_probe_hides_nothing_in_the_frames_around_it():
    frames = empty(COUNT)
    truth = with_box(frames, [30 + 4 * (t - 35) if 35 <= t < 40 else None for t in range(COUNT)], colour=(90, 150, 90))
    footage = WithDamage(frames, 25)
    footage.damaged = (37,)
    assert Schedule.of(COUNT, 25, None).probes(37) == (37, 37)
    masks = masks_of(footage, range(45))
    assert masks[37] is None
    assert min(f_measure(masks[t], truth[t]) for t in (35, 36, 38, 39)) > 0.8
