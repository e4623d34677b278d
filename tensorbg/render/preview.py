"""The masks of a few frames under several settings, without a run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from tensorbg.cli.tables import clock_text
from tensorbg.queries.areas import side_by_side
from tensorbg.render.excerpts import GLANCE, Skimmed, changed_share
from tensorbg_core.detector import Detector
from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Bytes, Footage, Frame
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.lookahead.schedule import BEFORE, SAMPLES, WITHIN, Schedule
from tensorbg_core.methods.lookahead.settings import Lookahead
from tensorbg_core.regions import Mask, outside
from tensorbg_core.settings import Settings
from tensorbg_flows.cluster.compiling import compile_once
from tensorbg_flows.cluster.machine import usable_cores
from tensorbg_storage.footage import Source
from tensorbg_storage.footage.thinning import Thinned, sampled_frames
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.file import Video

MOMENTS = 3  # a second apart
MOST_REACH = 8000  # source frames to index on either side
DECODED_PIXELS = 400 * 1920 * 1080  # on the way to the samples: about two core-seconds
HELD_PIXELS = 128 * 1920 * 1080  # of frames that are kept for the next setting: 400 MB
MODEL_SECONDS = 5  # that a method other than the default may take, by its own estimate


class Moment(NamedTuple):
    time: str
    picture: Bytes
    masks: list[Mask]  # one for each of the settings


def preview(archive: Skimmed, variants: Sequence[Settings], at: str | None, zones: Mapping[str, str]) -> list[Moment]:
    """The variants differ only in sensitivity. `zones` are checked against the frames before the work is done."""
    settings, time = variants[0], None if at is None else archive.moment(at)
    reach = _reach(settings, archive.rate(time))
    middle = archive.liveliest(reach) if time is None else time
    with TemporaryDirectory(prefix="tensorbg-") as scratch, threadpool_limits(1):
        source, times = archive.around(middle, reach, Path(scratch))
        for each in dict(zones), settings.ignore:
            outside(each, source.shape)
        footage = _Held(source, settings)
        # A time that was printed to the millisecond still means its frame.
        first = max(0, int(np.searchsorted(times[footage.numbers], middle + SECOND // 1000, "right")) - 1)
        step = max(1, min(round(footage.rate), footage.count // (2 * MOMENTS)))
        if time is None:
            first = max(0, min(footage.liveliest(first) - step, footage.count - 1 - (MOMENTS - 1) * step))
        moments = range(first, footage.count, step)[:MOMENTS]
        footage.prepare(moments)
        masks = [_masks(variant, footage, moments) for variant in variants]
        clocks = archive.calendar.shown(times[footage.numbers[list(moments)]])
        return [
            Moment(clock_text(clock, 1) + " damaged" * (not frame.valid), frame.rgb(), list(each))
            for clock, frame, *each in zip(clocks, footage.frames(moments), *masks, strict=True)
        ]


def _schedule(settings: Settings, count: int, rate: float) -> Schedule:
    return Schedule.of(count, rate, getattr(settings.method, "still_seconds", None))


def _reach(settings: Settings, rate: float) -> int:
    """How far from a frame its samples may lie, in nanoseconds."""
    seen = min(rate, settings.sample_fps or rate)
    frames = (BEFORE + WITHIN) * _schedule(settings, 2**62, seen).spacing * rate / seen
    return round(min(frames, MOST_REACH) / rate * SECOND)


def _masks(settings: Settings, footage: Footage, moments: range) -> list[Mask]:
    whole, frames = Box.whole(footage.shape), moments
    if not isinstance(settings.method, Lookahead):
        footage, moments = _shortened(settings, footage, moments)
        frames = range(moments.start, moments[-1] + 1)
    detector = Detector(settings, footage)
    compile_once(detector)
    return [detector.join([whole], [piece]).mask for piece in detector.run(whole, frames) if piece.frame in moments]


def _shortened(settings: Settings, footage: Footage, moments: range) -> tuple[Footage, range]:
    """With as many frames around the moments as the method can learn from in some seconds."""
    margin = footage.count
    while True:
        first, stop = max(0, moments.start - margin), min(footage.count, moments[-1] + 1 + margin)
        short = Thinned(footage, np.arange(first, stop), footage.rate)
        moved = range(moments.start - first, moments[-1] + 1 - first, moments.step)
        frames = range(0 if settings.method.recursive else moved.start, moved.stop)
        if margin <= SAMPLES or settings.method.build(short).seconds(Box.whole(short.shape), frames) <= MODEL_SECONDS:
            return short, moved
        margin = margin * 2 // 3


def _keyframes(source: Source) -> np.ndarray:
    """The numbers of the frames at which decoding can start."""
    found = [source.bounds[:-1]]
    for stretch, first in zip(source.stretches, source.bounds, strict=False):
        part = stretch.part
        keys = (part.layout.keys.array[1] if isinstance(part, Video) else np.arange(part.count)) - stretch.frames.start
        found.append(first + keys[(keys >= 0) & (keys < len(stretch.frames))])
    return np.unique(np.concatenate(found))


class _Held:
    """The footage that a run would see, with the default method's samples decoded once for all sensitivities.

    Where the way from the keyframes to the samples would take long, frames nearer to the keyframes stand in for them.
    """

    def __init__(self, source: Source, settings: Settings) -> None:
        self.numbers = sampled_frames(source.times, source.rate, settings.sample_fps)  # in the source
        self.count, self.shape = len(self.numbers), source.shape
        self.rate = min(source.rate, settings.sample_fps or source.rate)
        self._source, self._schedule = source, _schedule(settings, self.count, self.rate)
        self._has_samples = isinstance(settings.method, Lookahead)
        self._stand_ins: dict[int, int] = {}
        self._held: dict[int, Frame] = {}

    def frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        wanted = [self._stand_ins.get(number, int(self.numbers[number])) for number in numbers]
        if wanted != sorted(set(wanted)):  # as stand-ins may be
            return (self._held.get(number) or self._decoded([number])[number] for number in wanted)
        fresh = self._source.frames([number for number in wanted if number not in self._held])
        return (self._held.get(number) or next(fresh) for number in wanted)

    def liveliest(self, near: int) -> int:
        """The sample that differs most from the usual picture."""
        self._hold(samples := list(self._schedule.samples(near)))
        step = max(1, self.shape[0] // GLANCE[0])
        frames = zip(samples, self.frames(samples), strict=True)
        glances = {number: frame.yuv()[0][::step, ::step].copy() for number, frame in frames if frame.valid}
        if not glances:
            raise TensorbgError("the frames of this stretch are damaged; choose another with --at")
        usual = np.median(list(glances.values()), axis=0)
        best = max(glances, key=lambda number: changed_share(glances[number], usual))
        return int(np.searchsorted(self.numbers, self._stand_ins[best]))

    def prepare(self, moments: range) -> None:
        if self._has_samples:
            self._hold(sorted({sample for moment in moments for sample in self._schedule.samples(moment)}))
        else:
            self._stand_ins.clear()
        exact = self.numbers[list(moments)].tolist()
        self._stand_ins |= zip(moments, exact, strict=True)
        self._held |= self._decoded(exact)

    def _hold(self, samples: list[int]) -> None:
        numbers, keys, area = self.numbers[samples], _keyframes(self._source), Box.whole(self.shape).area
        starts = keys[np.searchsorted(keys, numbers, "right") - 1]
        way = int((numbers - starts)[np.diff(starts, append=-1) != 0].sum())
        nearer = starts + ((numbers - starts) * min(1, DECODED_PIXELS / area / max(way, 1))).astype(int)
        self._stand_ins = dict(zip(samples, nearer.tolist(), strict=True)) | self._stand_ins
        wanted = sorted({self._stand_ins[sample] for sample in samples})[: HELD_PIXELS // area]
        self._held = {number: self._held[number] for number in wanted if number in self._held}
        missing = np.array([number for number in wanted if number not in self._held], int)
        for found in side_by_side(self._decoded, np.array_split(missing, usable_cores())):
            self._held |= found

    def _decoded(self, numbers: Any) -> dict[int, Frame]:
        return dict(zip(map(int, numbers), self._source.frames(numbers), strict=True))
