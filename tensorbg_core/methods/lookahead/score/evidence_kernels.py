"""The evidence for each cell, as whole numbers from 0 to 255.

Pictures have a margin of one cell, and are padded to whole blocks. All arithmetic is exactly rounded (see `Lanes`), so
every processor gives the same numbers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.methods.lookahead.cells import Y
from tensorbg_core.methods.lookahead.constants import BLACK, DARK, GREY, MATCH_NOISE, SCORE_BLOCK, USUAL_SQUARE
from tensorbg_core.methods.lookahead.fit.colour_kernels import load_planes, squared_distances
from tensorbg_core.methods.lookahead.score.network_kernels import PLANAR_RUN, Spans
from tensorbg_core.simd.compiler import kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory, clip, difference, maximum, minimum, where


class FramePlanes(NamedTuple):
    """The evidence that depends on the frame."""

    distance: Any  # the Mahalanobis distance from the background, with allowance for light
    sharp_distance: Any  # the same without that allowance
    brightening: Any  # the signed difference in Y
    ratio: Any  # the share of the background's light that the cell has
    tint: Any  # the change of chroma which that ratio does not explain
    chroma_change: Any
    edge: Any  # the gradient of the frame's Y
    background_edge: Any
    new_edge: Any  # the part of the frame's gradient that is not the background's, dimmed by the ratio
    least_motion: Any  # the smaller of the differences from the two neighbouring frames
    most_motion: Any
    novelty: Any  # the second smallest difference from the samples
    background_novelty: Any  # the smallest difference from the expected colour and the samples that the fit kept
    returns: Any  # how often the frame's colour comes or goes among the samples: twice for a visitor, often for a flag
    beyond_sway: Any  # how far Y lies outside the range of the background around the cell
    lighting: Any  # how much light was taken out when the frame was aligned


class ScenePlanes(NamedTuple):
    """The evidence that depends only on the samples."""

    deviation: Any  # the standard deviation of Y
    restless: Any  # see `Gaussians`
    outlier_share: Any  # the share of the samples that the fit left out
    flicker: Any  # the median difference from one sample to the next
    brightness: Any
    colourfulness: Any


PLANES = (*FramePlanes._fields, *ScenePlanes._fields)
SCENE_PLANES = len(ScenePlanes._fields)


class Search(NamedTuple):
    """The state of the search for a frame's colours among the samples."""

    nearest: Any  # the smallest difference so far
    second_nearest: Any
    nearest_kept: Any  # see `background_novelty`
    limit: Any  # a sample matches if it is nearer than this: about half of the frame's difference from the background
    matched: Any  # 1 if the last sample matched, and otherwise 0
    switches: Any  # how often that has changed


SEARCH_PLANES = len(Search._fields)


class Scene(NamedTuple):
    """What the kernels need to know of a background."""

    mean: Bytes  # three planes
    axes: Floats  # see `Gaussians`
    darkest: Bytes  # the range of the mean Y around each cell
    brightest: Bytes
    reference: Bytes  # the Y that frames are aligned to
    planes: Bytes  # the `ScenePlanes`
    # (rows, columns of blocks, samples, 4, SCORE_BLOCK), with no margin. The fourth plane is 255 where the fit left
    # the sample out, and otherwise 0.
    samples: Bytes


class Pictures(NamedTuple):
    """A frame and its two neighbours, aligned to the background."""

    frame: Bytes
    before: Bytes
    after: Bytes
    ground: Bytes  # the reference's Y in the frame's light
    expected: Bytes  # in each cell, the mean or the settled colour, whichever is nearer to the frame's


def squash(value: Any, half: float) -> Any:
    """Map values from 0 upward to 0 to 255, so that `half` lands in the middle. It takes arrays or lanes."""
    return 255 * value / (value + half)


def _squash_signed(value: Lanes, half: float) -> Lanes:
    return 127 * value / (abs(value) + half) + 128


