"""Saving drawings into files as people write them."""

import tomllib

import pytest

import tensorbg
from tensorbg import TensorbgError
from tensorbg.cli import main
from tensorbg.viewer.drawing_file import DrawingFile
from tensorbg.viewer.requests import Edit
from tensorbg_flows.nightly_drawings import camera_drawings
from viewing import ask

DOOR, NEW, LINE = "0,0 9,0 9,9 0,9", "1,2 30,2 30,40 @120x60", "60,0 60,60 @120x60"
NIGHTLY = """\
# Our cameras
timezone = "UTC"  # for now

[ignore]
clock = [0, 0, 20, 3]

[cameras.gate]
sources = 'a'
output = 'results/gate'

# The yard is new.
[cameras."the yard"]
sources = 'b'
output = 'results/yard'"""


def added(name="new", kind="regions", text=NEW):
    return Edit(kind=kind, name=name, before=None, after=text)


@pytest.mark.parametrize(
    "drawn",
    [
        "[regions]\ndoor = [0, 0, 9, 9]\n# last\n",
        "[Watch]\n'door' = [[0, 0], [9, 0], [9, 9], [0, 9]]",
        "regions = { door = '0,0,9,9' }\n",
        "regions.door = '0,0,9,9'\nscale = 0.5\n",
        "region = ['door=0,0,9,9']\n",
        "region = 'door=0,0,9,9'\n",
    ],
)
def test_every_way_of_writing_regions_can_be_added_to_changed_and_removed_from(tmp_path, drawn):
    (path := tmp_path / "c.toml").write_text(f"# mine\nsensitivity = 1.50  # tuned\n{drawn}")
    file = DrawingFile(path)
    file.save([added(), added("Tür 1"), added("stop", "lines", LINE)])
    assert file.applying() == {
        "regions": {"door": DOOR, "new": NEW, "Tür 1": NEW},
        "ignore": {},
        "lines": {"stop": LINE},
    }
    file.save([Edit(kind="regions", name="door", before=DOOR, after=NEW)])
    file.save([Edit(kind="regions", name="new", before=NEW, after=None)])
    assert file.applying()["regions"] == {"door": NEW, "Tür 1": NEW}
    assert path.read_text("utf-8").startswith("# mine\nsensitivity = 1.50  # tuned\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_nightly_file_keeps_its_bytes_its_permissions_and_its_link(tmp_path, encoding):
    (real := tmp_path / "real.toml").write_bytes(before := NIGHTLY.replace("\n", "\r\n").encode(encoding))
    real.chmod(0o600)
    (path := tmp_path / "night.toml").symlink_to(real)
    for camera, edit in ("gate", added()), ("the yard", added("tree", "ignore")), ("gate", added("more")):
        DrawingFile(path, camera).save([edit])
    assert real.read_bytes().startswith(before)
    assert "\n" not in real.read_bytes().decode(encoding).replace("\r\n", "")
    assert real.stat().st_mode & 0o777 == 0o600
    assert camera_drawings(path, "gate")["regions"] == {"new": NEW, "more": NEW}
    assert list(camera_drawings(path, "the yard")["ignore"]) == ["clock", "tree"]
    DrawingFile(path, "gate").save([Edit(kind="regions", name="new", before=NEW, after=None)])
    assert camera_drawings(path, "gate")["regions"] == {"more": NEW}


def test_a_camera_in_an_inline_table_gets_its_drawings_there(tmp_path):
    (path := tmp_path / "night.toml").write_text("[cameras]\ngate = { sources = 'a', output = 'b' }\n")
    DrawingFile(path, "gate").save([added()])
    assert tomllib.loads(path.read_text())["cameras"]["gate"] == {
        "sources": "a",
        "output": "b",
        "regions": {"new": NEW},
    }


@pytest.mark.parametrize(
    ("text", "edit", "message"),
    [
        ("[regions]\nnew = [0, 0, 9, 9]", added(), "was changed in"),
        ("[regions\n", added(), "not valid TOML"),
        ("regions = ['0,0,9,9', '1,1,5,5']", Edit(kind="regions", name="region1", before=DOOR, after=None), "safely"),
        *(("", added(name), "could not use the name") for name in ("all", "a=b", "1,2", "a.png", "a\nb", "")),
        ("", added("stop", "lines", "1,1 1,1"), "two different ends"),
    ],
)
def test_a_file_is_left_alone_if_saving_could_lose_something(tmp_path, text, edit, message):
    (path := tmp_path / "c.toml").write_text(text)
    with pytest.raises(TensorbgError, match=message):
        DrawingFile(path).save([added("fine", "ignore"), edit])
    assert path.read_text() == text


def test_what_is_saved_in_either_file_serves_the_commands_and_the_nights(days, tmp_path, capsys):
    (night := tmp_path / "night.toml").write_text(NIGHTLY)
    for config, name in (None, "own"), (night, "nightly"):
        with tensorbg.view(days, config=config, browser=False) as viewer:
            saved = ask(viewer, "save", edits=[added(name, "lines", LINE).model_dump()])
    assert [(each["name"], each["origin"]) for each in saved["drawings"]] == [("clock", "shared"), ("nightly", "own")]
    night.write_text(
        night.read_text().replace("sources = 'a'", "sources = 'a'\ndrawings = 'results/gate/gate.drawings.toml'")
    )
    assert camera_drawings(night, "gate")["lines"] == {"own": LINE, "nightly": LINE}
    main(["count", str(days), "--from=2026-03-04", *saved["option"].split(), "--format=csv"])
    assert "nightly,rightward,4" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        main(["count", str(days), f"--config={night}"])
    assert "night.toml:gate" in capsys.readouterr().err


def test_nothing_is_saved_that_would_stop_a_night_or_its_messages(days, tmp_path):
    gate = "sources = 'a'\nregions.door = [0, 0, 9, 9]\nnotify = {to = '$GUARD', region = 'door'}"
    (night := tmp_path / "night.toml").write_text(text := NIGHTLY.replace("sources = 'a'", gate))
    with tensorbg.view(days, config=night, browser=False) as viewer:
        for edit, message in (
            (added(text="10,10 50,10 90,10 @120x60"), "'new' holds no pixel"),
            (added(kind="lines", text="0,5 0,55 @120x60"), "'new' is outside the frame"),
            (added(kind="ignore", text="0,0,20,20"), "all of region 'door' would be ignored"),
            (Edit(kind="regions", name="door", before=DOOR, after=None), "messages about the region 'door'"),
        ):
            assert message in ask(viewer, "save", edits=[edit.model_dump()])["error"]
    assert night.read_text() == text
