"""Lines and ground points, as people give them."""

import cv2
import numpy as np
import pytest

from tensorbg import TensorbgError
from tensorbg_core.ground import GroundPlane
from tensorbg_core.regions import line_ends
from tensorbg_flows.nightly_config import read_nightly
from tensorbg_storage.regions import read_ground, read_lines

SHAPE = (48, 64)
ROWS = [[20, 10, 0, 30.5], [40, 10, 7, 30.5], [60, 45, 7, 0], [5, 45, 0, 0]]
TEXT = "20,10=0,30.5 40,10=7,30.5 60,45=7,0 5,45=0,0"
CSV = "".join(",".join(map(str, row)) + "\n" for row in ROWS)


@pytest.mark.parametrize("given", ["30,40,10,4", "a=(30, 40), (10, 4)", {"a": [(30, 40), (10, 4)]}, "15,20,5,2@32x24"])
def test_spellings_of_one_line(given):
    [(name, text)] = read_lines(given).items()
    assert line_ends(name, text, SHAPE).tolist() == [[30, 40], [10, 4]]


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ("a=0,0,9,0,9,9", "it is a region"),
        ("a=gate.png", "it is a region"),
        ("a=5,5,5,5", "two different ends"),
        ("a=5,5,5", "two different ends"),
        ("a=0.5,0,0.5,1", "fractions"),
        ("a=0,55,60,55", "outside the frame"),
        ("a=0,5,60,5@64x36", "other proportions"),
        ({"a": 5}, "give its two ends"),
    ],
)
def test_a_wrong_line_is_named(given, told):
    with pytest.raises(TensorbgError, match=told):
        line_ends("a", read_lines(given)["a"], SHAPE)


@pytest.mark.parametrize(
    "given",
    [TEXT, TEXT.split(), TEXT.replace(" ", "; "), ROWS, np.array(ROWS), {(x, y): (u, v) for x, y, u, v in ROWS}],
)
def test_spellings_of_ground_points(given):
    assert read_ground(given) == TEXT


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CSV, "utf-8"),
        ("Survey of 2026\n\nx;y;X;Y\n" + CSV.replace(",", ";").replace(".", ","), "utf-8-sig"),
        (
            "name\tx\ty\teast\tnorth\r\n"
            + "".join(f"kerb {row}\r\n" for row in CSV.split()).replace(",", "\t").replace("kerb ", "kerb\t"),
            "utf-16",
        ),
        ("# pixel = metres\n" + TEXT.replace(" ", "\n"), "utf-8"),
        ("".join(f"{n}  {row.replace(',', '  ')}\n" for n, row in enumerate(CSV.split())), "utf-8"),
    ],
)
def test_files_of_ground_points(tmp_path, content, encoding):
    (tmp_path / "points.csv").write_bytes(content.encode(encoding))
    assert read_ground("points.csv", tmp_path) == TEXT


@pytest.mark.parametrize(
    ("given", "told"),
    [
        (ROWS[:3], "at least four"),
        ("1,2,3", "four numbers for each"),
        ([*ROWS[:3], ROWS[0]], "on one line or at one spot"),
        ([*ROWS[:3], [30, 10, 0, 0]], "one spot in the picture"),
        ([*ROWS[:3], [5, 45, 7, 10]], "one spot on the ground"),
        ([[n, 5, n, n * n] for n in range(5)] + [[9, 30, 8, 1]], "in the picture"),
        ([*ROWS[:2], [60, 45, 0, 0], [5, 45, 7, 0]], "horizon"),
        ([*ROWS, [30, 40, 3, 25]], "one plane|horizon"),
        ([[x, y, 52 + u / 1e5, 13 + v / 1e5] for x, y, u, v in ROWS], "degrees"),
        ([[x + 10, y, u, v] for x, y, u, v in ROWS], "outside the frame"),
        ("none.csv", "cannot read"),
    ],
)
def test_points_that_define_no_plane_are_refused(given, told):
    with pytest.raises(TensorbgError, match=told):
        GroundPlane.from_text(read_ground(given), SHAPE)


def test_the_plane_is_that_of_opencv_and_ends_at_the_horizon():
    pairs, pixels = np.float32(ROWS), np.random.default_rng(0).uniform(5, 45, (20, 2))
    expected = cv2.perspectiveTransform(
        pixels[None], cv2.getPerspectiveTransform(pairs[:, :2].copy(), pairs[:, 2:].copy())
    )[0]
    plane = GroundPlane.from_text(f"{TEXT} @64x48", (96, 128))
    np.testing.assert_allclose(plane.metres(2 * pixels), expected, atol=1e-6)
    assert np.isnan(plane.metres(np.array([[60.0, -50.0]]))).all()


def test_a_nightly_file_gives_each_camera_its_lines_and_ground(tmp_path):
    (tmp_path / "points.csv").write_text(CSV)
    (tmp_path / "night.toml").write_text(
        "[lines]\nroad = [0, 20, 64, 20]\n"
        "[cameras.a]\nsources = 'a'\noutput = 'out/a'\nground = 'points.csv'\n[cameras.a.lines]\ndoor = '9,0,9,9'\n"
        f"[cameras.b]\nsources = 'b'\noutput = 'out/b'\nground = {ROWS}\n"
    )
    a, b = (camera.request.options for camera in read_nightly(tmp_path / "night.toml").cameras)
    assert (a.lines, b.lines) == ({"road": "0,20 64,20", "door": "9,0 9,9"}, {"road": "0,20 64,20"})
    assert a.ground == b.ground == TEXT
