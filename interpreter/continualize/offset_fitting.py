"""Choosing the offsets by Nelder-Mead, so that the two programs' forward draws are most alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...stdlib.distributions.base import scipy_module
from ...stdlib.errors import Unsupported
from ...stdlib.numeric import NAN
from ..graph.statements import Graph
from ..llvm import Floats
from .forward_simulation import ForwardDraws, ForwardSimulator, Quantity, ReferenceDraws, run_seeds
from .relaxations import Comparison

_SEARCH_RUNS, _FINAL_RUNS, _FEWEST_RUNS = 20_000, 50_000, 200
_DRAWS_A_RUN = 12
"""A program that makes more draws than this gets fewer runs."""
_TRIALS = 40
"""For each offset."""
_MOST_TRIALS = 600
_STEPS = (0.35, 0.05)
"""The size of the first simplex of each search. The second begins where the first ended."""
_NEGLIGIBLE = 0.002


@dataclass
class FittedCorrection:
    """`draws` has the original's, the textbook's and the corrected values of each quantity that
    relaxing changes, and `distances` has the last two's distances from the first."""

    offsets: Sequence[float]
    draws: dict[Quantity, tuple[Floats, ...]] = field(default_factory=dict)
    distances: dict[Quantity, tuple[float, float]] = field(default_factory=dict)
    measured: bool = True

    def mean(self, which: int) -> float:
        distances = [each[which] for each in self.distances.values()]
        return float(np.mean(distances or [0.0])) if self.measured else NAN


def fit(
    original: Graph, relaxed: Graph, comparisons: Sequence[Comparison], *, search: bool
) -> FittedCorrection:
    textbook = [offset for each in comparisons for offset in each.textbook]
    try:
        old, new = ForwardSimulator(original), ForwardSimulator(relaxed)
    except Unsupported:
        return FittedCorrection(textbook, measured=False)
    share = min(1.0, _DRAWS_A_RUN / new.work)
    seeds = run_seeds(max(int(share * _SEARCH_RUNS), _FEWEST_RUNS), 1)
    offsets = textbook
    if search and textbook:
        targets = _targets(old.draws(seeds), new.draws(seeds, textbook))

        def loss(offsets: Sequence[float]) -> float:
            draws = new.draws(seeds, offsets)
            distances = [each.distance(draws.values[key]) for key, each in targets.items()]
            return float(np.mean(distances or [0.0]) + 100 * (draws.faults >= 0).mean())

        offsets = _minimum(loss, comparisons)
    # Fresh draws, since the search has fitted the noise of its own.
    seeds = run_seeds(max(int(share * _FINAL_RUNS), 5 * _FEWEST_RUNS), 2)
    before, plain, after = old.draws(seeds), new.draws(seeds, textbook), new.draws(seeds, offsets)
    if after.faults.max() >= 0 > before.faults.max():
        raise Unsupported(
            "this fails on some relaxed values; mark the choice that it depends on with const",
            new.checks[int(after.faults.max())].position,
        )
    result = FittedCorrection(offsets)
    for key, target in _targets(before, plain).items():
        result.draws[key] = target.values, plain.values[key], after.values[key]
        result.distances[key] = (
            target.distance(plain.values[key]),
            target.distance(after.values[key]),
        )
    if result.mean(1) > result.mean(0) and plain.faults.max() < 0:
        return fit(original, relaxed, comparisons, search=False)
    return result


def _targets(original: ForwardDraws, relaxed: ForwardDraws) -> dict[Quantity, ReferenceDraws]:
    """The quantities that relaxing changes. Common random numbers leave the others identical."""
    return {
        key: ReferenceDraws(values)
        for key, values in original.values.items()
        if not np.array_equal(values, relaxed.values.get(key, values), equal_nan=True)
    }


def _minimum(loss: Callable[[Sequence[float]], float], tests: Sequence[Comparison]) -> list[float]:
    start = [offset for each in tests for offset in each.textbook]
    scales = np.array([each.scale for each in tests for _ in each.textbook])
    bounds = [bound for each in tests for bound in each.bounds]
    best, minimize = start / scales, scipy_module("optimize").minimize
    for step in _STEPS:
        # An interval's ends each first move inwards.
        simplex = np.vstack([best, best + np.diag(np.where(best > 0, -step, step))])
        trials = min(_TRIALS * len(start), _MOST_TRIALS) // len(_STEPS)
        options = {"initial_simplex": simplex, "maxfev": trials, "xatol": 0.005, "fatol": 2e-4}
        best = minimize(
            lambda steps: loss(steps * scales),
            best,
            method="Nelder-Mead",
            bounds=bounds,
            options=options,
        ).x
    offsets = [float(f"{each:.3g}") for each in best.round(3) * scales]
    # An offset that gains nothing has only wandered with the noise, and would bias the answer.
    allowed = loss(offsets) + _NEGLIGIBLE
    for place, first in enumerate(start):
        if loss(trial := [*offsets[:place], first, *offsets[place + 1 :]]) <= allowed:
            offsets = trial
    return offsets
