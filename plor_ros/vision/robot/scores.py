"""Reading a stack of class scores: which cells are in doubt, and which class wins."""

import numpy as np

from plor_ros.vision.kernel import inline, kernel
from plor_ros.vision.simd import Lanes, exp, full, load, maximum, store, to_int32, to_uint8


@kernel
def doubtful_cells(leads: np.ndarray, columns: int, share: float) -> np.ndarray:
    """Return, ascending, the `share` of cells whose winner leads by least, and any that tie."""
    rows, pitch = leads.shape
    counts = np.zeros(256, np.int64)
    for row in range(rows):
        for col in range(columns):
            counts[leads[row, col]] += 1
    limit = 0
    count = counts[0]
    while count < share * rows * columns and limit < 255:
        limit += 1
        count += counts[limit]
    cells = np.empty(count + 1, np.int32)
    kept = 0
    for row in range(rows):
        for col in range(columns):
            cells[kept] = row * pitch + col  # written anyway, as a branch would be mispredicted
            kept += leads[row, col] <= limit
    return cells[:count]


@inline
def ranking_key(score: Lanes, tag: Lanes) -> Lanes:
    """Pack a score in 1/1024ths above a byte, such as its class, so that one maximum finds both."""
    return (to_int32(score * 1024.0) << 8) + tag


@kernel
def best_classes(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's best class, and as 0..255 its probability."""
    classes, rows, pitch = scores.shape
    area = rows * pitch
    labels = np.empty((rows, pitch), np.uint8)
    confidence = np.empty((rows, pitch), np.uint8)
    for at in range(0, area, 16):
        best = load(scores, at, 16)
        key = ranking_key(best, 0)
        for class_id in range(1, classes):
            score = load(scores, class_id * area + at, 16)
            best = maximum(best, score)
            key = maximum(key, ranking_key(score, class_id))
        total = full(np.float32(0), 16)
        for class_id in range(classes):
            total += exp(load(scores, class_id * area + at, 16) - best)
        store(labels, at, to_uint8(key))
        store(confidence, at, to_uint8(255.4 / maximum(total, 1.0)))
    return labels, confidence
