"""For each kind of choice, distributions that can stand in for its posterior, by free numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import exp, log
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.distributions import Distribution
from ....stdlib.distributions.categorical import Categorical, Discrete
from ....stdlib.distributions.continuous import Beta
from ....stdlib.distributions.positive import Gamma
from ....stdlib.distributions.transformed import Affine
from ....stdlib.values import Value, Vector, nested_vectors, realize, vector_of

MOST_PARAMETERS = 64


class GuideFamily(NamedTuple):
    build: Callable[[Sequence[float]], Distribution]
    start: list[float]
    """The numbers that give the distribution from which it was made."""
    locations: int = 0
    """How many of the first numbers are in the value's own units. The rest are logarithms."""


_LINKS = {
    **dict.fromkeys(("normal", "laplace", "cauchy", "log-normal"), ("real", "positive")),
    **dict.fromkeys(("gamma", "inverse-gamma", "beta"), ("positive", "positive")),
    **dict.fromkeys(("poisson", "half-normal", "half-cauchy"), ("positive",)),
    **dict.fromkeys(("flip", "bernoulli", "geometric"), ("chance",)),
    "bernoulli-logit": ("logit",),
    "binomial": ("fixed", "chance"),
    "negative-binomial": ("positive", "chance"),
    "student-t-loc-scale": ("fixed", "real", "positive"),
}


def _log(x: Value) -> float:
    return log(max(x, 1e-300))


_FREED: dict[str, Callable[[Value], float]] = {
    "real": float,
    "logit": float,
    "positive": _log,
    "chance": lambda chance: min(max(_log(chance) - _log(1 - chance), -30), 30),
}
_BOUND: dict[str, Callable[[float], float]] = {
    "real": float,
    "logit": float,
    "positive": exp,
    "chance": lambda logit: 1 / (1 + exp(-logit)),
}


def family_of(prior: Any) -> GuideFamily | None:
    """None where there is nothing to learn with, and the choice is drawn from its prior."""
    family = _family_of(prior) if prior.namespace == "anglican.runtime" else None
    return family if family and len(family.start) <= MOST_PARAMETERS else None


def _family_of(prior: Any) -> GuideFamily | None:
    if prior.name in _LINKS:
        return _scalar(prior, _LINKS[prior.name])
    match prior.name:
        case "exponential":
            return family_of(Gamma(1.0, *prior.parameters))
        case "chi-squared":
            return family_of(Gamma(prior.parameters[0] / 2, 0.5))
        case "uniform-continuous":
            low, high = prior.parameters
            return GuideFamily(
                lambda logs: Affine(Beta(*map(exp, logs)), low, high - low), [0.0, 0.0]
            )
        case "dirichlet":
            kind = type(prior)
            return GuideFamily(
                lambda logs: kind(vector_of(map(exp, logs))), [*map(log, prior.alpha)]
            )
        case "mvn":
            return _multivariate_normal(prior)
        case "discrete":
            logs = [_log(each / prior.totals[-1]) for each in prior.weights]
            return GuideFamily(lambda logs: Discrete(vector_of(map(exp, logs))), logs)
        case "categorical" | "uniform-discrete" if len(prior.support()) <= MOST_PARAMETERS:
            values = list(prior.support())
            return GuideFamily(
                lambda logs: Categorical(vector_of(map(_pair, values, logs))),
                [*map(prior.score, values)],
            )
    return None


def _pair(value: Value, log_weight: float) -> Vector:
    return Vector((value, exp(log_weight)))


def _scalar(prior: Distribution, links: tuple[str, ...]) -> GuideFamily:
    fixed = links.count("fixed")
    kind: Any = type(prior)
    head, free = prior.parameters[:fixed], links[fixed:]

    def build(numbers: Sequence[float]) -> Distribution:
        bound = (_BOUND[link](number) for link, number in zip(free, numbers, strict=True))
        return kind(*head, *bound)  # type: ignore[no-any-return]

    start = [_FREED[link](each) for link, each in zip(free, prior.parameters[fixed:], strict=True)]
    return GuideFamily(build, start, free.count("real"))


def _multivariate_normal(prior: Any) -> GuideFamily:
    """The mean, and the covariance's factor: below the diagonal, then the logs of the diagonal."""
    size, below = prior.size, np.tril_indices(prior.size, -1)

    def build(numbers: Sequence[float]) -> Distribution:
        factor = np.diag(np.exp(numbers[-size:]))
        factor[below] = numbers[size:-size]
        covariance = nested_vectors(factor @ factor.T)
        return type(prior)(vector_of(numbers[:size]), covariance)  # type: ignore[no-any-return]

    start = [*realize(prior.parameters[0]), *prior.factor[below], *np.log(np.diag(prior.factor))]
    return GuideFamily(build, [*map(float, start)], len(start) - size)
