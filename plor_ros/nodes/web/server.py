"""The page's HTTP server, on a thread of its own."""

import asyncio
import json
import os
import socket
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from aiohttp import web

from plor_ros.errors import InputError
from plor_ros.io.classes import check_class_names
from plor_ros.learning.live.recent import FrameName, StrokeLabel
from plor_ros.nodes.web.access import Access
from plor_ros.nodes.web.viewers import View, Viewer
from plor_ros.vision.strokes import Shape, Stroke, check_stroke

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_COOKIE_SECONDS = 30 * 86400
_MAX_STAMP = 2**31 * 10**9


class Backend(Protocol):
    """What the page can ask for. Each raises InputError with a line for the user."""

    async def command(self, name: str) -> str: ...

    async def paint(self, label: StrokeLabel) -> None: ...

    async def draft_file(self) -> tuple[int, bytes]: ...

    def redraw(self, view: View) -> None: ...


class Server:
    """Any thread may call `tell`, `show` and `wants`."""

    def __init__(self, access: Access, port: int, backend: Backend) -> None:
        self._access = access
        self._backend = backend
        self._viewers: frozenset[Viewer] = frozenset()
        self._state = ""
        self._socket = _listen(access.address, port)
        self.port: int = self._socket.getsockname()[1]
        self._cookie = f"plor_token_{self.port}"  # a browser shares cookies between ports
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="web", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def tell(self, state: dict[str, object]) -> None:
        text = json.dumps(state)
        if text != self._state:
            self._state = text
            self._loop.call_soon_threadsafe(self._each, lambda viewer: viewer.tell(text))

    def show(self, view: View, picture: bytes) -> None:
        self._loop.call_soon_threadsafe(self._each, lambda viewer: viewer.show(view, picture))

    def wants(self, view: View) -> bool:
        return any(each.view == view and (each.ready or view.frozen) for each in self._viewers)

    def _each(self, action: Callable[[Viewer], None]) -> None:
        for viewer in self._viewers:
            action(viewer)

    def _run(self) -> None:
        self._loop.run_until_complete(self._serve())

    async def _serve(self) -> None:
        @web.middleware
        async def guard(request: web.Request, handler: Any) -> web.StreamResponse:
            return await self._guard(request, handler)

        application = web.Application(middlewares=[guard])
        application.on_response_prepare.append(_add_headers)
        application.add_routes(
            [
                web.get("/socket", self._converse),
                web.get("/model.plor", self._download),
                web.get(r"/{file:(\w+\.(css|js))?}", _page_file),
                web.post("/stroke", self._paint),
                web.post("/trainer/{name}", self._command),
            ]
        )
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        await web.SockSite(runner, self._socket).start()
        await self._closing.wait()
        await asyncio.gather(*(viewer.socket.close() for viewer in self._viewers))
        await runner.cleanup()

    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        headers = request.headers
        if refusal := self._access.refusal(headers.get("Host", ""), headers.get("Origin")):
            return web.Response(status=403, text=refusal)
        token = request.query.get("token")
        if not self._access.admits(token or request.cookies.get(self._cookie, "")):
            return web.Response(status=403, text="Open the link that teach_node printed.")
        if token and request.path == "/":  # a cookie keeps it out of the address bar
            response = web.Response(status=303, headers={"Location": "/"})
            response.set_cookie(
                self._cookie,
                self._access.token,
                max_age=_COOKIE_SECONDS,
                httponly=True,
                samesite="Lax",
            )
            return response
        try:
            return await handler(request)
        except InputError as error:
            return web.Response(status=400, text=str(error))

    async def _converse(self, request: web.Request) -> web.StreamResponse:
        connection = web.WebSocketResponse(
            timeout=1, heartbeat=10, compress=False, max_msg_size=4096
        )
        await connection.prepare(request)
        viewer = Viewer(connection, self._state)
        self._viewers |= {viewer}
        try:
            await viewer.converse(self._backend.redraw)
        finally:
            self._viewers -= {viewer}
        return connection

    async def _download(self, request: web.Request) -> web.Response:
        version, content = await self._backend.draft_file()
        disposition = f'attachment; filename="taught-{version}.plor"'
        return web.Response(body=content, headers={"Content-Disposition": disposition})

    async def _command(self, request: web.Request) -> web.Response:
        return web.Response(text=await self._backend.command(request.match_info["name"]))

    async def _paint(self, request: web.Request) -> web.Response:
        await self._backend.paint(_read_stroke(await request.read()))
        return web.Response(text="stored")


def _listen(address: str, port: int) -> socket.socket:
    if not address:  # which a socket would take for every address
        raise InputError("the parameter address is empty: use 127.0.0.1, or 0.0.0.0 for all")
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        return socket.create_server((address, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
        raise InputError(f"cannot listen on {address} port {port}: {cause}") from error


def _read_stroke(body: bytes) -> StrokeLabel:
    try:
        given = json.loads(body)
        frame = FrameName(given["frame_id"], int(given["stamp"]))
        points = np.array(given["points"], float).reshape(-1, 2)
        label = StrokeLabel(
            frame, given["class"], Stroke(Shape.LINE, points, float(given["width"]))
        )
        if b"\0" in frame.frame_id.encode() or not -_MAX_STAMP <= frame.stamp < _MAX_STAMP:
            raise ValueError("no header can hold this")
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InputError("a stroke has a frame_id, stamp, class, width and points") from error
    check_class_names([label.class_name])
    check_stroke(label.stroke)
    return label


async def _page_file(request: web.Request) -> web.Response:
    path = Path(__file__).with_name(request.match_info["file"] or "index.html")
    if not os.path.isfile(path):
        raise web.HTTPNotFound
    return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
