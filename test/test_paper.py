"""Training the paper presets, using their models, and refusing damaged ones."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import naive_paper as naive
import numpy as np
import pytest
from synthetic import CLASSES, ListedSet, scene, scenes

from plor_ros import InputError, Segmenter
from plor_ros.io.model_file import encode_model
from plor_ros.learning.paper import train as paper_training
from plor_ros.learning.training import TrainingOptions, train

both_presets = pytest.mark.parametrize("preset", ["paper", "paper-hkm"])


def _accuracy(model, class_ids=(0, 1, 2)):
    segmenter, unseen = Segmenter(model), scenes(4, first_seed=50)
    return np.mean(
        [segmenter.segment(e.image).labels == np.take(class_ids, e.mask) for e in unseen]
    )


def _remasked(change, classes=CLASSES):
    return ListedSet(classes, [e._replace(mask=change(e.mask).astype(np.uint8)) for e in scenes()])


@both_presets
def test_it_learns_and_the_bytes_depend_on_the_seed_but_not_on_threads(preset):
    models = [
        train(scenes(), TrainingOptions(preset, seed, threads))
        for seed, threads in ((1, 1), (1, 3), (2, 1))
    ]
    assert _accuracy(models[0]) > 0.85
    assert encode_model(models[0]) == encode_model(models[1])
    assert not np.array_equal(models[0].arrays["bias"], models[2].arrays["bias"])


@both_presets
def test_it_learns_from_strokes_one_pixel_wide(preset):
    strokes = np.isin(np.arange(180), (49, 88, 131))[:, None]
    data = _remasked(lambda mask: np.where(strokes, mask, 255))
    assert _accuracy(train(data, TrainingOptions(preset))) > 0.8


def test_it_learns_from_frames_of_one_class_each():
    def only(example, class_id):
        return example._replace(mask=np.where(example.mask == class_id, example.mask, 255))

    data = ListedSet(CLASSES, [only(e, number % 3) for number, e in enumerate(scenes(24))])
    assert _accuracy(train(data, TrainingOptions("paper"))) > 0.8


def test_a_class_with_no_examples_keeps_its_id_and_is_never_predicted():
    data = _remasked(lambda mask: np.take((1, 4, 255), mask), tuple("abcdef"))
    model = train(data, TrainingOptions("paper"))
    assert _accuracy(model, (1, 4, 9)) > 0.55
    result = Segmenter(model).segment(naive.textured_frame(np.random.default_rng(0), 200, 200))
    assert set(np.unique(result.labels)) <= {1, 4, 255}
    assert np.isfinite(result.scores()).all()
    assert result.best_window("a") is None


def test_forest_settings_are_used_and_recorded_and_forests_nest(paper_model):
    options = TrainingOptions("paper", trees=2)
    small, whole = train(scenes(), options), Segmenter.load(paper_model).model
    assert np.array_equal(small.arrays["splits"], whole.arrays["splits"][:2])
    random = train(scenes(), dataclasses.replace(options, min_split_score=0, max_split_trials=3))
    assert not np.array_equal(small.arrays["splits"], random.arrays["splits"])
    recorded = [random.settings[name] for name in ("trees", "min_split_score", "max_split_trials")]
    assert recorded == [2, 0, 3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (TrainingOptions("paper", trees=0), "trees must be from 1 to 64"),
        (TrainingOptions("paper", trees=65), "trees must be from 1 to 64"),
        (TrainingOptions("paper", min_split_score=float("nan")), "min_split_score must be"),
        (TrainingOptions("paper", max_split_trials=0), "max_split_trials must be"),
        (TrainingOptions("paper-hkm", trees=5), "has no forest"),
    ],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        train(scenes(1), options)


@both_presets
def test_data_with_nothing_to_learn_is_refused(preset):
    flat = [e._replace(image=np.zeros_like(e.image)) for e in scenes(2)]
    for data, cause in (
        (ListedSet(CLASSES, []), "scenes: no pixel is labelled"),
        (_remasked(np.ones_like), "scenes: only 'bars' is labelled"),
        (ListedSet(CLASSES, flat), "scenes: .* texture"),
        (scenes(2, width=40, height=30), "scenes: .* 40 px patch"),
    ):
        with pytest.raises(InputError, match=cause):
            train(data, TrainingOptions(preset))


@both_presets
def test_what_training_keeps_does_not_grow_with_the_data(monkeypatch, preset):
    options = TrainingOptions(preset)
    monkeypatch.setattr(paper_training, "MAX_DESCRIPTORS", 600)
    monkeypatch.setattr(paper_training, "MAX_WORDS", 120 * 75)
    codebook = paper_training.CODEBOOKS["paper"](
        naive.random_model(np.random.default_rng(0)).arrays
    )
    for count in (3, 30):
        frames = [paper_training.samples.describe_example(e) for e in scenes(1)] * count
        assert len(paper_training.pool_descriptors(frames, count, options)[0]) == 600
        assert len(paper_training.pool_windows(frames, count, codebook, 0)[0]) == 120


@pytest.mark.parametrize(
    "shape", [(1, 1), (40, 40, 3), (41, 41), (3, 999), (999, 43), (301, 203, 3)]
)
def test_any_frame_size_gives_the_same_answer_on_any_number_of_threads(paper_model, shape):
    frame = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    one, *others = (Segmenter.load(paper_model, threads).segment(frame) for threads in (1, 2, 7))
    assert one.labels.shape == one.confidence.shape == shape[:2]
    assert (one.labels == 255).all() == (min(shape[:2]) <= 40)
    assert np.isfinite(one.scores()).all()
    for other in others:
        assert np.array_equal(one.labels, other.labels)
        assert np.array_equal(one.confidence, other.confidence)


def test_a_result_outlives_later_frames(paper_model):
    segmenter = Segmenter.load(paper_model)
    kept, again = segmenter.segment(scene(1)[0]), segmenter.segment(scene(1)[0])
    expected = again.labels.copy(), again.scores(), again.best_window("bars")
    segmenter.segment(scene(2)[0])
    assert np.array_equal(kept.labels, expected[0]) and np.array_equal(kept.scores(), expected[1])
    assert kept.best_window("bars") == expected[2]


def test_segmenting_needs_no_training_library(paper_model):
    program = (
        "import sys; sys.modules.update(sklearn=None, scipy=None); from plor_ros import Segmenter;"
        "Segmenter.load(sys.argv[1]).warm_up()"
    )
    root = Path(__file__).parent.parent
    assert subprocess.run([sys.executable, "-c", program, paper_model], cwd=root).returncode == 0


def _with(index, value):
    def change(array):
        array[index] = value
        return array

    return change


@pytest.mark.parametrize(
    ("preset", "name", "change", "cause"),
    [
        ("paper", "splits", _with((2, 31, 0), 32), "dimension"),
        ("paper", "splits", lambda a: a[:, :31], "not complete"),
        ("paper", "splits", lambda a: a[:, :1], "levels deep"),
        ("paper", "splits", lambda a: a[:, :0], "levels deep"),
        ("paper", "splits", lambda a: a[:0], "1 to 64 trees"),
        ("paper", "splits", lambda a: a.repeat(22, axis=0), "1 to 64 trees"),
        ("paper", "splits", lambda a: a.astype(np.int8), "'splits' cannot be"),
        ("paper", "weights", lambda a: a[:-1], "'weights' cannot be"),
        ("paper", "weights", lambda a: a[:, :2], "'weights' cannot be"),
        ("paper", "weights", _with((5, 1), np.nan), "not finite"),
        ("paper", "weights", _with((5, 1), 3e38), "weight past"),
        ("paper", "bias", _with(0, -3e38), "weight past"),
        ("paper", "bias", lambda a: a[:2], "'bias' cannot be"),
        ("paper-hkm", "children", _with((0, 0), 4), "does not have"),
        ("paper-hkm", "children", _with((0, 0), 0), "levels deep"),
        ("paper-hkm", "children", np.zeros_like, "levels deep"),
        ("paper-hkm", "children", _with((0, 0), -(2**31)), "'weights' cannot be"),
        ("paper-hkm", "children", lambda a: a[:3], "'children' cannot be"),
        ("paper-hkm", "centres", lambda a: a[..., :31], "'centres' cannot be"),
    ],
)
def test_a_damaged_array_is_refused(preset, name, change, cause):
    model = naive.random_model(np.random.default_rng(0), preset)
    model.arrays[name] = change(model.arrays[name])
    with pytest.raises(InputError, match=cause):
        Segmenter(model)


@both_presets
def test_a_missing_array_or_bad_setting_is_refused(preset):
    model = naive.random_model(np.random.default_rng(0), preset)
    for name in model.arrays:
        arrays = {key: array for key, array in model.arrays.items() if key != name}
        with pytest.raises(InputError, match=f"'{name}' is missing"):
            Segmenter(dataclasses.replace(model, arrays=arrays))
    for settings in ({}, {"min_gradient": -1}, {"min_gradient": "1"}):
        with pytest.raises(InputError, match="min_gradient"):
            Segmenter(dataclasses.replace(model, settings=settings))
