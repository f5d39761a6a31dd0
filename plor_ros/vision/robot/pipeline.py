"""From a frame to labels and confidence with a `robot` model."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from plor_ros.limits import UNKNOWN
from plor_ros.vision.pipeline import MAX_LOG_ODDS, Labelling
from plor_ros.vision.robot.blindness import is_blind
from plor_ros.vision.robot.borders import pixel_labels
from plor_ros.vision.robot.log_odds import log_odds
from plor_ros.vision.robot.model import RobotModel
from plor_ros.vision.robot.resampling import resized_labels
from plor_ros.vision.robot.scale import Size, as_trained, working_size
from plor_ros.vision.robot.scores import best_classes
from plor_ros.vision.robot.taught import Table, TableAtWork, known_classes, stage_class_count
from plor_ros.vision.workers import Workers

_KEPT_SIZES = 4  # cameras of different shapes that can take turns with no new buffers


def build(
    preset: str,
    class_count: int,
    settings: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    workers: Workers,
) -> "RobotPipeline":
    if "taught" not in settings:
        return RobotPipeline(RobotModel.from_file(class_count, settings, arrays), workers)
    model = RobotModel.from_file(stage_class_count(class_count, arrays), settings, arrays)
    return RobotPipeline(model, workers, Table.from_file("taught", class_count, settings, arrays))


class RobotPipeline:
    def __init__(self, model: RobotModel, workers: Workers, table: Table | None = None) -> None:
        self.model = model
        width, height = working_size(model.size, model.size)
        # One is softened, and the other resized.
        self.rehearsal_sizes: Sequence[Size] = [(width, height), (width + 1, height)]
        self._cascade = functools.lru_cache(_KEPT_SIZES)(lambda size: model.cascade(size, workers))
        self._taught = table and functools.lru_cache(_KEPT_SIZES)(
            lambda cascade: TableAtWork(table, cascade.pyramid, workers)
        )

    def label(self, frame: np.ndarray) -> Labelling:
        height, width = frame.shape[:2]
        size = working_size((width, height), self.model.size)
        cascade = self._cascade(size)
        scores = cascade.run(as_trained(frame, size)).scores
        if self._taught:
            scores = self._taught(cascade).added_to(scores, known_classes(self.model))
        else:
            scores = scores.copy()
        grey, cell_grey = cascade.pyramid.grey, cascade.pyramid.cell_grey
        columns = cell_grey.shape[1]
        if is_blind(cell_grey, self.model.min_detail):
            return _nothing_seen((height, width), (*cell_grey.shape, len(scores)))

        cell_labels, confidence = best_classes(scores)
        labels = pixel_labels(scores, cell_labels, grey, cell_grey)
        return Labelling(
            resized_labels(labels, (width, height)),
            cv2.resize(confidence[:, :columns], (width, height)),
            lambda: log_odds(scores, columns),
        )


def _nothing_seen(shape: tuple[int, int], cells: tuple[int, ...]) -> Labelling:
    labels = np.full(shape, UNKNOWN, np.uint8)
    return Labelling(
        labels, np.zeros_like(labels), lambda: np.full(cells, -MAX_LOG_ODDS, np.float32)
    )
