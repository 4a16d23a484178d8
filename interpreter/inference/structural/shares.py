"""Proposals for a Dirichlet draw. Each returns the new shares and the log Jacobian, less the log
density of what it drew. That is -inf if there is no proposal."""

from __future__ import annotations

from ....stdlib.numeric import INF, exp, log, sqrt
from .chain import MOST_ITEMS, Chain, Held

_LEAST_SHARE = 1e-300
"""A smaller share may stand for all those that underflow, so it has no density."""


def step_shares(chain: Chain, value: Held, step: float) -> tuple[Held, float]:
    """Step the log odds of two shares with their sum held, or the logs of them all."""
    count, shares, source = chain.read_shares(value), chain.portions, chain.source
    if count < 2:
        return value, -INF
    jacobian = 0.0
    if source.uniform() < 0.5:
        one = source.below(count)
        other = (one + 1 + source.below(count - 1)) % count
        first, second = shares[one], shares[other]
        if not min(first, second) > _LEAST_SHARE:
            return value, -INF
        scale = (first + second) / (first * exp(step) + second)
        shares[one], shares[other] = first * exp(step) * scale, second * scale
        jacobian, least = step + 2.0 * log(scale), min(shares[one], shares[other])
    else:
        total, least = 0.0, INF
        for place in range(count):
            own = step * source.normal() / sqrt(count)
            least = min(least, shares[place])
            shares[place] *= exp(own)
            total, jacobian = total + shares[place], jacobian + own
        if not 0.0 < total < INF:
            return value, -INF
        for place in range(count):
            shares[place] /= total
            least = min(least, shares[place])
        jacobian -= count * log(total)
    if not (least > _LEAST_SHARE and abs(jacobian) < INF):
        return value, -INF
    return chain.from_shares(count), jacobian


def exchange_shares(chain: Chain, value: Held, place: int, other: int) -> tuple[Held, float]:
    count, shares = chain.read_shares(value), chain.portions
    if max(place, other) >= count:
        return value, -INF
    shares[place], shares[other] = shares[other], shares[place]
    return chain.from_shares(count), 0.0


def add_share(chain: Chain, value: Held, place: int, parent: int) -> tuple[Held, float]:
    """A newborn takes a uniform part of its parent's share, or with no parent a part of all that
    is Beta(1, their number)."""
    count, shares, uniform = chain.read_shares(value), chain.portions, chain.source.uniform()
    if (place > count) | (parent >= count) | (count < 1) | (count >= MOST_ITEMS):
        return value, -INF
    share, stretch = 1.0 - exp(log(uniform) / count), 1.0 / count
    if parent >= 0:
        share, stretch = shares[parent] * uniform, shares[parent]
        shares[parent] -= share
    else:
        _scale_shares(chain, count, 1.0 - share)
    for later in range(count, place, -1):
        shares[later] = shares[later - 1]
    shares[place] = share
    return chain.from_shares(count + 1), log(stretch)


def remove_share(chain: Chain, value: Held, place: int, parent: int) -> tuple[Held, float]:
    """The reverse of `add_share`. The parent's number is that among the fewer items."""
    count, shares = chain.read_shares(value) - 1, chain.portions
    if (place > count) | (parent >= count) | (count < 1):
        return value, -INF
    share, stretch = shares[place], 1.0 / count
    for later in range(place, count):
        shares[later] = shares[later + 1]
    if parent >= 0:
        shares[parent] = stretch = shares[parent] + share
    else:
        _scale_shares(chain, count, 1.0)
    return chain.from_shares(count), -log(stretch) if stretch > 0.0 else -INF


def _scale_shares(chain: Chain, count: int, wanted: float) -> None:
    total = 0.0
    for place in range(count):
        total += chain.portions[place]
    for place in range(count if total > 0.0 else 0):
        chain.portions[place] *= wanted / total
