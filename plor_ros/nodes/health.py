"""How a stream of frames is doing, and what to tell the user about it. No ROS."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np

WINDOW = 3.0  # seconds that rates, latencies and warnings look back
_DROPPED_SHARE_WARNED = 0.1


class Level(IntEnum):
    """As in diagnostic_msgs/DiagnosticStatus."""

    OK = 0
    WARN = 1
    ERROR = 2


class Report(NamedTuple):
    level: Level
    message: str
    values: Mapping[str, object] = {}


class StreamHealth:
    """Counts what becomes of a camera's frames. Any thread may call it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._started = self._last_arrival = clock()
        self._totals: Counter[str] = Counter()
        self._recent: deque[tuple[float, str, float]] = deque()  # time, event, latency
        self._fault = ""

    def received(self) -> float:
        """Count an arrival, and return its time for `answered`."""
        self._last_arrival = self._record("received")
        return self._last_arrival

    def answered(self, arrival: float) -> None:
        self._record("answered", self._clock() - arrival)

    def dropped(self) -> None:
        """Count a frame that a newer one replaced."""
        self._record("dropped")

    def malformed(self, fault: str) -> None:
        self._fault = fault
        self._record("malformed")

    def report(self, timeout: float, explain_silence: Callable[[], str]) -> Report:
        """Judge the stream. After `timeout` seconds with no frame it is in error."""
        now = self._clock()
        with self._lock:
            self._forget_before(now - WINDOW)
            events, totals = list(self._recent), self._totals.copy()
        recent = Counter(event for _, event, _ in events)
        span = max(min(WINDOW, now - self._started), 1e-3)
        values: dict[str, object] = {
            "input_rate_hz": f"{recent['received'] / span:.1f}",
            "rate_hz": f"{recent['answered'] / span:.1f}",
        }
        if recent["answered"]:
            latencies = [1000 * latency for _, event, latency in events if event == "answered"]
            values["latency_ms"] = f"{np.median(latencies):.1f}"
            values["worst_latency_ms"] = f"{max(latencies):.1f}"
        values |= {key: totals[key] for key in ("received", "answered", "dropped", "malformed")}

        silence = now - self._last_arrival
        if silence > timeout:
            return Report(
                Level.ERROR, f"no frames for {silence:.0f} s: {explain_silence()}", values
            )
        if recent["malformed"]:
            level = Level.WARN if recent["answered"] else Level.ERROR
            return Report(level, f"skipping malformed frames: {self._fault}", values)
        if recent["dropped"] > _DROPPED_SHARE_WARNED * recent["received"]:
            return Report(
                Level.WARN, "dropping frames: the camera is faster than the model", values
            )
        if not totals["received"]:
            return Report(Level.WARN, f"no frames yet: {explain_silence()}", values)
        return Report(Level.OK, "running", values)

    def _record(self, event: str, latency: float = 0.0) -> float:
        now = self._clock()
        with self._lock:
            self._totals[event] += 1
            self._recent.append((now, event, latency))
            self._forget_before(now - WINDOW)
        return now

    def _forget_before(self, moment: float) -> None:
        while self._recent and self._recent[0][0] < moment:
            self._recent.popleft()
