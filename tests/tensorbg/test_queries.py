"""Events, activity, objects and heat, against whole-array NumPy on the masks."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import ndimage

import tensorbg
from stores import begin_store, blocks, write_store
from tensorbg.cli import main
from tensorbg.queries.reader import StoreReader
from tensorbg_core.regions import polygon_text, zone_mask
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.store import schema
from tensorbg_storage.store.update.replacement import locked

SHAPE = (45, 70)


def spans(events):
    return list(zip(events.start_frame, events.end_frame, strict=True))


@pytest.fixture(scope="module")
def blotches():
    field = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((700, *SHAPE)), (3, 3, 3))
    masks = field > 2.2 * field.std()
    masks[290:610] = False
    return masks


@pytest.fixture(scope="module", params=["summaries", "coarse", "dataset"])
def asked(request, blotches, tmp_path_factory):
    """The accessor, on each way to the masks."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "coarse":
            patch.setattr(schema, "HEAT_SIDE", 24)
            patch.setattr(schema, "MASK_BLOCK", (30, 40))
        store = write_store(tmp_path_factory.mktemp("q") / "s.zarr", blotches)
        ds = xr.open_zarr(store)
        yield (ds.load() if request.param == "dataset" else ds).tensorbg


@pytest.mark.parametrize("seed", range(4))
def test_events_in_any_polygon_are_exact(asked, blotches, seed):
    corners = np.random.default_rng(seed).uniform(-5, 70, (5, 2))
    inside = blotches & zone_mask("", polygon_text("", corners.ravel().tolist()), SHAPE)
    inside[:, :, 30:33] = False
    areas, options = inside.sum((1, 2)), {"ignore": "30,0,33,45", "threshold": 6, "min_area": 15, "max_area": 70}
    runs = [run for [run] in ndimage.find_objects(ndimage.label(areas >= 6)[0]) if 15 <= areas[run].max() <= 70]
    events = asked.events(corners, all_motion=True, merge=0, min_duration=0, **options)
    assert runs
    assert spans(events) == [(run.start, run.stop - 1) for run in runs]
    assert events.peak_frame.tolist() == [run.start + areas[run].argmax() for run in runs]
    assert events.peak_area.tolist() == [areas[run].max() for run in runs]
    for event in events.itertuples():
        labels, _ = ndimage.label(inside[event.peak_frame])
        boxed = np.zeros(SHAPE, bool)
        boxed[event.top : event.bottom, event.left : event.right] = True
        pieces, largest = np.bincount(labels.ravel())[1:], np.bincount(labels[~boxed])[1:].max(initial=0)
        assert largest < pieces.max() / 4  # The box leaves out nothing but specks.
        y, x = np.nonzero(inside[event.peak_frame] & boxed)
        assert (event.left, event.top, event.right, event.bottom) == (x.min(), y.min(), x.max() + 1, y.max() + 1)
    np.testing.assert_array_equal(asked.area(corners, ignore="30,0,33,45"), areas)
    activity = asked.activity("1h", corners, all_motion=True, merge=0, min_duration=0, **options)
    assert activity.iloc[0, 3:].tolist() == [70, pytest.approx(sum(r.stop - r.start for r in runs) / 10), len(runs)]


def test_objects_are_the_connected_pieces(asked, blotches):
    expected = []
    for frame, mask in enumerate(blotches):
        labels, _ = ndimage.label(mask)
        for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
            y, x = np.nonzero(labels == label)
            if x.min() < 40 and len(x) >= 3:
                expected.append((frame, len(x), columns.start, rows.start, columns.stop, rows.stop, x.mean(), y.mean()))
    np.testing.assert_allclose(asked.objects("0,0,40,45", min_area=3).iloc[:, 3:].astype(float), expected)


def test_the_heat_map_is_the_mean_mask(asked, blotches):
    for options, frames in ({}, blotches), ({"since": 3.3, "until": "1:05"}, blotches[33:650]):
        heat = asked.heatmap(**options)
        assert heat.chunks
        side = int(heat.x[1])
        means = xr.DataArray(frames.mean(0), dims=("y", "x")).coarsen(y=side, x=side, boundary="pad").mean()
        np.testing.assert_allclose(heat, means)


def test_summaries_are_plain_variables_and_spare_the_masks(tmp_path, monkeypatch):
    masks = blocks(900, (100, 400), (700, 750, 40, 5, 50, 15))
    ds, read = xr.open_zarr(write_store(tmp_path / "s.zarr", masks)), []
    np.testing.assert_array_equal(ds.foreground_count, ds.mask.coarsen(y=8, x=8, boundary="pad").sum())
    np.testing.assert_array_equal(ds.heat, ds.mask.coarsen(time=300).sum())
    masks_of = StoreReader.masks
    monkeypatch.setattr(StoreReader, "masks", lambda self, part, box: read.append(part) or masks_of(self, part, box))
    assert spans(ds.tensorbg.events([(0, 0), (35, 0), (30, 40), (0, 40)], all_motion=True)) == [(100, 400)]
    assert read == [range(100, 120)]  # for the box


