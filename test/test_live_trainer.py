"""What the trainer decides, without ROS."""

import contextlib
import resource
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from strokes import FRAME, TRUTH, stroke_on, strokes_of_each_class
from synthetic import CLASSES, scene

from plor_ros import Segmenter
from plor_ros.errors import InputError
from plor_ros.io.encodings import image_fields
from plor_ros.io.model_file import decode_model
from plor_ros.io.store.database import Database
from plor_ros.io.store.versions import checksum
from plor_ros.learning.live.intake import Intake
from plor_ros.learning.live.recent import (
    Arrival,
    FrameMissing,
    FrameName,
    MaskLabel,
    RecentFrames,
    StrokeLabel,
)
from plor_ros.learning.live.trainer import Outlets, Trainer, TrainerOptions
from plor_ros.learning.teaching.teacher import Teacher

HELD = FrameName("", 0)


@pytest.fixture(autouse=True)
def patient_commands(monkeypatch):
    """The disk of a busy machine is slower than a command is willing to wait."""
    monkeypatch.setattr("plor_ros.learning.live.trainer._ANSWER_PATIENCE", 180)


@contextlib.contextmanager
def held_up(monkeypatch, owner, name):
    """Make a method wait until the block ends. Yield an event that says it has been called."""
    called, released, method = threading.Event(), threading.Event(), getattr(owner, name)

    def waiting(*arguments):
        called.set()
        released.wait()
        return method(*arguments)

    monkeypatch.setattr(owner, name, waiting)
    try:
        yield called
    finally:
        released.set()


def arrival(stamp, image=FRAME, frame_id="camera"):
    message = SimpleNamespace(**image_fields(image, np.asarray))
    return Arrival(FrameName(frame_id, stamp), message, 16)


def shades(*frames, cameras=("",), budget=1 << 20):
    """Return the RecentFrames of (camera, stamp, grey level) frames."""
    recent = RecentFrames(cameras, budget)
    add_shades(recent, *frames)
    return recent


def add_shades(recent, *frames):
    for camera, stamp, shade in frames:
        recent.add(camera, arrival(stamp, np.full((100, 100), shade, np.uint8), camera))


def shade_of(recent, frame_id, stamp, by_person=False):
    return recent.find(FrameName(frame_id, stamp), by_person).picture().image[0, 0]


def test_old_frames_go_but_the_held_one_stays():
    recent = shades(("", 1, 1), budget=40_000)
    recent.hold()
    add_shades(recent, *(("", stamp, stamp) for stamp in range(2, 10)))
    assert [shade_of(recent, "", stamp) for stamp in (0, 1, 7, 9)] == [1, 1, 7, 9]
    for stamp in (2, 6, 10):
        with pytest.raises(FrameMissing, match=f"stamped 0.{stamp:09d} is gone"):
            shade_of(recent, "", stamp)


def test_a_label_finds_its_camera_by_frame_id_and_never_by_guessing():
    recent = shades(("front", 1, 10), ("rear", 1, 20), ("rear", 2, 30), cameras=["front", "rear"])
    assert [shade_of(recent, *name) for name in [("front", 1), ("rear", 1), ("", 2)]] == [
        10,
        20,
        30,
    ]
    with pytest.raises(InputError, match="call trainer/capture"):
        shade_of(recent, "rear", 0)
    recent.hold()
    assert shade_of(recent, "rear", 0) == 30
    for stamp in (0, 1):
        with pytest.raises(InputError, match="several cameras"):
            shade_of(recent, "", stamp)
    with pytest.raises(FrameMissing):
        shade_of(recent, "front", 2)


def test_after_a_clock_jumps_back_a_stamp_means_the_new_frame():
    recent = shades(("", 5, 50), ("", 6, 60), ("", 7, 70))
    recent.hold()
    add_shades(recent, ("", 6, 61))
    assert (shade_of(recent, "", 5), shade_of(recent, "", 6)) == (50, 61)
    with pytest.raises(FrameMissing):
        shade_of(recent, "", 7)
    add_shades(recent, ("", 7, 71))
    assert shade_of(recent, "", 7) == 71
    assert shade_of(recent, "", 7, by_person=True) == 70  # who still sees the held one


def test_stamps_that_do_not_tell_frames_apart_are_refused():
    recent = shades(("", 5, 1), ("", 5, 1), ("", 6, 2), ("", 6, 3))
    assert shade_of(recent, "", 5) == 1
    with pytest.raises(InputError, match="share a stamp"):
        shade_of(recent, "", 6)
    unstamped = shades(("", 0, 1), ("", 0, 2))
    unstamped.hold()
    assert shade_of(unstamped, "", 0, by_person=True) == 2
    with pytest.raises(InputError, match="stamps no frames"):
        shade_of(unstamped, "", 0)


