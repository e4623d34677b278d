"""Where units leave their pieces for the finish tasks, so that neither memory nor the network need hold them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import msgpack
import numpy as np
from numcodecs import Zstd

from tensorbg_core.detector import Piece
from tensorbg_core.graphcut.seams import packed
from tensorbg_storage.backends.folder import SCRATCH, Folder

_CODEC = Zstd(level=1, checksum=True)


@dataclass(frozen=True)
class Scratch:
    """The scratch files of one run."""

    folder: Folder
    run: str

    @property
    def marker(self) -> str:
        """The file that says what the run's tasks have in common."""
        return f"{SCRATCH}/{self.run}/job"

    def is_open(self) -> bool:
        """False once the run is over or another has begun, and on a machine that does not share the store."""
        return self.folder.has(self.marker)

    @contextmanager
    def opened(self, job: bytes) -> Iterator[None]:
        """For the holder of the store's lease. Closing it stops the tasks that use it."""
        self.folder.write({self.marker: job}, durable=False)
        try:
            yield
        finally:
            with suppress(OSError):
                self.folder.remove(self.marker)

    def spill(self, tile: int, pieces: Iterable[Piece], limit: int) -> list[str]:
        """Write pieces of one shard and tile, in files of about `limit` bytes. The same pieces get the same keys."""
        keys = []
        for first, content in _batches(pieces, limit):
            keys.append(f"{SCRATCH}/{self.run}/{first}-{tile}")
            self.folder.write({keys[-1]: content}, durable=False)
        return keys

    def pieces(self, keys: Iterable[str]) -> Iterator[Piece]:
        """Read back what `spill` wrote, holding one file at a time."""
        for key in keys:
            for frame, valid, cut, encoded in msgpack.unpackb(self.folder.read(key)):
                fields = {
                    name: np.frombuffer(_CODEC.decode(values), "<f4").reshape(shape)
                    if values
                    else np.empty(shape, "f4")
                    for name, (shape, values) in encoded.items()
                }
                yield Piece(frame, valid, bytes(_CODEC.decode(cut)) if cut else b"", fields)

    def release(self, keys: Iterable[str]) -> None:
        self.folder.remove(*keys)


def _batches(pieces: Iterable[Piece], limit: int) -> Iterator[tuple[int, bytes]]:
    """The first frame and the content of each file."""
    records, size = [], 0
    for piece in pieces:
        # Zstandard cannot read back an empty buffer, which a tile between the points of the field's grid gives.
        cut = _CODEC.encode(content) if (content := packed(piece.cut)) else b""
        fields = {
            name: (field.shape, _CODEC.encode(np.ascontiguousarray(field, "<f4")) if field.size else b"")
            for name, field in piece.fields.items()
        }
        records.append((int(piece.frame), bool(piece.valid), cut, fields))
        size += len(cut) + sum(len(values) for _, values in fields.values())
        if size >= limit:
            yield records[0][0], msgpack.packb(records)
            records, size = [], 0
    if records:
        yield records[0][0], msgpack.packb(records)
