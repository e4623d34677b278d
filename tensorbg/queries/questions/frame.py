"""The picture that a camera showed at a given time. This is the one question that needs the footage."""

import numpy as np
import xarray as xr

from tensorbg.keywords import TimeLike
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.times import clock_text, offset_text
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.timing import SECOND

LONGEST_FRAME = 3600 * SECOND
MICROSECOND = SECOND // 10**6  # A time that was printed to the microsecond still means its frame.


def source_frame(camera: StoredCamera, when: TimeLike) -> xr.DataArray:
    time = camera.calendar.moment(when) + MICROSECOND
    for reader, indices in camera.readers(range(time - LONGEST_FRAME, time + 1), backwards=True):
        last = np.array([indices[-1]])
        if time < reader.ends(last)[0]:
            frame = next(reader.playback.frames(reader.frames[last]))
            if not frame.valid:
                raise TensorbgError(f"the frame at {when} is damaged")
            coordinates = {
                "y": np.arange(reader.shape[0]),
                "x": np.arange(reader.shape[1]),
                "rgb": list("RGB"),
                "time": camera.calendar.stored(reader.times[last])[0],
                "frame": reader.frames[last][0],
            }
            if camera.calendar.zone:  # It comes first, so that it is in the title of a plot.
                [shown] = camera.calendar.shown(reader.times[last])
                coordinates = {"local_time": clock_text(shown) + offset_text(shown)} | coordinates
            return xr.DataArray(frame.rgb(), coordinates, ("y", "x", "rgb"), "picture")
    raise TensorbgError(f"camera {camera.name} has no frame at {when}")
