"""The masks of a few frames under several settings, without a run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from tensorbg.queries.threads import thread_map
from tensorbg.queries.times import clock_text, offset_text
from tensorbg.render.excerpts import ExcerptArchive
from tensorbg.render.motion import Thumbnailer, changed_share
from tensorbg_core.detector import Detector
from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Bytes, Footage, Frame
from tensorbg_core.image.tiles import Box
from tensorbg_core.regions import Mask, blanked_pixels, outside
from tensorbg_core.settings import Settings
from tensorbg_flows.cluster.compiling import compile_once
from tensorbg_flows.cluster.machine import usable_cores
from tensorbg_storage.footage import Source
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.thinning import Thinned, sampled_frames
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.writing import Display
from tensorbg_storage.store.playback import BlankedFrame

MOMENTS = 3  # a second apart
# A method is given this much footage on either side of the moments: the longer of a time and a number of the frames
# that it sees, but no more source frames than can be indexed quickly.
CONTEXT_SECONDS, CONTEXT_FRAMES, MOST_CONTEXT_FRAMES = 240, 200, 8000
SEARCH_SECONDS, SEARCH_FRAMES = 60, 48  # Motion is looked for this far from the best probe, in so many frames.
SAMPLE_SPACING = 4  # Frames that a method asks for at least this far apart, on average, are samples of the background.
DECODED_PIXELS = 400 * 1920 * 1080  # the most to decode on the way to samples: about two core-seconds
CACHED_PIXELS = 128 * 1920 * 1080  # the most to keep for the next setting: 400 MB
# A per-pixel method learns from as many frames as it expects to manage in this time, but from no fewer than these.
MODEL_SECONDS, LEAST_TRAINING_FRAMES = 5, 64


class Moment(NamedTuple):
    """One frame of a preview."""

    time: str
    picture: Bytes  # (height, width, 3), with the ignored regions blanked
    pixel_aspect: Fraction
    masks: list[Mask]  # one for each of the settings


def preview(
    archive: ExcerptArchive, variants: Sequence[Settings], at: str | None, watched: Mapping[str, str]
) -> list[Moment]:
    """Compute the masks of up to three frames, a second apart.

    Parameters
    ----------
    archive
        The footage.
    variants
        The settings to compare, which differ only in sensitivity.
    at
        The time of the first frame as the user typed it, or None to look for a time with motion.
    watched
        The regions to be outlined. They are only checked here, so that a mistake is reported before the work is done.
    """
    settings, time = variants[0], None if at is None else archive.time_of(at)
    context, thumbnail = _context(archive.rate(time), settings.sample_fps), Thumbnailer(settings.ignore)
    middle = archive.busiest_time(context, thumbnail) if time is None else time
    with TemporaryDirectory(prefix="tensorbg-") as scratch, threadpool_limits(1):
        source, source_times = archive.around(middle, context, Path(scratch))
        outside(dict(watched), source.shape)
        blanked = blanked_pixels(settings.ignore, source.shape)
        footage = _QuickFootage(source, settings.sample_fps)
        times = source_times[footage.numbers]
        # A time that was printed to the millisecond still means its frame.
        first = max(0, int(np.searchsorted(times, middle + SECOND // 1000, "right")) - 1)
        step = max(1, min(round(footage.rate), footage.count // (2 * MOMENTS)))
        if time is None:
            first = max(0, min(footage.busiest(first, thumbnail) - step, footage.count - 1 - (MOMENTS - 1) * step))
        shown = range(first, footage.count, step)[:MOMENTS]
        frames = footage.keep(shown)
        masks = [_masks(variant, footage, shown) for variant in variants]
        [stretch], _ = source.trace(footage.numbers[[first]])
        aspect = Display.of(source.stretches[stretch].part, source.shape).pixel_aspect
        moments = []
        for clock, frame, *each in zip(archive.calendar.shown(times[list(shown)]), frames, *masks, strict=True):
            title = clock_text(clock, 1) + offset_text(clock) + ("" if frame.valid else " damaged")
            moments.append(Moment(title, BlankedFrame(frame, blanked).rgb(), aspect, each))
        return moments


def _context(rate: float, sample_fps: float | None) -> int:
    """Return the nanoseconds of footage to index on either side of the moments."""
    seconds = max(CONTEXT_SECONDS, CONTEXT_FRAMES / min(rate, sample_fps or rate))
    return round(min(seconds, MOST_CONTEXT_FRAMES / rate) * SECOND)


def _masks(settings: Settings, footage: Footage, shown: range) -> list[Mask]:
    whole, frames, detector = Box.whole(footage.shape), shown, Detector(settings, footage)
    if detector.tiled:  # Per-pixel models learn from consecutive frames.
        detector, shown = _shortened(settings, footage, shown)
        frames = range(shown.start, shown[-1] + 1)
    compile_once(detector)
    return [detector.join([whole], [piece]).mask for piece in detector.run(whole, frames) if piece.frame in shown]


def _shortened(settings: Settings, footage: Footage, shown: range) -> tuple[Detector, range]:
    """Return a detector with only as much footage as it can learn from quickly, and the new numbers of `shown`."""
    margin = footage.count
    while True:
        first, stop = max(0, shown.start - margin), min(footage.count, shown[-1] + 1 + margin)
        detector = Detector(settings, Thinned(footage, np.arange(first, stop), footage.rate))
        moved = range(shown.start - first, shown[-1] + 1 - first, shown.step)
        frames = range(0 if settings.method.recursive else moved.start, moved.stop)
        if margin <= LEAST_TRAINING_FRAMES or detector.seconds(Box.whole(footage.shape), frames) <= MODEL_SECONDS:
            return detector, moved
        margin = margin * 2 // 3


class _QuickFootage:
    """The footage that a run would see, with quicker access to the samples that a method takes of the background.

    Samples are decoded in parallel, and once for all the settings. Where it would take long to decode from the
    keyframes up to the samples, frames nearer to the keyframes stand in for them.
    """

    def __init__(self, source: Source, sample_fps: float | None) -> None:
        self.numbers = sampled_frames(source.times, source.rates, sample_fps)  # in the source
        self.count, self.shape, self.rate = len(self.numbers), source.shape, min(source.rate, sample_fps or source.rate)
        self.gaps = source.gaps.among(self.numbers)
        self._source, self._area = source, Box.whole(source.shape).area
        self._cache: dict[int, Frame] = {}  # by the number in the source

    def frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        wanted = self.numbers[list(numbers)]
        if len(wanted) > MOMENTS and np.diff(wanted).mean() >= SAMPLE_SPACING * self._source.rate / self.rate:
            wanted = self._nearer_keyframes(wanted)
            room = max(0, CACHED_PIXELS // self._area - len(self._cache))
            self._load(np.setdiff1d(wanted, list(self._cache))[:room])
            return (self._cache.get(number) or next(self._source.frames([number])) for number in wanted.tolist())
        if all(number in self._cache for number in wanted.tolist()):
            return (self._cache[number] for number in wanted.tolist())
        return self._source.frames(wanted.tolist())

    def keep(self, numbers: range) -> list[Frame]:
        """Return these frames, and keep them for later requests."""
        self._load(self.numbers[list(numbers)])
        return list(self.frames(numbers))

    def busiest(self, near: int, thumbnail: Thumbnailer) -> int:
        """Return the number of the frame that differs most from the usual picture, among some around `near`."""

        def thumbnails(numbers: Integers) -> list[tuple[int, Bytes]]:
            frames = zip(numbers.tolist(), self._source.frames(numbers), strict=True)
            return [(number, thumbnail(frame)) for number, frame in frames if frame.valid]

        reach = max(SEARCH_FRAMES, round(SEARCH_SECONDS * self.rate))
        spread = np.linspace(max(0, near - reach), min(self.count - 1, near + reach), SEARCH_FRAMES).astype(int)
        batches = np.array_split(np.unique(self._nearer_keyframes(self.numbers[spread])), usable_cores())
        found = dict(pair for batch in thread_map(thumbnails, batches) for pair in batch)
        if not found:
            raise TensorbgError("the frames of this stretch are damaged; choose another with --at")
        usual = np.median(list(found.values()), axis=0)
        return int(np.searchsorted(self.numbers, max(found, key=lambda number: changed_share(found[number], usual))))

    def _nearer_keyframes(self, numbers: Integers) -> Integers:
        """Move rising source frames back towards their keyframes, just far enough to keep within `DECODED_PIXELS`."""
        keyframes = self._source.keyframes
        starts = keyframes[np.searchsorted(keyframes, numbers, "right") - 1]
        is_last_after_keyframe = np.diff(starts, append=-1) != 0
        decoded = int((numbers - starts)[is_last_after_keyframe].sum()) * self._area
        return starts + ((numbers - starts) * min(1, DECODED_PIXELS / max(decoded, 1))).astype(int)

    def _load(self, numbers: Integers) -> None:
        batches = np.array_split(numbers, usable_cores())
        frames = thread_map(lambda batch: list(self._source.frames(batch)), batches)
        self._cache.update(zip(numbers.tolist(), (frame for batch in frames for frame in batch), strict=True))
