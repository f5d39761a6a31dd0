"""The trainer without ROS: frames, labels and commands in; models and a status out."""

import concurrent.futures
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.classes import default_colors
from plor_ros.io.store.database import Database, StoreError
from plor_ros.io.store.labels import Labels, Picture
from plor_ros.io.store.versions import Versions
from plor_ros.learning.live.clerk import Clerk
from plor_ros.learning.live.history import History, Publish
from plor_ros.learning.live.intake import ERASER, Change, Intake
from plor_ros.learning.live.lessons import Lessons
from plor_ros.learning.live.recent import (
    Arrival,
    FrameMissing,
    MaskLabel,
    RecentFrames,
    StrokeLabel,
)
from plor_ros.learning.live.status import Status, StatusBoard
from plor_ros.limits import MAX_CLASSES, UNKNOWN

FRAME_PATIENCE = 0.5  # seconds that a label waits for its frame, which travels on another topic
_ANSWER_PATIENCE = 1.0  # seconds that a command waits for the disk
_UNDONE = "dropped the last label"


class TrainerOptions(NamedTuple):
    start: Path | None = None  # a model for an empty store
    classes: Sequence[str] = ()
    cameras: Sequence[str] = ("",)
    frame_memory: int = 128 << 20
    mask_budget: int = 200


class Outlets(NamedTuple):
    """Where results go. They are called from several threads."""

    draft: Publish
    accepted: Publish
    status: Callable[[Status], None]
    held_labels: Callable[[Picture, np.ndarray], None]


