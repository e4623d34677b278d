"""Sending a message through Apprise, without letting its address into a log or an error."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from apprise import Apprise, NotifyFormat, NotifyType
from pydantic import BaseModel

from tensorbg_core.errors import TensorbgError
from tensorbg_flows.config.notifications import Address

# These libraries log URLs, tokens and the answers of servers, some even in warnings.
TELLING_LOGGERS = ("apprise", "urllib3", "oauthlib", "requests_oauthlib", "slixmpp")


class Message(BaseModel, frozen=True):
    title: str
    body: str
    kind: NotifyType


class NotDelivered(TensorbgError):
    """The service could not be reached, or refused the message."""


def services_of(address: Address) -> list[Apprise]:
    """Return a sender for each URL of an address. Apprise takes several in one text, and each may fail alone."""
    urls, services = address.expanded(), Apprise()
    with _private_logs(), suppress(Exception):  # Its text could hold the address.
        if services.add(urls):
            return [Apprise(service) for service in services]
    raise TensorbgError("Apprise cannot read it; try it with the command `apprise -vv --body test ADDRESS`")


def deliver(service: Apprise, message: Message) -> None:
    """Send a message as plain text, or raise `NotDelivered`."""
    with _private_logs() as listener, suppress(Exception):  # Its text could hold the address.
        if service.notify(message.body, message.title, message.kind, NotifyFormat.TEXT):
            return
    raise NotDelivered(listener.reason)


class _ReasonListener(logging.Handler):
    """Learns from Apprise's log why a message failed, and keeps nothing of it but an HTTP status."""

    reason = "the service did not answer, or refused it"

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(TypeError, ValueError):  # A plugin's own record may be malformed.
            if found := re.search(r"\berror=([345]\d\d)\b", record.getMessage()):
                self.reason = f"the service answered with HTTP status {found[1]}"


@contextmanager
def _private_logs() -> Iterator[_ReasonListener]:
    """Cut the libraries off from every log. They stay so, since a request that Apprise gives up on goes on running."""
    listener = _ReasonListener()
    for logger in map(logging.getLogger, TELLING_LOGGERS):
        logger.propagate, logger.handlers = False, [logging.NullHandler()]
    logging.getLogger("apprise").addHandler(listener)
    yield listener
