"""`ordered` on the graph: for each scalar family, a family of its sorted draws."""

from __future__ import annotations

from functools import cache
from math import lgamma
from typing import Any

from ...stdlib.distributions import Scalar
from ...stdlib.distributions.array_family import REAL, SIZE, ArrayFamily
from ...stdlib.distributions.array_operations import Arrays, Term
from ...stdlib.distributions.domains import Domain
from .node_arrays import as_tensor, node_of
from .nodes import apply
from .rewrite import vector


class Rising(Domain):
    """Vectors of draws from `base` that never fall. Their bijector needs its bounds, and so is in
    `bijectors`."""

    def __init__(self, base: type[Scalar]) -> None:
        self.base = base

    def point(self, xp: Arrays, value: Term) -> tuple[Term, Term]:
        return value.array.shape == (1,) or xp.all(value[:-1] <= value[1:]), value


@cache
def ordered_family(base: type[Scalar]) -> type[ArrayFamily]:
    """The family whose parameters are a size, and then those of a scalar family."""

    def density(xp: Arrays, size: int, x: Term, _: int, *parameters: Term) -> Term:
        return xp.sum(xp.map(base.density, x, *parameters)) + lgamma(size + 1)

    def draw(xp: Arrays, size: int, _: int, *parameters: Term) -> Term:
        draws = [node_of(xp.draw(base, *parameters)) for _ in range(size)]
        for turn in range(size):  # An odd-even transposition sort, which has no branches.
            for at in range(turn % 2, size - 1, 2):
                pair = draws[at : at + 2]
                draws[at : at + 2] = apply("min", *pair), apply("max", *pair)
        return as_tensor(vector(draws))

    members: dict[str, Any] = {
        "name": f"%ordered-{base.name}",
        "constraints": {"n": SIZE, **{f"p{at}": REAL for at in range(len(base.fields))}},
        "domain": Rising(base),
        "proper": base.proper,
        "density": staticmethod(density),
        "draw": staticmethod(draw),
    }
    return type(f"Ordered{base.__name__}", (ArrayFamily,), members)
