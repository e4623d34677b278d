import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_prefect(tmp_path_factory):
    """Keep the tests, and the commands that they start, away from the Prefect server and profile of the user."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PREFECT_")]:
            patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PREFECT_API_URL", "")
        patch.setenv("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
        patch.setenv("DO_NOT_TRACK", "1")
        yield


@pytest.fixture(scope="session", autouse=True)
def private_s3():
    """Keep them away from the user's S3 account too, and from a cloud's metadata service."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG":
            patch.setenv(name, os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield patch


@pytest.fixture(scope="session")
def s3(private_s3, tmp_path_factory):
    from servers import S3

    with S3(tmp_path_factory.mktemp("s3")) as server:
        for name, value in server.environment.items():
            private_s3.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """A lossless video of three shards, the last of them short. Tests must not change it."""
    from clips import write_video
    from runs import restless_scene

    return write_video(
        tmp_path_factory.mktemp("clip") / "clip.mp4",
        restless_scene(650),
        codec="libx264rgb",
        pix_fmt="rgb24",
        g=50,
        qp=0,
    )


@pytest.fixture(scope="session")
def short_clip(tmp_path_factory):
    from clips import write_video
    from runs import restless_scene

    return write_video(tmp_path_factory.mktemp("clip") / "short.mp4", restless_scene(40), crf=12)


@pytest.fixture(scope="session")
def reference(clip, tmp_path_factory):
    """The values that one whole-frame worker stores for `clip`, by method."""
    from functools import cache

    import tensorbg
    from runs import settings_for, stored_values

    @cache
    def values(method=None):
        store = tmp_path_factory.mktemp("reference") / "whole.zarr"
        tensorbg.run(clip, store, tile=1000, workers=1, **settings_for(method))
        return stored_values(store)

    return values
