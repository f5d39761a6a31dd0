"""Learn what is usual for each class, and how overconfident a model is on unseen frames."""

import cv2
import numpy as np

from plor_ros.learning.robot.frames import TrainingFrames
from plor_ros.learning.robot.views import View, Views
from plor_ros.limits import UNKNOWN
from plor_ros.vision.robot.calibration import MAX_TEMPERATURE, Calibration
from plor_ros.vision.robot.channels import CELL
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.model import ABSENT, RobotModel
from plor_ros.vision.robot.scale import resized
from plor_ros.vision.robot.trees import LEAVES, MAX_WEIGHT, Votes, packed_table, words_at
from plor_ros.vision.workers import Workers

SURPRISE_TREES = 48
SURPRISE_VIEWS = 256
CELLS_PER_VIEW = 384
USUAL_DEVIATIONS = 0.75
COOLING_PER_DEVIATION = 0.75
_UNIT = 1 / 6  # of a nat

HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 64
_CELLS_TO_JUDGE = 2048  # a frame
RARE_CLASS_BOOSTS = np.linspace(-0.3, 0.3, 7)  # the bias is -boost x the prior
DEFAULT_BOOST = (
    0.45  # where no frame can be spared: the fewer there are, the more rare classes lose
)
IOU_TOLERANCE = 0.005


def measure_surprise(first_stage: Forest, views: Views) -> Calibration:
    """Count each class's words in some trees of the first stage, which sees only nearby cells."""
    count = min(SURPRISE_TREES, len(first_stage))
    forest = first_stage.subset(np.arange(count))
    words, labels = _sample_words(forest, views)
    counts = np.empty((count, LEAVES, forest.classes))
    for tree, tree_words in enumerate(words):
        pairs = tree_words.astype(int) * forest.classes + labels
        counts[tree].flat = np.bincount(pairs, minlength=counts[tree].size)
    shares = (counts + 0.25) / (counts + 0.25).sum(axis=1, keepdims=True)
    weights = np.rint(-np.log(shares * LEAVES) / _UNIT).clip(-MAX_WEIGHT, MAX_WEIGHT)
    forest.votes = Votes(packed_table(weights.astype(np.int8)), _UNIT)

    surprises = sum(weights[tree, words[tree], labels] for tree in range(count)) * _UNIT
    limits = np.zeros((forest.classes, 2), np.float32)
    for class_id in np.unique(labels):
        own = np.asarray(surprises)[labels == class_id]
        deviation = max(own.std(), 0.1 * count)
        usual = own.mean() + USUAL_DEVIATIONS * deviation
        limits[class_id] = usual, COOLING_PER_DEVIATION / deviation
    return Calibration(forest, limits, DEFAULT_BOOST * _rarity(views.prior))


def _sample_words(forest: Forest, views: Views) -> tuple[np.ndarray, np.ndarray]:
    """Return the (tree, cell) words and the classes of labelled cells, rare classes favoured."""
    count = min(SURPRISE_VIEWS, 8 * len(views.frames))
    found: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def sample_view(number: int, view: View) -> None:
        stage = view.cascade.stages[0]
        level = stage.level
        targets = view.targets[level.stride].reshape(forest.classes, -1)[:, level.cells]
        labels, purity = targets.argmax(axis=0), targets.max(axis=0)
        priority = view.rng.random(len(labels)) * purity / np.bincount(labels)[labels] ** 0.5
        chosen = np.sort(np.argsort(-priority)[: min(CELLS_PER_VIEW, np.count_nonzero(priority))])
        words = words_at(level.planes, stage.questions, level.pitch, level.cells[chosen])
        found[number] = words, labels[chosen]

    views.show_to([forest])
    views.visit(count, sample_view)
    words, labels = zip(*(found[number] for number in range(count)), strict=True)
    return np.concatenate(words, axis=1), np.concatenate(labels)


def frames_to_hold_out(labelled: np.ndarray) -> list[int]:
    """Choose from (frame, class) label amounts, leaving each class most of its labels.

    Neighbouring frames of a recording look alike, so they are held out in runs.
    """
    wanted = min(int(HELD_OUT_SHARE * len(labelled)), MAX_HELD_OUT)
    run = max(wanted // 8, 1)
    runs = wanted // run
    spare = labelled.sum(axis=0) * 0.4
    chosen = []
    for number in range(runs * run):
        frame = int((number // run + 0.5) / runs * len(labelled)) + number % run
        if (labelled[frame] <= spare).all():
            spare = spare - labelled[frame]
            chosen.append(frame)
    return chosen


def held_out_scores(
    model: RobotModel, frames: TrainingFrames, held_out: list[int], workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (class, cell) scores and the true classes of some labelled cells."""
    cascade = model.cascade(model.size, workers)
    grid = model.size[0] // CELL, model.size[1] // CELL
    scores, classes = [], []
    for number in held_out:
        image, mask = frames[number]
        truth = cv2.resize(mask, grid, interpolation=cv2.INTER_NEAREST_EXACT)
        rows, columns = np.nonzero(truth != UNKNOWN)
        some = slice(None, None, len(rows) // _CELLS_TO_JUDGE | 1)
        scores.append(cascade.run(resized(image, model.size)).scores[:, rows[some], columns[some]])
        classes.append(truth[rows[some], columns[some]])
    return np.concatenate(scores, axis=1), np.concatenate(classes)


def _rarity(prior: np.ndarray) -> np.ndarray:
    return np.where(prior > ABSENT, -prior, np.float32(0))


def fit_bias(prior: np.ndarray, scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Favour rare classes as far as mean IoU allows, as they lose most in a new place."""
    classes = len(prior)
    rarity = _rarity(prior)
    sizes = np.bincount(truth, minlength=classes)
    qualities = []
    for boost in RARE_CLASS_BOOSTS:
        answers = (scores + np.float32(boost) * rarity[:, None]).argmax(axis=0)
        hits = np.bincount(truth[answers == truth], minlength=classes)
        unions = sizes + np.bincount(answers, minlength=classes) - hits
        qualities.append(np.mean(hits[sizes > 0] / unions[sizes > 0]))
    good = np.array(qualities) >= max(qualities) - IOU_TOLERANCE
    return (RARE_CLASS_BOOSTS[good].max() * rarity).astype(np.float32)


def fit_temperature(scores: np.ndarray, truth: np.ndarray) -> float:
    """Return the least temperature at which confidence averages no more than is really right."""
    behind = scores - scores.max(axis=0)
    right = np.count_nonzero(scores.argmax(axis=0) == truth)
    for temperature in np.geomspace(1, MAX_TEMPERATURE, 43).tolist():
        if (1 / np.exp(behind / temperature).sum(axis=0)).sum() <= right:
            break
    return float(min(temperature, MAX_TEMPERATURE))
