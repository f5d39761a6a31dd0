"""An open teaching page, without the browser."""

import asyncio
import contextlib
import socket
import threading
import time
from collections.abc import Iterator

import aiohttp


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextlib.contextmanager
def page_viewer(port: int) -> Iterator[list[float]]:
    """Yield a growing list of the live pictures' times. Like the page, it reconnects."""
    arrivals: list[float] = []
    closing = threading.Event()

    async def watch(session: aiohttp.ClientSession) -> None:
        async with session.ws_connect(f"http://127.0.0.1:{port}/socket", max_msg_size=0) as link:
            await link.send_json({"camera": "", "frozen": False})
            while not (closing.is_set() or link.closed):
                with contextlib.suppress(asyncio.TimeoutError):
                    if (await link.receive(0.5)).type is aiohttp.WSMsgType.BINARY:
                        arrivals.append(time.perf_counter())
                        await link.send_json({})

    async def keep_watching() -> None:
        async with aiohttp.ClientSession() as session:
            while not closing.is_set():
                with contextlib.suppress(aiohttp.ClientError, ConnectionError):
                    await watch(session)
                await asyncio.sleep(0.2)

    thread = threading.Thread(target=asyncio.run, args=[keep_watching()])
    thread.start()
    try:
        yield arrivals
    finally:
        closing.set()
        thread.join()
