"""Teaching over DDS: stroke to mask, frames dropped, killed trainers, and a link that is cut."""

import contextlib
import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from bench.figures import figure
from bench.inputs import ROOT, Unavailable, labelled, trained_model
from bench.simulated_user import Canvas
from plor_ros.io.examples import Example
from plor_ros.io.model_file import decode_model
from plor_ros.io.store.database import Database, is_store
from plor_ros.io.store.labels import Labels, Picture
from plor_ros.io.store.versions import Versions
from plor_ros.learning.teaching.teacher import Teacher
from plor_ros.limits import UNKNOWN
from plor_ros.nodes.process import keep_dds_on_this_computer
from plor_ros.vision.strokes import Patch

if TYPE_CHECKING:
    from bench.classroom import Classroom

SIZE = 640, 480
SEEDS = range(3)
STORED_FRAMES, KILLS, CORRECTIONS = 200, 50, 6
FOLLOWED = 0.95  # of a stroke's pixels
GIVE_UP = 2.0  # seconds, which a stroke that is never followed counts as


def run() -> None:
    if find_spec("rclpy") is None:
        raise Unavailable("rclpy is not installed")
    keep_dds_on_this_computer()
    measure_from_nothing()
    measure_with_stored_frames()
    measure_with_a_trained_model(trained_model("robot", "camvid/train"))
    measure_kills()
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        raise Unavailable("two hosts: making network namespaces needs root")
    command = ["unshare", "--net", "--mount", sys.executable, "-m", "bench.two_hosts"]
    subprocess.run(command, cwd=ROOT, check=True)


@dataclass
class Tally:
    seconds: list[float] = field(default_factory=list)
    learning: list[float] = field(default_factory=list)
    frames: int = 0
    dropped: int = 0

    def report(self, case: str, aim: float | None = None) -> None:
        limit = 0.5 if aim else None
        title = f"stroke to mask, {case}"
        figure(title, float(np.mean(self.seconds)), "s", at_most=limit, aim=aim)
        figure("    until the draft is learnt and stored", float(np.mean(self.learning)), "s")
        figure(f"    median of {len(self.seconds)} strokes", float(np.median(self.seconds)), "s")
        figure("    the slowest", max(self.seconds), "s")
        figure(f"    not followed in {GIVE_UP:g} s", self.seconds.count(GIVE_UP), "strokes")
        share = 100 * self.dropped / self.frames
        figure(f"    dropped of {self.frames} frames", share, "%", at_most=1, aim=0)


def measure_from_nothing() -> None:
    classes, tally, firsts = labelled("camvid/val").classes, Tally(), []
    for seed, canvas in zip(SEEDS, _seeded_canvases(), strict=True):
        with tempfile.TemporaryDirectory() as store, _teaching(canvas, store) as room:
            first = len(tally.seconds)
            strokes = canvas.first_strokes(range(len(classes)))
            room.call("capture")
            room.paint(classes[canvas.truth[strokes[0]][0]], strokes[0])
            room.play(lambda: room.status.advice)
            _time_strokes(room, canvas, classes, strokes[1:], tally, seed)
            firsts.append(tally.seconds[first])
    tally.report("from nothing", aim=0.15)
    figure("    the one that makes the first model", float(np.mean(firsts)), "s", at_most=0.5)


def measure_with_stored_frames() -> None:
    classes, canvases = labelled("camvid/val").classes, _seeded_canvases()
    with tempfile.TemporaryDirectory() as store:
        _fill(Path(store), classes)
        start = time.perf_counter()
        with _teaching(canvases[0], store) as room:
            figure(
                f"launch to ready, {STORED_FRAMES} frames stored", time.perf_counter() - start, "s"
            )
            _correct(room, canvases, classes).report(f"{STORED_FRAMES} frames stored", aim=0.2)
            room.call("rebuild")
            tally = _correct(room, _seeded_canvases(skip=15), classes)
            tally.report("the same during a rebuild" if room.status.rebuild else "after a rebuild")


def measure_with_a_trained_model(model: Path) -> None:
    classes, canvases = labelled("camvid/val").classes, _seeded_canvases()
    with (
        tempfile.TemporaryDirectory() as store,
        _teaching(canvases[0], store, model=model) as room,
    ):
        _correct(room, canvases, classes).report("correcting a trained model")


def measure_kills() -> None:
    """Kill the trainer while it starts, stores strokes, learns and accepts."""
    from bench.classroom import classroom

    Teacher(None).warm_up()  # or every kill would fall in the compiler
    rng = np.random.default_rng(0)
    frame = cv2.resize(_seeded_canvases()[0].image, (160, 120))
    reported = stored = lost = unopened = drafts = 0
    with tempfile.TemporaryDirectory() as store:
        for kill in range(KILLS):
            with classroom(frame) as room:
                trainer = room.start("trainer", store=store)
                if kill % 5:
                    room.play(lambda: room.connected() and not room.status.activity)
                    room.pause(0.1)
                    room.call("capture")
                    _scribble(room, rng, seconds=rng.uniform(0, 1))
                else:
                    room.pause(rng.uniform(0, 3))
                trainer.process.kill()
                room.listen(0.1)  # to the last status that it sent
                reported = max(room.status.labels, stored)
                drafts = room.status.version or drafts
            try:
                stored = _checked_label_count(Path(store))
                lost += max(reported - stored, 0)
            except ValueError as error:
                print(error)
                unopened += 1
    figure(f"{KILLS} kills, {stored} labels, {drafts} drafts: labels lost", lost, at_most=0)
    figure(f"{KILLS} kills: the store or a model did not open", unopened, "times", at_most=0)


