"""What the command line shows while it works: messages, and a progress bar."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

LINE_SECONDS = 10  # between lines of progress where no bar can be drawn, as in a log file
LONGEST_LINE_SECONDS = 600


class _ConsoleHandler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print(record.getMessage(), style="yellow" if record.levelno >= logging.WARNING else None)


class _ProgressDisplay:
    """Show progress as a bar on a terminal. Elsewhere, print lines at intervals that grow as the run goes on."""

    def __init__(self, console: Console) -> None:
        self._console = console
        columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
        self.bar = Progress(*columns, console=console, transient=True, refresh_per_second=4)
        self._task = self.bar.add_task("")
        self._start: float | None = None
        self._done = 0.0
        self._next_line: float = LINE_SECONDS

    def __call__(self, done: float, total: int) -> None:
        if self._start is None or done < self._done:  # Another day has begun.
            self._start, self._next_line = time.monotonic(), LINE_SECONDS
        self._done = done
        elapsed = time.monotonic() - self._start
        text = f"{done:,.0f} of {total:,} frames"
        if done and elapsed:
            left = timedelta(seconds=round((total - done) * elapsed / done))
            text += f", {done / elapsed:,.1f} a second, {left} left"
        if self._console.is_interactive:
            self.bar.update(self._task, completed=done, total=total, description=text)
            self.bar.start()
        elif elapsed >= self._next_line:
            self._next_line = elapsed + min(max(LINE_SECONDS, elapsed / 4), LONGEST_LINE_SECONDS)
            self._console.print(text)


@contextmanager
def showing_progress() -> Iterator[Callable[[float, int], None]]:
    """Show the messages of the "tensorbg" logger on standard error, and yield the function that moves the bar."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    log, handler, display = logging.getLogger("tensorbg"), _ConsoleHandler(console), _ProgressDisplay(console)
    level, propagate = log.level, log.propagate
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    log.propagate = False  # Prefect's handler on the root logger would print each message again.
    try:
        yield display
    finally:
        display.bar.live.stop()
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate
