"""Running work as a Prefect flow with tasks, in such a way that Prefect can neither fail the work nor hold it up.

Prefect's engine runs each flow and task on a thread of its own, while the work stays on the calling thread. A task is
a whole stage, because a Prefect task costs 70 times as much as a Dask one.
"""

import logging
import math
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import Context, copy_context
from functools import partial
from inspect import Parameter, Signature
from typing import Any, Protocol, TypeVar

from tensorbg_core.errors import FAILED, TensorbgError
from tensorbg_flows.config.request import Request
from tensorbg_flows.prefect.settings import STARTUP_SECONDS, load_settings

load_settings()

from prefect import flow, get_client, task
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.exceptions import PrefectSignal
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_SERVER_API_AUTH_STRING,
    PREFECT_SERVER_EPHEMERAL_ENABLED,
    PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS,
    get_current_settings,
    temporary_settings,
)
from prefect.states import Completed, Crashed, Failed, State

log = logging.getLogger("tensorbg")

WAIT_SECONDS = 10.0  # the longest that the work waits for Prefect to record a start or an end
SEND_SECONDS = 5.0  # between updates of the artifacts
SILENT_SECONDS = 30.0  # without an answer, after which the API counts as down
SHOWN_INPUTS = 100  # Prefect refuses parameters of more than 512 kB.
_PASSWORD = f"tensorbg:{secrets.token_urlsafe(24)}"  # One is enough: a temporary server lasts as long as the process.


class HasStatus(Protocol):
    """A result with an exit status. Its `str` is a summary for people."""

    @property
    def status(self) -> int: ...


T = TypeVar("T")
WithStatus = TypeVar("WithStatus", bound=HasStatus)


class Reporter:
    """Shows tasks and artifacts in the current flow run. Artifacts are sent from a thread, and wait out an outage."""

    def __init__(self) -> None:
        self._unsent: dict[object, Callable[[], object]] = {}
        self._last_answer = time.monotonic() if FlowRunContext.get() else -math.inf

    def task(self, name: str, work: Callable[[], T], failure: Callable[[T], str | None] = lambda _: None) -> T:
        """Call `work` as a task. `failure` gives the message of a result that should fail the task."""
        if time.monotonic() - self._last_answer > SILENT_SECONDS:
            return work()  # Prefect would queue the task's events, and retry each of them before the process exits.

        def run_task(final_state: Callable[[], State[Any]]) -> None:
            task(name=name, cache_policy=NO_CACHE, persist_result=False)(final_state)(return_state=True)

        return _track(run_task, work, failure, WAIT_SECONDS)

    def summary(self, title: str, text: str) -> None:
        """Show a text as an artifact."""
        self._queue(object(), partial(create_markdown_artifact, _as_code(text), description=_as_code(title)))

    def progress_bar(self, title: str) -> Callable[[float, int], None]:
        """Return a function that moves a new progress bar, given the amount done and the total."""
        artifact: Any = None

        def send(percent: float) -> None:
            nonlocal artifact
            if artifact is None:
                artifact = create_progress_artifact(percent, description=_as_code(title))
            else:
                update_progress_artifact(artifact, percent)

        return lambda done, total: self._queue(send, partial(send, 100 * done / total))

    def _queue(self, key: object, send: Callable[[], object]) -> None:
        """Replace any unsent update with this key. The context tells Prefect which task the update belongs to."""
        self._unsent[key] = partial(copy_context().run, send)

    def _keep_sending(self, finished: threading.Event) -> None:
        while not finished.wait(SEND_SECONDS):
            self._send_all()
        self._send_all()

    def _send_all(self) -> None:
        try:
            check_api()
            for key in list(self._unsent):
                send = self._unsent.pop(key)
                try:
                    send()
                except Exception:
                    self._unsent.setdefault(key, send)
                    raise
            self._last_answer = time.monotonic()
        except Exception as error:
            if self._last_answer != -math.inf:
                _warn(error)
            self._last_answer = -math.inf


@contextmanager
def reporting() -> Iterator[Reporter]:
    """Yield a reporter for the current flow run. Outside a flow run, it only calls the work."""
    reporter, finished = Reporter(), threading.Event()
    sender = _start_thread(partial(reporter._keep_sending, finished)) if FlowRunContext.get() else None
    try:
        yield reporter
    finally:
        finished.set()
        if sender:
            sender.join(WAIT_SECONDS)


