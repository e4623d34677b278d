"""Finding the events that a `notify` table asks for, and putting the new ones into one message."""

from bisect import bisect_right
from collections import defaultdict
from datetime import date, timedelta
from itertools import accumulate
from typing import Any, NamedTuple

import pandas as pd
from apprise import NotifyType

from tensorbg.nightly.delivery import Message
from tensorbg.nightly.ledger import Span
from tensorbg.nightly.stored import stored_days
from tensorbg.queries.questions.event_rules import EventRules
from tensorbg.queries.results import Results
from tensorbg.queries.times import clock_text, length_text
from tensorbg_core.errors import TensorbgError
from tensorbg_core.plurals import counted
from tensorbg_flows.config.notifications import NotifyRule
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.regions import WHOLE

LISTED = 20  # events in a message. Many services cut a text after a few thousand characters.


class Sighting(NamedTuple):
    """An event that a rule asks for."""

    span: Span
    subject: str  # its region and the rule's labels
    line: str  # for the message


def find_sightings(results: Results, rule: NotifyRule, since: date, until: date, faults: list[str]) -> list[Sighting]:
    """List a rule's events from one day to another. A day that cannot be read is noted in `faults` and passed over."""
    try:
        labels = " or ".join(sorted(EventRules.of(label=rule.query.get("label")).label or ()))
        events = results.select(since=since, until=until).events(**rule.query)
    except (TensorbgError, OSError) as error:
        days = [day for day in stored_days(results.cameras) if since <= day <= until]
        if len(days) > 1:
            return [found for day in days for found in find_sightings(results, rule, day, day, faults)]
        faults.append(f"The events for its messages cannot be listed: {error}")
        return []
    return [_sighting(event, labels) for event in events.itertuples() if _is_in_hours(event, rule)]


def untold(sightings: list[Sighting], told: dict[str, list[Span]]) -> list[Sighting]:
    """Return the sightings that overlap none that has been told, in order of time.

    An id would not do: an event grows when later footage comes, and may begin a little earlier once it is recomputed.
    What was told of a subject that is no longer asked for counts for all, since its region may have been renamed.
    """
    by_subject, new = defaultdict(list), []
    for sighting in sorted(sightings):
        by_subject[sighting.subject].append(sighting)
    former = [span for subject in told.keys() - by_subject.keys() for span in told[subject]]
    for subject, own in by_subject.items():
        spans = sorted(told.get(subject, []) + former)
        starts, latest_ends = [start for start, _ in spans], list(accumulate((end for _, end in spans), max))
        reached = None  # the end of the last new one, since two rules may find the same event
        for sighting in own:
            start, end = sighting.span
            earlier = bisect_right(starts, end)
            if not (earlier and latest_ends[earlier - 1] >= start) and (reached is None or start > reached):
                new.append(sighting)
                reached = end
    return sorted(new)


def event_message(camera: str, sightings: list[Sighting]) -> Message:
    lines = [sighting.line for sighting in sightings[-LISTED:]]
    if earlier := len(sightings) - len(lines):
        lines.append(f"{counted(earlier, 'earlier event')} too, which `tensorbg events` lists.")
    title = f"Camera {camera}: {counted(len(sightings), 'new event')}"
    return Message(title=title, body="\n".join(lines), kind=NotifyType.INFO)


def _is_in_hours(event: Any, rule: NotifyRule) -> bool:
    start: pd.Timestamp = event.start_time
    return not rule.hours or any(hours.overlaps(start, timedelta(seconds=event.duration)) for hours in rule.hours)


def _sighting(event: Any, labels: str) -> Sighting:
    subject = (labels or "something") + ("" if event.region == WHOLE else f" in {event.region}")
    line = f"{clock_text(event.start_time)}: {subject} for {length_text(round(event.duration * SECOND))} ({event.id})"
    return Sighting((event.start_time.value, event.end_time.value), subject, line)
