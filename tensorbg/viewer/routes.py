"""The web application: who may ask, and which function answers what. It serves no file by its name."""

import json
import re
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import iterate_in_threadpool, run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from tensorbg.report.page import whole_page
from tensorbg.viewer import days, drawings, pictures, requests
from tensorbg.viewer.camera import ViewedCamera
from tensorbg.viewer.export import export
from tensorbg.viewer.playing import frames_to_play
from tensorbg.viewer.workspace import Workspace
from tensorbg_core.errors import TensorbgError

SCRIPTS = ["asking.js", "timeline.js", "events.js", "player.js", "drawings.js", "pen.js", "page.js"]
LARGEST_REQUEST = 32 * 2**20  # bytes: the ids of about half a million events
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # with any port, since an SSH tunnel may change it
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # The page's own policy cannot say this.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Tokens(NamedTuple):
    lasting: str
    for_one_use: set[str]  # These start a browser, whose command line other users of the machine can read.


class Guard:
    """Lets in only requests that are addressed to loopback, come from the page itself, and carry the token."""

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app, self._tokens = app, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(Request(scope)) or self._app)(scope, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        token = request.query_params.get("token", "")
        if not LOOPBACK.fullmatch(host) or origin not in (None, f"http://{host}"):
            return PlainTextResponse("This page answers only at 127.0.0.1, and only to itself.", 403, HEADERS)
        if token in self._tokens.for_one_use:
            self._tokens.for_one_use.remove(token)
            return RedirectResponse(f"/?token={self._tokens.lasting}", 303, HEADERS)
        if not secrets.compare_digest(token.encode(), self._tokens.lasting.encode()):
            return PlainTextResponse(
                "Open the whole address that `tensorbg view` printed, with its token.", 403, HEADERS
            )
        return None


def application(workspace: Workspace, tokens: Tokens) -> Starlette:
    """Return the application that serves the page at / and answers its questions at /api/NAME."""

    def page(_: Request) -> Response:
        try:
            text = whole_page("viewer/template", SCRIPTS, "'self'", {}, cameras=workspace.listing())
        except (TensorbgError, OSError) as error:
            return PlainTextResponse(str(error).encode(errors="backslashreplace"), 503, HEADERS)
        return HTMLResponse(text, headers=HEADERS)

    routes = [Route(f"/api/{name}", _endpoint(workspace, *pair), methods=["POST"]) for name, pair in ANSWERS.items()]
    return Starlette(routes=[Route("/", page), *routes], middleware=[Middleware(Guard, tokens)])


def _endpoint(
    workspace: Workspace, model: type[requests.CameraRequest], answer: Callable[..., Any]
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > LARGEST_REQUEST:
            return _json({"error": "the request is too large; choose fewer events"}, 413)
        try:
            asked = model.model_validate_json(await request.body())
            found = await run_in_threadpool(answer, workspace.camera(asked.camera), asked)
        except ClientDisconnect:
            return Response(status_code=400)
        except ValidationError as error:
            fault = error.errors()[0]
            return _json({"error": f"{' '.join(map(str, fault['loc']))}: {fault['msg']}"}, 422)
        except (TensorbgError, OSError) as error:
            found = {"error": str(error)}  # This is an answer for the page to show, and no failure of the request.
        return found if isinstance(found, Response) else _json(found)

    return endpoint


def _json(content: dict[str, Any], status: int = 200) -> Response:
    """Unlike Starlette's own, this escapes names that are not valid Unicode."""
    return Response(json.dumps(content, separators=(",", ":")), status, HEADERS, "application/json")


def _play(camera: ViewedCamera, asked: requests.PlayRequest) -> Response:
    """Send a line of JSON for each frame, as soon as it is decoded."""

    async def lines() -> AsyncIterator[str]:
        with closing(frames_to_play(camera, asked)) as frames:
            try:
                async for frame in iterate_in_threadpool(frames):
                    yield json.dumps(frame) + "\n"
            except (TensorbgError, OSError) as error:
                yield json.dumps({"error": str(error)}) + "\n"

    return StreamingResponse(lines(), headers=HEADERS, media_type="application/x-ndjson")


def _export(camera: ViewedCamera, asked: requests.ExportRequest) -> Response:
    folder = Path(tempfile.mkdtemp(prefix="tensorbg-export-"))
    try:
        path = export(camera, asked, folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return FileResponse(path, headers=HEADERS, filename=path.name, background=BackgroundTask(shutil.rmtree, folder))


def _marks(camera: ViewedCamera, _: requests.CameraRequest) -> dict[str, Any]:
    return {"marks": [mark.model_dump() for mark in camera.marks.read()]}


def _mark(camera: ViewedCamera, asked: requests.MarkRequest) -> dict[str, Any]:
    camera.marks.change(range(asked.start, asked.stop), asked.peak, asked.note)
    return _marks(camera, asked)


ANSWERS: dict[str, tuple[type[requests.CameraRequest], Callable[..., Any]]] = {
    "axis": (requests.AxisRequest, days.time_axis),
    "events": (requests.DayRequest, days.day_events),
    "crossings": (requests.DayRequest, days.day_crossings),
    "scene": (requests.DayRequest, pictures.scene),
    "paths": (requests.DayRequest, pictures.day_paths),
    "thumbnail": (requests.ThumbnailRequest, pictures.event_thumbnail),
    "play": (requests.PlayRequest, _play),
    "drawings": (requests.CameraRequest, drawings.listed_drawings),
    "save": (requests.SaveRequest, drawings.save_drawings),
    "marks": (requests.CameraRequest, _marks),
    "mark": (requests.MarkRequest, _mark),
    "export": (requests.ExportRequest, _export),
}
