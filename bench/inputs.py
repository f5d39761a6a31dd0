"""What sections measure with: data sets, real frames, trained models and the CNN peer."""

import hashlib
import os
import runpy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from plor_ros.io.examples import Example, LabelledSet
from plor_ros.io.images import read_image
from plor_ros.io.labelled import open_labelled
from plor_ros.io.listing import list_files
from plor_ros.io.model_file import save_model
from plor_ros.learning.training import TrainingOptions, train
from plor_ros.limits import UNKNOWN
from plor_ros.vision.workers import available_cores

ROOT = Path(__file__).resolve().parent.parent
OUTPUT = ROOT / "build" / "bench"


class Unavailable(Exception):
    """A section cannot run here. The message says what it lacks."""


def data_path(name: str) -> Path:
    """Return a path under PLOR_DATA, such as "graz02/train"."""
    return _under("PLOR_DATA", name, "the folder of data sets")


def labelled(name: str) -> LabelledSet:
    return open_labelled(data_path(name))


def real_frames(name: str, size: tuple[int, int], count: int = 24) -> list[np.ndarray]:
    """Return BGR frames of this (width, height), from all through a labelled folder."""
    paths = list_files(data_path(name) / "images")
    picks = np.linspace(0, len(paths) - 1, count).astype(int)
    return [cv2.resize(read_image(paths[pick]), size) for pick in picks]


def cnn_peer(threads: int = 1) -> Callable[[np.ndarray], np.ndarray]:
    """Return the peer's function from a BGR frame to labels."""
    script = _under("PLOR_PEER", "cnn_peer.py", "the CNN peer's folder")
    return runpy.run_path(str(script))["CnnPeer"](threads).segment


def model_path(preset: str, name: str) -> Path:
    """Return where a default model of a data set is kept, until the code that made it changes."""
    digest = hashlib.sha256(str(data_path(name).resolve()).encode())
    for room in ("learning", "vision"):
        for source in sorted((ROOT / "plor_ros" / room).rglob("*.py")):
            digest.update(source.read_bytes())
    OUTPUT.mkdir(parents=True, exist_ok=True)
    return OUTPUT / f"{preset}-{name.replace('/', '-')}-{digest.hexdigest()[:12]}.plor"


@dataclass
class Frames:
    """A labelled set in memory."""

    classes: tuple[str, ...]
    examples: list[Example]
    name: str = "frames"

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)

    def renamed(self, classes: Sequence[str]) -> "Frames":
        """Number these classes in this order, and leave any other unlabelled."""
        ids = np.full(UNKNOWN + 1, UNKNOWN, np.uint8)
        ids[[self.classes.index(name) for name in classes]] = range(len(classes))
        return Frames(tuple(classes), [each._replace(mask=ids[each.mask]) for each in self])


def in_memory(name: str) -> Frames:
    data = labelled(name)
    return Frames(data.classes, list(data), name)


def trained_model(
    preset: str,
    name: str,
    seed: int = 0,
    trees: int | None = None,
    without: Sequence[str] = (),
    frames: int | None = None,
) -> Path:
    """Return the path of a model, after training it if it is not there.

    It has never heard of the classes `without`, and has seen only `frames` evenly spaced frames.
    """
    path = model_path(preset, name)
    variant = {"seed": seed, "trees": trees, "without": "-".join(without), "frames": frames}
    path = path.with_stem(path.stem + "".join(f"-{k}-{v}" for k, v in variant.items() if v))
    if not path.exists():
        data: LabelledSet = labelled(name)
        if without or frames:
            data = in_memory(name).renamed([each for each in data.classes if each not in without])
            step = len(data) / (frames or len(data))
            data.examples = [data.examples[int(at)] for at in np.arange(step / 2, len(data), step)]
        save_model(train(data, TrainingOptions(preset, seed, available_cores(), trees)), path)
    return path


def _under(variable: str, name: str, meaning: str) -> Path:
    if not os.environ.get(variable):
        raise Unavailable(f"set {variable} to {meaning}")
    path = Path(os.environ[variable], name)
    if not path.exists():
        raise Unavailable(f"{variable} has no {name}")
    return path