def test_the_accessor_keeps_to_the_dataset_that_it_is_given(tmp_path):
    ds = xr.open_zarr(write_store(tmp_path / "s.zarr", blocks(400, (10, 50), (200, 350))))
    assert spans(ds.isel(time=slice(100, 300)).tensorbg.events()) == [(200, 299)]
    assert spans(ds.isel(time=slice(None, None, 2)).tensorbg.events()) == [(10, 50), (200, 350)]
    assert spans(ds.assign(mask=ds.mask & (ds.frame > 100)).tensorbg.events()) == [(200, 350)]
    assert ds.isel(time=20).tensorbg.objects().area.tolist() == [120]
    assert ds.isel(time=slice(0)).tensorbg.events().empty
    assert ds.tensorbg.region("2,3,7,9").sum() == 30
    with pytest.raises(tensorbg.TensorbgError, match="as a region"):
        ds.isel(x=slice(9)).tensorbg.events()
    with pytest.raises(tensorbg.TensorbgError, match=r"0\.mp4 is gone"):
        ds.tensorbg.frame(3)
    assert spans(ds.assign(mask=ds.mask.where(ds.x < 15), valid=ds.valid * 1.0).tensorbg.events()) == [
        (10, 50),
        (200, 350),
    ]
    assert spans(ds.isel(time=slice(10, None, 20)).tensorbg.events(merge="100000d")) == [(10, 350)]
    ds["mask"][:100] = False
    assert spans(ds.tensorbg.events()) == [(200, 350)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [(0, 0), (30, 60), (72, 80), (150, 160), (199, 199)]),
        ({"merge": "1.1s"}, [(0, 0), (30, 80), (150, 160), (199, 199)]),
        (
            {"merge": 0, "min_duration": 0, "max_area": 200},
            [(0, 0), (30, 40), (51, 60), (72, 80), (100, 100), (199, 199)],
        ),
        ({"min_duration": 1}, [(30, 60), (150, 160)]),
        ({"min_area": "10%"}, [(150, 160)]),
        ({"pad": 0.5, "since": 5.5, "until": 10}, [(25, 65), (67, 85)]),
        ({"pad": 60, "min_area": 500}, [(0, 199)]),
        ({"region": {"far": "45,0,60,40"}}, []),
    ],
)
def test_the_rules(tmp_path, options, expected):
    masks = blocks(200, (0, 0), (30, 40), (51, 60), (72, 80), (100, 100), (150, 160, 0, 0, 40, 30), (199, 199))
    masks[120:140, 3, 3:6] = True  # a speck
    ds = xr.open_zarr(write_store(tmp_path / "s.zarr", masks))
    assert spans(ds.tensorbg.events(all_motion=True, **options)) == expected


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Midnight in Berlin is 23:00 UTC. The gate is down for 5 s after it, and then has a damaged frame."""
    folder, options = tmp_path_factory.mktemp("archive"), {"timezone": "Europe/Berlin"}
    first = [("2026-03-01T22:58:00", 600), ("2026-03-01T22:59:00.5", 595)]
    write_store(folder / "gate/2026-03-01.zarr", blocks(1195, (590, 610), (1194, 1194)), first, **options)
    second = [("2026-03-01T23:00:00", 100), ("2026-03-01T23:00:15", 100)]
    write_store(
        folder / "gate/2026-03-02.zarr", blocks(200, (0, 0), (90, 150)), second, np.arange(200) != 120, **options
    )
    files, door = [("2026-03-02T01:30:00", 100)], {"=door<b>": "0,0 30,0 30,40 0,40"}
    write_store(folder / "+yard_2026-03-02.zarr", blocks(100, (10, 19)), files, regions=door, **options)
    return folder


def test_events_cross_files_and_midnight_but_not_gaps(archive):
    events = tensorbg.open_results(archive, "gate").events(all_motion=True, merge=10)
    assert spans(events) == [(590, 610), (1194, 99), (100, 150)]
    assert events.id.tolist() == [f"gate_20260301T{time}Z" for time in ("225859.000", "225959.900", "230015.000")]
    assert events.start_time[1] == pd.Timestamp("2026-03-01 23:59:59.9", tz="Europe/Berlin")
    assert events.loc[1, ["source", "source_frame", "source_seconds"]].tolist() == ["/recordings/1.mp4", 594, 59.4]
    assert (events.store[1][-7:], events.end_store[1][-7:]) == ("01.zarr", "02.zarr")
    assert spans(tensorbg.open_results(archive / "gate").events(all_motion=True)) == [
        (590, 610),
        (1194, 0),
        (90, 99),
        (100, 150),
    ]
    for since in "2026-03-02", "2026/03/02 00:00:01", "20260302", "2026-03-01T23:00Z", np.datetime64("2026-03-01T23"):
        assert (
            tensorbg.open_results(archive / "gate/{date}.zarr", since=since)
            .events(all_motion=True, merge=10)
            .id.tolist()
            == events.id[1:].tolist()
        )
    assert len(tensorbg.open_results(archive, until="2026-03-01").events(all_motion=True, merge=10)) == 2
    assert (
        len(tensorbg.open_results(archive, "gate", "2026-03-02 00:00:12 UTC+1", "2026/03").events(all_motion=True)) == 1
    )


def test_times_that_cannot_be_put_together_are_refused(archive, tmp_path):
    days = [xr.open_zarr(path) for path in sorted(archive.glob("gate/*"))]
    with pytest.raises(tensorbg.TensorbgError, match="open_results"):
        xr.concat(
            [days[0].isel(time=slice(50)), days[1].isel(time=slice(60, 90))],
            "time",
            data_vars="minimal",
            compat="override",
            coords="minimal",
            join="outer",
        ).tensorbg.events()
    for name, zone in ("a/2026-03-01", None), ("a/2026-03-02", "UTC"), ("b/2026-03-02", "Asia/Tokyo"):
        write_store(tmp_path / f"{name}.zarr", blocks(5), [(name[2:], 5)], timezone=zone)
    with pytest.raises(tensorbg.TensorbgError, match="a has UTC, b has Asia/Tokyo"):
        tensorbg.open_results(tmp_path)
    with pytest.raises(tensorbg.TensorbgError, match="only one of"):
        tensorbg.open_results(tmp_path, "a").events()
    (tmp_path / "a/2026-03-02.zarr/zarr.json").write_text("")
    assert tensorbg.open_results(tmp_path, "b").events().empty


def test_no_events_comes_with_a_warning_where_nothing_was_seen(archive, tmp_path, caplog):
    assert tensorbg.open_results(archive, "gate", until="2020-01").events().empty
    assert caplog.messages == ["Camera gate observed nothing in this time range"]
    with locked(folder := folder_at(tmp_path / "s.zarr")):
        begin_store(folder, SHAPE, [(None, 9)])
    assert tensorbg.open_results(tmp_path).events().empty
    assert "is unfinished: only 0 of its 9 frames" in caplog.text


def test_nothing_moved_is_not_camera_down(archive):
    table = tensorbg.open_results(archive).activity("1h", all_motion=True).set_index(["camera", "time"])
    nan = np.nan
    np.testing.assert_array_equal(
        table.loc["gate"].iloc[:, 1:], [[120, 2.7, 2], [19.9, 6.1, 2], [0, nan, nan], [0, nan, nan]]
    )
    np.testing.assert_array_equal(table.loc["+yard"].iloc[:, 1:], [[0, nan, nan]] * 3 + [[10, 1, 1]])
    quiet = tensorbg.open_results(archive, "gate", "2026-03-01 23:58", "2026-03-01 23:58:30").activity("1d")
    assert quiet.iloc[0, 2:].tolist() == [pd.Timestamp("2026-03-01", tz="Europe/Berlin"), 30, 0, 0]


@pytest.mark.parametrize(("day", "hours"), [("2026-03-29", 23), ("2026-10-25", 25)])
def test_intervals_follow_the_clock_of_the_zone(archive, day, hours):
    results = tensorbg.open_results(archive, "gate", day, day)
    assert (len(results.activity("1h")), len(results.activity("day")), len(results.activity("6h"))) == (hours, 1, 4)


def test_the_formats_agree_and_names_stay_text(archive, capsys):
    def printed(*words):
        main([words[0], str(archive), *words[1:]])
        return capsys.readouterr().out

    rows, cells = (
        json.loads(printed("events", "--format=json")),
        list(csv.DictReader(io.StringIO(printed("events", "--format=csv")))),
    )
    assert (
        [row["id"] for row in rows]
        == [row["id"] for row in cells]
        == [line.split()[0] for line in printed("events").splitlines()[1:]]
    )
    assert (rows[-1]["region"], cells[-1]["region"], cells[-1]["camera"]) == ("=door<b>", "'=door<b>", "'+yard")
    assert (rows[-1]["start_time"], rows[-1]["start_frame"]) == ("2026-03-02T02:30:01.000+01:00", 10)
    assert printed("events", "--format=json", "--min-area=50%", "--region=all") == "[]\n"
    assert json.loads(printed("activity", "--format=json"))[0]["events"] is None
    assert "NaN" in printed("activity", "--camera=gate", "--from=2026-03-01", "--interval=30min")


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("--camera=gat", "use one of +yard, gate"),
        ("--region=dor", "no stored region 'dor'"),
        ("--region=a=900,900,950,950", "holds no pixel"),
        ("--from=01/02/2026", "write it like 2026-03-01"),
        ("--from=2026-03-02 --until=2026-03-01", "is not after"),
        ("--min-area=0.02", "write 2%"),
        ("--merge=soon", "such as 0.5s"),
        ("--merge=1,5s", "such as 0.5s"),
        ("--min-duration=1M", "such as 0.5s"),
        ("--threshold=1e999", "number of pixels"),
        ("--min-area=500 --max-area=100", "is more than"),
        ("--ignore=0,0,60,40", "is ignored"),
    ],
)
def test_a_mistake_is_named(archive, capsys, words, told):
    with pytest.raises(SystemExit):
        main(["events", str(archive), *words.split()])
    assert told in capsys.readouterr().err
