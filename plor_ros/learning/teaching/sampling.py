"""Choose the cells of a labelled frame that become rows."""

from collections.abc import Sequence

import numpy as np

from plor_ros.learning.teaching.base import View
from plor_ros.learning.teaching.regimes import Regime
from plor_ros.learning.teaching.rows import Kind, Rows, draw, joined
from plor_ros.learning.teaching.spread import spread
from plor_ros.limits import UNKNOWN

LABELLED_PER_VIEW = 400
UNLABELLED_PER_VIEW = 100
NEWEST_CELLS = 400
SPREAD_WEIGHT = 0.5
BALANCE = 0.5  # within a frame, a cell's chance is its class's area ** -BALANCE


def frame_rows(
    views: Sequence[View],
    labels: np.ndarray,
    picture: np.ndarray,
    machine: bool,
    regime: Regime,
    rng: np.random.Generator,
) -> Rows:
    """Return rows from every view, in the order in which they are worth keeping."""
    nearest, distances = (each.ravel() for each in spread(labels, picture))
    weights = np.where(
        distances > 0, SPREAD_WEIGHT * np.maximum(1 - distances / regime.reach, 0), 1
    )
    areas = np.bincount(nearest, weights, UNKNOWN + 1)
    nearest[weights == 0] = UNKNOWN
    # The extra place is for sources of -1.
    chances = np.append(weights * np.maximum(areas, 1)[nearest] ** -BALANCE, 0)
    unlabelled = np.append(weights == 0, False)
    parts = []
    for view in views:
        sources = view.sources.ravel()
        count = min(LABELLED_PER_VIEW, 4 * int(np.count_nonzero(weights)))
        cells = draw(chances[sources], count, rng)
        if regime.unlabelled:
            cells = np.append(cells, draw(unlabelled[sources], UNLABELLED_PER_VIEW, rng))
        shown = sources[cells]
        kinds = np.full(len(cells), Kind.MACHINE if machine else Kind.LIKE_STROKE, np.uint8)
        if view is views[0] and not machine:
            kinds[distances[shown] == 0] = Kind.STROKE
        kinds[nearest[shown] == UNKNOWN] = Kind.UNLABELLED
        words, scores = view.describe(cells, rng)
        parts.append(Rows(words, scores, nearest[shown], kinds))
    rows = joined(parts)
    order = rng.permutation(len(rows.labels))
    # One row of each class leads, so that no thinning loses a class.
    _, firsts = np.unique(rows.labels[order], return_index=True)
    return rows.take(np.append(order[firsts], np.delete(order, firsts)))


def newest_rows(view: View, labels: np.ndarray, draws: int, rng: np.random.Generator) -> Rows:
    """Return `draws` rows running for each labelled cell of the plain view, or for a sample."""
    cells = np.flatnonzero((labels != UNKNOWN) & (view.sources >= 0))
    cells = rng.permutation(cells)[:NEWEST_CELLS].repeat(draws)
    words, scores = view.describe(cells, rng)
    return Rows(words, scores, labels.ravel()[cells], np.full(len(cells), Kind.NEWEST, np.uint8))