def _scribble(room: "Classroom", rng: np.random.Generator, seconds: float) -> None:
    end = time.perf_counter() + seconds
    while not room.play(lambda: time.perf_counter() > end, rng.uniform(0, 0.05)):
        dab, row = np.zeros((120, 160), bool), rng.integers(117)
        dab[row : row + 3, 70:90] = True
        room.paint("sky" if row < 50 else "road", dab)
        if rng.random() < 0.2:
            room.request("accept")


def _checked_label_count(store: Path) -> int:
    """Check a copy of the store, so that the next trainer finds it as the kill left it."""
    if not is_store(store):
        return 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(store, Path(folder) / "store"))
        with contextlib.closing(Database(copy, write=True)) as database:
            if database.value("PRAGMA integrity_check") != "ok":
                raise ValueError("the store fails SQLite's integrity check")
            versions = Versions(database)
            for version in versions.history()[:1]:
                decode_model(versions.read(version))
            if accepted := versions.accepted():
                decode_model(accepted[0])
            labels = Labels(database)
            for frame in labels.frames():
                labels.image(frame), labels.mask(frame)
            return labels.counts().strokes


def _canvas(example: Example, seed: int) -> Canvas:
    mask = cv2.resize(example.mask, SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
    resized = Example(example.name, cv2.resize(example.image, SIZE), mask)
    return Canvas(resized, np.random.default_rng(seed))


def _seeded_canvases(skip: int = 0) -> list[Canvas]:
    examples = itertools.islice(labelled("camvid/val"), skip, None, 30)
    return [_canvas(example, seed) for seed, example in zip(SEEDS, examples, strict=False)]


def _fill(store: Path, classes: Sequence[str]) -> None:
    with contextlib.closing(Database(store, write=True)) as database:
        labels = Labels(database)
        labels.declare(classes)
        for number, example in zip(range(STORED_FRAMES), labelled("camvid/train"), strict=False):
            canvas = _canvas(example, number)
            picture = Picture(canvas.image, "earlier", number + 1)
            for stroke in canvas.first_strokes(range(len(classes))):
                left, top, width, height = cv2.boundingRect(stroke.view(np.uint8))
                box = np.s_[top : top + height, left : left + width]
                ids = np.where(stroke[box], canvas.truth[box], UNKNOWN).astype(np.uint8)
                labels.add(picture, Patch(left, top, ids))


@contextlib.contextmanager
def _teaching(canvas: Canvas, store: str, **parameters: object) -> Iterator["Classroom"]:
    from bench.classroom import classroom

    with classroom(canvas.image) as room:
        room.start("segmenter")
        room.start("trainer", store=store, **parameters)
        room.play(lambda: room.connected() and not room.status.activity)
        room.play(lambda: room.labels is not None or not room.status.version)
        room.pause(0 if room.status.version else 1)  # the segmenter loads its kernels
        yield room


def _correct(room: "Classroom", canvases: list[Canvas], classes: Sequence[str]) -> Tally:
    tally = Tally()
    for seed, canvas in zip(SEEDS, canvases, strict=True):
        room.show(canvas.image)
        room.pause(0.3)
        room.call("capture")
        _time_strokes(room, canvas, classes, [], tally, seed)
    return tally


def _time_strokes(
    room: "Classroom",
    canvas: Canvas,
    classes: Sequence[str],
    strokes: list[np.ndarray],
    tally: Tally,
    seed: int,
) -> None:
    """Time these strokes, and then some on the largest mistakes, one at a time."""

    def mistakes() -> list[np.ndarray]:
        true_ids = np.full(256, UNKNOWN, np.uint8)
        true_ids[: len(room.status.classes)] = [classes.index(n) for n in room.status.classes]
        return canvas.corrections(true_ids[room.labels], 1)

    def is_followed(pixels: np.ndarray, name: str) -> bool:
        if room.labels is None or name not in room.status.classes:
            return False
        return np.mean(room.labels.flat[pixels] == room.status.classes.index(name)) >= FOLLOWED

    rng = np.random.default_rng(seed)
    corrections = (stroke for _ in range(CORRECTIONS) for stroke in mistakes())
    first = room.sent + 1
    for stroke in itertools.chain(strokes, corrections):
        name, pixels = classes[canvas.truth[stroke][0]], np.flatnonzero(stroke)
        room.pause(rng.uniform(0.2, 0.3))  # at any phase of the camera
        if is_followed(pixels, name):
            continue
        sent = room.paint(name, stroke)
        followed = room.play(partial(is_followed, pixels, name), GIVE_UP)
        tally.seconds.append(time.perf_counter() - sent if followed else GIVE_UP)
        room.play(lambda sent=sent: room.drafted > sent)
        tally.learning.append(room.drafted - sent)
        first = max(first, min(room.answered, default=first))  # there were no masks with no model
    last = room.sent
    room.pause(0.3)
    tally.frames += last + 1 - first
    tally.dropped += len(set(range(first, last + 1)) - room.answered)
