"""The open pages, and what each is still to be sent."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from aiohttp import WSMsgType, web


class View(NamedTuple):
    camera: str
    frozen: bool


class Viewer:
    """One page. It gets a picture only when it has drawn the last, so a slow link builds no queue.

    The page sends {"camera": NAME, "frozen": BOOL} to choose a view, and {} when it is ready.
    """

    def __init__(self, socket: web.WebSocketResponse, state: str) -> None:
        self.socket = socket
        self.view: View | None = None
        self.ready = True
        self._state = state
        self._picture = b""
        self._news = asyncio.Event()
        self._news.set()

    def tell(self, state: str) -> None:
        self._state = state
        self._news.set()

    def show(self, view: View, picture: bytes) -> None:
        if view == self.view:
            self._picture = picture
            self._news.set()

    async def converse(self, on_view: Callable[[View], None]) -> None:
        sender = asyncio.create_task(self._send())
        try:
            async for message in self.socket:
                request = message.json() if message.type is WSMsgType.TEXT else None
                if not isinstance(request, dict):
                    return
                if request:
                    self.view = View(str(request["camera"]), bool(request["frozen"]))
                    self._picture = b""
                    on_view(self.view)
                else:
                    self.ready = True
                    self._news.set()
        except (ValueError, KeyError, RecursionError):
            return  # not our page
        finally:
            sender.cancel()

    async def _send(self) -> None:
        try:
            while await self._news.wait():
                self._news.clear()
                if state := self._state:
                    self._state = ""
                    await self.socket.send_str(state)
                if self.ready and (picture := self._picture):
                    self.ready, self._picture = False, b""
                    await self.socket.send_bytes(picture)
        except ConnectionError:
            return
