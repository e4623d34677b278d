"""One pass over a file's packets, which decodes only an occasional keyframe."""

from array import array
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from numpy.typing import NDArray

from tensorbg_storage.footage.frames import Shape
from tensorbg_storage.footage.packed import Integers, Packed
from tensorbg_storage.footage.source import combined_checksum
from tensorbg_storage.footage.video.bitstream import NalReader
from tensorbg_storage.footage.video.demuxer import NEAR, Demuxer, PacketIndex, checksum

MISSING = -(2**63)  # FFmpeg's own value for no timestamp
# Where headers do not announce a change of size, a keyframe is measured this often: about 1% of decoding everything.
_MEASURE_EVERY = 500
# Packets are verified in groups of about this size. Larger groups make the index smaller, but are read further ahead.
_GROUP_BYTES = 2**20


@dataclass(frozen=True)
class Scan:
    """Arrays with an entry for each packet, and facts about the whole stream."""

    pts: Integers
    dts: Integers
    offset: Integers  # -1 where unknown
    size: Integers
    checksum: Integers
    key: NDArray[np.bool_]  # decoding can start here
    corrupt: NDArray[np.bool_]
    discard: NDArray[np.bool_]  # cut by an edit list
    shapes: dict[int, Shape]  # of the keyframes that were measured
    reorders: bool  # frames may leave the decoder in another order than they enter
    losses: list[str]
    file_size: int

    def holes(self) -> Integers:
        """Return the packets near which data is missing.

        FFmpeg flags such a place one packet early. It also flags the joins of whole files, which a keyframe follows.
        """
        return np.array([n for n in np.flatnonzero(self.corrupt) if not self.key[n + 1 : n + 3].any()], np.int64)

    def packet_index(self) -> PacketIndex:
        """Choose seek points at or just before keyframes, not too close together, and start a group at each."""
        located = np.flatnonzero(np.diff(np.maximum.accumulate(self.offset), prepend=-1) > 0)
        before = np.searchsorted(located, np.flatnonzero(self.key), "right") - 1
        chosen = located[before[before >= 0]]
        chosen = chosen[np.diff(chosen // NEAR, prepend=-1) > 0]
        stamps = np.where(self.dts == MISSING, self.pts, self.dts)[chosen]
        points = [chosen, self.offset[chosen], np.where(stamps == MISSING, 0, stamps), self.checksum[chosen]]
        full = 1 + np.flatnonzero(np.diff(self.size.cumsum() // _GROUP_BYTES, prepend=0))
        bounds = np.unique(np.concatenate([[0, len(self.size)], chosen, full]))
        checksums = [combined_checksum(self.checksum[start:stop]) for start, stop in pairwise(bounds)]
        return PacketIndex(
            self.file_size, Packed(points), Packed(np.stack([bounds[1:], np.array(checksums, np.int64)]))
        )


def scan(demuxer: Demuxer) -> Scan:
    """Read every packet of a file that has just been opened."""
    keys = _KeyframeChecker(demuxer)
    rows = array("q")
    while (packet := demuxer.take()) is not None:
        pts, dts, offset = packet.pts, packet.dts, packet.pos
        rows.extend(
            (
                MISSING if pts is None else pts,
                MISSING if dts is None else dts,
                -1 if offset is None else offset,
                packet.size,
                checksum(packet),
                packet.is_keyframe and keys.admit(packet, demuxer.position - 1),
                packet.is_corrupt,
                packet.is_discard,
            )
        )
    keys.measure_latest()
    table = np.frombuffer(rows, np.int64).reshape(-1, 8).T
    shown, decoded, offsets, sizes, checksums = table[:5]
    key, corrupt, discard = table[5:] != 0
    losses = _losses(demuxer, np.maximum(shown, decoded), int((offsets + sizes).max(initial=0))) if rows else []
    return Scan(
        shown,
        decoded,
        offsets,
        sizes,
        checksums,
        key,
        corrupt,
        discard,
        keys.shapes,
        keys.reorders,
        losses,
        demuxer.size,
    )


class _KeyframeChecker:
    """Checks that decoding can really start at the packets flagged as keyframes, and measures the frame size."""

    def __init__(self, demuxer: Demuxer) -> None:
        self.shapes: dict[int, Shape] = {}
        self.reorders = demuxer.decoder.has_b_frames
        self._demuxer = demuxer
        self._nal = NalReader(demuxer.decoder)
        self._headers = b""
        self._headers_changed = False
        self._measured = -_MEASURE_EVERY
        self._latest: tuple[int, av.Packet] | None = None
        self._extractor = None
        if (demuxer.decoder.extradata or b"\0")[0] == 0:  # otherwise the container holds the headers
            with suppress(av.FFmpegError):  # it knows only the codecs that have such headers
                self._extractor = BitStreamFilterContext("extract_extradata", demuxer.stream)

    def admit(self, packet: av.Packet, number: int) -> bool:
        """Whether a decoder that has seen only the start of the file can begin at this packet."""
        if self._nal.is_predicted(packet):
            return False
        headers = self._headers_in(packet)
        changed = bool(headers and self._headers and headers != self._headers)
        self._headers = headers or self._headers
        self._headers_changed |= changed
        self._latest = number, packet
        if changed or number >= self._measured + _MEASURE_EVERY:
            self.measure_latest()
        return bool(headers) or not self._headers_changed

    def measure_latest(self) -> None:
        if self._latest is None:
            return
        (self._measured, packet), self._latest = self._latest, None
        decoder = self._demuxer.ready_decoder(strict=False)
        with suppress(av.FFmpegError):  # damage is found, and reported, when the frame is read
            for frame in decoder.decode(packet) + decoder.decode(None):
                self.shapes[self._measured] = frame.height, frame.width
        self.reorders |= decoder.has_b_frames

    def _headers_in(self, packet: av.Packet) -> bytes:
        if self._extractor is not None:
            copy = av.Packet(packet.size)  # the filter empties the packet that it is given
            copy.update(bytes(packet))
            with suppress(av.FFmpegError):
                for filtered in self._extractor.filter(copy):
                    if filtered.has_sidedata("new_extradata"):
                        return bytes(filtered.get_sidedata("new_extradata"))
        return b""


def _losses(demuxer: Demuxer, stamps: Integers, end: int) -> list[str]:
    """Signs that the packets found are not all that was recorded. Demuxers tend to take damage for the end."""
    notes = [f"parts of the file cannot be read ({demuxer.failures[0]})"] if demuxer.failures else []
    listed = len(demuxer.stream.index_entries) if "mp4" in demuxer.container.format.name else 0
    known = stamps[stamps != MISSING]
    unit, step = float(demuxer.stream.time_base or 0), 1 / float(demuxer.stream.guessed_rate or 1)
    found = int(known.max() - min(known.min(), 0)) * unit + step if len(known) else 0
    promised = _promised_seconds(demuxer)
    unread = demuxer.size - end
    if listed > len(stamps):
        notes.append(f"cut short: it lists {listed} frames, and the last {listed - len(stamps)} are lost")
    elif len(known) and promised > found + 2 * step:
        notes.append(f"cut short: it should last {promised:.1f} s, but its frames end at {found:.1f} s")
    elif end and unread > max(2**16, end // 10) and not listed:  # more than an index or trailing sound would take
        notes.append(f"no frames were found in its last {unread:,} bytes")
    return notes


def _promised_seconds(demuxer: Demuxer) -> float:
    """How long the header says the video is, in formats whose header knows; else 0."""
    stream, kind = demuxer.stream, demuxer.container.format.name
    if kind == "avi":
        return float(stream.frames * (stream.time_base or 0))
    with suppress(KeyError, ValueError):
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        return 3600 * hours + 60 * minutes + seconds
    alone = len(demuxer.container.streams) == 1 and kind in ("matroska,webm", "flv")
    return (demuxer.container.duration or 0) / av.time_base if alone else 0
