"""What a camera's stores say of themselves, from one pass over them."""

from dataclasses import dataclass, field

from tensorbg.queries.cameras import Camera
from tensorbg.queries.reading import Reading


@dataclass
class Survey:
    camera: Camera
    steady: range  # the latest times in which the frames keep one size
    resized: bool = False
    latest: tuple[Reading, range] | None = None
    frames: int = 0
    damaged: int = 0  # frames
    unfinished: int = 0  # stores
    faults: dict[str, str] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)  # an ordered set


def survey_of(camera: Camera, span: range) -> Survey:
    survey = Survey(camera, span)
    for reading, places in camera.readings(span):
        if survey.latest and survey.latest[0].shape != reading.shape:
            survey.steady, survey.resized = range(int(reading.times[places.start]), span.stop), True
        survey.latest = reading, places
        survey.frames += len(places)
        survey.damaged += int((~reading.valid(places)).sum())
        survey.unfinished += len(reading.times) < reading.layout.count
        survey.faults |= reading.store.provenance.faults
        survey.notes |= dict.fromkeys(reading.store.provenance.notes)
    return survey
