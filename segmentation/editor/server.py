"""The editor over HTTP, on loopback. It answers only below a random path, which no other page or user can know."""

import asyncio
import secrets
import socket
import struct
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError, validate_call

from segmentation.editor import views
from segmentation.editor.changes.regrouping import Regrouping
from segmentation.editor.changes.splitting import Splitting
from segmentation.editor.changes.steps import StepChange
from segmentation.editor.changes.strokes import Correction
from segmentation.editor.desk import Desk, Done, Undo
from segmentation.editor.media.pictures import Asked
from segmentation.editor.workspace import Conflict
from segmentation.errors import ActionsegError, StorageError

_PAGE, _LARGEST_REQUEST = Path(__file__).with_name("page"), 16 << 20
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_READS = (
    views.state,
    views.recording,
    views.footage,
    views.recordings,
    views.ribbons,
    views.queue,
    views.overview,
    views.examples,
)
Route = Callable[[web.Request], Awaitable[web.StreamResponse]]


def _guard(secret: str) -> Any:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        """The Host shuts out a name that was rebound to loopback, and the Origin any other page."""
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        own_page = origin == f"http://{host}" or (origin is None and request.method in ("GET", "HEAD"))
        knows = secrets.compare_digest(request.raw_path[: len(secret)].encode(errors="replace"), secret.encode())
        if not (knows and own_page and host.rpartition(":")[0] in ("127.0.0.1", "localhost")):
            raise web.HTTPForbidden(text="open the address that actionseg view printed")
        try:
            return await handler(request)
        except Conflict as error:
            raise web.HTTPConflict(text=str(error)) from None
        except StorageError as error:
            raise web.HTTPBadGateway(text=str(error)) from None
        except ActionsegError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        except ValidationError as error:
            raise web.HTTPBadRequest(text=error.errors()[0]["msg"]) from None

    return guard


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


def _routes(desk: Desk) -> Iterator[tuple[str, str, Route]]:
    def reading(view: Callable[..., Any], kind: str | None = None, **headers: str) -> Route:
        checked = partial(validate_call(config={"arbitrary_types_allowed": True})(view), desk)

        async def read(request: web.Request) -> web.Response:
            answer = await asyncio.to_thread(checked, **request.query)
            return web.Response(body=answer, content_type=kind, headers=headers) if kind else web.json_response(answer)

        return read

    def changing(do: Callable[[Any], Done | None], kind: type[BaseModel]) -> Route:
        async def change(request: web.Request) -> web.Response:
            done = await asyncio.to_thread(do, kind.model_validate_json(await request.read()))
            return web.json_response(done and done._asdict())

        return change

    def starting(do: Callable[[], None]) -> Route:
        async def start(request: web.Request) -> web.Response:
            return web.json_response(await asyncio.to_thread(do))

        return start

    async def correct(request: web.Request) -> web.Response:
        asked = Correction.model_validate_json(await request.read())
        done = await asyncio.to_thread(desk.correct, asked)
        recording = await asyncio.to_thread(views.recording, desk, asked.video)
        return web.json_response({"change": done.change, "recording": recording})

    async def page(request: web.Request) -> web.FileResponse:
        return web.FileResponse(_PAGE / "index.html")

    async def frames(request: web.Request) -> web.Response:
        """Each JPEG follows its length."""
        jpegs = await asyncio.wrap_future(desk.pictures.read(desk.now.run, Asked.model_validate(dict(request.query))))
        return web.Response(body=b"".join(struct.pack(">I", len(jpeg)) + jpeg for jpeg in jpegs))

    yield "GET", "", page
    yield "GET", "frames", frames
    yield "GET", "picture", reading(views.picture, "image/jpeg")
    # The report states its own policy.
    yield "GET", "report", reading(views.report, "text/html", **{"Content-Security-Policy": "frame-ancestors 'none'"})
    yield from (("GET", view.__name__, reading(view)) for view in _READS)
    yield "POST", "correct", correct
    yield "POST", "step", changing(desk.change_step, StepChange)
    yield "POST", "split", changing(desk.split, Splitting)
    yield "POST", "regroup", changing(desk.regroup, Regrouping)
    yield "POST", "undo", changing(desk.undo, Undo)
    yield "POST", "run", starting(desk.run)
    yield "POST", "stop", starting(desk.stop_run)
    yield "POST", "bring-back", starting(desk.bring_back)


def _application(desk: Desk, secret: str) -> web.Application:
    application = web.Application(middlewares=[_guard(secret)], client_max_size=_LARGEST_REQUEST)
    application.on_response_prepare.append(_add_headers)
    for method, name, route in _routes(desk):
        application.router.add_route(method, secret + name, route)
    application.router.add_static(f"{secret}page", _PAGE)
    return application


def listening(port: int) -> socket.socket:
    """A port that was just in use can be taken again at once."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise ActionsegError(f"cannot listen on port {port}: {error}") from None


@contextmanager
def serving(desk: Desk, listener: socket.socket) -> Iterator[str]:
    """In a thread of its own. Gives the page's address. Requests hold the secret, so none is logged."""
    secret, loop = f"/{secrets.token_urlsafe(24)}/", asyncio.new_event_loop()
    runner = web.AppRunner(_application(desk, secret), access_log=None, handler_cancellation=True, shutdown_timeout=1)
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()

    def wait_for(work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, loop).result()

    try:
        wait_for(runner.setup())
        wait_for(web.SockSite(runner, listener).start())
        yield f"http://127.0.0.1:{listener.getsockname()[1]}{secret}"
    finally:
        wait_for(runner.cleanup())
        wait_for(loop.shutdown_default_executor())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
