"""The two kinds of words, and the classifiers, against what they are defined to be."""

import cv2
import numpy as np
import pytest
from places import PLACES, place, write_places
from sklearn.linear_model import Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from plor_ros import Categorizer
from plor_ros.categorize import fitting
from plor_ros.categorize.classifiers import Classifier, log_probabilities, root_shares
from plor_ros.categorize.keypoints import KeypointWords, describe_regions
from plor_ros.categorize.measures import ranks
from plor_ros.categorize.options import DEGREES, CategorizeOptions
from plor_ros.categorize.regions import find_regions
from plor_ros.categorize.training import train_categorizer
from plor_ros.categorize.validation import assign_folds, calibrated_sharpness
from plor_ros.io.class_folders import ClassFolders


def regions_and_descriptors(grey):
    octaves = find_regions(grey)
    regions = np.concatenate([octave.regions * octave.step for octave in octaves])
    return regions, describe_regions(octaves).astype(np.float32)


def blotches():
    noise = np.random.default_rng(0).normal(size=(200, 200))
    shapes = np.sign(cv2.GaussianBlur(noise, None, 3)) + np.sign(cv2.GaussianBlur(noise.T, None, 6))
    return cv2.GaussianBlur((128 + 50 * shapes).astype(np.uint8), None, 1)


@pytest.mark.parametrize(
    ("degrees", "zoom", "stretch", "repeated"),
    [(90, 1, 1, 0.8), (35, 1, 1, 0.6), (20, 1.4, 1, 0.6), (30, 1, 1.5, 0.4), (70, 1.2, 2, 0.25)],
)
def test_regions_and_descriptors_repeat_under_affine_warps(degrees, zoom, stretch, repeated):
    linear = cv2.getRotationMatrix2D((0, 0), degrees, zoom)[:, :2] * [stretch**0.5, stretch**-0.5]
    shift = 200 - linear @ (100, 100)
    warped = cv2.warpAffine(blotches(), np.c_[linear, shift], (400, 400), borderValue=128)
    regions, descriptors = regions_and_descriptors(blotches())
    found, found_descriptors = regions_and_descriptors(warped)
    inner = np.abs(regions[:, :, 2] - 100).max(axis=1) < 80
    expected, descriptors = linear @ regions[inner], descriptors[inner]
    expected[:, :, 2] += shift
    assert len(expected) > 100

    # A region's nearest descriptor must have its place, and its ellipse and direction too.
    twins = found[[m.trainIdx for m in cv2.BFMatcher().match(descriptors, found_descriptors)]]
    difference = np.linalg.inv(expected[:, :, :2]) @ (twins - expected)
    placed = np.linalg.norm(difference[:, :, 2], axis=1) < 1.5
    shape_errors = np.linalg.norm(difference[placed, :, :2], 2, axis=(1, 2))
    assert placed.mean() > repeated
    assert np.median(shape_errors) < 0.3  # circles would be 0.41 off at a stretch of 2


@pytest.mark.parametrize("shape", [(1, 1), (15, 300), (16, 16), (100, 100)])
def test_a_flat_or_tiny_image_has_no_regions(shape):
    assert describe_regions(find_regions(np.full(shape, 90, np.uint8))).shape == (0, 128)


def test_a_word_is_the_nearest_centre():
    rng = np.random.default_rng(0)
    centres, descriptors = (rng.integers(120, size=(n, 128), dtype=np.uint8) for n in (20, 300))
    nearest = np.linalg.norm(descriptors[:, None].astype(int) - centres, axis=2).argmin(axis=1)
    counts = KeypointWords({}, {"centres": centres}).count(descriptors)
    assert counts.tolist() == np.bincount(nearest, minlength=20).tolist()


def fitted(counts, labels, **options):
    chosen = CategorizeOptions(**options)
    (arrays,) = fitting.fit_each(chosen, counts, labels, [np.ones(len(labels), bool)])
    return Classifier(chosen.classifier, arrays, counts.shape[1], labels.max() + 1)


def histograms(count):
    rng = np.random.default_rng(1)
    labels = np.arange(count) % 3
    return rng.poisson(rng.uniform(1, 6, (3, 30))[labels]).astype(np.uint16), labels


def test_naive_bayes_has_laplace_smoothing_and_priors():
    bayes = fitted(
        np.uint16([[2, 0], [1, 1], [0, 3]]), np.array([0, 0, 1]), classifier="naive-bayes"
    )
    joint = [2 / 3 * (4 / 6) ** 2 * (2 / 6), 1 / 3 * (1 / 5) ** 2 * (4 / 5)]
    assert np.exp(3 * bayes.scores(np.uint16([[2, 1]])))[0] == pytest.approx(joint, rel=1e-5)


@pytest.mark.parametrize("kind", DEGREES)
def test_kernel_svms_equal_scikit_learns(kind):
    counts, labels = histograms(60)
    svm = SVC(C=fitting.SVM_COST, kernel="poly", degree=DEGREES[kind], gamma=1, coef0=1)
    oracle = OneVsRestClassifier(svm).fit(root_shares(counts[:45]), labels[:45])
    scores = fitted(counts[:45], labels[:45], classifier=kind).scores(counts[45:])
    assert scores == pytest.approx(oracle.decision_function(root_shares(counts[45:])), abs=0.01)


@pytest.mark.parametrize(("most_rows", "tolerance"), [(4000, 0.002), (200, 0.15)])
def test_least_squares_is_ridge_regression_also_in_parts(monkeypatch, most_rows, tolerance):
    monkeypatch.setattr(fitting, "_MAX_SOLVED_ROWS", most_rows)
    counts, labels = histograms(400)
    features = root_shares(counts)
    oracle = Ridge(fitting.RIDGE * features.var(axis=0).sum()).fit(features, np.eye(3)[labels])
    scores = fitted(counts, labels).scores(counts)
    assert scores == pytest.approx(oracle.predict(features), abs=tolerance)


def test_calibration_finds_the_sharpness_that_drew_the_labels():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 4))
    labels = (3 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert calibrated_sharpness(scores, labels) == pytest.approx(3, rel=0.05)


def test_a_few_right_answers_do_not_make_it_certain():
    sharpness = calibrated_sharpness(np.eye(2)[[0, 0, 1, 1]], np.array([0, 0, 1, 1]))
    assert np.exp(log_probabilities(np.array([1, 0]), sharpness))[0] == pytest.approx(5 / 6, 1e-3)


def test_folds_are_stretches_of_each_class():
    assert assign_folds(np.array([0] * 6 + [1] * 2), 3).tolist() == [0, 0, 1, 1, 2, 2, 0, 1]


def test_ranks_count_from_one():
    assert ranks(np.array([[3, 1, 2]] * 3), np.arange(3)).tolist() == [1, 3, 2]


@pytest.mark.parametrize(("features", "words"), [("dense", 1024), ("harris-affine", 40)])
def test_both_features_learn(tmp_path, features, words):
    data = ClassFolders(write_places(tmp_path, range(6)))
    categorizer = Categorizer(train_categorizer(data, CategorizeOptions(features, [words])).model)
    assert [categorizer.categorize(place(kind, 99)).name for kind in PLACES] == list(PLACES)
