"""Log weights that count point masses, and arithmetic on many of them.

A point mass on the reals is the limit of an ever narrower density, so a run that hits more of them
outweighs every run that hits fewer (Wu et al., "Discrete-Continuous Mixtures in Probabilistic
Programming", 2018). A log weight is a plain float until it has a hit. `Weight` adds, subtracts and
compares with floats, so most code need not tell the two apart.

Among finished runs, only those with the most hits count. A run in progress may yet catch up, so
resampling gives each number of hits an equal share of the particles, and corrects their weights.
"""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import total_ordering
from itertools import accumulate, count, repeat
from math import exp, hypot, inf
from operator import add
from sys import float_info
from typing import Any

import numpy as np
from numpy.typing import NDArray

Logs = NDArray[np.float64]
Indices = NDArray[np.intp] | list[int]
CACHED_NUMBERS = 1 << 15
"""An array of more is worked on in parts, since fresh memory costs more than arithmetic does."""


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


def log_sum(logs: list[float]) -> float:
    """The log-sum-exp of a few numbers, without NumPy's overhead."""
    if len(logs) == 1:
        return logs[0]
    top = max(logs, default=-inf)
    return top + math.log(sum([exp(each - top) for each in logs])) if top > -inf else top


def log_total(logs: Logs, axis: Any = 0) -> Any:
    """As SciPy's `logsumexp`, which takes several times as long."""
    top = logs.max(axis, keepdims=True, initial=-float_info.max)
    return np.log(np.exp(logs - top).sum(axis)) + top.squeeze(axis)


def inner(first: NDArray[Any], second: NDArray[Any]) -> float:
    """The dot product of two vectors. BLAS would share a long one among threads, which then spin
    for a tenth of a second on cores that inference needs."""
    return float(first @ second if len(first) <= 8192 else np.einsum("i,i", first, second))


def effective_size(masses: NDArray[Any]) -> float:
    """Kish's effective sample size of some masses, which need not add up to one."""
    top = masses.max()
    scaled = masses if type(top) is np.float64 and 1e-100 < top < 1e100 else masses / top
    return float(scaled.sum() ** 2 / inner(scaled, scaled))


def systematic_resample(masses: NDArray[Any], size: int, offset: float) -> NDArray[np.intp]:
    """The owners of `size` evenly spaced points, given one uniform draw (Kitagawa, 1996)."""
    edges = np.cumsum(masses)
    points = (np.arange(size) + offset) * (edges[-1] / size)
    # Rounding must not carry the last point past the last index that has mass.
    return np.asarray(edges.searchsorted(points.clip(max=np.nextafter(edges[-1], 0)), "right"))


def resample_list(masses: Sequence[float], size: int, offset: float) -> list[int]:
    """Systematic resampling of a few masses, without NumPy's overhead."""
    edges = [*accumulate(masses)]
    gap, inner = edges[-1] / size, edges[: edges.index(edges[-1])]
    return [*map(bisect, repeat(inner, size), count(offset * gap, gap))]


def greatest_power(is_enough: Callable[[float], bool], least: float, most: float) -> float:
    """To within 1%, the greatest power of a likelihood at which enough runs are effective.

    It may be of any order of size, so its logarithm is bisected.
    """
    low, high = math.log(least), math.log(most)
    while high - low > 0.01:
        middle = (low + high) / 2
        low, high = (middle, high) if is_enough(exp(middle)) else (low, middle)
    return exp(low)


