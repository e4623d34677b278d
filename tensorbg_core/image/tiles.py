"""Rectangles of pixels, and the ways to cover a frame with them."""

from typing import NamedTuple


class Box(NamedTuple):
    """Rows `top` to `bottom` and columns `left` to `right`, ends excluded."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def whole(cls, shape: tuple[int, int]) -> "Box":
        return cls(0, 0, *shape)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, halo: int) -> "Box":
        return Box(self.top - halo, self.left - halo, self.bottom + halo, self.right + halo)

    def clipped(self, limit: "Box") -> "Box":
        """The part that lies in `limit`."""
        top, left = max(self.top, limit.top), max(self.left, limit.left)
        return Box(top, left, max(top, min(self.bottom, limit.bottom)), max(left, min(self.right, limit.right)))

    def within(self, outer: "Box") -> "Box":
        """The same pixels, counted from the corner of `outer`."""
        return Box(self.top - outer.top, self.left - outer.left, self.bottom - outer.top, self.right - outer.left)

    def sampled(self, stride: int) -> "Box":
        """The points of a grid that lie in the box. Point (i, j) is pixel (i·stride, j·stride)."""
        return Box(*(-(-edge // stride) for edge in self))


def split(shape: tuple[int, int], tile: tuple[int, int]) -> list[Box]:
    """Cover a frame with tiles, row by row. The last of each row and column may be smaller."""
    whole = Box.whole(shape)
    return [
        Box(top, left, top + tile[0], left + tile[1]).clipped(whole)
        for top in range(0, shape[0], tile[0])
        for left in range(0, shape[1], tile[1])
    ]
