"""The stages of the work on one store. `execution.update_store` calls them in order."""

import logging
import pickle
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from distributed import KilledWorker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from tensorbg_core.detector import Detector
from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_core.plurals import counted
from tensorbg_core.regions import split_frame_size
from tensorbg_flows.cluster.concurrency import Turn
from tensorbg_flows.cluster.driver import Driver, Progress
from tensorbg_flows.cluster.pools import LOST, Pool
from tensorbg_flows.cluster.preflight import Probe
from tensorbg_flows.cluster.shared_decoding import SharedFootage
from tensorbg_flows.cluster.tasks import PULSE_SECONDS, Job, Ticket, finish_memory, spill_memory
from tensorbg_flows.config.request import Request
from tensorbg_flows.run import planner
from tensorbg_flows.run.outcome import Summary
from tensorbg_storage.backends.folder import Folder
from tensorbg_storage.store.lease import Lease
from tensorbg_storage.store.records import Gone
from tensorbg_storage.store.scratch import Scratch
from tensorbg_storage.store.shard import shard_memory
from tensorbg_storage.store.update import replacement
from tensorbg_storage.store.update.resume import ResumePlan
from tensorbg_storage.tracks.group import withdraw_group

log = logging.getLogger("tensorbg")

LOGGED_LINES = 10  # of notes, or of faults, for each store; the store records them all
PROGRESS_REPORTS = 50  # a second, from all workers together


def describe(resume: ResumePlan, name: str) -> None:
    """Log what the footage is, and what is odd about it. `name` leads each line."""
    provenance, (height, width) = resume.new.provenance, resume.new.layout.shape
    frames = counted(provenance.layout.count, "frame")
    log.info("%s%s of %dx%d, method %s", name, frames, width, height, provenance.settings["method"])
    warnings = []
    for lines in provenance.notes, list(provenance.faults.values()):
        warnings += lines[:LOGGED_LINES]
        if len(lines) > LOGGED_LINES:
            warnings.append(f"and {len(lines) - LOGGED_LINES:,} more, which the store records")
    if resume.pending and resume.timeline.irreplaceable:
        warnings.append(
            f"Some sources are gone, so the results of the first {counted(resume.timeline.irreplaceable, 'frame')} "
            "stay as they are, and the frames just after them are computed without those"
        )
    if resume.pending and provenance.earlier_methods:
        warnings.append(
            f"An earlier version of the method made the results up to frame {provenance.earlier_methods[-1].stop:,}. "
            "They stay as they are; --overwrite computes them again"
        )
    for region, text in (provenance.settings.get("ignore", {}) | provenance.regions).items():
        if size := split_frame_size(text)[1]:
            warnings.append(f"Region {region!r} is scaled from the frames of {size[1]}x{size[0]} that it was drawn on")
    for line in warnings:
        log.warning("%s%s", name, line)


def plan(resume: ResumePlan, request: Request, pool: Pool, lease: Lease, name: str) -> planner.Plan | None:
    """Divide the pending shards, if there are any, into units that fit the workers."""
    if not resume.pending:
        return None
    layout = resume.new.layout
    memory = spill_memory(layout), finish_memory(resume.detector, layout), shard_memory(layout)
    workload = planner.Workload(resume.detector, layout.shape, resume.pending, *memory)
    units = pool.plan(workload, _probe(resume, lease), request.options)
    if stored := layout.count - sum(map(len, resume.pending)):
        log.info("%sResuming: %s of %s are stored already", name, f"{stored:,}", counted(layout.count, "frame"))
    log.info("%sPlan: %s", name, units)
    return units


def compute(
    resume: ResumePlan,
    units: planner.Plan,
    destination: Folder,
    pool: Pool,
    lease: Lease,
    progress: Progress,
    turn: Turn,
) -> float:
    """Have the workers write the pending shards to `destination`, and return the seconds that it took."""
    scratch, detector = Scratch(lease.folder, uuid.uuid4().hex), resume.detector
    if units.ahead:
        detector = Detector(detector.settings, SharedFootage(detector.footage, scratch.run, units.ahead))
    job = Job(
        detector,
        resume.new.layout,
        units.tiles,
        report_seconds=max(PULSE_SECONDS, units.workers / PROGRESS_REPORTS),
        destination=replace(destination, guard=None),
        kept=resume.work.kept,
        old_layout=resume.old.layout if resume.old else resume.new.layout,
    )
    content = pickle.dumps(job)
    # A replacement is shown only when all of it is finished.
    show = (lambda frames: None) if resume.work.replaces else resume.new.publish
    with pool.working(units, resume.detector) as client, scratch.opened(content):
        ticket = Ticket.of(scratch, content, _probe(resume, lease))
        driver, start = Driver(client, pool, ticket, job, units.segments, resume.pending), time.perf_counter()
        driver.run(progress, show, turn.submitted)
        return time.perf_counter() - start


def publish(resume: ResumePlan, request: Request, seconds: float) -> Summary:
    """Show readers every frame, and sum up."""
    if resume.work.replaces:
        withdraw_group(resume.new)
    store, totals = resume.new, replacement.finish(resume)
    used = resume.detector.settings.record()
    asked = request.settings.resuming(used).record()
    for record in used, asked:
        record["ignore"] = {name: split_frame_size(text)[0] for name, text in record.get("ignore", {}).items()}
    kept = ["method"] if asked["method"] != used["method"] else [k for k in asked | used if asked.get(k) != used.get(k)]
    computed, faults = sum(map(len, resume.pending)), len(store.provenance.faults)
    return Summary(store.folder.path, totals, computed, seconds, faults, store.report_faults(totals), tuple(kept))


def _probe(resume: ResumePlan, lease: Lease) -> Probe:
    """What workers must be able to reach: the store, and the first and the last recording to be read."""
    timeline = resume.timeline
    ends, _ = timeline.source.trace(timeline.frames[[resume.pending[0].start, resume.pending[-1][-1]]])
    parts = (timeline.source.stretches[n].part for n in np.unique(ends))
    return Probe.of(lease.folder, lease.token, [part for part in parts if not isinstance(part, Gone)])


@contextmanager
def explaining_failures(store: str) -> Iterator[None]:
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
