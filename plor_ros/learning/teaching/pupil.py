"""A base model and the table that is fitted on top of it, from the rows of labelled frames."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from plor_ros.io.classes import default_colors
from plor_ros.io.model_file import SEGMENTATION, Model
from plor_ros.learning.cells import cell_labels
from plor_ros.learning.teaching.base import Base, View
from plor_ros.learning.teaching.descent import Lesson, Weights, descend, scores_of
from plor_ros.learning.teaching.memory import memory_arrays, memory_size, read_memory
from plor_ros.learning.teaching.regimes import Regime
from plor_ros.learning.teaching.rows import MACHINE_WEIGHT, Kind, Pool, draw, rounded_scores
from plor_ros.learning.teaching.sampling import frame_rows, newest_rows
from plor_ros.limits import UNKNOWN
from plor_ros.vision.robot.blindness import detail, detail_to_ask_for
from plor_ros.vision.robot.model import ABSENT
from plor_ros.vision.robot.scale import resized
from plor_ros.vision.robot.taught import FLOOR
from plor_ros.vision.simd import aligned_zeros

CLASS_BALANCE = 0.5  # a labelled row's chance is its class's rows ** -CLASS_BALANCE
RARITY = 0.5  # a word's rate is its frequency ** -RARITY: rare words can change with little harm
NEW_CLASS_LEAD = -1.0  # over the base's winner, before anything is learnt

# Earlier strokes are reviewed at each refit, and those that have slipped get extra steps.
REVIEWED_ROWS = 2000
REVIEW_SHARE = 0.02

# The newest label gets rounds of extra steps, until it is followed. Each doubles its share
# of the steps or, once that is at its most, the rate.
MARGIN = 0.5  # by which a cell's class must lead, to outlast rounding and interpolation
GOAL, MACHINE_GOAL = 0.98, 0.8  # the share of cells that must
ROUNDS, ROUND_STEPS = 10, 2000
FIRST_SHARE, MAX_SHARE = 0.02, 0.7
SETTLING_SHARE = 0.1

MEMORY_ROWS_PER_FRAME = 200
_TEAMS = 61
_MAX_NEWEST_FRAMES = 4


class _Frame(NamedTuple):
    classes: list[int]
    detail: float


class Pupil:
    def __init__(self, base: Base, regime: Regime, rng: np.random.Generator) -> None:
        self.base = base
        self._regime = regime
        self._rng = rng
        self._pool = Pool(base.no_words, len(base.bias))
        self._memory = self._pool.put(Kind.MEMORY.name, read_memory(base), claim=1e9)
        self._frames: dict[Hashable, _Frame] = {}
        self._newest: dict[Hashable, tuple[np.ndarray, float]] = {}
        self._picture = np.zeros(0, np.uint8)
        self._views: list[View] = []
        self._classes = 0
        self.table = aligned_zeros((base.word_count, self._pool.rows.scores.shape[1]))

    def show(
        self,
        key: Hashable,
        image: np.ndarray,
        mask: np.ndarray,
        newest: np.ndarray | None = None,
        machine: bool = False,
    ) -> None:
        self.forget(key)
        picture, rng = self.base.prepared(image), self._rng
        if not np.array_equal(picture, self._picture):
            self._picture = picture.copy()
            self._views = self.base.views(self._picture, self._regime.views, rng)
        grid = self._views[0].sources.shape
        labels = cell_labels(mask, grid)
        rows = frame_rows(self._views, labels, picture, machine, self._regime, rng)
        self._pool.put(("frame", key), rows, MACHINE_WEIGHT if machine else 1.0)
        cells = resized(picture, (max(grid[1], 2), max(grid[0], 2)))
        grey = cells if cells.ndim == 2 else cv2.cvtColor(cells, cv2.COLOR_BGR2GRAY)
        classes = np.unique(rows.labels[rows.labels != UNKNOWN]).tolist()
        self._frames[key] = _Frame(classes, detail(grey))
        if newest is not None:
            labels = cell_labels(np.where(newest, mask, np.uint8(UNKNOWN)), grid)
            rows = newest_rows(self._views[0], labels, self.base.draws, rng)
            slots = self._pool.put(("newest", key), rows, claim=1e9)
            self._newest[key] = slots, MACHINE_GOAL if machine else GOAL
            if len(self._newest) > _MAX_NEWEST_FRAMES:
                self._drop_newest(min(self._newest, key=lambda each: self._newest[each][1]))

    def forget(self, key: Hashable) -> None:
        self._frames.pop(key, None)
        self._pool.remove(("frame", key))
        self._drop_newest(key)

    def _drop_newest(self, key: Hashable) -> None:
        self._newest.pop(key, None)
        self._pool.remove(("newest", key))

    def snapshot(self) -> np.ndarray:
        return self.table[:, : self._classes].copy()

    def restore(self, snapshot: np.ndarray | None) -> None:
        """Put the table back as it was, or to zeros."""
        self.table[:] = 0
        if snapshot is not None:
            self.table[:, : snapshot.shape[1]] = snapshot

    def labelled_classes(self) -> set[int]:
        return {each for frame in self._frames.values() for each in frame.classes}

    def fit(self, present: np.ndarray, effort: float) -> None:
        """Learn for `effort` times the usual steps. `present` is a bool for each class."""
        self._classes = len(present)
        self._pool.widen(len(present))
        lanes = self._pool.rows.scores.shape[1]
        if self.table.shape[1] < lanes:
            narrow, self.table = self.table, aligned_zeros((self.base.word_count, lanes))
            self.table[:, : narrow.shape[1]] = narrow
        if not self._frames:
            return
        lesson = self._lesson(present)
        chances = self._chances(lesson.is_new)
        steps = int(effort * self._regime.steps)
        if steps:
            self._descend(lesson, chances, steps, self._missed_strokes(lesson), REVIEW_SHARE)
        self._insist(lesson, chances)
        for key in list(self._newest):
            self._drop_newest(key)

    def _insist(self, lesson: Lesson, chances: np.ndarray) -> None:
        share, hasty = FIRST_SHARE, lesson
        for _ in range(ROUNDS):
            missed = self._missed_newest(lesson)
            if not len(missed):
                break
            self._descend(hasty, chances, ROUND_STEPS, missed, share)
            if share == MAX_SHARE:
                hasty = hasty._replace(rates=hasty.rates * np.float32(2))
            share = min(2 * share, MAX_SHARE)
        if share > FIRST_SHARE:
            # The rounds shift whole classes. Usual steps put those back, while the label is held.
            newest = np.concatenate([slots for slots, _ in self._newest.values()])
            self._descend(lesson, chances, self._regime.settling, newest, SETTLING_SHARE)

    def _biases(self, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (lane,) bias of the taught model, and that of the base."""
        bias, base_bias = np.full((2, self.table.shape[1]), ABSENT, np.float32)
        base_bias[: len(self.base.bias)] = self.base.bias
        here = np.flatnonzero(present)
        bias[here] = np.where(base_bias > ABSENT, base_bias, FLOOR + NEW_CLASS_LEAD)[here]
        return bias, np.where(bias > ABSENT, base_bias, bias)

    def _lesson(self, present: np.ndarray) -> Lesson:
        regime, rng, (words, _, _, kinds) = self._regime, self._rng, self._pool.rows
        bias, base_bias = self._biases(present)
        is_new = (base_bias <= ABSENT) & (bias > ABSENT)
        width = words.shape[1]
        rates = np.where(is_new, regime.new_rate, regime.rate)
        pulls = np.ones((len(Kind), len(bias)), np.float32)
        pulls[Kind.UNLABELLED, is_new] = 0  # it may well show a new class
        if is_new.any() and regime.labelled:  # the steps against it must not also correct
            correcting = regime.labelled / (regime.labelled + regime.against_new)
            pulls[Kind.LIKE_STROKE, ~is_new] = pulls[Kind.MACHINE, ~is_new] = correcting
        teams = np.sort(rng.random((_TEAMS, width)).argsort()[:, : round(regime.kept * width)])
        sample = words[draw(kinds[: self._pool.used] != Kind.FREE, 400, rng)]
        places = sample + np.arange(width) * self.base.word_step
        counts = np.bincount(places.ravel(), minlength=self.base.word_count) + 2.0
        word_rates = counts**-RARITY
        word_rates /= word_rates[places].mean() if len(places) else 1
        return Lesson(
            bias,
            base_bias,
            is_new.astype(np.float32),
            pulls,
            rates.astype(np.float32),
            word_rates.astype(np.float32),
            teams.astype(np.int32),
        )

    def _chances(self, is_new: np.ndarray) -> np.ndarray:
        """Return how likely each row of the pool is to be drawn for a step."""
        regime, used = self._regime, self._pool.used
        groups = self._pool.rows.kinds[:used].astype(np.intp) << 8 | self._pool.rows.labels[:used]
        counts = np.bincount(groups, minlength=len(Kind) << 8).reshape(len(Kind), -1)
        chances = np.zeros(counts.shape)
        chances[[Kind.STROKE, Kind.LIKE_STROKE]] = 1
        by_people, by_machines = (chances * counts).sum(), counts[Kind.MACHINE].sum()
        # However much machines label, they get no more steps than people.
        chances[Kind.MACHINE] = min(MACHINE_WEIGHT, (by_people or np.inf) / max(by_machines, 1))
        chances *= np.maximum((chances * counts).sum(axis=0), 1) ** -CLASS_BALANCE
        new = np.isin(np.arange(UNKNOWN + 1), np.flatnonzero(is_new))
        others = regime.labelled + regime.against_new * new.any()
        for columns, share in ((new, regime.new), (~new, others)):
            chances[:, columns] *= share / max((chances * counts)[:, columns].sum(), 1e-9)
        for kind, share in ((Kind.UNLABELLED, regime.unlabelled), (Kind.MEMORY, regime.memory)):
            chances[kind] = share / max(counts[kind].sum(), 1)
        return chances.ravel()[groups]

    def _descend(
        self, lesson: Lesson, chances: np.ndarray, steps: int, missed: np.ndarray, share: float
    ) -> None:
        """Spend `share` of the steps on the `missed` rows, and the rest by `chances`."""
        extra = missed[draw(np.ones(len(missed)), int(share * steps), self._rng)]
        order = np.append(draw(chances, steps - len(extra), self._rng), extra)
        self._rng.shuffle(order)
        descend(Weights(self.table, self.base.word_step), self._pool.rows, order, lesson)

    def _scores(self, slots: np.ndarray) -> np.ndarray:
        return scores_of(Weights(self.table, self.base.word_step), self._pool.rows, slots)

    def _leads(self, slots: np.ndarray, draws: int, lesson: Lesson) -> np.ndarray:
        """Return by how much the label of each run of `draws` rows beats its best rival."""
        scores = self._scores(slots).reshape(-1, draws, len(lesson.bias)).mean(axis=1) + lesson.bias
        own = np.arange(len(scores)), self._pool.rows.labels[slots[::draws]]
        labelled = scores[own]
        scores[own] = ABSENT
        return labelled - scores.max(axis=1)

    def _missed_strokes(self, lesson: Lesson) -> np.ndarray:
        slots = np.flatnonzero(self._pool.rows.kinds[: self._pool.used] == Kind.STROKE)
        slots = self._rng.permutation(slots)[:REVIEWED_ROWS]
        return slots[self._leads(slots, 1, lesson) < 0]

    def _missed_newest(self, lesson: Lesson) -> np.ndarray:
        missed = [np.zeros(0, np.intp)]
        for slots, goal in self._newest.values():
            short = self._leads(slots, self.base.draws, lesson) < MARGIN
            if short.sum() > (1 - goal) * len(short):
                missed.append(slots[short.repeat(self.base.draws)])
        return np.concatenate(missed)

    def model(self, classes: Sequence[str], present: np.ndarray) -> Model:
        """Return the model as last fitted, with a memory of the base's data and of the frames."""
        count, start = len(classes), self.base.model
        details = [frame.detail for frame in self._frames.values()]
        least_detail = detail_to_ask_for([min(details, default=1.0)])
        bias = self._biases(present)[0][:count]
        settings, arrays = self.base.taught(self.table[:, :count], bias, least_detail)
        slots = self._to_remember(count)
        scores = np.where(present, self._scores(slots)[:, :count], -FLOOR)
        arrays.update(memory_arrays(self._pool.rows.words[slots], rounded_scores(scores)))
        colors = start.colors + default_colors(count)[len(start.colors) :]
        return Model(SEGMENTATION, start.preset, tuple(classes), colors, settings, arrays)

    def _to_remember(self, classes: int) -> np.ndarray:
        size = memory_size(self.base.no_words, classes)
        kinds = self._pool.rows.kinds[: self._pool.used]
        own = np.flatnonzero((kinds != Kind.FREE) & (kinds != Kind.MEMORY))
        fair = min(MEMORY_ROWS_PER_FRAME * len(self._frames), size // 2)
        count = min(max(fair, size - len(self._memory)), len(own))
        own = self._rng.choice(own, count, replace=False)
        return self._rng.permutation(np.append(own, self._memory[: size - count]))
