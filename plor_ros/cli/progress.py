"""Progress on stderr: bars on a terminal, and an occasional line in a log."""

import math
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_LOG_SECONDS = 5


class ProgressBars:
    """A `Progress` callback with a bar for each phase. Use it in a `with` block."""

    def __init__(self) -> None:
        self._phase = ""
        self._bar: tqdm | None = None
        self._last_line = math.inf

    def __call__(self, phase: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            self._log(f"{phase}: {done}/{total}" if total else f"{phase}: {done}")
            return
        if self._bar is None or phase != self._phase:
            self.__exit__()
            self._phase, self._bar = phase, tqdm(desc=phase, total=total, unit="", leave=False)
        self._bar.total = total or None
        self._bar.update(done - self._bar.n)

    def _log(self, line: str) -> None:
        now = time.monotonic()
        self._last_line = min(self._last_line, now)  # a quick job says nothing
        if now >= self._last_line + _LOG_SECONDS:
            print(line, file=sys.stderr)
            self._last_line = now

    def over(self, items: Iterable[Item], phase: str, total: int | None) -> Iterator[Item]:
        for done, item in enumerate(items, 1):
            yield item
            self(phase, done, total or 0)

    def __enter__(self) -> "ProgressBars":
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()
