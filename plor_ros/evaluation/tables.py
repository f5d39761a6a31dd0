"""Tables of figures, which the terminal and the report both show."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Table(NamedTuple):
    """The first column names each row, and the others hold figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for name, *cells in lines
        )


def percent(share: float | None, style: str = ".1f") -> str:
    return "-" if share is None or math.isnan(share) else format(100 * share, style)


def row_shares(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=1, keepdims=True).clip(1)


def confusion_table(classes: Sequence[str], answers: Sequence[str], counts: np.ndarray) -> Table:
    """Give each true class's answers in per cent. Numbered columns keep it narrow."""
    numbers = [str(index) for index in range(len(classes))]
    rows = [
        [f"{number} {name}", *(percent(share, ".0f") if share else "." for share in shares)]
        for number, name, shares in zip(numbers, classes, row_shares(counts), strict=True)
    ]
    return Table(["truth \\ answer (%)", *numbers, *answers[len(classes) :]], rows)
