"""Ending a command although Prefect still has messages for a server that does not answer."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

EXIT_SECONDS = 30.0  # With a server that answers, Prefect's clean-up takes a second or two.


@contextmanager
def exiting_promptly() -> Iterator[None]:
    """Wrap a whole program, so that its process ends at most `EXIT_SECONDS` after the block, with the same status.

    At exit, Prefect retries every unsent log line and event, which takes many minutes if the server is frozen. It has
    no setting for that.
    """
    status = 1
    try:
        yield
        status = 0
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        raise
    finally:
        if "prefect" in sys.modules:
            with suppress(OSError):
                sys.stdout.flush()
            timer = threading.Timer(EXIT_SECONDS, os._exit, [status])
            timer.daemon = True
            timer.start()
