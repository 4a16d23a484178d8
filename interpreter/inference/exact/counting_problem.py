"""A graph as a weighted count: choices with finitely many values each, and weights on them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...graph.nodes import (
    NEVER,
    ZERO,
    Constant,
    Node,
    Store,
    apply,
    constant,
    operands_of,
    read,
    select,
)
from ...syntax.core_tree import Site

Values = NDArray[Any]
Record = tuple[Node, ...]
"""Nodes whose joint posterior is wanted."""


@dataclass(frozen=True, eq=False)
class WeightTerm:
    """A factor of a run's weight: its `log`, and the point masses that it `hits`.

    `order` is the place of its statement in the program.
    """

    log: Node
    order: int
    site: Site | None = None
    hits: Node = ZERO


@dataclass
class Problem:
    """A choice is the node that reads it. They are listed in a good order to go through them.

    A choice's prior adds up to 1 unless the evidence depends on it. So one that neither the
    evidence nor the question depends on is left out of a count.
    """

    domains: dict[Node, Values] = field(default_factory=dict)
    priors: dict[Node, WeightTerm] = field(default_factory=dict)
    evidence: list[WeightTerm] = field(default_factory=list)

    @property
    def terms(self) -> list[WeightTerm]:
        return [*self.priors.values(), *self.evidence]

    def pinned(self) -> dict[Node, Values]:
        """The choices that a condition leaves one value, as `(condition (= x 3))` does.

        Other evidence may be NaN in the runs that a later condition drops, and must be seen there.
        """
        found: dict[Node, Values] = {}
        for term in self.evidence:
            arms = operands_of("select", term.log)
            if arms.count(NEVER) != 1 or not all(type(each) is Constant for each in arms[1:]):
                break
            test, holds = arms[0], arms[2] is NEVER
            choice, value = (holds and operands_of("eq", test)) or (test, constant(holds))
            if type(value) is Constant and value.value in self.domains.get(choice, ()):
                found[choice] = np.array(value.value, choice.kind)
        return found


class _CoinStore(Store):
    kind = bool
    shape = ()


def add_coin(problem: Problem, chance: Node, against: Node) -> Node:
    """A new choice, which is true and false with these probabilities."""
    coin = read(_CoinStore())
    problem.domains[coin] = np.array([False, True])
    problem.priors[coin] = WeightTerm(apply("log", select(coin, chance, against)), -1)
    return coin
