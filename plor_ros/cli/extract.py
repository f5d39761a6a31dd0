"""plor extract"""

import argparse
from pathlib import Path

from plor_ros.cli import options
from plor_ros.errors import InputError

MAX_COUNT = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="a bag, a video or a folder of images")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", required=True, help="frames go in DIR/images"
    )
    parser.add_argument(
        "--count",
        type=options.within(int, 1, MAX_COUNT),
        default=20,
        metavar="N",
        help="how many frames (default: %(default)s)",
    )
    options.add_topic(parser)


def run(arguments: argparse.Namespace) -> None:
    from plor_ros.cli.progress import ProgressBars
    from plor_ros.io.frames import open_frames
    from plor_ros.io.images import encode_png
    from plor_ros.io.listing import by_name, composed, list_files
    from plor_ros.io.outputs import Staging
    from plor_ros.io.sources import counted
    from plor_ros.vision.variety import VariedChoice, is_flat, thumbnail

    source = open_frames(arguments.input, arguments.topic)
    if source.live:
        raise InputError(f"{source.name}: a camera never ends: record it first")
    folder = arguments.output / "images"
    present = by_name(list_files(folder), folder) if folder.is_dir() else {}
    choice, blanks = VariedChoice(arguments.count), VariedChoice(arguments.count)
    with Staging(folder) as staging, ProgressBars() as progress:
        for frame in progress.over(source.frames(), "choosing", source.count):
            (blanks if is_flat(frame.image) else choice).offer(frame.name, thumbnail(frame.image))
        chosen = set([*choice.names, *blanks.names][: arguments.count])
        for item in progress.over(source.pending(), "saving", source.count):
            if item.name in chosen and (loaded := item.load()):
                name, content = f"{item.name}.png", encode_png(loaded.image)
                taken = present.get(composed(item.name))
                if taken and (taken.name != name or taken.read_bytes() != content):
                    raise InputError(f"{taken}: a frame of that name is there: use a new folder")
                staging.write(name, content)
        staging.publish_all()
    options.print_notes(source.notes())
    print(f"{folder}: {counted(len(chosen), 'frame')}")
