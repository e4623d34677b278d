"""The TOML file in which a camera's regions, ignored areas and lines are saved.

It is a config file as `run` and the queries take it, or a nightly file. Saving changes only the entries that were
edited, and the result is read back and compared before it replaces the file.
"""

import codecs
import os
import shutil
import tomllib
from collections.abc import MutableMapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from tensorbg.render.outputs import writing
from tensorbg.viewer.requests import Edit
from tensorbg_core.errors import TensorbgError
from tensorbg_flows.config.files import read_config, read_toml, spelled
from tensorbg_flows.nightly_drawings import camera_drawings, notified_regions
from tensorbg_storage.regions import KEYS, WHOLE, read_drawings, read_regions

LONGEST_NAME = 60
HEADING = "# Give this file to a command as --config, or name it as `drawings` for a camera of a nightly file.\n"
BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}

Drawings = dict[str, dict[str, str]]  # the text of each drawing, by kind and name

_saving = Lock()


@dataclass(frozen=True)
class DrawingFile:
    path: Path
    camera: str | None = None  # the camera's name, if this is a nightly file

    def applying(self) -> Drawings:
        """Return all the drawings that the file gives the camera. A nightly file may share some between cameras."""
        if self.camera is not None:
            table = camera_drawings(self.path, self.camera)
        else:
            table = read_config(self.path) if self.path.exists() else {}
        return {kind: table.get(kind, {}) for kind in KEYS}

    def own(self) -> Drawings:
        """Return the drawings that may be changed: those in the camera's own tables."""
        return self._split(read_toml(self.path) if self.path.exists() else {})[0]

    def save(self, edits: list[Edit]) -> None:
        """Make the edits, or raise and leave the file as it is."""
        with _saving:
            wanted = self._edited(self.own(), edits)
            self._keep_notified({edit.name for edit in edits if edit.kind == "regions"} - wanted["regions"].keys())
            content = self.path.read_bytes() if self.path.exists() else HEADING.encode()
            mark, encoding = next(
                ((m, e) for m, e in BYTE_ORDER_MARKS.items() if content.startswith(m)), (b"", "utf-8")
            )
            text = content.removeprefix(mark).decode(encoding)
            changed = self._rewritten(text.replace("\r\n", "\n"), edits, wanted)
            target = Path(os.path.realpath(self.path))  # A link stays a link.
            if target.exists() and not os.access(target, os.W_OK):
                raise TensorbgError(f"{self.path} is read-only; allow writing to it, and save again")
            with writing(target) as temporary:
                if target.exists():
                    _copy_permissions(target, temporary)  # A nightly file may hold secrets.
                temporary.write_bytes(mark + changed.replace("\n", "\r\n" if "\r\n" in text else "\n").encode(encoding))

    def _edited(self, drawings: Drawings, edits: list[Edit]) -> Drawings:
        """Return what the file should hold afterwards."""
        for edit in edits:
            if drawings[edit.kind].get(edit.name) != edit.before:
                raise TensorbgError(
                    f"{edit.name!r} was changed in {self.path} after this page read it, so nothing was saved; "
                    "give your drawing another name, or reload the page"
                )
            if edit.after is None:
                drawings[edit.kind].pop(edit.name, None)
            else:
                if edit.before is None:
                    check_name(edit.name)
                drawings[edit.kind] |= read_drawings({edit.kind: {edit.name: edit.after}})[edit.kind]
        return drawings

    def _keep_notified(self, removed: set[str]) -> None:
        """Refuse to remove or rename a region that `notify` names, since its messages would then stop."""
        if self.camera is not None and removed and (needed := removed & notified_regions(self.path, self.camera)):
            raise TensorbgError(
                f"nothing was saved, because `notify` in {self.path} asks for messages about the region "
                f"{min(needed)!r}; keep that name, or change `notify` first"
            )

    def _rewritten(self, text: str, edits: list[Edit], wanted: Drawings) -> str:
        """Return the edited text, once it is certain that it holds the wanted drawings and all else as before."""
        with suppress(TOMLKitError, tomllib.TOMLDecodeError, TensorbgError):
            changed = text
            for edit in edits:
                changed = self._with_edit(changed, edit)
            if self._split(tomllib.loads(changed)) == (wanted, self._split(tomllib.loads(text))[1]):
                return changed
        raise TensorbgError(
            f"{self.path} is laid out in a way that cannot be edited safely, so it is left as it is; "
            f"write its regions and lines as tables, such as [{self._table_name('regions')}], and save again"
        )

    def _with_edit(self, text: str, edit: Edit) -> str:
        document = tomlkit.parse(text)
        table = self._table_in(document)
        key = next((key for key in reversed(list(table)) if spelled(key) == edit.kind), None)
        if key is None:
            # A table at the end of the file is valid wherever its camera is, and moves no comment from its place.
            entry = tomlkit.dumps({edit.name: edit.after})
            appended = text.removesuffix("\n") + f"\n\n[{self._table_name(edit.kind)}]\n{entry}"
            with suppress(tomllib.TOMLDecodeError):
                tomllib.loads(appended)
                return appended
            table[key := edit.kind] = tomlkit.inline_table()  # The camera is itself an inline table.
        if not isinstance(table[key], MutableMapping):
            self._edit_list(table, key, edit)
        elif edit.after is None:
            del table[key][edit.name]
        else:
            table[key][edit.name] = edit.after
        return tomlkit.dumps(document)

    def _edit_list(self, table: Any, key: str, edit: Edit) -> None:
        """Edit drawings that are written as on the command line: one `NAME=...`, or a list of them."""
        given = table[key].unwrap()
        names = list(read_drawings({edit.kind: given}, self.path.parent)[edit.kind])
        if not isinstance(given, list) or len(given) != len(names):
            table[key] = [given]
        entries, entry = table[key], f"{edit.name}={edit.after}"
        if edit.name not in names:
            entries.append(entry)
        elif edit.after is None:
            del entries[names.index(edit.name)]
        else:
            entries[names.index(edit.name)] = entry

    def _split(self, document: dict[str, Any]) -> tuple[Drawings, dict[str, Any]]:
        """Divide a parsed file into the camera's own drawings and all the rest."""
        table = self._table_in(rest := deepcopy(document))
        given = {spelled(key): table.pop(key) for key in list(table) if spelled(key) in KEYS}
        return {kind: {} for kind in KEYS} | read_drawings(given, self.path.parent), rest

    def _table_in(self, document: Any) -> Any:
        if self.camera is None:
            return document
        cameras: Any = next((table for key, table in document.items() if spelled(key) == "cameras"), {})
        if self.camera not in cameras:
            raise TensorbgError(f"{self.path} has no camera {self.camera!r} any more; put it back, and save again")
        return cameras[self.camera]

    def _table_name(self, kind: str) -> str:
        return kind if self.camera is None else f"cameras.{tomlkit.key(self.camera).as_string()}.{kind}"


def check_name(name: str) -> None:
    """Raise unless a command would take `name` for the name of a drawing, as in `--region NAME`."""
    with suppress(TensorbgError):
        is_plain = (
            name.isprintable() and name == name.strip() and not {"=", "."} & {*name} and len(name) <= LONGEST_NAME
        )
        if is_plain and name != WHOLE and read_regions(name) == {name: ""}:
            return
    raise TensorbgError(
        f"the commands could not use the name {name!r}; give up to {LONGEST_NAME} characters with no = or full stop, "
        f"which are not {WHOLE!r} or a list of numbers"
    )


def _copy_permissions(source: Path, target: Path) -> None:
    shutil.copymode(source, target)
    if hasattr(os, "chown"):
        with suppress(PermissionError):  # Only root may give a file away, but an owner may choose its group.
            os.chown(target, -1, source.stat().st_gid)
            os.chown(target, source.stat().st_uid, -1)
