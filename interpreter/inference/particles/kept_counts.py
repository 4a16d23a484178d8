"""Binomial and Poisson draws that keep their values while a simulator's parameters change.

Many numbers of the noise give one count. The new run takes any of those, as its prior would, so the
move's ratio is that of the count's two probabilities.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from ....stdlib.distributions.base import special
from ....stdlib.noise.quantiles import METHODS
from ....stdlib.noise.streams import Floats, RecordedCall
from ....stdlib.random import Source

COUNTING_METHODS = ("binomial", "poisson")


def _is_possible(k: Any, *parameters: Any) -> Any:
    if len(parameters) == 1:
        return (parameters[0] > 0) | (k == 0)
    n, p = parameters
    return (k <= n) & ((p > 0) | (k == 0)) & ((p < 1) | (k == n))


def _log_mass(k: Floats, *parameters: Floats) -> Any:
    """The log probability of each count."""
    f = special()
    if len(parameters) == 1:
        return f.xlogy(k, parameters[0]) - parameters[0] - f.gammaln(k + 1)
    n, p = parameters
    ways = f.gammaln(n + 1) - f.gammaln(k + 1) - f.gammaln(n - k + 1)
    return ways + f.xlogy(k, p) + f.xlog1py(n - k, -p)


def _mass_below(k: Floats, *parameters: Floats) -> Any:
    f, least = special(), np.maximum(k, 1)
    if len(parameters) == 1:
        return np.where(k > 0, f.pdtr(least - 1, parameters[0]), 0)
    n, p = parameters
    return np.where(k > 0, f.betainc(n - k + 1, least, 1 - p), 0)


def _rows(value: Any, parameters: list[Any]) -> list[Any]:
    """Each count of a call, with its parameters."""
    if type(value) is int:
        return [(value, *parameters)]
    return [*zip(*(each.flat for each in np.broadcast_arrays(value, *parameters)), strict=True)]


class KeptCounts:
    def __init__(self) -> None:
        self.old, self.new = defaultdict[str, list[Any]](list), defaultdict[str, list[Any]](list)
        self.has_failed = False

    def record(self, call: RecordedCall) -> None:
        rows = self.old[call.method]
        self.has_failed |= call.first != len(rows)  # The simulator has copied its generator.
        rows += _rows(call.value, call.parameters)

    def keep(self, call: RecordedCall) -> Any:
        name, first, parameters, value = call
        old, new = self.old[name], self.new[name]
        if self.has_failed or first >= len(old):
            return value
        if type(value) is int:
            mixed: Any = int(old[first][0])
            is_possible = _is_possible(mixed, *parameters)
        else:
            counts = [row[0] for row in old[first : first + value.size]]
            (mixed := value.copy()).flat[: len(counts)] = counts
            is_possible = np.all(_is_possible(mixed, *map(np.asarray, parameters)))
        if first != len(new) or not is_possible:
            self.has_failed = True
            return value
        new += _rows(mixed, parameters)[: len(old) - first]
        return mixed

    def finish(self, source: Source) -> tuple[dict[str, Floats], float]:
        """For each method the noise that gives the kept counts, and the log ratio."""
        numbers, log_ratio = {}, 0.0
        for name, rows in self.new.items():
            if not rows:
                continue
            new, old = (np.array(each, float).T for each in (rows, self.old[name][: len(rows)]))
            logs = _log_mass(*new)
            levels = _mass_below(*new) + source.generator.random(len(rows)) * np.exp(logs)
            numbers[name] = z = special().ndtri(levels)
            # Far in a tail, rounding may leave no noise that gives the count.
            if not abs(z).max() < 8 or (METHODS[name].quantile(z, *new[1:]) != new[0]).any():
                return {}, -np.inf
            log_ratio += float(logs.sum() - _log_mass(*old).sum())
        return numbers, -np.inf if self.has_failed else log_ratio
