"""`files` on a card of clips, with its links and its JSON."""

import json
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

import tensorbg
from cards import RATE, clip, feeding, name_at, parked, walking
from clips import write_video
from tensorbg.cli.app import main
from tensorbg.queries.files import sightings

LEFT, RIGHT = parked(8, 8), parked(66, 12)
CARD = [
    ((), "empty"),
    ((LEFT,), "unsure"),
    ((LEFT, RIGHT), "unsure"),
    ((walking,), "occupied"),
    ((), "empty"),
    ((feeding,), "occupied"),
    ((RIGHT,), "unsure"),
    ((), "empty"),
]


def write_card(folder, numbers):
    folder.mkdir(exist_ok=True)
    for n in numbers:
        write_video(folder / name_at(30 * n), clip(n, *CARD[n][0]), RATE, crf=16)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    write_card(folder / "card", range(len(CARD)))
    write_video(folder / "card" / name_at(300), clip(0, view=5), RATE, crf=16)
    (folder / "card" / name_at(330)).write_bytes(b"not a video")
    tensorbg.run(folder / "card", folder / "card.zarr", workers=1)
    return folder / "card.zarr"


@pytest.fixture(scope="module")
def table(store):
    return tensorbg.open_results(store).files()


def test_each_clip_gets_its_verdict(table):
    assert list(table.verdict) == [*(verdict for _, verdict in CARD), "unsure", "unsure"]
    assert list(table.reason[[1, 8, 9]]) == ["something stands still", "too few files are like it", "not read"]
    assert list(table.objects) == [0, 0, 0, 1, 0, 1, 0, 0, 0, 0]
    assert Path(table.source[3]).name == name_at(90)
    assert np.abs(np.subtract(table.boxes[1], [[8, 8, 28, 24]])).max() <= 3
    scores = table.groupby("verdict").score
    assert scores.max()["empty"] < scores.min()["unsure"] <= scores.max()["unsure"] < scores.min()["occupied"]


def test_parked_things_make_no_event_and_no_foreground(store):
    assert [Path(source).name for source in tensorbg.open_results(store).events().source] == [name_at(90), name_at(150)]
    dataset = xr.open_zarr(store)
    assert not dataset.mask.values[np.isin(dataset.source, [1, 2, 6])].any()


def test_regions_and_times_narrow_the_verdicts(store):
    found = tensorbg.open_results(store, since="2026-05-01 08:30:01", until="2026-05-01 11:10").files("64,0,96,24")
    assert list(found.verdict[:6]) == ["empty", "unsure", "empty", "empty", "empty", "unsure"]


def test_a_label_narrows_the_verdicts(store, table, tmp_path):
    results = tensorbg.open_results(shutil.copytree(store, tmp_path / "s.zarr"))
    results.label(lambda picture: ("dog", 0.9))
    assert results.files(label="animal").objects.tolist() == table.objects.tolist()
    assert table.objects.any()
    assert "occupied" not in set(results.files(label="person").verdict)


def test_growth_and_segments_change_nothing(store, tmp_path):
    card, grown = tmp_path / "card", tmp_path / "grown.zarr"
    for numbers in [0, 1, 5], [2, 3, 4, 6, 7]:
        write_card(card, numbers)
        tensorbg.run(card, grown, workers=2, segment=17)
    masks = xr.open_zarr(grown).mask.values
    assert np.array_equal(masks, xr.open_zarr(store).mask.values[: len(masks)])
    ours, theirs = (tensorbg.open_results(path).files()[:8] for path in (grown, store))
    assert (list(ours.verdict), list(ours.boxes)) == (list(theirs.verdict), list(theirs.boxes))


def test_a_card_that_has_lost_its_times_gets_the_same_verdicts(store, tmp_path):
    (card := tmp_path / "DCIM").mkdir()
    for n in range(len(CARD)):
        shutil.copy(store.parent / "card" / name_at(30 * n), card / f"IMAG{n:04}.MP4")
    tensorbg.run(card, tmp_path / "card.zarr", workers=1)
    results = tensorbg.open_results(tmp_path / "card.zarr")
    assert list(results.files().verdict) == [verdict for _, verdict in CARD]
    assert [Path(source).name for source in results.events().source] == ["IMAG0003.MP4", "IMAG0005.MP4"]


