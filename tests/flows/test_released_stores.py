"""Stores that released versions wrote open whole, and grow."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tensorbg
from runs import contents, open_plainly
from tensorbg.api import request_for
from tensorbg.cli import main
from tensorbg.cli.verify import upgrade_all, verify_all
from tensorbg_core.image.filters import count_blocks
from tensorbg_flows.run.execution import execute
from tensorbg_storage.store.schema import FORMAT
from tensorbg_storage.store.store import Store
from tensorbg_storage.store.update.compatibility import recorded_settings

VERSION_0_2 = {"timezone": "Europe/Berlin", "ignore": {"clock": "0,0,12,4"}}
# The archive, the store in it, the options of its run, its format and its foreground pixels.
RELEASED = [
    (
        "format1",
        "gate.zarr",
        {"timezone": "UTC", "still_seconds": 10, "tensor_every": 200, "tensor_stride": 8},
        1,
        10800,
    ),
    ("format2", "gate.zarr", VERSION_0_2, 2, 12660),
    ("format2", "stopped.zarr", VERSION_0_2, 2, 12660),  # It was stopped while it grew, after its sources were deleted.
]


def unpack(name, folder):
    zipfile.ZipFile(Path(__file__).parents[1] / f"released/{name}.zip").extractall(folder)


@pytest.fixture(params=RELEASED, ids=["format 1", "format 2", "format 2, stopped"])
def released(request, tmp_path):
    name, store, options, store_format, foreground = request.param
    unpack(name, tmp_path)
    ds = open_plainly(tmp_path / store)
    assert (ds.attrs["tensorbg_format"], ds.mask.sum()) == (store_format, foreground)
    return tmp_path / store, options, ds


def test_it_is_read_and_verified_without_a_change(released):
    store, _, ds = released
    before, opened = contents(store), Store.open(store)
    np.testing.assert_array_equal(opened.array("mask")[:], ds.mask)
    np.testing.assert_array_equal(opened.array("tensor")[:], ds.tensor)
    np.testing.assert_array_equal(opened.array("foreground_count")[:].sum((1, 2)), ds.mask.sum(("y", "x")))
    heat = count_blocks(ds.mask[:300].sum("time").values.astype("f4"), opened.layout.block)
    np.testing.assert_array_equal(opened.array("heat")[0], heat)
    assert len(tensorbg.open_results(store).events()) > 0
    assert verify_all(str(store)) == 0
    assert contents(store) == before


def test_an_upgrade_changes_no_value(released):
    store, _, before = released
    events = tensorbg.open_results(store).events()
    assert upgrade_all(str(store), without_fields=False) == verify_all(str(store)) == 0
    after = open_plainly(store)
    assert after.attrs["tensorbg_format"] == FORMAT
    assert after[list(before.data_vars)].equals(before)
    np.testing.assert_array_equal(after.foreground_count.sum(("cell_y", "cell_x")), before.mask.sum(("y", "x")))
    assert after.heat[0].sum() == before.mask[:300].sum()
    assert tensorbg.open_results(store).events().equals(events)


def test_the_command_upgrades_each_store_of_a_folder_and_can_remove_their_fields(tmp_path, capsys):
    unpack("format2", tmp_path)
    main(["upgrade", str(tmp_path), "--remove-fields"])
    assert capsys.readouterr().out.count(f"format {FORMAT}, no tensor fields") == 2
    for name in "gate.zarr", "stopped.zarr":
        ds = open_plainly(tmp_path / name)
        assert (ds.attrs["tensorbg_format"], ds.mask.sum(), "tensor" in ds) == (FORMAT, 12660, False)


@pytest.mark.parametrize("sources", ["there", "deleted"])
def test_it_grows(released, tmp_path, sources):
    store, options, before = released
    if store.name == "gate.zarr":
        assert execute(request_for(tmp_path / "gate", store, options)).computed == 0
        assert open_plainly(store)[list(before.data_vars)].equals(before)
    if sources == "deleted":
        for path in sorted((tmp_path / "gate").iterdir())[: 1 if store.name == "gate.zarr" else None]:
            path.unlink()
    shutil.move(next(tmp_path.glob("*.mp4")), tmp_path / "gate")
    grown = tensorbg.run(tmp_path / "gate", store, **options)
    old = before.sizes["time"]
    assert grown.sizes["time"] > old and grown.valid.all()
    assert grown.mask[:old].equals(before.mask) and grown.tensor[0].equals(before.tensor[0])
    assert grown.attrs["tensorbg_earlier_methods"] == [{"start": 0, "stop": old, "method_version": 1}]
    assert verify_all(str(store)) == 0


def test_a_store_of_version_0_1_keeps_the_size_of_its_cells(tmp_path):
    unpack("format1-360p", tmp_path)
    source, store = tmp_path / "gate", tmp_path / "gate.zarr"
    assert execute(request_for(source, store, {"timezone": "UTC"})).computed == 0
    shutil.move(tmp_path / "20260301_120002.mp4", source)
    assert tensorbg.run(source, store, timezone="UTC").attrs["settings"]["cell_size"] == 1
    assert tensorbg.run(source, tmp_path / "fresh.zarr", timezone="UTC").attrs["settings"]["cell_size"] == 2
    with pytest.raises(tensorbg.TensorbgError, match="cell_size was 1 and is now 2"):
        tensorbg.run(source, store, timezone="UTC", cell_size=2)


def test_a_recorded_list_of_ingredients_loses_only_the_names_that_are_gone():
    settings = recorded_settings({"method": "lookahead", "method_version": 1, "without": "shadows,shake"})
    assert settings.method.without == "shake"
