"""The one exception that users are meant to see, and the exit statuses."""

COMPLETE, FAILED, PARTIAL = 0, 1, 3  # 2 is for a command line that cannot be read


class TensorbgError(Exception):
    """A fault in the input, settings or output, explained in one line: the cause, the value found and the remedy."""


class TransientError(TensorbgError):
    """A fault of a disk, a network or another process, which may be gone on the next try."""
