"""The three forms of `tensorbg nightly`. Prefect is slow to import, so only the forms that use it import it."""

from contextlib import nullcontext
from functools import partial

from tensorbg.cli.progress import showing_progress
from tensorbg_flows.nightly_config import NightlyConfig
from tensorbg_flows.prefect.server import own_server
from tensorbg_flows.prefect.settings import configured_api
from tensorbg_flows.run.nightly import camera_days, run_camera, run_cameras, worst_status


def run_once(config: NightlyConfig) -> int:
    with showing_progress() as progress:
        if configured_api():
            from tensorbg_flows import nightly_flow

            reports = nightly_flow.run_once(config)
        else:
            # Cameras that run side by side would fight over one bar.
            several = sum(camera.request.options.is_clustered for camera in config.cameras) > 1
            reports = run_cameras(config, partial(run_camera, progress=(lambda *_: None) if several else progress))
    print(*reports, sep="\n")
    return worst_status(reports)


def list_days(config: NightlyConfig) -> int:
    for day, camera in sorted(camera_days(config)):
        print(day, camera, sep="\t")
    return 0


def serve(config: NightlyConfig, port: int) -> int:
    config.check_schedule()
    with showing_progress(), nullcontext() if configured_api() else own_server(port):
        from tensorbg_flows import nightly_flow

        nightly_flow.serve(config)
    return 0
