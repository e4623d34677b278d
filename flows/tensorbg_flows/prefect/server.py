"""A Prefect server of our own, on loopback, for when none is configured."""

import logging
import os
import runpy
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from tensorbg_core.errors import TensorbgError
from tensorbg_flows.prefect.settings import API, STARTUP_SECONDS, load_settings

log = logging.getLogger("tensorbg")

HOST = "127.0.0.1"
RESTART_SECONDS = 5  # between checks that the server is still running


@contextmanager
def own_server(port: int) -> Iterator[None]:
    """Keep a server with a password running on `port`, and point Prefect's settings in this process at it."""
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise TensorbgError(f"cannot listen on port {port} ({error}); give another --port, or set {API}") from None
    password_file = load_settings().home / "tensorbg-password"
    from prefect.context import refresh_global_settings_context

    password = os.environ.get("PREFECT_SERVER_API_AUTH_STRING") or _password(password_file)
    os.environ[API] = f"http://{HOST}:{port}/api"
    os.environ.update(PREFECT_SERVER_API_AUTH_STRING=password, PREFECT_API_AUTH_STRING=password)
    refresh_global_settings_context()

    first, stopping = _start(port), threading.Event()
    supervisor = threading.Thread(target=_supervise, args=(first, port, stopping), name="tensorbg-prefect-server")
    supervisor.start()
    try:
        deadline = time.monotonic() + STARTUP_SECONDS
        while not _is_up(port):
            if first.poll() is not None or time.monotonic() > deadline:
                raise TensorbgError(f"the Prefect server did not start; try `prefect server start`, and set {API}")
            time.sleep(0.2)
        log.info("Prefect's UI is at http://%s:%d; its password is in %s", HOST, port, password_file)
        yield
    finally:
        stopping.set()
        supervisor.join()


def _start(port: int) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", __name__, "server", "start", f"--host={HOST}", f"--port={port}"]
    # Any web page could otherwise call the API through the user's browser.
    environment = {"PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://{HOST}:{port}"} | dict(os.environ)
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)


def _supervise(server: subprocess.Popen[bytes], port: int, stopping: threading.Event) -> None:
    """Restart the server whenever it dies, because no night is scheduled without it."""
    while not stopping.wait(RESTART_SECONDS):
        if server.poll() is not None:
            log.warning("The Prefect server has stopped with status %d; starting it again", server.returncode)
            server = _start(port)
    server.communicate()  # This closes its standard input, which stops it.


def _password(path: Path) -> str:
    """Read or create the password. Without one, any user of the machine could run code as this user through the API."""
    if not path.exists() or not path.stat().st_size:
        path.touch(mode=0o600)
        path.write_text(f"tensorbg:{secrets.token_urlsafe(24)}\n")
    return path.read_text().strip()


def _is_up(port: int) -> bool:
    with suppress(OSError), closing(HTTPConnection(HOST, port, timeout=5)) as connection:
        connection.request("GET", "/api/health")
        return connection.getresponse().status == 200
    return False


def _stop_with_parent() -> None:
    """Stop the server when its standard input ends, as it does even if the parent is killed. That frees the port."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    runpy.run_module("prefect", run_name="__main__")
