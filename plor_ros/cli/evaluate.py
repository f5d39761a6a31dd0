"""plor evaluate"""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from plor_ros.cli import options
from plor_ros.errors import InputError

if TYPE_CHECKING:
    from plor_ros.evaluation.results import Evaluation

BELOW_MINIMUM = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument(
        "data", type=Path, metavar="DATA", help=f"{options.LABELLED_DATA}; or frames with no labels"
    )
    options.add_report(parser)
    parser.add_argument("--compare", type=Path, metavar="MODEL", help="a second model")
    parser.add_argument(
        "--min-miou",
        type=options.within(float, 0.0, 1.0),
        metavar="F",
        help=f"exit {BELOW_MINIMUM} if the first model's mIoU is below this fraction (0 to 1)",
    )
    options.add_min_confidence(parser)
    options.add_threads(parser)
    options.add_data_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from plor_ros.cli.progress import ProgressBars
    from plor_ros.evaluation.evaluate import evaluate
    from plor_ros.evaluation.page import FILE_NAME
    from plor_ros.evaluation.report import report_page
    from plor_ros.io.labelled import open_data
    from plor_ros.io.outputs import check_output_file
    from plor_ros.io.sources import LabelledSource
    from plor_ros.segmenter import Segmenter

    paths = [path for path in (arguments.model, arguments.compare) if path]
    alike = len({path.name for path in paths}) < len(paths)
    models = [(str(path) if alike else path.name, Segmenter.load(path).model) for path in paths]
    data = open_data(arguments.data, options.data_options(arguments))
    if data.live:
        raise InputError(f"{data.name}: a camera never ends: record it first")
    if arguments.min_miou is not None and not isinstance(data, LabelledSource):
        raise InputError(f"{data.name}: it has no labels, so --min-miou cannot be checked")
    if arguments.output:
        check_output_file(arguments.output / FILE_NAME, [*paths, *data.files])

    with ProgressBars() as progress:
        evaluation = evaluate(models, data, arguments.threads, arguments.min_confidence, progress)
    options.print_notes(evaluation.notes)
    if arguments.output:
        print("report:", report_page(evaluation).save(arguments.output), file=sys.stderr)
    print(json.dumps(evaluation.as_json()) if arguments.json else _as_text(evaluation))

    metrics = evaluation.results[0].metrics
    if metrics and metrics.miou < (arguments.min_miou or 0):
        print(f"plor: mIoU {metrics.miou:.4f} is below {arguments.min_miou}", file=sys.stderr)
        return BELOW_MINIMUM
    return 0


def _as_text(evaluation: "Evaluation") -> str:
    from plor_ros.evaluation.tables import confusion_table

    first = evaluation.results[0]
    tables = []
    if first.metrics and len(evaluation.results) == 2:
        tables.append(evaluation.iou_table())
    elif metrics := first.metrics:
        tables.append(confusion_table(metrics.classes, metrics.answers, metrics.confusion))
        tables.append(first.class_table())
    if evaluation.disagreement is not None:
        tables.append(evaluation.disagreement_table())
    return "\n\n".join(map(str, [*tables, evaluation.summary_table()]))
