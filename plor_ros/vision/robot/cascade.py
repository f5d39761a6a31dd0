"""Run the stages over one frame, from coarse to fine, each correcting the scores before it."""

from collections.abc import Iterator, Sequence

import numpy as np

from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.grids import upsample
from plor_ros.vision.robot.pyramid import Level, Pyramid
from plor_ros.vision.robot.scale import Size
from plor_ros.vision.robot.scores import doubtful_cells
from plor_ros.vision.robot.trees import BATCH, add_votes, new_words
from plor_ros.vision.workers import Workers


class Stage:
    """A forest at work on one level, with its scores for the current frame."""

    def __init__(
        self, forest: Forest, level: Level, workers: Workers, keep_words: bool = False
    ) -> None:
        """`keep_words` needs one worker, and leaves every word of `cells` in `words[0]`."""
        self.forest = forest
        self.level = level
        self.questions = level.questions(forest.reads, forest.thresholds)
        self.scores = level.new_stack(forest.classes)
        self.cells = level.cells  # those that the forest looked at
        rows = len(forest) if keep_words else BATCH
        self.words = [new_words(rows, self.scores) for _ in range(workers.count)]
        self._workers = workers

    def start_from(self, earlier: "Stage") -> None:
        """Take the scores of a stage on this grid, or on one half as fine."""
        if earlier.level is self.level:
            self.scores[:] = earlier.scores
        else:
            upsample(earlier.scores, self.scores, earlier.level.columns)

    def vote(self) -> None:
        planes, votes = self.level.planes, self.forest.votes

        def vote_in(task: tuple[tuple[int, int], np.ndarray]) -> None:
            (begin, end), words = task
            add_votes(planes, self.questions, votes, self.cells[begin:end], words, self.scores)

        spans = self._workers.spans(len(self.cells))
        self._workers.map(vote_in, list(zip(spans, self.words, strict=False)))


class Cascade:
    """A model's buffers for frames of one working size."""

    def __init__(
        self,
        prior: np.ndarray,
        forests: Sequence[Forest],
        size: Size,
        workers: Workers,
        keep_words: bool = False,
    ) -> None:
        self.pyramid = Pyramid(size, len(prior), workers)
        levels = self.pyramid.levels
        self.stages = [Stage(each, levels[each.stride], workers, keep_words) for each in forests]
        self._prior = prior[:, None, None]

    def steps(self, image: np.ndarray) -> Iterator[Stage]:
        """Yield each stage once it has voted, while its level still holds the planes it read."""
        self.pyramid.look_at(image, self.stages[-1].level.stride)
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
            yield stage
            earlier = stage

    def run(self, image: np.ndarray) -> Stage:
        """Return the last stage. Its scores last until the next frame."""
        *_, last = self.steps(image)
        return last
