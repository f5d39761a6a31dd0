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
    to_float,
    to_int16,
    to_uint8,
    transposed_8x16,
)

DEPTH = 6
LEAVES = 1 << DEPTH
LANES = 16  # classes whose weights are added at once
BATCH = 8  # a forest has a multiple of this many trees
MAX_WEIGHT = 31  # so that four weights add up within a byte
MAX_TREES = 1024  # in a forest, so that all its weights add up within 16 bits
_PASS = 4 * BATCH  # trees added in one pass over the cells
# Cells are taken a span at a time, so that the step between two trees' words is a constant, which
# needs no register. The step has room for overhanging runs, and puts trees in different cache sets.
_SPAN = 3072
_STEP = _SPAN + 3 * 64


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
    """Return room for the (tree, cell) words of a stack's cells."""
    return np.zeros((trees, stack[0].size), np.uint8)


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
    values: np.ndarray,
    runs: np.ndarray,
    questions: Questions,
    tree: int,
    words: np.ndarray,
    start: int,
) -> None:
    """Fill words[start + cell]. The questions are read first, to stay in registers."""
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


@inline
def _votes_of_batch(words: np.ndarray, at: int, table: np.ndarray, batch: int) -> Lanes:
    """Four weights are summed as bytes, to widen less often."""
    total = full(np.int16(0), LANES)
    for half in range(2):
        four = full(np.int8(0), LANES)
        for offset in range(4):
            tree = batch * BATCH + 4 * half + offset
            word = np.int64(load_scalar(words, tree * _STEP + at))
            four += load(table, (tree * LEAVES + word) * LANES, LANES)
        total += to_int16(four)
    return total


@kernel
def _add_pass(
    words: np.ndarray, start: int, cells: np.ndarray, table: np.ndarray, totals: np.ndarray
) -> None:
    """Add the table's first _PASS trees, or all if it has fewer, to int16 totals."""
    following = start + load_scalar(cells, 0)
    for number in range(len(cells)):
        # Reading the next cell now takes a link out of each chain of dependent loads.
        at, following = following, start + load_scalar(cells, min(number + 1, len(cells) - 1))
        gain = _votes_of_batch(words, at, table, 0)
        if len(table) >= _PASS:  # unrolled, so that every offset is a constant
            gain += _votes_of_batch(words, at, table, 1) + _votes_of_batch(words, at, table, 2)
            gain += _votes_of_batch(words, at, table, 3)
        else:
            for batch in range(1, len(table) // BATCH):
                gain += _votes_of_batch(words, at, table, batch)
        store(totals, number * LANES, load(totals, number * LANES, LANES) + gain)


@kernel
def _add_totals(totals: np.ndarray, unit: float, cells: np.ndarray, scores: np.ndarray) -> None:
    """Add (cell, lane) totals to the first layers of a stack: eight cells at once, if in a row."""
    classes, area = min(len(scores), LANES), scores[0].size
    by_class = np.empty(8 * LANES, np.int16)
    scale = np.float32(unit)
    number = 0
    while number < len(cells):
        cell = load_scalar(cells, number)
        if number + 7 < len(cells) and load_scalar(cells, number + 7) == cell + 7:
            store(by_class, 0, transposed_8x16(load(totals, number * LANES, 128)))
            for lane in range(classes):
                gains = to_float(load(by_class, 8 * lane, 8)) * scale
                store(scores, lane * area + cell, load(scores, lane * area + cell, 8) + gains)
            number += 8
        else:
            for lane in range(classes):
                gain = np.float32(load_scalar(totals, number * LANES + lane)) * scale
                at = lane * area + cell
                store_scalar(scores, at, load_scalar(scores, at) + gain)
            number += 1


@kernel
def add_votes(
    planes: Planes,
    questions: Questions,
    votes: Votes,
    cells: np.ndarray,
    kept_words: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add each tree's weights to a stack of scores, at the ascending int32 `cells`.

    `kept_words` has no rows, or one for every tree, to keep the words of those cells.
    """
    groups, trees, _, _ = votes.table.shape
    words = np.empty(_PASS * _STEP, np.uint8)
    while len(cells):
        count = 1
        while count < len(cells) and cells[count] < cells[0] + _SPAN:
            count += 1
        span, cells = cells[:count], cells[count:]
        runs = _runs_of(span, scores.shape[2], planes)
        start = -(runs[0, 0] // RUN * RUN)
        totals = np.zeros((groups, count, LANES), np.int16)
        for first in range(0, trees, _PASS):
            for tree in range(first, min(first + _PASS, trees)):
                at = (tree - first) * _STEP + start
                _find_words(planes.values, runs, questions, tree, words, at)
                if len(kept_words):
                    for run in range(len(runs)):
                        cell = runs[run, 0]
                        kept = tree * kept_words.shape[1] + cell
                        store(kept_words, kept, load(words, at + cell, RUN))
            for group in range(groups):
                _add_pass(words, start, span, votes.table[group, first:], totals[group])
        for group in range(groups):
            _add_totals(totals[group], votes.unit, span, scores[group * LANES :])


@kernel
def words_at(planes: Planes, questions: Questions, pitch: int, cells: np.ndarray) -> np.ndarray:
    """Return the (tree, cell) uint8 words of the ascending int32 `cells`."""
    found = np.empty((len(questions.offsets), len(cells)), np.uint8)
    if len(cells):
        runs = _runs_of(cells, pitch, planes)
        words = np.empty(cells[-1] + RUN, np.uint8)
        for tree in range(len(found)):
            _find_words(planes.values, runs, questions, tree, words, 0)
            for number in range(len(cells)):
                found[tree, number] = load_scalar(words, cells[number])
    return found
