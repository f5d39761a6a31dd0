"""Strokes as pixels, and the store: its labels, its versions, and what it survives."""

import contextlib
import resource
import signal
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pytest
from on_disk import refusal, succeeds
from strokes import FRAME, TRUTH, stroke_on, strokes_of_each_class
from synthetic import CLASSES, scene

from plor_ros.errors import InputError
from plor_ros.io.labelled import open_labelled
from plor_ros.io.store.database import Database, StoreError
from plor_ros.io.store.labels import Labels, Picture
from plor_ros.io.store.versions import KEPT_DRAFTS, Versions
from plor_ros.learning.live.intake import Intake
from plor_ros.vision.strokes import Shape, Stroke, rasterise

PICTURE = Picture(FRAME, "camera", 5)


@pytest.fixture
def database(tmp_path):
    with contextlib.closing(Database(tmp_path / "a store?#", write=True)) as opened:
        yield opened


@pytest.fixture
def labels(database):
    return Labels(database)


@pytest.fixture
def intake(labels):
    return Intake(labels, mask_budget=4)


def stroke(shape, points, width=5.0):
    return Stroke(shape, np.array(points, float).reshape(-1, 2), width)


def painted(*arguments):
    mask = np.full((20, 30), 255, np.uint8)
    rasterise(stroke(*arguments), 7, (30, 20)).paint(mask)
    assert set(np.unique(mask)) <= {7, 255}
    return mask == 7


def test_each_shape_covers_the_pixels_that_it_should():
    rows, columns = np.mgrid[:20, :30]
    line = painted(Shape.LINE, [(-50, 10), (90, 10)])
    assert np.array_equal(line, abs(rows - 10) <= 2)
    dabs = painted(Shape.DABS, [(0, 0), (20, 12)], 7)
    discs = (np.hypot(rows, columns) <= 3) | (np.hypot(rows - 12, columns - 20) <= 3)
    assert np.array_equal(dabs, discs)
    assert np.argwhere(painted(Shape.LINE, [(29.3, 3.8)], 0.5)).tolist() == [[4, 29]]
    box = painted(Shape.POLYGON, [(25, 2), (40, 2), (40, 6), (25, 6)], 0)
    assert np.array_equal(box, (columns >= 25) & (abs(rows - 4) <= 2))


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("a", (Shape.LINE, [(1, 2), (np.nan, 3)]), "NaN"),
        ("a", (Shape.LINE, [(1, 2), (1e30, 3)]), "past the limit"),
        ("a", (Shape.LINE, []), "needs 1 to 10000 points"),
        ("a", (Shape.POLYGON, [(1, 2), (5, 5)]), "needs 3 to"),
        ("a", (Shape.DABS, [(1, 2)], 0), "width"),
        ("a", (Shape.DABS, [(1, 2)], np.nan), "width"),
        ("a", (Shape.DABS, [(1, 2)] * 9000, 9000), "too long"),
        ("a", (Shape.LINE, [(-40, 30), (30, -40)]), "outside the 240x180 frame"),
        ("a", (Shape.DABS, [(500, 500)]), "outside"),
        (" ", (Shape.DABS, [(1, 2)]), "class name is empty"),
        ("a\nb", (Shape.DABS, [(1, 2)]), "control character"),
        ("unknown", (Shape.DABS, [(1, 2)]), "no labels to erase"),
    ],
)
def test_a_bad_stroke_leaves_nothing_behind(intake, labels, name, arguments, cause):
    with pytest.raises(InputError, match=cause):
        intake.add_stroke(PICTURE, name, stroke(*arguments))
    assert labels.classes() == () and labels.counts() == (0, 0, 0)


def test_the_256th_class_is_refused(intake, labels):
    labels.declare([f"class {number}" for number in range(254)])
    (change,) = intake.add_stroke(PICTURE, "last", stroke_on(0))
    assert labels.mask(change.frame).min() == 254
    with pytest.raises(InputError, match="256 classes are past the limit of 255"):
        intake.add_stroke(PICTURE, "one more", stroke_on(0))


