"""Markdown tables, printed a row at a time since rows take minutes."""

ROWS: list[str] = []  # the texts of --rows


def is_wanted(name: str) -> bool:
    """Tell whether to measure the row of this name."""
    return not ROWS or any(text.lower() in name.lower() for text in ROWS)


def header(*titles: str) -> None:
    print()
    row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
