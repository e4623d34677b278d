import numpy as np
import pytest

from tensorbg import TensorbgError
from tensorbg.evaluation.mot_files import read_mot
from tensorbg.evaluation.track_scores import Boxes, score_tracks

PLAIN = "1,7,10.5,20,4,8,1,-1,-1,-1\n2,7,12,20,4,8,1,-1,-1,-1\n2,8,0,0,5,5,0,-1,-1,-1\n"


def boxes(*rows):
    """Each row is a frame, an id and the left edge of a box of 10 by 10."""
    frames, ids, lefts = np.array(rows, int).reshape(-1, 3).T
    return Boxes(frames, ids, np.column_stack([lefts, 0 * lefts, lefts + 10, 0 * lefts + 10]).astype(float))


def test_scores_of_a_case_worked_by_hand():
    truth = boxes(*((n, 1, 0) for n in range(10)), *((n, 2, 50) for n in range(10)))
    # The first is followed under two ids. The second is met twice by a box that overlaps it by 7/13, then by 6/14.
    found = boxes(*((n, 1 + (n >= 6), 0) for n in range(10)), (0, 3, 53), (1, 3, 53), (2, 3, 54))
    scores = score_tracks(truth, found)
    assert (scores["idf1"], scores["idp"], scores["idr"]) == (16 / 33, 8 / 13, 8 / 20)
    assert (scores["id_switches"], scores["false_boxes"], scores["missed_boxes"], scores["mota"]) == (1, 1, 8, 0.5)
    assert scores["motp"] == pytest.approx((10 + 14 / 13) / 12)
    assert (scores["mostly_tracked"], scores["mostly_lost"]) == (1, 0)


def test_a_partner_is_kept_while_it_overlaps_and_no_tracks_score_nothing():
    truth = boxes((0, 1, 0), (1, 1, 0))
    assert score_tracks(truth, boxes((0, 5, 2), (1, 5, 2), (1, 6, 0)))["id_switches"] == 0
    scores = score_tracks(truth, boxes())
    assert (scores["idf1"], scores["precision"]) == (0, None)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeffframe;id;bb_left;bb_top;bb_width;bb_height;conf;x;y;z\r\n" + PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "  ") + "\n\n",
        "Track ID,Frame,w,h,x,y\n7,1,4,8,10.5,20\n7.0,2,4,8,12,20",
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "gt.txt").write_text(content, "utf-8")
    frames, ids, edges = read_mot(tmp_path / "gt.txt")
    assert (frames.tolist(), ids.tolist(), edges.tolist()) == ([1, 2], [7, 7], [[10.5, 20, 14.5, 28], [12, 20, 16, 28]])


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("", "no row"),
        (PLAIN + "3,7,1,1\n", "line 4.*too few"),
        (PLAIN + "2,7,1,1,2,2\n", "line 4 gives an id a second box"),
        ("0,7,1,1,2,2\n", "first frame is 1"),
        ("1,-1,1,1,2,2\n", "detections"),
        ("frame,id,x1,y1,x2,y2\n1,1,1,1,2,2\n", "no column width"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, content, told):
    (tmp_path / "gt.txt").write_text(content)
    with pytest.raises(TensorbgError, match=told):
        read_mot(tmp_path / "gt.txt")