def run_flow(
    name: str,
    run_name: str | None,
    parameters: dict[str, Any],
    work: Callable[[Reporter], T],
    failure: Callable[[T], str | None],
) -> T:
    """Call `work` as a flow run on the configured API, or else on a temporary server on loopback.

    `parameters` are only shown in Prefect's UI. `failure` gives the message of a result that should fail the run.
    """

    def run(final_state: Callable[[], State[Any]]) -> None:
        def wait(**parameters: Any) -> State[Any]:
            return final_state()

        # Prefect shows the parameters that the signature names.
        signature = Signature([Parameter(key, Parameter.KEYWORD_ONLY) for key in parameters])
        wait.__signature__ = signature  # type: ignore[attr-defined]
        check_api()
        literal = run_name and run_name.replace("{", "{{").replace("}", "}}")  # Prefect fills in a name's braces.
        flow(name=name, flow_run_name=literal, persist_result=False)(wait)(**parameters, return_state=True)

    def reported() -> T:
        with reporting() as reporter:
            return work(reporter)

    if get_current_settings().api.url:
        return _track(run, reported, failure, WAIT_SECONDS)
    temporary_server: dict[Any, Any] = {
        PREFECT_SERVER_EPHEMERAL_ENABLED: True,
        PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS: STARTUP_SECONDS,
        PREFECT_SERVER_API_AUTH_STRING: _PASSWORD,  # Other users of the machine can reach the server.
        PREFECT_API_AUTH_STRING: _PASSWORD,
    }
    with temporary_settings(temporary_server):
        return _track(run, reported, failure, STARTUP_SECONDS)


def run_as_flow(request: Request, name: str, work: Callable[[Callable[..., Any]], WithStatus]) -> WithStatus:
    """Carry out a request as a flow run called `name`. `work` gets `Reporter.task`, to call each stage with."""

    def summarised(reporter: Reporter) -> WithStatus:
        result = work(reporter.task)
        reporter.summary("Summary", str(result))
        return result

    settings = request.settings.record() | {"ignore": list(request.settings.ignore)}
    shown = {"inputs": request.inputs[:SHOWN_INPUTS], "store": request.store, "settings": settings}
    return run_flow("tensorbg-run", name, shown, summarised, lambda done: str(done) if done.status == FAILED else None)


def check_api() -> None:
    """Raise a `TensorbgError` if an API is configured and does not answer."""
    if url := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                raise TensorbgError(_without_password(f"cannot reach the Prefect API at {url} ({error})"))


def _track(
    run: Callable[[Callable[[], State[Any]]], None],
    work: Callable[[], T],
    failure: Callable[[T], str | None],
    start_seconds: float,
) -> T:
    """Call `work` exactly once on this thread, while `run` runs a flow or task for it on another.

    `run` gets the body of the flow or task, which waits for the work and returns its final state. If that body starts
    within `start_seconds`, the work runs in its context, so that logs and artifacts go to the right place.
    """
    contexts, state = Future[Context](), Future[State[Any]]()

    def final_state() -> State[Any]:
        contexts.set_result(copy_context())
        return state.result()

    def run_engine() -> None:
        try:
            run(final_state)
        except (Exception, PrefectSignal) as error:
            _warn(error)
        if not contexts.done():
            contexts.set_result(outside)

    context = outside = copy_context()
    engine = _start_thread(run_engine)
    try:
        with suppress(TimeoutError):
            context = contexts.result(start_seconds)
        result = context.run(work)
        message = failure(result)
        state.set_result(Failed(message=message) if message else Completed())
        return result
    except BaseException as error:
        state.set_result(
            Failed(message=str(error)) if isinstance(error, TensorbgError) else Crashed(message=repr(error))
        )
        raise
    finally:
        engine.join(WAIT_SECONDS)
        if engine.is_alive():
            _warn(TimeoutError("the Prefect API is not answering"))


def _start_thread(call: Callable[[], None]) -> threading.Thread:
    """The thread is a daemon, so that a call to a frozen server cannot keep the process alive."""
    thread = threading.Thread(target=copy_context().run, args=(call,), name="tensorbg-prefect", daemon=True)
    thread.start()
    return thread


def _warn(error: BaseException) -> None:
    log.warning("Prefect will not show all of this run: %s", _without_password(str(error) or repr(error)))


def _without_password(text: str) -> str:
    return re.sub(r"//[^/\s]*@", "//", text)


def _as_code(text: str) -> str:
    """Make a Markdown block of code, so that the names of files stay text."""
    return "\n".join(f"    {line}" for line in text.splitlines())
