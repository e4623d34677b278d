"""A real run on a drawn road in perspective: speeds, pictures and the report."""

import json
import re
import shlex
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import tensorbg
from archives import RATE, record
from tensorbg.cli import main

SHAPE = (180, 240)
PIXELS = np.float32([(90, 40), (150, 40), (220, 170), (20, 170)])
METRES = np.float32([(0, 30), (8, 30), (8, 0), (0, 0)])
CARS = [(10, (5.5, 29), (0, -8)), (80, (2.5, 1), (0, 5))]  # the first frame, the place there, and metres a second
COLOUR = (240, 200, 60)


def scene():
    """Each car is an upright box of 1.6 by 1.3 metres, which stands on its place."""
    random, view = np.random.default_rng(0), cv2.getPerspectiveTransform(METRES, PIXELS)
    frames = (random.integers(70, 110, (1, *SHAPE, 3)) + random.integers(-2, 3, (150, *SHAPE, 3))).astype(np.uint8)
    for first, start, velocity in CARS:
        for frame in range(first, len(frames)):
            x, y = np.add(start, np.multiply(velocity, (frame - first) / RATE))
            if 0 < y < 30:
                (left, bottom), (right, _) = cv2.perspectiveTransform(np.array([[(x - 0.8, y), (x + 0.8, y)]]), view)[0]
                top = bottom - (right - left) * 1.3 / 1.6
                frames[frame, round(top) : round(bottom), round(left) : round(right)] = COLOUR
    return frames


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    folder = tmp_path_factory.mktemp("road")
    points = [f"--ground={x:g},{y:g}={u:g},{v:g}" for (x, y), (u, v) in zip(PIXELS, METRES, strict=True)]
    video = record(folder, 0, scene(), "road.mkv")
    main(["run", str(video), "-o", str(folder / "road.zarr"), "--line=<b>stop=20,100,220,100", *points])
    return folder / "road.zarr"


def test_speeds_are_within_five_per_cent(road):
    tracks = tensorbg.open_results(road).tracks()
    np.testing.assert_allclose(tracks.speed_kmh, [28.8, 18], rtol=0.05)
    np.testing.assert_allclose(tracks.distance_m, [28.8, 28.5], rtol=0.05)


def test_a_later_run_keeps_the_lines_and_the_ground(road):
    ds = tensorbg.run(road.with_name("road.mkv"), road)
    assert ds.tensorbg.counts()[["direction", "count"]].values.tolist() == [["downward", 1], ["upward", 1]]
    assert "speed_kmh" in ds.tensorbg.tracks()


def test_crops_show_each_object_and_nothing_that_is_ignored(road, tmp_path, capsys):
    def shares(*options):
        main(["tracks", str(road), "--format=json", "--crops", str(tmp_path), *options])
        assert len(json.loads(capsys.readouterr().out)) == 2
        pictures = [np.asarray(Image.open(tmp_path / f"road_{id}.png")) for id in (1, 2)]
        return [(picture == COLOUR).all(axis=2).mean() for picture in pictures]

    assert min(shares()) > 0.4
    assert shares("--ignore=0,100,240,180") == [0, 0]
    Image.new("RGB", (4, 4), COLOUR).save(tmp_path / "road_1.png")
    assert shares()[0] == 1  # The user's own file is kept.


def test_render_draws_ids_and_trails_only_where_objects_are(road, tmp_path):
    def frames(*options):
        main(["render", str(road), "-o", str(tmp_path / "out.mp4"), "--until=4", *options])
        with av.open(tmp_path / "out.mp4") as video:
            return np.array([frame.to_ndarray(format="gray") for frame in video.decode()], int)

    changed = np.abs(frames("--tracks") - frames()) > 40
    assert not changed[:10].any()
    rows = np.flatnonzero(changed[38].any(axis=1))
    assert rows.min() < 45 and 85 < rows.max() < 115  # from where the car came to where it is


def test_the_report_has_paths_and_counts(road, tmp_path):
    main(["report", str(road), "-o", str(tmp_path / "report.html")])
    page = (tmp_path / "report.html").read_text()
    series = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])["counts"]["series"]
    assert {each["title"]: sum(each["counts"]) for each in series} == {"<b>stop, downward": 1, "<b>stop, upward": 1}
    assert re.findall(r'<path class="([a-z]+ward)"', page) == ["downward", "upward"]
    assert "<b>stop" not in page


def test_the_code_of_the_page_on_counting(road, monkeypatch):
    monkeypatch.chdir(road.parent)
    page, names = (Path(__file__).parents[3] / "docs/counting.md").read_text("utf-8"), {}
    for kind, code in re.findall(r"```(python|sh)\n(.*?)```", page, re.DOTALL):
        if kind == "python":
            exec(code, names)
        for line in code.splitlines() if kind == "sh" else ():
            main(shlex.split(line)[1:])
    assert names["speeds"].round(-1).to_dict() == {"downward": 30, "upward": 20}
    assert names["turns"]["count"].tolist() == [1, 1]
