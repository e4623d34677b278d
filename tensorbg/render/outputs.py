"""Where pictures and reports may be written, and writing them whole or not at all."""

import os
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from tensorbg.queries.cameras import Camera, find_cameras
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import Place, Remote, place
from tensorbg_storage.footage.archive.listing import is_image
from tensorbg_storage.store.store import Store, is_store


def output_path(given: str) -> Path:
    """On a disk, and outside every store."""
    if not given or isinstance(path := place(given), Remote):
        raise TensorbgError(f"-o {given!r} is not on a disk; give a local path")
    for folder in (real := Path(os.path.realpath(path))), *real.parents:
        if is_store(folder):
            raise TensorbgError(f"{path} is within the store {folder}; give -o a place outside it")
    return path


def output_file(given: str, suffixes: Collection[str]) -> Path:
    path = output_path(given)
    if path.suffix.lower() not in suffixes or (path.exists() and not path.is_file()):
        raise TensorbgError(f"cannot write {path}: give -o a file whose name ends in {', '.join(suffixes)}")
    return path


def unused_name(stem: str, suffix: str) -> str:
    names = (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def sources_of(location: str) -> Iterator[Place]:
    """Of every store there, whichever cameras and days were asked for."""
    yield from sources_of_cameras(find_cameras(location))


def sources_of_cameras(cameras: Iterable[Camera]) -> Iterator[Place]:
    for _, path in (store for camera in cameras for store in camera.stores):
        yield from (place(record.path) for record in Store.open(path).provenance.sources)


def spare_sources(outputs: Iterable[Path], sources: Iterable[Place]) -> None:
    """Refuse an output that is a source under any name, or an image in a folder that is one."""
    taken = {_identity(path): path for path in outputs if path.exists()}
    taken |= {_identity(path.resolve().parent): path for path in taken.values() if is_image(path)}
    for source in sources if taken else ():
        if isinstance(source, Path) and source.exists() and (path := taken.get(_identity(source))):
            raise TensorbgError(f"{path} is an input, and would be lost; give -o another place")


def _identity(path: Path) -> tuple[int, int]:
    facts = path.stat()
    return facts.st_dev, facts.st_ino


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden file to write, which takes the place of `path` if all goes well."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.filename not in (str(partial), str(partial.absolute()), str(path.parent)):
            raise
        raise TensorbgError(f"cannot write {path}: {error.strerror}; give -o another place") from None
    finally:
        with suppress(OSError):
            partial.unlink()
