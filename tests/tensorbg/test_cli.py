import json
import re
import subprocess
import sys

import numpy as np
import pytest

import tensorbg
from archives import record_run
from clips import write_images, write_video
from runs import SHAPE, command, open_plainly, receipts, restless_scene
from tensorbg.cli import main
from tensorbg.cli import progress as display
from tensorbg_flows.run import dry_run
from tensorbg_storage.footage import read_grey
from tensorbg_storage.store.store import Store


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder. Gives its status, its output and its lines of error."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        out, error = capsys.readouterr()
        return status, out, error.splitlines()

    return call


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["--version"]])
def test_help_imports_no_heavy_library(arguments):
    traced = [sys.executable, "-X", "importtime", *command(*arguments)[1:]]
    done = subprocess.run(traced, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "tensorbg.cli" in imported
    assert not imported & {"av", "numba", "numpy", "zarr", "xarray", "distributed", "prefect"}


def test_a_script_needs_no_main_guard_and_hears_no_noise(short_clip, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"import sys, tensorbg\nprint(tensorbg.run({str(short_clip)!r}, 's.zarr').mask.shape, 'prefect' in sys.modules)"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == (f"{(40, *SHAPE)} False\n", "")


def test_run_tells_its_plan_and_sums_up(cli, short_clip, monkeypatch):
    monkeypatch.setattr(display, "LINE_SECONDS", 0)
    status, out, error = cli("run", short_clip, "-o", "s.zarr", "--method", "gmm", "--tile", 40, "--workers", 2)
    assert status == 0
    assert error[1].startswith("Plan: 4 tiles of 40x40 by 1 segment on 2 workers; needs up to")
    assert re.fullmatch(r"\d+ of 40 frames, [\d,.]+ a second, 0:00:\d\d left", error[-1])
    assert out.startswith("Computed 40 frames")
    assert cli("run", short_clip, "-o", "s.zarr", "--method", "gmm")[1].startswith("Nothing left to compute")


def test_a_terminal_gets_a_bar(cli, short_clip, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert any("━" in line and "40 of 40 frames" in line for line in cli("run", short_clip, "-o", "s.zarr")[2])


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("missing.mp4 -o s.zarr", "missing.mp4 does not exist"),
        ("empty.mp4 -o s.zarr", "empty.mp4"),
        ("words.txt -o s.zarr", "words.txt"),
        ("CLIP", "--output"),
        ("CLIP -o words.txt", "not a tensorbg store"),
        ("CLIP -o . --overwrite", "not a tensorbg store"),
        ("CLIP -o words.txt/s.zarr", "cannot write"),
        ("CLIP -o gs://bucket/s.zarr", "gs:// addresses cannot be used"),
        ("CLIP -o s.zarr --method tensor-lag", "did you mean 'tensor-log'"),
        ("CLIP -o s.zarr --set strid=1", "did you mean 'stride'"),
        ("CLIP -o s.zarr --set worker=1", "did you mean 'workers'"),
        ("CLIP -o s.zarr --set smooth", "KEY=VALUE"),
        ("CLIP -o s.zarr --set stride=-1", "stride=-1"),
        ("CLIP -o s.zarr --tile 0", "tile=0"),
        ("CLIP -o s.zarr --workers many", "many"),
        ("CLIP -o s.zarr --memory lots", "memory=lots"),
        ("CLIP -o s.zarr --source-fps nan", "source_fps=nan"),
        ("CLIP -o s.zarr --tiles 3", "--tiles"),
        ("CLIP -o s.zarr --config missing.toml", "cannot read missing.toml"),
        ("CLIP -o s.zarr --config words.txt", "not valid TOML"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(cli, short_clip, tmp_path, arguments, told):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "words.txt").write_text("some words")
    status, out, error = cli("run", *(short_clip if word == "CLIP" else word for word in arguments.split()))
    assert (status > 0, out, len(error)) == (True, "", 1)
    assert told in error[0]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.mp4", "words.txt"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_override_a_config_as_people_save_it(cli, short_clip, tmp_path, encoding):
    (tmp_path / "c.toml").write_bytes("# é\r\ntensor-every = 5\r\ntensor_stride = 2\r\nstride = 1\r\n".encode(encoding))
    assert cli("run", short_clip, "-o", "s.zarr", "--config=c.toml", "--tensor-every=7", "--set", "stride=3")[0] == 0
    settings = open_plainly("s.zarr").attrs["settings"]
    assert (settings["tensor_every"], settings["tensor_stride"], settings["stride"]) == (7, 2, 3)


@pytest.mark.parametrize(
    ("text", "told"),
    [("tensor_evry = 1", "did you mean 'tensor_every'"), ("[run]\ntile = 3", "top level"), ("tile = true", "tile")],
)
def test_a_mistake_in_a_config_is_an_error(cli, short_clip, tmp_path, text, told):
    (tmp_path / "c.toml").write_text(text)
    status, _, [line] = cli("run", short_clip, "-o", "s.zarr", "--config", "c.toml")
    assert status == 1
    assert told in line


def test_several_files_make_one_timeline(cli, tmp_path):
    frames = restless_scene(30)
    for name, part in (("a.mkv", frames[:12]), ("b c.mkv", frames[12:])):
        write_video(tmp_path / name, part, codec="ffv1", pix_fmt="bgr0")
    assert cli("run", "a.mkv", "b c.mkv", "-o", "s.zarr")[0] == 0
    np.testing.assert_array_equal(open_plainly("s.zarr").mask, tensorbg.segment(frames))


def test_a_damaged_frame_is_marked_and_told(cli, tmp_path):
    images = write_images(tmp_path / "images", restless_scene(30))
    (images / "in000021.png").write_bytes(b"not a picture")
    assert "1 of them damaged" in cli("run", images, "-o", "s.zarr", "--source-fps=10", "--tile=40")[1]
    ds = open_plainly("s.zarr")
    assert ds.frame[~ds.valid].values.tolist() == [20]
    assert not ds.mask[20].any()
    assert ds.time[-1] == np.timedelta64(2900, "ms")


def test_info_gives_the_cameras_clock_times(cli, short_clip, tmp_path):
    (tmp_path / "20260301_120000.mp4").write_bytes(short_clip.read_bytes())
    cli("run", "20260301_120000.mp4", "-o", "s.zarr", "--timezone", "Asia/Tokyo")
    assert "2026-03-01 12:00:00.000 to 2026-03-01 12:00:01.560 (Asia/Tokyo)" in cli("info", "s.zarr")[1]


def test_info_tells_finished_from_unfinished(cli, short_clip, tmp_path):
    cli("run", short_clip, "-o", "s.zarr")
    out = cli("info", "s.zarr")[1]
    assert all(fact in out for fact in ("40 of 40 (complete)", "70x46", "0:00:01.56", str(short_clip)))
    receipts(tmp_path / "s.zarr")[0].unlink()
    Store.open("s.zarr").publish(0)
    assert "0 of 40 (unfinished" in cli("info", "s.zarr")[1]
    assert cli("info", ".")[1] == cli("info", "s.zarr")[1]
    assert cli("info", "s.zarr/mask")[0] == cli("info", "missing.zarr")[0] == 1


def test_evaluate_counts_the_scored_pixels_of_the_scored_frames(cli, tmp_path):
    write_images(tmp_path / "input", restless_scene(50))
    truth = np.random.default_rng(0).choice(np.uint8([0, 50, 85, 170, 255]), (50, *SHAPE))
    write_images(tmp_path / "groundtruth", np.stack([truth] * 3, -1), "gt{:06d}.png")
    (tmp_path / "temporalROI.txt").write_text("15 45\r\n")
    mask, truth = tensorbg.run("input", "s.zarr").mask.values[14:45], truth[14:45]
    tp, fp, fn = (mask & (truth == 255)).sum(), (mask & (truth <= 50)).sum(), (~mask & (truth == 255)).sum()

    scores = json.loads(cli("evaluate", "s.zarr", ".", "--json")[1])
    assert (scores["frames"], scores["tp"], scores["fp"], scores["fn"]) == (31, tp, fp, fn)
    assert f"F {2 * tp / (2 * tp + fp + fn):.4f}" in " ".join(cli("evaluate", "s.zarr", ".")[1].split())


@pytest.mark.parametrize(
    ("name", "shape", "told"),
    [("gt000041.png", SHAPE, "holds 40 frames"), ("gt000001.png", (9, 9), "9x9"), ("other.png", SHAPE, "no mask")],
)
def test_evaluate_refuses_truth_that_does_not_fit(cli, short_clip, tmp_path, name, shape, told):
    tensorbg.run(short_clip, "s.zarr")
    write_images(tmp_path / "groundtruth", np.zeros((1, *shape, 3), np.uint8), name)
    status, _, [line] = cli("evaluate", "s.zarr", ".")
    assert status == 1
    assert told in line


def test_the_demo_finds_its_figures_and_can_run_again(cli, tmp_path):
    for _ in range(2):
        status, out, _ = cli("demo")
        assert status == 0
        assert float(re.search(r"F (\d\.\d+)", out)[1]) > 0.8
        assert "Tracked 6 objects" in out
    assert read_grey(tmp_path / "tensorbg-demo/picture.png").std() > 20
    assert open_plainly("tensorbg-demo/scene.zarr").mask.any()


def test_the_demo_spares_files_that_it_did_not_write(cli, tmp_path):
    (tmp_path / "picture.png").write_text("mine")
    assert cli("demo", "-o", ".")[0] == 1
    assert (tmp_path / "picture.png").read_text() == "mine"


def test_the_status_tells_complete_from_partial_from_failed(cli, tmp_path):
    files = record_run(tmp_path / "in", 0, 60, each=20)
    assert cli("run", "in", "-o", "a.zarr")[0] == 0
    files[1].write_bytes(b"junk")
    status, out, error = cli("run", *files, "-o", "b.zarr")
    assert (status, out.splitlines()[-1][:8]) == (3, "Partial:")
    assert f"{files[1]} is not a video" in error[1]
    assert f"{files[1]} is not a video" in cli("info", "b.zarr")[1]
    assert open_plainly("b.zarr").sizes["time"] == 40
    assert cli("run", files[1], "-o", "c.zarr")[0] == 1


@pytest.mark.parametrize("most", [10**9, 10])
def test_a_dry_run_tells_dates_and_work_and_writes_nothing(cli, tmp_path, monkeypatch, most):
    monkeypatch.setattr(dry_run, "MOST_BYTES", most)
    record_run(tmp_path / "in", 0, 60, each=20)
    status, out, _ = cli("run", "in", "-o", "out/{date}.zarr", "--dry-run")
    assert status == 0
    assert "3 recordings, from cam1_20260301_120000.mkv at 2026-03-01 12:00:00 to" in out
    assert re.search(r"In all: 60 frames to compute, roughly [\d.]+ core-hours and [\d.]+ k?i?B", out)
    assert not (tmp_path / "out").exists()
    cli("run", "in", "-o", "out/{date}.zarr")
    assert "nothing to compute" in cli("run", "in", "-o", "out/{date}.zarr", "--dry-run")[1]
