"""Teaching, on synthetic scenes: strokes in, models out."""

import dataclasses
import threading

import cv2
import numpy as np
import pytest
from synthetic import CLASSES, ListedSet, scene, scenes

from plor_ros import Segmenter
from plor_ros.errors import InputError
from plor_ros.io.model_file import decode_model, encode_model
from plor_ros.learning.teaching import rebuild, rows
from plor_ros.learning.teaching.teacher import Teacher
from plor_ros.learning.training import TrainingOptions, train
from plor_ros.limits import UNKNOWN

WITH_DOTS = (*CLASSES, "dots")


def strokes(truth, classes=range(4)):
    """Return a mask with a short stroke in the middle of each of these classes."""
    mask = np.full_like(truth, UNKNOWN)
    for class_id in set(classes) & set(np.unique(truth).tolist()):
        depth = cv2.distanceTransform(np.pad(truth == class_id, 1).astype(np.uint8), cv2.DIST_L2, 3)
        row, col = np.unravel_index(depth[1:-1, 1:-1].argmax(), truth.shape)
        cv2.line(mask, (int(col) - 12, int(row)), (int(col) + 12, int(row)), class_id, 5)
    return mask


def dotted(seed):
    """Return a scene with a patch of a fourth class."""
    image, truth = scene(seed)
    patch = slice(35, 145), slice(65, 175)
    down, across = np.mgrid[patch]
    image[patch] = (40, 190, 210) + 40 * np.sin((down + across) * 0.7)[..., None]
    truth[patch] = 3
    return image, truth


def paint(teacher, key, image, mask, **options):
    teacher.show(key, image, mask, newest=mask != UNKNOWN, **options)


def labels_of(model, image):
    return Segmenter(decode_model(encode_model(model, compression=0))).segment(image).labels


def accuracy(model, make=scene, only=None):
    """Return the share of known pixels that are right, in scenes that were never shown."""
    right = []
    for image, truth in map(make, range(100, 104)):
        labels = labels_of(model, image)
        counted = (labels != UNKNOWN) & (True if only is None else truth == only)
        right.append((labels == truth)[counted])
    return np.concatenate(right).mean()


def followed(model, image, mask):
    return np.mean((labels_of(model, image) == mask)[mask != UNKNOWN])


def taught_from_nothing(frames=2):
    teacher = Teacher(None)
    for seed in range(frames):
        image, truth = scene(seed)
        paint(teacher, seed, image, strokes(truth))
    return teacher


def read_scene(seed):
    return scene(seed)[0]


@pytest.fixture(scope="module", params=["robot", "paper", "paper-hkm", "taught"])
def start(request):
    if request.param == "taught":
        return decode_model(encode_model(taught_from_nothing(4).refit(CLASSES)))
    if request.param == "paper-hkm":
        return train(scenes(), TrainingOptions("paper-hkm"))
    return Segmenter.load(request.getfixturevalue(f"{request.param}_model")).model


@pytest.fixture
def quick_rebuild(monkeypatch):
    monkeypatch.setattr(rebuild, "TREES", 64)
    monkeypatch.setattr(rebuild, "FITS", 2)


def test_a_few_strokes_teach_from_nothing():
    Teacher(None).warm_up()
    assert accuracy(taught_from_nothing().refit(CLASSES)) > 0.85


@pytest.mark.parametrize(
    ("size", "grey"), [((1920, 1080), False), ((333, 777), False), ((240, 180), True)]
)
def test_one_pixel_strokes_are_followed_at_any_size(size, grey):
    image, truth = scene(0)
    image = cv2.resize(image[..., 1] if grey else image, size)
    truth = cv2.resize(truth, size, interpolation=cv2.INTER_NEAREST)
    mask = np.full_like(truth, UNKNOWN)
    for class_id in range(3):
        row, col = np.argwhere(strokes(truth, [class_id]) == class_id)[40]
        mask[row, col : col + 9] = class_id
    teacher = Teacher(None)
    paint(teacher, 0, image, mask)
    assert followed(teacher.refit(CLASSES), image, mask) == 1


def test_a_frame_of_two_pixels_gives_a_valid_model():
    teacher = Teacher(None)
    image = np.array([[[0, 0, 255], [255, 0, 0]]], np.uint8)
    paint(teacher, 0, image, np.array([[0, 1]], np.uint8))
    assert labels_of(teacher.refit(CLASSES), image).tolist() == [[0, 1]]


def test_a_flat_first_frame_does_not_spoil_later_ones():
    teacher = Teacher(None)
    image, truth = scene(0)
    paint(teacher, "flat", np.full_like(image, 128), strokes(truth, [0]))
    for seed in range(3):
        paint(teacher, seed, scene(seed)[0], strokes(scene(seed)[1]))
    assert accuracy(teacher.refit(CLASSES)) > 0.85


