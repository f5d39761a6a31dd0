"""Evaluate level-shared trees.

Every node on a level asks the same question: is one read of the planes, less another, above a
threshold? A tree is thus DEPTH questions whose answers, read as bits, number a leaf: the cell's
visual word. A run of cells is answered with a few vector instructions and no branch.

A cell is named by its place in a stack: row * pitch + col.
"""

from typing import NamedTuple

import numpy as np

from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.robot.grids import RUN
from plor_ros.vision.robot.planes import Planes
from plor_ros.vision.simd import (
    Lanes,
    aligned_zeros,
    full,
    greater,
    load,
    load_scalar,
    store,
    store_scalar,
    to_int16,
    to_uint8,
)

DEPTH = 6
LEAVES = 1 << DEPTH
LANES = 16  # classes whose weights are added at once
BATCH = 8  # trees added in one pass over the cells; a forest has a multiple of this
MAX_WEIGHT = 31  # so that four weights add up within a byte
MAX_TREES = 1024  # in a forest, so that all its weights add up within 16 bits


class Questions(NamedTuple):
    offsets: np.ndarray  # (tree, level, 2) int64: where the two reads lie in the planes
    thresholds: np.ndarray  # (tree, level) int8


class Votes(NamedTuple):
    table: np.ndarray  # (group of classes, tree, leaf, lane) int8
    unit: float  # the score that a weight of 1 stands for


def group_count(classes: int) -> int:
    return -(-classes // LANES)


def packed_table(weights: np.ndarray) -> np.ndarray:
    """Lay (tree, leaf, class) weights out for `Votes`."""
    trees, _, classes = weights.shape
    table = aligned_zeros((group_count(classes), trees, LEAVES, LANES), np.int8)
    for group, part in enumerate(table):
        columns = weights[..., group * LANES : (group + 1) * LANES]
        part[..., : columns.shape[2]] = columns
    return table


def unpacked_table(table: np.ndarray, classes: int) -> np.ndarray:
    return np.ascontiguousarray(np.concatenate(list(table), axis=2)[..., :classes])


def new_words(trees: int, stack: np.ndarray) -> np.ndarray:
    """Return room for (tree, cell) words. The spare line keeps trees in different cache sets."""
    return aligned_zeros((trees, -(-stack[0].size // 64) * 64 | 64), np.uint8)


@inline
def _runs_of(cells: np.ndarray, pitch: int, planes: Planes) -> np.ndarray:
    """Cover the ascending `cells` with the fewest runs. Return their cells and planes' indices."""
    runs = np.empty((len(cells), 2), np.int64)
    count = 0
    end = 0
    for cell in cells:
        if cell >= end:
            row = cell // pitch
            col = min(cell - row * pitch, pitch - RUN)
            runs[count, 0] = row * pitch + col
            runs[count, 1] = planes.origin + row * planes.row_step + col
            count += 1
            end = row * pitch + col + RUN
    return runs[:count]


@inline
def _descend(values: np.ndarray, at: int, question: tuple[int, int, Lanes], node: Lanes) -> Lanes:
    first, second, threshold = question
    difference = load(values, at + first, RUN) - load(values, at + second, RUN)
    return node + node - greater(difference, threshold)


@inline
def _question(questions: Questions, number: int) -> tuple[int, int, Lanes]:
    offsets, thresholds = questions
    threshold = full(load_scalar(thresholds, number), RUN)
    return load_scalar(offsets, 2 * number), load_scalar(offsets, 2 * number + 1), threshold


@kernel
def _find_words(
    values: np.ndarray, runs: np.ndarray, questions: Questions, tree: int, words: np.ndarray
) -> None:
    """Fill words[tree % len(words)]. The questions are read first, to stay in registers."""
    start = tree % len(words) * words.shape[1]
    level0 = _question(questions, tree * DEPTH)
    level1 = _question(questions, tree * DEPTH + 1)
    level2 = _question(questions, tree * DEPTH + 2)
    level3 = _question(questions, tree * DEPTH + 3)
    level4 = _question(questions, tree * DEPTH + 4)
    level5 = _question(questions, tree * DEPTH + 5)
    for run in range(len(runs)):
        at = load_scalar(runs, 2 * run + 1)
        node = _descend(values, at, level0, full(np.int8(0), RUN))
        node = _descend(values, at, level1, node)
        node = _descend(values, at, level2, node)
        node = _descend(values, at, level3, node)
        node = _descend(values, at, level4, node)
        node = _descend(values, at, level5, node)
        store(words, start + load_scalar(runs, 2 * run), to_uint8(node))


@kernel
def _add_batch(words: np.ndarray, cells: np.ndarray, table: np.ndarray, totals: np.ndarray) -> None:
    """Add BATCH trees to int16 totals. Four weights are summed as bytes, to widen less often."""
    step = words.shape[1]
    for number in range(len(cells)):
        cell = load_scalar(cells, number)
        total = load(totals, number * LANES, LANES)
        for first in range(0, BATCH, 4):
            four = full(np.int8(0), LANES)
            for offset in range(4):
                tree = first + offset
                word = np.int64(load_scalar(words, tree * step + cell))
                four += load(table, (tree * LEAVES + word) * LANES, LANES)
            total += to_int16(four)
        store(totals, number * LANES, total)


@kernel
def add_votes(
    planes: Planes,
    questions: Questions,
    votes: Votes,
    cells: np.ndarray,
    words: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add each tree's weights to a stack of scores, at the ascending int32 `cells`.

    `words` has BATCH rows of scratch, or a row for every tree, to keep the words of those cells.
    """
    classes, rows, pitch = scores.shape
    groups, trees, _, _ = votes.table.shape
    runs = _runs_of(cells, pitch, planes)
    totals = np.zeros((groups, len(cells), LANES), np.int16)
    for batch in range(0, trees, BATCH):
        for tree in range(batch, batch + BATCH):
            _find_words(planes.values, runs, questions, tree, words)
        for group in range(groups):
            _add_batch(
                words[batch % len(words) :], cells, votes.table[group, batch:], totals[group]
            )
    unit = np.float32(votes.unit)
    for class_id in range(classes):
        column = class_id // LANES * len(cells) * LANES + class_id % LANES
        for number in range(len(cells)):
            at = class_id * rows * pitch + load_scalar(cells, number)
            gain = np.float32(load_scalar(totals, column + number * LANES)) * unit
            store_scalar(scores, at, load_scalar(scores, at) + gain)


@kernel
def words_at(planes: Planes, questions: Questions, pitch: int, cells: np.ndarray) -> np.ndarray:
    """Return the (tree, cell) uint8 words of the ascending int32 `cells`."""
    found = np.empty((len(questions.offsets), len(cells)), np.uint8)
    if len(cells):
        runs = _runs_of(cells, pitch, planes)
        words = np.empty((1, cells[-1] + RUN), np.uint8)
        for tree in range(len(found)):
            _find_words(planes.values, runs, questions, tree, words)
            for number in range(len(cells)):
                found[tree, number] = load_scalar(words, cells[number])
    return found
