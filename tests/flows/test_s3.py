"""Sources and stores in a bucket of a real S3 server."""

import asyncio
import gc
import os
import subprocess
import time
import uuid

import aiohttp
import numpy as np
import pytest

import tensorbg
from archives import FRAMES, record_run
from clips import write_images, write_video
from runs import QUICK, assert_same_values, command, contents, free_port, open_plainly, settings_for, stored_values
from servers import BUCKET, KEY, SECRET
from tensorbg.api import request_for
from tensorbg.cli import main
from tensorbg_core.errors import PARTIAL, TransientError
from tensorbg_flows.run.execution import execute
from tensorbg_storage.backends import s3 as requests
from tensorbg_storage.backends.folder import HOLDER
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.footage import open_footage
from tensorbg_storage.store import lease
from tensorbg_storage.store.lease import Holder, leased


@pytest.fixture
def key(s3):
    return f"{uuid.uuid4().hex}/a [1] é"


@pytest.fixture
def url(key):
    return f"s3://{BUCKET}/{key}"


@pytest.mark.parametrize("tile", [None, 40])
def test_a_run_from_a_bucket_to_a_bucket_equals_a_local_one(s3, key, url, clip, reference, tile, capsys):
    source, store = s3.put(f"{key}/clip.mp4", clip.read_bytes()), f"{url}/s.zarr"
    assert tensorbg.run(source, store, tile=tile, **settings_for(QUICK)).sizes["time"] == 650
    assert_same_values(stored_values(store), reference(QUICK))
    assert execute(request_for(source, store, settings_for(QUICK))).computed == 0
    main(["info", store])
    assert f"source      {source}" in capsys.readouterr().out
    folder = folder_at(store)
    keys = folder.keys()
    assert not any("scratch" in key or key == HOLDER for key in keys)
    assert not any(SECRET.encode() in data or KEY.encode() in data for data in folder.get_many(keys))


def test_daily_stores_grow_and_keep_the_results_of_deleted_objects(s3, key, url, tmp_path):
    files, options = record_run(tmp_path / "in", 0, 400), {"still_seconds": 3}
    source, stores = s3.upload(tmp_path / "in", f"{key}/in"), f"{url}/out/{{date}}.zarr"
    s3.put(f"{key}/in/", b"")  # a folder, as consoles make it
    first = tensorbg.run(source, stores, **options)
    assert first.popitem()[1].mask.equals(tensorbg.run(tmp_path / "in", tmp_path / "s.zarr", **options).mask)
    s3.client.delete_object(Bucket=BUCKET, Key=f"{key}/in/{files[0].name}")
    files[0].unlink()
    record_run(tmp_path / "in", 400, 500)
    s3.upload(tmp_path / "in", f"{key}/in")
    tensorbg.run(source, stores, **options)
    tensorbg.run(tmp_path / "in", tmp_path / "s.zarr", **options)
    assert_same_values(stored_values(f"{url}/out/2026-03-01.zarr"), stored_values(tmp_path / "s.zarr"))


def test_images_in_a_bucket(s3, key, tmp_path):
    source = s3.upload(write_images(tmp_path / "in", FRAMES[:30]), key)
    np.testing.assert_array_equal([frame.rgb() for frame in open_footage([source]).frames(range(30))], FRAMES[:30])


def test_a_listing_of_more_than_one_page_is_whole_and_can_be_deleted(url):
    folder = folder_at(url)
    folder.write({f"many/{n}": b"" for n in range(1010)})
    assert len(folder.keys("many")) == len(list((folder.path / "many").iterdir())) == 1010
    folder.discard("many")
    assert folder.names() == []


def test_a_late_frame_is_read_by_range(s3, key, tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 255, (300, 64, 64, 3), np.uint8)
    video = write_video(tmp_path / "a.mp4", noise, g=10, crf=10)
    footage, fetched = open_footage([s3.put(f"{key}/a.mp4", video.read_bytes())]), []
    monkeypatch.setattr(requests, "BLOCK_BYTES", 2**15)
    import s3fs.core

    fetch = s3fs.core._fetch_range
    monkeypatch.setattr(s3fs.core, "_fetch_range", lambda *a, **k: fetched.append(a[5] - a[4]) or fetch(*a, **k))
    np.testing.assert_array_equal(next(footage.frames([280])).rgb(), next(open_footage([video]).frames([280])).rgb())
    assert 0 < sum(fetched) < video.stat().st_size / 3


def test_a_read_that_fails_is_not_taken_for_damage(s3, key, clip, monkeypatch):
    monkeypatch.setattr(requests, "BLOCK_BYTES", 2**15)
    frames = open_footage([s3.put(f"{key}/a.mp4", clip.read_bytes())]).frames(range(650))
    next(frames)
    s3.client.delete_object(Bucket=BUCKET, Key=f"{key}/a.mp4")
    with pytest.raises(TransientError, match=r"a\.mp4"):
        assert all(frame.valid for frame in frames)


def test_a_broken_object_is_passed_over(s3, key, url, tmp_path):
    record_run(tmp_path / "in", 0, 200)[1].write_bytes(b"junk")
    assert execute(request_for(s3.upload(tmp_path / "in", key), tmp_path / "s.zarr", {})).status == PARTIAL
    assert "is not a video" in next(iter(open_plainly(tmp_path / "s.zarr").attrs["faults"].values()))


