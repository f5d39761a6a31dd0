"""Teaching by a simulated user on CamVid, without ROS. Accuracies are means over three seeds."""

import time
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from bench.figures import breakdown, figure
from bench.inputs import Frames, in_memory, trained_model
from bench.simulated_user import Canvas, User
from bench.timing import interleaved
from plor_ros.evaluation.metrics import Confusion, Metrics
from plor_ros.io.examples import Example
from plor_ros.io.model_file import Model, decode_model, encode_model
from plor_ros.learning.teaching.teacher import Teacher
from plor_ros.limits import UNKNOWN
from plor_ros.segmenter import Segmenter

SEEDS = (0, 1, 2)
HELD_OUT = ("car", "pavement", "tree")
MIN_NEW_SHARE = 0.02  # of a frame, that a new class covers where the user chooses to teach it
CAMERA = 640, 480


def run() -> None:
    from_nothing()
    correcting()
    new_classes()
    speed()


def from_nothing() -> None:
    frames, before, after, painted, seconds = camvid("train"), [], [], [], []
    for seed in SEEDS:
        user = User(None, frames.classes, seed)
        for example in spaced(frames.examples, 20, seed):
            user.teach(example)
        before.append(measured(user.model).miou)
        began = time.thread_time()
        user.rebuild()
        seconds.append(time.thread_time() - began)
        after.append(measured(user.model).miou)
        painted += [np.mean(canvas.mask != UNKNOWN) for canvas in user.canvases.values()]
    figure("from nothing, strokes on 20 frames", percent(before), "mIoU", at_least=38, aim=43)
    breakdown({"pixels painted": percent(painted)}, "%")
    figure("the same after a rebuild", percent(after), "mIoU", at_least=41, aim=47)
    breakdown({"CPU time of the rebuild": float(np.mean(seconds))}, "s")


def correcting() -> None:
    frames, lost, gained, at_once, at_the_end = camvid("val"), [], [], [], []
    for seed in SEEDS:
        user = User(trained(seed), frames.classes, seed)
        for example in frames.examples[:100]:
            user.correct(example)
        lost.append(trained_metrics(seed).miou - measured(user.model).miou)
        gained.append(measured(user.model, "val").miou - measured(trained(seed), "val").miou)
        at_once += [share >= 0.95 for share in user.followed]
        at_the_end.append(user.still_followed())
    figure("lost on test by 100 corrections on val", percent(lost), "points", at_most=0.5, aim=0)
    breakdown({"gained on val": percent(gained)}, "points")
    followed = {
        "strokes followed by the next model": percent(at_once),
        "painted pixels still followed at the end": percent(at_the_end),
    }
    breakdown(followed, "%")


def new_classes() -> None:
    lost, shares = [], {}
    for name in HELD_OUT:
        start = trained(0, without=name)
        frames = camvid("train").renamed((*start.classes, name))
        new_id = len(start.classes)
        showing = [each for each in frames if np.mean(each.mask == new_id) >= MIN_NEW_SHARE]
        # The others are judged on the same pixels before and after: those of their own classes.
        before, reached = measured(start).miou, []
        for seed in SEEDS:
            user = User(start, frames.classes, seed)
            for example in spaced(showing, 5, seed):
                user.teach(example)
            metrics = measured(user.model)
            reached.append(metrics.iou[metrics.classes.index(name)])
            lost.append(before - miou_without(metrics, name))
        class_id = camvid("test").classes.index(name)
        full = np.mean([trained_metrics(seed).iou[class_id] for seed in SEEDS])
        shares[name] = percent(reached) / full
    figure("a new class from 5 frames: lost on others", percent(lost), "points", at_most=1, aim=0.3)
    share = float(np.mean(list(shares.values())))
    figure("its IoU, as a share of full training's", share, "%", at_least=60, aim=85)
    breakdown(shares, "%")


def speed() -> None:
    """Time `show` and `refit` for a stroke, from the mask to the model file's bytes."""
    frames = camvid("train")
    examples = [
        Example(
            name,
            cv2.resize(image, CAMERA),
            cv2.resize(mask, CAMERA, interpolation=cv2.INTER_NEAREST),
        )
        for name, image, mask in frames.examples[:215]
    ]
    rng = np.random.default_rng(0)
    for title, start, held in (
        ("from nothing", None, 1),
        ("from nothing, 200 frames held", None, 200),
        ("trained model", trained(0), 1),
        ("trained model, 200 frames held", trained(0), 200),
    ):
        teacher = Teacher(start)
        teacher.warm_up()
        for example in examples[:held]:
            canvas = Canvas(example, rng)
            canvas.first_strokes(range(len(frames.classes)))
            teacher.show(canvas.name, canvas.image, canvas.mask)
        model = teacher.refit(frames.classes)
        seconds = []
        for canvas in (Canvas(example, rng) for example in examples[-15:]):
            for _ in range(2):
                labels = Segmenter(model).segment(canvas.image).labels
                (stroke,) = canvas.corrections(labels, 1)
                began = time.perf_counter()
                teacher.show(canvas.name, canvas.image, canvas.mask, stroke)
                model = teacher.refit(frames.classes)
                encode_model(model, compression=0)
                seconds.append(time.perf_counter() - began)
        first, further = np.median(np.reshape(seconds, (-1, 2)), axis=0) * 1000
        figure(f"stroke to model, {title}", first, "ms")
        breakdown({"a further stroke on the frame": further})

    contenders = {"untaught": Segmenter(trained(0)).segment, "taught": Segmenter(model).segment}
    times = interleaved(contenders, [example.image for example in frames.examples[::20]])
    figure(
        "a taught model's frame, against an untaught one's",
        times["taught"] / times["untaught"],
        "x",
    )
    figure(
        "a trained model's file, with its memory",
        len(encode_model(trained(0))) / 1e6,
        "MB",
        at_most=6,
        aim=2,
    )


@cache
def camvid(split: str) -> Frames:
    return in_memory(f"camvid/{split}")


def trained(seed: int, without: str | None = None) -> Model:
    """Return a default model of camvid/train, perhaps one that has never heard of a class."""
    path = trained_model("robot", "camvid/train", seed, without=[without] if without else [])
    return decode_model(path.read_bytes())


@cache
def trained_metrics(seed: int) -> Metrics:
    return measured(trained(seed))


def measured(model: Model | None, split: str = "test") -> Metrics:
    """Score a model on the pixels of the classes that it names."""
    assert model is not None
    frames, segmenter = camvid(split), Segmenter(model)
    frames = frames.renamed([name for name in frames.classes if name in model.classes])
    confusion = Confusion(frames.classes, model.classes)
    for _, image, mask in frames:
        confusion.add(mask, segmenter.segment(image).labels)
    return confusion.metrics()


def miou_without(metrics: Metrics, name: str) -> float:
    """Leave out one class's pixels. Where it is wrongly given to others, they still lose."""
    others = np.flatnonzero(np.array(metrics.classes) != name)
    counts = metrics.confusion[others]
    hits = counts[range(len(others)), others]
    return float(np.mean(hits / (counts.sum(axis=1) + counts.sum(axis=0)[others] - hits)))


def spaced(examples: list[Example], count: int, seed: int) -> list[Example]:
    """Return evenly spaced frames, and other ones for each seed."""
    places = (np.arange(count) + (seed + 0.5) / len(SEEDS)) / count
    return [examples[int(place * len(examples))] for place in places]


def percent(fractions: Sequence[float]) -> float:
    return 100 * float(np.mean(fractions))
