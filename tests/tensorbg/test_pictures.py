"""The commands that need footage or a store, on one small archive: two days, sampled, of an odd size, with a gap."""

import json
import shutil
from datetime import datetime, timedelta

import av
import numpy as np
import pytest
from PIL import Image

import tensorbg
from archives import RATE, record
from clips import write_images, write_video
from tensorbg.cli import main
from tensorbg.render import excerpts, outputs, overlay
from tensorbg.render.motion import Thumbnailer
from tensorbg.render.preview import preview
from tensorbg_core.errors import TensorbgError
from tensorbg_core.settings import Settings
from tensorbg_storage.footage import Clock, read_grey

START = datetime(2026, 3, 1, 23, 59, 45)  # midnight is frame 150
FILES = {0: 0, 100: 10, 140: 14, 200: 60}  # the first frame of each, and its seconds after the start
VISITS = (range(30, 50), range(134, 164), range(230, 250))


def scene():
    """The object's row and column tell each frame from its neighbours."""
    random = np.random.default_rng(0)
    frames = (random.integers(70, 90, (1, 33, 47, 1)) + random.integers(-2, 3, (280, 33, 47, 3))).astype(np.uint8)
    for visit in VISITS:
        for step, number in enumerate(visit):
            frames[number, 6 + step % 2 * 6 :, step + 2 :][:12, :12] = 240
    return frames


FRAMES = scene()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for (first, seconds), stop in zip(FILES.items(), [*list(FILES)[1:], None], strict=True):
        record(folder / "in", START + timedelta(seconds=seconds), FRAMES[first:stop])
    tensorbg.run(folder / "in", folder / "out/cam/{date}.zarr", sample_fps=5, workers=1, tensor_every=0)
    return folder


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    def call(*arguments):
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return call


def decoded(path):
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.pix_fmt) == ("h264", "yuv420p")
        frames = [frame.to_ndarray(format="rgb24")[:33, :47] for frame in container.decode(stream)]
        return np.array(frames, int), stream.average_rate


def test_render_tints_the_masks_of_all_days_at_the_stored_rate(cli, site):
    assert cli("render", site / "out", "-o", "new/out.mp4")[0] == 0
    frames, rate = decoded("new/out.mp4")
    assert (len(frames), rate) == (140, 5)
    tinted, moving = frames[..., 0] - frames[..., 1] > 70, FRAMES[::2, ..., 0] == 240
    assert (tinted & moving).sum() > 0.75 * (tinted | moving).sum()  # chroma has half the resolution


