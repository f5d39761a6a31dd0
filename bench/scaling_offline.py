"""Time and memory of the commands that read labelled data, by frame size and class count."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from bench.figures import figure
from bench.inputs import labelled
from bench.timing import Cost, plor_command
from plor_ros.evaluation.tables import Table
from plor_ros.io.examples import Example
from plor_ros.io.images import encode_jpeg, encode_png
from plor_ros.limits import UNKNOWN

# In each list, the third is ten times the first, and the fourth ten times the second.
SIZES = [(160, 120), (1214, 683), (506, 380), (3840, 2160)]
CLASS_COUNTS = [2, 10, 20, 100]
_FRAMES, _PICTURES = 10, 200


def run() -> None:
    examples = list(labelled("camvid/val"))[::10][:_FRAMES]
    costs(examples, SIZES[0], 2)  # compiles
    sweeps = {
        "pixels": {"{}x{}".format(*size): costs(examples, size, 10) for size in SIZES},
        "classes": {f"{n} classes": costs(examples, (640, 480), n) for n in CLASS_COUNTS},
    }
    for what, cases in sweeps.items():
        commands = list(next(iter(cases.values())))
        rows = [
            [name, *("{:.1f} s, {:.0f} MB".format(*case[name]) for case in cases.values())]
            for name in commands
        ]
        print(Table(["plor", *cases], rows))
        values = np.array([list(case.values()) for case in cases.values()])
        growth = (values[2:] / values[:2]).max()
        figure(f"the most that any figure grows, at 10 times the {what}", growth, "x", at_most=11)


def costs(examples: list[Example], size: tuple[int, int], classes: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as name:
        data, places, model, namer, bag, out = (
            Path(name, part) for part in ("data", "places", "a.plor", "b.plor", "bag", "out")
        )
        _write_labelled(data, examples, size, classes)
        _write_places(places, sorted((data / "images").iterdir()), classes)
        commands = {
            "train": [data, "-o", model],
            "evaluate": [model, data, "-o", out / "report"],
            "pack": [data, "-o", bag],
            "extract": [bag, "-o", out / "frames", "--count", _FRAMES // 2],
            "categorize train": [places, "-o", namer],
            "categorize evaluate": [namer, places, "-o", out / "places"],
        }
        return {name: plor_command(*name.split(), *rest) for name, rest in commands.items()}


def _write_labelled(
    folder: Path, examples: list[Example], size: tuple[int, int], classes: int
) -> None:
    """More classes than the data has are made by cutting its own into ten upright bands."""
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    (folder / "classes.txt").write_text("".join(f"class{n}\n" for n in range(classes)))
    for number, (_, image, mask) in enumerate(examples):
        bands = np.arange(mask.shape[1]) * 10 // mask.shape[1]
        ids = np.where(mask == UNKNOWN, UNKNOWN, (mask + 10 * bands) % classes).astype(np.uint8)
        ids = cv2.resize(ids, size, interpolation=cv2.INTER_NEAREST)
        (folder / f"images/{number}.jpg").write_bytes(encode_jpeg(cv2.resize(image, size)))
        (folder / f"masks/{number}.png").write_bytes(encode_png(ids))


def _write_places(folder: Path, images: list[Path], classes: int) -> None:
    for number in range(_PICTURES):
        path = folder / f"class{number % classes}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(images[(number + number // classes % 2) % len(images)])
