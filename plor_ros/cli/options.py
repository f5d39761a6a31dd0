"""Options that several subcommands share."""

import argparse
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from plor_ros.vision.workers import MAX_THREADS, available_cores

if TYPE_CHECKING:
    from plor_ros.io.labelled import DataOptions

Number = TypeVar("Number", int, float)

LABELLED_DATA = "a labelled folder; a Pascal VOC, CVAT, LabelMe or COCO export; a bag; or a store"


def within(kind: type[Number], low: Number, high: Number) -> Callable[[str], Number]:
    """Return an argparse type for numbers in a range."""

    def number(text: str) -> Number:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}, not {text}")
        return kind(text)

    return number


def add_topic(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--topic", metavar="T", help="a bag's camera topic, if it has several")


def add_data_options(parser: argparse.ArgumentParser) -> None:
    add_topic(parser)
    parser.add_argument(
        "--truth-topic", metavar="T", help="a bag's masks of class ids (default: /ground_truth)"
    )
    parser.add_argument(
        "--labels", type=Path, metavar="DIR", help="labels for the frames that `plor extract` gave"
    )
    parser.add_argument(
        "--classes", type=Path, metavar="FILE", help="a classes.txt or labelmap.txt for the masks"
    )


def data_options(arguments: argparse.Namespace) -> "DataOptions":
    from plor_ros.io.labelled import DataOptions

    return DataOptions(arguments.topic, arguments.truth_topic, arguments.labels, arguments.classes)


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads",
        type=within(int, 1, MAX_THREADS),
        default=available_cores(),
        metavar="N",
        help="changes the time, never the result (default: all cores)",
    )


def add_training(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="MODEL", required=True, help="the file to write"
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="the same seed and data give the same file"
    )
    add_threads(parser)


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="REPORT_DIR", help="write report.html in this folder"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_min_confidence(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--min-confidence",
        type=within(float, 0.0, 1.0),
        default=0.0,
        metavar="P",
        help="pixels whose probability is below this (0 to 1) become unknown",
    )


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print("note:", note, file=sys.stderr)
