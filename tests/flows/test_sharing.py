import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest

from runs import wait_until
from tensorbg_core.detector import Detector
from tensorbg_core.image.tiles import Box
from tensorbg_core.settings import Settings
from tensorbg_flows.cluster.shared_decoding import SharedFootage
from tensorbg_storage.footage import ArrayFootage


class Counted(ArrayFootage):
    """Frame n is n everywhere."""

    def __init__(self, breaks_at=None):
        super().__init__(np.arange(100, dtype=np.uint8)[:, None, None].repeat(4, 1).repeat(4, 2))
        self.decoded, self.breaks_at = 0, breaks_at

    def frames(self, numbers):
        for number, frame in zip(numbers, super().frames(numbers), strict=True):
            if number == self.breaks_at:
                raise OSError("gone")
            self.decoded += 1
            yield frame


def values(frames):
    return [int(frame.rgb()[0, 0, 0]) for frame in frames]


def feeds():
    return [thread for thread in threading.enumerate() if thread.name == "tensorbg-feed"]


def test_readers_that_start_together_decode_once():
    footage = Counted()
    readers = [SharedFootage(footage, "together", 80).frames(range(10, 90)) for _ in range(3)]
    assert values(map(next, readers)) == [10] * 3
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(values, readers)) == [list(range(11, 90))] * 3
    assert footage.decoded == 80


def test_a_late_reader_gets_every_frame_and_an_abandoned_feed_stops():
    footage = Counted()
    shared = SharedFootage(footage, "late", 4)
    early = shared.frames(range(100))
    assert values(islice(early, 20)) == list(range(20))
    assert values(shared.frames(range(100))) == list(range(100))
    early.close()
    wait_until(lambda: not feeds())
    assert footage.decoded <= 100 + 20 + 4 + 1


def test_a_unit_that_fails_lets_go_of_the_feed_though_its_traceback_lives():
    def pulse():
        raise OSError("stopped")

    detector = Detector(Settings.parse({"method": "gmm"}), SharedFootage(Counted(), "failing", 4))
    with pytest.raises(OSError, match="stopped") as caught:
        next(detector.run(Box(0, 0, 4, 4), range(100), pulse))
    wait_until(lambda: not feeds())
    assert caught.value.__traceback__


def test_a_failure_reaches_the_reader_after_the_frames_before_it():
    frames = SharedFootage(Counted(breaks_at=7), "failure", 4).frames(range(100))
    assert values(islice(frames, 7)) == list(range(7))
    with pytest.raises(OSError, match="gone"):
        next(frames)
