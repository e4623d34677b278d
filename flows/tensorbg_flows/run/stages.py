"""The work on one store, in stages that can be called directly or as Prefect tasks."""

import logging
import pickle
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import KilledWorker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from tensorbg_core.detector import COMPONENTS, Detector
from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_core.plurals import counted
from tensorbg_core.regions import outside
from tensorbg_core.settings import Settings
from tensorbg_flows.cluster.driver import Driver, Progress
from tensorbg_flows.cluster.pools import LOST, Pool
from tensorbg_flows.cluster.preflight import Probe
from tensorbg_flows.cluster.shared_decoding import SharedFootage
from tensorbg_flows.cluster.tasks import PULSE_SECONDS, Job, Ticket, finish_memory, spill_memory
from tensorbg_flows.config.request import Request
from tensorbg_flows.run.planner import Demand, Plan
from tensorbg_storage.backends.folder import Folder
from tensorbg_storage.backends.paths import Place
from tensorbg_storage.footage.archive.archive import Selection
from tensorbg_storage.store.lease import Lease
from tensorbg_storage.store.records import Gone
from tensorbg_storage.store.schema import Layout
from tensorbg_storage.store.scratch import Scratch
from tensorbg_storage.store.shard import shard_memory
from tensorbg_storage.store.store import Totals
from tensorbg_storage.store.update import growth
from tensorbg_storage.store.update.resume import Claim, check_replaceable, check_settings, existing

log = logging.getLogger("tensorbg")

TOLD = 10  # lines of notes, or of faults, for each store; the store records them all
REPORTS = 50  # of progress a second, from all workers together


@dataclass(frozen=True)
class Summary:
    store: Place
    totals: Totals
    computed: int  # frames; the others were in the store already
    seconds: float
    faults: int  # recordings that are damaged or were passed over
    news: list[str]  # what has gone wrong since the last run
    kept: tuple[str, ...] = ()  # the settings in which it keeps to its own, against the request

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


