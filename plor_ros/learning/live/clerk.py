"""The thread that writes to the store, so that a slow disk never holds up the cameras."""

import itertools
import queue
import threading
from collections.abc import Callable
from enum import IntEnum


class _Lane(IntEnum):
    PERSON = 0
    CLOSING = 1
    MACHINE = 2


class Clerk:
    """Runs a person's jobs in order, ahead of a machine's. A job that raises ends the node."""

    def __init__(self, backlog_bytes: int) -> None:
        self._jobs: queue.PriorityQueue = queue.PriorityQueue()
        self._order = itertools.count()
        self._limit = backlog_bytes
        self._queued = self._done = 0  # bytes; each is written by one thread only
        self._thread = threading.Thread(target=self._work, name="clerk", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], object]) -> None:
        self._jobs.put((_Lane.PERSON, next(self._order), 0, job))

    def submit_last(self, job: Callable[[], object]) -> None:
        """Queue a job behind all that are waiting, a machine's too."""
        self._jobs.put((_Lane.MACHINE, next(self._order), 0, job))

    def offer(self, job: Callable[[], object], size: int) -> bool:
        """Queue a machine's job that holds `size` bytes, unless too many are waiting."""
        if self._queued - self._done > self._limit:
            return False
        self._queued += size
        self._jobs.put((_Lane.MACHINE, next(self._order), size, job))
        return True

    def close(self) -> None:
        """Finish a person's jobs, and forget a machine's."""
        self._jobs.put((_Lane.CLOSING, next(self._order), 0, None))
        self._thread.join()

    def _work(self) -> None:
        while True:
            _, _, size, job = self._jobs.get()
            if job is None:
                return
            job()
            del job  # or its frame stays in memory until the next one
            self._done += size
