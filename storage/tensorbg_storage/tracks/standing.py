"""What stands still through each clip, and is not in other clips of like light. It is kept beside the masks."""

import json

from tensorbg_storage.store.reading import CheckedFiles, read_checked
from tensorbg_storage.store.receipts import standing_key

Boxes = list[list[int]]  # left, top, right and bottom, the last two excluded


def read_standing(files: CheckedFiles, shards: list[range]) -> dict[int, Boxes]:
    """Return the boxes of the clips that begin in these shards. A clip whose file is lost counts as not compared."""
    listed = ((standing_key(shard), files.receipt(shard.start).files) for shard in shards)
    found, _ = read_checked(files.folder, {key: checksums[key] for key, checksums in listed if key in checksums})
    return {int(index): boxes for content in found.values() for index, boxes in json.loads(content).items()}
