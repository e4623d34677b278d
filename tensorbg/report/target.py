"""Where a report may be written."""

from collections.abc import Iterator
from pathlib import Path

from tensorbg.queries.cameras import Camera
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.folder import PRIVATE
from tensorbg_storage.places import Location, head, place, replace_bytes
from tensorbg_storage.store import METADATA, Store

USUAL_NAME = "report.html"
SIGNATURE = b'<meta name="generator" content="tensorbg report">'
SIGNED_WITHIN = 300  # bytes from the start


def checked_target(output: Location | None, cameras: list[Camera]) -> Path:
    path = place(USUAL_NAME if output is None else output)
    if not isinstance(path, Path):
        raise TensorbgError(f"cannot write {path}: a report goes on a disk; give a path with -o")
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise TensorbgError(f"cannot write {path}: give -o the name of a file that ends in .html")
    if not path.parent.is_dir():
        raise TensorbgError(f"cannot write {path}: there is no folder {path.parent}; make it, or give another with -o")
    for folder in (*path.resolve().parents, *(path.parent.resolve() / path.name).parents):
        if (folder / PRIVATE).is_dir() and (folder / METADATA).exists():
            raise TensorbgError(f"cannot write {path}: it would be inside the store {folder}; give another with -o")
    if path.exists() and not (path.is_file() and SIGNATURE in head(path, SIGNED_WITHIN)):
        if any(source.exists() and source.samefile(path) for source in _sources(cameras)):
            raise TensorbgError(f"cannot write {path}: it is footage of the store; give another name with -o")
        if output is None:
            raise TensorbgError(f"{path} exists and is not a tensorbg report; name the file to write with -o")
    return path


def _sources(cameras: list[Camera]) -> Iterator[Path]:
    for store in (Store.open(path) for camera in cameras for _, path in camera.stores):
        yield from (path for record in store.provenance.sources if isinstance(path := place(record.path), Path))


def save(path: Path, page: str) -> None:
    try:
        replace_bytes(path, page.encode(errors="backslashreplace"))  # file names need not be valid Unicode
    except OSError as error:
        raise TensorbgError(f"cannot write {path}: {error.strerror}; give another place with -o") from None
