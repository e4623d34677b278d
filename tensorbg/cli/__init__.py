"""The command line. Each command imports what it needs, so that help and mistakes come at once."""

from tensorbg.cli.app import main

__all__ = ["main"]
