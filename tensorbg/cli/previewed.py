"""What `preview` shows: footage with the options of a run, or a camera of a nightly file."""

from pathlib import Path
from typing import Any

from tensorbg_core.errors import TensorbgError
from tensorbg_core.settings import Settings
from tensorbg_flows.config.files import read_config, read_toml
from tensorbg_flows.config.request import Request, StoreOptions, parse
from tensorbg_flows.nightly_config import read_nightly
from tensorbg_storage.regions import read_regions


def previewed(
    inputs: list[str], config: Path | None, camera: str | None, flags: dict[str, Any]
) -> tuple[list[str], Settings, StoreOptions]:
    """Return the footage, settings and options. The `flags` override those of the file.

    A nightly file comes in place of the footage or as `config`. Its camera is `camera`, or follows it after a colon.
    """
    if len(inputs) == 1 and not config and (inputs[0].lower().endswith(".toml") or ".toml:" in inputs[0]):
        inputs, config = [], Path(inputs[0])
    if config and ".toml:" in str(config) and not config.exists():
        file, _, named = str(config).partition(".toml:")
        config, camera = Path(f"{file}.toml"), camera or named
    if config and "cameras" in read_toml(config):
        request = _camera_request(config, camera)
        inputs, given = inputs or list(map(str, request.inputs)), _with_flags(request, flags)
    elif camera:
        raise TensorbgError(f"camera {camera} must come from a nightly file; give that file in place of the footage")
    else:
        given = (read_config(config) if config else {}) | flags
    if not inputs:
        raise TensorbgError("give the footage to preview, or a nightly file with a table for each camera")
    return inputs, *parse(given | {"tensor_every": 0}, StoreOptions)


def _camera_request(path: Path, name: str | None) -> Request:
    cameras = read_nightly(path).narrowed(name, None, None).cameras
    if len(cameras) > 1:
        names = ", ".join(camera.name for camera in cameras)
        raise TensorbgError(f"{path} has several cameras; choose one of {names} with --camera")
    return cameras[0].request


def _with_flags(request: Request, flags: dict[str, Any]) -> dict[str, Any]:
    """Regions are added to the camera's own, so that trying a new one does not uncover what the camera ignores."""
    method = request.settings.method
    given = request.settings.model_dump(exclude={"method"}, exclude_unset=True)
    given |= request.options.model_dump(exclude_unset=True)
    if flags.get("method", method.name) == method.name:
        given |= method.model_dump(exclude_unset=True) | {"method": method.name}
    drawn = {"regions": request.options.regions, "ignore": request.settings.ignore}
    return given | flags | {key: (own or {}) | read_regions(flags[key]) for key, own in drawn.items() if key in flags}
