"""From the paths that a user gives to a list of recordings in order. No file is opened."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import groupby
from statistics import mode

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_storage.backends.paths import Location, Place, Remote, place
from tensorbg_storage.footage.archive.listing import entries, image_sequence, is_image, names_text, numbering_notes
from tensorbg_storage.footage.archive.stamps import FOLDERS, Stamp, read_stamps

VIDEO = frozenset(
    ".264 .265 .3gp .asf .avi .dav .flv .h264 .h265 .hevc .m2ts .m4v .mjpeg .mjpg .mkv .mov .mp4 .mpeg .mpg .mts .mxf "  # noqa: SIM905
    ".ogv .ts .vob .webm .wmv .y4m".split()
)
# Recorders invent their own extensions, so every file is tried but these.
SIDECARS = frozenset(".csv .db .idx .ini .json .log .m3u8 .md .pdf .srt .thm .toml .txt .vtt .xml .yaml .yml".split())  # noqa: SIM905
# Recorders leave a thumbnail or a few beside each video, and people leave a preview among thousands of frames.
IMAGES_PER_VIDEO = 5
# What tensorbg has made of the footage may be saved among it.
NOT_FOOTAGE = "a clip or overlay that tensorbg made, not footage"  # a video's comment
CLIPS_MARKER = ".tensorbg-clips"  # in a folder


@dataclass(frozen=True)
class Recording:
    """A video file, or some images of one folder."""

    path: Place
    stamp: Stamp | None = None
    images: tuple[Place, ...] = ()
    image_stamps: tuple[Stamp, ...] = ()
    asked_for: bool = False  # named by the user, not found in a folder

    @property
    def key(self) -> str:
        """What it is known by from run to run. Dated images are taken an hour at a time."""
        return (
            f"{self.path / format(self.stamp.time, '%Y-%m-%dT%H')}"
            if self.stamp and self.image_stamps
            else str(self.path)
        )


@dataclass
class Listing:
    inputs: list[Place]
    recordings: list[Recording] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def list_recordings(inputs: Sequence[Location], time_format: str | None = None) -> Listing:
    """In the order given, and within a folder in the natural order of names."""
    given = [inputs] if isinstance(inputs, str | os.PathLike | Remote) else inputs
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


def _existing(name: Location) -> Place:
    path = place(name).absolute()
    try:
        path.stat()
    except FileNotFoundError:
        raise TransientError(f"{name} does not exist") from None
    except OSError as error:
        raise TransientError(f"cannot read {name}: {error.strerror}") from error
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _walk(folder: Place, seen: set[Place], depth: int = FOLDERS) -> Iterator[Place]:
    """The files in and below a folder, apart from stores, clips, the system's own folders, and links back."""
    for path in entries(folder):
        if path.is_file():
            yield path
        elif path.is_dir() and depth and (real := path.resolve()) not in seen:
            seen.add(real)
            is_ours = path.suffix == ".zarr" or (not isinstance(path, Remote) and os.path.lexists(path / CLIPS_MARKER))
            if not (is_ours or path.name.startswith(("@", "$", "#", "lost+found", "System Volume"))):
                yield from _walk(path, seen, depth - 1)


def _add_folder(listing: Listing, folder: Place, time_format: str | None) -> None:
    """Its videos or else its images. Those in the folders below count only if they have times."""
    everything = list(_walk(folder, {folder}))
    images = [path for path in everything if is_image(path)]
    others = [path for path in everything if not is_image(path) and path.suffix.lower() not in SIDECARS]
    videos = len(others) if len(others) > 1 else sum(path.suffix.lower() in VIDEO for path in others)
    found = _images(listing, folder, images, time_format) if len(images) > IMAGES_PER_VIDEO * videos else []
    if not found:
        stamped = zip(others, read_stamps(others, time_format), strict=True)
        found = [Recording(path, stamp) for path, stamp in stamped if stamp or path.parent == folder]
    if (folder / "input").is_dir() and not any(r.path.suffix.lower() in VIDEO or r.images[1:] for r in found):
        raise TensorbgError(f"{folder} holds no footage itself; its frames are in {folder / 'input'}, so give that")
    if not found:
        below = ": files in the folders below are read only if their paths hold dates and times" * bool(
            others or images
        )
        raise TensorbgError(f"{folder} holds no video and no numbered images{below}")
    taken = {path for recording in found for path in recording.images or [recording.path]}
    if strays := ["/".join(path.parts[len(folder.parts) :]) for path in everything if path not in taken]:
        listing.notes.append(f"{folder.name}: skipped {names_text(strays)}")
    listing.recordings += found


def _images(listing: Listing, folder: Place, images: list[Place], time_format: str | None) -> list[Recording]:
    stamps = dict(zip(images, read_stamps(images, time_format), strict=True))
    dated = [(stamp, path) for path, stamp in stamps.items() if stamp and not stamp.of_folder]
    camera = mode([stamp.camera for stamp, _ in dated] or [""])
    dated = sorted((pair for pair in dated if pair[0].camera == camera), key=lambda pair: pair[0].time.isoformat())
    if len(dated) > max(1, 0.75 * len(images)):
        hours = defaultdict(list)
        for _, group in groupby(dated, lambda pair: pair[0].time):
            burst = list(group)  # spread over the time that their names leave open
            for n, (stamp, path) in enumerate(burst):
                exact = stamp._replace(time=stamp.time + timedelta(seconds=stamp.precision * n / len(burst)))
                hours[path.parent, f"{stamp.time:%F %H %z}"].append((exact, path))
        return [
            Recording(parent, pairs[0][0], tuple(path for _, path in pairs), tuple(stamp for stamp, _ in pairs))
            for (parent, _), pairs in hours.items()
        ]
    sequence = image_sequence([path for path in images if path.parent == folder])
    listing.notes += [f"{folder.name}: {note}" for note in numbering_notes(sequence)] if sequence else []
    return [Recording(folder, stamps[sequence[0]], tuple(sequence))] if sequence else []
