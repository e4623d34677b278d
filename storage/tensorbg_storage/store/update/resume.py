"""How a run resumes: deciding which results of a store stay, and which shards are still to be computed.

A shard is finished if it has a receipt and all the files that the receipt lists. A run computes the other shards,
and those from the first frame that new footage changes. Results that could not be made again are never among them.
Nothing here changes the store: `replacement.py` carries the decision out.
"""

from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from tensorbg_core.detector import Detector
from tensorbg_core.errors import TensorbgError
from tensorbg_core.ground import GroundPlane
from tensorbg_core.image.structure_tensor import COMPONENTS
from tensorbg_core.regions import line_ends, outside, same_proportions, split_frame_size
from tensorbg_core.settings import Settings
from tensorbg_storage.backends.folder import Folder
from tensorbg_storage.backends.paths import parse_path
from tensorbg_storage.footage.archive.archive import Selection
from tensorbg_storage.footage.archive.stamps import read_stamps
from tensorbg_storage.footage.archive.timeline import lay_out
from tensorbg_storage.store.migration import receipt_for_kept_frames
from tensorbg_storage.store.receipts import has_receipt, read_receipt, receipt_keys
from tensorbg_storage.store.records import Gone, Provenance, same_frames
from tensorbg_storage.store.schema import FORMAT, SHARD_FRAMES, Layout
from tensorbg_storage.store.store import REPLACEMENT, Store, read_root
from tensorbg_storage.store.update.compatibility import check_compatible, earlier_methods, without_frames
from tensorbg_storage.store.update.growth import Timeline, grown_timeline
from tensorbg_storage.store.update.recognition import Recogniser, check_replaceable, stored_frames
from tensorbg_storage.store.update.retiming import NOW_READ_AS, at_stored_times


class Outstanding(NamedTuple):
    """The work that a store needs."""

    shards: list[range]  # those that are missing, damaged or changed by the footage, in order
    replaces: bool  # whether finished results give way, so that the new ones must first be finished beside them
    changed_from: int | None  # the first frame whose old result the new footage or settings make obsolete
    kept: dict[int, range]  # by shard: its first frames, whose old results are copied since they must stay
    unrecoverable: list[range]  # old shards that are damaged and whose sources are gone


@dataclass(frozen=True)
class ResumePlan:
    """What a run will make of a store."""

    old: Store | None  # the store as it is, if there is one
    new: Store  # the store as it will be
    timeline: Timeline
    detector: Detector
    work: Outstanding
    pending: list[range]  # the outstanding shards, less those that an interrupted replacement has finished
    overwrites: bool

    @property
    def new_faults(self) -> list[str]:
        """The faults that the store does not record yet."""
        known = self.old.provenance.faults if self.old else {}
        return [fault for key, fault in self.new.provenance.faults.items() if known.get(key) != fault]


