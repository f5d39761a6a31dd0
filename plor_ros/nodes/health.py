"""How a stream of frames is doing, and what to tell the user about it. No ROS."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from plor_ros.limits import UNKNOWN
from plor_ros.nodes.dds import LOSS_ADVICE, PROFILE_ADVICE

WINDOW = 3.0  # seconds that rates, latencies and warnings look back
_DROPPED_SHARE_WARNED = 0.1
_LOST_SHARE_WARNED = 0.02
_LONGEST_USUAL_GAP = 0.5  # seconds; a longer one is a pause
_TOTALS = ("received", "answered", "dropped", "malformed", "lost")


class Level(IntEnum):
    """As in diagnostic_msgs/DiagnosticStatus."""

    OK = 0
    WARN = 1
    ERROR = 2


class Report(NamedTuple):
    level: Level
    message: str
    values: Mapping[str, object] = {}


def worst(*reports: Report) -> Report:
    """Return the first of the gravest reports, with the values of all."""
    values = {key: value for report in reports for key, value in report.values.items()}
    return max(reports, key=lambda report: report.level)._replace(values=values)


class StreamHealth:
    """Counts what becomes of a camera's frames. Any thread may call it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._started = self._last_arrival = clock()
        self._totals: Counter[str] = Counter()
        self._recent: deque[tuple[float, str, float]] = deque()  # time, event, latency
        self._fault = ""
        self._usual_gap = 0.0  # seconds between arrivals
        self.burst = 0  # how many of the latest frames came close behind another

    def received(self) -> float:
        """Count an arrival, and return its time for `answered`."""
        now = self._record("received")
        gap, self._last_arrival = now - self._last_arrival, now
        self.burst = self.burst + 1 if gap < self._usual_gap / 2 else 0
        self._usual_gap += (min(gap, _LONGEST_USUAL_GAP) - self._usual_gap) / 8
        return now

    def answered(self, arrival: float) -> None:
        self._record("answered", self._clock() - arrival)

    def dropped(self) -> None:
        """Count a frame that the latest replaced."""
        self._record("dropped")
        if self.burst:
            self._record("in burst")

    def lost(self, count: int) -> None:
        """Count frames that DDS did not deliver."""
        for _ in range(min(count, 1000)):
            self._record("lost")

    def resume(self) -> None:
        """Count silence from now, after a time of not listening."""
        self._last_arrival = self._clock()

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
        values |= {key: totals[key] for key in _TOTALS}

        silence = now - self._last_arrival
        if silence > timeout:
            return Report(
                Level.ERROR, f"no frames for {silence:.0f} s: {explain_silence()}", values
            )
        if recent["malformed"]:
            level = Level.WARN if recent["answered"] else Level.ERROR
            return Report(level, f"skipping malformed frames: {self._fault}", values)
        if recent["lost"] > _LOST_SHARE_WARNED * recent["received"]:
            share = recent["lost"] / (recent["lost"] + recent["received"])
            return Report(Level.WARN, f"DDS is losing {share:.0%} of frames: {LOSS_ADVICE}", values)
        if recent["dropped"] > _DROPPED_SHARE_WARNED * recent["received"]:
            cause = "the camera is faster than the model"
            if recent["in burst"] > recent["dropped"] / 2:
                cause = f"they come in bursts, as when DDS sends parts again: {PROFILE_ADVICE}"
            return Report(Level.WARN, f"dropping frames: {cause}", values)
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


class MaskHealth:
    """Says whether a robot could steer by a camera's latest mask."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._fresh_at = clock()
        self._latest: tuple[np.ndarray, int] | None = None  # and its stamp

    def published(self, labels: np.ndarray, stamp: int) -> None:
        self._latest = labels, stamp
        self._fresh_at = self._clock()

    def unwanted(self) -> None:
        """Nobody subscribes, so no mask is owed."""
        self._latest, self._fresh_at = None, self._clock()

    def report(self, timeout: float, max_unknown: float, max_age: float, now: int) -> Report:
        """`now` is in the nanoseconds of the stamps. A `max_age` of 0 leaves them unjudged."""
        silence, latest = self._clock() - self._fresh_at, self._latest
        if silence > timeout:
            return Report(Level.ERROR, f"stale: no mask for {silence:.0f} s")
        if latest is None:
            return Report(Level.OK, "")
        labels, stamp = latest
        unknown, age = np.count_nonzero(labels == UNKNOWN) / labels.size, (now - stamp) / 1e9
        values = {"unknown_share": f"{unknown:.2f}"}
        if max_age and abs(age) > max_age:
            side = "behind" if age > 0 else "ahead of"
            message = f"stale: the mask's stamp is {abs(age):.1f} s {side} the clock"
            return Report(Level.ERROR, message, values)
        if unknown > max_unknown:
            message = f"{unknown:.0%} of the mask is unknown: the view is covered or unfamiliar"
            return Report(Level.ERROR, message, values)
        return Report(Level.OK, "", values)
