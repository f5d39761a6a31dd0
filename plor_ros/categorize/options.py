"""The choices of `plor categorize train`."""

from collections.abc import Sequence
from dataclasses import dataclass

DENSE = "dense"
HARRIS_AFFINE = "harris-affine"
DEFAULT_WORDS = {DENSE: 8192, HARRIS_AFFINE: 1000}
MAX_WORDS = 65536

NAIVE_BAYES = "naive-bayes"
LINEAR = "linear"
DEGREES = {"quadratic": 2, "cubic": 3}
CLASSIFIERS = (NAIVE_BAYES, LINEAR, *DEGREES)

UNKNOWN_NAME = "unknown"


@dataclass(frozen=True)
class CategorizeOptions:
    features: str = DENSE
    words: Sequence[int] = ()  # vocabulary sizes to choose among. Empty: the features' default
    classifier: str = LINEAR
    folds: int = 10
    seed: int = 0
    threads: int = 1
