"""The one rule for where commands may write their videos, images and pages.

- Nothing is written inside a store, whether the path leads there directly or through a link.
- Footage that a store records is never replaced.
- A file that tensorbg did not write is replaced only if the user says so. Our own files carry a mark.

A command calls `checked_file` before it starts its work, and then writes through `writing` or `save_image`.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from tensorbg.queries.cameras import StoredCamera
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends import atomic
from tensorbg_storage.backends.paths import AnyPath, Location, S3Path, parse_path
from tensorbg_storage.footage.archive.listing import is_image
from tensorbg_storage.footage.archive.recordings import NOT_FOOTAGE
from tensorbg_storage.footage.video.writing import SUFFIXES as VIDEO_SUFFIXES
from tensorbg_storage.footage.video.writing import read_tags
from tensorbg_storage.store.store import Store, enclosing_store

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
PAGE_SUFFIXES = (".html", ".htm")
CHART_SUFFIXES = (*IMAGE_SUFFIXES, ".svg")
COMMENT = "made by tensorbg"  # Images and the demo's video carry this comment. Clips and overlays carry NOT_FOOTAGE.
GENERATOR_TAG = b'<meta name="generator" content="tensorbg report">'
SVG_COMMENT = f"<!-- {COMMENT} -->".encode()
PAGE_HEAD = 1024  # bytes at the start of a page that are searched for the tag
JPEG_QUALITY = 95


class Mark(NamedTuple):
    """What a file that tensorbg wrote says of itself."""

    title: str = ""


def checked_file(given: Location, suffixes: Collection[str], *, overwrite: bool, footage: Iterable[AnyPath]) -> Path:
    """Return the path of a file that a command may write, or raise a `TensorbgError` that says why it may not.

    Parameters
    ----------
    given
        The path as the user gave it.
    suffixes
        The endings that its name may have, in lower case, such as `PAGE_SUFFIXES`.
    overwrite
        Whether the user allows a file that tensorbg did not write to be replaced.
    footage
        The files and folders of images that must never be replaced, as from `recorded_footage`.
        They are looked at only if the file exists.
    """
    path = outside_stores(given)
    if path.suffix.lower() not in suffixes or (path.exists() and not path.is_file()):
        raise TensorbgError(f"cannot write {path}: give a file whose name ends in {', '.join(suffixes)}")
    refuse_footage([path], footage)
    if os.path.lexists(path) and not overwrite and read_mark(path) is None:
        raise TensorbgError(
            f"{path} exists and tensorbg did not write it; give another name, or add --overwrite to replace it"
        )
    return path


def checked_folder(given: Location) -> Path:
    """Return the path of a folder that a command may write its files into. It need not exist."""
    if (folder := outside_stores(given)).exists() and not folder.is_dir():
        raise TensorbgError(f"{folder} is a file; give a folder")
    return folder


def is_kept(path: Path, title: str, overwrite: bool) -> bool:
    """Whether a file in such a folder stays. Our own are replaced if their titles show that they are out of date."""
    return os.path.lexists(path) and not overwrite and ((mark := read_mark(path)) is None or mark.title == title)


def outside_stores(given: Location) -> Path:
    """Return the path of an output file or folder, if it is on a disk and outside every store."""
    if not given or isinstance(path := parse_path(given), S3Path):
        raise TensorbgError(f"the output {str(given)!r} is not on a disk; give a local path")
    # The path may be a link that leads into a store, or a link in a store that leads out of it.
    for real in Path(os.path.realpath(path)), Path(os.path.realpath(path.parent), path.name):
        if store := enclosing_store(real):
            raise TensorbgError(f"{path} is within the store {store}; give a place outside it")
    return path


def recorded_footage(cameras: Iterable[StoredCamera]) -> Iterator[AnyPath]:
    """Yield the sources of the cameras' stores, and of the other days and cameras of their archives."""
    for path in _with_neighbours(cameras):
        # A neighbour may be no store at all, or one that cannot be read. That should not stop the command.
        with suppress(TensorbgError, OSError):
            yield from (parse_path(record.path) for record in Store.open(path).provenance.sources)


def _with_neighbours(cameras: Iterable[StoredCamera]) -> set[AnyPath]:
    """An archive is laid out as `camera/day.zarr`, so the neighbours of a day lie in the folders beside its own."""
    stores = [(day, path) for camera in cameras for day, path in camera.stores]
    folders = {path.parent for _, path in stores}
    for archive in {path.parent.parent for day, path in stores if day}:
        folders.update(_subfolders(archive))
    return {path for _, path in stores} | {path for folder in folders for path in _subfolders(folder)}


def _subfolders(folder: AnyPath) -> list[AnyPath]:
    with suppress(OSError):
        return [path for path in folder.iterdir() if path.is_dir()]
    return []


def refuse_footage(outputs: Iterable[Path], footage: Iterable[AnyPath]) -> None:
    """Raise if an output is one of the `footage` under any name, or an image in a folder that is."""
    existing = {_file_id(path): path for path in outputs if path.exists()}
    if not existing:
        return
    existing |= {_file_id(path.resolve().parent): path for path in existing.values() if is_image(path)}
    for source in footage:
        if not isinstance(source, S3Path) and source.exists() and (path := existing.get(_file_id(source))):
            raise TensorbgError(f"{path} is an input, and would be lost; give another place")


def _file_id(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def read_mark(path: Path) -> Mark | None:
    """Return the mark of a video, image or page that tensorbg wrote, or None for any other file."""
    if not path.is_file():
        return None
    suffix, tags = path.suffix.lower(), {}
    with suppress(OSError, ValueError, Image.DecompressionBombError):
        if suffix in (*PAGE_SUFFIXES, ".svg"):
            with path.open("rb") as page:
                return Mark() if (SVG_COMMENT if suffix == ".svg" else GENERATOR_TAG) in page.read(PAGE_HEAD) else None
        if suffix in VIDEO_SUFFIXES:
            tags = read_tags(path)
        else:
            with Image.open(path, formats=("PNG", "JPEG")) as image:
                tags = {str(key).lower(): value for key, value in image.info.items()}
    # Pillow gives the comment of a JPEG image as bytes.
    return Mark(tags.get("title", "")) if tags.get("comment") in (NOT_FOOTAGE, COMMENT, COMMENT.encode()) else None


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a temporary file that replaces `path` if the block succeeds. Missing folders are created."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic.replacing(path) as temporary:
            yield temporary
    except OSError as error:
        if error.filename not in map(str, (path, *path.parents)):  # The block also reads footage and stores.
            raise
        raise TensorbgError(f"cannot write {path}: {error.strerror}; give another place") from None


def save_image(path: Path, image: Image.Image, title: str = "") -> None:
    """Write a PNG or JPEG image with our mark, whole or not at all. Only a PNG image keeps the title."""
    text = PngInfo()
    text.add_text("Comment", COMMENT)
    text.add_text("Title", title)
    with writing(path) as temporary:
        image.save(temporary, pnginfo=text, comment=COMMENT, quality=JPEG_QUALITY, subsampling="4:4:4")
