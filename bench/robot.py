"""The robot preset, with its default settings: accuracy, confidence, speed and training."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from bench.figures import breakdown, figure
from bench.inputs import (
    OUTPUT,
    cnn_peer,
    data_path,
    labelled,
    model_path,
    real_frames,
    trained_model,
)
from bench.paper import equal_error_precisions
from bench.timing import interleaved, plor_command
from plor_ros import Segmenter
from plor_ros.evaluation.curves import ScorePool
from plor_ros.evaluation.metrics import Confusion, Metrics, count_pairs
from plor_ros.limits import UNKNOWN
from plor_ros.vision.robot.model import RobotModel
from plor_ros.vision.robot.scale import resized, working_size
from plor_ros.vision.workers import Workers

SEEDS = (0, 1, 2)
CAMVID = 480, 360
UNTAUGHT, DRIVABLE = ("car", "pedestrian", "bicyclist"), ("road", "pavement")
HIGH_CONFIDENCE = 0.8
TREE_COUNTS = (256, 512, None)


def run() -> None:
    measure_training()
    measure_camvid()
    measure_cameras()
    measure_other_sets()
    measure_untaught()
    measure_speed()
    measure_stages()
    plot_trees(OUTPUT / "trees.png")
    measure_much_data()


def model(name: str = "camvid", **variant: object) -> Segmenter:
    return Segmenter.load(trained_model("robot", f"{name}/train", **variant))


def scored(
    segmenter: Segmenter,
    name: str = "camvid",
    camera: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> tuple[Metrics, float]:
    """Return the metrics on a test split as `camera` shows it, and the calibration error."""
    data = labelled(f"{name}/test")
    confusion = Confusion(data.classes, segmenter.classes)
    outcomes = np.zeros((256, 3))  # by confidence: wrong, right, unlabelled
    for _, image, mask in data:
        result = segmenter.segment(camera(image))
        mask = cv2.resize(mask, result.labels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        confusion.add(mask, result.labels)
        outcome = (result.labels == mask).view(np.uint8)
        outcome[mask == UNKNOWN] = 2
        outcomes += count_pairs(result.confidence, outcome, 255, 2)
    pixels = outcomes[:, :2].sum(axis=1)
    excess = pixels * np.arange(256) / 255 - outcomes[:, 1]
    return confusion.metrics(), np.abs(excess.reshape(16, -1).sum(axis=1)).sum() / pixels.sum()


def miou(segmenter: Segmenter, **options: object) -> float:
    return 100 * scored(segmenter, **options)[0].miou


@cache
def peer_metrics() -> Metrics:
    data, peer = labelled("camvid/test"), cnn_peer()
    confusion = Confusion(data.classes, data.classes)
    for _, image, mask in data:
        confusion.add(mask, peer(image))
    return confusion.metrics()


def measure_training() -> None:
    path = model_path("robot", "camvid/train")
    plor_command("train", data_path("camvid/val"), "-o", OUTPUT / "compiling.plor", "--trees", 64)
    cost = plor_command("train", data_path("camvid/train"), "-o", path, "--threads", 2)
    figure("plor train on camvid/train, two cores", cost.seconds, "s", at_most=90, aim=30)
    figure("peak memory", cost.peak_megabytes / 1000, "GB", at_most=2)
    figure("model file, with its memory", path.stat().st_size / 1e6, "MB", at_most=6, aim=2)


def measure_much_data() -> None:
    source = data_path("camvid/train")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "classes.txt").symlink_to(source / "classes.txt")
        for kind in ("images", "masks"):
            (folder / kind).mkdir()
            for copy in range(10):
                for path in (source / kind).iterdir():
                    (folder / kind / f"{copy}_{path.name}").symlink_to(path)
        cost = plor_command("train", folder, "-o", OUTPUT / "tenfold.plor", "--threads", 2)
    figure("plor train on 10 times those frames", cost.seconds, "s")
    figure("peak memory", cost.peak_megabytes / 1000, "GB", at_most=2)


def measure_camvid() -> None:
    metrics, errors = zip(*(scored(model(seed=seed)) for seed in SEEDS), strict=True)
    mious = [100 * each.miou for each in metrics]
    figure("camvid mIoU", np.mean(mious), at_least=57, aim=62.3)
    breakdown({f"seed {seed}": value for seed, value in zip(SEEDS, mious, strict=True)}, "")
    figure("expected calibration error", 100 * np.mean(errors), "%", at_most=3, aim=1)
    breakdown({f"seed {seed}": 100 * error for seed, error in zip(SEEDS, errors, strict=True)}, "%")
    few = [miou(model(seed=seed, frames=10)) for seed in SEEDS]
    figure("camvid mIoU from 10 frames", np.mean(few), at_least=44, aim=50)

    peer, classes = peer_metrics(), labelled("camvid/test").classes
    figure("camvid mIoU of the CNN peer", 100 * peer.miou)
    leads = 100 * (np.mean([each.iou for each in metrics], axis=0) - peer.iou)
    breakdown(dict(zip((f"our lead on {name}" for name in classes), leads, strict=True)), "points")
    figure("camvid mIoU of paper", miou(Segmenter.load(trained_model("paper", "camvid/train"))))


def measure_cameras() -> None:
    segmenter = model()
    plain = miou(segmenter)
    required = {
        "half the exposure": lambda image: cv2.convertScaleAbs(image, alpha=0.5),
        "double the exposure": lambda image: cv2.convertScaleAbs(image, alpha=2),
        "3x the resolution": lambda image: cv2.resize(image, None, fx=3, fy=3),
    }
    for name, camera in required.items():
        lost = plain - miou(segmenter, camera=camera)
        figure(f"mIoU lost at {name}", lost, "points", at_most=2.5, aim=1)
    others = {
        "stretched to 1920x1080": lambda image: cv2.resize(image, (1920, 1080)),
        "on grey frames": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
    }
    for name, camera in others.items():
        figure(f"mIoU lost {name}", plain - miou(segmenter, camera=camera), "points")


def measure_other_sets() -> None:
    data, segmenter = labelled("graz02/test"), model("graz02")
    pool = ScorePool(data.classes, segmenter.classes)
    for _, image, mask in data:
        pool.add(mask, segmenter.segment(image).cell_scores())
    figure("graz02 Single", equal_error_precisions(pool, True).mean(), "%", at_least=83, aim=88)
    figure("graz02 Multi", equal_error_precisions(pool, False).mean(), "%", at_least=82, aim=87)
    metrics, error = scored(model("msrc21"), "msrc21")
    figure("msrc21 pixel accuracy", 100 * metrics.pixel_accuracy, "%", at_least=81, aim=86)
    figure("msrc21 class accuracy", 100 * metrics.class_accuracy, "%", at_least=73, aim=80)
    figure("msrc21 expected calibration error", 100 * error, "%")
    figure("cwfid mIoU", miou(model("cwfid"), name="cwfid"), at_least=73, aim=80)


def measure_untaught() -> None:
    whole = model(without=UNTAUGHT)
    report_untaught(whole)
    print("-- the same, without cooling where words are rare")
    arrays = dict(whole.model.arrays)
    arrays["surprise/limits"] = arrays["surprise/limits"] * 0
    report_untaught(Segmenter(replace(whole.model, arrays=arrays)))


def report_untaught(segmenter: Segmenter) -> None:
    data = labelled("camvid/test")
    drivable = [segmenter.classes.index(name) for name in DRIVABLE]
    counts = {names: np.zeros(3) for names in (UNTAUGHT, DRIVABLE)}
    for _, image, mask in data:
        result = segmenter.segment(image)
        called = np.isin(result.labels, drivable)
        surely = called & (result.confidence >= HIGH_CONFIDENCE * 255)
        for names, count in counts.items():
            truth = np.isin(mask, [data.classes.index(name) for name in names])
            count += truth.sum(), called[truth].sum(), surely[truth].sum()
    for name, (pixels, called, surely) in zip(
        ("untaught people and cars", "road and pavement"), counts.values(), strict=True
    ):
        figure(f"{name} called road or pavement", 100 * called / pixels, "%")
        breakdown({f"with confidence of {HIGH_CONFIDENCE} or more": 100 * surely / pixels}, "%")


def beside_peer(segmenter: Segmenter, frames: list[np.ndarray]) -> dict[str, float]:
    """Time both. The peer gets each frame already reduced to the model's working size."""
    learnt = segmenter.model.settings["width"], segmenter.model.settings["height"]
    pairs = [(each, resized(each, working_size(each.shape[1::-1], learnt))) for each in frames]
    peer = cnn_peer()
    contenders = {
        "frame": lambda pair: segmenter.segment(pair[0]),
        "CNN peer": lambda pair: peer(pair[1]),
    }
    return interleaved(contenders, pairs)


