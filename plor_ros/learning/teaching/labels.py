"""A frame's mask, held compressed: strokes take a kilobyte or two."""

import zlib
from typing import NamedTuple

import numpy as np

from plor_ros.limits import UNKNOWN


class Labels(NamedTuple):
    packed: bytes
    shape: tuple[int, ...]
    machine: bool

    @classmethod
    def of(cls, mask: np.ndarray, machine: bool) -> "Labels":
        return cls(zlib.compress(mask.tobytes(), 1), mask.shape, machine)

    def mask(self) -> np.ndarray:
        return np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape(self.shape)

    def survives_in(self, later: np.ndarray, painted_over: np.ndarray | None = None) -> bool:
        """Return whether a later mask keeps every label, but for those that were painted over."""
        if later.shape != self.shape:
            return False
        mask = self.mask()
        kept = (mask == later) | (mask == UNKNOWN)
        if painted_over is not None:
            kept |= (painted_over != 0) & (later != UNKNOWN)
        return bool(kept.all())
