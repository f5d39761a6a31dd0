"""Train a segmentation model with any preset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from plor_ros.errors import InputError

if TYPE_CHECKING:
    from plor_ros.io.examples import LabelledSet
    from plor_ros.io.model_file import Model
    from plor_ros.io.sources import LabelledSource

Progress = Callable[[str, int, int], None]  # phase, steps done, steps in the phase

# Each has `train(data, options, progress) -> (settings, arrays)`. They load on use, so that the
# command line can list presets without numba.
PRESETS = {
    "robot": "plor_ros.learning.robot.train",
    "paper": "plor_ros.learning.paper.train",
    "paper-hkm": "plor_ros.learning.paper.train",
}
DEFAULT_PRESET = "robot"


@dataclass(frozen=True)
class TrainingOptions:
    preset: str = DEFAULT_PRESET
    seed: int = 0
    threads: int = 1  # changes the time, never the model
    trees: int | None = None  # None: the preset's own number
    min_split_score: float | None = None  # the paper's S_min
    max_split_trials: int | None = None  # the paper's T_max


def no_progress(phase: str, done: int, total: int) -> None:
    """Report nothing."""


def train(
    data: "LabelledSet", options: TrainingOptions, progress: Progress = no_progress
) -> "Model":
    from plor_ros.io.classes import check_class_names, default_colors
    from plor_ros.io.model_file import SEGMENTATION, Model

    if options.preset not in PRESETS:
        raise InputError(f"no preset is called {options.preset!r}: use {', '.join(PRESETS)}")
    if options.seed < 0:
        raise InputError(f"the seed must not be negative, as {options.seed} is")
    check_class_names(data.classes)
    settings, arrays = import_module(PRESETS[options.preset]).train(data, options, progress)
    colors = default_colors(len(data.classes))
    settings = {**settings, "seed": options.seed}
    return Model(SEGMENTATION, options.preset, data.classes, colors, settings, arrays)


def check_two_classes(data: "LabelledSet", pixel_counts: Sequence[int]) -> None:
    """Refuse a set in which fewer than two classes have a labelled pixel."""
    labelled = [name for name, count in zip(data.classes, pixel_counts, strict=True) if count]
    if len(labelled) >= 2:
        return
    found = f"only {labelled[0]!r} is labelled" if labelled else "no pixel is labelled"
    advice = ""
    if labelled == list(data.classes[:1]):
        advice = (
            ". With a classes.txt, 255 means unlabelled: if these are binary masks of 0 and 255, "
            "remove classes.txt"
        )
    raise InputError(f"{data.name}: {found}, and two classes are needed{advice}")


def check_not_binary(data: "LabelledSource", pixel_counts: Sequence[int]) -> None:
    """Refuse a set that labels only class 0, which is how binary masks read with a classes.txt."""
    if data.may_be_binary and not any(pixel_counts[1:]):
        check_two_classes(data, pixel_counts)
