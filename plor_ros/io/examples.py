"""Labelled frames as training and evaluation see them, whatever they were read from."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np


class Example(NamedTuple):
    name: str
    image: np.ndarray  # (H, W, 3) uint8 BGR
    mask: np.ndarray  # (H, W) uint8 ids below len(classes), or UNKNOWN where unlabelled


class LabelledSet(Protocol):
    """Streams its examples, in the same order each time, and raises InputError on a bad one."""

    @property
    def name(self) -> str:
        """What to call the set in a message: usually its path."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Example]: ...