class Run:
    """A request for one store. With its lease held, call `plan`, `process` and `publish` in turn."""

    def __init__(self, request: Request, folder: Folder, selection: Selection, name: str = "") -> None:
        """Raises for any fault in the footage or the store. It changes nothing. `name` leads its lines in the log."""
        self.request, self._name = request, name and f"{name}: "
        old = existing(folder)
        settings = _settings(request, old.provenance.settings if old else None)
        clock = {"timezone": selection.clock.timezone}
        if old and not request.options.overwrite:
            check_settings(old, settings.record() | clock)
            timeline = growth.grown(old, selection, settings.sample_fps)
        else:
            timeline = growth.fresh(selection, settings.sample_fps)
            if old:
                check_replaceable(old, timeline.records)
            old = None
        footage = timeline.footage
        self.detector = Detector(settings, footage)
        settings = self.detector.settings
        fields = tuple(self.detector.field_names), tuple(COMPONENTS), settings.tensor_every, settings.tensor_stride
        summarised = old.layout.summarised if old else True
        self.layout = Layout(footage.count, footage.shape, *fields, timeline.source.dated, summarised)
        for zones in settings.ignore, request.options.regions:
            outside(zones, footage.shape)  # raises for one that does not fit the frames
        stable = self.detector.model.stable_frames(timeline.unchanged, old.layout.count) if old else 0
        self.claim = Claim(folder, old, timeline, self.layout, settings.record() | clock, stable)
        self.claim.label(request.camera, request.options.regions)
        self.pending = self.claim.pending
        self._seconds = 0.0

    def tell(self) -> None:
        """Log what the footage is, and what is odd about it."""
        provenance, (height, width) = self.claim.store.provenance, self.layout.shape
        self._log(f"{counted(self.layout.count, 'frame')} of {width}x{height}, method {provenance.settings['method']}")
        for lines in provenance.notes, list(provenance.faults.values()):
            more = len(lines) - TOLD
            for line in lines[:TOLD] + [f"and {more:,} more, which the store records"] * (more > 0):
                self._log(line, logging.WARNING)
        if self.pending and self.claim.timeline.frozen:
            self._log(
                f"Some sources are gone, so the results of the first {counted(self.claim.timeline.frozen, 'frame')} "
                "stay as they are, and the frames just after them are computed without those",
                logging.WARNING,
            )

    def plan(self, pool: Pool, lease: Lease) -> Plan | None:
        """Divide the work, if there is any. A refusal here leaves the store as it was."""
        if not self.pending:
            return None
        layout = self.layout
        memory = spill_memory(layout), finish_memory(self.detector, layout), shard_memory(layout)
        demand = Demand(self.detector, layout.shape, self.pending, *memory)
        chosen = pool.plan(demand, self._probe(lease), self.request.options)
        if stored := layout.count - sum(map(len, self.pending)):
            self._log(f"Resuming: {stored:,} of {counted(layout.count, 'frame')} are stored already")
        self._log(f"Plan: {chosen}")
        return chosen

    def process(
        self, chosen: Plan, pool: Pool, lease: Lease, progress: Progress, submitted: Callable[[], None]
    ) -> None:
        """Compute and store the pending shards of a claim that has begun, and publish them as they come."""
        scratch, detector = Scratch(lease.folder, uuid.uuid4().hex), self.detector
        if chosen.ahead:
            detector = Detector(detector.settings, SharedFootage(detector.footage, scratch.run, chosen.ahead))
        job = Job(detector, self.layout, chosen.tiles, max(PULSE_SECONDS, chosen.workers / REPORTS))
        content = pickle.dumps(job)
        with pool.working(chosen, self.detector) as client, scratch.opened(content):
            driver = Driver(
                client, pool, Ticket.of(scratch, content, self._probe(lease)), job, chosen.segments, self.pending
            )
            start = time.perf_counter()
            driver.run(progress, self.claim.store.publish, submitted)
            self._seconds = time.perf_counter() - start

    def publish(self) -> Summary:
        """Check that readers see every frame, and sum up."""
        store, totals = self.claim.store, self.claim.end()
        if totals.frames != self.layout.count:
            raise TransientError(f"{store.folder.path} lost a receipt during the run; the same command resumes")
        computed, faults = sum(map(len, self.pending)), len(store.provenance.faults)
        used = self.detector.settings.record()
        asked = self.request.settings.resuming(used).record()
        kept = (
            ("method",)
            if asked["method"] != used["method"]
            else tuple(k for k in asked | used if asked.get(k) != used.get(k))
        )
        return Summary(store.folder.path, totals, computed, self._seconds, faults, store.news(totals), kept)

    def _probe(self, lease: Lease) -> Probe:
        """With the first and the last recording to be read."""
        timeline = self.claim.timeline
        ends, _ = timeline.source.trace(timeline.frames[[self.pending[0].start, self.pending[-1][-1]]])
        parts = (timeline.source.stretches[n].part for n in np.unique(ends))
        return Probe.of(lease.folder, lease.token, [part for part in parts if not isinstance(part, Gone)])

    def _log(self, line: str, level: int = logging.INFO) -> None:
        log.log(level, "%s%s", self._name, line)


def _settings(request: Request, stored: dict[str, Any] | None) -> Settings:
    if stored and request.keeps_settings:
        return Settings.parse({k: v for k, v in stored.items() if k not in ("method_version", "timezone")})
    return request.settings.resuming(stored) if stored and not request.options.overwrite else request.settings


@contextmanager
def faults_told(store: str) -> Iterator[None]:
    """Turn the failures of disks and clusters into one line each."""
    again = "the same command resumes"
    try:
        yield
    except KilledWorker:
        raise TensorbgError(f"workers died again and again on one task; try a smaller --tile ({again})") from None
    except (CancelledError, CommClosedError, ClosedClientError):
        raise TransientError(LOST) from None
    except OSError as error:
        raise TransientError(f"{error.filename or store}: {error.strerror or error}; once mended, {again}") from error
