"""The page that a night leaves for the morning."""

from datetime import date, timedelta

from tensorbg.nightly.stored import camera_results, stored_days
from tensorbg.report import write_report
from tensorbg_flows.nightly_config import MorningReport
from tensorbg_storage.daily import DATE, archive_root, listed_days

DAY = timedelta(days=1)
LONGEST = 31 * DAY  # to look back after missed nights


def write_morning_report(page: MorningReport) -> str:
    """Write the page of the latest day that has footage, and return the lines to tell the user.

    It begins on the day before, so that it shows all of the night. After missed nights it begins on the day of the
    last page.
    """
    if not (results := camera_results(page.stores, page.triggered)):
        return "There is no morning report, because nothing has been stored yet."
    days = stored_days(results.cameras)
    # One file from a recorder whose clock was years ahead must not hold the report at that day.
    latest = max((day for day in days if day <= date.today() + DAY), default=days[-1])
    since = max(_last_page_before(latest, page.path) or latest - DAY, latest - LONGEST)
    return write_report(results.select(since=since, until=latest), page.path.replace(DATE, str(latest)))


def _last_page_before(latest: date, template: str) -> date | None:
    if DATE not in template or not archive_root(template).is_dir():
        return None
    return max((day for day, path in listed_days(template) if day and day < latest and path.exists()), default=None)
