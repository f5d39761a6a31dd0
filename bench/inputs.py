"""What sections measure with: data sets, real frames, trained models and the CNN peer."""

import hashlib
import os
import runpy
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from plor_ros.io.examples import LabelledSet
from plor_ros.io.images import read_image
from plor_ros.io.labelled import open_labelled
from plor_ros.io.listing import list_files
from plor_ros.io.model_file import save_model
from plor_ros.learning.training import TrainingOptions, train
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


def trained_model(preset: str, name: str) -> Path:
    """Return `model_path`, after training the model if it is not there."""
    path = model_path(preset, name)
    if not path.exists():
        save_model(train(labelled(name), TrainingOptions(preset, threads=available_cores())), path)
    return path


def _under(variable: str, name: str, meaning: str) -> Path:
    if not os.environ.get(variable):
        raise Unavailable(f"set {variable} to {meaning}")
    path = Path(os.environ[variable], name)
    if not path.exists():
        raise Unavailable(f"{variable} has no {name}")
    return path
