"""The `notify` tables of a nightly file: who is told of what. No error from here repeats an address."""

import os
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from difflib import get_close_matches
from typing import Any
from urllib.parse import quote

from tensorbg_core.errors import TensorbgError
from tensorbg_flows.config.files import spelled

FAILURE, SILENCE, EVENT = OCCASIONS = "failure", "silence", "event"
EVENT_KEYS = ("region", "hours", "label", "min_area", "min_duration")
KEYS = ("to", "on", *EVENT_KEYS)
DAY = timedelta(days=1)

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGIN = re.compile(r"(?<=://)[^/:@\s]*:[^/@\s]*(?=@)")  # a user and a password
_CLOCK = r"\s*([01]?\d|2[0-4])(?:[:.]([0-5]\d))?\s*"


@dataclass(frozen=True)
class Address:
    """An Apprise URL as the file gives it, which may hold a password or name environment variables."""

    text: str = field(repr=False)

    def __str__(self) -> str:
        """Name the address by its service or its variables, which are no secret."""
        scheme = re.match(r"\w+://", self.text)
        return f"the {scheme[0]} address" if scheme else f"the address in {' and '.join(self._variables)}"

    def expanded(self) -> str:
        """Return the URL with the values of its environment variables.

        A user or a password is escaped. Otherwise what follows an @ in it would be taken for the server.
        """
        if unset := [name for name in self._variables if not os.environ.get(name, "").strip()]:
            raise TensorbgError(f"the environment variable {unset[0]} is not set; set it where the night runs")
        logins = [range(*login.span()) for login in _LOGIN.finditer(self.text)]

        def value(variable: re.Match[str]) -> str:
            text = os.environ[variable[1]].strip()
            return quote(os.fsencode(text), safe="") if any(variable.start() in login for login in logins) else text

        return _VARIABLE.sub(value, self.text)

    @property
    def _variables(self) -> list[str]:
        return _VARIABLE.findall(self.text)


@dataclass(frozen=True)
class Hours:
    """The same part of every day, which may run across midnight."""

    start: timedelta  # after midnight
    length: timedelta

    def overlaps(self, time: datetime, duration: timedelta) -> bool:
        """Whether something that begins at `time`, as the local clock shows it, lasts into these hours."""
        clock = timedelta(hours=time.hour, minutes=time.minute, seconds=time.second, microseconds=time.microsecond)
        since_start = (clock - self.start) % DAY
        return since_start < self.length or since_start + duration > DAY


@dataclass(frozen=True)
class NotifyRule:
    """One `notify` table."""

    addresses: tuple[Address, ...]
    occasions: frozenset[str]
    hours: tuple[Hours, ...]  # With none, events count at any time.
    query: dict[str, Any]  # keywords for `Results.events`


def read_rules(given: object) -> list[NotifyRule]:
    """Read the value of `notify`: a table, an address that is told of failures and silence, or a list of either."""
    tables = [each if isinstance(each, dict) else {"to": each} for each in _listed(given)]
    rules = []
    for number, table in enumerate(tables, 1):
        try:
            rules.append(_rule(table))
        except TensorbgError as error:
            raise TensorbgError(f"notify{f' number {number}' if len(tables) > 1 else ''}: {error}") from None
    return rules


def without_addresses(text: str) -> str:
    """Cut short each URL in a message that may be Apprise's, since one may be typed under the wrong key."""
    return re.sub(r"\b(?!(?:s3|tcp|tls)://)(\w+://)[^\s'\"]\S*", r"\1...", text)


def _rule(given: dict[str, Any]) -> NotifyRule:
    aliases = {"regions": "region", "labels": "label", "when": "on"}
    table = {aliases.get(spelled(key), spelled(key)): value for key, value in given.items()}
    for key in table.keys() - KEYS:
        close = get_close_matches(key, KEYS, n=1)
        remedy = f"did you mean {close[0]!r}?" if close else f"use {', '.join(KEYS)}, and put other keys above it"
        raise TensorbgError(f"unknown key {key!r}; {remedy}")
    chooses_events = [key for key in EVENT_KEYS if key in table]
    occasions = _occasions(table.get("on", EVENT if chooses_events else [FAILURE, SILENCE]))
    if chooses_events and EVENT not in occasions:
        raise TensorbgError(f'{chooses_events[0]} chooses events; add "{EVENT}" to `on`, or leave it out')
    addresses = tuple(dict.fromkeys(map(_address, _listed(table.get("to")) or [None])))
    query = {key: table[key] for key in chooses_events if key != "hours"}
    if any("://" in str(value) for value in query.values()):
        raise TensorbgError("an address is given for another key than `to`")
    return NotifyRule(addresses, occasions, tuple(map(_hours, _listed(table.get("hours")))), query)


def _occasions(given: object) -> frozenset[str]:
    names = [name.strip().lower().removesuffix("s") for each in _listed(given) for name in str(each).split(",")]
    if not names or not set(names) <= set(OCCASIONS):
        raise TensorbgError(f"on = {given!r}: give one or more of {', '.join(OCCASIONS)}")
    return frozenset(names)


def _address(given: object) -> Address:
    # $NAME and ${NAME} must be one address, or it would be told twice.
    text = re.sub(r"^\$(\w+)$", r"${\1}", given.strip()) if isinstance(given, str) else ""
    if not re.match(r"\w+://", text) and not _VARIABLE.match(text):
        raise TensorbgError('`to` needs an Apprise URL with its scheme, or "${NAME}" for an environment variable')
    return Address(text)


def _hours(given: object) -> Hours:
    if found := re.fullmatch(f"{_CLOCK}(?:-|–|to){_CLOCK}", str(given)):
        start, end = (timedelta(hours=int(found[n]), minutes=int(found[n + 1] or 0)) for n in (1, 3))
        if start != end and max(start, end) <= DAY:
            return Hours(start, (end - start) % DAY or DAY)
    raise TensorbgError(f'hours = {given!r}: give two different times of the 24-hour clock, like "22:00-06:00"')


def _listed(given: object) -> list[Any]:
    return given if isinstance(given, list) else [] if given is None else [given]
