"""Comparing frames with their background: a cheap test of where to look, and the evidence that the network scores."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.image.filters import count_blocks, dilate
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.methods.lookahead.align.stabiliser import Shift
from tensorbg_core.methods.lookahead.cells import CB, CR, Y
from tensorbg_core.methods.lookahead.constants import (
    COLOUR_WEIGHTS,
    GREY,
    GROUP,
    LEAST_EXCESS,
    MEMORY_SAMPLES,
    SCORE_BLOCK,
    SWAY,
)
from tensorbg_core.methods.lookahead.fit.background import Background, median_picture
from tensorbg_core.methods.lookahead.fit.window import Moment, Window
from tensorbg_core.methods.lookahead.schedule import Schedule
from tensorbg_core.methods.lookahead.score import evidence_kernels as kernels
from tensorbg_core.methods.lookahead.score.evidence_kernels import Pictures, Scene, ScenePlanes, squash
from tensorbg_core.methods.lookahead.score.network_kernels import spans_of
from tensorbg_core.methods.lookahead.settings import Lookahead
from tensorbg_core.simd.compiler import round_up

FLICKER_PAIRS = 11  # pairs of successive samples; more cost time and change the median little


class Evidence(NamedTuple):
    """A frame beside its background. Everything is in the background's place, and padded to whole blocks."""

    changed: Mask  # the groups of cells that differ from the background, and the groups next to those
    shift: Shift  # of the frame, which has been undone
    ground: Bytes  # the background's Y in the frame's light, not padded
    scene: Scene
    pictures: Pictures
    gain: np.float32  # the sensitivity, which multiplies every difference
    searched: NDArray[np.int64]  # the samples of `scene` that are not close to the frame in time

    def blocks(self) -> Mask:
        """Mark the blocks that have something to decide."""
        return count_blocks(self.changed, SCORE_BLOCK // GROUP) > 0

    def describe(self, blocks: Mask, out: NDArray[np.int32]) -> None:
        """Write the planes of evidence for the marked blocks to `out`, which is like `Network.inputs`."""
        state = np.empty((kernels.SEARCH_PLANES, SCORE_BLOCK), np.uint8)
        kernels.describe(self.scene, self.pictures, self.gain, self.searched, spans_of(blocks), state, out)


class _PaddedFrame(NamedTuple):
    cells: Bytes
    ground: Bytes
    shift: Shift


class EvidenceSource:
    """Fits a window to its samples, and gives the evidence for its frames, from one sample to the next."""

    def __init__(self, samples: dict[int, Bytes], method: Lookahead, schedule: Schedule) -> None:
        """`samples` are the cells of the undamaged samples, by rising frame number. There must be at least one."""
        self._window, self._schedule = Window(samples, method), schedule
        self._gain = np.float32(method.sensitivity)
        self._moment: Moment | None = None
        self._aligned: dict[int, _PaddedFrame] = {}

    def evidence(self, number: int, frames: Mapping[int, Bytes]) -> Evidence:
        """Compare frame `number` with its background. `frames` has its cells, and those of its undamaged neighbours."""
        moment = self._window.moment(number, frames[number])
        if moment != self._moment:
            self._move_to(moment)
        oldest = number - self._schedule.gap - self._schedule.probe_spacing
        self._aligned = {other: held for other, held in self._aligned.items() if other >= oldest}

        def aligned(other: int) -> _PaddedFrame:
            if other not in self._aligned:
                relit, shift = moment.background.align(frames[other])
                self._aligned[other] = _PaddedFrame(_padded(relit.cells), _padded(relit.ground), shift)
            return self._aligned[other]

        frame = aligned(number)
        pictures = Pictures(frame.cells, frame.cells, frame.cells, frame.ground, self._expected)
        excess = np.empty(frame.ground[1:-1, 1:-1].shape, np.uint8)
        kernels.compare(self._scene, self._settled, pictures, self._gain, excess)
        changed = count_blocks(excess, GROUP) >= LEAST_EXCESS
        if changed.any():
            changed = dilate(changed, 1)
            neighbours = [other for other in self._schedule.neighbours(number) if other in frames] or [number]
            pictures = pictures._replace(before=aligned(neighbours[0]).cells, after=aligned(neighbours[-1]).cells)
        rows, columns = frames[number].shape[1:]
        ground = frame.ground[1 : rows + 1, 1 : columns + 1]
        return Evidence(changed, frame.shift, ground, self._scene, pictures, self._gain, self._searched)

    def _move_to(self, moment: Moment) -> None:
        background, sample = moment
        remembered = _spread(len(background.pictures), MEMORY_SAMPLES)
        if not self._moment or self._moment.background is not background:
            self._scene, self._aligned = _scene(background, remembered), {}
            self._expected = self._scene.mean.copy()
        self._moment = moment
        self._settled = _padded(_rounded(background.settled(sample, self._schedule.still)))
        # A slow object would find itself in the samples that are closest in time, so an eighth of them is left out.
        by_time = np.argsort(np.abs(remembered - (sample + 0.25)), kind="stable")
        self._searched = np.sort(by_time[max(1, len(remembered) // 8) :])


def _spread(count: int, most: int) -> NDArray[np.int64]:
    """Return at most `most` of the numbers under `count`, evenly spread."""
    chosen = min(count, most)
    return np.arange(chosen) * count // chosen


def _rounded(values: NDArray[Any]) -> Bytes:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _padded(planes: NDArray[Any]) -> NDArray[Any]:
    """Repeat the edges to fill whole blocks, and a margin of one cell. `np.pad` takes several times as long."""
    *depth, rows, columns = planes.shape
    out = np.empty((*depth, round_up(rows, SCORE_BLOCK) + 2, round_up(columns, SCORE_BLOCK) + 2), planes.dtype)
    inside = out[..., 1 : rows + 1, :]
    inside[..., 1 : columns + 1] = planes
    inside[..., :1], inside[..., columns + 1 :] = planes[..., :1], planes[..., -1:]
    out[..., :1, :], out[..., rows + 1 :, :] = inside[..., :1, :], inside[..., -1:, :]
    return out


def _brightest_nearby(luma: Bytes) -> Bytes:
    rows, columns = luma.shape
    wide = np.pad(luma, SWAY, "edge")
    down = np.maximum.reduce([wide[step : step + rows] for step in range(2 * SWAY + 1)])
    return np.maximum.reduce([down[:, step : step + columns] for step in range(2 * SWAY + 1)])


def _flicker(pictures: Bytes) -> Bytes:
    weights = np.array(COLOUR_WEIGHTS, np.int16)[:, None, None]
    steps = [
        (np.abs(pictures[n].astype(np.int16) - pictures[n - 1]) * weights).sum(axis=0, dtype=np.int16)
        for n in _spread(len(pictures), FLICKER_PAIRS)
    ]
    return median_picture(np.minimum(steps, 255).astype(np.uint8))


def _scene(background: Background, remembered: NDArray[np.int64]) -> Scene:
    colours, mean = background.colours, _rounded(background.colours.mean)
    planes = ScenePlanes(
        deviation=squash(1 / colours.axes[Y], 8),
        restless=255 * colours.restless,
        outlier_share=(~background.kept).sum(axis=0, dtype=np.uint8) * np.float32(255 / len(background.kept)),
        flicker=squash(_flicker(background.pictures).astype(np.float32), 15),
        brightness=colours.mean[Y],
        colourfulness=squash(np.abs(colours.mean[CB] - GREY) + np.abs(colours.mean[CR] - GREY), 10),
    )
    left_out = ~background.kept[remembered, None] * np.uint8(255)
    samples = _padded(np.concatenate([background.pictures[remembered], left_out], axis=1))[..., 1:-1, 1:-1]
    samples = samples.reshape(*samples.shape[:3], -1, SCORE_BLOCK).transpose(2, 3, 0, 1, 4)
    return Scene(
        mean=_padded(mean),
        axes=_padded(colours.axes),
        darkest=_padded(~_brightest_nearby(~mean[Y])),
        brightest=_padded(_brightest_nearby(mean[Y])),
        reference=_padded(background.reference[Y]),
        planes=_padded(_rounded(np.stack(planes))),
        samples=np.ascontiguousarray(samples),
    )
