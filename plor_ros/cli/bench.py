"""plor bench: this computer's time per frame."""

import argparse
import json
import os
import platform
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plor_ros.cli.options import within
from plor_ros.limits import check_frame_size
from plor_ros.vision.workers import MAX_THREADS

if TYPE_CHECKING:
    from plor_ros.segmenter import Segmenter

_SIZES = (320, 240), (640, 480), (1280, 720), (1920, 1080)
_SECONDS, _LEAST_FRAMES = 0.5, 10  # for each size
_CAMERA_RATE = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        nargs="?",
        type=Path,
        metavar="MODEL",
        help="default: an untrained robot model of the usual size, with 11 classes",
    )
    parser.add_argument(
        "--size", type=size, nargs="+", default=_SIZES, metavar="WxH", help="such as 640x480"
    )
    parser.add_argument(
        "--threads",
        type=within(int, 1, MAX_THREADS),
        default=1,
        metavar="N",
        help="cores that work on a frame (default: 1, as in the node)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def size(text: str) -> tuple[int, int]:
    width, height = map(int, text.lower().split("x"))
    return width, height


def run(arguments: argparse.Namespace) -> None:
    for each in arguments.size:
        check_frame_size(*each)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import cv2
    from llvmlite.binding import get_host_cpu_name

    from plor_ros.evaluation.tables import Table
    from plor_ros.learning.robot.stand_in import stand_in_model
    from plor_ros.segmenter import Segmenter
    from plor_ros.vision.allocator import keep_freed_memory

    cv2.setNumThreads(1)
    keep_freed_memory()
    if arguments.model:
        segmenter = Segmenter.load(arguments.model, arguments.threads)
    else:
        segmenter = Segmenter(stand_in_model(), arguments.threads)
    setup = {
        "processor": f"{platform.machine()} {get_host_cpu_name()}",
        "preset": segmenter.model.preset,
        "classes": len(segmenter.classes),
        "threads": arguments.threads,
    }
    if not arguments.json:
        print(", ".join(f"{key}: {value}" for key, value in setup.items()), flush=True)
    timings = [_time(segmenter, *each) for each in arguments.size]
    if arguments.json:
        print(json.dumps({**setup, "sizes": timings}))
        return
    header = ["frame", "median ms", "worst ms", "frames/s", f"busy at {_CAMERA_RATE} Hz"]
    rows = [
        [
            "{width}x{height}".format(**each),
            f"{each['median_ms']:.1f}",
            f"{each['worst_ms']:.1f}",
            f"{1000 / each['median_ms']:.0f}",
            f"{each['median_ms'] * _CAMERA_RATE / 1000:.0%}",
        ]
        for each in timings
    ]
    print(Table(header, rows))


def _time(segmenter: "Segmenter", width: int, height: int) -> dict[str, Any]:
    import cv2
    import numpy as np

    from plor_ros.learning.teaching.blank import sample_picture

    picture = cv2.resize(sample_picture((640, 480)), (width, height))
    frames = picture, cv2.flip(picture, 1)
    segmenter.segment(picture)  # compiles and allocates
    times: list[float] = []
    end = time.perf_counter() + _SECONDS
    while (start := time.perf_counter()) < end or len(times) < _LEAST_FRAMES:
        segmenter.segment(frames[len(times) % 2])
        times.append(1000 * (time.perf_counter() - start))
    return {"width": width, "height": height, "median_ms": np.median(times), "worst_ms": max(times)}
