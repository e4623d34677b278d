"""All that is known of earlier store formats. The rest of tensorbg sees every store as one of today's format.

Readers apply these functions in memory, so they need no right to write. `update/upgrade.py` saves their results.

Format 1 has no `foreground_count` and `heat`. Formats 1 and 2 have no backup of the root's metadata, and a run that
was stopped may have left the first frames of a shard on show with a `kept` file in place of their receipt.
"""

import json
import zlib
from typing import Any

from tensorbg_storage.backends.folder import RECEIPTS, Folder
from tensorbg_storage.store.receipts import Receipt
from tensorbg_storage.store.schema import CELLS, HEAT, SHARD_FRAMES, VARIABLES, Layout

KEPT = "-kept.json"


def migrated_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1 did not record the size of the default method's cells, which it chose by this rule."""
    settings = attributes["settings"]
    if settings["method"] != "lookahead" or "cell_size" in settings:
        return attributes
    height, width = attributes["layout"]["shape"]
    lines = max(min(height, width), (height * width / 2) ** 0.5)
    return attributes | {"settings": settings | {"cell_size": 1 if lines < 405 else 2 * round(lines / 540)}}


def absent_variables(store_format: int) -> set[str]:
    """The variables that a store of this format lacks."""
    summary_axes = {*CELLS, *HEAT} - {"time"} if store_format == 1 else set()
    return {name for name, variable in VARIABLES.items() if summary_axes.intersection(variable.dimensions)}


def summary_files(layout: Layout, frames: range, files: dict[str, bytes]) -> dict[str, bytes]:
    """The files of `foreground_count` and `heat` for a shard, worked out from the files of its masks."""
    from tensorbg_core.image.components import Components  # These import numba, which is slow.
    from tensorbg_storage.store.shard import Summaries, decode_shard

    summaries = Summaries(layout, frames)
    for result in decode_shard(layout, frames, files) if files else ():
        summaries.add(result.frame, Components(result.mask))
    return {key: bytes(content) for key, content in summaries.take().items()}


def receipt_for_kept_frames(folder: Folder, layout: Layout, shard: range) -> Receipt | None:
    """A receipt for the frames that a `kept` file vouches for, if the shard has one."""
    from tensorbg_storage.store.shard import decode_shard

    if (content := folder.get(f"{RECEIPTS}/{shard.start:010}{KEPT}")) is None:
        return None
    frames, number = range(shard.start, json.loads(content)), shard.start // SHARD_FRAMES
    keys = [key for name in ("mask", "foreground_count", "heat", *layout.fields) for key in folder.keys(name)]
    keys += [f"valid/c/{number}", f"foreground_fraction/c/{number}"]
    files = {key: folder.read(key) for key in keys if layout.shard_of_file(key) == shard.start}
    totals = [(not result.valid, int(result.mask.sum())) for result in decode_shard(layout, frames, files)]
    damaged, foreground = map(sum, zip(*totals, strict=True))
    return Receipt(frames.start, frames.stop, damaged, foreground, {key: zlib.crc32(files[key]) for key in files})
