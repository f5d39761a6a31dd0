"""Run one model or two over frames, with or without their truth."""

import heapq
import time
from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from plor_ros.errors import InputError, naming
from plor_ros.evaluation.curves import ScorePool
from plor_ros.evaluation.metrics import Confusion, count_pairs, match_classes
from plor_ros.evaluation.parallel import map_frames
from plor_ros.evaluation.results import Evaluation, ModelResult, Sample
from plor_ros.io.model_file import Model
from plor_ros.io.sources import Frame, LabelledSource, Source
from plor_ros.learning.training import Progress, check_not_binary, no_progress
from plor_ros.limits import UNKNOWN
from plor_ros.segmenter import Segmenter

WORST_FRAMES = 8
_SAMPLE_SIDE = 480


class _Answer(NamedTuple):
    labels: np.ndarray
    milliseconds: float
    unknown: int
    confusion: np.ndarray | None


def evaluate(
    models: Sequence[tuple[str, Model]],
    data: Source,
    threads: int = 1,
    min_confidence: float = 0.0,
    progress: Progress = no_progress,
) -> Evaluation:
    """Evaluate one named model, or compare two. The figures do not depend on `threads`."""
    truth_classes = data.classes if isinstance(data, LabelledSource) else ()
    with naming(data.name):
        tallies = [_Tally(name, model, truth_classes) for name, model in models]
    with naming(models[-1][0]):
        disagreement = _Disagreement(models[0][1], models[1][1]) if len(models) == 2 else None

    def new_worker() -> Callable[[Frame], tuple[Frame, list[_Answer]]]:
        answerers = [tally.new_answerer(min_confidence) for tally in tallies]
        return lambda frame: (frame, [answer(frame) for answer in answerers])

    worst: list[tuple[float, int, Sample]] = []
    frames, start = 0, time.perf_counter()
    for frames, (frame, answers) in enumerate(map_frames(data, new_worker, threads), 1):
        badness = max(tally.add(answer) for tally, answer in zip(tallies, answers, strict=True))
        if disagreement:
            differing = disagreement.add(answers[0].labels, answers[1].labels)
            badness = badness if truth_classes else differing
        if len(worst) < WORST_FRAMES or badness > worst[0][0]:
            heapq.heappush(worst, (badness, -frames, _sample(frame, answers, badness)))
            if len(worst) > WORST_FRAMES:
                heapq.heappop(worst)
        progress("evaluating", frames, data.count or 0)
    seconds = time.perf_counter() - start

    with naming(data.name):
        if not frames:
            raise InputError("no frame can be read")
        results = [tally.result() for tally in tallies]
    notes, unpaired = data.notes(), None
    if isinstance(data, LabelledSource):
        assert results[0].metrics is not None
        check_not_binary(data, results[0].metrics.pixels.tolist())
        notes += [note for tally in tallies for note in tally.notes()]
        unpaired = data.unpaired_images, data.unpaired_labels
    else:
        notes.append(f"{data.name}: no labels found, so accuracy is not measured")
    return Evaluation(
        data=data.name,
        frames=frames,
        seconds=seconds,
        results=results,
        disagreement=disagreement.shares() if disagreement else None,
        worst=[sample for _, _, sample in sorted(worst, reverse=True)],
        unpaired=unpaired,
        notes=notes,
    )


