"""A store that is damaged, linked to, stripped of its fields or given frames of another size."""

import json

import numpy as np
import pytest

import tensorbg
from barcodes import shown
from runs import open_plainly
from tensorbg import TensorbgError
from tensorbg.cli.verify import upgrade_all, verify_all
from tensorbg_core.errors import COMPLETE
from tensorbg_storage.store import store as store_module
from tensorbg_storage.store.store import Store, find_stores


@pytest.mark.parametrize("mend", ["verify", "run"])
@pytest.mark.parametrize(
    "content", [None, b"", b'{"attributes": {"tensorbg_for', b"[]", b'{"attributes": {}}', "count"]
)
def test_a_damaged_root_is_restored_from_the_store_itself(record, run, store, content, mend, caplog):
    record(0, 0, 400)
    run(timezone="Europe/Berlin")
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["site"] = "gate"
    (store / "zarr.json").write_text(json.dumps(root))
    run(timezone="Europe/Berlin")
    before = open_plainly(store)
    if content == "count":
        content = (store / "zarr.json").read_bytes().replace(b'"count": 400', b'"count": 200')
    (store / "zarr.json").unlink() if content is None else (store / "zarr.json").write_bytes(content)
    assert Store.open(store).totals().frames == 400
    assert "`tensorbg verify` restores it" in caplog.text
    assert verify_all(str(store)) == 0 if mend == "verify" else run(timezone="Europe/Berlin").computed == 0
    assert open_plainly(store).identical(before)


@pytest.mark.parametrize("how", ["deleted", "changed"])
@pytest.mark.parametrize("name", ["mask", "valid", "foreground_fraction", "foreground_count", "heat", "tensor", "time"])
def test_our_own_reads_never_take_a_lost_file_for_background(record, run, store, name, how):
    record(0, 0, 400)
    run()
    path = max(path for path in (store / name / "c").rglob("*") if path.is_file())
    path.unlink() if how == "deleted" else path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(TensorbgError, match=rf"is damaged: .*{name}.*run `tensorbg verify`"):
        Store.open(store).array(name)[:]


def test_a_reader_is_told_if_a_run_moves_its_frames_but_not_if_it_adds_some(record, run, store, monkeypatch):
    monkeypatch.setattr(store_module, "FRESH_SECONDS", 0)
    record(0, 0), record(2, 2)
    run()
    mask = Store.open(store).array("mask")
    before = mask[:]
    record(3, 3)
    run()
    np.testing.assert_array_equal(mask[:], before)
    record(1, 1)
    run()
    with pytest.raises(TensorbgError, match="open it again"):
        mask[:]


def test_a_link_to_a_store_does_not_list_it_twice(record, run, tmp_path):
    record(0, 0, 20)
    run(tmp_path / "out/{date}.zarr")
    for name in "latest", "0-first":
        (tmp_path / "out" / name).symlink_to("2026-03-01.zarr")
    assert find_stores(tmp_path / "out") == [tmp_path / "out/2026-03-01.zarr"]


def test_fields_can_be_removed_and_the_store_still_grows(record, run, store, tmp_path):
    record(0, 0, 400)
    run()
    assert upgrade_all(str(store), without_fields=True) == verify_all(str(store)) == 0
    assert not list(store.glob("tensor*"))
    record(1, 1)
    grown = tensorbg.run(tmp_path / "in", store, method="barcode")
    assert "tensor" not in grown and len(shown(store)) == 600


def test_regions_follow_a_change_of_resolution_between_days(record, run, tmp_path):
    options = {"ignore": {"top": "0,0,32,4"}, "regions": {"left": "0,0,8,16"}}
    first = record(0, 0, 300)
    run(tmp_path / "out/{date}.zarr", **options)
    first.unlink()
    record(24 * 60, 0xFF00, 300, scale=2)
    for _ in range(2):
        assert run(tmp_path / "out/{date}.zarr", **options).status == COMPLETE
    ds = open_plainly(tmp_path / "out/2026-03-02.zarr")
    assert not ds.mask[:, :8].any() and ds.mask[:, 8:16].any()
    assert ds.attrs["tensorbg_regions"]["left"].endswith("@32x16")


def test_a_new_region_is_refused_where_it_may_have_been_drawn_on_either_size(record, run, tmp_path):
    record(0, 0, 20)
    run(daily := tmp_path / "out/{date}.zarr", ignore={"top": "0,0,32,4"})
    record(24 * 60, 0xFF00, 20, scale=2)
    [failure] = run(daily, ignore={"top": "0,0,64,8"}, from_date="2026-03-02").failures
    assert "ending it in ' @64x32' or ' @32x16'" in str(failure)
    assert run(daily, ignore={"top": "0,0,64,8 @64x32"}, from_date="2026-03-02").status == COMPLETE


def test_a_run_never_writes_inside_another_store(record, run, store):
    record(0, 0, 20)
    run()
    for inner in "inner.zarr", "mask/c/7", "days/{date}.zarr":
        with pytest.raises(TensorbgError, match="is within the store"):
            run(store / inner)
