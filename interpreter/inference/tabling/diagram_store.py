"""Reduced ordered binary decision diagrams (Bryant 1986), each node with its log probability.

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
INTERPRETED = 1 << 12
"""The capacity, in nodes, of a store that is not compiled."""
STEPS_PER_NODE = 4
_SIZE, _STEPS_LEFT = 0, 1


class Coin(NamedTuple):
    """A variable of the diagrams."""

    log_heads: float
    log_tails: float
    log_odds: float
    """What heads costs the likeliest explanation, in which tails costs nothing."""


class StoreFull(Exception):
    """A store has run out of nodes or of steps."""


class NodeTables(NamedTuple):
    """`levels`, `highs`, `lows` and `logs` have an entry for each node and for its negation."""

    levels: Any
    highs: Any
    lows: Any
    logs: Any
    buckets: Any
    """The hash table of the nodes, with open addressing."""
    computed: Any
    """Three operands and their result, for the last operation with each hash."""
    counts: Any
    log_heads: Any
    log_tails: Any


def _log_add(one: float, other: float) -> float:
    return max(one, other) + numeric.log1p(numeric.exp(-abs(one - other)))


def _hash(a: int, b: int, c: int, size: int) -> int:
    mixed = (a * 12582917 + b * 4256249 + c * 741457) & 0x7FFFFFFF
    return (mixed * 2654435761 >> 24) % size


def make_node(tables: NodeTables, level: int, high: int, low: int) -> int:
    if high == low:
        return low
    levels, highs, lows, logs, buckets, _, counts, log_heads, log_tails = tables
    flip = high & 1
    high, low = high ^ flip, low ^ flip
    at = _hash(level, high, low, len(buckets))
    while buckets[at] != 0:
        node = buckets[at]
        if highs[node] == high and lows[node] == low and levels[node] == level:
            return node ^ flip  # type: ignore[no-any-return]
        at = (at + 1) % len(buckets)
    node = counts[_SIZE]
    if node == len(levels):
        return FULL
    buckets[at], counts[_SIZE] = node, node + 2
    for side in range(2):
        levels[node + side], highs[node + side], lows[node + side] = level, high ^ side, low ^ side
        heads, tails = log_heads[level] + logs[high ^ side], log_tails[level] + logs[low ^ side]
        logs[node + side] = _log_add(heads, tails)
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
    levels, highs, lows = tables.levels, tables.highs, tables.lows
    computed, counts = tables.computed, tables.counts
    at = 4 * _hash(test, then, otherwise, len(computed) // 4)
    if computed[at] == test and computed[at + 1] == then and computed[at + 2] == otherwise:
        return computed[at + 3]  # type: ignore[no-any-return]
    counts[_STEPS_LEFT] -= 1
    if counts[_STEPS_LEFT] < 0:
        return FULL
    level = min(levels[test], levels[then], levels[otherwise])
    a, b, c = levels[test] == level, levels[then] == level, levels[otherwise] == level
    high = if_then_else(
        tables,
        highs[test] if a else test,
        highs[then] if b else then,
        highs[otherwise] if c else otherwise,
    )
    if high == FULL:
        return FULL
    low = if_then_else(
        tables,
        lows[test] if a else test,
        lows[then] if b else then,
        lows[otherwise] if c else otherwise,
    )
    node = FULL if low == FULL else make_node(tables, level, high, low)
    computed[at], computed[at + 1], computed[at + 2], computed[at + 3] = test, then, otherwise, node
    return node


@cache
def _compiled_if_then_else() -> Any:
    from ...llvm import jit

    return jit(if_then_else)


class DiagramStore:
    """Diagrams over some coins, the first of which is at the top."""

    def __init__(self, coins: Sequence[Coin], capacity: int) -> None:
        self.coins = coins
        capacity = max(capacity, len(coins) + 1)
        interpreted = capacity <= INTERPRETED

        def zeros(size: int, kind: type = int) -> Any:
            return [kind()] * size if interpreted else np.zeros(size, kind)

        sizes = [2 * capacity] * 5 + [4 * capacity, 2, len(coins), len(coins)]
        kinds = int, int, int, float, int, int, int, float, float
        self.tables = tables = NodeTables(*map(zeros, sizes, kinds))
        tables.levels[:2], tables.logs[:2] = [len(coins)] * 2, [-INF, 0.0]
        tables.counts[:] = 2, STEPS_PER_NODE * capacity
        tables.log_heads[:] = [each.log_heads for each in coins]
        tables.log_tails[:] = [each.log_tails for each in coins]
        self.heads = [int(make_node(tables, level, TRUE, FALSE)) for level in range(len(coins))]
        self._ite: Callable[[int, int, int], int] = partial(if_then_else, tables)
        if not interpreted:
            from ...llvm.machine_code import argument_type

            routine = _compiled_if_then_else().routine(argument_type(tables), int, int, int)
            self._ite = routine.bind(tables)

    @property
    def size(self) -> int:
        return int(self.tables.counts[_SIZE]) // 2

    def ite(self, test: int, then: int, otherwise: int) -> int:
        if (node := self._ite(test, then, otherwise)) == FULL:
            raise StoreFull
        return node

    def both(self, one: int, other: int) -> int:
        return self.ite(one, other, FALSE)

    def log_probability(self, node: int) -> float:
        return float(self.tables.logs[node])