def plan_resume(
    folder: Folder,
    old: Store | None,
    selection: Selection,
    settings: Settings,
    *,
    overwrite: bool = False,
    camera: str = "",
    regions: dict[str, str] | None = None,
    lines: dict[str, str] | None = None,
    ground: str | None = None,
) -> ResumePlan:
    """Compare the `old` store in a folder with the footage and the settings of a run. Raises if they do not agree.

    The `camera`'s name, the `regions` to watch, the `lines` to count at and the `ground` points change no value. If
    they are not given, the store keeps its own.
    """
    resumed = None if overwrite else old
    if resumed:
        settings = settings.resuming(resumed.provenance.settings)
        selection = at_stored_times(selection, resumed.provenance.sources)
        matches = Recogniser(resumed).find(selection, probe=_may_change(resumed, selection))
        check_compatible(resumed, settings, selection, matches)
        earlier = earlier_methods(resumed)
        timeline = grown_timeline(resumed, selection, matches, settings.sample_fps, earlier[-1].stop if earlier else 0)
        detector, layout = _configure(settings, timeline)
        work = _outstanding(resumed, timeline, layout, detector)
    else:
        has_results = bool(old and (receipt_keys(folder) or old.published()))
        matches = Recogniser(old).find_anywhere(selection) if old and has_results else []
        earlier, timeline = [], Timeline.of(lay_out(selection, stored=stored_frames(matches)), settings.sample_fps)
        detector, layout = _configure(settings, timeline)
        work = Outstanding(layout.shards, has_results, changed_from=0, kept={}, unrecoverable=[])
    if old and work.changed_from is not None:
        check_replaceable(old, matches, work.changed_from)

    before = resumed.provenance if resumed else None
    provenance = Provenance(
        tensorbg_format=FORMAT,
        tensorbg_version=version("tensorbg"),
        settings=detector.settings.record() | selection.clock.record(),
        sources=timeline.records,
        frame_rate=timeline.source.rate,
        layout=layout,
        notes=timeline.source.notes,
        faults=_faults(before, selection, timeline, work),
        incomplete_from=_incomplete_from(before, timeline, work),
        tensorbg_camera=camera or (before.camera if before else None),
        tensorbg_regions=_fitted(regions or {}, layout.shape) or (before.regions if before else {}),
        tensorbg_lines=_fitted_lines(lines or {}, layout.shape) or (before.lines if before else {}),
        tensorbg_ground=_fitted_ground(ground, layout.shape) or (before.ground if before else None),
        tensorbg_earlier_methods=without_frames(
            earlier, [shard[len(work.kept.get(shard.start, ())) :] for shard in work.shards]
        ),
    )
    if before and not work.shards:  # A store that gains nothing stays with the version that made it.
        as_made = {"tensorbg_version", "settings", "earlier_methods"}
        provenance = provenance.model_copy(update={name: getattr(before, name) for name in as_made})
    new = Store(folder, provenance)
    staged = _staged_shards(new, timeline, detector) if work.replaces else set()
    pending = [shard for shard in work.shards if shard not in staged or shard.start in work.kept]
    return ResumePlan(old, new, timeline, detector, work, pending, overwrite)


def _may_change(old: Store, selection: Selection) -> bool:
    """False if there is plainly nothing to compute, which saves a request for each source."""
    known = {record.fingerprint for record in old.provenance.sources}
    is_new = any(entry.part.fingerprint not in known for entry in selection.entries)
    return is_new or old.provenance.incomplete_from is not None or not old.sealed()


def _configure(settings: Settings, timeline: Timeline) -> tuple[Detector, Layout]:
    """The detector for a timeline, and the layout of its results."""
    footage = timeline.footage
    for part in (stretch.part for stretch in timeline.source.stretches if settings.ignore):
        if not same_proportions(part.shape, footage.shape):
            raise TensorbgError(
                f"{part.path} has other proportions than the footage before it, so the ignored regions would be in "
                "the wrong place; give it a store and regions of its own"
            )
    detector = Detector(settings.model_copy(update={"ignore": _fitted(settings.ignore, footage.shape)}), footage)
    fields = detector.field_names, tuple(COMPONENTS), detector.settings.tensor_every, detector.settings.tensor_stride
    return detector, Layout(footage.count, footage.shape, *fields, timeline.source.dated)


def _fitted(regions: dict[str, str], shape: tuple[int, int]) -> dict[str, str]:
    """Check that regions fit frames of this shape, and return their texts as the store records them."""
    outside(regions, shape)
    return {name: _as_recorded(text, shape) for name, text in regions.items()}


def _fitted_lines(lines: dict[str, str], shape: tuple[int, int]) -> dict[str, str]:
    for name, text in lines.items():
        line_ends(name, text, shape)
    return {name: _as_recorded(text, shape) for name, text in lines.items()}


def _fitted_ground(ground: str | None, shape: tuple[int, int]) -> str | None:
    if ground is None:
        return None
    GroundPlane.from_text(ground, shape)
    return _as_recorded(ground, shape)


def _as_recorded(text: str, shape: tuple[int, int]) -> str:
    """The size that something was drawn on is recorded only if it is not that of the store's frames."""
    points, size = split_frame_size(text)
    return points if size == shape else text


