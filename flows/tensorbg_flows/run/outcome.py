"""What a run reports when it ends."""

from dataclasses import dataclass, field
from datetime import date

from tensorbg_core.errors import COMPLETE, FAILED, PARTIAL, TensorbgError
from tensorbg_core.plurals import counted
from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.store.store import Totals

LAST_LINES = {COMPLETE: "Complete.", PARTIAL: "Partial: some footage is damaged or was passed over.", FAILED: "Failed."}


@dataclass(frozen=True)
class Summary:
    """How one store stands after a run."""

    store: AnyPath
    totals: Totals
    computed: int  # frames; the others were in the store already
    seconds: float
    faults: int  # recordings that are damaged or were passed over
    news: list[str]  # what has gone wrong since the last run
    kept: tuple[str, ...] = ()  # the settings for which the store kept its own values in place of those asked for

    @property
    def complete(self) -> bool:
        return not self.faults and not self.totals.damaged

    def __str__(self) -> str:
        totals = self.totals
        work = f"Computed {counted(self.computed, 'frame')} in {self.seconds:.1f} s"
        work = f"{work} ({self.computed / self.seconds:,.1f} a second)" if self.computed else "Nothing left to compute"
        damage = f", {totals.damaged:,} of them damaged and left empty" if totals.damaged else ""
        content = f"{counted(totals.frames, 'frame')}{damage}; {totals.foreground_fraction:.2%} is foreground"
        faults = f" {counted(self.faults, 'file')} had faults, which `tensorbg info` lists." if self.faults else ""
        return f"{work}. {self.store} holds {content}.{faults}"


@dataclass
class Outcome:
    """How all the stores of a request stand."""

    summaries: dict[date | None, Summary] = field(default_factory=dict)  # by day, or under None for a single store
    failures: list[TensorbgError] = field(default_factory=list)  # of whole days
    faults: list[str] = field(default_factory=list)  # of recordings that are in no store

    @property
    def computed(self) -> int:
        return sum(summary.computed for summary in self.summaries.values())

    @property
    def status(self) -> int:
        if self.failures or not self.summaries:
            return FAILED
        return COMPLETE if all(summary.complete for summary in self.summaries.values()) and not self.faults else PARTIAL

    @property
    def verdict(self) -> str:
        return LAST_LINES[self.status]

    @property
    def reason_for_failure(self) -> str:
        """The first thing that went wrong, if the status is `FAILED`."""
        return next(iter([*map(str, self.failures), *self.faults]), "there is no footage to read yet")

    def __str__(self) -> str:
        lines = [str(s) for day, s in self.summaries.items() if s.computed or not s.complete or day is None]
        if idle := len(self.summaries) - len(lines):
            lines.append(f"{counted(idle, 'day')} had nothing left to compute.")
        lines += [f"Passed over: {fault}" for fault in self.faults] + [f"Failed: {error}" for error in self.failures]
        return "\n".join([*lines, self.verdict])
