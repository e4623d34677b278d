"""Following a page of the manual to the letter, in this process and in the current folder."""

import io
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

from tensorbg.cli import main

ROOT = Path(__file__).parents[1]
PAGES = ROOT / "docs/walkthroughs"


class Block(NamedTuple):
    language: str
    text: str


def blocks(page):
    return [Block(*found) for found in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)]


def call(line):
    """Run a line of shell that is one tensorbg command, perhaps with `> FILE`, and return what it printed."""
    program, *words = shlex.split(line, comments=True)
    assert program == "tensorbg", line
    words, file = (words[:-2], words[-1]) if words[-2] == ">" else (words, None)
    with redirect_stdout(io.StringIO()) as printed:
        main(words)  # This raises SystemExit unless the status is 0.
    if file:
        Path(file).write_text(printed.getvalue())
    return printed.getvalue()


def follow(page):
    """Run the `sh` blocks, and save each `toml` block under the name in its first line. Return the printed texts.

    A `text` block shows what the command before it prints. Measurements move a little with the scorer's weights, so
    only its words are compared here, and each test checks the numbers that matter against the scene's truth.
    """
    printed = {}
    for language, text in blocks(page):
        if language == "toml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        elif language == "sh":
            for line in text.splitlines():
                printed[line] = call(line)
        elif language == "text":
            assert words_of(text) == words_of(printed[line]), line
    return printed


def words_of(text):
    return [re.sub(r"\d+", "0", line).split() for line in text.splitlines()]


def output_of(printed, command):
    """What the first command that begins so printed."""
    return next(text for line, text in printed.items() if line.startswith(f"tensorbg {command} "))


def table_of(printed, command):
    """The rows of that command's table, by the titles of the columns."""
    titles, *rows = (re.split(r"\s{2,}", line.strip()) for line in output_of(printed, command).splitlines())
    return [dict(zip(titles, row, strict=False)) for row in rows]
