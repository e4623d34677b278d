"""Prefect's settings. Importing Prefect takes seconds, so this module does it only on demand."""

import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prefect.settings import Settings

API = "PREFECT_API_URL"
STARTUP_SECONDS = 120  # A server's first start builds its database, which is slow on a busy machine.
# Prefect and its server send analytics unless these are set before the import.
NO_ANALYTICS = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def load_settings() -> "Settings":
    """Import Prefect with its analytics off, create its home folder for the owner alone, and return its settings.

    Call this before any other import of Prefect.
    """
    os.environ.update(NO_ANALYTICS | dict(os.environ))
    if os.environ.get(API) == "":  # Prefect would send its events to the empty address.
        del os.environ[API]
    warnings.filterwarnings("ignore", "Failed to create the Prefect home")  # Prefect does not create its parents.
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    with suppress(OSError):  # A client needs no home folder.
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return settings


def configured_api() -> str | None:
    """Return the address of the Prefect API, or None if the user has configured none."""
    if API in os.environ:  # The environment overrides all of Prefect's files.
        return os.environ[API] or None
    return load_settings().api.url if _has_settings_file() else None


def _has_settings_file() -> bool:
    """Return whether any of Prefect's files could name an API. Prefect itself decides whether one does."""
    home = os.environ.get("PREFECT_HOME") or "~/.prefect"
    profiles = os.environ.get("PREFECT_PROFILES_PATH") or f"{home}/profiles.toml"
    telltales = {".env": b"prefect_", "prefect.toml": b"", "pyproject.toml": b"tool.prefect", profiles: b"api_url"}
    for name, telltale in telltales.items():
        with suppress(OSError, RuntimeError):  # The second is raised for a user without a home folder.
            if Path(name).expanduser().is_file() and telltale in Path(name).expanduser().read_bytes().lower():
                return True
    return False
