"""Find what moves in archives of fixed-camera video."""

import wrapt

from tensorbg import accessor
from tensorbg.api import open_results, run, segment
from tensorbg_core.errors import TensorbgError

__all__ = ["TensorbgError", "open_results", "run", "segment"]

# Importing xarray takes a second, so `ds.tensorbg` is registered whenever someone else imports it, before or after us.
wrapt.register_post_import_hook(accessor.register, "xarray")
