"""Whether a run may go on with an existing store: the same settings, the same camera, and the method's version."""

from typing import Any

from tensorbg_core.errors import TensorbgError
from tensorbg_core.methods import METHODS
from tensorbg_core.regions import drawn_on
from tensorbg_core.settings import Settings
from tensorbg_storage.backends.paths import parse_path
from tensorbg_storage.footage.archive.archive import Selection
from tensorbg_storage.footage.archive.clock import CORRECTIONS, Clock
from tensorbg_storage.footage.timing import FASTEST_RATE
from tensorbg_storage.store.receipts import receipt_keys
from tensorbg_storage.store.records import EarlierMethod
from tensorbg_storage.store.schema import SHARD_FRAMES
from tensorbg_storage.store.store import Store
from tensorbg_storage.store.update.recognition import OTHER, Match, Recogniser

LISTED_DIFFERENCES = 3


def check_compatible(old: Store, settings: Settings, selection: Selection, matches: list[Match]) -> None:
    """Refuse a store that was made with other settings or from other footage, and name the differences."""
    differences = _setting_differences(old, settings, selection) or _footage_differences(selection, matches)
    if not differences:
        return
    listed = "; ".join(differences[:LISTED_DIFFERENCES])
    if len(differences) > LISTED_DIFFERENCES:
        listed += f"; and {len(differences) - LISTED_DIFFERENCES} more"
    if any(match.problem for match in Recogniser(old).find_anywhere(selection)):
        remedy = "give another store"
    else:
        remedy = "give another store, or --overwrite to replace it"
    raise TensorbgError(f"{old.folder.path} holds other results ({listed}); {remedy}")


def recorded_settings(record: dict[str, Any]) -> Settings:
    """The settings that a store records, less any that today's version of its method no longer has."""
    given = {key: value for key, value in record.items() if key not in ("method_version", "timezone", *CORRECTIONS)}
    if record["method_version"] != METHODS[record["method"]].version:
        for key, value in list(given.items()):
            if not _is_accepted(record["method"], key, value):
                names = value.split(",") if isinstance(value, str) else []  # Of a list, some names may still exist.
                given[key] = ",".join(name for name in names if _is_accepted(record["method"], key, name)) or None
    return Settings.parse(given)


def _is_accepted(method: str, key: str, value: object) -> bool:
    try:
        Settings.parse({"method": method, key: value})
    except TensorbgError:
        return False
    return True


def earlier_methods(old: Store) -> list[EarlierMethod]:
    """The results that earlier versions of a store's method made. They are never computed again unasked."""
    earlier, settings = old.provenance.earlier_methods, old.provenance.settings
    if settings["method_version"] == METHODS[settings["method"]].version:
        return earlier
    last = max(receipt_keys(old.folder).values(), default=-SHARD_FRAMES)
    stop = max(min(last + SHARD_FRAMES, old.layout.count), old.published())
    everything = EarlierMethod(start=0, stop=stop, method_version=settings["method_version"])
    rest = without_frames([everything], [range(entry.start, entry.stop) for entry in earlier])
    return sorted([*earlier, *rest], key=lambda entry: entry.start)


def without_frames(entries: list[EarlierMethod], frames: list[range]) -> list[EarlierMethod]:
    """Cut some runs of frames out of the entries."""
    for cut in frames:
        ends = [(e, {"stop": min(e.stop, cut.start)}, {"start": max(e.start, cut.stop)}) for e in entries]
        entries = [entry.model_copy(update=end) for entry, *both in ends for end in both]
        entries = [entry for entry in entries if entry.start < entry.stop]
    return [entry for entry in entries if entry.start < entry.stop]


def _setting_differences(old: Store, settings: Settings, selection: Selection) -> list[str]:
    def comparable(given: Settings, clock: Clock) -> dict[str, Any]:
        ignore = {name: drawn_on(text, old.layout.shape) for name, text in given.ignore.items()}
        return given.record() | {"ignore": ignore} | clock.record()

    def shown(value: object) -> object:
        if isinstance(value, dict):  # Regions may be whole images.
            value = "; ".join(f"{name}={text[:60]}" for name, text in value.items())
        return "not set" if value in (None, "") else value

    recorded = old.provenance.settings
    if recorded["method"] != settings.method.name:
        return [f"method was {recorded['method']} and is now {settings.method.name}"]
    before = comparable(recorded_settings(recorded).resuming(recorded), Clock.recorded(recorded))
    now = comparable(settings, selection.clock)
    changed = (key for key in before | now if before.get(key) != now.get(key))
    return [f"{key} was {shown(before.get(key))} and is now {shown(now.get(key))}" for key in changed]


def _footage_differences(selection: Selection, matches: list[Match]) -> list[str]:
    """The signs that the selection is other footage, and not the store's with files added, changed or deleted."""
    any_found, any_missing = any(match.entry for match in matches), any(match.problem for match in matches)
    differences = []
    if any_missing and selection.clock.start:
        differences.append("--start places the files by those before them, and some are gone")
    roots, folders = set(selection.inputs), {path.parent for path in selection.inputs}
    for record, entry, problem in matches:
        path = parse_path(record.path)
        if entry is None:
            # A source counts as deleted by the recorder only if something ties the footage to the store's.
            given = not roots.isdisjoint([path, *path.parents])
            tied = any_found or (record.named is not None and (given or path.parent in folders))
            if problem and (not tied or (not given and path.exists())):
                differences.append(f"{record.name} is not among the sources")
        elif entry.part.is_dated_images:
            continue
        elif entry.part.fingerprint == record.fingerprint and entry.part.rate != record.rate <= FASTEST_RATE:
            differences.append(f"{record.name} is read at {entry.part.rate:g} frames a second, not {record.rate:g}")
        elif problem == OTHER and (record.named is None or (entry.stamp and not entry.stamp.is_named)):
            differences.append(f"{record.name} is another recording")
        elif entry.named != record.named and selection.clock.start and (any_missing or entry is matches[0].entry):
            differences.append(f"{record.name} starts at another time")
    undated = matches[0].record.named is None
    if not differences and selection.entries and undated != (selection.entries[0].named is None):
        differences.append("only some of the sources have clock times")
    return differences
