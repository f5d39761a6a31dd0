"""The taught table: forests that add to a model's final scores, and that no stage reads.

Teaching changes only their weights. Every stage and every word thus stays as it was, and the words
of a labelled cell can be looked up once and kept.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from plor_ros.errors import InputError
from plor_ros.vision.kernel import kernel
from plor_ros.vision.pipeline import checked_array
from plor_ros.vision.robot.cascade import Stage
from plor_ros.vision.robot.channels import CELL
from plor_ros.vision.robot.forest import Forest
from plor_ros.vision.robot.model import ABSENT, RobotModel
from plor_ros.vision.robot.pyramid import Pyramid
from plor_ros.vision.workers import Workers

# No class starts further behind the stages' winner, so a stroke can always overturn it. A class
# that the stages do not know starts exactly there.
FLOOR = 12.0


@dataclass(eq=False)
class Table:
    forests: list[Forest]  # one a grid, from coarse to fine
    bias: np.ndarray  # (class,) float32; ABSENT for a class with no examples

    @classmethod
    def from_file(
        cls, name: str, class_count: int, settings: Mapping[str, Any], arrays: Mapping[str, Any]
    ) -> "Table":
        stage_classes = stage_class_count(class_count, arrays)
        listed = settings.get(name)
        if not isinstance(listed, list) or not listed:
            raise InputError(f"the {name} table has no forests")
        forests = [
            Forest.from_file(f"{name}{number}", each, arrays, stage_classes)
            for number, each in enumerate(listed)
        ]
        strides = [forest.stride for forest in forests]
        if strides[-1] != CELL or any(a != 2 * b for a, b in pairwise(strides)):
            raise InputError(f"the {name} table must halve its grid to {CELL} px, not go {strides}")
        if any(forest.classes != class_count for forest in forests):
            raise InputError(f"the {name} table needs weights for {class_count} classes")
        bias = checked_array(arrays, f"{name}/bias", np.float32, (class_count,))
        if np.abs(bias).max() > -ABSENT:
            raise InputError(f"a bias of the {name} table is out of range")
        return cls(forests, bias)

    def to_file(self, name: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        listed, arrays = [], {f"{name}/bias": self.bias}
        for number, forest in enumerate(self.forests):
            forest_settings, forest_arrays = forest.to_file(f"{name}{number}")
            listed.append(forest_settings)
            arrays.update(forest_arrays)
        return {name: listed}, arrays


def stage_class_count(class_count: int, arrays: Mapping[str, np.ndarray]) -> int:
    """Return how many of a taught model's classes its stages know. The rest came later."""
    known = len(checked_array(arrays, "prior", np.float32, (None,)))
    if not 1 <= known <= class_count:
        raise InputError(f"the stages have {known} classes, and the model {class_count}")
    return known


def known_classes(stages: RobotModel) -> int:
    """A model that was taught from nothing has only a blank stage, whose scores say nothing."""
    return len(stages.prior) if any(stage.votes.unit for stage in stages.stages) else 0


@kernel
def with_stage_scores(taught: np.ndarray, stage_scores: np.ndarray, known: int) -> np.ndarray:
    """Return the sum of two (class, cell) arrays, with the stages' scores raised to their floor."""
    classes, count = taught.shape
    floor = stage_scores[0].copy()
    for class_id in range(1, len(stage_scores)):
        for cell in range(count):
            floor[cell] = max(floor[cell], stage_scores[class_id, cell])
    floor -= np.float32(FLOOR)
    scores = np.empty_like(taught)
    for class_id in range(classes):
        start = stage_scores[class_id] if class_id < known else floor
        for cell in range(count):
            scores[class_id, cell] = max(start[cell], floor[cell]) + taught[class_id, cell]
    return scores


class TableAtWork:
    """A table's buffers. It reads the planes that a cascade's last run left in `pyramid`."""

    def __init__(self, table: Table, pyramid: Pyramid, workers: Workers) -> None:
        self._stages = [Stage(each, pyramid.levels[each.stride], workers) for each in table.forests]
        self._bias = table.bias[:, None, None]

    def run(self) -> np.ndarray:
        """Return the stack of bias and votes. It lasts until the next frame."""
        self._stages[0].scores[:] = self._bias
        self._stages[0].vote()
        for earlier, stage in pairwise(self._stages):
            stage.start_from(earlier)
            stage.vote()
        return self._stages[-1].scores

    def added_to(self, stage_scores: np.ndarray, known: int) -> np.ndarray:
        """Return a new stack, of all classes."""
        taught = self.run()
        table, stages = (stack.reshape(len(stack), -1) for stack in (taught, stage_scores))
        return with_stage_scores(table, stages, known).reshape(taught.shape)
