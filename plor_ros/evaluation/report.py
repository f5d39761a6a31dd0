"""The HTML report of a segmentation evaluation."""

import numpy as np

from plor_ros.evaluation.metrics import match_classes
from plor_ros.evaluation.page import LINE_COLORS, Line, Page, chart, photo
from plor_ros.evaluation.results import Evaluation
from plor_ros.evaluation.tables import percent
from plor_ros.io.classes import Color, default_colors
from plor_ros.io.sources import counted
from plor_ros.vision.drawing import Palette

_CHART_POINTS = 200


def report_page(evaluation: Evaluation) -> Page:
    results = evaluation.results
    page = Page(f"{' against '.join(result.name for result in results)} on {evaluation.data}")
    for note in evaluation.notes:
        page.note(note)
    page.table(evaluation.summary_table())
    if results[0].metrics:
        _add_accuracy(page, evaluation)
        _add_curves(page, evaluation)
    else:
        page.paragraph(
            "Flicker is the share of pixels whose label changes from one frame to the next, which "
            "the camera's motion adds to."
        )
    if evaluation.disagreement is not None:
        page.heading("Disagreement")
        page.table(evaluation.disagreement_table())
    _add_latency(page, evaluation)
    _add_worst_frames(page, evaluation)
    return page


def _add_accuracy(page: Page, evaluation: Evaluation) -> None:
    page.heading("Classes")
    page.paragraph("Unlabelled pixels are left out. Unknown on a labelled pixel is a miss.")
    if len(evaluation.results) == 2:
        page.table(evaluation.iou_table())
    for result in evaluation.results:
        page.heading(result.name, level=3)
        page.table(result.class_table())
    page.heading("Confusion matrix")
    for result in evaluation.results:
        assert result.metrics is not None
        page.heading(result.name, level=3)
        metrics = result.metrics
        page.confusion_matrix(metrics.classes, metrics.answers, metrics.confusion)


def _add_curves(page: Page, evaluation: Evaluation) -> None:
    page.heading("Precision-recall curves")
    page.paragraph(
        "Solid lines pool all frames (Multi), and dashed lines only those that show the class "
        "(Single). A dot marks equal error, where precision equals recall."
    )
    _add_model_key(page, evaluation)
    lines: dict[str, list[Line]] = {}
    for result, color in zip(evaluation.results, LINE_COLORS, strict=False):
        for curves, style in ((result.multi, "-"), (result.single, "--")):
            for name, curve in curves.items():
                wanted = np.linspace(0, 1, _CHART_POINTS)
                points = np.unique(np.searchsorted(curve.recall, wanted))
                balance = [curve.equal_error_precision]
                lines.setdefault(name, []).extend(
                    [
                        Line(curve.recall[points], curve.precision[points], color, style),
                        Line(balance, balance, color, "."),
                    ]
                )
    page.gallery(
        [chart(name, lines[name], "recall", "precision", unit_square=True) for name in lines]
    )


def _add_latency(page: Page, evaluation: Evaluation) -> None:
    page.heading("Latency")
    page.paragraph("One thread's time from the decoded frame to its labels and confidence.")
    _add_model_key(page, evaluation)
    shares = np.linspace(0, 100, _CHART_POINTS + 1)
    lines = [
        Line(shares, np.percentile(result.milliseconds, shares), color)
        for result, color in zip(evaluation.results, LINE_COLORS, strict=False)
    ]
    page.gallery([chart(counted(evaluation.frames, "frame"), lines, "percentile", "milliseconds")])


def _add_model_key(page: Page, evaluation: Evaluation) -> None:
    if len(evaluation.results) == 2:
        page.key(list(zip([r.name for r in evaluation.results], LINE_COLORS, strict=False)))


def _add_worst_frames(page: Page, evaluation: Evaluation) -> None:
    results = evaluation.results
    metrics = results[0].metrics
    key = dict(zip(results[0].classes, results[0].colors, strict=True))
    palettes = [_palette(result.classes, key) for result in results]
    truth_palette = _palette(metrics.classes, key) if metrics else None
    fault = "wrong" if metrics else "in dispute" if len(results) == 2 else "unknown or changed"

    page.heading("Worst frames")
    page.key(list(key.items()))
    page.paragraph("Unknown and unlabelled pixels have no tint.")
    for sample in evaluation.worst:
        page.heading(f"{sample.name}: {percent(sample.badness)}% of pixels {fault}", level=3)
        pictures = [photo("frame", sample.image)]
        if truth_palette and sample.truth is not None:
            pictures.append(photo("truth", truth_palette.overlay(sample.image, sample.truth, 0.65)))
        for result, palette, labels in zip(results, palettes, sample.labels, strict=True):
            pictures.append(photo(result.name, palette.overlay(sample.image, labels, 0.65)))
        page.gallery(pictures)


def _palette(classes: tuple[str, ...], key: dict[str, Color]) -> Palette:
    """Give each name one colour throughout the page, adding new names to `key`."""
    known = list(key)
    colors = []
    for name, index in zip(classes, match_classes(classes, known), strict=True):
        if index is None:
            key[name] = default_colors(len(key) + 1)[-1]
        colors.append(key[name if index is None else known[index]])
    return Palette(colors)
