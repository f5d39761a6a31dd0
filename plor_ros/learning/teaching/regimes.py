"""How hard each kind of base is taught, and how firmly it is held to what it knew."""

from typing import NamedTuple


class Regime(NamedTuple):
    views: int  # of each frame
    steps: int  # of a refit
    rate: float  # for a class that the base knows
    new_rate: float  # for any other
    kept: float  # the share of a row's words that a step uses
    # Shares of the steps. Those with no rows are left out.
    new: float  # on labels of classes that the base does not know
    labelled: float = 0  # on the other labels
    against_new: float = 0  # more on those, which show best where a new class ends
    unlabelled: float = 0
    memory: float = 0
    reach: float = 25  # the geodesic distance to which a label spreads
    settling: int = 0  # steps after the newest label had to be insisted on


FROM_NOTHING = Regime(8, 30_000, 0.012, 0.012, 0.3, new=1)
REBUILT = Regime(
    8, 20_000, 0.008, 0.012, 0.35, new=0.2, labelled=0.5, against_new=0.1, unlabelled=0.2
)
PAPER = Regime(
    4, 20_000, 0.008, 0.005, 0.5, 0.5, labelled=0.03, against_new=0.25, unlabelled=0.2, memory=0.6
)
CORRECTING = Regime(
    views=12,
    steps=20_000,
    rate=0.003,
    new_rate=0.007,
    kept=0.2,
    new=0.19,
    labelled=0.03,
    against_new=0.12,
    unlabelled=0.2,
    memory=0.8,
    reach=14,
    settling=10_000,
)