class Run(contextlib.ExitStack):
    """A trainer, and all that it has put out."""

    def __init__(self, folder, **options):
        super().__init__()
        self.drafts, self.accepted, self.statuses, self.held_labels = [], [], [], []
        outlets = Outlets(
            self.drafts.append,
            self.accepted.append,
            self.statuses.append,
            lambda picture, mask: self.held_labels.append(mask),
        )
        database = self.enter_context(contextlib.closing(Database(folder, write=True)))
        self.trainer = Trainer(database, TrainerOptions(**options), outlets)
        self.callback(self.trainer.close)
        self.trainer.see("", arrival(time.time_ns()))
        self.trainer.capture()

    def wait(self, condition):
        deadline = time.monotonic() + 180
        while not condition(status := self.trainer.status):
            assert time.monotonic() < deadline, status
            self.trainer.retry_early_labels()
            time.sleep(0.005)
        return status

    def paint(self, name, stroke):
        """Return the status once the stroke has brought a draft."""
        version = self.trainer.status.version
        self.trainer.teach(StrokeLabel(HELD, name, stroke))
        return self.wait(lambda status: status.version != version and not status.activity)

    def teach_each_class(self):
        for name, stroke in strokes_of_each_class():
            self.trainer.teach(StrokeLabel(HELD, name, stroke))
        self.wait(lambda status: status.labels == 3)
        return self.wait(lambda status: self.drafts and not status.activity and self.knows(3))

    def knows(self, count):
        return len(decode_model(self.drafts[-1]).classes) == count

    def labels(self, frame=FRAME):
        return Segmenter(decode_model(self.drafts[-1])).segment(frame).labels


def test_strokes_become_drafts_that_can_be_undone_rolled_back_and_accepted(tmp_path):
    first, second, third = strokes_of_each_class()
    with Run(tmp_path) as run:
        trainer = run.trainer
        for command in (trainer.accept, trainer.roll_back, trainer.undo, trainer.rebuild):
            with pytest.raises(InputError, match=r"there (is|are) no"):
                command()
        trainer.teach(StrokeLabel(HELD, *first))
        assert "second" in run.wait(lambda status: status.advice).summary() and not run.drafts
        run.paint(*second)
        assert run.paint(*third).summary() == "ready"
        assert (run.labels() == TRUTH).mean() > 0.7
        assert set(np.unique(run.held_labels[-1])) == {0, 1, 2, 255}
        assert not run.accepted and trainer.accept() == "accepted version 2"
        good = run.drafts[-1]
        assert run.accepted == [good] == [(tmp_path / "accepted.plor").read_bytes()]

        run.paint("stray", stroke_on(0))
        assert (run.labels() == 3).any()
        trainer.undo()
        run.wait(lambda status: status.version == 4)
        assert not (run.labels() == 3).any()
        assert run.paint("next", stroke_on(1)).classes == (*CLASSES, "stray", "next")
        assert [trainer.roll_back() for _ in range(3)][-1] == "went back to version 2"
        assert run.drafts[-1] == good and run.accepted == [good]

    with Run(tmp_path) as run:  # a restart neither undoes the rollback nor reuses a number
        status = run.wait(lambda status: not status.activity)
        assert run.drafts == run.accepted == [good]
        assert (status.version, status.accepted_version, status.labels) == (2, 2, 4)
        run.trainer.undo()
        assert run.wait(lambda status: status.version != 2).version == 6


def test_labels_that_were_stored_but_not_learnt_are_learnt_after_a_restart(tmp_path):
    with Run(tmp_path) as run:
        run.trainer.set_auto_retrain(False)
        for name, stroke in strokes_of_each_class():
            run.trainer.teach(StrokeLabel(HELD, name, stroke))
        run.wait(lambda status: status.labels == 3 and not status.activity)
        assert not run.drafts
    with Run(tmp_path) as run:
        run.wait(lambda status: status.version)
        assert (run.labels() == TRUTH).mean() > 0.7
        run.trainer.set_auto_retrain(False)
        run.trainer.retrain()
        run.wait(lambda status: status.version == 2)


def test_masks_wait_for_their_frames_whatever_size_the_camera_changes_to(tmp_path):
    with Run(tmp_path, classes=CLASSES, mask_budget=2) as run:
        for stamp, size in enumerate([(240, 180), (320, 180), (120, 160)], 1):
            image, truth = scene(stamp, *size)
            run.trainer.teach(MaskLabel(FrameName("camera", stamp), truth))
            run.trainer.see("", arrival(stamp, image))
        run.trainer.teach(MaskLabel(FrameName("camera", 9), TRUTH))
        status = run.wait(lambda status: status.refused and status.thinned and status.version)
        assert (status.masks, status.thinned, status.refused) == (2, 1, 1)
        assert "refused a mask: the frame stamped 0.000000009 of 'camera'" in status.summary()
        assert (run.labels() == TRUTH).mean() > 0.7