def test_a_prefix_that_is_not_a_store_is_never_touched(s3, key, url, short_clip):
    s3.put(f"{key}/notes.txt", b"mine")
    with pytest.raises(tensorbg.TensorbgError, match="not a tensorbg store"):
        tensorbg.run(short_clip, url, overwrite=True)
    assert folder_at(url).keys() == ["notes.txt"]


def test_verify_and_run_mend_a_store_in_a_bucket(s3, key, url, clip, reference):
    tensorbg.run(clip, url, **settings_for(QUICK))
    s3.client.delete_object(Bucket=BUCKET, Key=f"{key}/mask/c/1/0/0")
    with pytest.raises(SystemExit):
        main(["verify", url])
    assert execute(request_for(clip, url, settings_for(QUICK))).computed == 300
    assert_same_values(stored_values(url), reference(QUICK))


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"AWS_SECRET_ACCESS_KEY": f"wrong-{SECRET}"}, "denies access"),
        ({"AWS_SECRET_ACCESS_KEY": "", "AWS_ACCESS_KEY_ID": ""}, "no S3 credentials"),
        ({"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}", "AWS_MAX_ATTEMPTS": "1"}, "does not answer"),
    ],
    ids=["wrong", "none", "no server"],
)
def test_a_refusal_is_one_line_without_the_credentials(url, short_clip, change, told):
    done = subprocess.run(
        command("run", short_clip, "-o", url), env=os.environ | change, capture_output=True, text=True
    )
    [line] = done.stderr.splitlines()
    assert (done.returncode, told in line, SECRET in line or KEY in line) == (1, True, False)


@pytest.mark.parametrize(
    "address", ["s3://id:hush@b/a", "S3://id:hu/sh@b/a", "s3://b/a?X-Amz-Signature=hush", "https://id:hush@host/a"]
)
def test_an_address_with_a_password_is_refused_and_not_repeated(address, short_clip, tmp_path):
    for places in (address, tmp_path / "s.zarr"), (short_clip, address):
        with pytest.raises(tensorbg.TensorbgError) as refusal:
            tensorbg.run(*places)
        assert "hu" not in str(refusal.value)
    assert not contents(tmp_path)


@pytest.fixture(params=["bucket", "disk"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.5)
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.1)
    return folder_at(request.getfixturevalue("url") if request.param == "bucket" else tmp_path / "s.zarr")


def leave_holder(folder, **changes):
    """As a run does that is killed."""
    with leased(folder):
        folder.write({"zarr.json": b"", "_tensorbg/work/told.json": b""})
        holder = Holder.of(folder.version(HOLDER)).model_copy(update={"token": "other", **changes})
    folder.write({HOLDER: holder.model_dump_json().encode()})


def test_a_second_writer_is_refused_with_the_holder_named(folder):
    with leased(folder), pytest.raises(tensorbg.TensorbgError, match=f"process {os.getpid()} of "), leased(folder):
        pass
    assert not folder.keys()


@pytest.mark.parametrize("host", [{}, {"host": "elsewhere"}], ids=["here", "elsewhere"])
def test_a_dead_holder_is_waited_out_unless_the_system_knows(folder, host, monkeypatch):
    leave_holder(folder, **host)
    pauses, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: pauses.append(sleep(seconds)))
    with leased(folder) as mine:
        assert Holder.of(folder.version(HOLDER)).token == mine.token
    assert bool(pauses) == (folder.is_remote or bool(host))


def test_a_writer_that_was_taken_over_stops_and_leaves_the_new_lease_alone(folder, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 100)
    with leased(folder) as stalled:
        other = Holder.of(folder.version(HOLDER)).model_copy(update={"token": "other", "host": "elsewhere"})
        folder.write({HOLDER: other.model_dump_json().encode()})
        monkeypatch.setattr(lease, "LEASE_SECONDS", 0)
        with pytest.raises(tensorbg.TensorbgError, match=r"taken over by .* on elsewhere"):
            stalled.guarded.write({"zarr.json": b"late"})
    assert not folder.has("zarr.json")
    assert Holder.of(folder.version(HOLDER)) == other


def test_a_task_that_stalls_after_its_check_cannot_replace_the_next_runs_file(folder):
    checks = []

    def check():
        if checks:
            raise FileNotFoundError
        checks.append(folder.discard("_tensorbg/work/scratch"))
        folder.write({"mask/c/0/0/0": b"new"})

    with leased(folder), pytest.raises(FileNotFoundError):
        folder.write({"mask/c/0/0/0": b"late"}, check=check)
    assert folder.read("mask/c/0/0/0") == b"new"


@pytest.mark.parametrize(("error", "printed"), [(aiohttp.ClientConnectionResetError, False), (KeyError, True)])
def test_a_write_abandoned_to_a_lost_server_prints_no_traceback(caplog, error, printed):
    async def write():
        raise error

    async def abandon():
        await asyncio.wait([asyncio.create_task(write())])

    asyncio.run(abandon())
    gc.collect()
    assert ("never retrieved" in caplog.text) == printed
