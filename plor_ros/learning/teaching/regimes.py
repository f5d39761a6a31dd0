"""How hard each kind of base is taught, and how firmly it is held to what it knew."""

from typing import NamedTuple


class Regime(NamedTuple):
    views: int  # of each frame
    steps: int  # of a refit
    rate: float  # for a class that the base knows
    new_rate: float  # for any other
    kept: float  # the share of a row's words that a step uses
    # Shares of the steps. Those with no rows are left out.
    labelled: float  # of classes that the base knows
    new: float  # of other classes
    unlabelled: float
    memory: float
    settling: int = 0  # steps after the newest label had to be insisted on


FROM_NOTHING = Regime(8, 30_000, 0.012, 0.012, 0.3, labelled=0, new=1, unlabelled=0, memory=0)
REBUILT = Regime(8, 20_000, 0.008, 0.012, 0.35, labelled=0.5, new=0.2, unlabelled=0.2, memory=0)
PAPER = Regime(4, 20_000, 0.008, 0.005, 0.5, labelled=0.03, new=0.5, unlabelled=0.2, memory=0.6)
CORRECTING = Regime(
    views=8,
    steps=20_000,
    rate=0.003,
    new_rate=0.004,
    kept=0.35,
    labelled=0.03,
    new=0.2,
    unlabelled=0.2,
    memory=0.6,
    settling=10_000,
)