def test_undo_drops_a_mask_that_was_still_waiting_and_not_the_stroke_before_it(tmp_path):
    with Run(tmp_path, classes=CLASSES) as run:
        run.wait(lambda status: not status.activity)
        run.trainer.teach(StrokeLabel(HELD, CLASSES[0], stroke_on(0)))
        run.trainer.teach(MaskLabel(HELD, TRUTH))
        run.trainer.undo()
        assert (run.trainer.status.strokes, run.trainer.status.masks) == (1, 0)

        run.trainer.teach(MaskLabel(FrameName("camera", stamp := time.time_ns()), TRUTH))
        run.trainer.undo()  # before the mask's frame has come
        run.trainer.see("", arrival(stamp))
        run.trainer.teach(MaskLabel(HELD, TRUTH))
        run.trainer.teach(StrokeLabel(HELD, CLASSES[1], stroke_on(1)))
        run.trainer.undo(by_person=True)
        status = run.wait(lambda status: status.masks and not status.activity)
        assert (status.strokes, status.masks, status.frames) == (1, 1, 1)


def test_a_command_that_finds_the_store_busy_says_so_and_is_never_done(tmp_path, monkeypatch):
    monkeypatch.setattr("plor_ros.learning.live.trainer._ANSWER_PATIENCE", 0.01)
    with Run(tmp_path) as run:
        with held_up(monkeypatch, Intake, "add_stroke") as storing:
            run.trainer.teach(StrokeLabel(HELD, CLASSES[0], stroke_on(0)))
            run.wait(lambda _: storing.is_set())
            with pytest.raises(InputError, match="busy, and nothing was done"):
                run.trainer.undo()
        run.trainer.teach(StrokeLabel(HELD, CLASSES[1], stroke_on(1), id=7))
        assert run.wait(lambda status: status.stroke_id == 7).labels == 2


def test_the_trainer_is_not_idle_between_storing_a_stroke_and_its_draft(tmp_path, monkeypatch):
    with Run(tmp_path) as run:
        version = run.teach_each_class().version
        with monkeypatch.context() as asleep:  # as if the learner were slow to wake
            asleep.setattr(run.trainer._lessons._wake, "notify", lambda: None)
            run.trainer.teach(StrokeLabel(HELD, CLASSES[0], stroke_on(0)._replace(width=5.0)))
            assert run.wait(lambda status: status.labels == 4).activity == "learning"
        run.trainer.retrain()
        status = run.wait(lambda status: not status.activity)
        assert status.version > version and status.checksum == f"{checksum(run.drafts[-1]):08x}"


def test_a_starting_model_is_kept_and_extended(tmp_path, robot_model):
    other, truth = scene(7)
    with Run(tmp_path, start=robot_model) as run:
        assert run.trainer.status.classes == CLASSES and not run.accepted
        before = run.labels(other)
        assert np.array_equal(before, Segmenter.load(robot_model).segment(other).labels)
        spotted = FRAME.copy()
        spotted[20:70, 20:70] = 255
        run.trainer.see("", arrival(1, spotted))
        run.trainer.capture()
        run.paint("paper", stroke_on(255, spotted[..., 0]))
        assert run.labels(spotted)[45, 45] == 3
        assert (run.labels(other) == truth).mean() > (before == truth).mean() - 0.03
    with Run(tmp_path, start=tmp_path / "not read.plor") as run:
        assert run.trainer.status.classes == (*CLASSES, "paper") and not run.trainer.started_anew


def test_a_rebuild_runs_beside_strokes_and_can_be_rolled_back(tmp_path, monkeypatch):
    def trees():
        return str(decode_model(run.drafts[-1]).settings["stages"])

    with Run(tmp_path) as run:
        run.teach_each_class()
        first_trees = trees()
        with held_up(monkeypatch, Teacher, "rebuild"):
            assert run.trainer.rebuild() == "rebuilding"
            with pytest.raises(InputError, match="already running"):
                run.trainer.rebuild()
            assert run.paint("stripes", stroke_on(0)._replace(width=5.0)).rebuild
        run.wait(lambda status: not status.rebuild and not status.activity)
        assert trees() != first_trees and (run.labels() == TRUTH).mean() > 0.7
        assert any(status.progress for status in run.statuses)
        run.trainer.roll_back()
        run.paint("bars", stroke_on(1)._replace(width=5.0))
        assert trees() == first_trees


def test_a_full_disk_is_an_error_status_until_there_is_room(tmp_path):
    with Run(tmp_path) as run:
        before = run.teach_each_class()
        draft = run.drafts[-1]
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            run.trainer.teach(StrokeLabel(HELD, "new", stroke_on(0)))
            run.trainer.retrain()
            status = run.wait(lambda status: status.label_fault and status.model_fault)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert status.summary().startswith(f"refused a stroke: {tmp_path}")
        assert (status.labels, status.version, run.drafts[-1]) == (3, before.version, draft)
        assert not run.paint("new", stroke_on(0)).fault()