class _Tally:
    """One model's running totals."""

    def __init__(self, name: str, model: Model, truth_classes: tuple[str, ...]) -> None:
        self._name, self._model, self._truth_classes = name, model, truth_classes
        self._confusion = Confusion(truth_classes, model.classes) if truth_classes else None
        self._pools: list[ScorePool] = []
        self._milliseconds = array("f")
        self._pixels = self._unknown = self._compared = self._changed = 0
        self._previous: np.ndarray | None = None

    def new_answerer(self, min_confidence: float) -> Callable[[Frame], _Answer]:
        """Return the work that one thread does for each frame."""
        segmenter = Segmenter(self._model)
        segmenter.warm_up()
        if self._confusion:
            pool = ScorePool(self._truth_classes, self._model.classes)
            self._pools.append(pool)

        def answer(frame: Frame) -> _Answer:
            start = time.thread_time()  # not the clock, which other threads would inflate
            result = segmenter.segment(frame.image, min_confidence)
            milliseconds = 1000 * (time.thread_time() - start)
            counts = None
            if self._confusion and frame.mask is not None:
                counts = self._confusion.count(frame.mask, result.labels)
                pool.add(frame.mask, result.cell_scores())
            unknown = int(np.count_nonzero(result.labels == UNKNOWN))
            return _Answer(result.labels, milliseconds, unknown, counts)

        return answer

    def add(self, answer: _Answer) -> float:
        """Pool an answer, and return the share of its pixels that are wrong or else in doubt."""
        labels = answer.labels
        self._milliseconds.append(answer.milliseconds)
        self._pixels += labels.size
        self._unknown += answer.unknown
        if self._confusion and answer.confusion is not None:
            self._confusion.add_counts(answer.confusion)
            labelled = answer.confusion.sum()
            return float((labelled - answer.confusion.trace()) / max(labelled, 1))
        previous, self._previous = self._previous, labels
        if previous is None or previous.shape != labels.shape:
            return answer.unknown / labels.size
        changed = labels != previous
        self._compared += labels.size
        self._changed += int(np.count_nonzero(changed))
        return np.count_nonzero(changed | (labels == UNKNOWN)) / labels.size

    def result(self) -> ModelResult:
        for other in self._pools[1:]:
            self._pools[0].merge(other)
        return ModelResult(
            name=self._name,
            classes=self._model.classes,
            colors=self._model.colors,
            milliseconds=np.array(self._milliseconds, float),
            unknown_share=self._unknown / self._pixels,
            flicker=self._changed / self._compared if self._compared else None,
            metrics=self._confusion.metrics() if self._confusion else None,
            single=self._pools[0].curves(single=True) if self._pools else {},
            multi=self._pools[0].curves(single=False) if self._pools else {},
        )

    def notes(self) -> list[str]:
        assert self._confusion is not None
        rows = self._truth_classes, self._confusion.model_ids, self._confusion.metrics().pixels
        lacking = [name for name, own, pixels in zip(*rows, strict=True) if own is None and pixels]
        note = f"{self._name}: it has no class {', '.join(lacking)}, whose pixels count as misses"
        return [note] if lacking else []


class _Disagreement:
    """Counts the pixels to which two models give different names."""

    def __init__(self, first: Model, second: Model) -> None:
        self._names = (*first.classes, "unknown"), (*second.classes, "unknown")
        self._differs = np.ones((len(first.classes) + 1, len(second.classes) + 1), bool)
        self._differs[-1, -1] = False
        for second_id, first_id in enumerate(match_classes(second.classes, first.classes)):
            if first_id is not None:
                self._differs[first_id, second_id] = False
        self._counts = np.zeros(self._differs.shape, np.int64)

    def add(self, first: np.ndarray, second: np.ndarray) -> float:
        rows, columns = self._counts.shape
        counts = count_pairs(first, second, rows - 1, columns - 1)
        self._counts += counts
        return float(counts[self._differs].sum() / first.size)

    def shares(self) -> list[tuple[str, str, float]]:
        shares = self._counts * self._differs / self._counts.sum()
        pairs = [
            (self._names[0][row], self._names[1][column], float(shares[row, column]))
            for row, column in np.argwhere(shares)
        ]
        return sorted(pairs, key=lambda pair: -pair[2])


def _sample(frame: Frame, answers: list[_Answer], badness: float) -> Sample:
    height, width = frame.image.shape[:2]
    step = -(-max(height, width) // _SAMPLE_SIDE)

    def reduced(labels: np.ndarray) -> np.ndarray:
        return labels[::step, ::step].copy()

    labels = [reduced(answer.labels) for answer in answers]
    image = cv2.resize(frame.image, labels[0].shape[::-1], interpolation=cv2.INTER_AREA)
    truth = None if frame.mask is None else reduced(frame.mask)
    return Sample(frame.name, badness, image, truth, labels)
