"""The record of what each address has been told about one camera. It holds no address."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import PurePath

from pydantic import BaseModel, ValidationError

from tensorbg.nightly.delivery import Message
from tensorbg.queries.questions.event_table import safe_name
from tensorbg_core.errors import TensorbgError
from tensorbg_flows.cluster.compiling import cache_folder
from tensorbg_flows.config.notifications import Address
from tensorbg_storage.backends.folder import Folder
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.daily import DATE, archive_root
from tensorbg_storage.store.lease import InUse, leased

FOLDER = ".tensorbg-messages"  # It lies beside the daily stores, so that it outlasts a container and moves with them.
FILE = "sent.json"

Span = tuple[int, int]  # the times of an event's first and last frames, in nanoseconds


class Account(BaseModel):
    """What one address has been told, and what it has yet to be."""

    troubles: set[str] = set()  # the causes of the failures that are going on, once they are in `waiting` or sent
    silent_since: float = 0  # likewise for the last silence
    waiting: list[Message] = []  # of failures and silence. Events that are not in `events` are found again.
    events: dict[str, list[Span]] = {}  # by region and labels
    sending: str = ""  # the title of a message that is on its way


class Entries(BaseModel):
    first_day: date = date.min  # Earlier events are not recorded any more, and so are never sent.
    accounts: dict[str, Account] = {}


@dataclass
class Ledger:
    name: str  # that of the camera's stores, without their folder
    entries: Entries
    folder: Folder | None  # None if there is nowhere to save them
    is_spare: bool = False  # The camera's own cannot be written, so what it has been told is unknown.

    def account(self, address: Address, number: int) -> Account:
        """Return the account of one of an address's URLs."""
        return self.entries.accounts.setdefault(f"{_key(address, self.name)}-{number}", Account())

    def save(self) -> None:
        if self.folder:
            self.folder.write({FILE: self.entries.model_dump_json().encode()})


@contextmanager
def opened_ledger(stores: str, notes: list[str]) -> Iterator[Ledger]:
    """Hold the ledger of the camera whose stores have this template, or raise `InUse`.

    A full or missing disk is just what people want to hear of. If the ledger cannot be written, a spare one in the
    cache folder serves, or else one that is not saved, and the reason is added to `notes`.
    """
    before, _, after = stores.partition(DATE)
    name = safe_name(f"{PurePath(f'{before}date').name}{after}")
    for is_spare in False, True:
        with ExitStack() as stack:
            try:
                folder = _spare_folder(stores) if is_spare else folder_at(archive_root(stores) / FOLDER / name)
                folder = stack.enter_context(leased(folder)).guarded
                ledger = Ledger(name, _read(folder), folder, is_spare)
                ledger.save()
            except InUse:
                raise
            except (TensorbgError, OSError) as error:
                notes.append(f"Only failures are sent until the record of messages can be kept: {error}")
                continue
            if not is_spare:
                with suppress(TensorbgError, OSError):  # There may be no cache folder.
                    _take_over(_spare_folder(stores), ledger)
            yield ledger
            return
    yield Ledger(name, Entries(), None, is_spare=True)


@cache
def _key(address: Address, salt: str) -> str:
    """Return a hash that is too slow and too short to give a password away."""
    return hashlib.scrypt(address.text.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=4).hex()


def _spare_folder(stores: str) -> Folder:
    return folder_at(cache_folder() / FOLDER / safe_name(stores))


def _take_over(spare: Folder, ledger: Ledger) -> None:
    """Move the failures that a spare ledger has recorded into the camera's own."""
    for key, spare_account in _read(spare).accounts.items():
        account = ledger.entries.accounts.setdefault(key, Account())
        account.troubles |= spare_account.troubles
        account.waiting += [message for message in spare_account.waiting if message not in account.waiting]
        ledger.save()
    spare.remove(FILE)


def _read(folder: Folder) -> Entries:
    try:
        return Entries.model_validate_json(folder.get(FILE) or "{}")
    except ValidationError:
        raise TensorbgError(
            f"{folder.path / FILE} is damaged; restore it, or delete it and be told of recent events once more"
        ) from None
