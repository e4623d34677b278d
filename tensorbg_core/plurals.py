"""Counts with their nouns, for messages."""


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 frame" or "1,200 frames"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