def test_bad_masks_are_refused(intake, labels):
    labels.declare(CLASSES[:2])
    with pytest.raises(InputError, match="it is 180x240, and its frame is 240x180"):
        intake.add_mask(PICTURE, TRUTH.T)
    with pytest.raises(InputError, match="the id 2, and 2 classes are known"):
        intake.add_mask(PICTURE, TRUTH)
    assert intake.add_mask(PICTURE, np.full_like(TRUTH, 255)) == []
    assert labels.counts() == (0, 0, 0)


def test_labels_are_painted_in_order_with_a_person_on_top(intake, labels):
    def row():
        return labels.mask(frame)[5, 0:50:10].tolist()

    def line(start, end):
        return stroke(Shape.LINE, [(start, 5), (end, 5)])

    frame = intake.add_stroke(PICTURE, "a", line(0, 20))[0].frame
    intake.add_stroke(PICTURE, " b ", line(10, 30))
    intake.add_stroke(PICTURE, "unknown", line(20, 20))
    assert row() == [0, 1, 255, 1, 255]
    intake.add_mask(PICTURE, np.zeros_like(TRUTH))
    assert row() == [0, 1, 255, 1, 0]
    intake.undo(by_person=True)
    assert row() == [0, 1, 1, 1, 0]
    intake.undo(by_person=False)
    assert row() == [0, 1, 1, 1, 255]
    intake.undo(False), intake.undo(False)
    assert labels.counts() == (0, 0, 0) and labels.classes() == ("a", "b")
    with pytest.raises(InputError, match="no label to undo"):
        intake.undo(False)


def test_a_stream_of_masks_is_thinned_to_the_varied_ones(intake, labels, database):
    def feed(intake, seed, stamp, mask=None):
        image, truth = scene(seed, 80, 60)
        noisy = image ^ np.random.default_rng(stamp).integers(0, 2, image.shape, np.uint8)
        intake.add_mask(Picture(noisy, f"scene {seed}", stamp), truth if mask is None else mask)
        while intake.thin():
            pass

    labels.declare([*CLASSES, "rare"])
    intake.add_stroke(PICTURE, "bars", stroke_on(1))
    rare = scene(1, 80, 60)[1]
    rare[0, 0] = 3
    feed(intake, 1, 1, rare)
    for stamp, seed in enumerate([1] * 10 + [2] + [1] * 10, 2):
        feed(intake, seed, stamp)
    restarted = Intake(labels, mask_budget=4)
    for stamp, seed in enumerate([3] + [1] * 10, 100):
        feed(restarted, seed, stamp)
    kept = database.run("SELECT frame_id, stamp FROM frames ORDER BY frame_id, stamp")
    assert [name for name, _ in kept] == ["camera", "scene 1", "scene 1", "scene 2", "scene 3"]
    assert kept[1][1] == 1 and labels.counts() == (5, 1, 4)


def test_a_label_may_be_repeated_but_not_replayed(intake, labels):
    intake.add_stroke(PICTURE, "a", stroke_on(0))
    intake.undo(False)
    intake.add_stroke(PICTURE, "a", stroke_on(0))
    intake.undo(False)
    intake.expect_replay()
    for each in (intake, Intake(labels, 4)):
        with pytest.raises(InputError, match="replay"):
            each.add_stroke(PICTURE, "a", stroke_on(0))
    assert intake.add_stroke(Picture(FRAME[::-1], "camera", 5), "a", stroke_on(0))


def test_old_drafts_are_pruned_and_accepted_ones_never(database):
    versions = Versions(database)
    start = versions.add(b"start", 0, 0, start=True)
    kept = versions.add(b"kept", 1, 0)
    versions.accept(kept)
    versions.roll_back(start, 1)
    drafts = [versions.add(b"draft %d" % number, 2, 0) for number in range(KEPT_DRAFTS + 5)]
    assert versions.history()[:-1] == drafts[:4:-1] and versions.start().number == 1
    assert len(list((database.folder / "versions").iterdir())) == KEPT_DRAFTS + 2
    assert versions.read(kept) == b"kept" and versions.accepted() == (b"kept", 2)

    versions.path(drafts[-1]).unlink()  # as when a crash comes between the row and the file
    assert Versions(database).history()[0] == drafts[-2]


