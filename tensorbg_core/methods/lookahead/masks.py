"""The foreground of one aligned picture, in cells and then in pixels."""

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.graphcut.cut import Cutter, Gains, Mask
from tensorbg_core.image.components import Regions
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filter_kernels import slopes
from tensorbg_core.image.filters import blur, enlarge, erode, frozen, shrink
from tensorbg_core.image.run_kernels import REGION
from tensorbg_core.methods.lookahead import evidence_kernels as evidence
from tensorbg_core.methods.lookahead import outline_kernels as outline
from tensorbg_core.methods.lookahead.align.illumination import Relit
from tensorbg_core.methods.lookahead.fit.colour_kernels import Gaussians
from tensorbg_core.methods.lookahead.fit.colours import distances, widened
from tensorbg_core.methods.lookahead.settings import Lookahead

THRESHOLD = 3.1  # standard deviations
SMOOTH = 104  # the cut's cost of outline, against gains from -40 to 128
USUAL_DISTANCE = 1.4  # of noise in three dimensions, in the quieter blocks
HOLE_GAIN = -32  # true background has the least gain nearly everywhere; camouflage and false shadow do not
LEAST_STEP = 2  # standard deviations across an outline, on average
CRISP = 0.75  # of the step across an outline, that must lie within a cell of it
MANY_SPOTS = 20
SPOT_EDGE, SPOT_CORE = 4, 7  # standard deviations, with no allowance for light
LARGEST_SPOT = 256  # cells; the cut keeps anything larger by itself


class Finder:
    """Finds masks of one shape, one after another."""

    def __init__(self, method: Lookahead, shape: tuple[int, int], least_area: float) -> None:
        self._method, self._least_area = method, least_area
        self._smooth = SMOOTH if method.uses("cut") else 0
        self._cutter = Cutter(shape, self._smooth)
        self._work = np.zeros((4, *shape), np.float32)

    def __call__(self, relit: Relit, background: Gaussians, settled: Gaussians | None) -> Mask:
        method, cells, wide = self._method, relit.cells, widened(relit.cells)
        far, sharp = distances(cells, wide, background)
        if settled:
            far, sharp = map(np.minimum, (far, sharp), distances(cells, wide, settled))
        scale = _unrest(far, relit.doubt) / method.sensitivity
        mask = outliers = far > THRESHOLD * scale
        if mask.any():
            gains = self._gains(cells, background, far, THRESHOLD * scale)
            mask = np.ascontiguousarray(self._cutter.cut(gains))
            if method.uses("holes") and mask.any():
                _fill_holes(mask, gains)
            if method.uses("shadows"):
                self._add_crisp(mask, outliers, far)
        if method.uses("spots") and self._least_area <= LARGEST_SPOT:
            _add_spots(mask, sharp, scale)
        if mask.any():
            regions = Regions(mask)
            unwanted = regions.areas < self._least_area
            if method.uses("shadows"):
                unwanted |= self._only_light(regions, mask, cells[0], background.mean[0], far, scale)
            regions.paint(mask, unwanted, False)
        return mask

    def _gains(self, cells: Bytes, background: Gaussians, far: Floats, threshold: float) -> Gains:
        ratios, unlike, across, down = self._work
        if self._method.uses("shadows"):
            evidence.dimming(cells, background.mean, ratios, unlike)
            slopes(ratios, across, down)
            evidence.unlike_shadow(across.ravel(), down.ravel(), unlike.ravel())
            unlike = blur(unlike, 1)
        gains = np.empty(far.shape, np.int16)
        evidence.gains(
            far.ravel(), threshold, ratios.ravel(), unlike.ravel(), background.wide[2].ravel(), gains.ravel()
        )
        for border in gains[0], gains[-1], gains[:, 0], gains[:, -1]:  # or specks there would need only half an outline
            border -= self._smooth // 2
        return gains

    def _add_crisp(self, mask: Mask, outliers: Mask, far: Floats) -> None:
        """A plain, dim object on plain ground differs from a shadow only in having no penumbra."""
        regions = Regions(outliers)
        lost = regions.areas >= max(self._least_area, 64)
        lost &= regions.sums(mask, lost) < regions.areas / 4
        if not lost.any():
            return
        place = np.zeros_like(mask)
        regions.paint(place, lost)
        (rim, near), (_, wide) = sums = np.zeros((2, 2, regions.count))
        runs, inside = regions.runs[lost[regions.runs[:, REGION]]], erode(place, 1)
        for reach, out in zip((1, 3), sums, strict=True):
            evidence.rims(runs, inside, far, reach, out)
        regions.paint(mask, lost & (rim < 0.3 * regions.areas) & (near > CRISP * wide))

    def _only_light(self, regions: Regions, mask: Mask, luma: Bytes, mean: Floats, far: Floats, scale: float) -> Mask:
        """Shadows and pools of light: regions through which the background's pattern shows, or that fade out softly."""
        pattern, shown, rim, steps = sums = np.zeros((4, regions.count))
        inside = erode(mask, 1)
        evidence.patterns(regions.runs, inside, luma, mean, sums[:2])
        evidence.rims(regions.runs, inside, far, 2, sums[2:])
        soft = steps < LEAST_STEP * scale * rim
        hides = (pattern > regions.areas / 4) & (shown < 0.3 * pattern)  # as an object out of focus does
        return (soft & ~hides) | (shown > 0.6 * pattern + 2)


