"""The command that opens a page to work in."""

import sys
from contextlib import suppress
from pathlib import Path

from tensorbg import api
from tensorbg.cli.options import EVERYTHING, Scope

# Seconds. The thread that plays gives up Python's lock many times for each frame. With the usual 5 ms it stutters
# while another thread reads a month.
SWITCH_INTERVAL = 0.0002


def view(
    store: str, /, *, config: Path | None = None, port: int = 0, no_browser: bool = False, scope: Scope = EVERYTHING
) -> None:
    """Open a local page to play events, mark and export them, and draw regions and lines.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    config
        The TOML file whose regions and lines are shown and saved: one as for `run`, or a nightly file.
        By default, CAMERA.drawings.toml beside the camera's stores.
    port
        The port to listen on, at 127.0.0.1. By default, a free one.
    no_browser
        Only print the address.
    """
    sys.setswitchinterval(SWITCH_INTERVAL)
    chosen = store, scope.camera, scope.since, scope.until
    viewer = api.view(*chosen, config=config, port=port, browser=not no_browser, triggered=scope.triggered)
    with viewer, suppress(KeyboardInterrupt):
        print(f"The page is at {viewer.url}\nAnyone on this machine who has that address can see the footage.")
        print("Press Ctrl-C to stop.", flush=True)
        viewer.wait()
