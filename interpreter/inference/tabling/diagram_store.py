"""Reduced ordered binary decision diagrams (Bryant 1986), and their probabilities.

A diagram is the number of its root, and its negation is that number with the last bit flipped.
Every operation counts its steps and can give up half way, which a library's cannot, and a bad
order of variables makes one operation take minutes. The code is in the subset of Python that
`llvm` compiles. Small stores are interpreted, since compiling would take longer than they do.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ....stdlib import numeric
from ....stdlib.numeric import INF

FALSE, TRUE, FULL = 0, 1, -1
INTERPRETED = 1 << 10
"""The capacity, in nodes, of a store that is not compiled."""
STEPS_PER_NODE = 4
_SIZE, _STEPS_LEFT = 0, 1
_NEARLY_ZERO = -1e-300
"""A log of zero would read as not yet counted."""


class Coin(NamedTuple):
    """A variable of the diagrams."""

    log_heads: float
    log_tails: float
    log_odds: float
    """What heads costs the likeliest explanation, in which tails costs nothing."""


class StoreFull(Exception):
    """A store has run out of nodes or of steps."""


class NodeTables(NamedTuple):
    """The arrays of a store. Those that are hashed into have a power of two as their length."""

    nodes: Any
    """The level and the two children of node n start at 2n, so that one read fetches them all."""
    buckets: Any
    """The hash table of the nodes, with open addressing."""
    computed: Any
    """Three operands and their result, for the last operation with each hash."""
    counts: Any


def _hash(a: int, b: int, c: int) -> int:
    mixed = (a * 12582917 + b * 4256249 + c * 741457) & 0x7FFFFFFF
    return mixed * 2654435761 >> 24


def node_parts(nodes: Any, node: int) -> tuple[int, int, int]:
    """A node's level, and its diagrams for heads and for tails."""
    flip = node & 1
    at = 2 * (node - flip)
    return nodes[at], nodes[at + 1] ^ flip, nodes[at + 2] ^ flip


def make_node(tables: NodeTables, level: int, high: int, low: int) -> int:
    if high == low:
        return low
    nodes, buckets, counts = tables.nodes, tables.buckets, tables.counts
    flip, mask = high & 1, len(buckets) - 1
    high, low = high ^ flip, low ^ flip
    at = _hash(level, high, low) & mask
    while buckets[at] != 0:
        node = buckets[at]
        if nodes[2 * node + 1] == high and nodes[2 * node + 2] == low and nodes[2 * node] == level:
            return node ^ flip  # type: ignore[no-any-return]
        at = (at + 1) & mask
    node = counts[_SIZE]
    if 2 * node == len(nodes):
        return FULL
    buckets[at], counts[_SIZE] = node, node + 2
    nodes[2 * node], nodes[2 * node + 1], nodes[2 * node + 2] = level, high, low
    return node ^ flip  # type: ignore[no-any-return]


def if_then_else(tables: NodeTables, test: int, then: int, otherwise: int) -> int:
    if test & 1:
        test, then, otherwise = test ^ 1, otherwise, then
    if then >> 1 == test >> 1:
        then = TRUE ^ then & 1
    if otherwise >> 1 == test >> 1:
        otherwise = otherwise & 1
    if test == FALSE or then == otherwise:
        return otherwise
    if then + otherwise == TRUE:
        return test ^ otherwise
    nodes, computed, counts = tables.nodes, tables.computed, tables.counts
    at = 4 * _hash(test, then, otherwise) & len(computed) - 1
    if computed[at] == test and computed[at + 1] == then and computed[at + 2] == otherwise:
        return computed[at + 3]  # type: ignore[no-any-return]
    counts[_STEPS_LEFT] -= 1
    if counts[_STEPS_LEFT] < 0:
        return FULL
    a, a_high, a_low = node_parts(nodes, test)
    b, b_high, b_low = node_parts(nodes, then)
    c, c_high, c_low = node_parts(nodes, otherwise)
    level = min(a, b, c)
    if a > level:
        a_high, a_low = test, test
    if b > level:
        b_high, b_low = then, then
    if c > level:
        c_high, c_low = otherwise, otherwise
    high = if_then_else(tables, a_high, b_high, c_high)
    low = FULL if high == FULL else if_then_else(tables, a_low, b_low, c_low)
    node = FULL if low == FULL else make_node(tables, level, high, low)
    computed[at], computed[at + 1], computed[at + 2], computed[at + 3] = test, then, otherwise, node
    return node


def weighted_count(nodes: Any, logs: Any, sides: Any, node: int) -> float:
    """A diagram's log probability, which is kept in `logs`. `sides` has two for each coin."""
    if node <= TRUE:
        return 0.0 if node == TRUE else -INF
    if logs[node] == 0:
        level, high, low = node_parts(nodes, node)
        heads = sides[2 * level] + weighted_count(nodes, logs, sides, high)
        tails = sides[2 * level + 1] + weighted_count(nodes, logs, sides, low)
        total = max(heads, tails) + numeric.log1p(numeric.exp(-abs(heads - tails)))
        logs[node] = min(total, _NEARLY_ZERO)
    return logs[node]  # type: ignore[no-any-return]


@cache
def _compiled(function: Callable[..., Any]) -> Any:
    from ...llvm import jit

    return jit(function)


class DiagramStore:
    """Diagrams over some coins, the first of which is at the top."""

    def __init__(self, coins: Sequence[Coin], capacity: int) -> None:
        self.coins = coins
        capacity = max(capacity, len(coins) + 1)
        self.is_compiled = capacity > INTERPRETED
        slots = 1 << (3 * capacity // 2).bit_length()
        self.tables = tables = NodeTables(*map(self._zeros, (4 * capacity, slots, slots, 2)))
        self.logs, sides = self._zeros(2 * capacity, float), self._zeros(2 * len(coins), float)
        tables.nodes[0], tables.counts[:] = len(coins), (2, STEPS_PER_NODE * capacity)
        sides[:] = [log for each in coins for log in (each.log_heads, each.log_tails)]
        self.heads = [int(make_node(tables, level, TRUE, FALSE)) for level in range(len(coins))]
        self._ite: Callable[[int, int, int], int] = self._bind(if_then_else, tables)
        self.log_probability: Callable[[int], float] = self._bind(
            weighted_count, tables.nodes, self.logs, sides
        )

    def _zeros(self, size: int, kind: type = int) -> Any:
        return np.zeros(size, kind) if self.is_compiled else [kind()] * size

    def _bind(self, function: Callable[..., Any], *arrays: Any) -> Any:
        """A function with its first arguments given. The rest are diagrams."""
        if not self.is_compiled:
            return partial(function, *arrays)
        from ...llvm.machine_code import argument_type

        rest = [int] * (function.__code__.co_argcount - len(arrays))
        return _compiled(function).routine(*map(argument_type, arrays), *rest).bind(*arrays)

    @property
    def size(self) -> int:
        return int(self.tables.counts[_SIZE]) // 2

    def ite(self, test: int, then: int, otherwise: int) -> int:
        if (node := self._ite(test, then, otherwise)) == FULL:
            raise StoreFull
        return node

    def both(self, one: int, other: int) -> int:
        return self.ite(one, other, FALSE)
