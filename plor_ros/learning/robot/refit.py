"""Refit all weights together by RMSProp on fresh views. The tests stay as grown.

A stage's scores are added into the final scores, so the final residual reaches it by averaging;
their effect on later stages' tests is ignored. Each stage also answers to its own loss, which keeps
its scores useful as context.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from plor_ros.learning.robot.loss import cell_residuals, gather_rows, sample_cells
from plor_ros.learning.robot.views import View, Views
from plor_ros.vision.kernel import kernel
from plor_ros.vision.robot.channels import CELL
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.trees import BATCH, LANES, LEAVES, MAX_WEIGHT
from plor_ros.vision.simd import (
    aligned_zeros,
    clip,
    load,
    load_scalar,
    sqrt,
    store,
    store_scalar,
    to_int8,
    to_int32,
)

VIEWS_PER_STEP = 6
ROWS_PER_VIEW = {16: 160, 8: 256, 4: 384}
LEARNING_RATE = 0.006
WARM_UP_STEPS = 20
SQUARE_DECAY = 0.01
OWN_LOSS_SHARE = 0.5
DAMPING = 1.0
KEEP = 0.8  # of the trees at each step, so that none comes to depend on another


class Fit(NamedTuple):
    """A forest's state. Weights are (group, tree, leaf, lane), in the forest's units."""

    weights: np.ndarray  # int8: the forest's own table
    exact: np.ndarray  # float32
    mean_squares: np.ndarray  # float32, of the gradient
    words: np.ndarray  # (tree, row) uint8, of this step's sampled cells
    residuals: np.ndarray  # (group, row, lane) float32, likewise
    trees: np.ndarray  # int64: the ones that take part in this step


def refit(forests: list[Forest], steps: int, views: Views) -> Iterator[int]:
    """Change the forests' weights in place, yielding how many steps are done."""
    fits = [_new_fit(forest) for forest in forests]
    for step in range(1, steps + 1):
        thinned = []
        for fit, forest in zip(fits, forests, strict=True):
            fit.trees[:] = np.sort(views.rng.permutation(len(forest))[: len(fit.trees)])
            thinned.append(forest.subset(fit.trees, len(forest) / len(fit.trees)))
        views.show_to(thinned, keep_words=True)
        views.visit(VIEWS_PER_STEP, partial(_sample_view, fits))
        rate = LEARNING_RATE * min(step / WARM_UP_STEPS, 1 - (step - 1) / steps)
        decay = max(1 / step, SQUARE_DECAY)
        updates = [
            partial(rmsprop, fit, pairs, rate / forest.votes.unit, decay)
            for fit, forest in zip(fits, forests, strict=True)
            for pairs in views.workers.spans(len(fit.trees) // 2)
        ]
        views.workers.map(lambda update: update(), updates)
        yield step


def _new_fit(forest: Forest) -> Fit:
    table = forest.votes.table
    rows = VIEWS_PER_STEP * ROWS_PER_VIEW[forest.stride]
    exact = aligned_zeros(table.shape)
    exact[:] = table
    kept = -(-round(KEEP * len(forest)) // BATCH) * BATCH
    words = np.zeros((kept, rows), np.uint8)
    residuals = aligned_zeros((len(table), rows, LANES))
    return Fit(table, exact, aligned_zeros(table.shape), words, residuals, np.arange(kept))


def _sample_view(fits: list[Fit], number: int, view: View) -> None:
    stages, final = view.cascade.stages, view.final_residuals
    cell_residuals(stages[-1].scores, view.targets[CELL], final[CELL])
    view.fill_coarser(final)
    for fit, stage in zip(fits, stages, strict=True):
        stride = stage.level.stride
        residuals, scale = final[stride], 1.0
        if stage is not stages[-1]:
            residuals, scale = view.residuals[stride], 1 - OWN_LOSS_SHARE
            cell_residuals(stage.scores, view.targets[stride], residuals)
            residuals *= OWN_LOSS_SHARE / scale
            residuals += final[stride]
        count = ROWS_PER_VIEW[stride]
        cells, weights = sample_cells(residuals, stage.cells, count, view.rng.random())
        gather_rows(residuals, cells, weights * np.float32(scale), fit.residuals, number * count)
        gather_words(stage.words, cells, fit.words, number * count)


@kernel
def gather_words(words: np.ndarray, cells: np.ndarray, gathered: np.ndarray, first: int) -> None:
    for tree in range(len(words)):
        source, start = tree * words.shape[1], tree * gathered.shape[1] + first
        for row in range(len(cells)):
            store_scalar(
                gathered, start + row, load_scalar(words, source + load_scalar(cells, row))
            )


@kernel
def rmsprop(fit: Fit, pairs: tuple[int, int], rate: float, decay: float) -> None:
    """Move each weight by rate * gradient / (its running RMS + damping), and round it again.

    Two trees' gradients are summed at a time, in cache: neighbouring rows often share a leaf, and
    additions to one leaf must queue.
    """
    weights, exact, mean_squares, words, residuals, trees = fit
    groups, rows, _ = residuals.shape
    size = LEAVES * LANES
    gradients = np.empty(2 * size, np.float32)
    for group in range(groups):
        for first in range(2 * pairs[0], 2 * pairs[1], 2):
            gradients[:] = 0
            for row in range(rows):
                residual = load(residuals, (group * rows + row) * LANES, LANES)
                for member in range(2):
                    word = np.int64(load_scalar(words, (first + member) * rows + row))
                    at = member * size + word * LANES
                    store(gradients, at, load(gradients, at, LANES) + residual)
            for offset in range(0, 2 * size, LANES):
                at = (
                    group * weights.shape[1] + trees[first + offset // size]
                ) * size + offset % size
                gradient = load(gradients, offset, LANES)
                mean_square = load(mean_squares, at, LANES) * (1 - decay)
                mean_square += gradient * gradient * decay + 1e-12
                change = gradient * rate / (sqrt(mean_square) + DAMPING)
                weight = clip(load(exact, at, LANES) + change, -MAX_WEIGHT, MAX_WEIGHT)
                store(mean_squares, at, mean_square)
                store(exact, at, weight)
                # The shift by 200 makes truncation round to nearest.
                store(weights, at, to_int8(to_int32(weight + 200.5) - 200))
