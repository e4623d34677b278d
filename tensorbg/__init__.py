"""Find what moves in archives of fixed-camera video."""

import wrapt

from tensorbg import accessor
from tensorbg.api import (
    cut_originals,
    make_reel,
    open_results,
    run,
    save_changes,
    save_megadetector,
    segment,
    sort_files,
    view,
)
from tensorbg_core.errors import TensorbgError

__all__ = [
    "TensorbgError",
    "cut_originals",
    "make_reel",
    "open_results",
    "run",
    "save_changes",
    "save_megadetector",
    "segment",
    "sort_files",
    "view",
]

# Importing xarray takes a second, so `ds.tensorbg` is registered whenever someone else imports it, before or after us.
wrapt.register_post_import_hook(accessor.register, "xarray")
