"""`events` straight from footage."""

import tempfile

import pytest

from archives import FRAMES, record
from runs import QUICK
from tensorbg.cli import main
from tensorbg_flows.run import stages

FLAGS = "--format=csv", "--all-motion"
METHOD = f"--set=method={QUICK}"


@pytest.fixture
def video(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    return record(tmp_path / "gate", 0, FRAMES[:40], name="gate.mkv")


def output_of(capsys, *arguments):
    main(list(map(str, arguments)))
    return capsys.readouterr().out


def test_footage_gives_the_events_of_its_store_and_leaves_none_unless_asked(video, tmp_path, capsys):
    flags = *FLAGS, "--region=left=0,0,16,24", "--ignore=top=0,0,32,4"
    output_of(capsys, "run", video, "-o", "two-steps/gate.zarr", METHOD)
    expected = output_of(capsys, "events", "two-steps/gate.zarr", *flags)
    assert expected.count("\n") > 1
    storeless = expected.replace(str(tmp_path / "two-steps/gate.zarr"), "")
    assert output_of(capsys, "events", video, METHOD, *flags) == storeless
    assert output_of(capsys, "events", video.parent, METHOD, *flags) == storeless
    assert not list(tmp_path.glob("temporary/tensorbg-*"))
    expected = expected.replace("two-steps", "kept")
    assert output_of(capsys, "events", video, "-o", "kept/gate.zarr", METHOD, *flags) == expected
    assert output_of(capsys, "events", "kept/gate.zarr", *flags) == expected


def test_a_broken_file_among_the_footage_makes_the_answer_partial(video, capsys):
    (broken := video.with_name("gate2.mkv")).write_bytes(b"no video" * 100)
    with pytest.raises(SystemExit, match="3"):
        main(["events", str(video), str(broken), METHOD, *FLAGS])
    out, errors = capsys.readouterr()
    assert out.count("\n") > 1
    assert "gate2.mkv" in errors


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["-o", "events.csv"], "--format csv"),
        (["--min-duration", "long"], "long"),
        (["--region", "door"], "door"),
        (["--region", "far=500,500,600,600"], "far"),
        (["--label", "person"], "no labels yet"),
    ],
)
def test_a_mistake_is_told_before_any_frame_is_computed(video, monkeypatch, capsys, flags, told):
    monkeypatch.setattr(stages, "compute", None)
    with pytest.raises(SystemExit, match="1"):
        main(["events", str(video), *flags])
    assert told in capsys.readouterr().err
