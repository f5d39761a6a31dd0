"""Train a categorization model: build each vocabulary, and keep the best by cross-validation."""

from importlib import import_module
from typing import NamedTuple

import numpy as np

from plor_ros.categorize.measures import ranks
from plor_ros.categorize.options import (
    CLASSIFIERS,
    DEFAULT_WORDS,
    DEGREES,
    DENSE,
    HARRIS_AFFINE,
    MAX_WORDS,
    UNKNOWN_NAME,
    CategorizeOptions,
)
from plor_ros.categorize.validation import calibrated_sharpness, cross_validate
from plor_ros.categorize.vocabulary import check_two_each
from plor_ros.errors import InputError
from plor_ros.io.class_folders import ClassFolders
from plor_ros.io.classes import default_colors
from plor_ros.io.model_file import CATEGORIZATION, Model
from plor_ros.io.sources import counted, some_of
from plor_ros.learning.training import Progress, no_progress

MAX_KERNEL_IMAGES = 10_000  # a kernel SVM compares every pair

# Each has `vocabularies(data, sizes, options, progress)`.
_FEATURES = {
    DENSE: "plor_ros.categorize.dense_training",
    HARRIS_AFFINE: "plor_ros.categorize.keypoint_training",
}


class Trained(NamedTuple):
    model: Model
    notes: list[str]


def train_categorizer(
    data: ClassFolders, options: CategorizeOptions, progress: Progress = no_progress
) -> Trained:
    _check(data, options)
    sizes = sorted(set(options.words)) or [DEFAULT_WORDS[options.features]]
    vocabularies = import_module(_FEATURES[options.features]).vocabularies
    errors: dict[int, float] = {}
    for candidate in vocabularies(data, sizes, options, progress):
        used, images = np.unique(candidate.images, return_inverse=True)
        labels = np.array(data.labels)[used]
        outcome = cross_validate(candidate.counts, images, labels, options, progress)
        error = float(np.mean(outcome.scores.argmax(axis=1) != labels))
        if error < min(errors.values(), default=np.inf):  # a tie goes to the smaller
            vocabulary, (classifier, scores) = candidate, outcome
        errors[candidate.words] = error

    confusion = np.zeros((len(data.classes),) * 2, np.int64)
    np.add.at(confusion, (labels, scores.argmax(axis=1)), 1)
    validation = {
        "validation/words": np.array(list(errors), np.int64),
        "validation/error_rates": np.array(list(errors.values())),
        "validation/confusion": confusion,
        "validation/rank_sums": np.bincount(labels, ranks(scores, labels)),
    }
    settings = vocabulary.settings | {
        "words": vocabulary.words,
        "classifier": options.classifier,
        "sharpness": calibrated_sharpness(scores, labels),
        "folds": options.folds,
        "seed": options.seed,
    }
    arrays = vocabulary.arrays | classifier | validation
    colors = default_colors(len(data.classes))
    model = Model(CATEGORIZATION, options.features, data.classes, colors, settings, arrays)
    blank = [str(data.files[number]) for number in np.setdiff1d(range(len(data.files)), used)]
    note = f"left out {counted(len(blank), 'image')} with nothing to see: {some_of(blank)}"
    return Trained(model, [*data.notes, note] if blank else data.notes)


def _check(data: ClassFolders, options: CategorizeOptions) -> None:
    if options.features not in _FEATURES:
        raise InputError(f"no features are called {options.features!r}: use {', '.join(_FEATURES)}")
    if options.classifier not in CLASSIFIERS:
        raise InputError(
            f"no classifier is called {options.classifier!r}: use {', '.join(CLASSIFIERS)}"
        )
    if not all(2 <= size <= MAX_WORDS for size in options.words):
        raise InputError(f"a vocabulary has 2 to {MAX_WORDS} words")
    if options.folds < 2 or options.seed < 0:
        raise InputError("there must be at least two folds, and the seed must not be negative")
    if len(data.classes) < 2:
        raise InputError(f"{data.name}: only {data.classes[0]!r} is there: two classes are needed")
    if UNKNOWN_NAME in data.classes:
        raise InputError(
            f"{data.name}: {UNKNOWN_NAME!r} is the answer for a blank image: rename that folder"
        )
    if options.classifier in DEGREES and len(data.files) > MAX_KERNEL_IMAGES:
        raise InputError(
            f"{data.name}: {len(data.files)} images are past the limit of {MAX_KERNEL_IMAGES} for "
            f"a {options.classifier} SVM: use the linear classifier"
        )
    check_two_each(data, [True] * len(data.files))
