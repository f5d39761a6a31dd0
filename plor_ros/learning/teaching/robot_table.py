"""Give a `robot` model the trees of a taught table, and its memory in their words."""

import dataclasses
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from plor_ros.io.model_file import Model
from plor_ros.learning.cells import cell_labels
from plor_ros.learning.robot.candidates import draw_reads, draw_thresholds
from plor_ros.learning.robot.frames import MAX_WORKING_AREA, TrainingFrames
from plor_ros.learning.teaching.base import variations
from plor_ros.learning.teaching.blank import least_model, sample_picture, unnamed_model
from plor_ros.learning.teaching.memory import memory_arrays, memory_size
from plor_ros.learning.teaching.robot_base import RobotBase, read_stages, table_name, without
from plor_ros.learning.teaching.rows import draw
from plor_ros.limits import UNKNOWN
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.model import ABSENT, RobotModel
from plor_ros.vision.robot.pyramid import FIXED_PLANES, first_context_plane, plane_count
from plor_ros.vision.robot.scale import resized, size_with
from plor_ros.vision.robot.taught import Table, known_classes
from plor_ros.vision.workers import Workers

# By stride: a tree costs four times as much on each finer grid.
TREES = {16: 96, 8: 112, 4: 32}  # on top of trained stages
TREES_FROM_NOTHING = {16: 64, 8: 240, 4: 48}
REACH = 3  # cells. Tests that look further learn the layout of the few frames that are labelled
ROW_SHARE = 0.1  # of tests, that ask how high in the frame a cell is
CONTEXT_SHARE = 0.5  # that read the stages' scores, if there are any
MEMORY_FRAMES = 256
MEMORY_BALANCE = 0.8  # a cell's chance to be remembered is its class's share ** -MEMORY_BALANCE
# On top of trained stages, a threshold is the median at this many cells. Even splits use more
# leaves, so that fewer cells elsewhere share a stroke's words.
THRESHOLD_CELLS = 15
_THRESHOLD_VIEWS = 4
_ROW_PLANE = 1


def from_nothing(image: np.ndarray, rng: np.random.Generator) -> Model:
    """Return a model that knows no class, with trees that suit frames like this one."""
    height, width = image.shape[:2]
    size = size_with(min(height * width, MAX_WORKING_AREA), width / height)
    # The sample picture keeps a first frame that is plain, or dark, from wasting every tree.
    images = [image, image, image, sample_picture(size)]
    bias = np.full(2, ABSENT, np.float32)
    return _with_trees(least_model(size), TREES_FROM_NOTHING, images, bias, rng)


def with_table(model: Model, images: Sequence[np.ndarray], rng: np.random.Generator) -> Model:
    """Return a trained model with a table of zeros, whose trees suit frames like these."""
    return _with_trees(model, TREES, images, _bias_of(read_stages(model)), rng)


def with_any_table(model: Model, rng: np.random.Generator) -> Model:
    """Return a model that has a table, even if it was saved without one."""
    if table_name(model):
        return model
    return with_table(model, [sample_picture(read_stages(model).size)], rng)


def untaught(model: Model) -> Model:
    """Return a model's stages and its table's trees, without the table's weights or a memory."""
    stages = read_stages(model)
    known = len(stages.prior)
    table = Table.from_file(
        str(table_name(model)), len(model.classes), model.settings, model.arrays
    )
    forests = [Forest.empty(each.stride, len(each), known, 0.0) for each in table.forests]
    for forest, earlier in zip(forests, table.forests, strict=True):
        forest.reads, forest.thresholds = earlier.reads, earlier.thresholds
    settings, arrays = Table(forests, _bias_of(stages)).to_file("untaught")
    return dataclasses.replace(
        model,
        classes=model.classes[:known],
        colors=model.colors[:known],
        settings=without(model.settings, "taught") | settings,
        arrays=without(model.arrays, "taught", "memory/") | arrays,
    )


def _bias_of(stages: RobotModel) -> np.ndarray:
    return np.where(stages.prior > ABSENT, 0, ABSENT).astype(np.float32)


def with_memory(
    stages: RobotModel, frames: TrainingFrames, rng: np.random.Generator
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return newly trained stages' settings and arrays, with a table and a memory in its words."""
    numbers = rng.permutation(len(frames))[:MEMORY_FRAMES].tolist()
    model = with_table(unnamed_model(stages), [frames[number][0] for number in numbers[:16]], rng)
    base = RobotBase(model)
    view_count = min(MEMORY_FRAMES // len(numbers), 4)
    count = memory_size(base.no_words, len(model.classes)) // (len(numbers) * view_count)
    class_weights = np.zeros(UNKNOWN + 1)
    class_weights[: len(model.classes)] = np.maximum(frames.class_shares, 1e-5) ** -MEMORY_BALANCE
    described = []
    for number in numbers:
        image, mask = frames[number]
        views = base.views(base.prepared(image), view_count, rng)
        weights = class_weights[cell_labels(mask, views[0].sources.shape)].ravel()
        for view in views:
            described.append(view.describe(draw(weights[view.sources], min(count, 128), rng), rng))
    words, scores = map(np.concatenate, zip(*described, strict=True))
    order = rng.permutation(len(words))
    return dict(model.settings), {**model.arrays, **memory_arrays(words[order], scores[order])}


def _with_trees(
    model: Model,
    counts: dict[int, int],
    images: Sequence[np.ndarray],
    bias: np.ndarray,
    rng: np.random.Generator,
) -> Model:
    stages = read_stages(model)
    forests = [Forest.empty(stride, count, len(bias), 0.0) for stride, count in counts.items()]
    for forest in forests:
        _draw_tests(forest, known_classes(stages), rng)
    _draw_thresholds(forests, stages, images, rng)
    settings, arrays = Table(forests, bias).to_file("untaught")
    settings, arrays = {**model.settings, **settings}, {**model.arrays, **arrays}
    return dataclasses.replace(model, settings=settings, arrays=arrays)


def _draw_tests(forest: Forest, context_classes: int, rng: np.random.Generator) -> None:
    reads = forest.reads.reshape(-1, 2, 3)
    first_context = first_context_plane(forest.stride)
    reads[:] = draw_reads(len(reads), np.arange(FIXED_PLANES, first_context), REACH, rng)
    if context_classes:
        context = np.arange(first_context, plane_count(forest.stride, context_classes))
        chosen = np.flatnonzero(rng.random(len(reads)) < CONTEXT_SHARE)
        reads[chosen] = draw_reads(len(chosen), context, REACH, rng)
    reads[rng.random(len(reads)) < ROW_SHARE] = (_ROW_PLANE, 0, 0), (0, 0, 0)


def _draw_thresholds(
    forests: list[Forest],
    stages: RobotModel,
    images: Sequence[np.ndarray],
    rng: np.random.Generator,
) -> None:
    cascade = stages.cascade(stages.size, Workers(1))
    cells = THRESHOLD_CELLS if known_classes(stages) else 1
    each = -(-_THRESHOLD_VIEWS // len(images))
    views = (variations(resized(image, stages.size), each, rng) for image in images)
    for number, (picture, _) in enumerate(chain.from_iterable(views)):
        cascade.run(picture)
        mine = slice(number, None, each * len(images))
        for forest in forests:
            level = cascade.pyramid.levels[forest.stride]
            reads = forest.reads.reshape(-1, 2, 3)[mine]
            drawn = draw_thresholds(level, reads.repeat(cells, axis=0), rng)
            forest.thresholds.ravel()[mine] = np.median(drawn.reshape(len(reads), -1), axis=1)
