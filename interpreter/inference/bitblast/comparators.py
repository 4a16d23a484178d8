"""Comparing sums of numbers whose bits are coins.

Taken from the top bit down, only a few running totals are still too close to call. So the diagram
is linear in the number of bits, where one that tried every value would be exponential.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf

import numpy as np

from ...graph.nodes import Constant, Node, apply, constant, operands_of, select
from ...graph.rewrite import affine_terms, walk

MOST_COMPARISONS = 4
"""Comparisons that share numbers all advance bit by bit together, so their totals multiply."""


@dataclass
class BinaryNumber:
    """`start`, plus the value of each digit whose coin is true. Values are `width` apart."""

    start: Node
    digits: list[tuple[float, Node]]
    width: float

    @property
    def value(self) -> Node:
        return sum((select(coin, value, 0.0) for value, coin in self.digits), self.start)


def running_total(
    difference: Node, numbers: Mapping[Node, BinaryNumber]
) -> tuple[Node, Node] | None:
    """A linear function of some numbers as a running total of their digits, largest first, which
    is infinite once its sign is settled. Also its largest change across a cell."""
    total, factors = _linear(difference, numbers)
    if not factors:
        return None
    digits = []
    for choice, factor in factors.items():
        total += factor * numbers[choice].start
        digits += [(factor * value, coin) for value, coin in numbers[choice].digits]
    width = max((factor * numbers[choice].width for choice, factor in factors.items()), key=abs)
    digits.sort(key=lambda digit: -abs(digit[0]))
    values = np.array([value for value, _ in digits])
    to_gain, to_lose = (
        side[::-1].cumsum()[::-1] for side in (values.clip(0), -values.clip(None, 0))
    )
    for (value, coin), gain, loss in zip(digits, to_gain.tolist(), to_lose.tolist(), strict=True):
        settled = select(total > loss + abs(width), inf, total)
        total = select(total < -gain - abs(width), -inf, settled) + select(coin, value, 0.0)
    return total, constant(width)


def _linear(root: Node, numbers: Mapping[Node, BinaryNumber]) -> tuple[Node, dict[Node, float]]:
    """The factor of each number in a sum, and all the rest of the sum."""
    shares: dict[Node, float] = defaultdict(float, {root: 1.0})
    rest: Node = constant(0.0)
    factors = {}
    for node in reversed(walk([root], lambda node: node.kind is not bool)):
        if not (share := shares.get(node)):
            continue
        if node in numbers:
            factors[node] = share
        elif terms := _terms(node):
            for factor, term in terms:
                shares[term] += share * factor
        else:
            rest += share * apply("float", node)
    return rest, dict(reversed(factors.items()))


def _terms(node: Node) -> list[tuple[float, Node]]:
    if (inner := operands_of("float", node)) and inner[0].kind is int:
        return [(1.0, inner[0])]
    terms = affine_terms(node)
    known = [(factor.value, term) for term, factor in terms if type(factor) is Constant]
    return known if len(known) == len(terms) and all(abs(each) < inf for each, _ in known) else []


def coupled_numbers(groups: Iterable[frozenset[Node]], among: Iterable[Node]) -> set[Node]:
    """The numbers that comparisons couple to too many others, or to a number that is not written as
    bits."""
    linked = Counter[frozenset[Node]]()
    for group in groups:
        touching = [other for other in linked if other & group]
        count = 1 + sum(map(linked.pop, touching))
        linked[group.union(*touching)] = count
    allowed = set(among)
    return set[Node]().union(
        *(group for group, count in linked.items() if count > MOST_COMPARISONS or group - allowed)
    )
