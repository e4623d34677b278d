"""What a nightly file draws on one camera's view, for the commands that ask about that camera."""

from pathlib import Path
from typing import Any

from tensorbg_core.errors import TensorbgError
from tensorbg_flows.nightly_config import read_nightly
from tensorbg_storage.regions import read_regions


def camera_drawings(path: Path, name: str) -> dict[str, Any]:
    """Return a camera's `regions`, `ignore`, `lines` and `ground`. With an empty name, the file must have only one."""
    cameras = {camera.name: camera.request for camera in read_nightly(path).cameras}
    if name not in cameras and (name or len(cameras) > 1):
        fault = f"has no camera {name!r}" if name else "is a nightly file with several cameras"
        raise TensorbgError(f"{path} {fault}; name one of {', '.join(cameras)}, as in --config {path}:{min(cameras)}")
    request = cameras[name or min(cameras)]
    options = request.options
    return {
        "regions": options.regions,
        "ignore": request.settings.ignore,
        "lines": options.lines,
        "ground": options.ground,
    }


def notified_regions(path: Path, name: str) -> set[str]:
    """Return the names by which a camera's `notify` tables refer to its regions."""
    rules = [rule for camera in read_nightly(path).cameras if camera.name == name for rule in camera.notify]
    return {region for rule in rules for region, text in read_regions(rule.query.get("region")).items() if not text}
