"""A worker thread for jobs of which only the newest matters. No ROS."""

import threading
from collections.abc import Callable, Hashable


class NewestWins:
    """Holds one waiting job for each key, and serves the keys in turn, so that none starves.

    A job that raises ends the thread, and with it the node (see `main`).
    """

    def __init__(self, name: str) -> None:
        self._waiting: dict[Hashable, Callable[[], None]] = {}
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], None], key: Hashable = None) -> bool:
        """Return whether this displaced a waiting job, whose place in the line it then takes."""
        with self._changed:
            displaced = key in self._waiting
            self._waiting[key] = job
            self._changed.notify()
        return displaced

    def close(self) -> None:
        """Forget the waiting jobs, and return when the running one has ended."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                job = self._waiting.pop(next(iter(self._waiting)))
            job()
            del job  # or its frame stays in memory until the next one
