"""Write recorders.md from the table of known layouts. Run `python docs/recorders.py` after changing that."""

from pathlib import Path

from tensorbg_storage.footage.archive.layouts import LAYOUTS

INTRODUCTION = """# Recorders and cameras

These layouts need no option but `--timezone`. Each example starts at 14:05:09 on 14 March 2026 in Berlin, or in that minute.
They are tested on made-up files with these names, not on the devices, whose firmware varies; `--dry-run` shows how yours are read.
[Archives](archives.md#times) has the general rules, and the options for anything else.

| Recorder | Example | Its time |
|---|---|---|
"""  # noqa: E501


def page() -> str:
    rows = (f"| {layout.recorder} | `{layout.example}` | {layout.time} |\n" for layout in LAYOUTS)
    return INTRODUCTION + "".join(rows)


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page())
