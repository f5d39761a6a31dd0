"""The thread that turns changed labels into drafts, and the one that rebuilds."""

import math
import os
import threading
import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import cast

import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.store.database import StoreError
from plor_ros.io.store.labels import Labels
from plor_ros.io.store.versions import Version
from plor_ros.learning.live.history import History
from plor_ros.learning.live.intake import Change
from plor_ros.learning.live.status import StatusBoard
from plor_ros.learning.teaching.teacher import Teacher
from plor_ros.limits import UNKNOWN

MASK_PACE = 2.0  # seconds between the drafts that a stream of masks brings
REBUILD_NICENESS = 10  # any lower, and it would be starved while it holds Python's lock


class Lessons:
    """A person's labels are learnt first and at once; labels that come in a burst share a draft."""

    def __init__(self, labels: Labels, history: History, status: StatusBoard) -> None:
        self._labels = labels
        self._history = history
        self._status = status
        self._wake = threading.Condition()
        self._closed = False
        self._changes: dict[int, Change] = {}
        self._revision = labels.revision()  # of the labels, once `_changes` have been shown
        current = history.current()
        self._due = 0.0 if self._revision != (current.revision if current else 0) else math.inf
        self._last_draft = -math.inf
        self._teacher, self._codebook = self._teacher_for(current)
        self._reload_from: Version | None = None
        self._rebuilder: threading.Thread | None = None
        self._cancel_rebuild = threading.Event()
        self._thread = threading.Thread(target=self._work, name="learner", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._wake:
            self._closed = True
            self._cancel_rebuild.set()
            self._wake.notify()
        self._thread.join()
        if self._rebuilder:
            self._rebuilder.join()

    def note(self, changes: list[Change]) -> None:
        revision = self._labels.revision()
        with self._wake:
            self._revision = revision
            for change in changes:
                if earlier := self._changes.get(change.frame):
                    change = change._replace(
                        urgent=earlier.urgent or change.urgent,
                        strokes=earlier.strokes + change.strokes,
                    )
                self._changes[change.frame] = change
            if not self._status.current.activity:  # a stored stroke must not look learnt already
                self._status.update(activity="learning")
            self._wake.notify()

    def retrain(self) -> None:
        with self._wake:
            for frame, change in self._changes.items():
                self._changes[frame] = change._replace(urgent=True)
            self._due = 0.0
            self._wake.notify()

    def set_auto_retrain(self, on: bool) -> None:
        self._status.update(auto_retrain=on)
        current = self._history.current()
        if on and self._revision != (current.revision if current else 0):
            self.retrain()

    def rebuild(self) -> None:
        with self._wake:
            if self._status.current.rebuild:
                raise InputError("a rebuild is already running")
            if not self._labels.counts().frames:
                raise InputError("there are no labels to rebuild from")
            self._cancel_rebuild = threading.Event()
            self._status.update(rebuild="waiting", progress=0)
            self._rebuilder = None
            self._wake.notify()

    def roll_back(self) -> Version:
        version = self._history.roll_back(self._labels.revision())
        with self._wake:
            self._due = math.inf
            if version.codebook != self._codebook:  # or the next stroke would bring the trees back
                self._reload_from = version
                self._cancel_rebuild.set()
            self._wake.notify()
        return version

    def _teacher_for(self, version: Version | None) -> tuple[Teacher, int]:
        teacher = Teacher(self._history.start(), self._history.model(version))
        return teacher, version.codebook if version else 0

    def _work(self) -> None:
        self._teacher.warm_up()
        job: Callable[[], None] | None = self._load
        while job:
            try:
                job()
            except StoreError as error:
                self._status.update(model_fault=str(error))
            job = self._next_job()

    def _next_job(self) -> Callable[[], None] | None:
        with self._wake:
            while not self._closed:
                if job := self._waiting_job():
                    self._status.update(activity="learning")
                    return job
                self._status.update(activity="")
                self._wake.wait(min(self._due - time.monotonic(), 3600))
        return None

    def _waiting_job(self) -> Callable[[], None] | None:
        if version := self._reload_from:
            self._reload_from = None
            return partial(self._reload, version)
        frames = [frame for frame, change in self._changes.items() if change.urgent]
        if frames or self._due <= time.monotonic():
            changes = [self._changes.pop(frame) for frame in frames]
            if not (self._status.current.auto_retrain or self._due <= time.monotonic()):
                return partial(self._show, changes)
            self._due = math.inf
            revision = -1 if self._changes else self._revision
            return partial(self._draft, changes, revision, self._history.rollbacks)
        if self._changes:  # one at a time, so that a stroke never waits for many
            change = self._changes.pop(next(iter(self._changes)))
            if self._status.current.auto_retrain:
                soonest = time.monotonic() + (MASK_PACE if self._changes else 0)
                self._due = min(self._due, max(soonest, self._last_draft + MASK_PACE))
            return partial(self._show, [change])
        if self._status.current.rebuild and self._rebuilder is None:
            self._rebuilder = threading.Thread(
                target=self._rebuild, args=[self._teacher], name="rebuilder", daemon=True
            )
            return self._rebuilder.start
        return None

    def _reload(self, version: Version) -> None:
        self._teacher, self._codebook = self._teacher_for(version)
        self._load()

    def _load(self) -> None:
        frames = self._labels.frames()
        for done, frame in enumerate(frames):
            if self._closed:
                return
            self._status.update(activity=f"reading the store: {100 * done // len(frames)}%")
            try:
                self._show([Change(frame, False)])
            except StoreError as error:  # one damaged frame must not cost the rest
                self._status.update(model_fault=str(error))

    def _show(self, changes: list[Change]) -> None:
        for frame, _, strokes, image in changes:
            mask = self._labels.mask(frame)
            image = self._labels.image(frame) if image is None else image
            if mask is None or image is None:
                self._teacher.forget(frame)
                continue
            newest = None
            if strokes:
                newest = np.zeros(mask.shape, bool)
                for stroke in strokes:  # without the parts that were since undone or painted over
                    stands = (stroke.within(mask) == stroke.ids) & (stroke.ids != UNKNOWN)
                    stroke.within(newest)[stands] = True
            self._teacher.show(frame, image, mask, newest, not self._labels.has_strokes(frame))

    def _draft(self, changes: list[Change], revision: int, rollbacks: int) -> None:
        self._show(changes)
        self._last_draft = time.monotonic()
        classes, codebook = self._labels.classes(), self._codebook
        try:
            model = self._teacher.refit(classes)
        except InputError as error:
            self._status.update(advice=str(error))
            return
        self._history.add(model, revision, codebook, rollbacks)
        self._status.update(advice="", model_fault="")

    def _rebuild(self, teacher: Teacher) -> None:
        def read_image(frame: Hashable) -> np.ndarray | None:
            return self._labels.image(cast(int, frame))

        def progress(phase: str, done: int, total: int) -> None:
            self._status.update(rebuild=phase, progress=100 * done // max(total, 1))

        thread = threading.get_native_id()  # on Linux a thread has a priority of its own
        os.setpriority(os.PRIO_PROCESS, thread, min(os.nice(0) + REBUILD_NICENESS, 19))
        cancel = self._cancel_rebuild
        try:
            if teacher.rebuild(self._labels.classes(), read_image, progress, cancel):
                with self._wake:
                    if not cancel.is_set():
                        self._codebook += 1
                        self._status.update(activity="learning")
                        self.retrain()
        except StoreError as error:
            self._status.update(model_fault=str(error))
        except InputError as error:
            self._status.update(advice=str(error))
        self._status.update(rebuild="", progress=0)
