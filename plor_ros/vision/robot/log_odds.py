"""Each class's log(p / (1 - p)), from softmax scores."""

import numpy as np

from plor_ros.vision.kernel import kernel
from plor_ros.vision.pipeline import MAX_LOG_ODDS
from plor_ros.vision.simd import clip, exp, full, load, log2, maximum, minimum, store

_LN_2 = 0.693147


@kernel
def log_odds(scores: np.ndarray, columns: int) -> np.ndarray:
    """Turn (class, row, pitch) scores into (row, column, class), within 0.02."""
    classes, rows, pitch = scores.shape
    area = rows * pitch
    out = np.empty((rows, columns, classes), np.float32)
    line = np.empty((classes, pitch), np.float32)
    for row in range(rows):
        for first in range(0, columns, 16):
            at = row * pitch + first
            best = load(scores, at, 16)
            second = minimum(best, load(scores, area + at, 16))
            for class_id in range(1, classes):
                score = load(scores, class_id * area + at, 16)
                second = maximum(second, minimum(best, score))
                best = maximum(best, score)
            # The rivals' odds are summed against the runner-up's, or the winner would swamp them.
            rivals = full(np.float32(-1), 16)
            for class_id in range(classes):
                score = load(scores, class_id * area + at, 16)
                rivals += exp(minimum(score - second, 0.0))
            lead = best - second
            winners_value = lead - log2(rivals) * _LN_2
            total = rivals * exp(0.0 - lead) + 1.0
            for class_id in range(classes):
                score = load(scores, class_id * area + at, 16)
                behind = score - best
                value = behind - log2(maximum(total - exp(behind), 1.0)) * _LN_2
                is_winner = clip((score - second) * 1e20, 0.0, 1.0)
                value += (winners_value - value) * is_winner
                store(line, class_id * pitch + first, clip(value, -MAX_LOG_ODDS, MAX_LOG_ODDS))
        for column in range(columns):
            for class_id in range(classes):
                out[row, column, class_id] = line[class_id, column]
    return out
