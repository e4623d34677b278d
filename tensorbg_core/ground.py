"""The ground plane: the homography that takes points of the picture to metres on level ground.

Stores hold it as text: `x,y=X,Y` for each pair of a pixel and its place on the ground. Like a polygon's text, this may
end in ` @WxH`.
"""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.errors import TensorbgError
from tensorbg_core.regions import NUMBER, scale_to, split_frame_size

Points = NDArray[np.float64]

LEAST_PAIRS = 4
# Points that stray from a line by less than about this share of their spread are as good as on it, because nobody
# picks a pixel more exactly. It bounds the ratio of the least singular value to the greatest.
DEGENERATE = 0.002
MOST_MISFIT = 0.1  # of the points' spread in the picture. A pair that fits worse was mistyped.
LEAST_SPREAD = 0.02  # metres. Smaller spreads far from the origin are degrees of latitude and longitude.


@dataclass(frozen=True)
class GroundPlane:
    """A homography whose third coordinate is positive below the horizon."""

    matrix: Points

    @classmethod
    def fit(cls, pixels: Points, metres: Points) -> "GroundPlane":
        """Fit a plane by the normalised direct linear transform (Hartley and Zisserman, algorithm 4.2).

        Parameters
        ----------
        pixels, metres
            The same points (n, 2) in the picture and on the ground.

        Raises
        ------
        TensorbgError
            If there are fewer than four points, too many lie on one line, or no view of a plane shows them so.
        """
        if len(pixels) < LEAST_PAIRS:
            raise TensorbgError(f"a ground plane needs at least four points, not {len(pixels)}; give each as x,y=X,Y")
        if 0 < _spread(metres) < LEAST_SPREAD and np.abs(metres).max() > 1:
            raise TensorbgError("the ground points seem to be in degrees; give metres from any point that you choose")
        for points, place in (pixels, "in the picture"), (metres, "on the ground"):
            if not _spans_plane(points):
                raise TensorbgError(
                    f"the ground points cannot define a plane, because too many lie on one line or at one spot "
                    f"{place}; give four of which no three are in line, such as the corners of a lane"
                )
        from_pixels, from_metres = _normalisation(pixels), _normalisation(metres)
        equations = _equations(_apply(from_pixels, pixels), _apply(from_metres, metres))
        matrix = np.linalg.inv(from_metres) @ np.linalg.svd(equations)[2][-1].reshape(3, 3) @ from_pixels
        depths = pixels @ matrix[2, :2] + matrix[2, 2]
        if not ((depths > 0).all() or (depths < 0).all()):
            raise TensorbgError(
                "the ground points cannot define a plane, because the horizon would run between them; "
                "check that each pixel is paired with its own place on the ground"
            )
        misfit = np.linalg.norm(_apply(np.linalg.pinv(matrix), metres) - pixels, axis=1).max()
        if misfit > MOST_MISFIT * _spread(pixels):
            raise TensorbgError(
                f"the ground points do not lie on one plane: the best fit misses one by {misfit:.0f} pixels; "
                "check each pair, and use only points on the ground"
            )
        return cls(matrix * np.sign(depths[0]))

    @classmethod
    def from_text(cls, text: str, shape: tuple[int, int]) -> "GroundPlane":
        """Fit the plane of a `ground_text` to frames of `shape` (height, width), which must hold its pixels."""
        pairs = np.array(re.findall(NUMBER, split_frame_size(text)[0]), float).reshape(-1, 4)
        pixels = pairs[:, :2] * scale_to("the ground plane", text, shape)
        if (outside := ((pixels < 0) | (pixels > shape[::-1])).any(axis=1)).any():
            x, y = pairs[outside][0, :2]
            raise TensorbgError(
                f"the ground point {x:g},{y:g} is outside the frame, which is {shape[1]}x{shape[0]}; "
                "give the pixel first and the metres second, as x,y=X,Y"
            )
        return cls.fit(pixels, pairs[:, 2:])

    def metres(self, pixels: Points) -> Points:
        """Return the places (n, 2) on the ground of some pixels (n, 2). Those at or above the horizon are NaN."""
        projected = pixels @ self.matrix[:, :2].T + self.matrix[:, 2]
        return projected[:, :2] / np.where(projected[:, 2:] > 0, projected[:, 2:], np.nan)


def ground_text(pairs: Points) -> str:
    """Check that rows of x, y, X and Y define a plane, and return their text."""
    GroundPlane.fit(pairs[:, :2], pairs[:, 2:])
    return " ".join("{:.10g},{:.10g}={:.12g},{:.12g}".format(*pair) for pair in pairs)


def _spread(points: Points) -> float:
    return float(np.linalg.norm(points - points.mean(axis=0), axis=1).mean())


def _spans_plane(points: Points) -> bool:
    """Whether some four of the points have no three in line. Only then does one homography alone leave all in place."""
    extents = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if extents[1] <= DEGENERATE * extents[0]:
        return False
    whitened = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[0] * np.sqrt(len(points))
    singular = np.linalg.svd(_equations(whitened, whitened), compute_uv=False)
    return bool(singular[7] > DEGENERATE * singular[0])


def _normalisation(points: Points) -> Points:
    """Return the similarity that centres the points and gives them a mean distance of √2 from the origin."""
    scale, (x, y) = np.sqrt(2) / _spread(points), points.mean(axis=0)
    return np.array([[scale, 0, -scale * x], [0, scale, -scale * y], [0, 0, 1]])


def _equations(source: Points, target: Points) -> Points:
    """Return the (2n, 9) matrix whose null vector is the homography from `source` to `target`."""
    points, zeros = np.column_stack([source, np.ones(len(source))]), np.zeros((len(source), 3))
    return np.block([[points, zeros, -target[:, :1] * points], [zeros, points, -target[:, 1:] * points]])


def _apply(matrix: Points, points: Points) -> Points:
    projected = points @ matrix[:, :2].T + matrix[:, 2]
    return projected[:, :2] / projected[:, 2:]
