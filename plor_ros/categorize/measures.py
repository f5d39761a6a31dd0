"""The paper's measures: confusion matrix, overall error rate and mean rank."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Measures(NamedTuple):
    classes: Sequence[str]  # the truth's
    answers: Sequence[str]  # the same, then any others
    confusion: np.ndarray  # (classes, answers) counts of images
    rank_sums: np.ndarray  # (classes,)

    @property
    def images(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    @property
    def error_rate(self) -> float:
        return float((self.images.sum() - self.confusion.trace()) / self.images.sum())

    @property
    def mean_rank(self) -> float:
        return float(self.rank_sums.sum() / self.images.sum())

    def by_class(self) -> dict[str, dict[str, float]]:
        columns = self.classes, self.images, self.confusion.diagonal(), self.rank_sums
        return {
            name: {
                "images": int(images),
                "error_rate": float((images - hits) / images),
                "mean_rank": float(rank_sum / images),
            }
            for name, images, hits, rank_sum in zip(*columns, strict=True)
        }

    def as_json(self) -> dict[str, Any]:
        return {
            "images": int(self.images.sum()),
            "error_rate": self.error_rate,
            "mean_rank": self.mean_rank,
            "classes": self.by_class(),
            "confusion": self.confusion.tolist(),
            "confusion_columns": list(self.answers),
        }


def ranks(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the place of each true class among its image's scores, from 1. It loses ties."""
    return (scores >= scores[np.arange(len(labels)), labels, None]).sum(axis=1)
