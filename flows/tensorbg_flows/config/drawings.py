"""The key `drawings` of a camera in a nightly file. It names a file of regions and lines, as `tensorbg view` saves."""

from pathlib import Path
from typing import Any

from tensorbg_core.errors import TensorbgError
from tensorbg_flows.config.files import read_config
from tensorbg_storage.backends.paths import expand_user
from tensorbg_storage.regions import KEYS, read_drawings


def with_drawings_file(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return a camera's table with the drawings of the file that it names. Its own come first where names clash."""
    if "drawings" not in table:
        return table
    table = dict(table)
    if not isinstance(given := table.pop("drawings"), str) or not given:
        raise TensorbgError(f"drawings = {given!r}: give the path of a TOML file in quotes")
    included, own = read_config(path := folder / expand_user(given)), read_drawings(table, folder)
    if others := included.keys() - {*KEYS, "ground"}:
        raise TensorbgError(f"{path} has {min(others)}, and may hold only drawings; move that to the camera's table")
    return included | table | {key: included[key] | own[key] for key in KEYS if key in included and key in own}
