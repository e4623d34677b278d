"""One pass through every library that we depend on, which `.ci/lowest` repeats with their lowest versions."""

import uuid

from runs import open_plainly
from servers import BUCKET
from tensorbg.cli import main


def test_footage_in_a_bucket_becomes_a_store_that_every_kind_of_command_reads(s3, short_clip, tmp_path, capsys):
    key = uuid.uuid4().hex
    source, store = s3.put(f"{key}/clip.mp4", short_clip.read_bytes()), f"s3://{BUCKET}/{key}/s.zarr"
    main(["run", source, "-o", store, "--method=pca"])  # the method that compiles fastest
    assert open_plainly(store).mask.any()
    for command in "info", "verify", "events":
        main([command, store])
    assert source in capsys.readouterr().out
    main(["report", store, "-o", str(tmp_path / "report.html")])
    main(["render", store, "-o", str(tmp_path / "masks.mp4")])
    assert all((tmp_path / name).stat().st_size for name in ("report.html", "masks.mp4"))
