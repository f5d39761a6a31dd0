"""Draw label-free trees, and describe each image in views that vary all but what it shows."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from plor_ros.categorize.dense import BANDS, SIZE, STRIDE, DenseWords, Viewer
from plor_ros.categorize.options import LINEAR, CategorizeOptions
from plor_ros.categorize.vocabulary import (
    Vocabulary,
    check_enough_descriptors,
    check_two_each,
    describe_all,
)
from plor_ros.io.class_folders import ClassFolders
from plor_ros.io.images import read_image
from plor_ros.learning.robot.augment import GREY_SHARE, random_tone_curve
from plor_ros.learning.robot.candidates import draw_reads, draw_thresholds
from plor_ros.learning.training import Progress
from plor_ros.vision.robot.blindness import detail_to_ask_for
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.pyramid import FIXED_PLANES, plane_count
from plor_ros.vision.robot.scale import halved, resized
from plor_ros.vision.robot.trees import BATCH, DEPTH, LEAVES

REACH = 3  # cells
ROWS = 2400  # views of all images together, shared equally among the classes
VIEWS = (2, 16)  # the fewest and most of one image
SMALLEST_CROP = 0.55  # of each side
BORDERED_SHARE = 0.25
_THRESHOLD_IMAGES = 48


def vocabularies(
    data: ClassFolders, sizes: Sequence[int], options: CategorizeOptions, progress: Progress
) -> Iterator[Vocabulary]:
    """Sizes are rounded up to whole batches of trees. A smaller one is the start of the largest."""
    tree_counts = sorted({math.ceil(size / LEAVES / BATCH) * BATCH for size in sizes})
    if options.words:
        cells = math.prod(SIZE) // STRIDE**2
        check_enough_descriptors(data, max(sizes), cells * len(data.files))
    viewer = Viewer()
    forest = _draw_forest(data, tree_counts[-1], viewer, np.random.default_rng(options.seed))
    words = DenseWords(*_to_file(forest, len(forest), 0.0))
    view_counts = np.rint(ROWS / len(data.classes) / np.bincount(data.labels)).clip(*VIEWS)

    def describe(number: int, image: np.ndarray) -> tuple[float, list[np.ndarray]]:
        if not viewer.look_at(image):
            return 1.0, []
        rng = np.random.default_rng([options.seed, number])
        others = int(view_counts[data.labels[number]]) - 1 if options.classifier == LINEAR else 0
        histograms = map(words.histogram, [image, *_varied_views(image, others, rng)])
        return viewer.detail(), [counts for counts in histograms if counts.any()]

    details, rows = zip(*describe_all(data.files, describe, options.threads, progress), strict=True)
    check_two_each(data, list(map(bool, rows)))
    images = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    counts = np.array([row for views in rows for row in views])
    del rows
    min_detail = min(detail_to_ask_for(list(details)), min(details)) / 2
    for trees in tree_counts:
        settings, arrays = _to_file(forest, trees, min_detail)
        bins = trees * BANDS * LEAVES
        yield Vocabulary(trees * LEAVES, settings, arrays, counts[:, :bins], images)


def _draw_forest(
    data: ClassFolders, trees: int, viewer: Viewer, rng: np.random.Generator
) -> Forest:
    forest = Forest.empty(STRIDE, trees, 1, unit=0.0)
    reads = draw_reads(trees * DEPTH, np.arange(FIXED_PLANES, plane_count(STRIDE, 0)), REACH, rng)
    forest.reads[:] = reads.reshape(forest.reads.shape)
    chosen = rng.permutation(len(data.files))[:_THRESHOLD_IMAGES]
    for turn, number in enumerate(chosen):
        viewer.look_at(read_image(data.files[number]))
        tests = slice(turn, None, len(chosen))
        forest.thresholds.ravel()[tests] = draw_thresholds(viewer.level, reads[tests], rng)
    return forest


def _to_file(
    forest: Forest, trees: int, min_detail: float
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    tree_settings, arrays = forest.to_file("trees")
    settings = {"trees": tree_settings, "min_detail": min_detail}
    return settings, {name: array[:trees] for name, array in arrays.items()}


def _varied_views(image: np.ndarray, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Vary framing, shape, resolution, light and borders, so that none of them tells a class.

    Nothing is mirrored: a turn to the left may be a class.
    """
    while min(image.shape[:2]) >= 4 * SIZE[0]:
        image = halved(image)
    whole = np.array(image.shape[1::-1])
    for _ in range(count):
        size = np.ceil(whole * rng.uniform(SMALLEST_CROP, 1, 2)).astype(int)
        left, top = rng.integers(whole - size + 1)
        view = image[top : top + size[1], left : left + size[0]]
        width, height = (np.array(SIZE) * np.exp(rng.uniform(-0.3, 0.5))).astype(int).tolist()
        view = cv2.LUT(resized(view, (width, height)), random_tone_curve(rng))
        if rng.random() < BORDERED_SHARE:
            rows, columns = (rng.uniform(0, 0.15, 2) * (height, width)).astype(int).tolist()
            shade = (int(rng.choice([0, 255, int(rng.integers(256))])),) * 3
            view = cv2.copyMakeBorder(
                view, rows, rows, columns, columns, cv2.BORDER_CONSTANT, value=shade
            )
        yield cv2.cvtColor(view, cv2.COLOR_BGR2GRAY) if rng.random() < GREY_SHARE else view
