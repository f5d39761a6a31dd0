"""Decode and segment a stream of frames on several threads, in order and in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

from plor_ros.io.sources import Frame, Pending, Source
from plor_ros.vision.allocator import keep_freed_memory

Outcome = TypeVar("Outcome")

_BYTES_IN_FLIGHT = 256 << 20  # of decoded frames


def map_frames(
    source: Source, new_worker: Callable[[], Callable[[Frame], Outcome]], threads: int
) -> Generator[Outcome, None, None]:
    """Yield a worker's outcome for each frame. Each thread makes a worker of its own.

    A frame a thread scales better than threads within a frame, since decoding is shared out too.
    """
    keep_freed_memory()
    cv2.setNumThreads(1)  # its own pool would only compete with ours
    mine = threading.local()
    depth = 1  # until the size of a frame is known

    def work(item: Pending) -> list[Outcome]:
        nonlocal depth
        frame = item.load()
        if frame is None:
            return []
        depth = max(1, min(4 * threads, _BYTES_IN_FLIGHT // frame.image.nbytes))
        if not hasattr(mine, "worker"):
            mine.worker = new_worker()
        return [mine.worker(frame)]

    if threads == 1:
        for item in source.pending():
            yield from work(item)
        return
    running: deque[Future[list[Outcome]]] = deque()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="plor")
    try:
        for item in source.pending():
            running.append(pool.submit(work, item))
            while len(running) >= depth:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