def test_a_plain_frame_that_was_taught_is_not_taken_for_a_covered_lens(robot_model):
    teacher = Teacher(Segmenter.load(robot_model).model)
    floor = np.full((180, 240, 3), 128, np.uint8)
    mask = strokes(np.full((180, 240), 3, np.uint8))
    paint(teacher, 0, floor, mask)
    assert followed(teacher.refit(WITH_DOTS), floor, mask) > 0.95


def test_with_no_labels_a_starting_model_is_unchanged(start):
    image = scene(50)[0]
    model = Teacher(start).refit(WITH_DOTS)
    assert model.classes == WITH_DOTS
    assert model.colors[:3] == start.colors
    assert np.mean(labels_of(model, image) == labels_of(start, image)) > 0.999


def test_a_stroke_overturns_a_sure_answer_and_undo_restores_it(start):
    image, truth = scene(50)
    mask = strokes(truth, [1])
    mask[mask == 1] = 2
    teacher = Teacher(start)
    paint(teacher, 0, image, mask)
    model = teacher.refit(CLASSES)
    assert followed(model, image, mask) > 0.95
    assert accuracy(model) > accuracy(start) - 0.15
    teacher.forget(0)
    assert np.mean(labels_of(teacher.refit(CLASSES), image) == labels_of(start, image)) > 0.999


def test_a_class_is_added_without_the_old_data_and_survives_another_start(start):
    teacher = Teacher(start)
    for seed in (50, 51):
        image, truth = dotted(seed)
        paint(teacher, seed, image, strokes(truth, [3]))
        model = teacher.refit(WITH_DOTS)
    assert model.preset == start.preset
    assert accuracy(model, dotted, only=3) > 0.6
    assert accuracy(model) > accuracy(start) - 0.03

    again = Teacher(decode_model(encode_model(model)))
    for seed in (60, 61):
        paint(again, seed, scene(seed)[0], strokes(scene(seed)[1]))
        later = again.refit(WITH_DOTS)
    assert accuracy(later, dotted, only=3) > accuracy(model, dotted, only=3) - 0.1


def test_a_new_class_leaves_the_order_of_the_old_ones_alone(robot_model):
    start = Segmenter.load(robot_model).model
    teacher = Teacher(start)
    image, truth = dotted(50)
    paint(teacher, 0, image, strokes(truth, [3]))
    model = teacher.refit(WITH_DOTS)
    before, after = (Segmenter(each).segment(image).cell_scores() for each in (start, model))
    old = after.argmax(axis=2) < 3
    assert 0.2 < old.mean() < 0.9
    assert np.array_equal(after.argmax(axis=2)[old], before.argmax(axis=2)[old])


def test_a_class_that_training_never_saw_can_be_taught():
    model = train(ListedSet(WITH_DOTS, scenes(4).examples), TrainingOptions(trees=64))
    teacher = Teacher(model)
    assert accuracy(teacher.refit(WITH_DOTS), dotted, only=3) == 0
    image, truth = dotted(50)
    paint(teacher, 0, image, strokes(truth, [3]))
    assert accuracy(teacher.refit(WITH_DOTS), dotted, only=3) > 0.6


def test_undo_gives_back_the_very_weights():
    teacher = taught_from_nothing()
    before = teacher.refit(CLASSES)
    image, truth = scene(1)
    stray = strokes(truth)
    stray[5:10, 100:140] = (truth[5, 120] + 1) % 3
    teacher.show(1, image, stray, newest=stray != strokes(truth))
    assert followed(teacher.refit(CLASSES), image, stray) > 0.95
    teacher.show(1, image, strokes(truth))
    assert np.array_equal(labels_of(teacher.refit(CLASSES), image), labels_of(before, image))


def test_an_erased_class_keeps_its_id_and_is_never_predicted():
    teacher = taught_from_nothing()
    teacher.refit(CLASSES)
    for seed in range(2):
        teacher.show(seed, scene(seed)[0], strokes(scene(seed)[1], [0, 2]))
    model = teacher.refit(CLASSES)
    assert model.classes == CLASSES
    assert set(np.unique(labels_of(model, scene(100)[0]))) == {0, 2}
    assert accuracy(model, only=2) > 0.85


def test_class_ids_go_up_to_the_last():
    names = [f"class {number}" for number in range(255)]
    ids = np.array([0, 17, 254, *[UNKNOWN] * 253], np.uint8)
    teacher = taught_from_nothing(1)
    teacher.refit(names[:3])
    image, truth = scene(0)
    paint(teacher, 0, image, ids[strokes(truth)])
    assert np.mean(labels_of(teacher.refit(names), image) == ids[truth]) > 0.85


