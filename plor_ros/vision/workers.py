"""A fixed team of threads for kernels, which release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from typing import Any, TypeVar

from plor_ros.errors import InputError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MAX_THREADS = 256


def available_cores() -> int:
    return min(len(os.sched_getaffinity(0)), MAX_THREADS)


class Workers:
    """`count` threads, of which the caller is one, so that a team of one starts no thread."""

    def __init__(self, count: int) -> None:
        if not 1 <= count <= MAX_THREADS:
            raise InputError(f"threads must be from 1 to {MAX_THREADS}, not {count}")
        self.count = count
        self._pool = ThreadPoolExecutor(max(count - 1, 1), thread_name_prefix="plor")

    def map(self, function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """Return `function` of each item, in order. A free thread takes the next item."""
        if self.count == 1 or len(items) < 2:
            return [function(item) for item in items]
        outcomes: list[Any] = [None] * len(items)
        waiting = iter(range(len(items)))

        def drain() -> None:
            try:
                for index in waiting:
                    outcomes[index] = function(items[index])
            finally:
                for _ in waiting:  # after an error or Ctrl-C, leave the others nothing to take
                    pass

        helpers = [self._pool.submit(drain) for _ in range(min(self.count, len(items)) - 1)]
        try:
            drain()
        finally:
            wait(helpers)
        for helper in helpers:
            helper.result()
        return outcomes

    def spans(self, length: int) -> list[tuple[int, int]]:
        """Cut 0..length into a (begin, end) for each thread, leaving out empty ones."""
        if self.count == 1 and length:  # the usual case, a dozen times a frame
            return [(0, length)]
        cuts = [length * share // self.count for share in range(self.count + 1)]
        return [(begin, end) for begin, end in pairwise(cuts) if begin < end]
