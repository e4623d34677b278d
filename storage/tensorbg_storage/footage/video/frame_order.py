"""Which packets hold frames, and in which order those are shown."""

from dataclasses import dataclass, field

import av
import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.footage.frames import TOO_LARGE, UPRIGHT, Orientation, Shape, check_size
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.video.demuxer import Demuxer, PacketIndex
from tensorbg_storage.footage.video.scan import MISSING, Scan

# Packets decoded to check that timestamps give the decoder's order: more than the longest run of B-frames.
_CHECKED_IF_REORDERED = 24
_CHECKED_IF_IN_ORDER = 4
# MPEG-4 packets up to this size may be placeholders, which give no frame.
_PLACEHOLDER_BYTES = 8


@dataclass
class DecodeResult:
    """The outcome of decoding a range of packets in order."""

    packets: range
    strict: bool
    shown: list[int] = field(default_factory=list)  # the packet of each frame, as they left the decoder
    failed: list[int] = field(default_factory=list)
    shape: Shape = (0, 0)
    orientation: Orientation = UPRIGHT


@dataclass(frozen=True)
class FrameOrder:
    """The frames of a file in the order in which they are shown."""

    shown: Integers  # the packet of each frame
    stamps: Integers | None  # of each frame, in the stream's unit
    decoded: DecodeResult


def find_order(path: AnyPath, index: PacketIndex, scan: Scan, codec: str, container: str, raw: bool) -> FrameOrder:
    """Order frames by their timestamps if decoding the first few confirms it, or else by decoding the whole file."""
    first, count = int(scan.key.argmax()), len(scan.key)
    if scan.corrupt[-1] and count > first + 1:  # the incomplete last packet of a file that was cut short
        count -= 1
    both = (scan.pts != MISSING) & (scan.dts != MISSING)
    stamped = not raw and container not in ("avi", "asf")  # these two store decode times only
    reorders = scan.reorders or (stamped and bool((scan.pts != scan.dts)[both].any()))
    packets = range(first, count)
    decoded = _decode_start(path, index, packets[: _CHECKED_IF_REORDERED if reorders else _CHECKED_IF_IN_ORDER], codec)
    kept = first + np.flatnonzero(~scan.discard[first:count])
    placeholders = codec == "mpeg4" and scan.size.min() <= _PLACEHOLDER_BYTES
    if not placeholders and (stamped or not reorders):
        shown = _confirmed(_by_stamps(scan, kept) if reorders else kept, decoded)
        if shown is not None:
            return FrameOrder(shown, None if raw else _filled(scan.pts[shown], scan.dts[shown]), decoded)
    decoded = _decode(path, index, packets, decoded.strict)
    if not decoded.shown:
        raise TensorbgError(f"no frame of {path} can be decoded: it is damaged or too large ({TOO_LARGE})")
    shown = _with_failures(decoded)
    if stamped and reorders and np.array_equal(shown, _by_stamps(scan, np.sort(shown))):
        return FrameOrder(shown, scan.pts[shown], decoded)
    return FrameOrder(shown, None if raw else _filled(scan.dts[np.sort(shown)], scan.pts[np.sort(shown)]), decoded)


def _decode_start(path: AnyPath, index: PacketIndex, packets: range, codec: str) -> DecodeResult:
    """Decode the first packets, and choose whether to be strict.

    Most decoders report damage only when strict, but then they also reject the harmless quirks of some cameras.
    """
    if codec == "h264":  # it flags damaged frames anyway
        return _decode(path, index, packets, strict=False)
    strict = _decode(path, index, packets, strict=True)
    if packets[0] not in strict.failed:
        return strict
    lenient = _decode(path, index, packets, strict=False)
    return strict if lenient.failed else lenient


def _decode(path: AnyPath, index: PacketIndex, packets: range, strict: bool) -> DecodeResult:
    decoded = DecodeResult(packets, strict)
    with Demuxer(path, index) as demuxer:
        demuxer.go_to(packets.start)
        decoder = demuxer.ready_decoder(strict)
        for number in range(packets.start, packets.stop + 1):
            packet = demuxer.take() if number < packets.stop else None
            if packet is not None:
                packet.pts = number
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                if packet is not None:
                    decoded.failed.append(number)
                continue
            if frames and not decoded.shown:
                decoded.shape, decoded.orientation = (frames[0].height, frames[0].width), Orientation.of(frames[0])
                check_size(path, decoded.shape)
            decoded.shown += [frame.pts for frame in frames if frame.pts is not None]
    return decoded


def _by_stamps(scan: Scan, packets: Integers) -> Integers:
    """Packets sorted by timestamp within each stretch of one clock; none if the timestamps leave the order open."""
    pts, dts = scan.pts[packets], scan.dts[packets]
    if not len(packets) or (pts == MISSING).any():
        return packets[:0]
    back = (dts[1:] < dts[:-1]) & (dts[1:] != MISSING)
    back |= scan.key[packets[1:]] & (pts[1:] <= pts[:-1])  # A keyframe is shown after all earlier packets.
    stretch = np.append(0, back.cumsum())
    order = np.lexsort((pts, stretch))
    tied = (np.diff(pts[order]) == 0) & (np.diff(stretch[order]) == 0)
    return packets[:0] if tied.any() else packets[order]


def _confirmed(expected: Integers, decoded: DecodeResult) -> Integers | None:
    """Return the `expected` order if the decoder gave the same, and otherwise None.

    Opening frames that depend on pictures from before the file began are left out.
    """
    found = np.flatnonzero(np.isin(expected, decoded.shown[:1]))
    if decoded.failed or not len(found) or (expected[: found[0]] >= decoded.packets.stop).any():
        return None
    expected = expected[found[0] :]
    return expected if expected[expected < decoded.packets.stop].tolist() == decoded.shown else None


def _with_failures(decoded: DecodeResult) -> Integers:
    """Return the decoder's order, with each failed packet put after all earlier ones to keep later times right."""
    shown = np.array(list(dict.fromkeys(decoded.shown)), np.int64)
    lost = np.setdiff1d(np.array(decoded.failed, np.int64), shown)
    place = np.zeros(decoded.packets.stop, np.int64)
    place[shown] = np.arange(1, len(shown) + 1)
    return np.insert(shown, np.maximum.accumulate(place)[lost], lost)


def _filled(stamps: Integers, spare: Integers) -> Integers | None:
    """Take the more complete of two sets of timestamps, and fill its holes from the frame before.

    Return None if all are missing or equal.
    """
    stamps = spare if (spare == MISSING).sum() < (stamps == MISSING).sum() else stamps
    known = np.flatnonzero(stamps != MISSING)
    if not len(known):
        return None
    stamps = stamps[known[np.maximum(np.searchsorted(known, np.arange(len(stamps)), "right") - 1, 0)]]
    return stamps if len(stamps) == 1 or np.ptp(stamps) else None
