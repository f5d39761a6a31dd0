"""Keep Fast DDS's shared-memory listeners from waiting behind a camera. No ROS.

An untuned camera overwrites each part of a frame within about 0.1 ms. If Linux wakes the listener
on the camera's own core, it gets only the last parts of each try, and large frames fall ever
further behind. Holding it to one core when all is well could cause the same, so it is moved only
while frames go astray.
"""

import contextlib
import itertools
import math
import os
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

_LISTENER = re.compile(r"dds\.shm\.\d+\n")  # Humble's threads have no names, so they stay put
_STALL = 0.1  # seconds within which frames astray count once
_MEMORY = 2.0  # seconds within which a second count is a reason to move
_SETTLING = 0.5  # seconds for the frames that were behind at a move


class Listeners:
    """Tries them on each core in turn, and then on any again. Any thread may call it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._deaf_until = self._wary_until = -math.inf
        self._allowed = os.sched_getaffinity(0)
        self._moved: dict[int, set[int]] = {}  # by thread
        # The first cores tend to serve the interrupts, and so to run the cameras.
        cores = sorted(self._allowed, reverse=True)
        self._places = itertools.cycle([*({core} for core in cores), self._allowed])

    def note_frame_astray(self) -> None:
        now = self._clock()
        with self._lock:
            if now < self._deaf_until:
                return
            if now < self._wary_until:
                self._move()
                self._deaf_until = self._wary_until = now + _SETTLING
            else:
                self._deaf_until, self._wary_until = now + _STALL, now + _MEMORY

    def _move(self) -> None:
        place = next(self._places)
        for thread in Path("/proc/self/task").iterdir():
            with contextlib.suppress(OSError):  # the thread has ended, or the core is gone
                number, name = int(thread.name), (thread / "comm").read_text()
                expected = self._moved.get(number, self._allowed)  # else the user has placed it
                if _LISTENER.fullmatch(name) and os.sched_getaffinity(number) == expected:
                    os.sched_setaffinity(number, place)
                    self._moved[number] = place


LISTENERS = Listeners()  # a process's cameras share them