def test_an_interrupted_render_leaves_the_old_file_and_no_other(cli, site, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(overlay, "_tint", interrupt)
    (tmp_path / "out.mp4").write_text("old")
    assert cli("render", site / "out", "-o", "out.mp4", "--overwrite")[0] == 130
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_sources_and_stores_are_never_written_to(cli, site):
    source = min((site / "in").iterdir())
    for output, told in (source, "is an input"), (site / "out/cam/2026-03-01.zarr/a.mp4", "within the store"):
        status, _, error = cli("render", site / "out", "--from", "2026-03-02", "-o", output)
        assert status == 1 and told in error


def test_a_clip_has_every_source_frame_across_files_and_midnight(cli, site, tmp_path):
    name = tensorbg.open_results(site / "out").events()["id"][1]
    assert cli("clips", site / "out", "-o", ".", "--id", name, "--pad", "0.4")[0] == 0
    [path] = tmp_path.iterdir()
    frames, rate = decoded(path)
    assert (path.name, rate) == (f"{name}.mp4", RATE)
    nearest = [int(abs(FRAMES - frame).sum((1, 2, 3)).argmin()) for frame in frames[4:-3]]
    assert (len(frames), nearest) == (len(range(130, 167)), list(VISITS[1]))


def test_best_frames_keep_what_is_there_and_stay_in_their_folder(cli, site, tmp_path):
    arguments = "clips", site / "out", "-o", "best", "--best-frame", "--region", "../../x=0,0,47,33"
    cli(*arguments)
    first, *others = sorted(tmp_path.rglob("*.png"))
    assert len(others) == 2 and first.parent.name == "best" and (read_grey(first) == 240).sum() == 144
    first.write_text("mine")
    assert "Kept 3" in cli(*arguments)[1] and first.read_text() == "mine"
    assert "Wrote 3" in cli(*arguments, "--overwrite")[1]


def test_what_needs_footage_says_when_it_is_gone(cli, site, tmp_path, request):
    request.addfinalizer(lambda: [shutil.move(path, site / "in") for path in tmp_path.glob("*.mkv")])
    shutil.move(max((site / "in").iterdir()), tmp_path)
    status, _, error = cli("clips", site / "out", "-o", "some")
    assert status == 3 and "cam_20260302T000048" in error and len(list(tmp_path.glob("some/*.mp4"))) == 2
    for command, output in ("clips", "none"), ("render", "none.mp4"):
        status, _, error = cli(command, site / "out", "-o", output, "--from", "2026-03-02 00:00:30")
        assert status == 1 and "is gone" in error and error.count("\n") == 1 and not (tmp_path / output).exists()


def test_preview_finds_motion_and_gives_the_masks_of_a_run(site, tmp_path):
    variants = [Settings.parse({"sensitivity": value, "tensor_every": 0}) for value in (0.1, 1)]
    moments = preview(excerpts.ExcerptArchive([site / "in"], Clock(), None), variants, None, {})
    masks = tensorbg.run(site / "in", tmp_path / "s.zarr", workers=1, tensor_every=0).mask.values
    for moment in moments:
        [number] = np.flatnonzero((moment.picture == FRAMES).all((1, 2, 3)))
        np.testing.assert_array_equal(moment.masks[1], masks[number])
    assert moments[1].masks[1].sum() > 100


def test_preview_indexes_only_a_stretch_of_a_large_file(tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "LARGE_FILE", 0)
    path = write_video(tmp_path / "long.mp4", FRAMES, RATE, "libx264rgb", pix_fmt="rgb24", g=10, qp=0)
    source, times = excerpts.ExcerptArchive([path], Clock(), None).around(15 * 10**9, 2 * 10**9, tmp_path)
    assert times[0] == 13 * 10**9 and 40 < source.count <= 50  # it ends at a keyframe
    np.testing.assert_array_equal(next(source.frames([20])).rgb(), FRAMES[150])


def test_preview_writes_over_no_file_that_was_not_named(cli, site, tmp_path):
    (tmp_path / "preview.png").write_text("mine")
    status, told, _ = cli("preview", site / "in", "--at", "2026-03-02 00:00:00", "--region", "Tür=5,5,30,20")
    assert status == 0 and "preview-2.png" in told and "at 2026-03-02 00:00:00.0" in told
    assert read_grey(tmp_path / "preview-2.png").shape[1] > 4 * 640
    assert "no footage at" in cli("preview", site / "in", "--at", "2026-03-02 00:00:20")[2]
    assert "is a store" in cli("preview", site / "out/cam/2026-03-01.zarr")[2]


def test_evaluate_tells_missed_from_false_and_from_not_observed(cli, site, tmp_path):
    rows = "2026-03-01 23:59:59,0:00:01", "2026-03-01 23:59:54", "2026-03-02 00:00:20", "2026-03-02 00:00:47"
    (tmp_path / "truth.csv").write_text("\n".join(rows))
    arguments = "evaluate", site / "out", "--events", "truth.csv"
    scores = json.loads(cli(*arguments, "--json")[1])
    assert [scores[name] for name in ("listed", "found", "missed", "not_observed", "false")] == [4, 2, 1, 1, 1]
    assert (scores["missed_events"][0]["line"], scores["not_observed_events"][0]["line"]) == (2, 3)
    assert scores["false_events"][0]["id"] in cli(*arguments)[1]
    assert json.loads(cli(*arguments, "--json", "--tolerance", "0")[1])["missed"] == 2
    assert json.loads(cli(*arguments, "--json", "--from", "2026-03-02 00:00:30")[1])["left_out"] == 3


def test_evaluate_takes_its_own_events_and_frame_numbers(cli, site, tmp_path):
    (tmp_path / "own.csv").write_text(cli("events", site / "out", "--format", "csv")[1])
    (tmp_path / "frames.csv").write_text("Start Frame,End Frame\n31,45\n135,149\n")
    for store, name in (site / "out", "own.csv"), (site / "out/cam/2026-03-01.zarr", "frames.csv"):
        scores = json.loads(cli("evaluate", store, "--events", name, "--tolerance", "0", "--json")[1])
        assert scores["precision"] == scores["recall"] == 1
    assert "within one store" in cli("evaluate", site / "out", "--events", "frames.csv")[2]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mov"])
def test_render_replaces_its_own_video_and_another_only_when_told_to(cli, site, tmp_path, name):
    before = write_video(tmp_path / name, FRAMES[:3, :32, :46]).read_bytes()
    arguments = "render", site / "out", "--from", "2026-03-02 00:00:52", "-o", name
    status, _, error = cli(*arguments)
    assert status == 1 and "--overwrite" in error and (tmp_path / name).read_bytes() == before
    assert cli(*arguments, "--overwrite")[0] == cli(*arguments)[0] == 0


def test_footage_of_another_day_or_behind_a_link_is_kept_even_with_overwrite(cli, site, tmp_path):
    source = min((site / "in").iterdir())
    (tmp_path / "soft.mkv").symlink_to(source)
    (tmp_path / "hard.mkv").hardlink_to(source)
    for output in source, "soft.mkv", "hard.mkv":
        assert "is an input" in cli("render", site / "out/cam/2026-03-02.zarr", "-o", output, "--overwrite")[2]


def test_no_command_writes_into_a_store_through_a_link(cli, site, tmp_path):
    (tmp_path / "link").symlink_to(site / "out/cam/2026-03-01.zarr/mask")
    store = site / "out/cam/2026-03-02.zarr"
    commands = {"a.mp4": ("render", store), "clips": ("clips", store), "a.html": ("report", store)}
    for name, command in (commands | {"a.png": ("preview", site / "in"), "demo": ("demo",)}).items():
        assert "within the store" in cli(*command, "-o", f"link/{name}")[2]


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_an_image_is_known_as_ours_by_its_comment(tmp_path, name):
    path, image = tmp_path / name, Image.fromarray(FRAMES[0])
    image.save(path)
    with pytest.raises(TensorbgError, match="did not write it"):
        outputs.checked_file(path, outputs.IMAGE_SUFFIXES, overwrite=False, footage=())
    outputs.save_image(path, image)
    assert outputs.checked_file(path, outputs.IMAGE_SUFFIXES, overwrite=False, footage=()) == path


def test_the_demo_keeps_a_video_or_a_store_that_only_has_its_name(cli, site, tmp_path):
    shutil.copytree(site / "out/cam/2026-03-01.zarr", tmp_path / "a/scene.zarr")
    (tmp_path / "b").mkdir()
    write_video(tmp_path / "b/scene.mp4", FRAMES[:3, :32, :46])
    for folder in "ab":
        assert "the demo did not write it" in cli("demo", "-o", folder)[2]
        assert len(list((tmp_path / folder).iterdir())) == 1


def test_preview_takes_images_and_a_method_that_learns_from_consecutive_frames(tmp_path):
    archive = excerpts.ExcerptArchive([write_images(tmp_path, FRAMES[:70])], Clock(), RATE)
    assert 10**9 <= archive.busiest_time(10**9, Thumbnailer({})) <= 5 * 10**9
    [moment, *_] = preview(archive, [Settings.parse({"method": "kde", "tensor_every": 0})], "4", {})
    masks = tensorbg.segment(FRAMES[:70], source_fps=RATE, workers=1, method="kde")
    np.testing.assert_array_equal(moment.masks[0], masks[40])
    assert masks[40].any()
