"""Continuous choices as smooth functions of unconstrained numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...stdlib.distributions.sampling import logistic, softplus
from ...stdlib.numeric import INF
from . import linear_algebra
from .densities import log_density, support
from .from_python import translate
from .node_arrays import NODES, Tensor, node_of
from .nodes import (
    NEVER,
    TRUE,
    Constant,
    Data,
    Node,
    Read,
    apply,
    constant,
    operands_of,
    real,
    select,
)
from .ordered_distribution import Rising
from .rewrite import conjuncts, vector, walk
from .statements import (
    ArrayLaw,
    DefdistLaw,
    Law,
    Quantity,
    ScalarLaw,
)


class Transformed(NamedTuple):
    value: Quantity
    log_jacobian: Node


def unconstrained_shape(law: Law) -> tuple[int, ...]:
    """The shape of the unconstrained numbers behind one value."""
    return (law.family.domain.free_size(law.size),) if isinstance(law, ArrayLaw) else ()


def constrain(law: Law, free: Callable[..., Node]) -> Transformed:
    """A value in the law's support. `free` gives the unconstrained number at some indices."""
    if not isinstance(law, ArrayLaw):
        return _interval(*bounds(law), free())
    if isinstance(law.family.domain, Rising):
        return _rising(ScalarLaw(law.family.domain.base, law.parameters[1:]), law.size, free)
    domain, numbers = law.family.domain, linear_algebra.array_of(unconstrained_shape(law), free)
    point, log_jacobian = domain.constrain(NODES, law.size, Tensor(numbers))
    return Transformed(domain.value(NODES, point).array, node_of(log_jacobian))


def _rising(base: Law, size: int, free: Callable[..., Node]) -> Transformed:
    """Each entry lies between the one before and the top of the support."""
    low, high = support(base)
    entries, log_jacobian = [], real(0)
    for at in range(size):
        entry, stretch = _interval(low, high, free(constant(at)))
        low, log_jacobian = node_of(entry), log_jacobian + stretch
        entries.append(low)
    return Transformed(vector(entries), log_jacobian)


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
