"""Judging a few frames a second in full, and the frames between those *probes* only where something may be in view.

Archives are mostly empty, so this makes most frames cost little more than their decoding.
"""

from typing import NamedTuple

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.filters import count_blocks, dilate
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.methods.lookahead.constants import GLANCE_CELLS, PROBE_MARGIN, SCORE_BLOCK, SUDDEN_CHANGE
from tensorbg_core.methods.lookahead.masks import Segmenter, moved
from tensorbg_core.methods.lookahead.nearby import NearbyFrames
from tensorbg_core.methods.lookahead.score.evidence import EvidenceSource


class Judgement(NamedTuple):
    """What was found in a frame. Both are (rows, columns) of cells, in the frame's place."""

    mask: Mask
    ground: Bytes  # the background's Y in the frame's light


class _Probe(NamedTuple):
    judgement: Judgement | None  # None if it found nothing
    restless: Mask  # the blocks that differ from the background, though no object is in or near them
    glance: Bytes  # a few of its pixels


class Judge:
    """Judges the frames of one window, in rising order. A cell is `size` pixels wide."""

    def __init__(self, source: EvidenceSource, frames: NearbyFrames, segmenter: Segmenter, size: int) -> None:
        self._source, self._frames, self._segmenter = source, frames, segmenter
        self._step = GLANCE_CELLS * size
        self._probes: dict[int, _Probe] = {}

    def judge(self, number: int, before: int, after: int) -> Judgement | None:
        """Return what is in an undamaged frame, or None if nothing is. It lies between two probes, or is both."""
        self._probes = {n: self._probes.get(n) or self._probe(n) for n in sorted({before, after}) if n in self._frames}
        if number in self._probes:
            return self._probes[number].judgement
        if len(self._probes) < 2:  # one is damaged
            return self._judged(number)[0]
        first, second = self._probes.values()
        scenery, is_busy = first.restless & second.restless, first.judgement or second.judgement
        if (scenery.any() or not is_busy) and (sudden := _sudden(self._glance(number), first, second)) is not None:
            return self._judged(number, scenery & ~dilate(sudden, 1))[0]
        return self._judged(number, scenery)[0] if is_busy else None

    def _judged(self, number: int, scenery: Mask | None = None) -> tuple[Judgement | None, Mask]:
        """Score the blocks that differ from the background and are not `scenery`. Return the result and the blocks."""
        evidence = self._source.evidence(number, self._frames)
        blocks = evidence.blocks() if scenery is None else evidence.blocks() & ~scenery
        if blocks.any() and (mask := self._segmenter.mask(evidence, blocks)).any():
            return Judgement(mask, moved(evidence.ground, evidence.shift)), blocks
        return None, blocks

    def _probe(self, number: int) -> _Probe:
        judgement, blocks = self._judged(number)
        if judgement:
            blocks &= ~dilate(count_blocks(judgement.mask, SCORE_BLOCK) > 0, PROBE_MARGIN)
        return _Probe(judgement, blocks, self._glance(number))

    def _glance(self, number: int) -> Bytes:
        return np.ascontiguousarray(self._frames.luma(number)[:: self._step, :: self._step])


def _sudden(glance: Bytes, first: _Probe, second: _Probe) -> Mask | None:
    """Mark the blocks in which a patch is far from its brightness in both probes, or return None if there are none.

    That is how a very fast object shows, or one in the film of a time-lapse.
    """
    nearest = glance.clip(np.minimum(first.glance, second.glance), np.maximum(first.glance, second.glance))
    far = np.maximum(glance, nearest) - np.minimum(glance, nearest) > SUDDEN_CHANGE
    pairs, patches = far[1:] & far[:-1], np.zeros_like(far)
    patches[1:, 1:] = pairs[:, 1:] & pairs[:, :-1]
    return count_blocks(patches, SCORE_BLOCK // GLANCE_CELLS) > 0 if patches.any() else None
