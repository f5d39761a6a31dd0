"""The time from a person's first stroke on a frame to its draft, in a trainer with no ROS."""

import contextlib
import queue
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from plor_ros.io.encodings import image_fields
from plor_ros.io.store.database import Database
from plor_ros.learning.live.recent import Arrival, FrameName, StrokeLabel
from plor_ros.learning.live.trainer import Outlets, Trainer, TrainerOptions
from plor_ros.vision.strokes import Shape, Stroke

_AIMING = 1.0  # seconds from freezing a frame to the end of the stroke


def stroke_seconds(model: Path, frames: list[np.ndarray]) -> float:
    """Return the median over the frames, with the stroke stored on the disk."""
    drafts: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    outlets = Outlets(drafts.put, *[lambda *_: None] * 3)
    height, width = frames[0].shape[:2]
    stroke = Stroke(Shape.LINE, np.array([(0.45, 0.8), (0.55, 0.8)]) * (width, height), width / 96)
    seconds = []
    with (
        tempfile.TemporaryDirectory() as store,
        contextlib.closing(Database(Path(store), write=True)) as database,
        contextlib.closing(Trainer(database, TrainerOptions(model), outlets)) as trainer,
    ):
        drafts.get()  # the starting model
        for stamp, frame in enumerate(frames, 1):
            while trainer.status.activity:
                time.sleep(0.01)
            message = SimpleNamespace(**image_fields(frame, np.asarray))
            trainer.see("", Arrival(FrameName("camera", stamp), message, 16))
            trainer.capture()
            time.sleep(_AIMING)
            start = time.perf_counter()
            trainer.teach(StrokeLabel(FrameName("", 0), trainer.status.classes[1], stroke))
            drafts.get(timeout=60)
            seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))
