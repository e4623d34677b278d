"""Find what moves in archives of fixed-camera video."""

import wrapt

from tensorbg import accessor
from tensorbg.api import open_results, run, segment
from tensorbg_core.errors import TensorbgError

__all__ = ["TensorbgError", "open_results", "run", "segment"]

# `ds.tensorbg` is there whichever of the two is imported first, and yet we do not import xarray, which takes a second.
wrapt.register_post_import_hook(accessor.register, "xarray")
