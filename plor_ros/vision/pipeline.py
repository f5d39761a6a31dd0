"""What every preset's pipeline takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from plor_ros.errors import InputError
from plor_ros.limits import check_frame_size

MAX_LOG_ODDS = 30.0


class Votes(NamedTuple):
    """What each cell adds to a window. A window scores sum(sums) / sum(counts) + offsets."""

    sums: np.ndarray  # (rows, columns, classes) float32
    counts: np.ndarray  # (rows, columns)
    offsets: np.ndarray  # (classes,)
    cell_size: tuple[float, float]  # height and width in pixels
    at_corners: bool  # whether a cell votes from its top left corner or from its centre


class Labelling(NamedTuple):
    """One frame's answer. It shares no memory with the pipeline's later answers."""

    labels: np.ndarray  # (H, W) uint8
    confidence: np.ndarray  # (H, W) uint8; 0 where the label is unknown
    # Builds (rows, columns, classes) float32 log-odds within +-MAX_LOG_ODDS, for a grid of equal
    # cells that covers the frame.
    cell_scores: Callable[[], np.ndarray]
    votes: Callable[[], Votes] | None = None  # None: each cell votes once, with its scores


class Pipeline(Protocol):
    rehearsal_sizes: Sequence[tuple[int, int]]  # of frames that, together, run every kernel

    def label(self, frame: np.ndarray) -> Labelling:
        """Label a frame that has passed `checked_frame`. One call runs at a time."""


def checked_frame(frame: Any) -> np.ndarray:
    """Return a user's image as a writable, contiguous (H, W, 3) or (H, W) uint8 array."""
    wanted = "pass a uint8 array, (H, W, 3) BGR or (H, W) grey"
    if not isinstance(frame, np.ndarray):
        raise InputError(f"the frame is a {type(frame).__name__}: {wanted}")
    if frame.dtype != np.uint8:
        raise InputError(f"the frame is {frame.dtype}: scale it to 0..255 and {wanted}")
    if frame.ndim == 3 and frame.shape[2] == 1:
        frame = frame[..., 0]
    if frame.ndim != 2 and frame.shape[2:] != (3,):
        raise InputError(f"the frame has shape {frame.shape}: {wanted}")
    check_frame_size(frame.shape[1], frame.shape[0])
    return np.require(frame, requirements=["C", "W"])


def checked_array(
    arrays: Mapping[str, np.ndarray], name: str, dtype: type, shape: tuple[int | None, ...]
) -> np.ndarray:
    """Return a model's array, given that it is finite and of this type and shape (None: any)."""
    if name not in arrays:
        raise InputError(f"the array {name!r} is missing")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise InputError(f"the array {name!r} cannot be {array.dtype} of shape {array.shape}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"the array {name!r} is not finite")
    return array


def checked_integer(settings: Mapping[str, Any], name: str, low: int, high: int) -> int:
    value = settings.get(name)
    if type(value) is not int or not low <= value <= high:
        raise InputError(f"the setting {name!r} must be a whole number from {low} to {high}")
    return value


def checked_number(settings: Mapping[str, Any], name: str, low: float, high: float) -> float:
    value = settings.get(name)
    if not isinstance(value, int | float) or not low <= value <= high:
        raise InputError(f"the setting {name!r} must be a number from {low} to {high}")
    return float(value)