@unrolled(PLANAR_RUN)
def _compare(scene: Any, settled: Memory, pictures: Any, gain: Lanes, row: Lanes, column: Lanes, out: Memory) -> None:
    y, x = row + 1, column + 1
    new, axes = load_planes(pictures.frame, 3, y, x), load_planes(scene.axes, 9, y, x)

    def square(colour: list[Lanes]) -> Lanes:
        usual, sharp = squared_distances(axes, *(a - b for a, b in zip(new, colour, strict=True)))
        return usual + sharp

    mean, other = load_planes(scene.mean, 3, y, x), load_planes(settled, 3, y, x)
    from_mean, from_other = square(mean), square(other)
    for plane in range(3):
        pictures.expected.at(plane, y, x).store(
            where(from_other < from_mean, other[plane], mean[plane]).astype(np.int32)
        )
    excess = minimum(from_mean, from_other) * (gain * gain / 2) + (0.5 - USUAL_SQUARE)
    out.at(row, column).store(clip(excess, 0, 255).astype(np.int32))


@kernel
def compare(scene: Scene, settled: Bytes, pictures: Pictures, gain: np.float32, out: Bytes) -> None:
    """Fill `pictures.expected`, and write each cell's excess to `out`, which has no margin.

    The excess is the mean of the two squared distances, less `USUAL_SQUARE`. Differences are multiplied by `gain`.
    """
    for y in range(len(out)):
        for x in range(0, out.shape[1], PLANAR_RUN):
            _compare(scene, settled, pictures, gain, y, x, out)


def _colour_difference(first: list[Lanes], second: list[Lanes]) -> Lanes:
    """Return |ΔY| + 2|ΔCb| + 2|ΔCr| for bytes, up to 255."""
    luma, blue, red = (difference(a, b) for a, b in zip(first, second, strict=True))
    chroma = blue.call("uadd.sat", red)
    return luma.call("uadd.sat", chroma).call("uadd.sat", chroma)


def _bytes(picture: Memory, y: Lanes, x: Lanes) -> list[Lanes]:
    return [picture.at(plane, y, x).load() for plane in range(3)]


@unrolled(SCORE_BLOCK)
def _start_search(pictures: Any, y: Lanes, x: Lanes, state: Memory) -> None:
    apart = _colour_difference(_bytes(pictures.frame, y + 1, x + 1), _bytes(pictures.expected, y + 1, x + 1))
    limit = (apart >> 1).call("usub.sat", MATCH_NOISE)
    state.write(Search(apart.like(255), apart.like(255), apart, limit, apart.like(0), apart.like(0)))


@unrolled(SCORE_BLOCK)
def _search_sample(frame: Memory, y: Lanes, x: Lanes, sample: Memory, state: Memory) -> None:
    *colour, left_out = sample.read(4)
    apart, old = _colour_difference(_bytes(frame, y + 1, x + 1), colour), Search(*state.read(SEARCH_PLANES))
    matched = (apart < old.limit).astype(np.uint8)
    new = old._replace(
        nearest=minimum(old.nearest, apart),
        second_nearest=minimum(old.second_nearest, maximum(old.nearest, apart)),
        nearest_kept=minimum(old.nearest_kept, apart | left_out),
        matched=matched,
        switches=old.switches + ((old.matched + matched) & 1),
    )
    state.write(new)


