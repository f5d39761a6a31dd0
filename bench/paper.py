"""The paper presets on Graz-02: training, accuracy, and time per frame by stage."""

import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from bench.figures import breakdown, figure
from bench.inputs import cnn_peer, labelled, model_path, real_frames, trained_model
from bench.timing import interleaved, peak_megabytes
from plor_ros import Segmenter
from plor_ros.evaluation.curves import ScorePool
from plor_ros.io.model_file import Model, save_model
from plor_ros.learning.training import TrainingOptions, train
from plor_ros.vision.paper.descriptors import describe_rows, grid_shape, orientation_sums
from plor_ros.vision.paper.pipeline import PaperPipeline, build, word_grid
from plor_ros.vision.windows import best_rectangle
from plor_ros.vision.workers import Workers

TRAIN, TEST = "graz02/train", "graz02/test"
CATEGORIES = ("bike", "car", "person")


def run() -> None:
    measure_training()
    measure_accuracy()
    measure_frames()
    measure_threads()
    measure_windows()


def measure_training() -> None:
    for preset in ("paper", "paper-hkm"):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for its own peak memory
            phases, gigabytes = fresh.submit(_timed_training, preset).result()
        name, seconds = f"{preset}: training on {TRAIN}", sum(phases.values())
        if preset == "paper":
            figure(name, seconds, "s", at_most=120, aim=30)
            breakdown(phases, "s")
            figure(f"{preset}: peak memory", gigabytes, "GB", at_most=3)
        else:
            figure(name, seconds, "s")
            breakdown(phases, "s")
            growing = phases["Describing"] + phases["Growing the codebook"]
            figure(f"{preset}: from files to codebook", growing, "s", at_most=120, aim=30)


def _timed_training(preset: str) -> tuple[dict[str, float], float]:
    """Train on one thread. Return the seconds in each phase, and the peak gigabytes."""
    phases: dict[str, float] = defaultdict(float)
    phase, since = "Starting", time.perf_counter()

    def progress(next_phase: str, done: int, total: int) -> None:
        nonlocal phase, since
        now = time.perf_counter()
        phases[phase] += now - since
        phase, since = next_phase, now

    model = train(labelled(TRAIN), TrainingOptions(preset), progress)
    progress("Saving", 0, 1)
    save_model(model, model_path(preset, TRAIN))
    progress("Saving", 1, 1)
    return dict(phases), peak_megabytes(Path("/proc/self/status").read_text()) / 1000


def measure_accuracy() -> None:
    data = labelled(TEST)
    segmenters = [Segmenter.load(trained_model(p, TRAIN)) for p in ("paper", "paper-hkm")]
    pools = [ScorePool(data.classes, segmenter.classes) for segmenter in segmenters]
    for example in data:
        for segmenter, pool in zip(segmenters, pools, strict=True):
            pool.add(example.mask, segmenter.segment(example.image).cell_scores())
    forest, kmeans = (equal_error_precisions(pool, single=True) for pool in pools)
    figure(f"paper: Single on {TEST}", forest.mean(), "%", at_least=66, aim=68)
    breakdown(dict(zip(CATEGORIES, forest, strict=True)), "%")
    figure(f"paper-hkm: Single on {TEST}", kmeans.mean(), "%")
    breakdown(dict(zip(CATEGORIES, kmeans, strict=True)), "%")
    figure(
        "paper-hkm: distance from paper", abs(forest.mean() - kmeans.mean()), "points", at_most=3
    )


def equal_error_precisions(pool: ScorePool, single: bool) -> np.ndarray:
    """Return a percentage for each category."""
    curves = pool.curves(single)
    return np.array([100 * curves[name].equal_error_precision for name in CATEGORIES])


def measure_frames() -> None:
    frames, peer = real_frames(TEST, (640, 480)), cnn_peer()
    for preset, required, aim in (("paper", 6, 10), ("paper-hkm", 2, 4)):
        segmenter = Segmenter.load(trained_model(preset, TRAIN))
        times = interleaved({"frame": segmenter.segment, "CNN peer": peer}, frames)
        ratio = times["CNN peer"] / times["frame"]
        figure(f"{preset}: 640x480, against the CNN peer", ratio, "x", at_least=required, aim=aim)
        breakdown(times | interleaved(stages(load_pipeline(segmenter.model)), frames))


def load_pipeline(model: Model) -> PaperPipeline:
    return build(model.preset, len(model.classes), model.settings, model.arrays, Workers(1))


def stages(pipeline: PaperPipeline) -> dict[str, Callable[[np.ndarray], object]]:
    """Return the steps of one frame, to be called in order."""
    made, workers = {}, Workers(1)

    def gradients(frame: np.ndarray) -> None:
        made["sums"] = orientation_sums(frame, workers)

    def descriptors(frame: np.ndarray) -> None:
        made["descriptors"] = describe_rows(made["sums"], pipeline.min_gradient, 0, len(frame))

    def words(frame: np.ndarray) -> None:
        made["words"] = word_grid(made["descriptors"], pipeline.codebook, grid_shape(frame))

    return {
        "gradients": gradients,
        "descriptors": descriptors,
        "words": words,
        "window scores and labels": lambda frame: pipeline.classify(made["words"], frame.shape[:2]),
    }


def measure_threads() -> None:
    path = trained_model("paper", TRAIN)
    contenders = {f"threads={count}": Segmenter.load(path, count).segment for count in (1, 2)}
    times = interleaved(contenders, real_frames(TEST, (1280, 720)))
    ratio = times["threads=1"] / times["threads=2"]
    figure("paper: 1280x720, two threads against one", ratio, "x", at_least=1.5, aim=1.8)
    breakdown(times)


def measure_windows() -> None:
    segmenter = Segmenter.load(trained_model("paper", TRAIN))
    results = {}

    def segment(frame: np.ndarray) -> None:
        results["last"] = segmenter.segment(frame)

    steps = {
        "segment": segment,
        "window_score, first call": lambda _: results["last"].window_score((0, 0, 640, 480)),
        "window_score, 16 px box": lambda _: results["last"].window_score((300, 200, 316, 216)),
        "window_score, whole frame": lambda _: results["last"].window_score((0, 0, 640, 480)),
        "best_window": lambda _: results["last"].best_window("car"),
    }
    times = interleaved(steps, real_frames(TEST, (640, 480)))
    for name in list(steps)[1:]:
        figure(f"paper: 640x480, {name}", 1000 * times[name], "us")
    noise = [np.random.default_rng(seed).normal(size=(120, 160)) for seed in range(4)]
    times = interleaved({"search": best_rectangle}, noise)
    figure("640x480, the search for best_window on noise", 1000 * times["search"], "us")
