"""Which packets hold frames, and in which order those are shown."""

from dataclasses import dataclass, field

import av
import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import Place
from tensorbg_storage.footage.frames import TOO_LARGE, UPRIGHT, Orientation, Shape, check_size
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.video.demuxer import Reel
from tensorbg_storage.footage.video.scan import MISSING, Scan

# Packets decoded to check that timestamps give the decoder's order: more than the longest run of B-frames.
_TRIAL_REORDERED = 24
_TRIAL_PLAIN = 4
# MPEG-4 packets up to this size may be placeholders, which give no frame.
_PLACEHOLDER_BYTES = 8


@dataclass
class Trial:
    """What came of decoding some packets in order."""

    packets: range
    strict: bool
    shown: list[int] = field(default_factory=list)  # the packet of each frame, as they left the decoder
    failed: list[int] = field(default_factory=list)
    shape: Shape = (0, 0)
    orientation: Orientation = UPRIGHT


@dataclass(frozen=True)
class Order:
    shown: Integers  # the packet of each frame
    stamps: Integers | None  # of each frame, in the stream's unit
    trial: Trial


def find_order(path: Place, scan: Scan, codec: str, container: str, raw: bool) -> Order:
    """Order frames by their timestamps if a trial bears that out, and otherwise by decoding the whole file."""
    first, count = int(scan.key.argmax()), len(scan.key)
    count -= bool(scan.corrupt[-1]) and count > first + 1  # the stump of a file that was cut short
    both = (scan.pts != MISSING) & (scan.dts != MISSING)
    stamped = not raw and container not in ("avi", "asf")  # these two store decode times only
    reorders = scan.reorders or (stamped and bool((scan.pts != scan.dts)[both].any()))
    packets = range(first, count)
    trial = _first_trial(path, packets[: _TRIAL_REORDERED if reorders else _TRIAL_PLAIN], codec)
    kept = first + np.flatnonzero(~scan.discard[first:count])
    placeholders = codec == "mpeg4" and scan.size.min() <= _PLACEHOLDER_BYTES
    if not placeholders and (stamped or not reorders):
        shown = _confirmed(_by_stamps(scan, kept) if reorders else kept, trial)
        if shown is not None:
            return Order(shown, None if raw else _filled(scan.pts[shown], scan.dts[shown]), trial)
    trial = _decode(path, packets, trial.strict)
    if not trial.shown:
        raise TensorbgError(f"no frame of {path} can be decoded: it is damaged or too large ({TOO_LARGE})")
    shown = _with_failures(trial)
    if stamped and reorders and np.array_equal(shown, _by_stamps(scan, np.sort(shown))):
        return Order(shown, scan.pts[shown], trial)
    return Order(shown, None if raw else _filled(scan.dts[np.sort(shown)], scan.pts[np.sort(shown)]), trial)


def _first_trial(path: Place, packets: range, codec: str) -> Trial:
    """Most decoders admit to damage only when strict, but then they also reject the harmless quirks of some cameras."""
    if codec == "h264":  # it flags damaged frames anyway
        return _decode(path, packets, strict=False)
    strict = _decode(path, packets, strict=True)
    if packets[0] not in strict.failed:
        return strict
    lenient = _decode(path, packets, strict=False)
    return strict if lenient.failed else lenient


def _decode(path: Place, packets: range, strict: bool) -> Trial:
    trial = Trial(packets, strict)
    with Reel(path) as reel:
        reel.go_to(packets.start, np.empty((4, 0), np.int64))
        decoder = reel.ready_decoder(strict)
        for number in range(packets.start, packets.stop + 1):
            packet = reel.take() if number < packets.stop else None
            if packet is not None:
                packet.pts = number
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                trial.failed += [number] if packet is not None else []
                continue
            if frames and not trial.shown:
                trial.shape, trial.orientation = (frames[0].height, frames[0].width), Orientation.of(frames[0])
                check_size(path, trial.shape)
            trial.shown += [frame.pts for frame in frames if frame.pts is not None]
    return trial


def _by_stamps(scan: Scan, packets: Integers) -> Integers:
    """Packets sorted by timestamp within each stretch of one clock; none if the timestamps leave the order open."""
    pts, dts = scan.pts[packets], scan.dts[packets]
    if not len(packets) or (pts == MISSING).any():
        return packets[:0]
    back = (dts[1:] < dts[:-1]) & (dts[1:] != MISSING)
    back |= scan.key[packets[1:]] & (pts[1:] <= pts[:-1])  # a key is shown after all that precedes it
    stretch = np.append(0, back.cumsum())
    order = np.lexsort((pts, stretch))
    tied = (np.diff(pts[order]) == 0) & (np.diff(stretch[order]) == 0)
    return packets[:0] if tied.any() else packets[order]


def _confirmed(expected: Integers, trial: Trial) -> Integers | None:
    """`expected` if the trial agrees, less any opening frames that depend on pictures from before the file began."""
    found = np.flatnonzero(np.isin(expected, trial.shown[:1]))
    if trial.failed or not len(found) or (expected[: found[0]] >= trial.packets.stop).any():
        return None
    expected = expected[found[0] :]
    return expected if expected[expected < trial.packets.stop].tolist() == trial.shown else None


def _with_failures(trial: Trial) -> Integers:
    """The frames as decoded. A packet that failed keeps a place after all earlier ones, so later times stay right."""
    shown = np.array(list(dict.fromkeys(trial.shown)), np.int64)
    lost = np.setdiff1d(np.array(trial.failed, np.int64), shown)
    place = np.zeros(trial.packets.stop, np.int64)
    place[shown] = np.arange(1, len(shown) + 1)
    return np.insert(shown, np.maximum.accumulate(place)[lost], lost)


def _filled(stamps: Integers, spare: Integers) -> Integers | None:
    """Timestamps with the missing ones taken from `spare`, or else from a neighbour. None if they say nothing."""
    stamps = spare if (spare == MISSING).sum() < (stamps == MISSING).sum() else stamps
    known = np.flatnonzero(stamps != MISSING)
    if not len(known):
        return None
    stamps = stamps[known[np.maximum(np.searchsorted(known, np.arange(len(stamps)), "right") - 1, 0)]]
    return stamps if len(stamps) == 1 or np.ptp(stamps) else None
