"""plor train"""

import argparse
from pathlib import Path

from plor_ros.learning.training import DEFAULT_PRESET, PRESETS, TrainingOptions, train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a labelled folder")
    parser.add_argument("-o", "--output", type=Path, metavar="MODEL", required=True)
    parser.add_argument("--preset", choices=PRESETS, default=DEFAULT_PRESET)


def run(arguments: argparse.Namespace) -> None:
    from plor_ros.cli.progress import ProgressBars
    from plor_ros.io.labelled import open_labelled
    from plor_ros.io.model_file import save_model

    with ProgressBars() as progress:
        model = train(open_labelled(arguments.data), TrainingOptions(arguments.preset), progress)
    save_model(model, arguments.output)
