"""The value of a distribution that stands where a given number does in the standard normal."""

from __future__ import annotations

from itertools import islice
from math import exp, nextafter

from ..numeric import INF
from ..values import Value
from .base import Distribution, Scalar
from .continuous import Normal
from .transformed import Truncated, tail_quantile

_MOST_LISTED = 1000
_STANDARD = Normal(0.0, 1.0)


def is_invertible(law: Distribution) -> bool:
    if scalar_kind(law):
        return law.proper
    values = law.support() if law.finite else None
    return values is not None and not [*islice(values, _MOST_LISTED, _MOST_LISTED + 1)]


def normal_quantile_in(law: Distribution, z: float) -> Value:
    """The quantile of an invertible distribution at the level of z."""
    if kind := scalar_kind(law):
        low, high = law.bounds()
        if kind is float:
            low, high = nextafter(low, INF), nextafter(high, -INF)
        return kind(tail_quantile(law, _STANDARD.log_tail(z, z > 0), z > 0, low, high))
    left, last = _STANDARD.cdf(z), None
    for value in law.support() or ():
        if left >= 0 and (chance := exp(float(law.score(value)))):
            last, left = value, left - chance
    return last


def scalar_kind(law: Distribution | None) -> type | None:
    """The type of the values of a scalar family, which may be truncated."""
    if isinstance(law, Truncated):
        return scalar_kind(law.dist)
    return law.kind if isinstance(law, Scalar) else None
