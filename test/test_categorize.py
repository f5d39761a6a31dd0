import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from on_disk import refusal, succeeds
from places import PLACES, place, write_places

import plor_ros
from plor_ros import Categorizer, InputError
from plor_ros.categorize.options import CLASSIFIERS

BLANKS = {
    "grey": np.full((120, 160, 3), 128, np.uint8),
    "covered lens": np.random.default_rng(0).integers(3, 9, (480, 640), dtype=np.uint8),
    "one pixel": np.zeros((1, 1, 3), np.uint8),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_places(tmp_path_factory.mktemp("places"), range(6))


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return write_places(tmp_path_factory.mktemp("unseen"), range(50, 54))


@pytest.fixture(scope="module", params=["dense", "harris-affine"])
def model(request, data, tmp_path_factory):
    words = [512, 1024] if request.param == "dense" else [2, 40]
    path = tmp_path_factory.mktemp("model") / "places.plor"
    return trained(data, path, "--features", request.param, "--words", *words)


def trained(data, path, *options):
    succeeds("categorize", "train", data, "-o", path, *options)
    return path


def figures(model, data):
    return json.loads(succeeds("categorize", "evaluate", model, data, "--json").out)


def test_unseen_places_are_named(model, unseen):
    scored = figures(model, unseen)
    assert (scored["error_rate"], scored["mean_rank"]) == (0, 1)
    assert scored["confusion"] == [[4, 0, 0, 0], [0, 4, 0, 0], [0, 0, 4, 0]]
    assert scored["confusion_columns"] == [*PLACES, "unknown"]


def test_the_best_vocabulary_is_kept(model):
    loaded = Categorizer.load(model).model
    sizes, errors = loaded.arrays["validation/words"], loaded.arrays["validation/error_rates"]
    assert len(sizes) == 2 and loaded.settings["words"] == sizes[errors.argmin()]
    assert f"words: {loaded.settings['words']}" in succeeds("info", model).out


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize(("features", "words"), [("dense", 512), ("harris-affine", 40)])
def test_every_classifier_tells_two_classes_apart(tmp_path, features, words, classifier):
    def grey(kind, seed):  # with so few images, Naive Bayes would go by their chance colours
        return cv2.cvtColor(place(kind, seed), cv2.COLOR_BGR2GRAY)

    data, unseen = (
        write_places(tmp_path / str(s[0]), s, PLACES[::2], grey) for s in (range(4), [8, 9])
    )
    options = "--features", features, "--words", words, "--classifier", classifier
    assert figures(trained(data, tmp_path / "m.plor", *options), unseen)["error_rate"] == 0


def test_size_and_borders_do_not_decide(tmp_path):
    def framed(image):
        return cv2.copyMakeBorder(image, 10, 10, 12, 12, cv2.BORDER_CONSTANT, value=(255,) * 3)

    def marked(kind, seed):  # training gives each class its own look, and testing another's
        look = (PLACES.index(kind) + (seed >= 50)) % 3
        image = place(kind, seed, *[(160, 120), (240, 110), (130, 150)][look])
        return [framed(image), image, cv2.resize(image, None, fx=3, fy=3)][look]

    model = trained(write_places(tmp_path / "a", range(8), picture=marked), tmp_path / "m.plor")
    swapped = write_places(tmp_path / "b", range(50, 56), picture=marked)
    assert figures(model, swapped)["error_rate"] == 0


def test_threads_do_not_change_the_model(data, model, tmp_path):
    loaded = Categorizer.load(model).model
    options = "--features", loaded.preset, "--words", *loaded.arrays["validation/words"]
    again = trained(data, tmp_path / "again.plor", *options, "--threads", 1)
    assert again.read_bytes() == model.read_bytes()


def test_the_python_answer(model):
    categorizer = Categorizer.load(model)
    for frame in place("squares", 70), place("squares", 70)[::-1, :, 1]:
        name, label, probability, probabilities = categorizer.categorize(frame)
        assert (name, label, probability) == ("squares", 1, probabilities.max())
        assert probabilities.sum() == pytest.approx(1)
    with pytest.raises(InputError, match="float32"):
        categorizer.categorize(np.zeros((9, 9), np.float32))


@pytest.mark.parametrize("blank", BLANKS)
def test_an_image_with_nothing_to_see_is_unknown(model, blank):
    answer = Categorizer.load(model).categorize(BLANKS[blank])
    assert answer[:3] == ("unknown", 255, 0) and not answer.probabilities.any()


def test_predict_prints_a_line_each_without_scikit_learn(model, unseen, tmp_path):
    cv2.imwrite(str(tmp_path / "a\tb.png"), BLANKS["grey"])
    script = "import sys, plor_ros.cli.main as m; m.main(); assert 'sklearn' not in sys.modules"
    images = unseen / "discs/50.png", tmp_path
    command = [sys.executable, "-c", script, "categorize", "predict", model, *images]
    out = subprocess.check_output(command, cwd=Path(plor_ros.__file__).parents[1], text=True)
    seen, blank = (line.split("\t") for line in out.splitlines())
    assert seen[:2] == [str(images[0]), "discs"] and 0.5 < float(seen[2]) <= 1
    assert blank == [f"{tmp_path}/a\\tb.png", "unknown", "0.0000"]


def test_mistakes_unknowns_and_new_classes_are_counted_and_reported(model, unseen, tmp_path):
    data = tmp_path / "data"
    shutil.copytree(unseen / "strokes", data / "Strokes")
    shutil.copytree(unseen / "discs", data / "<b>new")
    cv2.imwrite(str(data / "Strokes/blank.png"), BLANKS["grey"])
    outcome = succeeds("categorize", "evaluate", model, data, "--json", "-o", tmp_path / "report")
    scored = json.loads(outcome.out)
    assert scored["confusion_columns"] == ["<b>new", "Strokes", "discs", "squares", "unknown"]
    assert scored["confusion"] == [[0, 0, 4, 0, 0], [0, 4, 0, 0, 1]]
    assert scored["error_rate"] == 5 / 9
    assert [each["mean_rank"] for each in scored["classes"].values()] == [3, 7 / 5]
    page = (tmp_path / "report/report.html").read_text()
    assert "&lt;b&gt;new" in page and "<b>" not in page
    assert "10-fold cross-validation" in page and "error by vocabulary size" in page


@pytest.mark.parametrize("features", ["dense", "harris-affine"])
def test_too_little_data_is_explained(tmp_path, features):
    data = write_places(tmp_path / "data", range(2))
    train = "categorize", "train", data, "-o", tmp_path / "m.plor", "--features", features
    assert "60000 words are more than the" in refusal(*train, "--words", 60000)
    cv2.imwrite(str(data / "discs/blank.png"), BLANKS["grey"])
    assert "left out 1 image with nothing to see" in succeeds(*train, "--words", 20).err
    (data / "discs/0.png").unlink()
    assert "'discs' has only one image with anything to see" in refusal(*train)
    (data / "discs/blank.png").unlink()
    assert "the class 'discs' has only one image, and" in refusal(*train)


def test_folders_of_another_layout_are_explained(tmp_path):
    def cause(data):
        return refusal("categorize", "train", data, "-o", tmp_path / "m.plor")

    data = write_places(tmp_path / "train", range(2))
    assert "no subfolder holds an image" in cause(data / "discs")
    assert "No such file" in cause(tmp_path / "absent")
    assert "only 'train' is there" in cause(tmp_path)
    (tmp_path / "test").mkdir()
    assert "whole splits" in cause(tmp_path)
    (data / "discs/1.png").write_text("not a picture")
    assert "discs/1.png: not a readable" in cause(data)
    (data / "discs").rename(data / "unknown")
    assert "rename that folder" in cause(data)
    (data / "unknown").rename(data / "images")
    (data / "squares").rename(data / "masks")
    assert "`plor train`" in cause(data)
    assert not (tmp_path / "m.plor").exists()


def test_a_model_of_the_other_task_is_named(model, paper_model, unseen, tmp_path):
    image = unseen / "discs/50.png"
    assert "is a segmentation model" in refusal("categorize", "predict", paper_model, image)
    assert "is a segmentation model" in refusal("categorize", "evaluate", paper_model, unseen)
    assert "is a categorization model" in refusal("segment", model, image, "-o", tmp_path)


def test_a_model_with_a_wrong_part_is_refused(model):
    whole = Categorizer.load(model).model
    for name, array in whole.arrays.items():
        if not name.startswith("validation/"):
            with pytest.raises(InputError):
                Categorizer(replace(whole, arrays={**whole.arrays, name: array[1:]}))
    for name in {"classifier", "sharpness", "trees", "min_detail"} & set(whole.settings):
        with pytest.raises(InputError):
            Categorizer(replace(whole, settings={**whole.settings, name: []}))
