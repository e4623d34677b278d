"""Cutting times out of the recordings as they are, with their sound and a list of checksums."""

import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.questions.event_table import safe_name
from tensorbg.queries.results import Results
from tensorbg.queries.times import clock_text, length_text
from tensorbg.render import outputs
from tensorbg.render.checksums import ChecksumList
from tensorbg.render.clips import SavedClips
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import Location
from tensorbg_storage.footage.archive.recordings import CLIPS_MARKER, NOT_FOOTAGE
from tensorbg_storage.footage.images import ImageFolder
from tensorbg_storage.footage.reading import changed, reading
from tensorbg_storage.footage.source import Part
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.copying import copy_frames, copy_suffix, copyable_frames
from tensorbg_storage.footage.video.file import Video
from tensorbg_storage.store.playback import Playback
from tensorbg_storage.store.records import SourceRecord


@dataclass
class SavedOriginals(SavedClips):
    lines: list[str] = field(default_factory=list)  # for the user: what each file holds, and the gaps between them


class Piece(NamedTuple):
    """The frames of one recording that stores hold. A recording that crosses midnight is in two stores."""

    playback: Playback
    recording: int  # its place among the records of `playback`
    used: range

    @property
    def record(self) -> SourceRecord:
        return self.playback.records[self.recording]


def write_originals(
    results: Results, output: Location, events: pd.DataFrame | None, show_ignored: bool, overwrite: bool
) -> SavedOriginals:
    """See `tensorbg.cut_originals`."""
    folder = outputs.checked_folder(output)
    wanted = [(camera, span, list(_pieces(camera, span))) for camera, span in _spans(results, events)]
    for camera, _, pieces in wanted if not show_ignored else ():
        _refuse_ignored(camera, pieces)
    writer = _Writer(results, folder, overwrite)
    for camera, span, pieces in wanted:
        writer.cut(camera, span, pieces)
    if not (writer.saved.written or writer.saved.kept or writer.saved.skipped):
        raise TensorbgError("there is no footage in this time range; `tensorbg activity` shows when there is")
    return writer.saved


def _spans(results: Results, events: pd.DataFrame | None) -> list[tuple[StoredCamera, range]]:
    if events is None:
        return [(camera, results.span) for camera in results.cameras]
    cameras = {camera.name: camera for camera in results.cameras}
    return [(cameras[row.camera], range(row.start_time.value, row.end_time.value + 1)) for row in events.itertuples()]


def _pieces(camera: StoredCamera, span: range) -> Iterator[Piece]:
    """Yield the recordings that reach into `span`, without opening them."""
    last: Piece | None = None
    for playback in map(Playback, camera.open_stores(span)):
        for number, record in enumerate(playback.records):
            if record.start >= span.stop or record.start + record.duration <= span.start:
                continue
            if last and (last.record.key, last.record.start, last.used.stop) == (
                record.key,
                record.start,
                record.first,
            ):
                last = last._replace(used=range(last.used.start, record.used.stop))
                continue
            if last:
                yield last
            last = Piece(playback, number, record.used)
    if last:
        yield last


def _refuse_ignored(camera: StoredCamera, pieces: list[Piece]) -> None:
    """An ignored region may be a neighbour's window, and every other picture of the footage blanks it."""
    stored = (piece.playback.store.provenance.settings.get("ignore", {}) for piece in pieces)
    if names := set(camera.ignored).union(*stored):
        raise unblanked(f"camera {camera.name}", names)


def unblanked(who: str, names: Iterable[str]) -> TensorbgError:
    """Return the error for ignored regions that a copy would show."""
    return TensorbgError(
        f"{who} ignores {', '.join(sorted(names))}, which cannot be blanked without encoding again; "
        "add --show-ignored to hand on the whole picture"
    )


def _frames_in(span: range, piece: Piece, part: Part) -> range:
    """Return the frames of a recording that show at some time in `span`."""
    start, stop = np.searchsorted(part.times.array + piece.record.start, [span.start + 1, span.stop]).tolist()
    return range(max(start - 1, piece.used.start), min(stop, piece.used.stop))


