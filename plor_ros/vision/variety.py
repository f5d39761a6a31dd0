"""Choose the frames of a stream that differ most from each other, in fixed memory."""

import cv2
import numpy as np

_THUMBNAIL = (16, 12)
_FLAT = 2.0  # grey levels of standard deviation: a covered lens or a blown-out frame


def thumbnail(frame: np.ndarray) -> np.ndarray:
    """Return a BGR frame's layout of colours, in which exposure counts for little."""
    step = max(1, min(frame.shape[:2]) // 96)
    small = cv2.resize(frame[::step, ::step], _THUMBNAIL, interpolation=cv2.INTER_AREA)
    small = small.astype(np.float32)
    return (small - 0.75 * small.mean()).ravel()


def is_flat(frame: np.ndarray) -> bool:
    return bool(cv2.meanStdDev(frame)[1].max() < _FLAT)


class VariedChoice:
    """Holds `count` items. A new one displaces one of the closest pair if it stands further off."""

    def __init__(self, count: int) -> None:
        self.names: list[str] = []
        self._count = count
        self._points = np.zeros((count, 3 * _THUMBNAIL[0] * _THUMBNAIL[1]), np.float32)
        self._gaps = np.full((count, count), np.inf, np.float32)
        self._closest = 0, 0

    def offer(self, name: str, point: np.ndarray) -> None:
        held = len(self.names)
        gaps = np.full(self._count, np.inf, np.float32)
        gaps[:held] = np.square(self._points[:held] - point).sum(axis=1)
        if held < self._count:
            place = held
            self.names.append(name)
        else:
            # Of the pair, the one nearer to the newcomer gives way.
            place = min(self._closest, key=gaps.__getitem__)
            gaps[place] = np.inf
            if gaps.min() <= self._gaps[self._closest]:
                return
            self.names[place] = name
        self._points[place] = point
        self._gaps[place] = self._gaps[:, place] = gaps
        self._closest = divmod(int(self._gaps.argmin()), self._count)
