"""`verify`, and what `run` makes of what it finds."""

import shutil

import numpy as np
import pytest

import tensorbg
from archives import record_run
from runs import QUICK, assert_same_values, contents, open_plainly, receipts, settings_for, stored_values
from tensorbg.api import request_for
from tensorbg.cli.verify import verify_all
from tensorbg_core.errors import COMPLETE, PARTIAL
from tensorbg_flows.run.execution import execute
from tensorbg_storage.store import schema


@pytest.fixture(scope="module")
def whole(clip, tmp_path_factory):
    store = tmp_path_factory.mktemp("whole") / "s.zarr"
    tensorbg.run(clip, store, **settings_for(QUICK))
    return store


def spoil(path, how):
    content = path.read_bytes()
    if how == "deleted":
        path.unlink()
    else:
        middle = len(content) // 2
        path.write_bytes(
            content[:middle] + (b"" if how == "cut" else bytes([~content[middle] & 255]) + content[middle + 1 :])
        )


def test_a_sound_store_is_left_as_it_is(whole, capsys):
    before = contents(whole)
    assert verify_all(str(whole.parent)) == 0
    assert "sound, 650 frames" in capsys.readouterr().out
    assert contents(whole) == before


@pytest.mark.parametrize(
    ("key", "how", "computed"),
    [
        ("mask/c/1/0/0", "deleted", 300),
        ("mask/c/1/0/0", "changed", 300),
        ("mask/c/2/0/0", "cut", 50),
        ("valid/c/0", "changed", 300),
        ("tensor/c/5/0/0/0", "changed", 300),
        ("_tensorbg/receipts/0000000300-0000000600.json", "cut", 300),
        ("time/c/0", "deleted", 0),
        ("frame/c/0", "changed", 0),
        ("x/c/0", "deleted", 0),
        ("mask/zarr.json", "cut", 0),
        ("time/zarr.json", "deleted", 0),
    ],
)
def test_damage_is_found_and_only_that_is_computed_again(whole, clip, reference, tmp_path, key, how, computed, capsys):
    store = shutil.copytree(whole, tmp_path / "s.zarr")
    spoil(store / key, how)
    assert verify_all(str(store)) == 1
    assert ("receipt" if "receipt" in key else key.partition("/")[0]) in capsys.readouterr().out
    assert execute(request_for(clip, store, settings_for(QUICK))).computed == computed
    assert_same_values(stored_values(store), reference(QUICK))
    assert verify_all(str(store)) == 0


@pytest.mark.parametrize(
    ("key", "how"), [("mask/c/0/0/1", "deleted"), ("mask/c/0/0/1", "changed"), ("valid/c/0", "deleted")]
)
def test_what_is_left_of_a_shard_whose_sources_are_gone_is_kept(tmp_path, monkeypatch, key, how):
    monkeypatch.setattr(schema, "MASK_BLOCK", (24, 16))
    files, store = record_run(tmp_path / "in", 0, 700), tmp_path / "s.zarr"
    request = request_for(tmp_path / "in", store, {"still_seconds": 3})
    execute(request)
    before = open_plainly(store)
    spoil(store / key, how)
    away = files[0].rename(tmp_path / "away")
    verify_all(str(store))
    assert execute(request).status == PARTIAL

    after, lost = open_plainly(store), before.mask[:300, :, 16:].any(("y", "x")) & ("mask" in key)
    np.testing.assert_array_equal(after.mask[..., :16], before.mask[..., :16])
    np.testing.assert_array_equal(after.valid[:300], ~lost)
    assert after.mask[after.valid].equals(before.mask[after.valid])
    assert verify_all(str(store)) == 0

    away.rename(files[0])
    assert execute(request).status == COMPLETE
    assert open_plainly(store).equals(before)


@pytest.mark.parametrize("key", ["zarr.json", "time/zarr.json"])
def test_metadata_that_would_be_misread_is_found(whole, clip, reference, tmp_path, key):
    store = shutil.copytree(whole, tmp_path / "s.zarr")
    (store / key).write_text((store / key).read_text().replace('"separator": "/"', '"separator": "."'))
    assert verify_all(str(store)) == 1
    assert execute(request_for(clip, store, settings_for(QUICK))).computed == 0
    assert_same_values(stored_values(store), reference(QUICK))


@pytest.mark.parametrize("restored", [True, False])
def test_damage_to_results_whose_source_is_gone_with_and_without_a_backup(tmp_path, restored):
    files, store = record_run(tmp_path / "in", 0, 60, each=30), tmp_path / "s.zarr"
    execute(request := request_for(tmp_path / "in", store, {}))
    files[0].unlink()
    before, spoilt = contents(store), [store / "mask/c/0/0/0", *receipts(store), *[store / "time/c/0"] * restored]
    for path in spoilt:
        spoil(path, "cut")
    assert verify_all(str(store)) == 1
    for path in spoilt if restored else ():
        path.write_bytes(before[path.relative_to(store)])
    assert execute(request).status == (COMPLETE if restored else PARTIAL)
    assert (store / "_tensorbg/work/damaged/mask/c/0/0/0").exists() != restored
    assert bool(open_plainly(store).valid.all()) == restored
