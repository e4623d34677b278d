"""A run as a Prefect flow. Its tasks are the stages; a Prefect task for each unit would cost 70 times a Dask one."""

import os
import re
import secrets
from collections.abc import Callable
from typing import Any, TypeVar

from tensorbg_flows.prefect.settings import API, NO_ANALYTICS, STARTUP_SECONDS

os.environ.update(NO_ANALYTICS | dict(os.environ))
if os.environ.get(API) == "":  # Prefect would send its events to that address
    del os.environ[API]

from prefect import flow, get_client, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_SERVER_API_AUTH_STRING,
    PREFECT_SERVER_EPHEMERAL_ENABLED,
    PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS,
    get_current_settings,
    temporary_settings,
)
from prefect.states import Failed, State

from tensorbg_core.errors import FAILED, TensorbgError
from tensorbg_flows.config.request import Request
from tensorbg_flows.run.execution import Outcome, Stage

T = TypeVar("T")
SHOWN_INPUTS = 100  # Prefect refuses parameters of more than 512 kB
_PASSWORD = f"tensorbg:{secrets.token_urlsafe(24)}"  # a temporary server lasts as long as the process


def run_as_flow(request: Request, name: str, work: Callable[[Stage], Outcome]) -> Outcome:
    """Use the configured Prefect API, or else a temporary server on loopback."""
    outcomes: list[Outcome] = []

    @flow(name="tensorbg-run", flow_run_name=_literal(name), persist_result=False)
    def tensorbg_run(inputs: list[str], store: str, settings: dict[str, Any]) -> Any:  # shown in Prefect's UI
        try:
            outcomes.append(work(_stage))
        except TensorbgError as error:
            return failed(error)
        create_markdown_artifact(as_markdown(str(outcomes[0])), description="Summary")
        return failed(TensorbgError(str(outcomes[0]))) if outcomes[0].status == FAILED else "done"

    check_api()
    server: dict[Any, Any] = {
        PREFECT_SERVER_EPHEMERAL_ENABLED: True,
        PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS: STARTUP_SECONDS,
    }
    if not get_current_settings().api.url:  # other users of the machine can reach a temporary server
        server |= dict.fromkeys((PREFECT_SERVER_API_AUTH_STRING, PREFECT_API_AUTH_STRING), _PASSWORD)
    with temporary_settings(server):
        try:
            tensorbg_run(
                request.inputs[:SHOWN_INPUTS],
                request.store,
                request.settings.record() | {"ignore": list(request.settings.ignore)},
            )
        except TensorbgError:
            if not outcomes:
                raise
    return outcomes[0]


def as_markdown(text: str) -> str:
    """As a block of code, so that the names of files stay text."""
    return "\n".join(f"    {line}" for line in text.splitlines())


def _stage(name: str, stage: Callable[[], T]) -> T:
    refusals: list[TensorbgError] = []

    @task(name=name, cache_policy=NO_CACHE, persist_result=False)
    def call() -> Any:
        try:
            return stage()
        except TensorbgError as error:
            refusals.append(error)
            return failed(error)

    outcome = call()
    if refusals:  # a task hands back the state that it returned, where a flow raises its error
        raise refusals[0]
    return outcome


def failed(error: TensorbgError) -> State[Any]:
    """Fail without the traceback that Prefect logs for an exception. The caller still gets the error raised."""
    return Failed(message=str(error), data=error)


def _literal(name: str) -> str:
    """Prefect fills in the braces of a name."""
    return name.replace("{", "{{").replace("}", "}}")


def check_api() -> None:
    if url := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                where = re.sub(r"//[^/\s]*@", "//", f"{url} ({error})")  # without a password
                raise TensorbgError(
                    f"cannot reach the Prefect API at {where}; start the server, or run with --no-prefect"
                )
