"""What training asks of either kind of features."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.class_folders import ClassFolders
from plor_ros.io.images import read_image
from plor_ros.learning.training import Progress
from plor_ros.vision.workers import Workers

Outcome = TypeVar("Outcome")


class Vocabulary(NamedTuple):
    """One set of words as a model holds it, with the training images described by it."""

    words: int
    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]
    counts: np.ndarray  # (row, bin) uint16
    images: np.ndarray  # (row,): which file each row shows. A file with nothing to see has none


def describe_all(
    files: Sequence[Path],
    describe: Callable[[int, np.ndarray], Outcome],
    threads: int,
    progress: Progress,
) -> list[Outcome]:
    """Return `describe` of each file's number and image."""
    numbers, workers = range(len(files)), Workers(threads)
    batch = 8 * workers.count
    outcomes: list[Outcome] = []
    while len(outcomes) < len(files):
        progress("Describing", len(outcomes), len(files))
        waiting = numbers[len(outcomes) : len(outcomes) + batch]
        outcomes += workers.map(lambda at: describe(at, read_image(files[at])), waiting)
    return outcomes


def check_two_each(data: ClassFolders, usable: Sequence[bool]) -> None:
    """Refuse a class that cross-validation could not both learn from and test."""
    labels = np.array(data.labels)
    for class_id, name in enumerate(data.classes):
        kept = np.array(usable)[labels == class_id]
        if kept.sum() < 2:
            blank = "" if kept.all() else f" with anything to see (of {len(kept)})"
            found = "only one image" if kept.any() else "no image"
            raise InputError(
                f"{data.name}: the class {name!r} has {found}{blank}, and at least two are needed"
            )


def check_enough_descriptors(data: ClassFolders, words: int, descriptors: int) -> None:
    if words > descriptors:
        raise InputError(
            f"{data.name}: {words} words are more than the {descriptors} descriptors that its "
            "images give: add images or lower --words"
        )