def _frame_planes(scene: Any, pictures: Any, found: Search, gain: Lanes, y: Lanes, x: Lanes) -> FramePlanes:
    def load(array: Memory, *index: Lanes | int) -> Lanes:
        return array.at(*index).load().astype(np.float32)

    def gradient(picture: Memory) -> tuple[Lanes, Lanes]:
        across = load(picture, Y, y, x + 1) - load(picture, Y, y, x - 1)
        return across, load(picture, Y, y + 1, x) - load(picture, Y, y - 1, x)

    def motion(neighbour: Memory) -> Lanes:
        return _colour_difference(_bytes(pictures.frame, y, x), _bytes(neighbour, y, x)).astype(np.float32) * gain

    expected = old, old_blue, old_red = load_planes(pictures.expected, 3, y, x)
    luma, blue, red = ((a - b) * gain for a, b in zip(load_planes(pictures.frame, 3, y, x), expected, strict=True))
    usual, sharp = squared_distances(load_planes(scene.axes, 9, y, x), luma, blue, red)
    brightened = clip(luma / maximum(old - (BLACK - DARK), DARK), -1, 3)  # the ratio, less 1
    chroma_share = minimum(brightened, 0.5)
    old_across, old_down = gradient(pictures.expected)
    across, down = gradient(pictures.frame)
    added_across, added_down = (across - old_across) * gain, (down - old_down) * gain
    before, after, new = motion(pictures.before), motion(pictures.after), old + luma
    outside = maximum(new - load(scene.brightest, y, x), load(scene.darkest, y, x) - new)
    return FramePlanes(
        distance=squash(usual.call("sqrt"), 5),
        sharp_distance=squash(sharp.call("sqrt"), 8),
        brightening=_squash_signed(luma, 20),
        ratio=squash(brightened + 1, 1),
        tint=squash(abs(blue - chroma_share * (old_blue - GREY)) + abs(red - chroma_share * (old_red - GREY)), 8),
        chroma_change=squash(abs(blue) + abs(red), 8),
        edge=squash(abs(old_across + added_across) + abs(old_down + added_down), 20),
        background_edge=squash(abs(old_across) + abs(old_down), 20),
        new_edge=squash(abs(added_across - brightened * old_across) + abs(added_down - brightened * old_down), 20),
        least_motion=squash(minimum(before, after), 20),
        most_motion=squash(maximum(before, after), 20),
        novelty=squash(found.second_nearest * gain, 15),
        background_novelty=squash(found.nearest_kept * gain, 15),
        returns=squash(found.switches + found.matched, 5),
        beyond_sway=squash(clip(outside, 0, abs(luma)), 15),
        lighting=_squash_signed(load(pictures.ground, y, x) - load(scene.reference, y, x), 30),
    )


@unrolled(PLANAR_RUN)
def _describe(scene: Any, pictures: Any, state: Memory, gain: Lanes, y: Lanes, x: Lanes, out: Memory) -> None:
    found = Search(
        *(state.at(plane, x & (SCORE_BLOCK - 1)).load().astype(np.float32) for plane in range(SEARCH_PLANES))
    )
    planes = [plane.astype(np.int32) for plane in _frame_planes(scene, pictures, found, gain, y + 1, x + 1)]
    planes += [scene.planes.at(plane, y + 1, x + 1).load().astype(np.int32) for plane in range(SCENE_PLANES)]
    out.at(y, x).write(first | (second << 16) for first, second in zip(planes[::2], planes[1::2], strict=True))


@kernel
def describe(
    scene: Scene,
    pictures: Pictures,
    gain: np.float32,
    searched: NDArray[np.int64],
    spans: Spans,
    state: Bytes,
    out: NDArray[np.int32],
) -> None:
    """Write the evidence of some blocks to `out`, in the planar layout of `network_kernels`.

    `searched` lists the samples in which to look for the frame's colours. `state` is (SEARCH_PLANES, SCORE_BLOCK)
    of scratch.
    """
    for row, first, stop in spans:
        for y in range(row * SCORE_BLOCK, (row + 1) * SCORE_BLOCK):
            for column in range(first, stop):
                _start_search(pictures, y, column * SCORE_BLOCK, state)
                for sample in searched:
                    _search_sample(pictures.frame, y, column * SCORE_BLOCK, scene.samples[y, column, sample], state)
                for x in range(0, SCORE_BLOCK, PLANAR_RUN):
                    _describe(scene, pictures, state, gain, y, column * SCORE_BLOCK + x, out)
