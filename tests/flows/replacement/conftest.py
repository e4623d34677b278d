"""A folder of footage whose frames say which they are, and runs that store what they say."""

import pytest

import barcodes
from barcodes import minute
from tensorbg.api import request_for
from tensorbg_core.methods import METHODS
from tensorbg_flows.run.execution import execute


@pytest.fixture(autouse=True)
def barcode_method(monkeypatch):
    monkeypatch.setitem(METHODS, "barcode", barcodes.Barcode)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "s.zarr"


@pytest.fixture
def record(tmp_path):
    return lambda number, take, count=200, **options: barcodes.record(
        tmp_path / "in", minute(number), take, count, **options
    )


@pytest.fixture
def run(tmp_path, store):
    def run(output=store, source=tmp_path / "in", **options):
        return execute(request_for(source, output, {"method": "barcode", "tensor_every": 170} | options))

    return run
