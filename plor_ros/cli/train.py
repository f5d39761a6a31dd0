"""plor train"""

import argparse
from dataclasses import fields
from pathlib import Path

from plor_ros.cli import options
from plor_ros.learning.training import DEFAULT_PRESET, PRESETS, TrainingOptions, train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help=options.LABELLED_DATA)
    options.add_training(parser)
    parser.add_argument(
        "--preset", choices=PRESETS, default=DEFAULT_PRESET, help="default: %(default)s"
    )
    parser.add_argument(
        "--trees", type=int, metavar="N", help="more are slower and usually more accurate"
    )
    parser.add_argument(
        "--min-split-score", type=float, metavar="S", help="S_min, for the paper preset"
    )
    parser.add_argument(
        "--max-split-trials", type=int, metavar="T", help="T_max, for the paper preset"
    )
    options.add_data_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from plor_ros.cli.progress import ProgressBars
    from plor_ros.io.labelled import open_labelled
    from plor_ros.io.model_file import save_model
    from plor_ros.io.outputs import check_output_file

    data = open_labelled(arguments.data, options.data_options(arguments))
    check_output_file(arguments.output, data.files)
    chosen = {field.name: getattr(arguments, field.name) for field in fields(TrainingOptions)}
    with ProgressBars() as progress:
        model = train(data, TrainingOptions(**chosen), progress)
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    save_model(model, arguments.output)
    options.print_notes(data.notes())
    print(f"{arguments.output}: a {model.preset} model of {', '.join(model.classes)}")
