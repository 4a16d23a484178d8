"""A move that changes a simulator's parameters and keeps the values of its draws, not their noise.

Where the data pin the draws down, their noise is tied to the parameters and cannot stay. So this is
a centred step to go with the non-centred ones, as in the interweaving of Yu and Meng (2011). A draw
keeps its value if both runs make it, which reads the same in both directions.
"""

from __future__ import annotations

from collections.abc import Callable
from math import isfinite
from typing import Any

import numpy as np

from ....stdlib.distributions.base import special
from ....stdlib.noise.quantiles import METHODS
from ....stdlib.noise.streams import Noise, RecordedCall
from ....stdlib.random import Source
from .kept_counts import COUNTING_METHODS, KeptCounts


def _normal(x: Any, loc: Any, scale: Any) -> tuple[Any, Any]:
    return (z := (x - loc) / scale), -z * z / 2 - np.log(scale)


def _exponential(x: Any, scale: Any) -> tuple[Any, Any]:
    return -special().ndtri_exp(-x / scale), -x / scale - np.log(scale)


def _gamma(x: Any, shape: Any, scale: Any) -> tuple[Any, Any]:
    log_density = shape * np.log(y := x / scale) - y - special().gammaln(shape)
    return special().ndtri(special().gammainc(shape, y)), log_density


_INVERSES: dict[str, Callable[..., tuple[Any, Any]]] = {
    "normal": _normal,
    "lognormal": lambda x, mean, sigma: _normal(np.log(x), mean, sigma),
    "exponential": _exponential,
    "gamma": _gamma,
}
"""Each gives a value's noise, and its log density but for terms that only the value is in."""


class KeptDraws:
    """Run the old choices with `recording` for noise, and then the new ones with `keeping`."""

    def __init__(self, noise: Noise) -> None:
        self.recording, self.keeping = (Noise(noise.seed, noise.heads) for _ in range(2))
        self.recording.watch, self.keeping.watch = self._record, self._keep
        self.values: dict[str, list[float]] = {}
        self.logs: dict[str, list[float]] = {}
        self.numbers: dict[str, list[float]] = {}
        self.counts = KeptCounts()
        self.log_ratio = 0.0
        """It is not finite if the move cannot be made."""

    def shift_log_odds(self, shift: float, count: int) -> None:
        """Add to the log odds of the first so many draws of `random` in `keeping`."""
        z, functions = self.keeping.head(layout := {"random": count}), special()
        below, above = functions.log_ndtr(z), functions.log_ndtr(-z)
        odds = below - above + shift
        # Those draws are uniform, so the ratio is the Jacobian alone.
        self.log_ratio -= float(
            (np.logaddexp(0, odds) + np.logaddexp(0, -odds) + below + above).sum()
        )
        z = np.copysign(functions.ndtri_exp(-np.logaddexp(0, abs(odds))), odds)
        self.keeping.heads = self.keeping.with_head(layout, z).heads

    def _record(self, call: RecordedCall) -> Any:
        if call.method in COUNTING_METHODS:
            self.counts.record(call)
        elif inverse := _INVERSES.get(call.method):
            values = self.values.setdefault(call.method, [])
            if call.first != len(values):  # The simulator has copied its generator.
                self.log_ratio = np.nan
            with np.errstate(all="ignore"):
                logs = inverse(x := np.float64(call.value), *map(np.float64, call.parameters))[1]
            values += x.ravel().tolist()
            self.logs.setdefault(call.method, []).extend(logs.ravel().tolist())
        return call.value

    def _keep(self, call: RecordedCall) -> Any:
        name, first, parameters, value = call
        if name in COUNTING_METHODS:
            return self.counts.keep(call)
        if type(value) is float:
            return self._keep_one(call)
        places = slice(first, first + np.size(value))
        if not (count := len(old := self.values.get(name, [])[places])):
            return value
        (mixed := np.array(value)).flat[:count] = old
        with np.errstate(all="ignore"):
            z, logs = _INVERSES[name](mixed, *map(np.asarray, parameters))
        numbers = self.numbers.setdefault(name, [])
        self.log_ratio += float(logs.ravel()[:count].sum()) - sum(self.logs[name][places])
        if first != len(numbers) or not abs(z).max() < 8:
            self.log_ratio = np.nan
        if not np.isfinite(self.log_ratio):
            return value
        numbers += z.ravel()[:count].tolist()
        # What a replay will give, to the last digit.
        again = METHODS[name].quantile(np.asarray(z), *map(np.asarray, parameters))
        mixed.flat[:count] = np.ravel(again)[:count]
        return mixed

    def _keep_one(self, call: RecordedCall) -> Any:
        """The same as `_keep`, and several times quicker, for a single draw."""
        name, first, parameters, value = call
        if first >= len(old := self.values.get(name, ())):
            return value
        with np.errstate(all="ignore"):
            z, log_density = _INVERSES[name](np.float64(old[first]), *map(np.float64, parameters))
        numbers = self.numbers.setdefault(name, [])
        self.log_ratio += float(log_density) - self.logs[name][first]
        if first != len(numbers) or not abs(z) < 8:
            self.log_ratio = np.nan
        if not isfinite(self.log_ratio):
            return value
        numbers.append(float(z))
        return float(METHODS[name].quantile(float(z), *parameters))

    def finish(self, source: Source) -> float:
        """Make `keeping` plain noise that replays its run, and give the log ratio."""
        counted, log_ratio = self.counts.finish(source)
        self.numbers |= {name: z.tolist() for name, z in counted.items()}
        self.log_ratio += log_ratio
        layout = {name: len(each) for name, each in self.numbers.items()}
        numbers = np.array([z for each in self.numbers.values() for z in each])
        self.keeping.heads = self.keeping.with_head(layout, numbers).heads
        self.keeping.watch = None
        return self.log_ratio if np.isfinite(self.log_ratio) else -np.inf
