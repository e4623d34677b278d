"""Label the tracks that have no label yet, a batch at a time."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from tensorbg.labelling.detectors import Detection, Detector
from tensorbg.labelling.views import MOST_VIEWS, View, best_views, detect_in, in_every_frame
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.tracks.labels import UNKNOWN
from tensorbg.queries.tracks.loading import CameraTracks, batches_of
from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Bytes
from tensorbg_core.plurals import counted
from tensorbg_core.tracking.columns import Integers
from tensorbg_storage.store.labels import Label, add_labels, recordings_at
from tensorbg_storage.store.playback import SourceGone

log = logging.getLogger("tensorbg")

MIN_SCORE = 0.5
SURE_SCORE = 0.85  # After a detection with this score, the track's other views are not looked at.
BATCH_TRACKS = 100  # Labels are saved after so many, so a stopped command loses about a minute's work.
REPORT_SECONDS = 30
UNDECODABLE = "their frames can no longer be decoded; restore the footage"


@dataclass
class LabelSummary:
    """What `Results.label` did."""

    labels: Counter[str] = field(default_factory=Counter)  # how many tracks were given each label
    kept: int = 0  # tracks that had a label already
    skipped: Counter[str] = field(default_factory=Counter)  # how many are left without a label, for each reason
    model_calls: int = 0
    other_models: set[str] = field(default_factory=set)  # those that made labels which were kept

    @property
    def labelled(self) -> int:
        return self.labels.total()

    def __str__(self) -> str:
        listed = ", ".join(f"{count:,} {name}" for name, count in self.labels.most_common())
        lines = [f"Labelled {counted(self.labelled, 'track')}" + (f": {listed}." if listed else ".")]
        if self.kept:
            lines[0] += f" {self.kept:,} had a label already."
        if self.other_models:
            lines.append(f"The labels of {', '.join(sorted(self.other_models))} were kept; --overwrite replaces them.")
        lines += [f"Could not label {counted(count, 'track')}: {reason}" for reason, count in self.skipped.items()]
        return "\n".join(lines)


@dataclass
class _Candidate:
    """A track that is being labelled."""

    number: int
    views: list[View]
    seen: list[tuple[View, Detection | None]] = field(default_factory=list)
    fault: str = UNDECODABLE

    @property
    def best_score(self) -> float:
        return max((found.score for _, found in self.seen if found), default=0)


class Labeller:
    """Labels the objects of cameras, and keeps a `summary` of all that it has done."""

    def __init__(self, detector: Detector, min_score: float | None, overwrite: bool) -> None:
        self._min_score = MIN_SCORE if min_score is None else min_score
        if not isinstance(self._min_score, int | float) or not 0 <= self._min_score <= 1:
            raise TensorbgError(f"min_score={min_score!r}: give a number from 0 to 1, such as {MIN_SCORE}")
        self._detector, self._overwrite, self._reported = detector, overwrite, time.monotonic()
        self.summary = LabelSummary()

    def label(self, camera: StoredCamera, span: range) -> None:
        """Label the objects that touch `span`."""
        for part in batches_of(camera, span):
            tracks = CameraTracks.read(camera, part)
            is_wanted = tracks.touching(part) & tracks.is_object
            if part.start != span.start:  # The part before has dealt with those that began in it.
                is_wanted &= tracks.table.first_time.to_numpy() >= part.start
            is_kept = is_wanted & tracks.labels.is_current.to_numpy() & (not self._overwrite)
            self._note_kept(tracks, np.flatnonzero(is_kept))
            readers = [reader for reader in map(StoreReader, tracks.stores) if len(reader.times)]
            numbers = np.flatnonzero(is_wanted & ~is_kept)
            for first in range(0, len(numbers), BATCH_TRACKS):
                self._report(camera, first, len(numbers))
                self._label_batch(tracks, readers, numbers[first : first + BATCH_TRACKS])

    def _note_kept(self, tracks: CameraTracks, numbers: Integers) -> None:
        self.summary.kept += len(numbers)
        models = {label.model for number in numbers.tolist() for label in tracks.attached_labels.by_track[number]}
        self.summary.other_models |= models - {self._detector.name}

    def _report(self, camera: StoredCamera, done: int, total: int) -> None:
        if done and time.monotonic() - self._reported > REPORT_SECONDS:
            log.info("Camera %s: %s of %s tracks", camera.name, f"{done:,}", f"{total:,}")
            self._reported = time.monotonic()

    def _label_batch(self, tracks: CameraTracks, readers: list[StoreReader], numbers: Integers) -> None:
        candidates = []
        for number, best_time in zip(numbers.tolist(), tracks.column("best_time")[numbers].tolist(), strict=True):
            path, reader = tracks.paths.of(np.array([number])), _reader_at(readers, best_time)
            candidates.append(
                _Candidate(number, best_views(in_every_frame(path, reader.times), best_time, reader.shape))
            )
        for turn in range(MOST_VIEWS):
            unsure = [each for each in candidates if each.best_score < max(SURE_SCORE, self._min_score)]
            wanted = [(each.views[turn], each) for each in unsure if turn < len(each.views)]
            for view, candidate, picture in _pictures(readers, wanted):
                candidate.seen.append((view, detect_in(view, picture, self._detector)))
                self.summary.model_calls += 1
        self._save(tracks, readers, candidates)

    def _save(self, tracks: CameraTracks, readers: list[StoreReader], candidates: list[_Candidate]) -> None:
        new: dict[StoreReader, list[Label]] = defaultdict(list)
        replaced: dict[StoreReader, list[Label]] = defaultdict(list)
        for candidate in candidates:
            old = tracks.attached_labels.by_track.get(candidate.number, [])
            if candidate.seen:
                label = self._verdict(candidate, readers, int(tracks.table.best_time.iat[candidate.number]))
                new[_reader_at(readers, label.time)].append(label)
                for each in old:
                    replaced[_reader_at(readers, each.time)].append(each)
                self.summary.labels[label.name] += 1
            elif old and not self._overwrite:
                self.summary.kept += 1
            else:
                self.summary.skipped[candidate.fault] += 1
        for reader in new | replaced:
            add_labels(reader.store, new[reader], replaced[reader], self._detector.classes)

    def _verdict(self, candidate: _Candidate, readers: list[StoreReader], best_time: int) -> Label:
        """Choose the label whose scores add up to the most, of those that reach the least score in some view."""
        found = [(view, detection) for view, detection in candidate.seen if detection]
        votes: dict[str, float] = defaultdict(float)
        for _, detection in found:
            votes[detection.label] += detection.score
        view, best = max(
            (pair for pair in found if pair[1].score >= self._min_score),
            key=lambda pair: (votes[pair[1].label], pair[1].score),
            default=(candidate.seen[0][0], Detection(UNKNOWN, 0, None)),
        )
        [recording] = recordings_at(_reader_at(readers, view.time).store, np.array([view.time])).tolist()
        return Label(best.label, round(best.score, 3), view.time, *view.box, best_time, recording, self._detector.name)


def _reader_at(readers: list[StoreReader], time: int) -> StoreReader:
    return next(reader for reader in readers if time <= reader.times[-1])


def _pictures(
    readers: list[StoreReader], wanted: list[tuple[View, _Candidate]]
) -> Iterator[tuple[View, _Candidate, Bytes]]:
    """Decode the frames of some views, with one pass over each recording. A missing recording stops only its own."""
    by_time = defaultdict(list)
    for view, candidate in wanted:
        by_time[view.time].append((view, candidate))

    def recording_at(time: int) -> tuple[StoreReader, int]:
        reader = _reader_at(readers, time)
        return reader, int(reader.trace(np.searchsorted(reader.times, [time]))[0][0])

    for (reader, _), group in groupby(sorted(by_time), recording_at):
        times = list(group)
        frames = reader.playback.frames(reader.frames[np.searchsorted(reader.times, times)])
        try:
            for moment, frame in zip(times, frames, strict=True):
                if frame.valid:
                    picture = frame.rgb()
                    yield from ((view, candidate, picture) for view, candidate in by_time[moment])
        except SourceGone:
            for moment in times:
                for _, candidate in by_time[moment]:
                    candidate.fault = f"footage of {reader.path} is gone or has changed"
