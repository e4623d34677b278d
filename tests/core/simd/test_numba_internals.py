"""The parts of numba that we use beyond its public API. `test_lanes.py` covers `cgutils` and `as_dtype`."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numba import njit
from numba.core.caching import IndexDataCacheFile
from numba.core.errors import NumbaError

from tensorbg_core.simd import numba_internals
from tensorbg_core.simd.compiler import Static, kernel
from tensorbg_core.simd.numba_internals import NO_REFERENCE_COUNTS, cache_on_disk, on_first_compile, trailing_zeros


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))


def fresh_halve(wrap=kernel):
    """The same function as a new process would have it, with nothing compiled."""

    def halve(x):
        return x / 2

    return wrap(halve)


def test_two_writers_at_once_do_not_get_each_others_code(monkeypatch):
    """One saves while the other is between listing its file and writing it, having seen no entry of the other's."""
    first, second = fresh_halve(), fresh_halve()
    save_data = IndexDataCacheFile._save_data

    def overtaken(self, name, data):
        with monkeypatch.context() as patch:
            patch.setattr(IndexDataCacheFile, "_save_data", save_data)
            patch.setattr(IndexDataCacheFile, "_load_index", lambda self: {})
            second(3.0)
        save_data(self, name, data)

    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", overtaken)
        first(4)
    later = fresh_halve()
    assert (later(3.5), later(4)) == (1.75, 2)
    assert sum(later.stats.cache_hits.values()) == 2


def test_each_processor_has_files_of_its_own(tmp_path):
    program = tmp_path / "program.py"
    program.write_text("from tensorbg_core.simd.compiler import kernel\nkernel(lambda x: x + 1)(1)")
    names = []
    for folder, processor in ("a", {}), ("b", {"NUMBA_CPU_NAME": "generic"}):
        environment = os.environ | processor | {"NUMBA_CACHE_DIR": str(tmp_path / folder)}
        subprocess.run([sys.executable, program], env=environment, check=True)
        names.append({path.name for path in (tmp_path / folder).rglob("*.nb?")})
    assert all(names)
    assert names[0].isdisjoint(names[1])


def test_loading_a_kernel_does_not_set_up_the_compiler(monkeypatch):
    fresh_halve()(1)
    halve = fresh_halve()
    monkeypatch.setattr(halve.targetctx, "refresh", None)
    assert halve(3) == 1.5


LOADING = """
import sys
import numpy as np
from numba import njit
from tensorbg_core.simd.compiler import kernel

middle = kernel(lambda values: values[1:][0])
assert middle(np.arange(3)) == 1
print(len(middle.stats.cache_hits), "numba.np.arrayobj" in sys.modules)
assert njit(lambda values: middle(values) + 1)(np.arange(3)) == 2
"""


def test_a_new_process_loads_a_kernel_alone_and_can_compile_a_caller(tmp_path):
    (program := tmp_path / "program.py").write_text(LOADING)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = [subprocess.check_output([sys.executable, program], env=environment, text=True) for _ in range(2)]
    assert printed == ["0 True\n", "1 False\n"]


def test_a_change_in_what_a_kernel_calls_compiles_it_again():
    hits = []
    for source_hash in "old", "old", "new":
        halve = fresh_halve(njit)
        cache_on_disk(halve, source_hash)
        halve(1)
        hits.append(sum(halve.stats.cache_hits.values()))
    assert hits == [0, 1, 0]


def test_a_full_disk_does_not_stop_a_kernel(monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(numba_internals.IndexDataCacheFile, "_open_for_write", full)
    assert fresh_halve()(3) == 1.5


def test_the_compile_event_comes_once_and_not_for_cached_code():
    calls = []
    for attempt in "compiled", "loaded":
        with on_first_compile(lambda attempt=attempt: calls.append(attempt)):
            fresh_halve()(1)
            fresh_halve()(1.0)
    assert calls == ["compiled"]


def test_trailing_zeros():
    count = njit(lambda x: trailing_zeros(x))
    assert [count(x) for x in (1, 12, 2**40)] == [0, 2, 40]


def test_the_nrt_option_turns_allocation_off():
    with pytest.raises((NumbaError, RuntimeError), match=r"NRT|Only accept returning of array passed"):
        njit(**NO_REFERENCE_COUNTS)(lambda: np.empty(3))()


def test_the_dispatcher_takes_a_static_arguments_type_from_its_attribute():
    takes_anything = njit(lambda _: 1)
    takes_anything(Static())
    assert takes_anything.signatures == [(Static()._numba_type_,)]