def test_a_persons_strokes_hold_against_wrong_machine_labels_in_a_full_pool(monkeypatch):
    monkeypatch.setattr(rows, "POOL_BYTES", 4 << 20)
    teacher = taught_from_nothing()
    for seed in range(10, 22):
        image, truth = scene(seed)
        teacher.show(seed, image, strokes((truth + 1) % 3, [seed % 3]), machine=True)
    model = teacher.refit(CLASSES)
    for image, truth in map(scene, range(2)):
        assert followed(model, image, strokes(truth)) > 0.9


def test_machine_labels_alone_teach():
    teacher = Teacher(None)
    for seed in range(2):
        paint(teacher, seed, *scene(seed), machine=True)
    assert accuracy(teacher.refit(CLASSES)) > 0.95


def test_refusals_name_their_cause(robot_model):
    teacher = Teacher(None)
    image, truth = scene(0)
    with pytest.raises(InputError, match="nothing is labelled"):
        teacher.refit(CLASSES)
    teacher.show(0, image, strokes(truth, [1]))
    with pytest.raises(InputError, match="only 'bars' is labelled: label a second class"):
        teacher.refit(CLASSES)
    with pytest.raises(InputError, match="label a second class"):
        teacher.rebuild(CLASSES, read_scene)
    with pytest.raises(InputError, match="240x180"):
        teacher.show(0, image, truth[1:])
    teacher.show(0, image, strokes(truth))
    with pytest.raises(InputError, match="class 2 has no name"):
        teacher.refit(CLASSES[:2])
    with pytest.raises(InputError, match="must begin with"):
        Teacher(Segmenter.load(robot_model).model).refit(CLASSES[::-1])


def test_a_damaged_memory_is_refused(start):
    words = start.arrays["memory/words"]
    for damaged in (np.full_like(words, np.iinfo(words.dtype).max), words[:, 1:], words[1:]):
        with pytest.raises(InputError, match="memory"):
            Teacher(dataclasses.replace(start, arrays={**start.arrays, "memory/words": damaged}))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("taught/bias", lambda bias: bias[1:]),
        ("taught/bias", lambda bias: bias + np.float32(1e30)),
        ("taught0/weights", lambda weights: weights[..., 1:]),
        ("taught1/reads", lambda reads: reads + np.int16(500)),
        ("prior", lambda prior: np.zeros(9, np.float32)),
    ],
)
def test_a_damaged_table_is_refused(name, damage):
    model = taught_from_nothing(1).refit(CLASSES)
    arrays = {**model.arrays, name: damage(model.arrays[name])}
    with pytest.raises(InputError):
        Segmenter(dataclasses.replace(model, arrays=arrays))


def test_rebuild_grows_stages_while_teaching_goes_on_and_a_restart_keeps_them(quick_rebuild):
    teacher = taught_from_nothing(3)
    before = teacher.refit(CLASSES)
    image, truth = dotted(50)
    meanwhile = []

    def progress(phase, done, total):
        if phase == "fitting the table" and done == total:
            teacher.forget(50)
            paint(teacher, 50, image, strokes(truth, [3]))
            meanwhile.append(teacher.refit(WITH_DOTS))

    assert teacher.rebuild(CLASSES, lambda key: image if key == 50 else read_scene(key), progress)
    model = teacher.refit(WITH_DOTS)
    assert meanwhile[-1].settings["stages"] == before.settings["stages"] != model.settings["stages"]
    assert accuracy(model) > 0.85
    assert accuracy(model, dotted, only=3) > 0.6

    restarted = Teacher(None, latest=model)
    for seed in range(3):
        restarted.show(seed, read_scene(seed), strokes(scene(seed)[1], [0, 1]))
    resumed = restarted.refit(WITH_DOTS)
    assert np.array_equal(resumed.arrays["stage0/weights"], model.arrays["stage0/weights"])
    assert set(np.unique(labels_of(resumed, image))) == {0, 1}


def test_rebuild_keeps_what_the_starting_model_knew(start, quick_rebuild):
    teacher = Teacher(start)
    image, truth = dotted(50)
    paint(teacher, 50, image, strokes(truth, [3]))
    assert teacher.rebuild(WITH_DOTS, lambda key: image)
    model = teacher.refit(WITH_DOTS)
    assert accuracy(model) > accuracy(start) - 0.03
    assert followed(model, image, strokes(truth, [3])) > 0.95


@pytest.mark.parametrize("when", ["looking at frames", "growing trees"])
def test_a_cancelled_rebuild_changes_nothing(when, quick_rebuild):
    teacher = taught_from_nothing()
    before = teacher.refit(CLASSES)
    cancel, phases = threading.Event(), []

    def progress(phase, done, total):
        phases.append(phase)
        if phase == when:
            cancel.set()

    assert not teacher.rebuild(CLASSES, read_scene, progress, cancel)
    assert phases.count(when) == 1
    assert teacher.refit(CLASSES).settings["stages"] == before.settings["stages"]
