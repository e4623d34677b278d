import shutil
import subprocess
from datetime import date
from fractions import Fraction

import av
import numpy as np
import pytest

import tensorbg
from clips import moving_pattern, write_fields, write_images, write_video
from stores import blocks
from stores_with_footage import store_of
from tensorbg.cli import main
from tensorbg_storage.footage import open_footage
from tensorbg_storage.regions import read_regions

RATE, SAMPLES = 10, 8000
FRAMES = moving_pattern(160)


def write_with_sound(path, frames, sound="aac", beep=None):
    """H.264 with B-frames and a keyframe each second. The sound is silent but for a beep from the second `beep` on."""
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", RATE, {"g": "10", "bf": "2", "sc_threshold": "0", "threads": "1"})
        video.height, video.width = frames.shape[1:3]
        audio = container.add_stream(sound, SAMPLES, layout="mono")
        for number, pixels in enumerate(frames):
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            loudness = 20_000 if beep is not None and 0 <= number - beep * RATE < 3 else 0
            wave = (loudness * np.sin(np.arange(SAMPLES // RATE) / 2)).astype(np.int16)
            samples = av.AudioFrame.from_ndarray(wave[None], "s16", "mono")
            samples.rate, samples.pts, samples.time_base = SAMPLES, number * len(wave), Fraction(1, SAMPLES)
            container.mux(audio.encode(samples))
        container.mux(video.encode() + audio.encode())
    return path


def pictures(path):
    source = open_footage([str(path)], None)
    return np.stack([frame.rgb() for frame in source.frames(range(source.count))])


def beep_time(path):
    """Seconds from the first picture to the beep."""
    with av.open(str(path)) as container:
        first = next(container.decode(video=0)).time
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            wave = np.abs(frame.to_ndarray()[0].astype(float)) / (32768 if frame.format.name.startswith("s16") else 1)
            if wave.max() > 0.3:
                return frame.time + (wave > 0.3).argmax() / frame.rate - first


def passes_check(folder):
    return (
        subprocess.run(["sha256sum", "--strict", "-c", "SHA256SUMS"], cwd=folder, capture_output=True).returncode == 0
    )


def cut(store, folder, since, until, **options):
    return tensorbg.cut_originals(tensorbg.open_results(store, since=since, until=until), folder, **options)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Two recordings of 8 s, the first of which crosses midnight, and a store for each day."""
    root = tmp_path_factory.mktemp("archive")
    write_with_sound(root / "in/20260301_235956.mp4", FRAMES[:80], beep=5)
    write_with_sound(root / "in/20260302_000004.mp4", FRAMES[80:], beep=1)
    store_of(root / "in", root / "gate/2026-03-01.zarr", day=date(2026, 3, 1))
    store_of(root / "in", root / "gate/2026-03-02.zarr", blocks(120, (62, 78), shape=(48, 64)), date(2026, 3, 2))
    return root


def test_a_range_is_cut_across_files_and_midnight_with_its_sound(archive, tmp_path, capsys):
    times = "--from=2026-03-01 23:59:58.5", "--until=2026-03-02 00:00:06"
    main(["clips", str(archive / "gate"), "-o", str(tmp_path / "out"), "--original", *times])
    first, second = sorted((tmp_path / "out").glob("*.mp4"))
    assert (first.name, second.name) == ("gate_20260301T235958.000_6.000s.mp4", "gate_20260302T000004.000_2.000s.mp4")
    np.testing.assert_array_equal(np.concatenate([pictures(first), pictures(second)]), pictures(archive / "in")[20:100])
    sources = sorted((archive / "in").iterdir())
    assert beep_time(first) == pytest.approx(beep_time(sources[0]) - 2, abs=0.002)
    assert beep_time(second) == pytest.approx(beep_time(sources[1]), abs=0.002)
    assert passes_check(tmp_path / "out")
    assert "frames 20 to 79 of 20260301_235956.mp4" in capsys.readouterr().out


def test_a_config_file_does_not_shorten_the_range_and_what_it_ignores_is_not_handed_on(archive, tmp_path, capsys):
    (config := tmp_path / "drawn.toml").write_text("regions.door = [0, 0, 9, 9]\nignore.window = [20, 0, 29, 9]")
    words = [
        "clips",
        str(archive / "gate"),
        "-o",
        str(tmp_path),
        "--original",
        "--until=2026-03-01",
        f"--config={config}",
    ]
    with pytest.raises(SystemExit):
        main(words)
    assert "ignores window" in capsys.readouterr().err and not list(tmp_path.glob("*.mp4"))
    main([*words, "--show-ignored"])
    assert [path.name for path in tmp_path.glob("*.mp4")] == ["gate_20260301T235956.000_4.000s.mp4"]


def test_without_a_range_the_events_are_cut(archive, tmp_path):
    main(["clips", str(archive / "gate"), "-o", str(tmp_path), "--original", "--all-motion"])
    [file] = tmp_path.glob("*.mp4")
    assert file.name.startswith("gate_20260302T000006.000_") and 19 <= len(pictures(file)) <= 20


def test_the_list_grows_and_only_our_own_altered_files_are_made_again(archive, tmp_path):
    [first] = cut(archive / "gate", tmp_path, "2026-03-01 23:59:57", "2026-03-01 23:59:58").written
    content = first.read_bytes()
    first.write_bytes(content + b"altered")
    [second] = cut(archive / "gate", tmp_path, "2026-03-02 00:00:05", "2026-03-02 00:00:06").written
    assert not passes_check(tmp_path)
    assert cut(archive / "gate", tmp_path, "2026-03-01 23:59:57", "2026-03-01 23:59:58").written == [first]
    assert cut(archive / "gate", tmp_path, "2026-03-02 00:00:05", "2026-03-02 00:00:06").kept == [second]
    assert first.read_bytes() == content and passes_check(tmp_path)
    (tmp_path / "SHA256SUMS").unlink()
    first.write_text("mine")
    [reason] = cut(archive / "gate", tmp_path, "2026-03-01 23:59:57", "2026-03-01 23:59:58").skipped.values()
    assert "--overwrite" in reason and first.read_text() == "mine"
    with pytest.raises(tensorbg.TensorbgError, match="no footage in this time range"):
        cut(archive / "gate", tmp_path, "2026-03-05", "2026-03-06")


@pytest.mark.parametrize(("name", "sound"), [("a.ts", "aac"), ("a.mov", "pcm_alaw"), ("a.avi", "pcm_s16le")])
def test_sound_stays_in_step_in_other_containers(tmp_path, name, sound):
    source = write_with_sound(tmp_path / name, FRAMES, sound, beep=9)
    [file] = cut(store_of(source, tmp_path / "s.zarr"), tmp_path / "out", 8.2, 10).written
    np.testing.assert_array_equal(pictures(file), pictures(source)[80:100])
    assert beep_time(file) == pytest.approx(beep_time(source) - 8, abs=0.25 if name == "a.avi" else 0.002)


def restarting(folder):
    halves = (write_video(folder / f"{n}.ts", FRAMES[20 * n :][:20], RATE, g=10).read_bytes() for n in range(2))
    (folder / "both.ts").write_bytes(b"".join(halves))
    return folder / "both.ts"


SOURCES = {
    "raw": lambda folder: write_video(folder / "a.h264", FRAMES[:40], RATE, g=10),
    "open GOP": lambda folder: write_video(folder / "a.mp4", FRAMES[:40], RATE, x264_params="keyint=10:open-gop=1"),
    "rotated": lambda folder: write_video(folder / "a.mp4", FRAMES[:40], RATE, g=10, rotation=90),
    "MJPEG": lambda folder: write_video(folder / "a.avi", FRAMES[:40], RATE, "mjpeg"),
    "fields": lambda folder: write_fields(folder / "a.h264"),
    "restarting clock": restarting,
    "images": lambda folder: write_images(folder / "images", FRAMES[:40]),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_frame_of_the_range_is_that_of_the_source(tmp_path, kind):
    source = SOURCES[kind](tmp_path)
    times = open_footage([str(source)], None).times / 1e9
    saved = cut(store_of(source, tmp_path / "s.zarr"), tmp_path / "out", times[15], times[28])
    copy = pictures(saved.written[0].parent if kind == "images" else saved.written[0])
    start = int(saved.lines[0].partition("frames ")[2].split()[0])
    assert 5 < start <= 15 and 28 <= start + len(copy) < 35
    np.testing.assert_array_equal(copy, pictures(source)[start : start + len(copy)])
    assert passes_check(tmp_path / "out")


def test_ignored_regions_are_shown_only_if_asked_for_and_lost_footage_is_named(archive, tmp_path):
    shutil.copytree(archive / "in", tmp_path / "in")
    store = store_of(tmp_path / "in", tmp_path / "s.zarr", ignore=read_regions("window=0,0,9,9"))
    with pytest.raises(tensorbg.TensorbgError, match=r"ignores window.*--show-ignored"):
        cut(store, tmp_path / "out", "2026-03-01", None)
    assert not (tmp_path / "out").exists()
    (tmp_path / "in/20260301_235956.mp4").unlink()
    saved = cut(store, tmp_path / "out", "2026-03-01", None, show_ignored=True)
    assert len(saved.written) == 1 and "is gone" in saved.skipped["20260301_235956.mp4"]
