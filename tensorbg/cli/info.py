"""A store in a few lines."""

from tensorbg.queries.times import Calendar, clock_text
from tensorbg_core.regions import corners
from tensorbg_storage.store.records import SourceRecord
from tensorbg_storage.store.store import Store

LISTED_SOURCES = 5


def describe(store: Store) -> str:
    provenance, layout, totals = store.provenance, store.layout, store.totals()
    settings = dict(provenance.settings)
    ignored = settings.pop("ignore", {})
    state = "complete" if totals.frames == layout.count else "unfinished; the same `tensorbg run` resumes"
    size = store.folder.size()
    rows = [
        ("store", f"{store.folder.path} ({size / 1e6:,.1f} MB)"),
        ("frames", f"{totals.frames:,} of {layout.count:,} ({state})"),
        ("picture", f"{layout.shape[1]}x{layout.shape[0]} at {provenance.frame_rate:.4g} frames a second"),
        ("times", _span(store, totals.frames)),
        ("damaged", f"{totals.damaged:,} frames"),
        ("foreground", f"{totals.foreground_fraction:.2%} of pixels"),
        ("method", f"{settings.pop('method')}, version {settings.pop('method_version')}"),
        ("settings", " ".join(f"{key}={value}" for key, value in settings.items() if value not in (None, ""))),
        *(
            ("earlier", f"frames {made.start:,} to {made.stop - 1:,} are from version {made.method_version}")
            for made in provenance.earlier_methods
        ),
        *(
            (kind, _zone(*zone))
            for kind, zones in (("ignored", ignored), ("region", provenance.regions))
            for zone in zones.items()
        ),
        ("fields", _fields(store, totals.frames)),
        *(("source", line) for line in _sources(provenance.sources)),
        *(("note", note) for note in provenance.notes),
        *(("fault", fault) for fault in provenance.faults.values()),
        ("written by", f"tensorbg {provenance.tensorbg_version}, store format {provenance.tensorbg_format}"),
    ]
    return "\n".join(f"{label:<12}{value}" for label, value in rows)


def _zone(name: str, text: str) -> str:
    return f"{name}: {'an image' if corners(text) is None else text}"


def _span(store: Store, frames: int) -> str:
    if not frames:
        return "none yet"
    time, zone = store.array("time"), store.provenance.settings.get("timezone")
    ends = Calendar(store.layout.dated, zone).shown([time[0], time[frames - 1]])
    return " to ".join(clock_text(end, 3) for end in ends) + (f" ({zone})" if zone else "")


def _fields(store: Store, frames: int) -> str:
    layout = store.layout
    if not layout.fields:
        return "none"
    count, rows, columns, _ = layout.array_shape(layout.fields[0], frames)
    return f"{' and '.join(layout.fields)}: {count:,} of {columns}x{rows}"


def _sources(sources: list[SourceRecord]) -> list[str]:
    lines = [source.path for source in sources[:LISTED_SOURCES]]
    if len(sources) > LISTED_SOURCES:
        lines.append(f"and {len(sources) - LISTED_SOURCES:,} more")
    return lines
