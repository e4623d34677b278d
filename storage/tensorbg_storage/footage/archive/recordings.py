"""Finding the recordings at the paths that a user gives. No file is opened."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import groupby
from statistics import mode

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_storage.backends.paths import AnyPath, Location, S3Path, parse_path
from tensorbg_storage.footage.archive.listing import entries, image_sequence, is_image, names_text, numbering_notes
from tensorbg_storage.footage.archive.stamps import Stamp, read_stamps
from tensorbg_storage.footage.reading import reading

VIDEO = frozenset(
    ".264 .265 .3gp .asf .avi .dav .flv .h264 .h265 .hevc .m2ts .m4v .mjpeg .mjpg .mkv .mov .mp4 .mpeg .mpg .mts .mxf "  # noqa: SIM905
    ".ogv .ts .vob .webm .wmv .y4m".split()
)
# Recorders invent their own extensions, so every file is tried but these.
SIDECARS = frozenset(".csv .db .idx .ini .json .log .m3u8 .md .pdf .srt .thm .toml .txt .vtt .xml .yaml .yml".split())  # noqa: SIM905
# Recorders leave a thumbnail or a few beside each video, and people leave a preview among thousands of frames.
IMAGES_PER_VIDEO = 5
# Recycle bins, thumbnails and snapshots of Windows, Linux, Synology, QNAP and Samba, in lower case.
SYSTEM_FOLDERS = re.compile(
    r"[#@]recycle|\$recycle\.bin|#snapshot|@(eadir|tmp|sharebin|sharesnap|recently-snapshot|__thumb|transcode|gmt-.*)"
    r"|lost\+found|system volume information"
)
# These mark tensorbg's own clips and overlays, which users may save among the footage.
NOT_FOOTAGE = "a clip or overlay that tensorbg made, not footage"  # a video's comment
CLIPS_MARKER = ".tensorbg-clips"  # in a folder


@dataclass(frozen=True)
class Recording:
    """A video file, or some images of one folder."""

    path: AnyPath
    stamp: Stamp | None = None
    images: tuple[AnyPath, ...] = ()
    image_stamps: tuple[Stamp, ...] = ()
    asked_for: bool = False  # named by the user, not found in a folder

    @property
    def key(self) -> str:
        """The name that identifies it from run to run: its path, with the hour added for dated images."""
        return (
            f"{self.path / format(self.stamp.time, '%Y-%m-%dT%H')}"
            if self.stamp and self.image_stamps
            else str(self.path)
        )


@dataclass
class Listing:
    """The recordings found at the `inputs`, and what was left out."""

    inputs: list[AnyPath]
    recordings: list[Recording] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # why footage is or may be left out, by its path
    unused: dict[AnyPath, str] = field(default_factory=dict)  # videos that have no place in the timeline, and why


def list_recordings(inputs: Sequence[Location], time_format: str | None = None) -> Listing:
    """List the recordings in the order of the `inputs`, and within a folder in the natural order of names."""
    given = [inputs] if isinstance(inputs, str | os.PathLike | S3Path) else inputs
    if not given or "" in given:
        raise TensorbgError("no input was given; name a video file or a folder")
    listing = Listing([_existing(name) for name in given])
    files = [path for path in listing.inputs if not path.is_dir()]
    stamps = dict(zip(files, read_stamps(files, time_format), strict=True))
    for path in listing.inputs:
        if path.is_dir():
            _add_folder(listing, path, time_format)
        elif not path.is_file():
            raise TensorbgError(f"{path} is a pipe or a device; save the footage to a file first")
        elif is_image(path) and len(given) == 1:
            raise TensorbgError(f"{path} is a single image; give the folder of numbered images, {path.parent}")
        elif len(given) > 1 and (is_image(path) or path.suffix.lower() in SIDECARS):  # as from a wildcard
            listing.notes.append(f"skipped {path.name}, which is not a video")
        else:
            listing.recordings.append(Recording(path, stamps[path], asked_for=True))
    if not listing.recordings:
        raise TensorbgError(f"none of the inputs is a video; for images, give their folder, {files[0].parent}")
    return listing


def _existing(name: Location) -> AnyPath:
    path = parse_path(name).absolute()
    with reading(path):
        try:
            path.stat()
        except FileNotFoundError:
            raise TransientError(f"{name} does not exist") from None
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _walk(folder: AnyPath, seen: set[AnyPath], faults: dict[str, str]) -> Iterator[AnyPath]:
    """Yield the files in and below a folder, and add to `faults` whatever cannot be examined."""
    for path in entries(folder):
        if SYSTEM_FOLDERS.fullmatch(path.name.lower()) or path.suffix == ".zarr":
            continue
        try:
            if _is_file(path):
                yield path
            elif _is_new_folder(path, seen):
                yield from _walk(path, seen, faults)
        except TransientError as error:
            if isinstance(error.__cause__, ConnectionError):  # the whole server is down
                raise
            if path.suffix.lower() in VIDEO | SIDECARS or (is_image(path) and not _is_missing(error)):
                yield path  # it keeps its place, and indexing reports it if the fault lasts
            else:
                faults[str(path)] = str(error)


def _is_file(path: AnyPath) -> bool:
    """Unlike `Path.is_file`, raise for a link whose target is missing."""
    with reading(path):
        path.stat()
        return path.is_file()


def _is_missing(error: TransientError) -> bool:
    return isinstance(error.__cause__, FileNotFoundError)


def _is_new_folder(path: AnyPath, seen: set[AnyPath]) -> bool:
    """Whether to descend into `path`: it is a folder, no link has led to it before, and it holds no clips of ours."""
    with reading(path):
        if not path.is_dir() or (real := path.resolve()) in seen:
            return False
    seen.add(real)
    return isinstance(path, S3Path) or not os.path.lexists(path / CLIPS_MARKER)


def _add_folder(listing: Listing, folder: AnyPath, time_format: str | None) -> None:
    """Add a folder's videos, or else its images. Those in the folders below are used only if they have times."""
    everything = list(_walk(folder, {folder, *folder.parents}, listing.faults))
    images = [path for path in everything if is_image(path)]
    others = [path for path in everything if not is_image(path) and path.suffix.lower() not in SIDECARS]
    videos = len(others) if len(others) > 1 else sum(path.suffix.lower() in VIDEO for path in others)
    found = _images(listing, folder, images, time_format) if len(images) > IMAGES_PER_VIDEO * videos else []
    reason = "lies in a folder that is read as images; give the videos a run of their own"
    if not found:
        stamped = zip(others, read_stamps(others, time_format), strict=True)
        found = [Recording(path, stamp) for path, stamp in stamped if stamp or path.parent == folder]
        reason = "is in a subfolder and has no time in its path; give its folder as an input, or give --time-format"
    if (folder / "input").is_dir() and not any(r.path.suffix.lower() in VIDEO or r.images[1:] for r in found):
        raise TensorbgError(f"{folder} holds no footage itself; its frames are in {folder / 'input'}, so give that")
    if not found and listing.faults:
        raise TransientError(next(iter(listing.faults.values())))
    if not found:
        hint = ": files in the folders below are read only if their paths hold dates and times"
        raise TensorbgError(f"{folder} holds no video and no numbered images{hint if others or images else ''}")
    taken = {path for recording in found for path in recording.images or [recording.path]}
    extensions = VIDEO | {r.path.suffix.lower() for r in found if r.stamp and not r.images}
    skipped = []
    for path in everything:
        if path not in taken and path.suffix.lower() in extensions:
            listing.unused[path] = f"{path} {reason}"
        elif path not in taken and str(path) not in listing.faults:
            skipped.append("/".join(path.parts[len(folder.parts) :]))
    if skipped:
        listing.notes.append(f"{folder.name}: skipped {names_text(skipped)}")
    listing.recordings += found


