"""Train the `robot` preset: grow each stage in turn, then refit all their weights together."""

from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from plor_ros.errors import InputError
from plor_ros.io.examples import LabelledSet
from plor_ros.learning.robot.calibrate import (
    fit_bias,
    fit_temperature,
    frames_to_hold_out,
    held_out_scores,
    measure_surprise,
)
from plor_ros.learning.robot.frames import TrainingFrames
from plor_ros.learning.robot.grow import grow_stage
from plor_ros.learning.robot.refit import refit
from plor_ros.learning.robot.views import Views
from plor_ros.learning.teaching.robot_table import with_memory
from plor_ros.learning.training import Progress, TrainingOptions
from plor_ros.vision.robot.blindness import detail_to_ask_for
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.model import RobotModel
from plor_ros.vision.robot.trees import BATCH
from plor_ros.vision.workers import Workers


class Plan(NamedTuple):
    stride: int
    trees: int
    reach: int  # how many cells away a test may look
    share: float  # of cells, the most doubtful first


# The first stage judges texture up close, which the coarse ones then read as context.
PLANS = [
    Plan(stride=8, trees=128, reach=3, share=1.0),
    Plan(stride=16, trees=224, reach=12, share=1.0),
    Plan(stride=16, trees=160, reach=12, share=1.0),
    Plan(stride=8, trees=128, reach=12, share=0.6),
    Plan(stride=8, trees=128, reach=8, share=0.45),
    Plan(stride=4, trees=128, reach=10, share=0.35),
    Plan(stride=4, trees=128, reach=8, share=0.2),
]
MIN_TREES, MAX_TREES = 64, 4096
UNIT = 1 / 64
REFIT_STEPS = 1400
STEPS_PER_FRAME = 80
HELD_OUT_FOR = 0.4  # of the refit. Then those frames calibrate the model, and join the rest


def train(
    data: LabelledSet, options: TrainingOptions, progress: Progress
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if options.min_split_score is not None or options.max_split_trials is not None:
        raise InputError("S_min and T_max are settings of the paper preset, not of robot")
    planned = sum(plan.trees for plan in PLANS)
    trees = planned if options.trees is None else options.trees
    if not MIN_TREES <= trees <= MAX_TREES:
        raise InputError(f"the robot preset takes {MIN_TREES} to {MAX_TREES} trees, not {trees}")
    workers = Workers(options.threads)
    with closing(TrainingFrames(data, progress)) as frames:
        views = Views(frames, np.random.default_rng(options.seed), workers)
        model = RobotModel(frames.size, views.prior, [], detail_to_ask_for(frames.details))
        everything = range(len(frames))
        held_out = frames_to_hold_out(frames.labelled)
        views.draw_from(sorted(set(everything) - set(held_out)))
        model.stages = _grow(views, trees / planned, progress)
        model.calibration = calibration = measure_surprise(model.stages[0], views)

        steps = min(REFIT_STEPS, int(STEPS_PER_FRAME * len(frames) * min(trees / planned, 1)) + 20)
        for step in refit(model.stages, steps, views):
            progress("refitting", step, steps)
            if held_out and step == int(HELD_OUT_FOR * steps):
                calibration.bias[:] = 0
                scores, truth = held_out_scores(model, frames, held_out, workers)
                calibration.bias = fit_bias(model.prior, scores, truth)
                calibration.temperature = fit_temperature(scores + calibration.bias[:, None], truth)
                views.draw_from([*everything, *held_out])
        return with_memory(model, frames, views.rng)


def _grow(views: Views, scale: float, progress: Progress) -> list[Forest]:
    counts = [max(round(plan.trees * scale / BATCH), 1) * BATCH for plan in PLANS]
    stages: list[Forest] = []
    for plan, count in zip(PLANS, counts, strict=True):
        forest = Forest.empty(plan.stride, count, len(views.prior), UNIT, plan.share)
        for done in grow_stage(stages, forest, plan.reach, views):
            progress("growing trees", sum(map(len, stages)) + done, sum(counts))
        stages.append(forest)
    return stages
