"""plor pack"""

import argparse
from pathlib import Path

from plor_ros.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help=options.LABELLED_DATA)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="BAG",
        required=True,
        help="a new ROS 2 folder; NAME.mcap for one compressed file; or NAME.bag for ROS 1",
    )
    parser.add_argument(
        "--rate",
        type=options.within(float, 0.001, 1000.0),
        default=10.0,
        metavar="HZ",
        help="frames a second, where they have no stamps of their own (default: %(default)g)",
    )
    options.add_data_options(parser)


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from plor_ros.cli.progress import ProgressBars
    from plor_ros.io.bags.writer import new_bag, stamped
    from plor_ros.io.labelled import open_labelled
    from plor_ros.io.masks import count_ids
    from plor_ros.io.sources import counted
    from plor_ros.learning.training import check_not_binary

    data = open_labelled(arguments.data, options.data_options(arguments))
    frames, pixels = 0, np.zeros(len(data.classes), np.int64)
    with new_bag(arguments.output) as bag, ProgressBars() as progress:
        for frame in progress.over(data.frames(), "packing", data.count):
            frame = stamped(frame, frames, arguments.rate)
            assert frame.mask is not None
            if not frames:
                bag.write_class_names("/ground_truth/classes", frame, data.classes)
            bag.write_image("/image", frame, frame.image)
            bag.write_image("/ground_truth", frame, frame.mask)
            pixels += count_ids(frame.mask)[: len(pixels)]
            frames += 1
        check_not_binary(data, pixels.tolist())
    options.print_notes(data.notes())
    print(f"{arguments.output}: {counted(frames, 'frame')} on /image and /ground_truth")
