"""Labelled frames in, models out, in a fraction of a second."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.classes import check_class_names
from plor_ros.io.model_file import Model
from plor_ros.learning.teaching.blank import blank_model, sample_picture
from plor_ros.learning.teaching.labels import Labels
from plor_ros.learning.teaching.pupil import Pupil
from plor_ros.learning.teaching.pupils import first_pupil, present_classes, resumed_pupil
from plor_ros.learning.teaching.rebuild import Cancelled, Rebuild
from plor_ros.learning.training import Progress, no_progress
from plor_ros.limits import UNKNOWN
from plor_ros.segmenter import Segmenter
from plor_ros.vision.pipeline import checked_frame

CHECKPOINTS, CHECKPOINT_BYTES = 16, 64 << 20  # tables kept for undo
NEW_CLASS_EFFORT = 2.0
EFFORT_PER_FRAME = 0.25  # for each that the table has not learnt from yet
MAX_EFFORT = 4.0


class _Checkpoint(NamedTuple):
    frames: dict[Hashable, Labels]
    present: np.ndarray
    table: np.ndarray


class Teacher:
    """Holds the labels and their words, but no pictures. Any thread may call any method."""

    def __init__(self, start: Model | None, latest: Model | None = None, seed: int = 0) -> None:
        """`start` is never forgotten. Without one, any rebuilt stages come from `latest`."""
        for model in filter(None, (start, latest)):
            Segmenter(model)
        self._start = start
        self._rng = np.random.default_rng(seed)
        self._lock = threading.Lock()
        self._frames: dict[Hashable, Labels] = {}
        self._checkpoints: deque[_Checkpoint] = deque(maxlen=CHECKPOINTS)
        self._undone = False
        self._pupil: Pupil | None = resumed_pupil(start, latest, self._rng)
        # What was shown since a rebuild last looked: a frame and its newest pixels, by key.
        self._missed: dict[Hashable, tuple[np.ndarray, np.ndarray | None]] | None = None
        self._rebuilt: tuple[Pupil, _Checkpoint] | None = None

    def warm_up(self) -> None:
        """Compile or load every kernel that `show` and `refit` use."""
        Segmenter(self._start or blank_model()).warm_up()
        image, mask = _sample_frame()
        pupil = first_pupil(self._start, image, np.random.default_rng(0))
        pupil.show(0, image, mask)
        pupil.fit(np.ones(len(pupil.base.bias), bool), effort=0.01)

    def show(
        self,
        key: Hashable,
        image: np.ndarray,
        mask: np.ndarray,
        newest: np.ndarray | None = None,
        machine: bool = False,
    ) -> None:
        """Hold a frame's whole mask under `key`, in place of any earlier one.

        The next refit insists on the pixels where the bool array `newest` is set. `machine` says
        that no person labelled the frame.
        """
        image = checked_frame(image)
        if mask.dtype != np.uint8 or mask.shape != image.shape[:2]:
            raise InputError(f"a mask must be uint8 and {image.shape[1]}x{image.shape[0]}")
        if newest is not None and newest.shape != mask.shape:
            raise InputError("the newest pixels must have the mask's size")
        if mask.min() == UNKNOWN:
            self.forget(key)
            return
        with self._lock:
            self._adopt_rebuilt()
            earlier = self._frames.pop(key, None)
            self._frames[key] = Labels.of(mask, machine)
            if self._missed is not None:
                self._missed[key] = image.copy(), newest if newest is None else newest.copy()
            self._pupil = self._pupil or first_pupil(None, image, self._rng)
            self._pupil.show(key, image, mask, newest, machine)
            self._undone = False
            if earlier is not None and not earlier.survives_in(mask, painted_over=newest):
                self._unlearn(key, mask)

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._adopt_rebuilt()
            if self._pupil is None or key not in self._frames:
                return
            is_last = key == next(reversed(self._frames))
            earlier = self._frames.pop(key)
            self._pupil.forget(key)
            if self._missed is not None:
                self._missed.pop(key, None)
            # An older frame of a machine's goes to make room, not because it was wrong.
            if is_last or not earlier.machine:
                self._unlearn(key, np.full(earlier.shape, UNKNOWN, np.uint8))
            if not self._frames and self._start is None:
                self._pupil = None
                self._checkpoints.clear()

    def _unlearn(self, key: Hashable, mask: np.ndarray) -> None:
        """Go back to the newest table that learnt nothing of this frame but what `mask` says."""
        assert self._pupil is not None
        kept = self._checkpoints
        while kept and key in kept[-1].frames and not kept[-1].frames[key].survives_in(mask):
            kept.pop()
        self._pupil.restore(kept[-1].table if kept else None)
        self._undone = bool(kept) and kept[-1].frames == self._frames

    def refit(self, classes: Sequence[str]) -> Model:
        """Return a model of these classes, by id. One with no examples is never predicted."""
        with self._lock:
            self._adopt_rebuilt()
            pupil, present = self._ready(classes)
            pupil.fit(present, self._effort(present))
            if self._undone:
                self._checkpoints.pop()
            self._checkpoints.append(_Checkpoint(dict(self._frames), present, pupil.snapshot()))
            most = max(CHECKPOINT_BYTES // self._checkpoints[-1].table.nbytes, 2)
            while len(self._checkpoints) > most:
                self._checkpoints.popleft()
            self._undone = False
            return pupil.model(classes, present)

    def _ready(self, classes: Sequence[str]) -> tuple[Pupil, np.ndarray]:
        check_class_names(classes)
        if self._start and tuple(classes[: len(self._start.classes)]) != self._start.classes:
            raise InputError("the classes must begin with those of the starting model")
        if self._pupil is None:
            raise InputError("nothing is labelled yet: label two classes")
        present = present_classes(self._pupil, len(classes), self._start is not None)
        if len(present) > len(classes):
            raise InputError(f"class {len(present) - 1} has no name")
        if present.sum() < 2:
            raise InputError(
                f"only {classes[int(present.argmax())]!r} is labelled: label a second class"
            )
        return self._pupil, present

    def _effort(self, present: np.ndarray) -> float:
        if self._undone:
            return 0.0
        learnt, known = self._checkpoints[-1][:2] if self._checkpoints else ({}, present[:0])
        unseen = sum(learnt.get(key) != labels for key, labels in self._frames.items())
        effort = 1 + EFFORT_PER_FRAME * max(unseen - 1, 0)
        if self._start and not self._checkpoints:
            known = present[: len(self._start.classes)]
        if present.sum() > known.sum():
            effort = max(effort, NEW_CLASS_EFFORT)
        return min(effort, MAX_EFFORT)

    def rebuild(
        self,
        classes: Sequence[str],
        read_image: Callable[[Hashable], np.ndarray | None],
        progress: Progress = no_progress,
        cancel: threading.Event | None = None,
    ) -> bool:
        """Learn everything anew, slowly, for the next `refit`. Other calls go on meanwhile.

        `read_image` gives a key's frame, or None if it is gone. Once `cancel` is set, this returns
        False and changes nothing. Run one at a time.
        """
        with self._lock:
            self._adopt_rebuilt()
            self._ready(classes)
            frames = dict(self._frames)
            rng = np.random.default_rng(self._rng.integers(1 << 62))
        work = Rebuild(self._start, read_image, progress, cancel or threading.Event(), rng)
        try:
            pupil = work.new_pupil(frames, classes)
            with self._lock:
                frames, self._missed = dict(self._frames), {}
            present = work.teach(pupil, frames, len(classes))
            with self._lock:
                self._rebuilt = pupil, _Checkpoint(frames, present, pupil.snapshot())
            return True
        except Cancelled:
            return False
        finally:
            with self._lock:
                if self._rebuilt is None:
                    self._missed = None

    def _adopt_rebuilt(self) -> None:
        """Catch up on the caller's thread: the rebuild's has too low a priority to wait for."""
        if self._rebuilt is None:
            return
        (pupil, checkpoint), missed = self._rebuilt, self._missed or {}
        self._rebuilt = self._missed = None
        if not self._frames and self._start is None:
            return
        self._pupil = pupil
        self._checkpoints.clear()
        self._checkpoints.append(checkpoint)
        self._undone = checkpoint.frames == self._frames
        for key in checkpoint.frames.keys() - self._frames.keys():
            pupil.forget(key)
            if not checkpoint.frames[key].machine:
                self._unlearn(key, np.full(checkpoint.frames[key].shape, UNKNOWN, np.uint8))
        for key, (image, newest) in missed.items():
            mask = self._frames[key].mask()
            pupil.show(key, image, mask, newest, self._frames[key].machine)
            if key in checkpoint.frames and not checkpoint.frames[key].survives_in(mask, newest):
                self._unlearn(key, mask)


def rehearse_rebuild() -> bool:
    """Compile or load every kernel that `Teacher.rebuild` uses, and return what it does."""
    teacher, (image, mask) = Teacher(None), _sample_frame()
    teacher.show(0, image, mask)
    return teacher.rebuild(("left", "right"), lambda _: image)


def _sample_frame() -> tuple[np.ndarray, np.ndarray]:
    image = sample_picture((160, 120))
    mask = np.zeros(image.shape[:2], np.uint8)
    mask[:, 80:] = 1
    return image, mask
