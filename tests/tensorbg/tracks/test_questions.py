"""Tracks, counts and events of objects, from stores."""

import csv
import io
import json
from functools import partial
from unittest.mock import patch
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

import tensorbg
from stores import write_store
from tensorbg.cli import main
from tensorbg_storage.store.update.resume import plan_resume

SHAPE = (60, 120)
GATE = "gate=60,0,60,59"
SIDES = {"west": "0,0,30,60", "east": "90,0,120,60"}


def walking(count, *walkers, zoom=1):
    """Masks with a block of 8 by 12 for each walker: its first frame, its top, and its step in x. It crosses whole."""
    masks = np.zeros((count, *SHAPE), bool)
    for first, top, step in walkers:
        for frame, left in enumerate(range(2, 111, step) if step > 0 else range(110, 1, step), first):
            if 0 <= frame < count:
                masks[frame, top : top + 12, left : left + 8] = True
    return masks.repeat(zoom, 1).repeat(zoom, 2)


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """Two people pass each other, and a third comes later. Something flickers at the top now and then."""
    masks = walking(400, (10, 20, 2), (20, 44, -2), (300, 20, 3))
    masks[150:250:20, 2:10, 50:60] = True
    return write_store(tmp_path_factory.mktemp("street") / "street.zarr", masks)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Someone walks through midnight. After a gap of 20 minutes, and again with larger frames, someone walks back."""
    folder = tmp_path_factory.mktemp("archive")
    west = {"west": "0,0 30,0 30,60 0,60"}
    with patch("stores.plan_resume", partial(plan_resume, lines={"=gate<b>": "60,0 60,59"})):
        write_store(folder / "2026-03-01.zarr", walking(100, (80, 20, 2)), [("2026-03-01T23:59:50", 100)], regions=west)
        files = [("2026-03-02T00:00", 100), ("2026-03-02T00:20", 100)]
        write_store(folder / "2026-03-02.zarr", walking(200, (-20, 20, 2), (120, 20, -2)), files, regions=west)
        write_store(
            folder / "2026-03-03.zarr", walking(100, (9, 20, -2), zoom=2), [("2026-03-03T00:00", 100)], regions=west
        )
    return folder


@pytest.fixture
def printed(capsys):
    def output(*words):
        main(list(map(str, words)))
        return capsys.readouterr().out

    return output


def test_a_row_for_each_object(street):
    tracks = tensorbg.open_results(street).tracks(SIDES, line=GATE, ground="0,0=0,0 100,0=10,0 100,50=10,5 0,50=0,5")
    assert tracks[["id", "start_frame", "end_frame"]].values.tolist() == [[1, 10, 64], [2, 20, 74], [3, 300, 336]]
    assert tracks.direction.tolist() == tracks.crossed_gate.tolist() == ["rightward", "leftward", "rightward"]
    names = ["duration", "entry_x", "entry_y", "exit_x", "heading", "width", "height", "speed", "speed_kmh"]
    assert tracks.loc[0, names].tolist() == [5.5, 6, 26, 114, 90, 8, 12, 20, 7.2]
    assert tracks.loc[0, ["seconds_in_west", "seconds_in_east"]].tolist() == pytest.approx([1.2, 1.3])
    best, masks = tracks.iloc[0], xr.open_zarr(street).mask
    assert masks[best.best_frame, best.top : best.bottom, best.left : best.right].sum() == 96


def test_tracks_are_selected_as_events_are(street):
    results = tensorbg.open_results(street)
    assert results.tracks("0,40,120,60").id.tolist() == [2]
    assert results.tracks(ignore="0,40,120,60").id.tolist() == [1, 3]
    assert results.tracks(min_duration=5).id.tolist() == [1, 2]
    assert results.select(since=7, until=20).tracks().id.tolist() == [2]
    assert "scenery" in results.tracks(all_motion=True).kind.tolist()
    with pytest.raises(tensorbg.TensorbgError, match="unknown option 'merge'"):
        results.tracks(merge=1)


def test_events_count_objects_and_list_them(street):
    results = tensorbg.open_results(street)
    events = results.events(min_duration=0)
    assert events[["start_frame", "end_frame", "tracks"]].values.tolist() == [[10, 74, [1, 2]], [300, 336, [3]]]
    names = ["peak_frame", "peak_area", "left", "top", "right", "bottom"]
    assert events.loc[0, names].tolist() == [20, 192, 22, 20, 118, 56]
    assert len(results.events(min_duration=0, all_motion=True)) == 7
    assert results.activity().loc[0, ["seconds_active", "events"]].tolist() == [10.2, 2]


@pytest.mark.parametrize(
    "options", [{}, {"threshold": 50}, {"min_area": 100}, {"max_area": 100}, {"pad": 1, "ignore": "0,40,120,60"}]
)
def test_solid_objects_give_the_events_that_their_masks_give(street, options):
    results, region = tensorbg.open_results(street), "40,15,85,15,70,60,40,60"
    names = ["id", "start_frame", "end_frame", "peak_frame", "peak_area"]
    of_masks = results.events(region, all_motion=True, **{"threshold": 1} | options)
    pd.testing.assert_frame_equal(results.events(region, **options)[names], of_masks[names])


@pytest.mark.parametrize(("rate", "is_told"), [(1, True), (2, False)])
def test_counts_of_slow_frames_come_with_a_warning(tmp_path, caplog, rate, is_told):
    files = [("2026-03-01T08:00", 30), ("2026-03-01T09:00", 30)]  # The gap does not make the frames slow.
    store = write_store(tmp_path / "slow.zarr", walking(60, (0, 20, 4)), files, rate=rate)
    tensorbg.open_results(store).counts(GATE)
    assert ("may be far too low" in caplog.text) == is_told


def test_an_empty_answer_says_what_was_set_aside(street, caplog):
    quiet = tensorbg.open_results(street, since=12, until=28)
    for question in quiet.events, quiet.tracks, lambda: quiet.counts(GATE):
        caplog.clear()
        question()
        assert "of scenery" in caplog.text and "--all-motion" in caplog.text
    assert tensorbg.open_results(street).events(min_area="50%").empty
    assert "2 events of another size or duration" in caplog.text


def test_counts_and_movements(street):
    results = tensorbg.open_results(street)
    counts = results.counts([GATE, "short=60,0,60,40"])
    assert counts[["line", "direction", "count"]].values.tolist() == [
        ["gate", "rightward", 2],
        ["gate", "leftward", 1],
        ["short", "rightward", 2],
        ["short", "leftward", 0],
    ]
    assert results.counts(GATE, "20s")["count"].tolist() == [1, 1, 1, 0]
    assert results.select(until=4).counts(GATE)["count"].tolist() == [1, 0]
    moved = results.movements(SIDES)[["origin", "destination", "count"]]
    assert moved.values.tolist() == [["west", "east", 2], ["east", "west", 1]]


def test_the_accessor_answers_for_its_own_frames_and_masks(street, caplog):
    ds = xr.open_zarr(street)
    for same in ds, ds.compute():
        pd.testing.assert_frame_equal(same.tensorbg.tracks(), tensorbg.open_results(street).tracks())
        assert same.tensorbg.events().tracks.tolist() == [[1, 2], [3]]
    late = ds.isel(time=slice(310, None, 2)).tensorbg
    assert (late.tracks().id.tolist(), late.counts(GATE)["count"].tolist()) == ([3], [1, 0])
    assert late.boxes().frame.tolist() == list(range(310, 337, 2))
    assert late.movements(SIDES)["count"].tolist() == [1, 0]
    changed = ds.assign(mask=ds.mask & (ds.frame > 280)).tensorbg
    assert changed.events().start_frame.tolist() == [300]
    assert "All motion counts" in caplog.text
    with pytest.raises(tensorbg.TensorbgError, match="not those of its store"):
        changed.counts(GATE)


def test_a_store_without_tracks_gives_the_same_answers(street, tmp_path, caplog):
    bare = write_store(tmp_path / "street.zarr", xr.open_zarr(street).mask.values, tracks=False)
    assert tensorbg.open_results(bare).counts(GATE).equals(tensorbg.open_results(street).counts(GATE))
    assert "tensorbg upgrade" in caplog.text


def test_stored_lines_serve_across_midnight_gaps_and_frame_sizes(archive):
    results = tensorbg.open_results(archive)
    tracks = results.tracks()
    assert tracks.id.tolist() == ["20260301_1", "20260302_2", "20260303_1"]
    assert tracks.seconds_in_west.tolist() == pytest.approx([1.2] * 3, abs=0.11)
    assert results.select(since="2026-03-02", until="2026-03-02").events("all").tracks.tolist() == [
        ["20260301_1"],
        ["20260302_2"],
    ]
    assert results.counts()["count"].tolist() == [1, 2]
    counts = results.select(until="2026-03-02 00:30").counts(interval="10min")
    assert counts["count"].tolist() == [0, 1, pd.NA, 0, 0, 0, pd.NA, 1]


def test_answers_do_not_depend_on_how_many_days_are_read_at_once(archive, monkeypatch):
    results = tensorbg.open_results(archive)
    questions = partial(results.events, "all"), results.counts, partial(results.movements, SIDES, "1d")
    expected = [question() for question in questions]
    monkeypatch.setattr("tensorbg.queries.tracks.loading.BATCH_DAYS", 1)
    for question, table in zip(questions, expected, strict=True):
        pd.testing.assert_frame_equal(question(), table)


def test_the_commands_print_the_same_and_names_stay_text(archive, street, printed, tmp_path):
    rows = json.loads(printed("count", archive, "--interval=10min", "--format=json", "--until=2026-03-02 00:30"))
    assert [row["count"] for row in rows[:4]] == [0, 1, None, 0]
    cells = list(csv.DictReader(io.StringIO(printed("count", archive, "--format=csv"))))
    assert [(row["line"], row["count"]) for row in cells] == [("'=gate<b>", "1"), ("'=gate<b>", "2")]
    assert "NaN" in printed("count", archive, "--interval=6h", "--chart", tmp_path / "chart.svg")
    texts = list(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert "=gate<b>, leftward: 2 in all" in texts
    for name in "chart.png", "chart.png", "chart.svg":  # Our own files are replaced.
        printed("count", street, *(f"--region={name}={box}" for name, box in SIDES.items()), "--chart", tmp_path / name)
    assert (np.asarray(Image.open(tmp_path / "chart.png")) == (23, 112, 143)).all(axis=2).any()
    assert [row["tracks"] for row in csv.DictReader(io.StringIO(printed("events", street, "--format=csv")))] == [
        "1 2",
        "3",
    ]
    assert "crossed_[/b]" in printed("tracks", street, "--line=[/b]=60,0,60,59")
    assert printed("tracks", street, "--from=38") == "No tracks.\n"


def test_a_config_file_gives_lines_and_ground(street, printed, tmp_path):
    (tmp_path / "points.csv").write_text("0,0,0,0\n100,0,10,0\n100,50,10,5\n0,50,0,5\n")
    (config := tmp_path / "c.toml").write_text("ground = 'points.csv'\n[lines]\ngate = [60, 0, 60, 59]\n")
    assert [row["count"] for row in json.loads(printed("count", street, "--config", config, "--format=json"))] == [2, 1]
    assert json.loads(printed("tracks", street, "--config", config, "--format=json"))[0]["speed_kmh"] == 7.2


def test_mot_lists_each_box_and_scores_as_its_own_truth(street, archive, printed, tmp_path):
    lines = printed("tracks", street, "--format=mot").splitlines()
    assert (lines[0], len(lines)) == ("11,1,2,20,8,12,1,-1,-1,-1", 55 + 55 + 37)
    (tmp_path / "gt.txt").write_text("\n".join(lines[:110]))
    scores = json.loads(printed("evaluate", street, "--tracks", tmp_path / "gt.txt", "--json"))
    assert (scores["idf1"], scores["false_boxes"]) == (220 / 257, 37)
    assert "IDF1            1.0000" in printed("evaluate", street, "--tracks", tmp_path / "gt.txt", "--until=20")
    day = printed("tracks", archive, "--format=mot", "--from=2026-03-02", "--until=2026-03-02")
    assert {line.split(",")[1] for line in day.splitlines()} == {"1", "2"}


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("count --line=west", "'west' is a region, not a line"),
        ("count --line=a=0,0,9,0,9,9", "so it is a region"),
        ("count --line=door", "no stored line 'door'"),
        ("count --region=a=60,0,60,59", "is a line"),
        ("count --region=a=10,0,60,59", "give it as --line"),
        ("count --line=a=0,500,90,500", "outside the frame"),
        ("count --interval=0", "give a longer one"),
        ("count --chart=chart.pdf", ".png"),
        ("tracks --format=mot", "one store"),
        ("tracks --ground=0,0=0,0;1,1=1,1;2,2=2,2;9,0=5,0", "cannot define a plane"),
    ],
)
def test_a_mistake_is_named(archive, capsys, words, told):
    with pytest.raises(SystemExit):
        main([words.split()[0], str(archive), *words.split()[1:]])
    assert told in capsys.readouterr().err


def test_a_stored_line_is_not_a_region(archive):
    with pytest.raises(tensorbg.TensorbgError, match="is a line, not a region"):
        tensorbg.open_results(archive).events({"=gate<b>": None})


def test_an_object_on_a_slanting_road_is_not_beside_it(tmp_path):
    y, x = np.mgrid[:128, :128]
    masks = np.array([(abs(x - y) < 6) & (abs(x + y - 2 * middle) < 30) for middle in range(14, 114, 2)])
    results = tensorbg.open_results(write_store(tmp_path / "s.zarr", masks))
    assert len(results.events()) == len(results.events(region={"verge": "3,0,128,0,128,125"})) == 1
    assert results.events(ignore={"road": "0,0,16,0,128,112,128,128,112,128,0,16"}).empty
    assert results.events(region={"yard": "16,0,128,0,128,112"}).empty


def test_a_selection_of_frames_counts_only_what_it_shows(tmp_path):
    ds = xr.open_zarr(write_store(tmp_path / "s.zarr", walking(400, *((first, 20, 2) for first in range(0, 400, 100)))))
    chosen = ds.isel(time=np.r_[0:80, 300:400]).tensorbg
    assert (chosen.counts(GATE)["count"].sum(), len(chosen.tracks())) == (2, 2)


@pytest.mark.parametrize("key", ["tracks/peak_area/c/0", "_tensorbg/receipts/blobs/0000000000"])
def test_verify_mends_what_can_be_worked_out_from_the_masks(tmp_path, key):
    store = write_store(tmp_path / "s.zarr", walking(100, (10, 20, 2)))
    before = xr.open_zarr(store / "tracks").load()
    (store / key).write_bytes(b"xx")
    main(["verify", str(store)])
    assert xr.open_zarr(store / "tracks").equals(before)
    assert len(tensorbg.open_results(store).events(all_motion=True)) == 1


def test_an_object_that_comes_just_before_midnight_has_an_objects_id(tmp_path):
    write_store(tmp_path / "2026-03-01.zarr", walking(100, (99, 20, 2)), [("2026-03-01T23:59:50", 100)])
    write_store(tmp_path / "2026-03-02.zarr", walking(100, (-1, 20, 2)), [("2026-03-02T00:00", 100)])
    results = tensorbg.open_results(tmp_path)
    assert results.tracks()["id"].tolist() == results.events().tracks[0] == ["20260302_1"]


def test_nothing_crosses_a_line_where_the_run_ignored_the_view(tmp_path):
    masks = walking(100, (10, 20, 2))
    masks[:, :40, 50:70] = False
    results = tensorbg.open_results(write_store(tmp_path / "s.zarr", masks, ignore={"window": "50,0 70,0 70,40 50,40"}))
    assert len(results.tracks()) == 1
    assert results.counts([GATE, "beyond=90,0,90,59"])["count"].tolist() == [0, 0, 1, 0]