def _images(listing: Listing, folder: AnyPath, images: list[AnyPath], time_format: str | None) -> list[Recording]:
    """Return a recording for each hour of dated images, or else one for the folder's numbered sequence."""
    stamps = dict(zip(images, read_stamps(images, time_format), strict=True))
    dated = [(stamp, path) for path, stamp in stamps.items() if stamp and not stamp.of_folder]
    camera = mode([stamp.camera for stamp, _ in dated] or [""])
    dated = sorted((pair for pair in dated if pair[0].camera == camera), key=lambda pair: pair[0].time.isoformat())
    if len(dated) > max(1, 0.75 * len(images)):
        for path, other in stamps.items():
            if other and not other.of_folder and other.camera != camera:
                listing.faults[str(path)] = f"{path} is named unlike the other images; give each camera its own run"
        hours = defaultdict(list)
        for _, group in groupby(dated, lambda pair: pair[0].time):
            burst = list(group)  # images with the same time are spread over that second or minute
            for n, (stamp, path) in enumerate(burst):
                exact = stamp._replace(time=stamp.time + timedelta(seconds=stamp.precision * n / len(burst)))
                hours[path.parent, f"{stamp.time:%F %H %z}"].append((exact, path))
        return [
            Recording(parent, pairs[0][0], tuple(path for _, path in pairs), tuple(stamp for stamp, _ in pairs))
            for (parent, _), pairs in hours.items()
        ]
    sequence = image_sequence([path for path in images if path.parent == folder])
    if not sequence:
        return []
    listing.notes += [f"{folder.name}: {note}" for note in numbering_notes(sequence)]
    return [Recording(folder, stamps[sequence[0]], tuple(sequence))]
