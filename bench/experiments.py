"""The paper's experiments on Graz-02: Table 1 and Figures 2 to 4, with the published numbers.

Every frame is described once. Figure 3 grows one forest for each S_min, and its smaller forests
are that one's first trees.
"""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bench import experiment_plots as plots
from bench.figures import breakdown, figure
from bench.inputs import OUTPUT, labelled, real_frames
from bench.paper import CATEGORIES, TEST, TRAIN, equal_error_precisions, stages
from bench.timing import interleaved
from plor_ros.evaluation.curves import ScorePool
from plor_ros.evaluation.tables import Table
from plor_ros.learning.paper.regression import fit_classifiers
from plor_ros.learning.paper.samples import MIN_GRADIENT, DescribedFrame, describe_example
from plor_ros.learning.paper.train import Arrays, grow_codebook, pool_descriptors, pool_windows
from plor_ros.learning.training import TrainingOptions, no_progress
from plor_ros.vision.paper.pipeline import CODEBOOKS, PaperPipeline, word_grid
from plor_ros.vision.workers import Workers

SEEDS = 3  # of the odd/even split
RANDOM_SPLITS = 5  # the paper has 1,000
METHODS = {"HKM": "paper-hkm", "ERF": "paper"}
CLASSES = ("background", *CATEGORIES)
TESTS = {"Single": True, "Multi": False}
RECALLS = np.linspace(0.01, 1, 100)

# By sampling, test and method: the mean and spread for bikes, cars and people.
PUBLISHED_TABLE_1 = {
    ("Odd/even", "Single", "HKM"): ((73.77, 63.90, 61.80), (0.20, 0.17, 0.40)),
    ("Odd/even", "Single", "ERF"): ((73.63, 65.68, 62.59), (0.32, 0.60, 0.30)),
    ("Odd/even", "Multi", "HKM"): ((63.42, 47.09, 44.36), (0.24, 0.45, 0.31)),
    ("Odd/even", "Multi", "ERF"): ((63.27, 47.62, 46.34), (0.32, 1.45, 0.43)),
    ("Random", "Single", "HKM"): ((74.33, 65.70, 62.13), (1.21, 1.45, 1.30)),
    ("Random", "Single", "ERF"): ((74.17, 68.39, 63.27), (1.22, 1.44, 1.38)),
    ("Random", "Multi", "HKM"): ((64.55, 49.60, 42.78), (1.26, 1.61, 1.86)),
    ("Random", "Multi", "ERF"): ((63.98, 51.30, 44.30), (1.28, 2.03, 2.12)),
}
TREE_COUNTS = (1, 3, 5, 7, 9)
PUBLISHED_FIGURE_3 = {  # by S_min
    0.95: (66.05, 68.17, 68.73, 69.02, 69.19),
    0.75: (65.99, 68.26, 68.79, 69.02, 69.17),
    0.5: (66.12, 68.25, 68.82, 69.04, 69.19),
    0.25: (66.04, 68.17, 68.85, 69.04, 69.18),
    0.05: (66.10, 68.12, 68.77, 69.01, 69.17),
}


class Photo(NamedTuple):
    category: str
    frame: DescribedFrame
    mask: np.ndarray


class Split(NamedTuple):
    train: Sequence[Photo]
    test: Sequence[Photo]


class Trial(NamedTuple):
    pipeline: PaperPipeline
    pool: ScorePool


class Results(NamedTuple):
    table_1: dict[tuple[str, str], list[Trial]]  # by sampling and method
    figure_3: dict[float, list[Trial]]  # by S_min, then by TREE_COUNTS


def run() -> None:
    start = time.process_time()
    results = measure()
    report(results)
    figure("all experiments", (time.process_time() - start) / 60, "core-min")


def measure() -> Results:
    odd_even = Split(_photos(TRAIN), _photos(TEST))
    splits = {
        "Odd/even": [odd_even] * SEEDS,
        "Random": [_halves([*odd_even.train, *odd_even.test], n) for n in range(RANDOM_SPLITS)],
    }
    table_1: dict[tuple[str, str], list[Trial]] = {}
    for sampling, repeats in splits.items():
        for method, preset in METHODS.items():
            print(f"Table 1: {sampling}, {method}", flush=True)
            for seed, split in enumerate(repeats):
                trial = _trial(split, preset, _grow(split, TrainingOptions(preset, seed)), seed)
                table_1.setdefault((sampling, method), []).append(trial)
    figure_3 = {}
    for min_score in PUBLISHED_FIGURE_3:
        print(f"Figure 3: S_min {min_score}", flush=True)
        options = TrainingOptions("paper", trees=max(TREE_COUNTS), min_split_score=min_score)
        trees = _grow(odd_even, options)["splits"]
        figure_3[min_score] = [
            _trial(odd_even, "paper", {"splits": trees[:count]}, 0) for count in TREE_COUNTS
        ]
    return Results(table_1, figure_3)


def _photos(name: str) -> list[Photo]:
    data = labelled(name)
    assert data.classes == CLASSES, f"{name} must have the classes {CLASSES}"
    return [Photo(e.name.partition("_")[0], describe_example(e), e.mask) for e in data]


