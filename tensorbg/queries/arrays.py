"""The answers that are arrays."""

from collections.abc import Iterator

import dask
import dask.array
import numpy as np
import xarray as xr

from tensorbg.queries.areas import Areas, side_by_side
from tensorbg.queries.cameras import Camera
from tensorbg.queries.reading import Reading, chunks_of
from tensorbg.queries.view import View
from tensorbg_core.errors import TensorbgError
from tensorbg_core.image.filters import count_blocks
from tensorbg_storage.footage.timing import SECOND

HEAT_TASKS = 8  # that a store's shards are shared between


def lazy_area(camera: Camera, view: View, span: range) -> xr.DataArray:
    """A chunk for each store."""
    if len(names := view.names(camera)) != 1:
        raise TensorbgError(f"`area` is for one region, not {', '.join(names)}")
    times = [reading.times[places.start : places.stop] for reading, places in camera.readings(span)]
    parts = [
        dask.array.from_delayed(
            dask.delayed(lambda t=t: _area(camera, view, range(t[0], t[-1] + 1)), pure=False)(), t.shape, float
        )
        for t in times
    ]
    values = dask.array.concatenate(parts) if parts else np.empty(0)
    coordinates = {"time": camera.calendar.stored(np.concatenate([np.empty(0, np.int64), *times]))}
    return xr.DataArray(values, coordinates, "time", "area", {"long_name": "foreground pixels", "region": names[0]})


def _area(camera: Camera, view: View, span: range) -> np.ndarray:
    return np.concatenate(
        [
            np.where(reading.valid(places), Areas(reading, places, mask).exact(), np.nan)
            for reading, places in camera.readings(span)
            for _, mask in view.masks(camera, reading)
        ]
    )


def lazy_heat(camera: Camera, view: View, span: range) -> xr.DataArray:
    if (found := next(camera.readings(span), None)) is None:
        raise TensorbgError(f"camera {camera.name} has no frames in this time range")
    layout = found[0].layout
    y, x = (np.arange(0, size, layout.block) for size in layout.shape)
    delayed = dask.delayed(lambda: heat(camera, view, span), pure=False)()
    values = dask.array.from_delayed(delayed, (len(y), len(x)), float)
    return xr.DataArray(values, {"y": y, "x": x}, ("y", "x"), "heat", {"long_name": "share of the time as foreground"})


def heat(camera: Camera, view: View, span: range) -> np.ndarray:
    """Foreground over observed pixels, in each block. A block that the query ignores in part is NaN."""
    foreground, observed, shape = np.zeros(()), np.zeros(()), None
    for reading, places in camera.readings(span):
        if reading.shape != (shape := shape or reading.shape):
            raise TensorbgError(
                f"the frames of camera {camera.name} change size at {reading.path}; give a time range on one side"
            )
        block, valid = reading.layout.block, reading.valid(places)
        foreground = foreground + _heat_of(reading, places, valid)
        pixels = count_blocks(reading.heeded, block).astype(float) * valid.sum()
        observed = observed + np.where(count_blocks(~view.heeded(camera, reading), block) > 0, np.nan, pixels)
    return foreground / np.where(observed > 0, observed, np.nan)


def _heat_of(reading: Reading, places: range, valid: np.ndarray) -> np.ndarray:
    def sound(part: range) -> Iterator[range]:
        """A damaged frame may have kept some of its mask."""
        flags = valid[part.start - places.start : part.stop - places.start]
        if flags.all():
            yield part
            return
        for chunk in chunks_of(part):
            good = np.flatnonzero(flags[chunk.start - part.start : chunk.stop - part.start]).tolist()
            yield from [chunk] if len(good) == len(chunk) else (chunk[n : n + 1] for n in good)

    def summed(parts: list[range]) -> np.ndarray:
        return sum(map(reading.heat, parts), np.zeros(reading.layout.every(reading.layout.block)))

    parts = [piece for part in reading.busy(places) for piece in sound(part)]
    return np.sum(side_by_side(summed, (parts[n::HEAT_TASKS] for n in range(HEAT_TASKS))), axis=0)


def source_frame(camera: Camera, time: int, asked: object) -> xr.DataArray:
    time += SECOND // 10**6  # a time that was printed to the microsecond still means its frame
    for reading, places in reversed(list(camera.readings(range(time - 3600 * SECOND, time + 1)))):
        last = np.array([places[-1]])
        if time < reading.ends(last)[0]:
            frame = next(reading.playback.frames(reading.frames[last]))
            if not frame.valid:
                raise TensorbgError(f"the frame at {asked} is damaged")
            y, x = map(np.arange, reading.shape)
            coordinates = {"y": y, "x": x, "rgb": list("RGB"), "time": camera.calendar.stored(reading.times[last])[0]}
            return xr.DataArray(
                frame.rgb(), coordinates | {"frame": reading.frames[last][0]}, ("y", "x", "rgb"), "picture"
            )
    raise TensorbgError(f"camera {camera.name} has no frame at {asked}")
