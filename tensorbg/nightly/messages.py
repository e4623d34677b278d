"""Telling each address what is new about a camera, once.

A message is recorded as sent before it goes, and the record is taken back if it fails. So a run that is killed in
between sends nothing twice, and the next run says which message may not have arrived.
"""

import logging
import re
import time
from copy import deepcopy
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from apprise import Apprise, NotifyType

from tensorbg.nightly.delivery import Message, NotDelivered, deliver, services_of
from tensorbg.nightly.event_messages import Sighting, event_message, find_sightings, untold
from tensorbg.nightly.ledger import Account, Ledger, opened_ledger
from tensorbg.nightly.stored import camera_results, stored_days
from tensorbg_core.errors import TensorbgError
from tensorbg_flows.config.notifications import EVENT, FAILURE, SILENCE, Address
from tensorbg_flows.nightly_config import CameraConfig
from tensorbg_flows.run.follow_up import CameraReport
from tensorbg_storage.footage.archive.clock import zone_name

log = logging.getLogger("tensorbg")

RECENT_DAYS = 31  # Events are looked for in so many of the camera's latest stores.
LONGEST_EVENT = timedelta(days=7)  # Older events are remembered for so long, as they may have grown into those stores.
SAME_SILENCE = 60  # seconds by which the time of a camera's last file may seem to move between nights
LISTED_FAILURES = 5


@dataclass
class News:
    """What one night has found about a camera."""

    camera: CameraConfig
    failures: list[str]
    silent_since: float | None
    sightings: dict[Address, list[Sighting]]


def send_messages(camera: CameraConfig, report: CameraReport, failures: list[str]) -> None:
    """Send what is new to each of the camera's addresses, and add a line to the report for each message."""
    with opened_ledger(camera.request.store, report.lines) as ledger:
        news = News(camera, failures, None, {})
        if not ledger.is_spare:
            faults: list[str] = []
            sightings = _find_events(camera, ledger, faults)
            for fault in dict.fromkeys(faults):
                _warn(fault, report.lines)
            news = News(camera, [*failures, *faults], report.silent_since, sightings)
        for address in dict.fromkeys(address for rule in camera.notify for address in rule.addresses):
            _tell(address, news, ledger, report.lines)


def _find_events(camera: CameraConfig, ledger: Ledger, faults: list[str]) -> dict[Address, list[Sighting]]:
    rules, options = [rule for rule in camera.notify if EVENT in rule.occasions], camera.request.options
    try:
        results = camera_results({camera.name: camera.request.store}) if rules else None
    except (TensorbgError, OSError) as error:
        faults.append(f"The events for its messages cannot be listed: {error}")
        return {}
    if not results:
        return {}
    days, entries = stored_days(results.cameras), ledger.entries
    if len(days) > RECENT_DAYS and days[-RECENT_DAYS] > entries.first_day:
        entries.first_day = days[-RECENT_DAYS]
        _forget_before(results.calendar.moment(entries.first_day - LONGEST_EVENT), ledger)
    since = max(days[0], entries.first_day, options.from_date or date.min)
    until = min(days[-1], options.until_date or date.max)
    sightings: dict[Address, list[Sighting]] = {}
    for rule in rules if since <= until else ():
        found = find_sightings(results, rule, since, until, faults)
        for address in rule.addresses:
            sightings.setdefault(address, []).extend(found)
    return sightings


def _forget_before(moment: int, ledger: Ledger) -> None:
    for account in ledger.entries.accounts.values():
        account.events = {
            subject: [(start, end) for start, end in spans if end >= moment]
            for subject, spans in account.events.items()
        }


def _tell(address: Address, news: News, ledger: Ledger, notes: list[str]) -> None:
    occasions = {name for rule in news.camera.notify if address in rule.addresses for name in rule.occasions}
    try:
        services = services_of(address)
    except TensorbgError as error:
        services = []
        _warn(f"Nothing can be sent to {address}: {error}", notes)
    for number in range(max(len(services), 1)):  # Troubles wait for an address that is not usable yet.
        account = ledger.account(address, number)
        if account.sending:
            _warn(f'An earlier run was stopped as it sent "{account.sending}" to {address}; it may be lost', notes)
            account.sending = ""
        if FAILURE in occasions:
            _queue_failures(account, news)
        if SILENCE in occasions:
            _queue_silence(account, news)
        ledger.save()
        if services:
            recipient = _Recipient(services[number], address, account, ledger, notes)
            recipient.send_waiting()
            recipient.send_events(news.camera.name, news.sightings.get(address, []))


def _queue_failures(account: Account, news: News) -> None:
    """A failure is told again only after it has gone away. Its dates, numbers and ids may change each night."""
    causes = {re.sub(r"\b\w*\d\w*", "#", _printable(failure)): _printable(failure) for failure in news.failures}
    if new := [failure for cause, failure in causes.items() if cause not in account.troubles]:
        more = [f"And {len(new) - LISTED_FAILURES:,} more."] if len(new) > LISTED_FAILURES else []
        lines = [f"In the run of {_clock(news.camera, time.time())}:", *new[:LISTED_FAILURES], *more]
        title = f"Camera {news.camera.name} failed"
        account.waiting.append(Message(title=title, body="\n".join(lines), kind=NotifyType.FAILURE))
    account.troubles = set(causes) | (account.troubles if news.camera.is_one_day else set())


def _queue_silence(account: Account, news: News) -> None:
    if news.silent_since is not None and abs(news.silent_since - account.silent_since) > SAME_SILENCE:
        account.silent_since = news.silent_since
        body = f"No new file has come since {_clock(news.camera, news.silent_since)}."
        title = f"Camera {news.camera.name} has fallen silent"
        account.waiting.append(Message(title=title, body=body, kind=NotifyType.WARNING))


@dataclass
class _Recipient:
    """One URL of an address, with its account."""

    service: Apprise
    address: Address
    account: Account
    ledger: Ledger
    notes: list[str]

    def send_waiting(self) -> None:
        for message in list(self.account.waiting):
            self.account.waiting.remove(message)
            if not self._send(message):
                self.account.waiting.append(message)
            self.ledger.save()

    def send_events(self, camera: str, sightings: list[Sighting]) -> None:
        if new := untold(sightings, told := self.account.events):
            self.account.events = deepcopy(told)
            for sighting in new:
                self.account.events.setdefault(sighting.subject, []).append(sighting.span)
            if not self._send(event_message(camera, new)):
                self.account.events = told
            self.ledger.save()

    def _send(self, message: Message) -> bool:
        """Save the account, which must count the message as sent already, and return whether it then arrived."""
        self.account.sending = message.title
        self.ledger.save()
        self.account.sending = ""
        try:
            deliver(self.service, message)
        except NotDelivered as error:
            _warn(f'"{message.title}" did not reach {self.address}, and the next run tries again: {error}', self.notes)
            return False
        self.notes.append(f'Sent "{message.title}" to {self.address}.')
        return True


def _clock(camera: CameraConfig, unix_time: float) -> str:
    zone = ZoneInfo(zone_name(name)) if (name := camera.request.options.timezone) else None
    return f"{datetime.fromtimestamp(unix_time, zone):%Y-%m-%d %H:%M}"


def _printable(text: str) -> str:
    """The name of a file need not be valid Unicode, and a message must."""
    return text.encode(errors="backslashreplace").decode()


def _warn(text: str, notes: list[str]) -> None:
    log.warning("%s", text)
    notes.append(text)