class Weights:
    """The log weights of some runs, and the point masses that each has hit if any has.

    To resample, call `is_degenerate`, then `draw_ancestors`, then `reset`.
    """

    def __init__(self, logs: Logs, hits: NDArray[np.int64] | None = None) -> None:
        self.logs, self.hits = logs, hits

    @staticmethod
    def of(log_weights: Sequence[LogWeight]) -> Weights:
        weights = Weights(np.fromiter(log_weights, np.float64, len(log_weights)))
        if Weight in set(map(type, log_weights)):
            weights.hits = np.array([parts(each)[0] for each in log_weights])
        return weights

    def as_arrays(self) -> Weights:
        return self

    def multiply(self, log_weights: Sequence[LogWeight]) -> None:
        factors = Weights.of(log_weights)
        self.logs += factors.logs
        if factors.hits is not None:
            self.hits = factors.hits if self.hits is None else self.hits + factors.hits

    def keep(self, rows: Indices) -> None:
        self.logs, self.hits = self.logs[rows], None if self.hits is None else self.hits[rows]

    def dominant(self) -> tuple[int, Logs]:
        """The most hits of any live run, and the log weights with -inf for runs that have fewer."""
        if self.hits is None:
            return 0, self.logs
        most = int(self.hits.max(initial=0, where=self.logs > -inf))
        return most, np.where(self.hits == most, self.logs, -inf)

    def log_total(self) -> float:
        """The log-sum-exp of the dominant weights."""
        logs = self.dominant()[1]
        if math.isinf(top := float(logs.max(initial=-inf))):
            return top
        pieces = (logs[at : at + CACHED_NUMBERS] for at in range(0, len(logs), CACHED_NUMBERS))
        return top + math.log(sum(np.exp(piece - top).sum() for piece in pieces))

    def log_mean(self) -> LogWeight:
        return weight(self.dominant()[0], self.log_total() - math.log(len(self.logs)))

    def shares(self) -> NDArray[np.float64]:
        """The dominant weights, scaled to add up to one."""
        logs = self.dominant()[1]
        masses: NDArray[np.float64] = np.subtract(logs, logs.max(), dtype=float)
        np.exp(masses, out=masses)
        masses /= masses.sum()
        return masses

    def effective_size(self) -> float:
        return effective_size(self.shares())

    def draw(self, size: int, offset: float) -> list[int]:
        """Indices in proportion to the dominant weights, by systematic resampling."""
        rows: list[int] = systematic_resample(self.shares(), size, offset).tolist()
        return rows

    def resampling_logs(self) -> Logs:
        """The log weights, scaled so that each number of hits has the same total."""
        if self.hits is None:
            return self.logs
        logs = self.logs.copy()
        for hits in np.unique(self.hits[logs > -inf]):
            logs[self.hits == hits] -= Weights(logs[self.hits == hits]).log_total()
        return logs

    def is_degenerate(self, threshold: float) -> bool:
        """Whether the effective size is less than this share of the way from 1 to all."""
        self.resampled_by = self.resampling_logs()
        top, total, squares = self.exponentiate(self.resampled_by)
        self.ess, self.log_level = total * total / squares, top + math.log(total / len(self.logs))
        return self.ess < 1 + threshold * (len(self.logs) - 1)

    def exponentiate(self, logs: Logs) -> tuple[float, float, float]:
        """Set `masses`. Returns the log of their unit, their sum and the sum of their squares."""
        self.masses = masses = np.exp(logs - (top := float(logs.max())))
        return top, float(masses.sum()), inner(masses, masses)

    def draw_ancestors(self, uniform: Callable[[], float]) -> Indices:
        return systematic_resample(self.masses, len(self.logs), uniform())

    def reset(self, ancestors: Indices) -> None:
        """Give each child its ancestor's weight, over the ancestor's expected offspring."""
        if self.hits is None:
            self.logs.fill(self.log_level)
        else:
            rows = ancestors[: len(self.logs)]
            self.logs[:] = self.logs[rows] - self.resampled_by[rows] + self.log_level
            self.hits = self.hits[rows]


class ListWeights:
    """`Weights` for a population so small that a list is quicker than an array.

    With `multinomial`, ancestors are drawn independently, as conditional SMC needs.
    """

    def __init__(self, logs: list[Any], *, multinomial: bool = False) -> None:
        self.logs, self.multinomial = logs, multinomial

    def as_arrays(self) -> Weights:
        return Weights.of(self.logs)

    def multiply(self, log_weights: Sequence[LogWeight]) -> None:
        self.logs[:] = map(add, self.logs, log_weights)

    def keep(self, rows: Indices) -> None:
        self.logs[:] = [self.logs[row] for row in rows]

    def log_mean(self) -> LogWeight:
        top: LogWeight = max(self.logs)
        return top if top == -inf else top + math.log(sum(self.relative()) / len(self.logs))

    def shares(self) -> list[float]:
        total = sum(masses := self.relative())
        return [mass / total for mass in masses]

    def draw(self, size: int, offset: float) -> list[int]:
        return resample_list(self.relative(), size, offset)

    def relative(self) -> list[float]:
        """The dominant weights, as multiples of the greatest."""
        logs = self.logs
        if type(top := max(logs)) is Weight:
            logs, top = self.as_arrays().dominant()[1].tolist(), top.log
        return [exp(each - top) for each in logs]

    def is_degenerate(self, threshold: float) -> bool:
        logs = self.logs
        if type(top := max(logs)) is Weight:
            top = max(logs := self.as_arrays().resampling_logs().tolist())
        self.resampled_by, self.top = logs, top
        self.masses = masses = [exp(each - top) for each in logs]
        return (sum(masses) / hypot(*masses)) ** 2 < 1 + threshold * (len(logs) - 1)

    def draw_ancestors(self, uniform: Callable[[], float]) -> Indices:
        if not self.multinomial:
            return resample_list(self.masses, len(self.logs), uniform())
        edges = [*accumulate(self.masses)]
        last = edges.index(total := edges[-1])
        return [bisect(edges, uniform() * total, 0, last) for _ in edges]

    def excess(self, row: int) -> Any:
        """The part of a log weight that resampling does not even out."""
        return self.logs[row] - self.resampled_by[row]

    def reset(self, ancestors: Indices) -> None:
        logs = self.logs
        level = self.top + math.log(sum(self.masses) / len(logs))
        if self.resampled_by is logs:
            logs[:] = [level] * len(logs)
        else:
            logs[:] = [self.excess(row) + level for row in ancestors]
