"""Run the stages over one frame, each correcting the scores before it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from plor_ros.vision.robot.calibration import SURPRISE_STRIDE, Calibration
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.grids import average_2x2, upsample
from plor_ros.vision.robot.pyramid import Level, Pyramid
from plor_ros.vision.robot.scale import Size
from plor_ros.vision.robot.scores import doubtful_cells
from plor_ros.vision.robot.trees import add_votes, new_words
from plor_ros.vision.workers import Workers


class Stage:
    """A forest at work on one level, with its scores for the current frame."""

    def __init__(
        self, forest: Forest, level: Level, workers: Workers, keep_words: bool = False
    ) -> None:
        """`keep_words` leaves every word of `cells` in `words`."""
        self.level = level
        self.use(forest)
        self.scores = level.new_stack(forest.classes)
        self.cells = level.cells  # those that the forest looked at
        self.words = new_words(len(forest) if keep_words else 0, self.scores)
        self._workers = workers

    def use(self, forest: Forest) -> None:
        """Vote with another forest of this grid and these classes."""
        self.forest = forest
        self.questions = self.level.questions(forest.reads, forest.thresholds)

    def start_from(self, earlier: "Stage") -> None:
        """Take the scores of a stage on this grid, or on the next finer or coarser one."""
        if earlier.level is self.level:
            self.scores[:] = earlier.scores  # free if they are one array
        elif earlier.level.stride < self.level.stride:
            average_2x2(earlier.scores, self.scores, self.level.columns)
        else:
            upsample(earlier.scores, self.scores, earlier.level.columns)

    def vote(self) -> None:
        self._workers.map(self._vote_on, self._workers.spans(len(self.cells)))

    def _vote_on(self, span: tuple[int, int]) -> None:
        cells, votes = self.cells[span[0] : span[1]], self.forest.votes
        add_votes(self.level.planes, self.questions, votes, cells, self.words, self.scores)


class Cascade:
    """A model's buffers for frames of one working size."""

    def __init__(
        self,
        prior: np.ndarray,
        forests: Sequence[Forest],
        size: Size,
        workers: Workers,
        keep_words: bool = False,
        calibration: Calibration | None = None,
    ) -> None:
        self.pyramid = Pyramid(size, len(prior), workers)
        levels = self.pyramid.levels
        self.stages = [Stage(each, levels[each.stride], workers, keep_words) for each in forests]
        for earlier, stage in pairwise(self.stages):
            if earlier.level is stage.level and not keep_words:  # only a refit looks back
                stage.scores = earlier.scores
        self._prior = prior[:, None, None]
        self._calibration = calibration
        if calibration:
            self._surprise = Stage(calibration.surprise, levels[SURPRISE_STRIDE], workers)

    def run(self, image: np.ndarray) -> Stage:
        """Return the last stage. Its scores, and each level's planes, last until the next frame."""
        self.pyramid.look_at(image, min(stage.level.stride for stage in self.stages))
        earlier = None
        for stage in self.stages:
            level = stage.level
            if earlier is None:
                stage.scores[:] = self._prior
            else:
                stage.start_from(earlier)
                level.write_context(stage.scores)
                if stage.forest.share < 1:
                    stage.cells = doubtful_cells(level.leads, level.columns, stage.forest.share)
            stage.vote()
            earlier = stage
        if self._calibration:
            self._surprise.scores[:] = 0
            self._surprise.vote()
            self._calibration.apply(stage.scores, self._surprise.scores, stage.level.columns)
        return stage
