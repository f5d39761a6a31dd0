"""Teaching a `robot` model: its taught table's words, and the table in its file."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from plor_ros.io.model_file import Model
from plor_ros.learning.teaching.base import View, variations
from plor_ros.learning.teaching.rows import rounded_scores
from plor_ros.vision.robot.channels import CELL
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.model import ABSENT, RobotModel
from plor_ros.vision.robot.scale import Size, as_trained, working_size
from plor_ros.vision.robot.taught import (
    Table,
    TableAtWork,
    known_classes,
    stage_class_count,
    with_stage_scores,
)
from plor_ros.vision.robot.trees import (
    LEAVES,
    MAX_WEIGHT,
    Votes,
    packed_table,
    unpacked_table,
    words_at,
)
from plor_ros.vision.workers import Workers

MIN_UNIT, MAX_UNIT = 1 / 1024, 1 / 8


class RobotView:
    """Keeps its planes, so that a further stroke on a frame costs only the look-up of words."""

    sources: np.ndarray

    def __init__(self, stages: RobotModel, table: Table, size: Size) -> None:
        workers = Workers(1)
        self.size = size
        self._cascade = stages.cascade(size, workers)
        pyramid = self._cascade.pyramid
        self.levels = [pyramid.levels[forest.stride] for forest in table.forests]
        self._questions = [
            level.questions(forest.reads, forest.thresholds)
            for level, forest in zip(self.levels, table.forests, strict=True)
        ]
        self._known, self._classes = known_classes(stages), len(table.bias)
        self._earlier_teaching = None
        if any(forest.votes.unit for forest in table.forests):
            unbiased = Table(table.forests, np.zeros_like(table.bias))
            self._earlier_teaching = TableAtWork(unbiased, pyramid, workers)

    def look_at(self, picture: np.ndarray, sources: np.ndarray) -> None:
        self.sources = sources
        self._stage_scores = self._cascade.run(picture).scores
        self._taught_scores = self._earlier_teaching.run() if self._earlier_teaching else None

    def describe(self, cells: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """On a coarse grid, one of the four cells around is drawn, by its bilinear weight."""
        place = np.array(np.divmod(cells, self.sources.shape[1]))
        words = []
        for level, questions in zip(self.levels, self._questions, strict=True):
            jitter = rng.random(place.shape) - 0.5 if level.stride > CELL else 0
            row, col = ((place + 0.5) * (CELL / level.stride) + jitter).astype(np.int32)
            wanted = np.minimum(row, level.rows - 1) * level.pitch
            wanted += np.minimum(col, level.columns - 1)
            ascending, back = np.unique(wanted, return_inverse=True)
            found = words_at(level.planes, questions, level.pitch, ascending)
            words.append(np.ascontiguousarray(found.T).take(back, axis=0))
        row, col = place
        stage_scores = np.ascontiguousarray(self._stage_scores[:, row, col])
        taught = np.zeros((self._classes, len(cells)), np.float32)
        if self._taught_scores is not None:
            taught[:] = self._taught_scores[:, row, col]
        scores = with_stage_scores(taught, stage_scores - stage_scores.max(axis=0), self._known)
        return np.hstack(words), rounded_scores(scores.T)


def read_stages(model: Model) -> RobotModel:
    known = stage_class_count(len(model.classes), model.arrays)
    return RobotModel.from_file(known, model.settings, model.arrays)


def table_name(model: Model) -> str | None:
    """A model that is not yet taught keeps its table under a name that segmenters pass over."""
    return next((name for name in ("taught", "untaught") if name in model.settings), None)


class RobotBase:
    word_step = LEAVES
    draws = 4

    def __init__(self, model: Model) -> None:
        """`model` has a table: see `with_table`."""
        self.model = model
        self._stages = read_stages(model)
        name = str(table_name(model))
        self._table = Table.from_file(name, len(model.classes), model.settings, model.arrays)
        self.bias = self._table.bias
        trees = sum(map(len, self._table.forests))
        self.no_words = np.zeros((0, trees), np.uint8)
        self.word_count = trees * LEAVES
        self._views: list[RobotView] = []

    def prepared(self, image: np.ndarray) -> np.ndarray:
        return as_trained(image, working_size((image.shape[1], image.shape[0]), self._stages.size))

    def views(self, picture: np.ndarray, count: int, rng: np.random.Generator) -> list[View]:
        size = picture.shape[1], picture.shape[0]
        views = self._views = [view for view in self._views if view.size == size]
        views += [RobotView(self._stages, self._table, size) for _ in range(count - len(views))]
        for view, variation in zip(views, variations(picture, count, rng), strict=False):
            view.look_at(*variation)
        return list(views[:count])

    def taught(
        self, table: np.ndarray, bias: np.ndarray, least_detail: float
    ) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        changes = table.reshape(-1, LEAVES, len(bias))
        ends = np.cumsum([len(forest) for forest in self._table.forests])
        forests = [
            _changed(forest, change, bias > ABSENT)
            for forest, change in zip(self._table.forests, np.split(changes, ends), strict=False)
        ]
        settings, arrays = Table(forests, bias).to_file("taught")
        settings["min_detail"] = min(self._stages.min_detail, least_detail)
        return (
            without(self.model.settings, "untaught") | settings,
            without(self.model.arrays, "untaught") | arrays,
        )


def _changed(forest: Forest, change: np.ndarray, present: np.ndarray) -> Forest:
    weights = change * present
    if forest.votes.unit:
        earlier = unpacked_table(forest.votes.table, forest.classes)
        weights[..., : forest.classes] += earlier * np.float32(forest.votes.unit)
    unit = min(max(float(np.abs(weights).max()) / MAX_WEIGHT, MIN_UNIT), MAX_UNIT)
    rounded = np.rint(weights / np.float32(unit)).clip(-MAX_WEIGHT, MAX_WEIGHT).astype(np.int8)
    votes = Votes(packed_table(rounded), unit)
    return dataclasses.replace(forest, votes=votes, classes=len(present))


def without(entries: Mapping[str, Any], *prefixes: str) -> dict[str, Any]:
    return {name: value for name, value in entries.items() if not name.startswith(prefixes)}
