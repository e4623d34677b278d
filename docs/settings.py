"""Writes settings.md from the settings' own declarations: `uv run python docs/settings.py`."""

from collections.abc import Iterator
from pathlib import Path

from pydantic.fields import FieldInfo

from tensorbg_core.methods import METHODS
from tensorbg_core.methods.base import Method
from tensorbg_core.settings import Settings

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Settings

These decide the stored values, and the store records them. Give them with `--set KEY=VALUE`, in a config file, or as
keywords in Python. [Usage](usage.md#options-of-run) has the options that change no value.

`docs/settings.py` writes this page from the code.
"""
BOUNDS = {"ge": "from", "gt": "over", "le": "to", "lt": "to under"}


def _text(value: object) -> str:
    if value in (None, "", {}):
        return "not set"
    return str(value).lower() if isinstance(value, bool) else f"{value:,g}".replace("e+0", "e").replace("e-0", "e-")


def _row(name: str, field: FieldInfo, defaults: dict[str, object]) -> str:
    """`defaults` are by method; the most common stands first, with no names."""
    values = [_text(value) for value in defaults.values()]
    usual = max(values, key=values.count)
    others = {value: [f"`{m}`" for m, text in zip(defaults, values, strict=True) if text == value] for value in values}
    default = "; ".join(
        [usual, *(f"{value} for {', '.join(names)}" for value, names in others.items() if value != usual)]
    )
    limits = {key: getattr(limit, key) for limit in field.metadata for key in BOUNDS if hasattr(limit, key)}
    bounds = " ".join(f"{word} {_text(limits[key])}" for key, word in BOUNDS.items() if key in limits)
    return f"| `{name}` | {default} | {bounds} | {field.description} |"


def _section(title: str, fields: dict[str, FieldInfo], methods: list[str]) -> Iterator[str]:
    yield f"## {title}\n\n| Setting | Default | Range | Meaning |\n|---|---|---|---|"
    parsed = {name: Settings.parse({"method": name}) for name in methods}
    values = {name: dict(settings) | dict(settings.method) for name, settings in parsed.items()}
    for name, field in fields.items():
        defaults = {method: values[method][name] for method in methods if name in values[method]}
        only = "" if len(defaults) == len(methods) else f" ({', '.join(f'`{method}`' for method in defaults)} only)"
        yield _row(name, field, defaults).removesuffix(" |") + f"{only} |"
    yield ""


def page() -> str:
    shared = {name: field for name, field in (Settings.model_fields | Method.model_fields).items() if name != "method"}
    families: dict[str, list[str]] = {}
    for name, method in METHODS.items():
        families.setdefault(method.__module__, []).append(name)
    lines = [INTRODUCTION, *_section("Every method", shared, list(METHODS))]
    for names in families.values():
        fields = {
            key: field for name in names for key, field in METHODS[name].model_fields.items() if key not in shared
        }
        lines += _section(", ".join(f"`{name}`" for name in names), fields, names)
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
