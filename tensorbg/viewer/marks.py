"""The events that a user has marked, in a JSON file for each camera.

A mark belongs to the moment of an event's peak and not to its id. It therefore stays with the event when a newly
ignored area or another region changes where the event begins.
"""

from pathlib import Path
from threading import Lock

from pydantic import BaseModel, TypeAdapter, ValidationError

from tensorbg.render.outputs import writing
from tensorbg_core.errors import TensorbgError

_changing = Lock()


class Mark(BaseModel, frozen=True, extra="allow"):
    time: int  # milliseconds, counted as the store's times are
    note: str = ""


_MARKS = TypeAdapter(list[Mark])


class Marks:
    """The file is read anew for each change, so that two pages do not undo each other's marks."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> list[Mark]:
        try:
            return _MARKS.validate_json(self.path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except FileNotFoundError:
            return []
        except ValidationError:
            raise TensorbgError(
                f"{self.path} is not a list of marks, and is left as it is; mend it, or move it away"
            ) from None

    def change(self, event: range, peak: int, note: str | None) -> None:
        """Mark an event with a note or, if that is None, take its marks away.

        An event that has several marks shows the note of the first, so only that is changed.
        """
        with _changing:
            marks = self.read()
            own = [mark for mark in marks if mark.time in event]
            marks = [mark for mark in marks if mark not in (own if note is None else own[:1])]
            if note is not None:
                marks.append(own[0].model_copy(update={"note": note}) if own else Mark(time=peak, note=note))
            marks.sort(key=lambda mark: mark.time)
            with writing(self.path) as temporary:
                temporary.write_bytes(_MARKS.dump_json(marks, indent=1))
