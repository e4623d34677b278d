"""Serve the page on loopback, from a thread."""

import os
import secrets
import socket
import sys
import webbrowser
from threading import Thread
from typing import Self

import uvicorn

from tensorbg.viewer.routes import Tokens, application
from tensorbg.viewer.workspace import Workspace
from tensorbg_core.errors import TensorbgError

HOST = "127.0.0.1"
LAST_SECONDS = 2  # for the answers that are under way when the server is stopped


class Viewer:
    """A running page, as `tensorbg.view` returns it. Its address, with the token, is `url`.

    It serves until `stop` is called, a `with` block that holds it ends, or Python exits.
    """

    def __init__(self, workspace: Workspace, port: int) -> None:
        try:
            self._socket = socket.create_server((HOST, port))
        except (OSError, OverflowError) as error:
            reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else "there is no such port"
            raise TensorbgError(f"cannot listen on port {port}: {reason}; give another, or leave it out") from None
        self._tokens = Tokens(secrets.token_urlsafe(24), set())
        self._origin = f"http://{HOST}:{self._socket.getsockname()[1]}"
        self.url = f"{self._origin}/?token={self._tokens.lasting}"
        config = uvicorn.Config(
            application(workspace, self._tokens),
            log_config=None,
            access_log=False,  # It would hold the token.
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=LAST_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._thread = Thread(target=self._server.run, args=([self._socket],), name="tensorbg view", daemon=True)
        self._thread.start()

    def __repr__(self) -> str:
        return f"<Viewer at {self.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def open_browser(self) -> None:
        """Open the page in the user's browser. On a machine without a screen, do nothing."""
        if sys.platform in ("darwin", "win32") or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
            self._tokens.for_one_use.add(token := secrets.token_urlsafe(24))
            Thread(target=webbrowser.open, args=(f"{self._origin}/?token={token}",), daemon=True).start()

    def wait(self) -> None:
        """Return once the page has been stopped. Ctrl-C raises `KeyboardInterrupt`."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # On Windows, Ctrl-C does not end a wait without a time limit.

    def stop(self) -> None:
        """Stop serving, and free the port."""
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()