def _outstanding(old: Store, timeline: Timeline, layout: Layout, detector: Detector) -> Outstanding:
    finished, published = _finished_frames(old), old.published()
    must_stay = max(timeline.irreplaceable, timeline.of_earlier_method)
    changed_from = None
    if not timeline.unchanged == old.layout.count == layout.count:
        changed_from = max(detector.model.stable_frames(timeline.unchanged, old.layout.count), must_stay)

    unrecoverable = [
        shard
        for shard in old.layout.shards_of(range(timeline.irreplaceable))
        if shard.start not in finished
        and timeline.gone_source(shard)
        and (shard.start < published or has_receipt(old.folder, shard))
    ]
    finished |= {shard.start: shard for shard in unrecoverable}
    shards = [
        shard
        for shard in layout.shards
        if finished.get(shard.start) != shard or (changed_from is not None and shard.stop > changed_from)
    ]
    kept = {
        shard.start: finished[shard.start][: max(must_stay, changed_from or 0) - shard.start]
        for shard in shards
        if shard.start < must_stay and shard.start in finished
    }
    replaces = any(shard.start < published or shard.start in finished for shard in shards)
    return Outstanding(shards, replaces, changed_from, kept, unrecoverable)


def _finished_frames(store: Store) -> dict[int, range]:
    """The finished frames of each shard, by its first. In a bucket the seal is trusted, to save many requests."""
    if store.folder.is_remote and store.sealed():
        return {shard.start: shard for shard in store.layout.shards}
    finished = {receipt.start: receipt.frames for receipt in store.intact().values()}
    published = store.published()
    last = range(published - published % SHARD_FRAMES, published)
    if last.start not in finished and not read_receipt(store.folder, last):
        receipt = receipt_for_kept_frames(store.folder, store.layout, last)
        if receipt and receipt.frames == last:
            finished[last.start] = last
    return finished


def _staged_shards(new: Store, timeline: Timeline, detector: Detector) -> set[range]:
    """The shards that an interrupted replacement has finished, from the same footage and with the same settings."""
    folder = new.folder.subfolder(REPLACEMENT)
    try:
        staged = Store(folder, read_root(folder).provenance)
    except TensorbgError:
        return set()
    then, now = staged.provenance, new.provenance
    if (then.settings, then.incomplete_from, then.layout.shape) != (
        now.settings,
        now.incomplete_from,
        now.layout.shape,
    ):
        return set()
    same = int(np.searchsorted(timeline.frames, same_frames(then.sources, now.sources)))
    if not same == then.layout.count == now.layout.count:
        same = detector.model.stable_frames(same, then.layout.count)
    return {receipt.frames for receipt in staged.intact().values() if receipt.stop <= same}


def _faults(before: Provenance | None, selection: Selection, timeline: Timeline, work: Outstanding) -> dict[str, str]:
    """A fault stays on record after the recorder has deleted its file, unless other footage now fills that time."""
    faults = {}
    gone = {stretch.key for stretch in timeline.source.stretches if isinstance(stretch.part, Gone)}
    filled = {entry.stamp.time for entry in selection.entries if entry.stamp}
    for key, fault in before.faults.items() if before else ():
        if NOW_READ_AS not in fault and not (path := parse_path(key)).exists():
            with suppress(TensorbgError):
                [stamp] = [None] if key in gone else read_stamps([path], selection.clock.time_format)
                if key in gone or (stamp and not stamp.of_folder and stamp.time not in filled):
                    faults[key] = fault
    for record in filter(None, map(timeline.gone_source, work.unrecoverable)):
        faults[record.key] = (
            f"the stored results of {record.path} were damaged after it was deleted; what is left is kept"
        )
    return faults | timeline.source.faults


def _incomplete_from(before: Provenance | None, timeline: Timeline, work: Outstanding) -> int | None:
    """The first frame that is computed without some source. If all come back, a run starts again from there."""
    firsts = [shard.start for shard in (*work.shards[:1], *work.unrecoverable)]
    if before and before.incomplete_from is not None:
        firsts.append(before.incomplete_from)
    return min(firsts, default=None) if timeline.irreplaceable else None
