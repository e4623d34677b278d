"""Where a report may be written."""

from pathlib import Path

from tensorbg.queries.cameras import Camera
from tensorbg.render.outputs import output_file, replacing, sources_of_cameras, spare_sources
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import Location, head

USUAL_NAME = "report.html"
SIGNATURE = b'<meta name="generator" content="tensorbg report">'
SIGNED_WITHIN = 300  # bytes from the start


def checked_target(output: Location | None, cameras: list[Camera]) -> Path:
    path = output_file(str(USUAL_NAME if output is None else output), (".html", ".htm"))
    spare_sources([path], sources_of_cameras(cameras))
    if output is None and path.exists() and SIGNATURE not in head(path, SIGNED_WITHIN):
        raise TensorbgError(f"{path} exists and is not a tensorbg report; name the file to write with -o")
    return path


def save(path: Path, page: str) -> None:
    with replacing(path) as partial:
        partial.write_text(page, "utf-8", errors="backslashreplace")  # file names need not be valid Unicode
