import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorbg_core.sample_cache import SampleCache


def values(samples):
    return {number: sample.value for number, sample in samples.items()}


def test_one_thread_reads_in_one_pass_what_nobody_holds():
    cache, asked = SampleCache(), []

    def read(numbers):
        asked.append(numbers)
        return (-number for number in numbers)

    held = cache.get(range(4), read)
    assert values(cache.get(range(2, 6), read)) == {2: -2, 3: -3, 4: -4, 5: -5}
    del held
    cache.get(range(3), read)
    assert asked == [[0, 1, 2, 3], [4, 5], [0, 1, 2]]


def test_a_second_thread_starts_half_way_and_no_frame_is_read_twice():
    cache, begun, joined, read_by = SampleCache(), threading.Event(), threading.Event(), {"first": [], "second": []}

    def first(numbers):
        for number in numbers:
            begun.set()
            assert joined.wait(30)
            read_by["first"].append(number)
            yield -number

    def second(numbers):
        for number in numbers:
            read_by["second"].append(number)
            joined.set()
            yield -number

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(cache.get, range(64), first)
        assert begun.wait(30)
        assert values(cache.get(range(64), second)) == values(other.result()) == {n: -n for n in range(64)}
    assert read_by["second"][0] == 32
    assert sorted(read_by["first"] + read_by["second"]) == list(range(64))


def test_what_a_thread_fails_to_read_is_left_to_the_others():
    cache, begun, rest_read = SampleCache(), threading.Event(), threading.Event()

    def failing(_):
        begun.set()
        assert rest_read.wait(30)
        raise OSError("stopped")
        yield

    def sound(numbers):
        for number in numbers:
            if number == 1:
                rest_read.set()
            yield -number

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(cache.get, range(8), failing)
        assert begun.wait(30)
        assert values(cache.get(range(8), sound)) == {n: -n for n in range(8)}
        with pytest.raises(OSError, match="stopped"):
            other.result()
