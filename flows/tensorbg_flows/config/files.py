"""Options as people write them: in a TOML file, or as KEY=VALUE."""

import codecs
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import expand_user
from tensorbg_storage.regions import KEYS, read_drawings


def read_toml(path: Path) -> dict[str, Any]:
    """In UTF-8 or, as Windows PowerShell saves it, UTF-16."""
    try:
        content = expand_user(path).read_bytes()
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomllib.loads(expand_user(path).read_text("utf-16" if wide else "utf-8-sig"))
    except OSError as error:
        raise TensorbgError(f"cannot read {path}: {error.strerror}; give a TOML file") from None
    except UnicodeError:
        raise TensorbgError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        remedy = "write lines like method = 'gmm', with single quotes around paths that have backslashes"
        raise TensorbgError(f"{path} is not valid TOML: {error}; {remedy}") from None


def read_config(path: Path) -> dict[str, Any]:
    """A flat table of options, apart from the tables of regions."""
    table = {spelled(key): value for key, value in read_toml(path).items()}
    for key, value in table.items():
        if isinstance(value, dict) and key not in KEYS:
            raise TensorbgError(
                f"{path} has a table [{key}]; put all keys at the top level, before [ignore] and [regions]"
            )
    return table | read_drawings(table, expand_user(path).parent)


def read_assignments(assignments: Iterable[str]) -> dict[str, str]:
    options = {}
    for assignment in assignments:
        key, _, value = assignment.partition("=")
        if not key.strip() or not value.strip():
            raise TensorbgError(f"--set {assignment} needs the form KEY=VALUE, such as --set stride=2")
        options[spelled(key)] = value.strip()
    return options


def spelled(key: str) -> str:
    """One spelling for each key, so that a flag overrides the file however either is written."""
    key = key.strip().lower().replace("-", "_")
    aliases = {"from": "from_date", "until": "until_date", "region": "regions", "watch": "regions", "line": "lines"}
    return aliases.get(key, key)
