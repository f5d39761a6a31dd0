"""Show fresh views of the training frames to the model so far, on several threads."""

import threading
from collections.abc import Callable, Sequence
from itertools import chain, repeat

import numpy as np

from plor_ros.learning.robot.augment import augmented
from plor_ros.learning.robot.frames import TrainingFrames
from plor_ros.learning.robot.loss import cell_targets
from plor_ros.vision.robot.cascade import Cascade
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.grids import average_2x2
from plor_ros.vision.robot.model import ABSENT
from plor_ros.vision.robot.pyramid import STRIDES
from plor_ros.vision.workers import Workers

BALANCE = 0.25  # a class's weight is its frequency ** -BALANCE


class View:
    """One thread's buffers: a view's stages, and its targets and room for residuals by stride."""

    rng: np.random.Generator  # this view's own, so that threads cannot change what is drawn

    def __init__(self, cascade: Cascade, class_weights: np.ndarray) -> None:
        self.cascade = cascade
        self._class_weights = class_weights
        self.targets = self._new_stacks()
        self.residuals = self._new_stacks()
        self.final_residuals = self._new_stacks()

    def _new_stacks(self) -> dict[int, np.ndarray]:
        levels = self.cascade.pyramid.levels
        return {stride: levels[stride].new_stack(len(self._class_weights)) for stride in STRIDES}

    def show(self, image: np.ndarray, half_mask: np.ndarray) -> None:
        self.cascade.run(image)
        cell_targets(half_mask, self._class_weights, self.targets[STRIDES[-1]])
        self.fill_coarser(self.targets)

    def fill_coarser(self, stacks: dict[int, np.ndarray]) -> None:
        for stride in STRIDES[-2::-1]:
            columns = self.cascade.pyramid.levels[stride].columns
            average_2x2(stacks[stride // 2], stacks[stride], columns)


class Views:
    """An endless supply of views, going through the frames in shuffled passes."""

    def __init__(self, frames: TrainingFrames, rng: np.random.Generator, workers: Workers) -> None:
        self.frames = frames
        self.rng = rng
        self.workers = workers
        shares = frames.class_shares
        present = shares > 0
        weights = np.maximum(shares, 1e-5) ** -BALANCE
        weights /= weights @ shares  # the mean labelled pixel weighs 1
        self.class_weights = weights.astype(np.float32)
        self.prior = np.full(len(shares), ABSENT, np.float32)
        self.prior[present] = np.log((weights * shares)[present])
        self._shape: list[tuple[int, int]] = []
        self.draw_from(range(len(frames)))

    def draw_from(self, numbers: Sequence[int]) -> None:
        """Choose the frames that are shown. One that is listed twice is shown twice as often."""
        self._order = chain.from_iterable(self.rng.permutation(numbers) for _ in repeat(None))

    def show_to(self, forests: Sequence[Forest], keep_words: bool = False) -> None:
        """Choose the stages that run. Buffers are kept while their strides and sizes stay."""
        shape = [(forest.stride, keep_words and len(forest)) for forest in forests]
        if shape != self._shape:
            self._buffers = threading.local()
        self._forests, self._keep_words, self._shape = forests, keep_words, shape

    def visit(self, count: int, visitor: Callable[[int, View], None]) -> None:
        """Call `visitor(number, view)` on `count` new views, in any order."""
        seeds = self.rng.integers(1 << 62, size=count)
        numbers = [next(self._order) for _ in range(count)]

        def visit_one(number: int) -> None:
            view = self._own_view()
            view.rng = np.random.default_rng(seeds[number])
            view.show(*augmented(*self.frames[numbers[number]], self.frames.size, view.rng))
            visitor(number, view)

        self.workers.map(visit_one, range(count))

    def _own_view(self) -> View:
        if not hasattr(self._buffers, "view"):
            size = self.frames.size
            cascade = Cascade(self.prior, self._forests, size, Workers(1), self._keep_words)
            self._buffers.view = View(cascade, self.class_weights)
        view: View = self._buffers.view
        for stage, forest in zip(view.cascade.stages, self._forests, strict=True):
            if stage.forest is not forest:
                stage.use(forest)
        return view
