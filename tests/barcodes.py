"""Footage whose every frame spells its own identity, and a method that copies it into the mask.

A store made from it shows, independently of what the store records, which frame of which recording gave each mask.
"""

from datetime import datetime, timedelta

import numpy as np

from clips import write_video
from runs import open_plainly
from tensorbg_core.methods.base import Detection, Method, Model
from tensorbg_storage.store.schema import VARIABLES

RATE = 10
SIDE = 4  # pixels of each of 4x8 bits
READ_AHEAD = 40  # frames, so that growth replaces the last results as the default method's does
NOON = datetime(2026, 3, 1, 12)


def minute(number):
    return NOON + timedelta(minutes=number)


class Barcode(Method):
    name = "barcode"
    implementation = "barcodes:BarcodeModel"

    threshold: int = 128


class BarcodeModel(Model):
    def __init__(self, method, footage):
        self.method, self.footage = method, footage

    def detect(self, unit):
        for frame in self.footage.frames(unit.frames):
            yield Detection(frame.yuv()[0] > self.method.threshold, frame) if frame.valid else Detection(None)

    def memory(self, tile):
        return tile.area

    def seconds(self, tile, frames):
        return 1e-4 * len(frames)

    def stable_frames(self, unchanged, count):
        return max(unchanged - READ_AHEAD, 0)


def record(folder, start: datetime, take: int, count: int, scale: int = 1):
    """Write `count` frames of the recording numbered `take` as MPEG-TS. A longer one begins with the same packets."""
    codes = (take << 16) + np.arange(count)
    bits = (codes[:, None] >> np.arange(32) & 1).reshape(-1, 4, 8).astype(np.uint8)
    folder.mkdir(parents=True, exist_ok=True)
    frames = (255 * bits).repeat(SIDE * scale, 1).repeat(SIDE * scale, 2)
    return write_video(folder / f"cam_{start:%Y%m%d_%H%M%S}.ts", frames, RATE, qp=0, g=20, preset="ultrafast")


def shown(store):
    """What plain xarray shows of a store's valid frames: the recording and its frame number, by clock time."""
    ds = open_plainly(store, chunks=None, drop_variables=list(VARIABLES.keys() - {"mask", "valid", "time"}))
    step = ds.sizes["x"] // 8
    bits = ds.mask.values[ds.valid.values, step // 2 :: step, step // 2 :: step].reshape(-1, 32).astype(np.int64)
    times = ds.time.values[ds.valid.values].astype("M8[us]").tolist()
    return {
        time: divmod(code, 1 << 16) for time, code in zip(times, (bits << np.arange(32)).sum(1).tolist(), strict=True)
    }


def expected(start, take, count):
    return {start + timedelta(seconds=n / RATE): (take, n) for n in range(count)}
