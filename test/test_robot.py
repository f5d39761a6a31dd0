"""The robot preset as its users meet it."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from synthetic import CLASSES, ListedSet, scene, scenes

from plor_ros import InputError, Segmenter
from plor_ros.io.examples import Example
from plor_ros.io.model_file import encode_model
from plor_ros.learning.robot.calibrate import fit_temperature, frames_to_hold_out
from plor_ros.learning.training import TrainingOptions, train

IMAGE, MASK = scene(100)


@pytest.fixture(scope="module")
def segmenter(robot_model):
    return Segmenter.load(robot_model)


def trained(data, **options):
    return train(data, TrainingOptions(**{"trees": 64, "threads": 2, **options}))


def accuracy(segmenter, image, mask):
    mask = cv2.resize(mask, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return np.mean(segmenter.segment(image).labels == mask)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image,
        lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
        lambda image: cv2.convertScaleAbs(image, alpha=0.5),
        lambda image: cv2.convertScaleAbs(image, alpha=1.6),
        lambda image: cv2.resize(image, (1920, 1080)),
        lambda image: cv2.resize(image, (161, 119)),
    ],
    ids=["plain", "grey", "dark", "bright", "large", "small"],
)
def test_any_camera_gets_the_right_labels(segmenter, change):
    assert accuracy(segmenter, change(IMAGE), MASK) > 0.9


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 1, 3), (2, 3000, 3), (3000, 1), (37, 53, 3), (640, 480, 3), (50, 60, 1)]
)
def test_every_shape_gives_a_valid_result(segmenter, shape):
    result = segmenter.segment(np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8))
    assert result.labels.shape == result.confidence.shape == shape[:2]
    assert result.labels.dtype == result.confidence.dtype == np.uint8
    assert set(np.unique(result.labels)) <= {0, 1, 2, 255}
    scores = result.scores()
    assert scores.shape == (*shape[:2], 3)
    assert scores.dtype == np.float32
    assert np.isfinite(scores).all()


def test_views_of_memory_equal_their_copies(segmenter):
    read_only = np.frombuffer(IMAGE.tobytes(), np.uint8).reshape(IMAGE.shape)
    for view in (IMAGE[::-1, 3:], IMAGE[..., ::-1], np.asfortranarray(IMAGE), read_only):
        assert np.array_equal(segmenter.segment(view).labels, segmenter.segment(view.copy()).labels)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (IMAGE / 255, "float64.*pass a uint8"),
        (IMAGE.astype(np.uint16), "uint16.*pass a uint8"),
        (np.zeros((9, 9, 4), np.uint8), "shape"),
        (np.zeros((0, 9, 3), np.uint8), "empty"),
        (None, "NoneType"),
        (np.broadcast_to(np.uint8(0), (9000, 9000)), "64 megapixels"),
    ],
)
def test_other_arrays_are_refused(segmenter, frame, message):
    with pytest.raises(InputError, match=message):
        segmenter.segment(frame)


def test_a_result_depends_on_nothing_but_its_frame(segmenter, robot_model):
    first = segmenter.segment(IMAGE)
    kept = first.labels.copy(), first.confidence.copy(), first.scores()
    others = [scene(seed, width=200 + 40 * seed)[0] for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        *_, again = pool.map(segmenter.segment, [*others, IMAGE])
    for result in (first, again, Segmenter.load(robot_model, threads=3).segment(IMAGE)):
        assert np.array_equal(result.labels, kept[0])
        assert np.array_equal(result.confidence, kept[1])
        assert np.array_equal(result.scores(), kept[2])


def test_scores_agree_with_labels_and_confidence(segmenter):
    result = segmenter.segment(IMAGE)
    scores = result.scores()
    assert np.array_equal(scores.argmax(axis=2), result.labels)
    assert np.median(np.abs(255 / (1 + np.exp(-scores.max(axis=2))) - result.confidence)) < 2


def test_borders_follow_the_image_between_cells(segmenter):
    labels = segmenter.segment(IMAGE).labels
    blocks = labels[2::4, 2::4].repeat(4, axis=0).repeat(4, axis=1)
    assert np.mean(labels == MASK) > np.mean(blocks == MASK)


def test_doubtful_pixels_become_unknown(segmenter):
    plain = segmenter.segment(IMAGE)
    doubtful = plain.confidence < 0.9 * 255
    assert 0 < doubtful.mean() < 1
    labels = segmenter.segment(IMAGE, min_confidence=0.9).labels
    assert np.array_equal(labels, np.where(doubtful, 255, plain.labels))


def test_a_blind_camera_sees_nothing(segmenter):
    noise = np.random.default_rng(1).normal(size=(480, 640, 3))
    finger = np.linspace(0.3, 1, 640)[:, None] * (20, 30, 160) + 3 * noise
    for frame in (noise * 0, noise * 8 + 12, noise * 0 + 255, finger, IMAGE * 12.0):
        result = segmenter.segment(frame.clip(0, 255).astype(np.uint8))
        assert (result.labels == 255).all()
        assert not result.confidence.any()


def test_a_thing_never_taught_lowers_confidence(segmenter):
    image = IMAGE.copy()
    blotches = np.random.default_rng(2).integers(0, 256, (8, 8, 3), dtype=np.uint8)
    image[50:130, 80:160] = cv2.resize(blotches, (80, 80))
    confidence = segmenter.segment(image).confidence
    assert confidence[60:120, 90:150].mean() < 0.7 * 255
    assert segmenter.segment(IMAGE).confidence.mean() > 0.85 * 255


def recoloured(seed, tints, class_of):
    """A scene of one texture whose regions have these tints."""
    _, regions = scene(seed, 160, 120)
    mask = np.asarray(class_of(seed), np.uint8)[regions]
    shading = np.random.default_rng(seed).uniform(0.75, 1.2, (30, 40, 1)).repeat(4, 0).repeat(4, 1)
    return Example(str(seed), (np.asarray(tints)[mask] * shading).astype(np.uint8), mask)


def test_classes_that_differ_only_in_colour():
    tints = [(30, 40, 200), (30, 80, 195), (40, 130, 50)]
    fruit = [recoloured(seed, tints, lambda _: range(3)) for seed in range(14)]
    segmenter = Segmenter(trained(ListedSet(("ripe", "unripe", "leaf"), fruit[:10])))
    assert min(accuracy(segmenter, *example[1:]) for example in fruit[10:]) > 0.93


def test_scribbles_and_ids_up_to_254():
    names = tuple(f"class {number}" for number in range(255))
    ids = np.array([0, 100, 254], np.uint8)
    examples = []
    for name, image, mask in scenes(3, width=120, height=88):
        scribbles = np.full_like(mask, 255)
        scribbles[20:70:12] = ids[mask[20:70:12]]
        examples.append(Example(name, image, scribbles))
    examples.append(Example("unlabelled", image, np.full_like(mask, 255)))
    segmenter = Segmenter(trained(ListedSet(names, examples)))
    image, mask = scene(100, 120, 88)
    assert set(np.unique(segmenter.segment(image).labels)) == set(ids)
    assert accuracy(segmenter, image, ids[mask]) > 0.8


def test_the_seed_alone_decides_the_bytes():
    data = scenes(10, width=64, height=48)
    one, three, other = (
        encode_model(trained(data, threads=threads, seed=seed))
        for threads, seed in ((1, 0), (3, 0), (2, 1))
    )
    assert one == three != other


def test_a_set_of_one_class_or_a_bad_setting_is_refused():
    with pytest.raises(InputError, match="only 'bars' is labelled"):
        trained(ListedSet(CLASSES, [Example("one", IMAGE, np.ones_like(MASK))]))
    with pytest.raises(InputError, match="64 to 4096 trees"):
        trained(scenes(1), trees=5)


def test_held_out_frames_leave_every_class_its_labels():
    labelled = np.ones((40, 2))
    assert frames_to_hold_out(labelled) == [5, 15, 25, 35]
    labelled[:, 1] = np.arange(40) == 15
    assert frames_to_hold_out(labelled) == [5, 25, 35]
    assert frames_to_hold_out(labelled[:9]) == []


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(3)
    honest = rng.normal(0, 2, (4, 20_000))
    truth = (honest + rng.gumbel(size=honest.shape)).argmax(axis=0)
    assert fit_temperature(3 * honest, truth) == pytest.approx(3, rel=0.1)
    assert fit_temperature(honest / 2, truth) == 1


def first_set_to(value):
    def damage(array):
        array = array.copy()
        array.flat[0] = value
        return array

    return damage


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("stage1/reads", first_set_to(5000), "plane that does not exist"),
        ("stage1/reads", first_set_to(-1), "plane that does not exist"),
        ("stage6/reads", lambda reads: reads + np.int16([0, 0, 30]), "looks further"),
        ("surprise/reads", lambda reads: reads - np.int16([0, 30, 0]), "looks further"),
        ("stage2/weights", lambda weights: weights[..., :2], "3 classes"),
        ("stage2/weights", lambda weights: weights[:, :32], "shape"),
        ("stage2/weights", first_set_to(100), "weights beyond"),
        ("stage3/thresholds", lambda thresholds: thresholds[1:], "shape"),
        ("surprise/limits", lambda limits: limits[1:], "shape"),
        ("prior", first_set_to(np.nan), "not finite"),
    ],
)
def test_a_model_is_checked_whole(segmenter, name, damage, message):
    model = segmenter.model
    arrays = {**model.arrays, name: damage(model.arrays[name])}
    with pytest.raises(InputError, match=message):
        Segmenter(dataclasses.replace(model, arrays=arrays))
