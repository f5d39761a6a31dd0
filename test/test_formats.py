"""Files of every released format open, and give the answers that they gave then.

They were made from the synthetic scenes and places. `answers.npz` holds the inputs as well.
"""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from plor_ros import Categorizer, Segmenter
from plor_ros.io.labelled import open_labelled
from plor_ros.io.store.database import Database
from plor_ros.io.store.versions import Versions
from plor_ros.learning.teaching.teacher import Teacher


@pytest.fixture(params=sorted((Path(__file__).parent / "formats").iterdir()), ids=lambda p: p.name)
def folder(request):
    return request.param


@pytest.fixture
def answers(folder):
    return dict(np.load(folder / "answers.npz"))


def assert_answers_as_before(segmenter, answers, name):
    """Another processor or OpenCV may round a few cells the other way."""
    result = segmenter.segment(answers["scene"])
    assert segmenter.classes == answers[f"{name}/classes"].tolist()
    assert np.mean(result.labels == answers[f"{name}/labels"]) > 0.99
    assert np.abs(result.confidence - answers[f"{name}/confidence"].astype(int)).mean() < 2


@pytest.mark.parametrize("name", ["robot", "paper", "paper-hkm"])
def test_segmenters_open_and_can_be_taught(folder, answers, name):
    segmenter = Segmenter.load(folder / f"{name}.plor")
    assert_answers_as_before(segmenter, answers, name)
    untouched = Segmenter(Teacher(segmenter.model).refit(segmenter.classes))
    assert np.mean(untouched.segment(answers["scene"]).labels == answers[f"{name}/labels"]) > 0.97


@pytest.mark.parametrize("name", ["dense", "harris-affine"])
def test_categorizers_open(folder, answers, name):
    answer = Categorizer.load(folder / f"{name}.plor").categorize(answers["place"])
    assert np.allclose(answer.probabilities, answers[f"{name}/probabilities"], atol=0.05)


def test_the_store_opens_with_its_labels_and_taught_model(folder, answers, tmp_path):
    store = shutil.copytree(folder / "store", tmp_path / "store")
    data = open_labelled(store)
    ((_, image, mask),) = data
    assert list(data.classes) == answers["taught/classes"].tolist()
    assert np.array_equal(image, answers["scene"])
    assert np.array_equal(mask, answers["store/mask"])
    with contextlib.closing(Database(store, write=True)) as database:
        versions = Versions(database)
        (version,) = versions.history()
        assert versions.read(version) == versions.accepted()[0]
    assert_answers_as_before(Segmenter.load(store / "accepted.plor"), answers, "taught")
