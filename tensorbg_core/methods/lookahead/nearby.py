"""The decoded frames around the one that is being judged."""

from collections.abc import Iterator, Mapping

from tensorbg_core.footage import Bytes, Footage, Frame
from tensorbg_core.methods.lookahead.cells import Y, to_cells


class NearbyFrames(Mapping[int, Bytes]):
    """Maps the numbers of the undamaged frames that are held to their cells, which are worked out when first needed.

    It moves forward through the frames in `numbers`. A cell is `size` pixels wide.
    """

    def __init__(self, footage: Footage, numbers: range, size: int) -> None:
        self._decoded, self._size = zip(numbers, footage.frames(numbers), strict=True), size
        self._next, self._stop = numbers.start, numbers.stop
        self._frames: dict[int, Frame] = {}
        self._planes: dict[int, tuple[Bytes, Bytes, Bytes]] = {}
        self._cells: dict[int, Bytes] = {}

    def hold(self, numbers: range, is_busy: bool) -> None:
        """Decode up to the last of these frames, and forget those before the first.

        If the scene `is_busy`, all cells will be needed. They are then worked out while each frame is in the cache.
        """
        for number in [number for number in self._frames if number < numbers.start]:
            for held in self._frames, self._planes, self._cells:
                held.pop(number, None)
        while self._next < min(numbers.stop, self._stop):
            number, frame = next(self._decoded)
            self._next += 1
            if frame.valid:
                self._frames[number] = frame
                if is_busy:
                    self._cells[number] = to_cells(self._yuv(number), self._size)

    def frame(self, number: int) -> Frame:
        return self._frames[number]

    def luma(self, number: int) -> Bytes:
        """Return a frame's Y at its full size."""
        return self._yuv(number)[Y]

    def _yuv(self, number: int) -> tuple[Bytes, Bytes, Bytes]:
        if number not in self._planes:
            self._planes[number] = self._frames[number].yuv()
        return self._planes[number]

    def __getitem__(self, number: int) -> Bytes:
        if number not in self._cells:
            self._cells[number] = to_cells(self._yuv(number), self._size)
        return self._cells[number]

    def __contains__(self, number: object) -> bool:
        return number in self._frames

    def __iter__(self) -> Iterator[int]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)