def test_two_trainers_cannot_share_a_store(database):
    with pytest.raises(StoreError, match="another trainer is using this store"):
        Database(database.folder, write=True)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 2", "format 2, newer than this release reads"),
        ("PRAGMA application_id = 0", "not a trainer's store"),
        (None, "file is not a database"),
    ],
)
def test_a_foreign_file_is_refused_and_left_alone(database, statement, cause):
    database.close()
    if statement:
        with contextlib.closing(sqlite3.connect(database.path)) as connection:
            connection.execute(statement)
    else:
        database.path.write_text("notes " * 100)
    before = database.path.read_bytes()
    with pytest.raises(StoreError, match=cause):
        Database(database.folder, write=True)
    assert cause in refusal("info", database.folder)
    assert database.path.read_bytes() == before


def test_a_full_disk_harms_nothing(database, labels, intake):
    versions = Versions(database)
    intake.add_stroke(PICTURE, "a", stroke_on(0))
    first = versions.add(bytes(3 << 20), 1, 0)
    noise = np.random.default_rng(0).integers(0, 256, (1000, 1000, 3), np.uint8)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, limits[1]))
    try:
        for attempt in (
            lambda: intake.add_stroke(Picture(noise, "camera", 6), "b", stroke_on(0)),
            lambda: versions.add(bytes(3 << 20), 2, 0),
            lambda: versions.accept(first),
        ):
            with pytest.raises(StoreError):
                attempt()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (labels.classes(), labels.counts()) == (("a",), (1, 1, 0))
    assert versions.history() == [first] and versions.accepted() is None
    assert intake.add_stroke(Picture(noise, "camera", 6), "b", stroke_on(0))


WRITER = """
import sys, pathlib, numpy as np
from plor_ros.io.store.database import Database
from plor_ros.io.store.labels import Labels, Picture
from plor_ros.vision.strokes import Patch
labels = Labels(Database(pathlib.Path(sys.argv[1]), write=True))
for count in range(labels.counts().strokes + 1, 10**6):
    picture = Picture(np.random.default_rng(count).integers(0, 256, (99, 99), np.uint8), "", count)
    labels.add(picture, Patch(0, 0, np.zeros((2, 2), np.uint8)), ["a"])
    print(count, flush=True)
"""


def test_a_reported_label_survives_kill_9(tmp_path, pytestconfig):
    for delay in (0.0, 0.013, 0.05):
        command = [sys.executable, "-c", WRITER, tmp_path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=pytestconfig.rootpath) as writer:
            reported = [writer.stdout.readline()]
            time.sleep(delay)
            writer.send_signal(signal.SIGKILL)
            reported += writer.stdout.readlines()
        assert len(list(open_labelled(tmp_path))) - int(reported[-1]) in (0, 1)


def test_commands_read_a_store_while_it_is_written(database, intake, tmp_path):
    assert "holds no labels yet" in refusal("train", database.folder, "-o", tmp_path / "m.plor")
    grey = Picture(FRAME[..., 1], "camera", 6)
    for picture in (PICTURE, grey):
        for name, line in strokes_of_each_class():
            intake.add_stroke(picture, name, line)
    data = open_labelled(database.folder)
    for _ in range(3):
        intake.undo(False)

    first, second = data
    assert data.classes == CLASSES and np.array_equal(first.image, FRAME)
    assert np.array_equal(second.image[..., 2], grey.image)
    assert (first.mask == TRUTH).sum() == (first.mask != 255).sum() > 600
    assert "stripes" in succeeds("info", database.folder).out
    arguments = "train", database.folder, "--preset", "paper", "--trees", 1, "-o"
    assert "stripes, bars, checks" in succeeds(*arguments, tmp_path / "m.plor").out
    assert str(database.path) in refusal(*arguments, database.path)
