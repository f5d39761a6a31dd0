"""What the trainer has to say about itself."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from plor_ros.io.classes import Color


@dataclass(frozen=True)
class Status:
    classes: tuple[str, ...] = ()
    colors: tuple[Color, ...] = ()
    frames: int = 0
    labels: int = 0
    strokes: int = 0
    masks: int = 0
    thinned: int = 0  # masks left out since the trainer started
    refused: int = 0  # labels, likewise
    last_label: str = ""  # "stored ..." or "refused ...: why"
    stroke_id: int = 0  # of the last stroke that was dealt with
    stroke_refusal: str = ""  # empty if that one was stored
    held: dict[str, tuple[str, int]] = field(default_factory=dict)  # camera: frame_id, stamp
    version: int | None = None
    checksum: str = ""  # of that version
    accepted_version: int | None = None
    accepted_checksum: str = ""
    can_roll_back: bool = False
    auto_retrain: bool = True
    activity: str = "starting"  # empty when idle
    rebuild: str = ""  # its phase, while one runs
    progress: int = 0  # percent of that phase
    advice: str = ""  # why there is no new model
    replay: str = ""  # why a recorded teaching run seems to be playing
    label_fault: str = ""  # why the last write to the store failed
    model_fault: str = ""

    def fault(self) -> str:
        return self.label_fault or self.model_fault

    def warning(self) -> str:
        refusal = self.last_label if self.last_label.startswith("refused") else ""
        return self.replay or refusal or self.advice

    def summary(self) -> str:
        rebuild = self.rebuild and f"rebuilding: {self.rebuild} {self.progress}%"
        return self.fault() or self.warning() or self.activity or rebuild or "ready"


class StatusBoard:
    """Holds the status, and announces each change to it in order. Any thread may update it."""

    def __init__(self, announce: Callable[[Status], None]) -> None:
        self.current = Status()
        self._announce = announce
        self._turn = threading.Lock()

    def update(self, count: str = "", **changes: Any) -> None:
        """Set some fields, and add one to the field that `count` names."""
        with self._turn:
            if count:
                changes[count] = getattr(self.current, count) + 1
            status = replace(self.current, **changes)
            if status != self.current:
                self.current = status
                self._announce(status)

    def repeat(self) -> None:
        with self._turn:
            self._announce(self.current)
