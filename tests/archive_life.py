"""A seeded state machine of an archive's life. `python tests/archive_life.py STEPS [SEED]` runs it for long.

After every step, each result that was ever published must still be shown, or have a finished replacement from the same
footage, and each mask must come from the frame that was recorded at its time.
"""

import errno
import io
import logging
import random
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from unittest.mock import patch

import barcodes
from tensorbg.api import request_for
from tensorbg.cli.verify import verify_all
from tensorbg_core.errors import COMPLETE, TensorbgError
from tensorbg_core.methods import METHODS
from tensorbg_flows.run.execution import execute
from tensorbg_storage.backends.disk import Disk
from tensorbg_storage.store.store import read_root

FIRST = datetime(2026, 3, 1, 23, 57, 40)  # The footage crosses midnight.
SLOT_SECONDS = 30
STEPS_OF_A_LIFE = 40
ACTIONS = {
    **{"add": 5, "add_late": 3, "lengthen": 2, "cut": 1, "empty": 1, "replace": 1, "delete": 1, "bring_back": 4},
    **{"run": 4, "run_killed": 3, "run_on_a_full_disk": 2, "run_with_failing_reads": 2},
}


class Life:
    def __init__(self, folder: Path, seed: int, counts: Counter):
        self.random, self.folder, self.counts = random.Random(seed), folder, counts
        self.footage, self.output = folder / "in", "out/{date}.zarr" if seed % 2 else "out/all.zarr"
        self.takes = []  # the start of each recording, by its number
        self.files = {}  # the start, the number and the frames of the recording that each path should hold
        self.originals = {}  # the content of those that are spoilt or deleted
        self.published, self._last_files, self._last_shown = {}, {}, {}
        self.newest = FIRST
        self.add()

    def step(self):
        [action] = self.random.choices(list(ACTIONS), list(ACTIONS.values()))
        self.counts[action] += 1
        getattr(self, action)()
        self.check()

    def _record(self, start, frames):
        self.takes.append(start)
        path = barcodes.record(self.footage, start, len(self.takes) - 1, frames)
        self.files.setdefault(path, (start, len(self.takes) - 1, frames))

    def add(self):
        self.newest += timedelta(seconds=SLOT_SECONDS * self.random.choice([1, 2]))
        self._record(self.newest, self.random.choice([60, 150, 300]))

    def add_late(self):
        """Into a gap or, as after the camera's clock was reset, across other recordings."""
        start = FIRST + timedelta(seconds=10 * self.random.randrange((self.newest - FIRST).seconds // 10))
        if start not in self.takes:
            self._record(start, self.random.choice([60, 150]))

    def lengthen(self):
        if growing := [
            path for path, (*_, frames) in self.files.items() if frames < 300 and path not in self.originals
        ]:
            start, take, frames = self.files[path := self.random.choice(growing)]
            self.files[path] = start, take, min(frames + 100, 300)
            barcodes.record(self.footage, *self.files[path])

    def _victim(self):
        path = self.random.choice(list(self.files))
        if path not in self.originals:
            self.originals[path] = path.read_bytes()
        return path

    def cut(self):
        content = self.originals[path := self._victim()]
        path.write_bytes(content[: self.random.randrange(len(content))])

    def empty(self):
        self._victim().write_bytes(b"")

    def replace(self):
        self._record(self.files[self._victim()][0], self.random.choice([60, 300]))

    def delete(self):
        self._victim().unlink(missing_ok=True)

    def bring_back(self):
        for path in list(self.originals)[: self.random.choice([1, 99])]:
            path.write_bytes(self.originals.pop(path))

    def _execute(self):
        options = {"method": "barcode", "tensor_every": 0, "workers": 2, "prefect": False}
        if self.random.random() < 0.25:
            options |= {"overwrite": True}
            self.counts["with --overwrite"] += 1
        with suppress(TensorbgError, OSError):
            return execute(request_for(self.footage, self.folder / self.output, options))

    def run(self):
        """A run that calls itself complete has used every frame of the footage."""
        outcome = self._execute()
        if outcome and outcome.status == COMPLETE:
            self.counts["complete runs"] += 1
            now = self._shown()
            for path in self.files.keys() - self.originals.keys():
                assert barcodes.expected(*self.files[path]).items() <= now.items(), f"{path} was passed over"

    def run_killed(self):
        """From some moment on, nothing that the run does reaches the disk."""
        with failing_disk(self.random.randrange(30), "write", "remove", "discard", "take_from"):
            self._execute()

    def run_on_a_full_disk(self):
        with failing_disk(self.random.randrange(15), "write"):
            self._execute()

    def run_with_failing_reads(self):
        reads, real_open, first = count(), Path.open, self.random.randrange(40)
        failing = range(first, first + self.random.choice([1, 1000]))
        error = OSError(*self.random.choice([(errno.EIO, "Input/output error"), (errno.EACCES, "Permission denied")]))

        class Flaky(io.FileIO):
            def read(self, size=-1):
                if next(reads) in failing:
                    raise error
                return super().read(size)

        def flaky_open(path, *arguments, **options):
            return Flaky(path) if path.suffix == ".ts" else real_open(path, *arguments, **options)

        with patch.object(Path, "open", flaky_open):
            self._execute()

    def _shown(self):
        """The stores are read again only if any of their files has changed."""
        files = {path: (path.stat().st_ctime_ns, path.stat().st_ino) for path in self.folder.glob("out/**/*")}
        if files != self._last_files:
            self._last_files, self._last_shown = files, self._read_stores()
        return self._last_shown

    def _read_stores(self):
        now = {}
        for root in self.folder.glob("out/*.zarr/zarr.json"):
            with tempfile.TemporaryDirectory() as aside, redirect_stdout(io.StringIO()):
                store = root.parent
                if read_root(Disk(store)).is_installing:  # The finished replacement must be there, without footage.
                    self.counts["checks during an installation"] += 1
                    store = shutil.copytree(store, Path(aside) / "copy.zarr")
                    assert verify_all(str(store)) == 0
                now |= barcodes.shown(store)
        return now

    def check(self):
        now = self._shown()
        for time, (take, number) in now.items():
            assert time == self.takes[take] + timedelta(seconds=number / barcodes.RATE), f"wrong frame at {time}"
        lost = sorted(time for time, frame in self.published.items() if now.get(time) != frame)
        assert not lost, f"{len(lost)} results are lost, from {lost[0]} to {lost[-1]}"
        self.published = now


@contextmanager
def failing_disk(survived: int, *methods: str):
    """Let these methods of a store's folder act on `survived` calls or moved files, and fail from then on."""
    calls = count()

    def failing(name, original):
        def method(folder, *arguments, **options):
            parts = [(arguments[0], [key]) for key in arguments[1]] if name == "take_from" else [arguments]
            for part in parts:
                if next(calls) >= survived:
                    raise OSError(errno.ENOSPC, "No space left on device")
                original(folder, *part, **options)

        return method

    with ExitStack() as stack:
        for name in methods:
            stack.enter_context(patch.object(Disk, name, failing(name, getattr(Disk, name))))
        yield


def live(steps: int, seed: int) -> Counter:
    """Take some steps, in lives of `STEPS_OF_A_LIFE` each, and count what happened."""
    counts = Counter()
    with patch.dict(METHODS, barcode=barcodes.Barcode):
        for number, first in enumerate(range(0, steps, STEPS_OF_A_LIFE), seed):
            with tempfile.TemporaryDirectory() as folder:
                life = Life(Path(folder), number, counts)
                for step in range(min(STEPS_OF_A_LIFE, steps - first)):
                    try:
                        life.step()
                    except Exception as error:
                        error.add_note(f"at step {step} of the life with seed {number}")
                        raise
                counts["results at the end of a life"] += len(life.published)
    return counts


if __name__ == "__main__":
    logging.disable()
    print(dict(live(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)))
