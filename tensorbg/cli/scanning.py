"""Answering a question straight from footage, by running on it first."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from tensorbg.api import request_for
from tensorbg.cli.progress import showing_progress
from tensorbg_core.errors import COMPLETE, FAILED, TensorbgError
from tensorbg_storage.backends.paths import AnyPath, parse_path
from tensorbg_storage.daily import DATE
from tensorbg_storage.footage.archive.listing import is_image
from tensorbg_storage.footage.archive.walking import VIDEO, walk
from tensorbg_storage.store.store import METADATA, enclosing_store, find_stores

NOT_STORES = {".csv", ".json", ".txt", ".xlsx", ".avi", ".mkv", ".mp4"}  # what people may take -o to be for


def is_footage(paths: list[str]) -> bool:
    """Tell whether these are recordings, or a folder that has recordings and no store."""
    if len(paths) > 1:
        if stores := [path for path in paths if (parse_path(path) / METADATA).is_file()]:
            raise TensorbgError(f"{stores[0]} is a store; give one store, or the folder that holds them all")
        return True
    path = parse_path(paths[0]).absolute()
    if DATE in paths[0] or not path.exists():
        return False
    with suppress(TensorbgError):
        if path.is_dir() and find_stores(path):
            return False
    with suppress(TensorbgError):
        return not enclosing_store(path if path.is_dir() else path.parent) and (
            not path.is_dir() or _has_pictures(path)
        )
    return False


def _has_pictures(folder: AnyPath) -> bool:
    """Tell whether a folder has any video or image. If a run cannot use them, it will say why."""
    return any(path.suffix.lower() in VIDEO or is_image(path) for path in walk(folder, {folder, *folder.parents}, {}))


@contextmanager
def scanned(footage: list[str], store: str | None, options: dict[str, Any]) -> Iterator[tuple[str, int]]:
    """Run on some footage, and yield the store and the run's exit status. Without a `store`, a temporary one serves."""
    if store and PurePath(store).suffix.lower() in NOT_STORES:
        raise TensorbgError(
            f"-o names the store to keep, such as results.zarr, and not {store}; "
            "save the list with --format csv > events.csv"
        )
    with ExitStack() as stack:
        if not store:
            # The store's name is the camera's, and so begins the id of each event.
            name = PurePath(parse_path(footage[0]).resolve().name).stem.replace(DATE, "date").lstrip(".") or "footage"
            store = str(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tensorbg-")), f"{name}.zarr"))
            options = {"prefect": False} | options | {"tensor_every": 0}
            if options.get("scheduler") or options.get("scheduler_file"):
                raise TensorbgError("a cluster cannot write a temporary store; give -o a place that its workers share")
        request = request_for(footage, store, options)

        from tensorbg_flows.run.execution import execute

        with showing_progress() as progress:
            outcome = execute(request, progress)
        if outcome.status == FAILED:
            raise TensorbgError(outcome.reason_for_failure)
        if outcome.status != COMPLETE:
            print(*(f"Passed over: {fault}" for fault in outcome.faults), outcome.verdict, sep="\n", file=sys.stderr)
        yield store, outcome.status
