"""`plor evaluate` on bags: its speed and memory, and whether folders and live replay agree."""

import json
import os
import tempfile
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2

from bench.figures import breakdown, figure
from bench.inputs import OUTPUT, data_path, labelled, trained_model
from bench.timing import plor_command
from plor_ros import Segmenter
from plor_ros.evaluation.evaluate import evaluate
from plor_ros.io.bags.writer import new_bag, stamped
from plor_ros.io.images import encode_jpeg
from plor_ros.io.labelled import open_labelled
from plor_ros.io.sources import Frame
from plor_ros.nodes.process import NodeProcess, keep_dds_on_this_computer

SIZE = (640, 480)
SHORT, LONG = 150, 1500  # frames
COMPARED = ("frames", "miou", "pixel_accuracy", "class_accuracy", "confusion")


def run() -> None:
    model = trained_model("robot", "camvid/train")
    with tempfile.TemporaryDirectory(dir=OUTPUT) as scratch:
        speed_and_memory(model, Path(scratch))
        agreement(model, Path(scratch))


def speed_and_memory(model: Path, scratch: Path) -> None:
    short = plor_command("evaluate", model, _record(scratch / "short", SHORT), "--threads", 2)
    for name, compressed in (("raw", False), ("JPEG", True)):
        bag = _record(scratch / name, LONG, compressed)
        long = plor_command("evaluate", model, bag, "--threads", 2)
        title = f"{LONG} {name} frames of 640x480, two threads, with start-up"
        figure(title, LONG / long.seconds, "frames/s", at_least=150, aim=400)
        if not compressed:
            after_start = (LONG - SHORT) / (long.seconds - short.seconds)
            figure("    after start-up", after_start, "frames/s")
            growth = 100 * (long.peak_megabytes / short.peak_megabytes - 1)
            figure("Peak memory's growth on a bag 10 times as long", growth, "%", at_most=10)
            peaks = {f"{SHORT} frames": short.peak_megabytes, f"{LONG} frames": long.peak_megabytes}
            breakdown(peaks, "MB")


def agreement(model: Path, scratch: Path) -> None:
    folder, bag, output = data_path("camvid/val"), scratch / "packed", scratch / "live.json"
    plor_command("pack", folder, "-o", bag)
    results = {"folder": _offline(model, folder), "bag": _offline(model, bag)}

    keep_dds_on_this_computer()
    namespace = f"/bench_{os.getpid()}"
    with (
        NodeProcess("segmenter", namespace, {"model": model}),
        NodeProcess("scorer", namespace, {"model": model, "output": output}) as scorer,
        NodeProcess("player", namespace, {"source": bag, "loop": False, "subscribers": 2}),
    ):
        scorer.process.wait(300)
    live = results["live replay at 10 Hz"] = json.loads(output.read_text())

    differing = sum(r[key] != results["folder"][key] for r in results.values() for key in COMPARED)
    figure("Metrics that differ between folder, bag and live replay", differing, at_most=0)
    breakdown({name: 100 * result["miou"] for name, result in results.items()}, "mIoU")
    figure("    frames dropped in the replay", live["dropped"])
    figure("    its median latency", live["latency_ms"]["median"], "ms")


def _offline(model: Path, data: Path) -> dict[str, Any]:
    return evaluate([(model.name, Segmenter.load(model).model)], open_labelled(data), 2).as_json()


def _record(path: Path, count: int, compressed: bool = False) -> Path:
    """Write camvid's `val` run, enlarged, over and over."""
    data = labelled("camvid/val")
    examples = []
    for _, image, mask in data:
        image, mask = (
            cv2.resize(image, SIZE),
            cv2.resize(mask, SIZE, interpolation=cv2.INTER_NEAREST),
        )
        examples.append((image, encode_jpeg(image) if compressed else image, mask))
    with new_bag(path) as bag:
        for index, (image, content, mask) in enumerate(islice(cycle(examples), count)):
            frame = stamped(Frame("", image), index, 30)
            if index == 0:
                bag.write_class_names("/ground_truth/classes", frame, data.classes)
            bag.write_image("/image/compressed" if compressed else "/image", frame, content)
            bag.write_image("/ground_truth", frame, mask)
    os.sync()  # or writing it back would be timed with reading it
    return path
