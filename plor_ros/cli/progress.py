"""Progress on stderr: bars on a terminal, and an occasional line in a log."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_LOG_SECONDS = 10


class ProgressBars:
    """A `Progress` callback with a bar for each phase. Use it in a `with` block."""

    def __init__(self) -> None:
        self._phase = ""
        self._bar: tqdm | None = None

    def __call__(self, phase: str, done: int, total: int) -> None:
        if self._bar is None or phase != self._phase:
            self.__exit__()
            pause = 0.1 if sys.stderr.isatty() else _LOG_SECONDS
            self._phase = phase
            self._bar = tqdm(desc=phase, unit="", leave=False, delay=pause, mininterval=pause)
        self._bar.total = total or None
        self._bar.update(done - self._bar.n)

    def over(self, items: Iterable[Item], phase: str, total: int | None) -> Iterator[Item]:
        for done, item in enumerate(items, 1):
            yield item
            self(phase, done, total or 0)

    def __enter__(self) -> "ProgressBars":
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()
