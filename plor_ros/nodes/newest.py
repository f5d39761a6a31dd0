"""Worker threads for jobs of which only the newest matters. No ROS."""

import threading
from collections.abc import Callable, Hashable


class NewestWins:
    """Holds one waiting job for each key, and serves the keys in turn, so that none starves.

    Jobs of one key never overlap. A job that raises ends its thread, and with it the node (see
    `main`).
    """

    def __init__(self, name: str, threads: int = 1) -> None:
        self._waiting: dict[Hashable, Callable[[], None]] = {}
        self._changed = threading.Condition()
        self._closed = False
        self._running: set[Hashable] = set()
        self._threads = [
            threading.Thread(target=self._work, name=name, daemon=True) for _ in range(threads)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, job: Callable[[], None], key: Hashable = None) -> bool:
        """Return whether this displaced a waiting job, whose place in the line it then takes."""
        with self._changed:
            displaced = key in self._waiting
            self._waiting[key] = job
            self._changed.notify()
        return displaced

    def close(self) -> None:
        """Forget the waiting jobs, and return when the running ones have ended."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting.keys() - self._running or self._closed)
                if self._closed:
                    return
                key = next(key for key in self._waiting if key not in self._running)
                job = self._waiting.pop(key)
                self._running.add(key)
            job()
            del job  # or its frame stays in memory until the next one
            with self._changed:
                self._running.remove(key)
