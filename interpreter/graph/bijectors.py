"""Continuous choices as smooth functions of numbers that are free to take any real value."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...stdlib.distributions.sampling import logistic, softplus
from ...stdlib.numeric import INF, LOG_2
from . import linear_algebra
from .densities import log_density, support
from .from_python import translate
from .nodes import (
    NEVER,
    TRUE,
    Constant,
    Data,
    Node,
    Read,
    apply,
    as_node,
    constant,
    operands_of,
    select,
)
from .rewrite import conjuncts, walk
from .statements import (
    DefdistLaw,
    DirichletLaw,
    Law,
    Lkj,
    MultivariateNormalLaw,
    Quantity,
    WishartLaw,
)


class Transformed(NamedTuple):
    value: Quantity
    log_jacobian: Node


def freedom(law: Law) -> tuple[int, ...]:
    """The shape of the free numbers behind one value."""
    match law:
        case MultivariateNormalLaw(mean):
            return mean.shape
        case DirichletLaw(concentration):
            return (concentration.shape[0] - 1,)
        case WishartLaw(_, scale):
            return (math.comb(scale.matrix.shape[0] + 1, 2),)
        case Lkj(size):
            return (math.comb(size, 2),)
    return ()


def transformed(law: Law, free: Callable[..., Node]) -> Transformed:
    """A value in the law's support. `free` gives the free number at some indices."""
    match law:
        case MultivariateNormalLaw(mean):
            return Transformed(linear_algebra.array_of(mean.shape, free), constant(0.0))
        case DirichletLaw(concentration):
            return _simplex(concentration.shape[0], free)
        case WishartLaw(_, scale):
            return _covariance(scale.matrix.shape[0], free)
        case Lkj(size):
            return _correlation(size, free)
    return _interval(*bounds(law), free())


def bounds(law: Law) -> tuple[Node, Node]:
    """A scalar law's support. A `defdist`'s may be read from the test that opens its density."""
    low, high = support(law)
    if not isinstance(law, DefdistLaw):
        return low, high
    x = law.definition.argument
    arms = operands_of("select", log_density(law, x))
    if NEVER in arms:
        for lesser, greater in _orderings(arms[0], arms[2] is NEVER):
            if greater is x and x not in walk([lesser]):
                low = lesser
            elif lesser is x and x not in walk([greater]):
                high = greater
    return low, high


def _orderings(test: Node, holds: bool) -> list[tuple[Node, ...]]:
    """Pairs that must be in order if a test holds, or if it does not."""
    pairs = []
    for part in conjuncts(test if holds else ~test):
        (inner,) = operands_of("not", part) or (part,)
        if sides := operands_of("lt", inner) or operands_of("le", inner):
            pairs.append(sides if inner is part else sides[::-1])
    return pairs


def _is_finite(end: Node) -> Node:
    """Choices are finite, so only an end that is made from a known infinity needs a test."""
    parts = walk([end])
    known = [part.value for part in parts if type(part) is Constant]
    stores = [part.store for part in parts if type(part) is Read]
    known += [store.array for store in stores if isinstance(store, Data)]
    return apply("abs", end) < INF if any(np.isinf(each).any() for each in known) else TRUE


def _interval(low: Node, high: Node, free: Node) -> Transformed:
    def by_ends(both: Node, above: Node, below: Node, neither: Node) -> Node:
        capped = _is_finite(high)
        return select(_is_finite(low), select(capped, both, above), select(capped, below, neither))

    distance = apply("exp", free)
    between = low + (high - low) * translate(logistic, free)
    stretch = apply("log", high - low) + free - 2.0 * translate(softplus, free)
    return Transformed(
        by_ends(between, low + distance, high - distance, free),
        by_ends(stretch, free, free, constant(0.0)),
    )


def _simplex(size: int, free: Callable[..., Node]) -> Transformed:
    """The softmax of a reflection of the free numbers into the plane where they add up to 0."""
    if size == 1:
        return Transformed(linear_algebra.array_of((1,), lambda _: constant(1.0)), constant(0.0))
    whole, root = linear_algebra.summed(size - 1, free), math.sqrt(size)

    def logit(place: Node) -> Node:
        return select(place < size - 1, free(place) - whole / (size - root), whole / root)

    scale = apply("log", linear_algebra.summed(size, lambda place: apply("exp", logit(place))))
    value = linear_algebra.array_of((size,), lambda place: apply("exp", logit(place) - scale))
    return Transformed(value, math.log(root) - size * scale)


def _covariance(size: int, free: Callable[..., Node]) -> Transformed:
    """Each row of the Cholesky factor is a positive scale times free numbers that end in 1."""
    numbers = map(free, range(math.comb(size + 1, 2)))
    lower, log_jacobian = [], as_node(size * LOG_2)
    for row in range(size):
        log_scale = next(numbers)
        scale = apply("exp", log_scale)
        lower.append([*(scale * next(numbers) for _ in range(row)), scale])
        log_jacobian += (size + 1.0) * log_scale
    return Transformed(linear_algebra.gram(lower), log_jacobian)


def _correlation(size: int, free: Callable[..., Node]) -> Transformed:
    """Each row of the Cholesky factor is a unit vector. Taking sinh first keeps the tails light."""
    numbers = map(free, range(math.comb(size, 2)))
    lower, log_jacobian = [], as_node(0.0)
    for row in range(size):
        grown = [apply("exp", next(numbers)) for _ in range(row)]
        direction = [*(0.5 * (each - 1.0 / each) for each in grown), constant(1.0)]
        length = apply("sqrt", linear_algebra.dot(direction, direction))
        lower.append([each / length for each in direction])
        coshes = (apply("log", 0.5 * (each + 1.0 / each)) for each in grown)
        log_jacobian += sum(coshes, -(size + 1.0) * apply("log", length))
    return Transformed(linear_algebra.gram(lower, constant(1.0)), log_jacobian)
