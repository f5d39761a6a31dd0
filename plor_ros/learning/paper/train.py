"""Train the paper's method: grow a codebook in one pass over the data, and fit in a second."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.examples import LabelledSet
from plor_ros.learning.paper import samples
from plor_ros.learning.paper.forest import grow_tree
from plor_ros.learning.paper.kmeans_tree import grow_kmeans_tree
from plor_ros.learning.paper.regression import fit_classifiers
from plor_ros.learning.paper.samples import DescribedFrame, WindowPool
from plor_ros.learning.teaching.paper_base import window_memory
from plor_ros.learning.training import Progress, TrainingOptions, check_two_classes
from plor_ros.limits import UNKNOWN
from plor_ros.vision.paper.descriptors import PATCH
from plor_ros.vision.paper.forest import MAX_TREES
from plor_ros.vision.paper.pipeline import CODEBOOKS, Codebook
from plor_ros.vision.workers import Workers

FOREST_DEFAULTS = {"trees": 5, "min_split_score": 0.05, "max_split_trials": 50}
_FOREST_RANGES = {"trees": (1, MAX_TREES), "min_split_score": (0, 1), "max_split_trials": (1, 1000)}

MAX_DESCRIPTORS = 2_000_000
MAX_WORDS = 25_000_000  # in all training windows: LIBLINEAR and its input take 30 bytes for each
MAX_WINDOWS_PER_FRAME = 1000

Arrays = dict[str, np.ndarray]


def train(
    data: LabelledSet, options: TrainingOptions, progress: Progress
) -> tuple[dict[str, Any], Arrays]:
    settings = {"min_gradient": samples.MIN_GRADIENT, **forest_settings(options)}
    frames = _described(data, "Describing", progress)
    descriptors, labels = pool_descriptors(frames, len(data), options)
    _check_textured(data, labels, 1)
    arrays = grow_codebook(descriptors, labels, options, progress)
    del descriptors

    codebook = CODEBOOKS[options.preset](arrays)
    frames = _described(data, "Drawing windows", progress)
    windows = pool_windows(frames, len(data), codebook, options.seed)
    _check_textured(data, windows.labels, 2)
    shape = codebook.word_count, len(data.classes)
    arrays |= fit_classifiers(windows, shape, progress)
    return settings, arrays | window_memory(windows.words, arrays)


def forest_settings(options: TrainingOptions) -> dict[str, Any]:
    """Return the number of trees, S_min and T_max; nothing for a preset with no forest."""
    given = {name: getattr(options, name) for name in FOREST_DEFAULTS}
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        low, high = _FOREST_RANGES[name]
        if options.preset != "paper":
            raise InputError(f"the preset {options.preset} has no forest, so it takes no {name}")
        if not low <= value <= high:
            raise InputError(f"{name} must be from {low} to {high}, not {value}")
    return FOREST_DEFAULTS | given if options.preset == "paper" else {}


def pool_descriptors(
    frames: Iterable[DescribedFrame], frame_count: int, options: TrainingOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Return labelled (n, 32) descriptors from all frames, and their classes."""
    rng = np.random.default_rng([options.seed, 0])
    share = -(-MAX_DESCRIPTORS // max(frame_count, 1))
    # k-means sees no labels, so it spends words on a small class only if shown enough of it.
    evenly = options.preset == "paper-hkm"
    drawn = [samples.draw_descriptors(frame, share, evenly, rng) for frame in frames]
    descriptors, labels = zip(*drawn, strict=True)
    return np.concatenate(descriptors), np.concatenate(labels)


def grow_codebook(
    descriptors: np.ndarray, labels: np.ndarray, options: TrainingOptions, progress: Progress
) -> Arrays:
    """Return a codebook's arrays. A forest's first trees do not depend on how many follow."""
    workers = Workers(options.threads)
    report = partial(progress, "Growing the codebook")
    settings = forest_settings(options)
    if not settings:
        return grow_kmeans_tree(descriptors, options.seed, workers, report)
    grow = partial(
        grow_tree, descriptors, labels, settings["min_split_score"], settings["max_split_trials"]
    )
    seeds = ((options.seed, 1, tree) for tree in range(settings["trees"]))
    trees: list[np.ndarray] = []
    report(0, settings["trees"])
    while batch := list(islice(seeds, workers.count)):
        trees += workers.map(grow, batch)
        report(len(trees), settings["trees"])
    return {"splits": np.stack(trees)}


def pool_windows(
    frames: Iterable[DescribedFrame], frame_count: int, codebook: Codebook, seed: int
) -> WindowPool:
    rng = np.random.default_rng([seed, 2])
    size = samples.descriptors_per_window(codebook.words_per_descriptor)
    total = MAX_WORDS // (size * codebook.words_per_descriptor)
    share = min(-(-total // frame_count), MAX_WINDOWS_PER_FRAME)
    words, labels = [], []
    for frame in frames:
        windows = samples.draw_windows(frame, share, size, rng)
        found = codebook.look_up(frame.descriptors.values).take(windows.members, axis=0)
        words.append(found.reshape(-1, found.shape[1] * found.shape[2]))
        labels.append(windows.labels)
    numbers = np.repeat(np.arange(len(labels)), [len(part) for part in labels])
    return WindowPool(np.concatenate(words), np.concatenate(labels), numbers)


def _described(data: LabelledSet, phase: str, progress: Progress) -> Iterator[DescribedFrame]:
    areas = np.zeros(UNKNOWN + 1, np.int64)
    progress(phase, 0, len(data))
    for done, example in enumerate(data, 1):
        frame = samples.describe_example(example)
        areas += np.bincount(frame.labels.ravel(), minlength=len(areas))
        yield frame
        progress(phase, done, len(data))
    check_two_classes(data, areas[: len(data.classes)].tolist())


def _check_textured(data: LabelledSet, labels: np.ndarray, classes_needed: int) -> None:
    if len(np.unique(labels)) < classes_needed:
        raise InputError(
            f"{data.name}: fewer than two classes are labelled where there is texture. This preset "
            f"needs gradients in a {PATCH} px patch that fits inside the image"
        )