def _halves(photos: Sequence[Photo], seed: int) -> Split:
    """Split each category in two at random."""
    order = np.random.default_rng(seed).permutation(len(photos))
    shuffled = sorted((photos[index] for index in order), key=lambda photo: photo.category)
    return Split(shuffled[0::2], shuffled[1::2])


def _grow(split: Split, options: TrainingOptions) -> Arrays:
    frames = [photo.frame for photo in split.train]
    return grow_codebook(*pool_descriptors(frames, len(frames), options), options, no_progress)


def _trial(split: Split, preset: str, codebook_arrays: Arrays, seed: int) -> Trial:
    """Fit as training does, and pool the scores of the test half."""
    codebook, frames = CODEBOOKS[preset](codebook_arrays), [photo.frame for photo in split.train]
    windows = pool_windows(frames, len(frames), codebook, seed)
    fitted = fit_classifiers(windows, (codebook.word_count, len(CLASSES)), no_progress)
    pipeline = PaperPipeline(MIN_GRADIENT, codebook, fitted["weights"], fitted["bias"], Workers(1))
    pool = ScorePool(CLASSES, CLASSES)
    for _, frame, mask in split.test:
        grid = word_grid(frame.descriptors, codebook, frame.labels.shape)
        pool.add(mask, pipeline.cell_scores(grid))
    return Trial(pipeline, pool)


def report(results: Results) -> None:
    print(f"\nTable 1: % precision at equal error rate, with the standard deviation over {SEEDS}")
    print(f"seeds or {RANDOM_SPLITS} random splits. Published figures are in brackets.")
    print(_table_1(results))
    print("\nFigure 3: the mean of Single on the odd/even split, by number of trees")
    means = {
        min_score: [equal_error_precisions(trial.pool, True).mean() for trial in trials]
        for min_score, trials in results.figure_3.items()
    }
    rows = [
        [str(min_score), *map("{:.1f} ({:.1f})".format, means[min_score], published)]
        for min_score, published in PUBLISHED_FIGURE_3.items()
    ]
    print(Table(["S_min", *map(str, TREE_COUNTS)], rows), end="\n\n")

    for method in METHODS:
        counts = [_words_in_use(trial.pipeline) for trial in results.table_1["Odd/even", method]]
        figure(f"{method}: words", np.mean(counts) / 1000, "thousand")
    times = _stage_times(results)
    for name, parts in times.items():
        figure(f"Figure 4d: {name}", sum(parts.values()), "ms")
        breakdown(parts)

    OUTPUT.mkdir(parents=True, exist_ok=True)
    curves = {
        (method, test): _mean_curves(results.table_1["Random", method], single)
        for method in METHODS
        for test, single in TESTS.items()
    }
    plots.free_weight_image(OUTPUT / "paper-figure-2.jpg")
    forest, bike = results.table_1["Odd/even", "ERF"][0].pipeline, next(iter(labelled(TEST))).image
    plots.weight_image(OUTPUT / "paper-figure-2-graz02.jpg", forest, bike, CLASSES, "bike")
    plots.trees_against_s_min(OUTPUT / "paper-figure-3.png", TREE_COUNTS, means, PUBLISHED_FIGURE_3)
    published = {key[:0:-1]: v[0] for key, v in PUBLISHED_TABLE_1.items() if key[0] == "Random"}
    plots.curves_and_times(OUTPUT / "paper-figure-4.png", RECALLS, curves, published, times)
    print(f"Figures 2 to 4 are in {OUTPUT}")


def _table_1(results: Results) -> Table:
    rows = []
    for (sampling, test, method), published in PUBLISHED_TABLE_1.items():
        trials = results.table_1[sampling, method]
        ours = np.array([equal_error_precisions(trial.pool, TESTS[test]) for trial in trials])
        cell = "{:.1f} ± {:.1f} ({:.1f} ± {:.1f})".format
        cells = map(cell, ours.mean(axis=0), ours.std(axis=0, ddof=1), *published)
        mean = f"{ours.mean():.1f} ({np.mean(published[0]):.1f})"
        rows.append([sampling, test, method, *cells, mean])
    return Table(["Sampling", "Test", "Method", *CATEGORIES, "Mean"], rows)


def _words_in_use(pipeline: PaperPipeline) -> int:
    """Count the words that have a weight. A complete tree has leaves that nothing reaches."""
    return np.count_nonzero(pipeline.weights.any(axis=1))


def _mean_curves(trials: Iterable[Trial], single: bool) -> dict[str, np.ndarray]:
    """Return each category's mean precision at RECALLS."""
    curves = [trial.pool.curves(single) for trial in trials]
    return {
        name: np.mean([np.interp(RECALLS, c[name].recall, c[name].precision) for c in curves], 0)
        for name in CATEGORIES
    }


def _stage_times(results: Results) -> dict[str, dict[str, float]]:
    names = [f"ERF {count}" for count in TREE_COUNTS]
    trials = dict(zip(names, results.figure_3[0.05], strict=True))
    trials["HKM"] = results.table_1["Odd/even", "HKM"][0]
    frames = real_frames(TEST, (640, 480))
    return {name: interleaved(stages(trial.pipeline), frames) for name, trial in trials.items()}
