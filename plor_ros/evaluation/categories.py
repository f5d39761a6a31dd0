"""Score a categorization model by the paper's measures, and report them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from plor_ros.categorize.categorizer import Categorizer, Category
from plor_ros.categorize.measures import Measures, ranks
from plor_ros.categorize.vocabulary import describe_all
from plor_ros.errors import naming
from plor_ros.evaluation.metrics import Confusion
from plor_ros.evaluation.page import Line, Page, chart, photo
from plor_ros.evaluation.tables import Table, percent
from plor_ros.io.class_folders import ClassFolders
from plor_ros.io.images import read_image
from plor_ros.io.model_file import Model
from plor_ros.io.sources import counted
from plor_ros.learning.training import Progress, no_progress
from plor_ros.vision.pipeline import checked_array, checked_integer

_SHOWN_MISTAKES = 12
_PHOTO_SIDE = 400


class Mistake(NamedTuple):
    path: Path
    truth: str
    answer: Category


class Scored(NamedTuple):
    measures: Measures
    mean_probability: float  # of the answers: a calibrated model's is its accuracy
    mistakes: list[Mistake]  # the surest first
    notes: list[str]


class Validation(NamedTuple):
    """What cross-validation found when a model was trained."""

    folds: int
    words: int
    measures: Measures
    error_rates: dict[int, float]  # by vocabulary size

    @classmethod
    def of(cls, model: Model) -> "Validation":
        arrays, classes = model.arrays, model.classes
        confusion = checked_array(arrays, "validation/confusion", np.int64, (len(classes),) * 2)
        rank_sums = checked_array(arrays, "validation/rank_sums", np.float64, (len(classes),))
        sizes = checked_array(arrays, "validation/words", np.int64, (None,))
        errors = checked_array(arrays, "validation/error_rates", np.float64, sizes.shape)
        return cls(
            checked_integer(model.settings, "folds", 2, 2**31),
            checked_integer(model.settings, "words", 1, 2**31),
            Measures(classes, classes, confusion, rank_sums),
            dict(zip(sizes.tolist(), errors.tolist(), strict=True)),
        )

    def size_table(self) -> Table:
        rows = [
            [f"{size}{' (kept)' if size == self.words else ''}", percent(error)]
            for size, error in self.error_rates.items()
        ]
        return Table(["words", f"{self.folds}-fold error (%)"], rows)


def score_categorizer(
    categorizer: Categorizer, data: ClassFolders, threads: int = 1, progress: Progress = no_progress
) -> Scored:
    """Classes are matched by name. Unknown, or a class that the model lacks, ranks last."""
    with naming(data.name):
        confusion = Confusion(data.classes, categorizer.classes)
    answers = describe_all(
        data.files, lambda _, image: categorizer.categorize(image), threads, progress
    )
    labels = np.array(data.labels, np.uint8)
    confusion.add(labels, np.array([answer.label for answer in answers], np.uint8))
    counts = confusion.metrics()

    # A last column of -1 stands for the classes that the model lacks.
    ids = np.array([-1 if each is None else each for each in confusion.model_ids])[labels]
    chances = np.array([[*answer.probabilities, -1] for answer in answers])
    places = ranks(chances, ids).clip(max=len(categorizer.classes))
    mistakes = [
        Mistake(path, data.classes[label], answer)
        for path, label, wanted, answer in zip(data.files, labels, ids, answers, strict=True)
        if answer.label != wanted
    ]
    lacking = [n for n, each in zip(data.classes, confusion.model_ids, strict=True) if each is None]
    return Scored(
        Measures(counts.classes, counts.answers, counts.confusion, np.bincount(labels, places)),
        float(np.mean([answer.probability for answer in answers])),
        sorted(mistakes, key=lambda mistake: -mistake.answer.probability),
        data.notes + [f"the model has no class {n!r}, so its images are errors" for n in lacking],
    )


def class_table(measures: Measures) -> Table:
    overall = measures.images.sum(), measures.error_rate, measures.mean_rank
    rows: list[Any] = [(name, *each.values()) for name, each in measures.by_class().items()]
    rows.append(("overall", *overall))
    return Table(
        ["class", "images", "error (%)", "mean rank"],
        [[name, str(images), percent(error), f"{rank:.2f}"] for name, images, error, rank in rows],
    )


def report_page(title: str, model: Model, scored: Scored, validation: Validation) -> Page:
    page = Page(title)
    page.paragraph(
        f"Features: {model.preset}, {validation.words} words. "
        f"Classifier: {model.settings['classifier']}. "
        f"{percent(1 - scored.measures.error_rate)}% of the answers are right, and their mean "
        f"probability is {percent(scored.mean_probability)}%."
    )
    for note in scored.notes:
        page.note(note)
    _add_measures(page, "These images", scored.measures)
    if scored.mistakes:
        page.heading(f"The surest of {counted(len(scored.mistakes), 'mistake')}", level=3)
        _add_mistakes(page, scored.mistakes[:_SHOWN_MISTAKES])
    heading = f"{validation.folds}-fold cross-validation on the training images"
    _add_measures(page, heading, validation.measures)

    page.heading("Vocabulary size")
    errors = validation.error_rates
    line = Line(list(errors), [100 * error for error in errors.values()], style="o-")
    page.gallery([chart("Cross-validated error by vocabulary size", [line], "words", "error (%)")])
    page.table(validation.size_table())
    if len(errors) == 1:
        page.paragraph("Train with several sizes, such as --words 500 1000 2000, to compare them.")
    return page


def _add_measures(page: Page, heading: str, measures: Measures) -> None:
    page.heading(heading)
    page.table(class_table(measures))
    page.confusion_matrix(measures.classes, measures.answers, measures.confusion)


def _add_mistakes(page: Page, mistakes: Sequence[Mistake]) -> None:
    pictures = []
    for path, truth, answer in mistakes:
        image = read_image(path)
        size = np.ceil(np.array(image.shape[1::-1]) * _PHOTO_SIDE / max(image.shape)).astype(int)
        caption = f"{truth}/{path.name}: {answer.name}, {percent(answer.probability, '.0f')}%"
        pictures.append(
            photo(caption, cv2.resize(image, size.tolist(), None, 0, 0, cv2.INTER_AREA))
        )
    page.gallery(pictures)