class _Writer:
    """Writes the files of one folder, and keeps its list of checksums up to date after each."""

    def __init__(self, results: Results, folder: Path, overwrite: bool) -> None:
        self.saved, self._checksums = SavedOriginals(), ChecksumList(folder)
        self._results, self._folder, self._overwrite, self._is_new = results, folder, overwrite, not folder.exists()

    def cut(self, camera: StoredCamera, span: range, pieces: list[Piece]) -> None:
        reached = None
        for piece in pieces:
            try:
                part = piece.playback.part(piece.recording)
                if not (frames := _frames_in(span, piece, part)):
                    continue
                frames = copyable_frames(part, frames) if isinstance(part, Video) else frames
                times = np.append(part.times.array, part.duration) + piece.record.start
                start, end = int(times[frames.start]), int(times[frames.stop])
                if reached is not None and start > reached + SECOND:
                    self.saved.lines.append(f"There is no footage for {length_text(start - reached)} here.")
                reached = end
                self._save(camera, part, frames, range(start, end))
            except TensorbgError as error:
                self.saved.skipped[piece.record.name] = str(error)

    def _save(self, camera: StoredCamera, part: Part, frames: range, times: range) -> None:
        start, end = camera.calendar.shown([times.start, times.stop])
        title = f"{clock_text(start, 3)} to {clock_text(end, 3)}, frames {frames.start} to {frames[-1]} of "
        title += os.fsencode(part.path.name).decode(errors="backslashreplace")
        moment = clock_text(start, 3).replace(" ", "T").replace("-", "").replace(":", "")
        offset = start.strftime("%z") if camera.calendar.zone else ""
        name = f"{safe_name(camera.name)}_{moment}{offset}_{(times.stop - times.start) / SECOND:.3f}s"
        if isinstance(part, Video):
            name += copy_suffix(part)
            self._copy_video(part, frames, self._folder / name, title)
        elif isinstance(part, ImageFolder):
            self._copy_images(part, frames, self._folder / name)
        self.saved.lines.append(f"{name}: {title}")

    def _copy_video(self, video: Video, frames: range, path: Path, title: str) -> None:
        if path in self.saved.written or path in self.saved.kept:  # Two events may lie between the same keyframes.
            return
        title += f" ({video.fingerprint})"  # Another recording may have the same name and times.
        if self._to_write([path], lambda path: outputs.read_mark(path) == outputs.Mark(title)):
            with outputs.writing(path) as temporary:
                sound = copy_frames(video, frames, temporary, {"comment": NOT_FOOTAGE, "title": title})
            if sound is not None and sound + SECOND < np.ptp(video.times.array[[frames.start, frames[-1]]]):
                self.saved.lines.append(
                    f"{path.name} has only {length_text(sound)} of sound; compare it with {video.path}"
                )
            self._record([path])

    def _copy_images(self, images: ImageFolder, frames: range, folder: Path) -> None:
        numbers = {folder / name: number for number, name in enumerate(images.file_names()) if number in frames}
        written = []

        def is_same(path: Path) -> bool:
            return bool(zlib.crc32(path.read_bytes()) == images.checksums[numbers[path]])

        try:
            for path in self._to_write(list(numbers), is_same):
                with reading(source := images.path / path.name):
                    content = source.read_bytes()
                if zlib.crc32(content) != images.checksums[numbers[path]]:
                    raise changed(source)
                with outputs.writing(path) as temporary:
                    (folder / CLIPS_MARKER).touch()  # A copy of an image cannot say itself that it is not footage.
                    temporary.write_bytes(content)
                written.append(path)
        finally:
            self._record(written)

    def _to_write(self, paths: list[Path], is_current: Callable[[Path], bool]) -> list[Path]:
        """Return the files that are missing, altered or of other footage. Raise if one of them may not be replaced."""
        outputs.outside_stores(paths[0].parent)
        existing = [outputs.outside_stores(path) for path in paths if os.path.lexists(path)]
        outputs.refuse_footage(existing, outputs.recorded_footage(self._results.cameras))
        for path in existing if not self._overwrite else ():
            if not self._checksums.lists(path) and outputs.read_mark(path) is None:
                raise TensorbgError(f"{path} exists and tensorbg did not write it; add --overwrite to replace it")
        kept = {path for path in existing if not self._overwrite and self._checksums.matches(path) and is_current(path)}
        self.saved.kept += sorted(kept)
        return [path for path in paths if path not in kept]

    def _record(self, written: list[Path]) -> None:
        for path in written:
            self._checksums.add(path)
        if written:
            self._checksums.save()
            self.saved.written += written
            if self._is_new:
                (self._folder / CLIPS_MARKER).touch()