def _unrest(far: Floats, least: float) -> float:
    """How much noisier this frame is than the samples, as after a gust or between keyframes."""
    blocks = shrink(far[::4], 4).ravel()
    quarter = len(blocks) // 4
    return min(max(float(np.partition(blocks, quarter)[quarter]) / USUAL_DISTANCE, least), 2 * least)


def _fill_holes(mask: Mask, gains: Gains) -> None:
    holes = Regions(~mask)
    if holes.count > 1:
        enclosed = holes.areas < holes.areas.max()
        holes.paint(mask, enclosed & (holes.sums(gains, enclosed) > HOLE_GAIN * holes.areas))


def _add_spots(mask: Mask, far: Floats, scale: float) -> None:
    """Objects too small to pay for their outline in the cut: distinct, and with quiet background all round."""
    spots = Regions((far > SPOT_EDGE * scale) | mask)
    lone = spots.areas <= LARGEST_SPOT
    lone &= spots.sums(mask, lone) == 0
    if not lone.any():
        return
    for contrast in SPOT_CORE, 2 * SPOT_CORE:  # many faint ones at once are weather, or the encoder's
        found = lone & (
            spots.sums(far > contrast * scale, lone) >= spots.areas / 4
        )  # it may half cover the other cells
        if found.sum() <= MANY_SPOTS:
            spots.paint(mask, found)
            return


def rehearse(cells: Bytes) -> None:
    mask, far = np.ones(cells.shape[1:], np.bool_), cells[0].astype(np.float32)
    regions = Regions(mask)
    for values in mask, far, far.astype(np.int16):
        regions.sums(values)
    in_detail(mask, cells[0], cells[0], cells[0].repeat(2, 0).repeat(2, 1), 2, 1)


def in_detail(mask: Mask, luma: Bytes, ground: Bytes, pixels: Bytes, size: int, stride: int) -> Mask:
    """A mask of cells of `size` pixels at every `stride`-th pixel, its outline placed by the frame's own pixels."""
    points = np.ascontiguousarray(enlarge(mask, size // stride, tuple(-(-length // stride) for length in pixels.shape)))
    flat, width = mask.ravel(), mask.shape[1]  # NumPy is far faster on one long run than on many rows
    first = flat[: -width - 1]
    corners = ((first != flat[1:-width]) | (first != flat[width:-1]) | (first != flat[width + 1 :])).nonzero()[0]
    outline.refine(mask, luma, ground, corners, size // stride, stride, frozen(pixels), points)
    return points