class Trainer:
    """One thread calls it, and no call takes long. A refused command raises InputError."""

    def __init__(self, database: Database, options: TrainerOptions, outlets: Outlets) -> None:
        self._outlets = outlets
        self._status = StatusBoard(outlets.status)
        self._labels = Labels(database)
        self._history = History(Versions(database), self._status, outlets.draft, outlets.accepted)
        self.started_anew = self._history.begin(self._labels, options.start)
        names = [name.strip() for name in options.classes if name.strip()]
        if ERASER in names:
            raise InputError(f"no class may be called {ERASER!r}, which erases")
        self._labels.declare(names)
        start = self._history.start()
        self.has_start = start is not None
        self._colors = start.colors if start else ()
        self._colors += default_colors(MAX_CLASSES)[len(self._colors) :]
        self._report_store()
        self._frames = RecentFrames(options.cameras, options.frame_memory)
        self._early: list[tuple[float, StrokeLabel | MaskLabel]] = []
        self._newest: StrokeLabel | MaskLabel | None = None
        self._intake = Intake(self._labels, options.mask_budget)
        self._threads = ExitStack()
        self._lessons = Lessons(self._labels, self._history, self._status)
        self._threads.callback(self._lessons.close)
        self._clerk = Clerk(options.frame_memory)
        self._threads.callback(self._clerk.close)

    @property
    def status(self) -> Status:
        return self._status.current

    def close(self) -> None:
        self._threads.close()

    def repeat_status(self) -> None:
        self._status.repeat()

    def note_replay(self, sign: str) -> None:
        """Say why a bag seems to be playing, or with "" that none is any more."""
        self._status.update(replay=sign)
        if not sign:  # or the page would go on showing a recorded model as the draft to accept
            self._clerk.submit(self._history.repeat_draft)

    def see(self, camera: str, arrival: Arrival) -> None:
        if self._frames.add(camera, arrival):
            self._clerk.submit(self._intake.expect_replay)
        self.retry_early_labels()

    def capture(self) -> dict[str, Picture]:
        def show_labels() -> None:
            try:
                self._show_held_labels(None)
            except StoreError as error:
                self._status.update(label_fault=str(error))

        pictures = self._frames.hold()
        self._status.update(held={name: (p.frame_id, p.stamp) for name, p in pictures.items()})
        self._clerk.submit(show_labels)
        for picture in pictures.values():  # while the person is still aiming the first stroke
            self._clerk.offer(partial(getattr, picture, "png"), picture.image.nbytes)
        return pictures

    def teach(self, label: StrokeLabel | MaskLabel) -> None:
        """Store and learn a label. The status says what became of it."""
        self._newest = label
        self._pair(label, time.monotonic() + FRAME_PATIENCE)

    def _pair(self, label: StrokeLabel | MaskLabel, deadline: float) -> None:
        try:
            arrival = self._frames.find(label.frame, isinstance(label, StrokeLabel))
        except InputError as error:
            if isinstance(error, FrameMissing) and time.monotonic() < deadline:
                self._early.append((deadline, label))
            else:
                self.refuse(label.id if isinstance(label, StrokeLabel) else None, error)
            return
        if isinstance(label, StrokeLabel):
            self._clerk.submit(partial(self._store_stroke, arrival, label))
            return
        job = partial(self._store_mask, arrival, label.ids)
        if not self._clerk.offer(job, arrival.bytes() + label.ids.nbytes):
            self._status.update(count="thinned")

    def retry_early_labels(self) -> None:
        """Call this a few times a second, so that a label whose frame never comes is refused."""
        early, self._early = self._early, []
        for deadline, label in early:
            self._pair(label, deadline)

    def refuse(self, stroke_id: int | None, error: InputError) -> None:
        """Report that a stroke, or with None a mask, was not stored."""
        report = f"refused a {'mask' if stroke_id is None else 'stroke'}: {error}"
        changes: dict = {"label_fault": report} if isinstance(error, StoreError) else {}
        if stroke_id is not None:
            changes |= {"stroke_id": stroke_id, "stroke_refusal": str(error)}
        self._status.update(count="refused", last_label=report, **changes)

    def undo(self, by_person: bool = False) -> str:
        """The newest label may not be stored yet, and the one before must not go in its place."""

        def undo() -> str:
            self._changed(self._intake.undo(by_person), last_label="undone")
            return _UNDONE

        is_mask = isinstance(self._newest, MaskLabel)
        if self._early and self._early[-1][1] is self._newest and not (is_mask and by_person):
            self._early.pop()
            return _UNDONE
        return self._command(undo, after_masks=is_mask and not by_person)

    def retrain(self) -> str:
        self._clerk.submit_last(self._lessons.retrain)
        return "retraining"

    def rebuild(self) -> str:
        def rebuild() -> str:
            self._lessons.rebuild()
            return "rebuilding"

        return self._command(rebuild)

    def roll_back(self) -> str:
        return self._command(lambda: f"went back to version {self._lessons.roll_back().number}")

    def accept(self) -> str:
        return self._command(lambda: f"accepted version {self._history.accept().number}")

    def set_auto_retrain(self, on: bool) -> str:
        self._lessons.set_auto_retrain(on)
        return f"automatic retraining is {'on' if on else 'off'}"

    def _command(self, job: Callable[[], str], after_masks: bool = False) -> str:
        answer: concurrent.futures.Future[str] = concurrent.futures.Future()

        def run() -> None:
            if not answer.set_running_or_notify_cancel():
                return
            try:
                outcome = job()
                self._status.update(label_fault="")
                answer.set_result(outcome)
            except InputError as error:
                if isinstance(error, StoreError):
                    self._status.update(label_fault=str(error))
                answer.set_exception(error)

        (self._clerk.submit_last if after_masks else self._clerk.submit)(run)
        try:
            return answer.result(_ANSWER_PATIENCE)
        except concurrent.futures.TimeoutError:
            if answer.cancel():
                raise InputError("the store is busy, and nothing was done: try again") from None
            return "under way: see trainer/status"

    def _store_stroke(self, arrival: Arrival, label: StrokeLabel) -> None:
        try:
            changes = self._intake.add_stroke(arrival.picture(), label.class_name, label.stroke)
            report = f"stored a stroke of {label.class_name.strip()!r} on {arrival.name}"
            self._changed(changes, last_label=report, stroke_id=label.id, stroke_refusal="")
        except InputError as error:
            self.refuse(label.id, error)

    def _store_mask(self, arrival: Arrival, ids: np.ndarray) -> None:
        try:
            if changes := self._intake.add_mask(arrival.picture(), ids):
                self._changed(changes, last_label=f"stored a mask on {arrival.name}")
            else:
                self._status.update(count="thinned", last_label="thinned out a mask")
            while changes := self._intake.thin():
                self._changed(changes, count="thinned")
        except InputError as error:
            self.refuse(None, error)

    def _changed(self, changes: list[Change], **report: Any) -> None:
        self._lessons.note(changes)
        frames = {change.frame for change in changes}
        self._show_held_labels(frames if frames <= set(self._labels.frames()) else None)
        self._report_store(label_fault="", **report)

    def _report_store(self, **report: Any) -> None:
        classes, counts = self._labels.classes(), self._labels.counts()
        self._status.update(
            classes=classes,
            colors=self._colors[: len(classes)],
            labels=counts.strokes + counts.masks,
            **counts._asdict(),
            **report,
        )

    def _show_held_labels(self, changed: set[int] | None) -> None:
        """Send out the held frames' labels together, unless the change was to other frames."""
        pictures = [arrival.picture() for arrival in list(self._frames.held.values())]
        frames = [self._labels.find(picture) for picture in pictures]
        if changed is not None and changed.isdisjoint(frames):
            return
        for picture, frame in zip(pictures, frames, strict=True):
            mask = self._labels.mask(frame) if frame else None
            if mask is None:
                mask = np.full(picture.image.shape[:2], UNKNOWN, np.uint8)
            self._outlets.held_labels(picture, mask)
