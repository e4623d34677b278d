"""A folder's list of checksums, in the form that `sha256sum -c` reads."""

import hashlib
import os
import re
from pathlib import Path

from tensorbg.render import outputs
from tensorbg_core.errors import TensorbgError

NAME = "SHA256SUMS"


class ChecksumList:
    """The lines of earlier files stay as they are, so a file that has been altered since goes on failing its check."""

    def __init__(self, folder: Path) -> None:
        self.path, self._folder = outputs.outside_stores(folder / NAME), folder
        self._lines: dict[bytes, bytes] = {}  # by the file's name as the line spells it
        for line in filter(bytes.strip, self.path.read_bytes().splitlines()) if self.path.exists() else ():
            if not (found := re.fullmatch(rb"\\?[0-9a-fA-F]{64} [ *](.+)", line)):
                raise TensorbgError(f"{self.path} exists and is not a list of checksums; give another folder")
            self._lines[found[1]] = line

    def lists(self, path: Path) -> bool:
        return self._name(path) in self._lines

    def matches(self, path: Path) -> bool:
        """Whether a file exists and is as it was when it was listed."""
        return path.is_file() and self.lists(path) and self._lines[self._name(path)] == self._line(path)

    def add(self, path: Path) -> None:
        self._lines[self._name(path)] = self._line(path)

    def save(self) -> None:
        with outputs.writing(self.path) as temporary:
            temporary.write_bytes(b"".join(line + b"\n" for _, line in sorted(self._lines.items())))

    def _name(self, path: Path) -> bytes:
        name = os.fsencode(path.relative_to(self._folder).as_posix())
        return name.replace(b"\\", rb"\\").replace(b"\n", rb"\n").replace(b"\r", rb"\r")

    def _line(self, path: Path) -> bytes:
        with path.open("rb") as file:
            digest, name = hashlib.file_digest(file, "sha256").hexdigest().encode(), self._name(path)
        return (b"\\" if b"\\" in name else b"") + digest + b"  " + name  # A leading backslash announces escapes.
