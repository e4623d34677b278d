"""Sorting links to clips and photographs into a folder for each verdict. The files themselves are never touched."""

import errno
import os
from itertools import takewhile
from pathlib import Path

import pandas as pd

from tensorbg.queries.files.table import VERDICTS
from tensorbg.render import outputs
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import Location, S3Path, parse_path
from tensorbg_storage.footage.archive.recordings import CLIPS_MARKER


def relative_names(sources: list[str], root: Location | None = None) -> list[str]:
    """Return each path from `root` on, with forward slashes. By default it is the deepest folder with them all."""
    parts = [parse_path(source).parts for source in sources]
    if root is None:
        levels = zip(*(each[:-1] for each in parts), strict=False)
        depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    else:
        depth = len(start := parse_path(root).resolve().parts)
        if outside := [source for source, each in zip(sources, parts, strict=True) if each[:depth] != start]:
            raise TensorbgError(f"{outside[0]} is not in {root}; give a root folder that holds all the files")
    return ["/".join(each[depth:]) for each in parts]


def sort_links(files: pd.DataFrame, given: Location, root: Location | None = None) -> list[str]:
    """See `tensorbg.sort_files`."""
    folder, sources = outputs.checked_folder(given), list(files.source)
    if remote := [source for source in sources if isinstance(parse_path(source), S3Path)]:
        raise TensorbgError(f"{remote[0]} is in a bucket, and a link cannot lead there; use the table or the JSON file")
    gone = [source for source in sources if not Path(source).is_file()]
    links = [
        (Path(source), verdict, name)
        for source, verdict, name in zip(sources, files.verdict, relative_names(sources, root), strict=True)
        if Path(source).is_file()
    ]
    for source, verdict, name in links:
        if os.path.lexists(link := folder / verdict / name) and not _leads_to(link, source):
            raise TensorbgError(f"{link} exists, and is not a link to {source}; give another folder")
    for verdict in VERDICTS:
        if not outputs.checked_folder(folder / verdict).exists():
            (folder / verdict).mkdir(parents=True)
            (folder / verdict / CLIPS_MARKER).touch()  # A run must not take the links for more footage.
    for source, verdict, name in links:
        _link(folder / verdict / name, source)
        for other in set(VERDICTS) - {verdict}:  # An earlier sorting may have had another verdict.
            if _leads_to(folder / other / name, source):
                (folder / other / name).unlink()
    return gone


def _leads_to(link: Path, source: Path) -> bool:
    """Tell whether a path is a symbolic link to a file. Footage that is itself a link does not count as its own."""
    return link.is_symlink() and link.readlink() == source


def _link(link: Path, source: Path) -> None:
    if _leads_to(link, source):
        return
    link.parent.mkdir(parents=True, exist_ok=True)
    try:
        link.symlink_to(source)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
            raise
        raise TensorbgError(
            f"cannot make links in {link.parent}: a memory card cannot hold them; give a folder on another disk"
        ) from None
