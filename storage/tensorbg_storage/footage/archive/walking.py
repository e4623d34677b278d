"""Finding the files in and below a folder."""

import os
import re
from collections.abc import Iterator

from tensorbg_core.errors import TransientError
from tensorbg_storage.backends.paths import AnyPath, Location, S3Path, parse_path
from tensorbg_storage.footage.archive.listing import entries, is_image
from tensorbg_storage.footage.reading import reading

VIDEO = frozenset(
    ".264 .265 .3gp .asf .avi .dav .flv .h264 .h265 .hevc .m2ts .m4v .mjpeg .mjpg .mkv .mov .mp4 .mpeg .mpg .mts .mxf "  # noqa: SIM905
    ".ogv .ts .vob .webm .wmv .y4m".split()
)
# Recorders invent their own extensions, so every file is tried but these.
SIDECARS = frozenset(
    ".csv .db .idx .ini .json .log .m3u8 .md .pdf .srt .thm .thumb .toml .txt .vtt .xml .yaml .yml".split()  # noqa: SIM905
)
# Recycle bins, thumbnails and snapshots of Windows, Linux, Synology, QNAP and Samba, in lower case.
SYSTEM_FOLDERS = re.compile(
    r"[#@]recycle|\$recycle\.bin|#snapshot|@(eadir|tmp|sharebin|sharesnap|recently-snapshot|__thumb|transcode|gmt-.*)"
    r"|lost\+found|system volume information"
)
CLIPS_MARKER = ".tensorbg-clips"  # in a folder of tensorbg's own clips, which users may save among the footage


def existing_path(name: Location) -> AnyPath:
    """Make a path that the user gave absolute, and raise if nothing is there."""
    path = parse_path(name).absolute()
    with reading(path):
        try:
            path.stat()
        except FileNotFoundError:
            raise TransientError(f"{name} does not exist") from None
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def walk(folder: AnyPath, seen: set[AnyPath], faults: dict[str, str]) -> Iterator[AnyPath]:
    """Yield the files in and below a folder, and add to `faults` whatever cannot be examined."""
    for path in entries(folder):
        if SYSTEM_FOLDERS.fullmatch(path.name.lower()) or path.suffix == ".zarr":
            continue
        try:
            if _is_file(path):
                yield path
            elif _is_new_folder(path, seen):
                yield from walk(path, seen, faults)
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