def measure_speed() -> None:
    for name, size in (("camvid", CAMVID), ("graz02", (640, 480))):
        times = beside_peer(model(name), real_frames(f"{name}/test", size))
        ratio = times["CNN peer"] / times["frame"]
        figure(
            f"{name} at {size[0]}x{size[1]}, against the CNN peer", ratio, "x", at_least=2.5, aim=4
        )
        breakdown(times)
    path = trained_model("robot", "camvid/train")
    contenders = {f"threads={count}": Segmenter.load(path, count).segment for count in (1, 2)}
    times = interleaved(contenders, real_frames("camvid/test", CAMVID))
    figure("camvid, two threads against one", times["threads=1"] / times["threads=2"], "x")


def measure_stages() -> None:
    """Each step's time is the difference between cascades that end before and after it."""
    segmenter = model()
    whole = RobotModel.from_file(
        len(segmenter.classes), segmenter.model.settings, segmenter.model.arrays
    )
    cascade = whole.cascade(CAMVID, Workers(1))
    steps = {"planes": cascade.pyramid.look_at}
    for count, stage in enumerate(whole.stages, 1):
        part = RobotModel(whole.size, whole.prior, whole.stages[:count]).cascade(CAMVID, Workers(1))
        steps[f"stage {count}: {len(stage)} trees at {stage.stride} px"] = part.run
    steps |= {"calibration": cascade.run, "pixel labels and confidence": segmenter.segment}
    times = interleaved(steps, real_frames("camvid/test", CAMVID))
    figure("camvid at 480x360, by step", times["pixel labels and confidence"], "ms")
    breakdown(dict(zip(times, np.diff([0, *times.values()]), strict=True)))


def plot_trees(path: Path) -> None:
    frames = real_frames("camvid/test", CAMVID)
    points = {}
    for trees in TREE_COUNTS:
        segmenter = model(trees=trees)
        times = beside_peer(segmenter, frames)
        name = f"{trees} trees" if trees else "default"
        points[name] = times["CNN peer"] / times["frame"], miou(segmenter)
        figure(f"{name}: camvid mIoU", points[name][1])
        breakdown({"against the CNN peer": points[name][0]}, "x")
    chart = Figure(figsize=(6, 3.4), layout="constrained")
    axes = chart.subplots()
    axes.plot(*zip(*points.values(), strict=True), "o-", color="#0072b2")
    points["CNN peer"] = 1, 100 * peer_metrics().miou
    axes.plot(*points["CNN peer"], "s", color="#d55e00")
    for name, point in points.items():
        axes.annotate(name, point, xytext=(6, 5), textcoords="offset points")
    axes.set(xlabel="times faster than the CNN peer", ylabel="CamVid test mIoU")
    axes.margins(0.2)
    axes.grid(alpha=0.3)
    chart.savefig(path, dpi=110)