def test_an_animal_that_rests_through_the_few_clips_of_a_view_is_not_called_empty(tmp_path):
    for n in range(3):
        write_video(tmp_path / name_at(30 * n), clip(n, LEFT), RATE, crf=16)
    tensorbg.run(sorted(tmp_path.iterdir()), tmp_path / "card.zarr", workers=1)
    assert set(tensorbg.open_results(tmp_path / "card.zarr").files().reason) == {"too few files are like it"}


def test_stirring_is_a_habit_only_where_two_other_clips_have_as_much_familiar_scenery():
    rows = [("familiar", 0, 500), ("familiar", 0, 500), ("familiar", 90, 500)]
    rows += [("restless", 5, 400), ("restless", 5, 1500), ("restless", 90, 400), ("", 5, 400)]
    table = pd.DataFrame(rows, columns=["reason", "left", "area"])
    table = table.assign(top=0, right=table.left + 40, bottom=40, first_time=table.index * 1800 * 10**9)
    assert np.flatnonzero(sightings._is_habitual(table)).tolist() == [3]


def test_a_card_with_a_photograph_before_each_video(tmp_path):
    (folder := tmp_path / "DCIM/100MEDIA").mkdir(parents=True)
    for n, (things, _) in enumerate(CARD[:6]):
        frames, tags = clip(n, *things), Image.Exif()
        tags[306] = f"2026:05:01 1{n}:00:00"
        Image.fromarray(frames[0]).save(folder / f"IMAG{2 * n + 1:04}.JPG", quality=95, exif=tags)
        write_video(video := folder / f"IMAG{2 * n + 2:04}.MP4", frames, RATE, crf=16)
        for path, seconds in (video, 5), (folder / f"IMAG{2 * n + 1:04}.JPG", 0):
            os.utime(path, (written := datetime(2026, 5, 1, 10 + n, 0, seconds, tzinfo=UTC).timestamp(), written))
    tensorbg.run(tmp_path / "DCIM", store := tmp_path / "card.zarr", timezone="UTC", workers=1)
    results = tensorbg.open_results(store)
    table = results.files()
    assert list(table.verdict[1::2]) == [verdict for _, verdict in CARD[:6]]
    assert list(table.verdict[::2] == "empty") == [not things for things, _ in CARD[:6]]
    assert [Path(source).name for source in results.events().source] == ["IMAG0008.MP4", "IMAG0012.MP4"]
    main(["render", str(store), "-o", str(tmp_path / "out.mp4")])
    with av.open(str(tmp_path / "out.mp4")) as rendered:
        assert rendered.duration / 1e6 == pytest.approx(6 * (2 + 0.2), abs=0.2)


def test_links_follow_the_verdicts_and_replace_no_file(table, tmp_path):
    tensorbg.sort_files(table.assign(verdict="unsure"), tmp_path)
    assert tensorbg.sort_files(table, tmp_path) == []
    links = {(link.parent.name, str(link.resolve())) for link in tmp_path.glob("*/*.mp4")}
    assert links == set(zip(table.verdict, table.source, strict=True))
    (taken := tmp_path / "empty" / name_at(0)).unlink()
    taken.write_text("mine")
    with pytest.raises(tensorbg.TensorbgError, match="is not a link"):
        tensorbg.sort_files(table, tmp_path)
    assert taken.read_text() == "mine"


def test_the_json_hides_no_doubtful_file(store, table, tmp_path, capsys):
    main(["files", str(store), "--megadetector", str(path := tmp_path / "md.json"), "--root", str(store.parent)])
    assert capsys.readouterr().out.count("unsure") == 5
    document = json.loads(path.read_text())
    *images, unread = document["images"]
    threshold = document["info"]["detector_metadata"]["typical_detection_threshold"]
    assert [any(d["conf"] > threshold for d in i["detections"]) for i in images] == list(table.verdict[:-1] != "empty")
    assert (images[1]["file"], images[1]["frame_rate"], unread["detections"]) == (f"card/{name_at(30)}", RATE, None)
    assert images[1]["detections"][0]["bbox"] == pytest.approx([8 / 96, 8 / 72, 20 / 96, 16 / 72], abs=0.06)
    tensorbg.save_megadetector(table, path)  # It may replace its own file.
    path.write_text("{}")
    with pytest.raises(tensorbg.TensorbgError, match="did not write it"):
        tensorbg.save_megadetector(table, path)


@pytest.mark.parametrize("form", ["csv", "json"])
def test_a_file_without_a_time_is_printed(store, form, capsys):
    main(["files", str(store), "--format", form])
    assert "not read" in (last := capsys.readouterr().out.splitlines()[-1])
    assert "NaT" not in last
