"""plor demo"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from plor_ros.errors import InputError
from plor_ros.learning.training import DEFAULT_PRESET, PRESETS, TrainingOptions, train

if TYPE_CHECKING:
    from plor_ros.io.model_file import Model
    from plor_ros.nodes.watching import Watched

OUTPUT = Path("demo_output")
_MODEL = OUTPUT / "example.plor"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--source",
        metavar="INPUT",
        help="open the teaching page on an image, folder, video, bag or webcam instead",
    )
    parser.add_argument(
        "--seconds", type=float, metavar="N", help="default: 8, and until Ctrl-C for the page"
    )
    parser.add_argument("--preset", choices=PRESETS, default=DEFAULT_PRESET)


def run(arguments: argparse.Namespace) -> None:
    from plor_ros.cli import example
    from plor_ros.cli.demo_sheet import OVERLAYS_PER_ROW, draw_sheet
    from plor_ros.io.images import encode_jpeg
    from plor_ros.nodes.main import require_ros

    if arguments.seconds is not None and not 0.5 <= arguments.seconds <= 86400:
        raise InputError(f"--seconds must be from 0.5 to 86400, not {arguments.seconds:g}")
    require_ros()
    if arguments.source:
        from plor_ros.cli.demo_teaching import teach

        teach(arguments.source, OUTPUT, arguments.seconds)
        return

    photos = example.stroked_photos()
    example.write_labelled_folder(photos, OUTPUT / "example")
    model = _train(OUTPUT / "example", arguments.preset)
    step = example.FRAMES_PER_PHOTO // OVERLAYS_PER_ROW
    keep = range(step // 6, len(photos) * example.FRAMES_PER_PHOTO, step)
    with tempfile.TemporaryDirectory() as frames:
        example.write_frames(photos, Path(frames))
        watched = _play(frames, arguments.seconds or 8, keep)

    pictures = {f"overlay{n}.jpg": overlay for n, overlay in enumerate(watched.overlays, 1)}
    pictures["demo.jpg"] = draw_sheet(photos, watched.overlays, model.classes, model.colors)
    for name, picture in pictures.items():
        (OUTPUT / name).write_bytes(encode_jpeg(picture))
    _print_figures(watched)
    print(f"Look in {OUTPUT.resolve()}: {', '.join(sorted(pictures))}")


def _train(folder: Path, preset: str) -> "Model":
    from plor_ros.cli.progress import ProgressBars
    from plor_ros.io.labelled import open_labelled
    from plor_ros.io.model_file import save_model
    from plor_ros.vision.workers import available_cores

    print(f"Training on the strokes in {folder} (the first run compiles too)", file=sys.stderr)
    start = time.monotonic()
    options = TrainingOptions(preset, threads=available_cores())
    with ProgressBars() as progress:
        model = train(open_labelled(folder), options, progress)
    save_model(model, _MODEL)
    print(f"Trained {_MODEL} in {time.monotonic() - start:.0f} s", file=sys.stderr)
    return model


def _play(source: str, seconds: float, keep: range) -> "Watched":
    from plor_ros.nodes.process import NodeProcess, keep_dds_on_this_computer
    from plor_ros.nodes.watching import watch

    keep_dds_on_this_computer()
    namespace = f"/plor_demo_{os.getpid()}"  # clear of any robot software that is running
    print(f"Running player_node and segmenter_node for {seconds:g} s", file=sys.stderr)
    with (
        NodeProcess("segmenter", namespace, {"model": _MODEL}) as segmenter,
        NodeProcess("player", namespace, {"source": source, "subscribers": 2}) as player,
    ):
        return watch(namespace, [segmenter, player], seconds, keep)


def _print_figures(watched: "Watched") -> None:
    import numpy as np

    median, worst = 1000 * np.percentile(watched.latencies, [50, 99])
    print(f"Rate: {watched.rate:.1f} masks a second ({len(watched.latencies)} in all)")
    print(
        f"Latency from camera to subscriber, over DDS: "
        f"{median:.1f} ms median, {worst:.1f} ms at the 99th percentile"
    )
