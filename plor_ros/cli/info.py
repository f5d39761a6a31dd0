"""plor info"""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from plor_ros.cli import options

if TYPE_CHECKING:
    from plor_ros.io.model_file import Model
    from plor_ros.io.sources import FrameSource, LabelledSource


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="MODEL|DATA")
    options.add_data_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from plor_ros.io.labelled import has_class_folders, open_data
    from plor_ros.io.listing import is_bag
    from plor_ros.io.model_file import load_model
    from plor_ros.io.sources import LabelledSource

    path, chosen = arguments.path, options.data_options(arguments)
    if _is_model(path):
        print(f"{path}: {load_model(path, _describe_model)}")
    elif is_bag(path) and not any(chosen):
        _print_bag(path)
    elif not any(chosen) and has_class_folders(path):
        _print_class_folders(path)
    elif isinstance(data := open_data(path, chosen), LabelledSource):
        _print_labelled(data)
    else:
        _print_frames(data)


def _is_model(path: Path) -> bool:
    from plor_ros.io.model_file import MAGIC

    if path.suffix == ".plor" or not path.is_file():
        return path.suffix == ".plor"
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _describe_model(model: "Model") -> str:
    from plor_ros.evaluation.tables import Table
    from plor_ros.io.model_file import SEGMENTATION

    if model.task == SEGMENTATION:
        from plor_ros.segmenter import Segmenter

        Segmenter(model)  # checks what the arrays mean
    else:
        from plor_ros.categorize.categorizer import Categorizer

        Categorizer(model)
    settings = [f"{name}: {json.dumps(value)}" for name, value in model.settings.items()]
    rows = [
        [name, str(class_id), "#" + bytes(color).hex()]
        for class_id, (name, color) in enumerate(zip(model.classes, model.colors, strict=True))
    ]
    table = Table(["class", "id", "colour"], rows)
    return "\n".join(
        [f"a {model.task} model", f"preset: {model.preset}", *settings, "", str(table)]
    )


def _print_bag(path: Path) -> None:
    from plor_ros.evaluation.tables import Table
    from plor_ros.io.bags.camera import TRUTH, image_topics
    from plor_ros.io.bags.reader import Bag
    from plor_ros.io.bags.truth import recorded_classes

    bag = Bag(path)
    roles = image_topics(bag)
    rows = [
        [name, topic.type, str(topic.messages), roles.get(name, "")]
        for name, topic in bag.topics.items()
    ]
    lines = [
        f"{path}: a bag of {bag.seconds:.1f} s",
        "",
        Table(["topic", "type", "messages", "role"], rows),
    ]
    for name, role in roles.items():
        if role == TRUTH:
            lines += [
                "",
                f"classes of {name}: {', '.join(recorded_classes(bag, name) or ['not named'])}",
            ]
    options.print_notes(bag.notes())
    print(*lines, sep="\n")


def _print_class_folders(path: Path) -> None:
    from plor_ros.evaluation.tables import Table
    from plor_ros.io.class_folders import ClassFolders

    data = ClassFolders(path)
    rows = [[name, str(data.labels.count(index))] for index, name in enumerate(data.classes)]
    options.print_notes(data.notes)
    print(f"{path}: folders of images, as `plor categorize` takes them\n")
    print(Table(["class", "images"], rows))


def _print_labelled(data: "LabelledSource") -> None:
    import numpy as np

    from plor_ros.cli.progress import ProgressBars
    from plor_ros.evaluation.tables import Table, percent
    from plor_ros.io.masks import count_ids
    from plor_ros.io.sources import counted, some_of
    from plor_ros.learning.training import check_not_binary
    from plor_ros.limits import UNKNOWN

    pixels, frames, sizes = np.zeros(256, np.int64), np.zeros(256, np.int64), Counter[str]()
    with ProgressBars() as progress:
        for example in progress.over(data, "reading", data.count):
            counts = count_ids(example.mask)
            pixels += counts
            frames += counts > 0
            sizes[f"{example.mask.shape[1]}x{example.mask.shape[0]}"] += 1
    check_not_binary(data, pixels[: len(data.classes)].tolist())
    rows = [
        [
            name,
            str(index),
            str(frames[index]),
            str(pixels[index]),
            percent(pixels[index] / pixels.sum()),
        ]
        for index, name in [*enumerate(data.classes), (UNKNOWN, "(unlabelled)")]
    ]
    options.print_notes(data.notes())
    common = some_of([size for size, _ in sizes.most_common()])
    print(f"{data.name}: {data.kind}, {counted(sizes.total(), 'frame')} of {common}\n")
    print(Table(["class", "id", "frames", "pixels", "%"], rows))


def _print_frames(source: "FrameSource") -> None:
    from plor_ros.io.sources import counted

    height, width = next(iter(source)).image.shape[:2]
    count = counted(source.count, "frame") if source.count else "frames"
    rate = f" at {source.rate:.3g} Hz" if source.rate else ""
    options.print_notes(source.notes())
    print(f"{source.name}: {count}{rate} with no labels; the first is {width}x{height}")
