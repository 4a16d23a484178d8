"""Log weights that count point masses.

A point mass on the reals is the limit of an ever narrower density, so a run that hits more of them
outweighs every run that hits fewer (Wu et al., "Discrete-Continuous Mixtures in Probabilistic
Programming", 2018). A log weight is a plain float until it has a hit. `Weight` adds, subtracts and
compares with floats, so most code need not tell the two apart.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import total_ordering

import numpy as np
from numpy.typing import NDArray


@total_ordering
class Weight:
    __slots__ = ("hits", "log")

    def __init__(self, hits: int, log: float) -> None:
        self.hits = hits
        self.log = log

    def __add__(self, other: LogWeight) -> LogWeight:
        hits, log = parts(other)
        return weight(self.hits + hits, self.log + log)

    __radd__ = __add__

    def __neg__(self) -> Weight:
        return Weight(-self.hits, -self.log)

    def __sub__(self, other: LogWeight) -> LogWeight:
        return self + -other

    def __rsub__(self, other: LogWeight) -> LogWeight:
        return -self + other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weight) and parts(self) == parts(other)

    def __hash__(self) -> int:
        return hash(parts(self))

    def __lt__(self, other: LogWeight) -> bool:
        difference = self - other
        return difference.hits < 0 if isinstance(difference, Weight) else difference < 0

    def __float__(self) -> float:
        return self.log

    def __repr__(self) -> str:
        return f"Weight({self.hits}, {self.log})"


LogWeight = float | Weight


def weight(hits: int, log: float) -> LogWeight:
    return Weight(hits, log) if hits and math.isfinite(log) else log


def parts(log_weight: LogWeight) -> tuple[int, float]:
    """The point masses hit, and the log of the rest."""
    return (log_weight.hits, log_weight.log) if isinstance(log_weight, Weight) else (0, log_weight)


def dominant(log_weights: Sequence[LogWeight]) -> tuple[int, NDArray[np.float64]]:
    """The most hits among some weights, and their logs with -inf for those that have fewer."""
    logs = np.array(log_weights, dtype=np.float64)
    if Weight not in set(map(type, log_weights)):
        return 0, logs
    hits = np.array([parts(each)[0] for each in log_weights])
    most = int(hits.max())
    return most, np.where(hits == most, logs, -np.inf)
