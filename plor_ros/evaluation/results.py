"""What an evaluation found, for the terminal, JSON and the report alike."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from plor_ros.evaluation.curves import Curve
from plor_ros.evaluation.metrics import Metrics
from plor_ros.evaluation.tables import Table, percent
from plor_ros.io.class_files import BACKGROUND
from plor_ros.io.classes import Color
from plor_ros.io.sources import counted

_LISTED_DISAGREEMENTS = 10


class Sample(NamedTuple):
    """A frame for the report, reduced in size."""

    name: str
    badness: float  # the share of its pixels that earned it a place
    image: np.ndarray
    truth: np.ndarray | None
    labels: list[np.ndarray]  # by model


@dataclass(frozen=True)
class ModelResult:
    name: str
    classes: tuple[str, ...]
    colors: tuple[Color, ...]
    milliseconds: np.ndarray  # of one thread, for each frame
    unknown_share: float
    flicker: float | None  # with no truth: the share of pixels that change from frame to frame
    metrics: Metrics | None
    single: dict[str, Curve]
    multi: dict[str, Curve]

    def as_json(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"model": self.name, "frames": len(self.milliseconds)}
        if self.metrics:
            figures |= self.metrics.as_json()
            for key, curves in (("eer_single", self.single), ("eer_multi", self.multi)):
                figures[key] = _mean_equal_error(curves)
                for name, entry in figures["classes"].items():
                    entry[key] = _equal_error(curves, name)
        else:
            figures["flicker"] = self.flicker
        return figures | {
            "unknown_share": self.unknown_share,
            "latency_ms": latency_json(self.milliseconds),
        }

    def headlines(self) -> dict[str, str]:
        if self.metrics:
            shares = {
                "mIoU": self.metrics.miou,
                "pixel accuracy": self.metrics.pixel_accuracy,
                "class accuracy": self.metrics.class_accuracy,
                "precision at equal error, Single": _mean_equal_error(self.single),
                "precision at equal error, Multi": _mean_equal_error(self.multi),
            }
        else:
            shares = {"flicker": self.flicker}
        latency = latency_json(self.milliseconds)
        return {f"{name} (%)": percent(share) for name, share in shares.items()} | {
            "unknown (%)": percent(self.unknown_share),
            "median time per frame (ms)": f"{latency['median']:.1f}",
            "99th percentile (ms)": f"{latency['p99']:.1f}",
        }

    def class_table(self) -> Table:
        assert self.metrics is not None
        metrics = self.metrics
        columns = (
            metrics.pixels / metrics.pixels.sum(),
            metrics.iou,
            metrics.precision,
            metrics.recall,
        )
        rows = []
        for name, *shares in zip(metrics.classes, *columns, strict=True):
            shares += [_equal_error(self.single, name), _equal_error(self.multi, name)]
            rows.append([name, *map(percent, shares)])
        header = ["class (%)", "pixels", "IoU", "precision", "recall", "EER Single", "EER Multi"]
        return Table(header, rows)


@dataclass(frozen=True)
class Evaluation:
    data: str
    frames: int
    seconds: float
    results: list[ModelResult]  # one, or two that are compared
    disagreement: (
        list[tuple[str, str, float]] | None
    )  # each model's name, and a share of all pixels
    worst: list[Sample]
    unpaired: tuple[int, int] | None  # images, labels
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        figures = self.results[0].as_json()
        if self.disagreement is not None:
            figures["compared"] = self.results[1].as_json()
            figures["disagreement"] = sum(share for _, _, share in self.disagreement)
        if self.unpaired:
            figures["unpaired"] = dict(zip(("images", "labels"), self.unpaired, strict=True))
        return figures | {
            "worst_frames": [sample.name for sample in self.worst],
            "frames_per_second": self.frames / self.seconds,
            "notes": self.notes,
        }

    def summary_table(self) -> Table:
        columns = [result.headlines() for result in self.results]
        rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
        return Table(
            [counted(self.frames, "frame"), *(result.name for result in self.results)], rows
        )

    def iou_table(self) -> Table:
        """Set two models side by side."""
        first, second = (result.metrics for result in self.results)
        assert first is not None and second is not None
        rows = [
            [name, percent(ours), percent(theirs), percent(theirs - ours, "+.1f")]
            for name, ours, theirs in zip(first.classes, first.iou, second.iou, strict=True)
        ]
        return Table(["IoU (%)", *(result.name for result in self.results), "change"], rows)

    def disagreement_table(self) -> Table:
        pairs = self.disagreement or []
        rows = [[f"{a} / {b}", percent(share)] for a, b, share in pairs[:_LISTED_DISAGREEMENTS]]
        total = ["all", percent(sum(share for _, _, share in pairs))]
        return Table(["where the models disagree (first / second)", "pixels (%)"], [total, *rows])


def latency_json(milliseconds: np.ndarray) -> dict[str, float]:
    median, high, highest = np.percentile(milliseconds, [50, 99, 100]).tolist()
    return {"median": median, "p99": high, "max": highest}


def _equal_error(curves: dict[str, Curve], name: str) -> float | None:
    return curves[name].equal_error_precision if name in curves else None


def _mean_equal_error(curves: dict[str, Curve]) -> float | None:
    """Average over the classes but the background, as the paper does."""
    figures = [
        curve.equal_error_precision for name, curve in curves.items() if name.lower() != BACKGROUND
    ]
    return float(np.mean(figures)) if figures else None
