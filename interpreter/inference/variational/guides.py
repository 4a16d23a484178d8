"""Variational guides: for each prior, a family of distributions given by unconstrained numbers.

A family that declares its parameters' constraints is its own guide. Any other scalar family,
truncated or not, gets a guide with the same support.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import exp, log, sqrt
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.distributions import Distribution, Scalar
from ....stdlib.distributions.array_family import ArrayFamily, Constraint
from ....stdlib.distributions.categorical import Categorical, Discrete
from ....stdlib.distributions.continuous import Beta, Normal
from ....stdlib.distributions.integers import NegativeBinomial
from ....stdlib.distributions.positive import Gamma
from ....stdlib.distributions.transformed import Affine, Truncated
from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.values import Value, Vector, nested_vectors, vector_of

MOST_PARAMETERS = 64


class GuideFamily(NamedTuple):
    build: Callable[[Sequence[float]], Distribution]
    start: list[float]
    """The numbers that give the first guide, which is the prior or near it."""
    locations: int = 0
    """How many of the first numbers are in the value's own units. The rest are logarithms."""


class ParameterLink(NamedTuple):
    """A parameter as unconstrained numbers, and the function from such lists to the parameter."""

    locations: list[float]
    logs: list[float]
    parameter: Callable[[Sequence[float], Sequence[float]], Value]


def family_of(prior: Any) -> GuideFamily | None:
    """None where there is nothing to learn with, and the choice is drawn from its prior."""
    family = _family_of(prior) if prior.namespace == "anglican.runtime" else None
    return family if family and 0 < len(family.start) <= MOST_PARAMETERS else None


def _family_of(prior: Any) -> GuideFamily | None:
    if isinstance(prior, Scalar) and prior.links:
        return _linked(prior, [*map(_scalar_link, prior.links, prior.parameters)])
    if isinstance(prior, ArrayFamily) and not prior.discrete:
        pairs = zip(prior.constraints.values(), prior.arguments, strict=True)
        return _linked(prior, [_array_link(*pair, prior.size) for pair in pairs])
    if isinstance(prior, Discrete):
        logs = [_log(each / prior.totals[-1]) for each in prior.weights]
        return GuideFamily(lambda logs: Discrete(vector_of(map(exp, logs))), logs)
    is_scalar = isinstance(prior, Scalar) and prior.proper
    if type(prior) is Categorical or (is_scalar and prior.discrete and prior.bounds()[1] < INF):
        values = prior.support()
        if len(values) > MOST_PARAMETERS:
            return None
        return GuideFamily(
            lambda logs: Categorical(vector_of(map(_pair, values, logs))),
            [*map(prior.score, values)],
        )
    base = prior.dist if isinstance(prior, Affine | Truncated) else None
    has_density = isinstance(base, Scalar) and base.proper and not base.discrete
    return _by_support(prior) if is_scalar or has_density else None


def _by_support(prior: Distribution) -> GuideFamily | None:
    """A beta on an interval, and otherwise a guide with the prior's moments if they are finite."""
    low, high = prior.bounds()
    try:
        mean, variance = prior.moments()
    except LambethError:
        mean, variance = 0.0, INF
    if low > -INF and high < INF:
        return GuideFamily(lambda logs: Affine(Beta(*map(exp, logs)), low, high - low), [0.0, 0.0])
    if low == -INF and high == INF:
        return _family_of(Normal(mean, sqrt(variance)) if variance < INF else Normal(0.0, 1.0))
    end, side = (low, 1) if high == INF else (high, -1)
    gap, variance = (abs(mean - end), variance) if 0 < variance < INF else (1.0, 1.0)
    if prior.discrete:
        chance = min(gap / variance, 0.9)
        base = _family_of(NegativeBinomial(gap * chance / (1 - chance), chance))
    else:
        base = _family_of(Gamma(gap * gap / variance, gap / variance))
    if base is None or (end, side) == (0, 1):
        return base
    shift = int(end) if prior.discrete else float(end)
    return GuideFamily(lambda logs: Affine(base.build(logs), shift, side), base.start)


def _pair(value: Value, log_weight: float) -> Vector:
    return Vector((value, exp(log_weight)))


def _log(x: Value) -> float:
    return log(max(x, 1e-300))


def _linked(prior: Any, links: list[ParameterLink]) -> GuideFamily:
    """The prior's own family, by all its parameters' locations and then all their logarithms."""
    locations = [each for link in links for each in link.locations]

    def build(numbers: Sequence[float]) -> Distribution:
        first, second, parameters = 0, len(locations), []
        for own, logs, parameter in links:
            ends = first + len(own), second + len(logs)
            parameters.append(parameter(numbers[first : ends[0]], numbers[second : ends[1]]))
            first, second = ends
        return type(prior)(*parameters)  # type: ignore[no-any-return]

    start = [*locations, *(each for link in links for each in link.logs)]
    return GuideFamily(build, start, len(locations))


def _scalar_link(link: str, x: Value) -> ParameterLink:
    match link:
        case "real":
            return ParameterLink([float(x)], [], lambda own, _: own[0])
        case "logit":
            return ParameterLink([], [float(x)], lambda _, logs: logs[0])
        case "positive":
            return ParameterLink([], [_log(x)], lambda _, logs: exp(logs[0]))
        case "chance":
            logit = min(max(_log(x) - _log(1 - x), -30), 30)
            return ParameterLink([], [logit], lambda _, logs: 1 / (1 + exp(-logs[0])))
    return ParameterLink([], [], lambda *_: x)


def _array_link(constraint: Constraint, x: Any, size: int) -> ParameterLink:
    if constraint.fixed:
        return _scalar_link("fixed", nested_vectors(x) if constraint.rank else x)
    if constraint.rank == 2:
        below = np.tril_indices(size, -1)

        def covariance(own: Sequence[float], logs: Sequence[float]) -> Value:
            factor = np.diag(np.exp(logs))
            factor[below] = own
            return nested_vectors(factor @ factor.T)

        return ParameterLink(
            x.lower[below].tolist(), np.log(x.lower.diagonal()).tolist(), covariance
        )
    bound, items = constraint.bound(size), np.ravel(x).tolist()
    pack: Callable[[Any], Value] = vector_of if constraint.rank else next
    if bound == -INF:
        return ParameterLink(items, [], lambda own, _: pack(iter(own)))
    logs = [log(each - bound) for each in items]
    return ParameterLink([], logs, lambda _, logs: pack(bound + exp(each) for each in logs))
