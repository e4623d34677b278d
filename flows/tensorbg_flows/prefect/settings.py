"""Finding out whether a Prefect API is configured, without the seconds that importing Prefect takes."""

import os
import tomllib
from functools import reduce
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

API = "PREFECT_API_URL"
STARTUP_SECONDS = 120  # a server's first start builds its database, which on a busy machine is slow
# Prefect and its server send analytics unless these are set before the import.
NO_ANALYTICS = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def with_password(password: str) -> dict[str, str]:
    """The settings of a server that asks for `user:password`, and of its clients."""
    return {"PREFECT_SERVER_API_AUTH_STRING": password, "PREFECT_API_AUTH_STRING": password}


def configured_api() -> str | None:
    """The address in the first of the places that Prefect itself looks in."""
    variables = (dotenv_values(".env") if Path(".env").is_file() else {}) | os.environ
    if API in variables:
        return variables[API] or None
    home = Path(variables.get("PREFECT_HOME") or "~/.prefect").expanduser()
    profiles = Path(variables.get("PREFECT_PROFILES_PATH") or home / "profiles.toml")
    profile = variables.get("PREFECT_PROFILE") or _look_up(profiles, "active")
    return (
        _look_up(Path("prefect.toml"), "api", "url")
        or _look_up(Path("pyproject.toml"), "tool", "prefect", "api", "url")
        or _look_up(profiles, "profiles", profile, API)
    )


def _look_up(path: Path, *keys: str) -> Any:
    try:
        return reduce(lambda table, key: table[key], keys, tomllib.loads(path.read_text("utf-8")))
    except (OSError, ValueError, KeyError, TypeError):
        return None
