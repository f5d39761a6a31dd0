"""The slow way to learn: grow stages on the labelled frames, then fit a table at length."""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.examples import Example
from plor_ros.io.model_file import Model
from plor_ros.learning.teaching.fill import filled
from plor_ros.learning.teaching.labels import Labels
from plor_ros.learning.teaching.pupil import Pupil
from plor_ros.learning.teaching.pupils import (
    first_pupil,
    present_classes,
    rebuilt_pupil,
    starting_pupil,
)
from plor_ros.learning.training import Progress, TrainingOptions, train
from plor_ros.segmenter import Segmenter
from plor_ros.vision.pipeline import checked_frame

TREES = 384
FITS, FIT_EFFORT = 5, 3.0  # a long fit is several, so that it can be cancelled between them

Frames = Mapping[Hashable, Labels]


class Cancelled(Exception):
    pass


@dataclass
class Rebuild:
    start: Model | None
    read_image: Callable[[Hashable], np.ndarray | None]
    progress: Progress
    cancel: threading.Event
    rng: np.random.Generator

    def new_pupil(self, frames: Frames, classes: Sequence[str]) -> Pupil:
        """A starting model keeps its stages: without its data, new ones would forget it."""
        if self.start is not None:
            return starting_pupil(self.start, self.rng)
        # Filling in by a new table, not the current model, leaves no trace of labels since undone.
        first = next(self.read(frames), None)
        if first is None:
            raise InputError("none of the labelled frames can be read")
        pupil = first_pupil(None, first[1], self.rng)
        filler = Segmenter(pupil.model(classes, self.teach(pupil, frames, len(classes))))
        options = TrainingOptions("robot", seed=int(self.rng.integers(1 << 31)), trees=TREES)
        model = train(_FilledFrames(tuple(classes), frames, self, filler), options, self.report)
        return rebuilt_pupil(model, self.rng)

    def teach(self, pupil: Pupil, frames: Frames, class_count: int) -> np.ndarray:
        """Show the frames and fit. Return whether each class has examples."""
        for done, (key, image, mask) in enumerate(self.read(frames)):
            self.report("looking at frames", done, len(frames))
            pupil.show(key, image, mask, machine=frames[key].machine)
        present = present_classes(pupil, class_count, self.start is not None)
        for done in range(FITS):
            self.report("fitting the table", done, FITS)
            pupil.fit(present, FIT_EFFORT)
        self.report("fitting the table", FITS, FITS)
        return present

    def read(self, frames: Frames) -> Iterator[tuple[Hashable, np.ndarray, np.ndarray]]:
        for key, labels in frames.items():
            image = self.read_image(key)
            if image is not None and image.shape[:2] == labels.shape:
                yield key, checked_frame(image), labels.mask()

    def report(self, phase: str, done: int, total: int) -> None:
        self.progress(phase, done, total)
        if self.cancel.is_set():
            raise Cancelled


@dataclass
class _FilledFrames:
    """A labelled set: the frames, with a model's answer wherever it is sure and they have none."""

    classes: tuple[str, ...]
    frames: Frames
    rebuild: Rebuild
    filler: Segmenter
    name: str = "the labelled frames"

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Example]:
        for key, image, mask in self.rebuild.read(self.frames):
            colour = image if image.ndim == 3 else np.dstack([image] * 3)
            yield Example(str(key), colour, filled(mask, image, self.filler))
