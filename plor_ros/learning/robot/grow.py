"""Grow a stage by Newton boosting.

Each round shows fresh views to the model so far, samples the cells that are still wrong, records
how random candidate tests respond there, and grows trees on that sample.
"""

from collections.abc import Iterator

import numpy as np

from plor_ros.learning.robot.candidates import draw_reads, vary_reads
from plor_ros.learning.robot.loss import cell_residuals, gather_rows, sample_cells
from plor_ros.learning.robot.splits import (
    BLOCK,
    Sample,
    add_to_scores,
    choose_tests,
    derivatives_of,
    gather_responses,
    newton_steps,
)
from plor_ros.learning.robot.views import View, Views
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.model import ABSENT
from plor_ros.vision.robot.pyramid import plane_count
from plor_ros.vision.robot.trees import DEPTH, LANES, MAX_WEIGHT, Votes, group_count
from plor_ros.vision.simd import aligned_zeros

TREES_PER_ROUND = 64
# Many views, as the cells of one are alike: with few, tests are chosen that tell views apart.
VIEWS_PER_ROUND = 256
ROWS_PER_VIEW = 256
CANDIDATES = 1536
VARIED_SHARE = 0.4  # of candidates: variations on the tests that this stage has chosen so far
TRIALS_PER_LEVEL = 48
TEAM = 4  # trees grown at once, each on its own part of the sample
LEARNING_RATE = 0.2
ROW_WEIGHT = 1.5  # the mean, against which splits.py damps


def grow_stage(earlier: list[Forest], forest: Forest, reach: int, views: Views) -> Iterator[int]:
    """Fill an empty forest's tests and weights, yielding how many trees are done."""
    planes = np.arange(1, plane_count(forest.stride, forest.classes if earlier else 0))
    view_count = min(VIEWS_PER_ROUND, max(64, 16 * len(views.frames)))
    for begin in range(0, len(forest), TREES_PER_ROUND):
        candidates = draw_reads(CANDIDATES, planes, reach, views.rng)
        if begin:
            varied = int(VARIED_SHARE * CANDIDATES)
            chosen = forest.reads[:begin].reshape(-1, 2, 3)
            candidates[:varied] = vary_reads(varied, chosen, reach, views.rng)
        views.show_to([*earlier, forest.subset(np.arange(begin))])
        sample = _draw_sample(views, view_count, candidates, forest.classes)
        for first in range(begin, min(begin + TREES_PER_ROUND, len(forest)), TEAM):
            tests = _grow_team(sample, forest.votes, first, views)
            forest.reads[first : first + TEAM] = candidates[tests[..., 0]]
            forest.thresholds[first : first + TEAM] = tests[..., 1]
            yield first + TEAM


def _draw_sample(views: Views, count: int, candidates: np.ndarray, classes: int) -> Sample:
    rows = count * ROWS_PER_VIEW
    shape = (group_count(classes), rows, LANES)
    responses = aligned_zeros((len(candidates), rows), np.int8)
    sample = Sample(aligned_zeros(shape), aligned_zeros(shape), responses)
    sample.scores[:] = ABSENT  # lanes past the last class

    def sample_view(number: int, view: View) -> None:
        stage = view.cascade.stages[-1]
        level, first = stage.level, number * ROWS_PER_VIEW
        targets, residuals = view.targets[level.stride], view.residuals[level.stride]
        cell_residuals(stage.scores, targets, residuals)
        cells, weights = sample_cells(residuals, stage.cells, ROWS_PER_VIEW, view.rng.random())
        order = view.rng.permutation(ROWS_PER_VIEW)  # so that a block spans the whole view
        cells, weights = cells[order], weights[order]
        gather_rows(stage.scores, cells, np.ones_like(weights), sample.scores, first)
        gather_rows(targets, cells, weights, sample.targets, first)
        row, col = np.divmod(cells, level.pitch)
        places = level.planes.origin + row * level.planes.row_step + col
        gather_responses(level.planes, level.offsets(candidates), places, responses, first)

    views.visit(count, sample_view)
    # Damping is counted in rows, whatever share of the frames is labelled.
    sample.targets[:] *= ROW_WEIGHT * rows / max(float(sample.targets.sum()), 1e-6)
    return sample


def _grow_team(sample: Sample, votes: Votes, first: int, views: Views) -> np.ndarray:
    """Fill TEAM trees' weights, add them to the sample, and return their tests."""
    rng, workers = views.rng, views.workers
    candidates, rows = sample.responses.shape
    blocks = rows // BLOCK
    parts = rng.permuted(np.arange(blocks).reshape(-1, TEAM), axis=1).T * BLOCK
    tried = rng.integers(candidates, size=(TEAM, DEPTH, TRIALS_PER_LEVEL))
    thresholds = sample.responses[tried, rng.integers(rows, size=tried.shape)]
    trials = np.stack([tried, thresholds], axis=3)

    def grow_tree(member: int) -> np.ndarray:
        starts = np.ascontiguousarray(parts[member])
        derivatives = derivatives_of(sample, starts)
        tests, sums = choose_tests(sample.responses, starts, derivatives, trials[member])
        weights = np.rint(newton_steps(sums) * (LEARNING_RATE / votes.unit))
        votes.table[:, first + member] = weights.clip(-MAX_WEIGHT, MAX_WEIGHT).swapaxes(0, 1)
        return tests

    tests = np.array(workers.map(grow_tree, range(TEAM)))
    gains = votes.table[:, first : first + TEAM] * np.float32(votes.unit)
    workers.map(lambda span: add_to_scores(sample, tests, gains, *span), workers.spans(blocks))
    return tests
