"""Selecting by the camera's clock, writing netCDF, and stores that have lost files."""

import json
import zipfile
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import xarray as xr

import tensorbg
from stores import blocks, write_store
from tensorbg.cli import main

RELEASED = Path(__file__).parents[2] / "released/format1.zip"
MASKS = blocks(600, (10, 20), (400, 420))


@pytest.fixture
def store(tmp_path):
    return write_store(tmp_path / "s.zarr", MASKS, [("2026-03-01T11:00", 600)], rate=30, timezone="Europe/Berlin")


@pytest.fixture
def released(tmp_path):
    """A store of format 1, with tensor fields."""
    zipfile.ZipFile(RELEASED).extractall(tmp_path)
    return tmp_path / "gate.zarr"


def test_the_frames_of_an_event_are_selected_by_its_own_times(store):
    ds = xr.open_zarr(store)
    event = ds.tensorbg.events().iloc[1]
    visit = ds.tensorbg.between(event.start_time, event.end_time)
    assert visit.frame.values.tolist() == list(range(400, 421))
    assert visit.tensorbg.events().id.tolist() == [event.id]
    assert ds.tensorbg.between("2026-03-01 12:00:01", "2026-03-01 12:00:02").sizes["time"] == 31
    assert ds.tensorbg.between(end="2026-03-01").sizes["time"] == 600


@pytest.mark.parametrize("kind", ["clock", "no clock", "fields"])
def test_a_dataset_survives_netcdf(request, tmp_path, kind):
    if kind == "no clock":
        path = write_store(tmp_path / "s.zarr", MASKS, rate=30, regions={"tür": "0,0 9,0 9,9"})
    else:
        path = request.getfixturevalue("store" if kind == "clock" else "released")
    ds = xr.open_zarr(path)
    ds.tensorbg.for_netcdf().to_netcdf(tmp_path / "s.nc", engine="scipy")
    back = xr.load_dataset(tmp_path / "s.nc", engine="scipy")
    assert json.loads(back.attrs["settings"]) == ds.attrs["settings"]
    assert back.mask.dtype == bool
    for name, variable in ds.variables.items():
        if variable.dtype.kind in "Mm":
            assert abs(back[name].values - variable.values).max() < np.timedelta64(1, "us")
        elif name == "component":
            assert back[name].values.tolist() == variable.values.tolist()
        else:
            np.testing.assert_array_equal(back[name], variable)


def test_a_store_of_format_1_answers_every_question(released):
    ds, results = xr.open_zarr(released), tensorbg.open_results(released)
    masks = ds.mask.values
    np.testing.assert_array_equal(results.area("2,2,20,20"), masks[:, 2:20, 2:20].sum((1, 2)))
    np.testing.assert_allclose(results.heatmap(), masks.mean(0))
    assert results.objects().area.sum() == masks.sum()
    assert results.events().equals(ds.load().tensorbg.events())


def test_lazy_answers_can_be_sent_to_a_cluster(store, released):
    ds = xr.open_zarr(store)
    answers = (
        ds.tensorbg.area(),
        ds.isel(time=slice(0, 30, 2)).tensorbg.heatmap(),
        xr.open_zarr(released).tensorbg.mean(),
    )
    for answer in answers:
        xr.testing.assert_identical(cloudpickle.loads(cloudpickle.dumps(answer)).compute(), answer.compute())


QUESTIONS = {
    "mask": [
        lambda of: of.events(all_motion=True),
        lambda of: of.objects(),
        lambda of: of.area("11,11,15,15").compute(),
    ],
    "foreground_count": [
        lambda of: of.events(all_motion=True),
        lambda of: of.activity(all_motion=True),
        lambda of: of.objects(),
    ],
    "heat": [lambda of: of.heatmap().compute()],
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_lost_file_is_an_error_and_not_background(store, name, capsys):
    (store / name / "c/1/0/0").unlink()
    for question in QUESTIONS[name]:
        for asked in tensorbg.open_results(store), xr.open_zarr(store).tensorbg:
            with pytest.raises(tensorbg.TensorbgError, match="verify"):
                question(asked)
    with pytest.raises(SystemExit):
        main(["report", str(store), "-o", str(store.parent / "r.html")])
    assert "verify" in capsys.readouterr().err


@pytest.mark.parametrize("lost", ["mask/c/1/0/0", "valid/c/1"])
def test_a_lost_file_is_found_for_a_dataset_that_xarray_has_read(store, lost):
    (store / lost).unlink()
    ds = xr.open_zarr(store)
    for changed in ds.compute(), ds.isel(time=slice(None, None, 2)), ds.assign(mask=ds.mask & (ds.x > 3)):
        for question in changed.tensorbg.objects, changed.tensorbg.events, changed.tensorbg.for_netcdf:
            with pytest.raises(tensorbg.TensorbgError, match="verify"):
                question()


def test_a_lost_field_is_not_taken_for_a_damaged_frame(released):
    (released / "tensor/c/1/0/0/0").unlink()
    for ds in xr.open_zarr(released), xr.open_zarr(released).load():
        with pytest.raises(tensorbg.TensorbgError, match="verify"):
            ds.tensorbg.mean().compute()
        assert ds.isel(tensor_time=0).tensorbg.matrices().notnull().all()


def test_lost_times_are_an_error(store):
    (store / "time/c/0").unlink()
    with pytest.raises(tensorbg.TensorbgError, match="verify"):
        tensorbg.open_results(store).events()


def test_damage_that_verify_has_noted_is_reported_and_counts_as_not_observed(store, caplog):
    (store / "mask/c/1/0/0").unlink()
    with pytest.raises(SystemExit):
        main(["verify", str(store)])
    for asked in tensorbg.open_results(store), xr.open_zarr(store).tensorbg, xr.open_zarr(store).load().tensorbg:
        caplog.clear()
        assert asked.activity().seconds_observed.tolist() == [10]
        assert "has damaged shards" in caplog.text
    main(["report", str(store), "-o", str(store.parent / "r.html")])
    assert "verify has found damage in 1 store" in (store.parent / "r.html").read_text()
