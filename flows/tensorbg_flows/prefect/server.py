"""A Prefect server of our own, on loopback, for when none is configured."""

import logging
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from tensorbg_core.errors import TensorbgError
from tensorbg_flows.prefect.settings import API, NO_ANALYTICS, STARTUP_SECONDS, with_password

log = logging.getLogger("tensorbg")

HOST = "127.0.0.1"


@contextmanager
def own_server(port: int) -> Iterator[None]:
    """Enter this before Prefect is imported, which reads the API's address from the environment then."""
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise TensorbgError(f"cannot listen on port {port} ({error}); give another --port, or set {API}") from None
    os.environ[API] = f"http://{HOST}:{port}/api"
    os.environ.update(with_password(os.environ.get("PREFECT_SERVER_API_AUTH_STRING") or _password()))
    command = [sys.executable, "-m", "prefect", "server", "start", f"--host={HOST}", f"--port={port}"]
    # Any web page could otherwise call the API through the user's browser.
    settings = NO_ANALYTICS | {"PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://{HOST}:{port}"} | dict(os.environ)
    with subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + STARTUP_SECONDS
            while not _is_up(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise TensorbgError(f"the Prefect server did not start; try `prefect server start`, and set {API}")
                time.sleep(0.2)
            log.info("Prefect's UI is at http://%s:%d; its password is in %s", HOST, port, _password_file())
            yield
        finally:
            server.terminate()


def _password_file() -> Path:
    return Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser() / "tensorbg-password"


def _password() -> str:
    """Whoever can call the API can have code run as this user, and loopback is open to all users of the machine."""
    path = _password_file()
    if not path.exists() or not path.stat().st_size:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(f"tensorbg:{secrets.token_urlsafe(24)}\n")
    return path.read_text().strip()


def _is_up(port: int) -> bool:
    with suppress(OSError):
        connection = HTTPConnection(HOST, port, timeout=5)
        connection.request("GET", "/api/health")
        return connection.getresponse().status == 200
    return False
