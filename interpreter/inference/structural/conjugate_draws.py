"""The conditional of a choice, given the evidence between it and the next choice.

A conjugate likelihood is linear in the two sufficient statistics that the prior's family declares,
so running that stretch with three values gives its coefficients. A choice that is always drawn from
its conditional has in effect been summed out.
"""

from __future__ import annotations

from collections.abc import Callable
from math import isfinite, sqrt
from typing import Any

from ....stdlib.errors import LambethError
from ....stdlib.run_state import Run
from ...runtime.pauses import ADDRESS, DISTRIBUTION, LOG_WEIGHT, Pause

_MOST_KEPT = 50_000


def has_conditionals(distribution: Any) -> bool:
    return hasattr(distribution, "tilted")


def probe_points(prior: Any) -> tuple[float, float, float]:
    """Three values inside the support. None is round, since a program may fail at 0."""
    (mean, variance), (low, high) = prior.moments(), prior.bounds()
    sd = sqrt(variance)
    up, down = min(sd, high - mean), min(sd, mean - low)
    return mean + 0.537191 * up, mean + 0.041873 * up, mean - 0.483077 * down


def fit_conditional(prior: Any, log_likelihood: Callable[[float], Any], first: Any = None) -> Any:
    """The prior times the conjugate likelihood that agrees with a function at the probe points, or
    the prior if there is none. `first` is the function's value at the first point, if known."""
    points = probe_points(prior)
    first = log_likelihood(points[0]) if first is None else first
    rise, fall = (log_likelihood(point) - first for point in points[1:])
    (s0, t0), (s1, t1), (s2, t2) = map(prior.sufficient_statistics, points)
    determinant = (s1 - s0) * (t2 - t0) - (s2 - s0) * (t1 - t0)
    if not (determinant and isfinite(rise + fall) and (rise or fall)):
        return prior
    try:
        return prior.tilted(
            (rise * (t2 - t0) - fall * (t1 - t0)) / determinant,
            (fall * (s1 - s0) - rise * (s2 - s0)) / determinant,
        )
    except LambethError:
        return prior


class Conditionals:
    """The conditionals at pauses. One is known again by its stretch's weight at a single value."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.known: dict[Any, Any] = {}

    def at(self, pause: Pause) -> Any:
        prior = pause[DISTRIBUTION]
        if not has_conditionals(prior):
            return prior

        def log_likelihood(value: float) -> float:
            return float(pause[0](self.run, pause, value)[LOG_WEIGHT])

        first = log_likelihood(probe_points(prior)[0])
        key = pause[ADDRESS], prior.name, prior.parameters, first
        if key not in self.known:
            if len(self.known) > _MOST_KEPT:
                self.known.clear()
            self.known[key] = fit_conditional(prior, log_likelihood, first)
        return self.known[key]
