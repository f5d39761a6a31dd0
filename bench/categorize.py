"""Whole-image categorization beside OpenCV's SIFT, and the cost of boxes."""

import time
from collections.abc import Callable

import cv2
import numpy as np

from bench.figures import breakdown, figure
from bench.inputs import data_path, real_frames, trained_model
from bench.timing import interleaved
from plor_ros import Categorizer, Segmenter
from plor_ros.categorize.classifiers import Classifier
from plor_ros.categorize.fitting import fit_each
from plor_ros.categorize.keypoint_training import cluster
from plor_ros.categorize.keypoints import KeypointWords
from plor_ros.categorize.options import DEFAULT_WORDS, DENSE, HARRIS_AFFINE, CategorizeOptions
from plor_ros.categorize.training import train_categorizer
from plor_ros.evaluation.categories import class_table, score_categorizer
from plor_ros.io.class_folders import ClassFolders
from plor_ros.io.images import read_image

TARGETS = {DENSE: (99, 100), HARRIS_AFFINE: (90, 96)}  # per cent: required, aim


def run() -> None:
    train, test = (ClassFolders(data_path(f"caltech4/{split}")) for split in ("train", "test"))
    dense, harris = (accuracy(features, train, test) for features in TARGETS)
    disguises(dense, test)
    speed(dense, harris, opencv_peer(train))
    boxes(Segmenter.load(trained_model("robot", "camvid/train")))


def accuracy(features: str, train: ClassFolders, test: ClassFolders) -> Categorizer:
    start = time.process_time()
    categorizer = Categorizer(train_categorizer(train, CategorizeOptions(features)).model)
    figure(f"{features}: training", time.process_time() - start, "core-s")
    measures, mean_probability, *_ = score_categorizer(categorizer, test)
    required, aim = TARGETS[features]
    right = 100 - 100 * measures.error_rate
    figure(f"{features}: caltech4 test accuracy", right, "%", at_least=required, aim=aim)
    figure(f"{features}: mean probability", 100 * mean_probability, "%")
    print(class_table(measures))
    return categorizer


def disguises(categorizer: Categorizer, test: ClassFolders) -> None:
    """Take away what size and borders say of a class, or make them mislead."""

    def middle(image: np.ndarray) -> np.ndarray:
        side = min(image.shape[:2]) * 4 // 5
        top, left = ((length - side) // 2 for length in image.shape[:2])
        return cv2.resize(image[top : top + side, left : left + side], (200, 200))

    def framed(image: np.ndarray) -> np.ndarray:
        return cv2.copyMakeBorder(image, 25, 25, 25, 25, cv2.BORDER_CONSTANT, value=(255,) * 3)

    changes: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "the middle square, at 200x200": middle,
        "stretched to 640x480": lambda image: cv2.resize(image, (640, 480)),
        "in a white frame": framed,
        "grey": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
    }
    images = list(map(read_image, test.files))
    for name, change in changes.items():
        labels = [categorizer.categorize(change(image)).label for image in images]
        figure(f"dense: {name}", 100 * np.equal(labels, test.labels).mean(), "%")


def opencv_peer(train: ClassFolders) -> Callable[[np.ndarray], int]:
    """Return OpenCV's SIFT, then our vocabulary and SVM. It is timed only, so few images do."""
    sift = cv2.SIFT.create()

    def describe(image: np.ndarray) -> np.ndarray:
        return sift.detectAndCompute(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), None)[1]

    found = [describe(read_image(path)) for path in train.files[::20]]
    centres = cluster(np.concatenate(found), DEFAULT_WORDS[HARRIS_AFFINE], seed=0)
    words = KeypointWords({}, {"centres": centres})
    counts, labels = np.array(list(map(words.count, found))), np.array(train.labels[::20])
    options = CategorizeOptions(HARRIS_AFFINE)
    (arrays,) = fit_each(options, counts, labels, [np.ones(len(labels), bool)])
    svm = Classifier(options.classifier, arrays, words.bins, len(train.classes))
    return lambda frame: int(svm.scores(words.count(describe(frame))[None]).argmax())


def speed(dense: Categorizer, harris: Categorizer, peer: Callable[[np.ndarray], int]) -> None:
    contenders = {DENSE: dense.categorize, HARRIS_AFFINE: harris.categorize, "OpenCV SIFT": peer}
    ms = interleaved(contenders, real_frames("graz02/test", (640, 480), 8), rounds=3)
    figure("640x480: dense is faster by", ms["OpenCV SIFT"] / ms[DENSE], "x", at_least=30, aim=60)
    slower = ms[HARRIS_AFFINE] / ms["OpenCV SIFT"]
    figure("640x480: harris-affine is slower by", slower, "x", at_most=3, aim=1)
    breakdown(ms)


def boxes(segmenter: Segmenter) -> None:
    frames = real_frames("camvid/test", (640, 480))
    results = list(map(segmenter.segment, frames))
    ms = interleaved(
        {
            "frame": lambda at: segmenter.segment(frames[at]),
            "boxes": lambda at: results[at].boxes(),
        },
        range(len(frames)),
    )
    added = 100 * ms["boxes"] / ms["frame"]
    figure("640x480: boxes for all classes add", added, "%", at_most=30, aim=10)
    breakdown(ms)
    figure("boxes in a frame", sum(len(result.boxes()) for result in results) / len(results))
