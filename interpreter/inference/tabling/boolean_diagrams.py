"""The formulas of a logic chart as binary decision diagrams.

A choice among n values is n - 1 coins: its value is that of the first coin to come up, or else its
likeliest. Goals that depend on one another start false, and are worked out until none changes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import accumulate, islice
from math import expm1, log
from typing import Any, TypeVar

import numpy as np

from ....stdlib.errors import Unsupported
from ..exact.budget import DiagramBudget
from .chart import ONE, Item, is_cyclic, strong_components
from .diagram_store import FALSE, INTERPRETED, TRUE, Coin, DiagramStore, StoreFull
from .logic_chart import GoalTable, LogicChart, Toss
from .variable_orders import orders_of

CAPACITIES = INTERPRETED, 40_000, 650_000
"""A large store is slow at first, since its hash tables touch many new pages."""
FEW_COINS = 40
"""With more than these, a store is compiled from the start."""
NODE_COST = 2
"""A node takes as much of the budget as so many edges."""
FEW_RESULTS = 3
MOST_COINS = 20_000
"""An operation recurses once for each coin."""
Found = TypeVar("Found")


def coins_of(toss: Toss) -> list[Coin]:
    logs = toss.logs
    if toss.is_weight:
        return [Coin(logs[0], log(-expm1(logs[0])), logs[0])]
    tails = [*accumulate(logs[::-1], lambda a, b: float(np.logaddexp(a, b)))][::-1]
    return [
        Coin(logs[at] - tails[at], tails[at + 1] - tails[at], logs[at] - logs[-1])
        for at in range(len(logs) - 1)
    ]


class ChartFormulas:
    """The diagram of each item that is asked for, with the coins in one order."""

    def __init__(self, tosses: Iterable[Toss], store: Any, budget: DiagramBudget) -> None:
        """`store` is a `DiagramStore` of the tosses' coins, or has its Boolean operations."""
        coins = {toss: coins_of(toss) for toss in tosses}
        self.store = store
        self.budget = budget
        self.diagrams = {ONE: TRUE}
        heads = iter(store.heads)
        for toss, own in coins.items():
            all_tails = TRUE
            for outcome, coin in zip(toss.outcomes, islice(heads, len(own)), strict=False):
                self.diagrams[outcome] = store.both(all_tails, coin)
                all_tails = store.both(all_tails, coin ^ 1)
            self.diagrams.setdefault(toss.outcomes[-1], all_tails)

    def build(self, roots: Iterable[Item]) -> None:
        for component in strong_components(roots, _inputs):
            self.budget.check_time()
            if is_cyclic(component, _inputs):
                self._least_fixed_point(component)
            elif component[0] not in self.diagrams:
                self._update(component[0])

    def _update(self, item: Item) -> None:
        diagrams = self.diagrams
        if goal := _goal_of(item):
            diagrams[item] = diagrams[goal.proof] ^ (item is goal.results[0])
            return
        pairs, store = (
            [(diagrams[left], diagrams[right]) for left, right, _ in item.edges],
            self.store,
        )
        if len(pairs) == 2 and pairs[0][1] == pairs[1][1] ^ 1:
            diagrams[item] = store.ite(pairs[0][1], pairs[0][0], pairs[1][0])
            return
        total = FALSE
        for left, right in pairs:
            total = store.ite(total, TRUE, store.both(left, right))
        diagrams[item] = total

    def _least_fixed_point(self, component: list[Item]) -> None:
        members, diagrams = set(component), self.diagrams
        goals = [*dict.fromkeys(filter(None, map(_goal_of, reversed(component))))]

        def inner_inputs(item: Item) -> list[Item]:
            return [x for x in item.inputs() if x in members and not _goal_of(x)]

        bodies: dict[GoalTable, list[Item]] = {}
        for goal in goals:
            groups = [*strong_components([goal.proof], inner_inputs)]
            if any(is_cyclic(each, inner_inputs) for each in groups):
                break
            bodies[goal] = [item for (item,) in groups]
            diagrams[goal.results[0]] = TRUE
            diagrams[goal.results[1]] = FALSE
        if not goals or len(bodies) < len(goals):
            raise Unsupported("this recursion goes round in a cycle; use tabled in place of mem")
        readers: dict[GoalTable, set[GoalTable]] = {goal: set() for goal in goals}
        for goal, body in bodies.items():
            for read in {_goal_of(x) for item in body for x in item.inputs()} & readers.keys():
                readers[read].add(goal)  # type: ignore[index]
        stale, first = set(goals), True
        while stale:
            # The first round reads only false goals, so two that deny each other both fall later.
            for goal in goals:
                if goal in stale:
                    stale.remove(goal)
                    self.budget.check_time()
                    for item in bodies[goal]:
                        self._update(item)
                    if not first and self._raise_goal(goal):
                        stale |= readers[goal]
            for goal in goals if first else ():
                if self._raise_goal(goal):
                    stale |= readers[goal]
            first = False
            goals.reverse()

    def _raise_goal(self, goal: GoalTable) -> bool:
        """Give callers what has now been proved, and say whether that is more than before."""
        old, new = self.diagrams[goal.results[1]], self.diagrams[goal.proof]
        if old == new:
            return False
        if self.store.ite(old, new, TRUE) != TRUE:
            raise Unsupported("a tabled predicate depends on its own negation")
        for result in goal.results:
            self._update(result)
        return True


def _goal_of(item: Item) -> GoalTable | None:
    """The goal, if an item is one of the two results that a goal gives its callers."""
    table = None if item.edges else getattr(item, "table", None)
    return table if isinstance(table, GoalTable) else None


def _inputs(item: Item) -> list[Item]:
    return [goal.proof] if (goal := _goal_of(item)) else item.inputs()


def reverse_paths(result: Item) -> None:
    """Rewrite a result's formula to read from the end of its call back to the start.

    A state then stands for the ways on from it to the result, which is one if-then-else. The ways
    to a state would also deny each earlier alternative, which makes several times as many nodes.
    """
    mirrors, pending, start = {result: ONE}, [result], Item([])
    mirrors[ONE] = start
    while pending:
        for left, right, _ in (item := pending.pop()).edges:
            if left not in mirrors:
                mirrors[left] = Item([])
                pending.append(left)
            mirrors[left].edges.append((mirrors[item], right, 0.0))
    result.edges = start.edges


def split_at_cuts(results: list[Item]) -> None:
    """Part a query at the states that all its runs pass through, as they do between conditions.

    Each stretch then has a formula of its own, which need not repeat the evidence before it. Those
    are joined in pairs, so that few of the conjunctions are large.
    """

    def earlier(item: Item) -> list[Item]:
        return [left for left, _, _ in item.edges]

    groups = [*strong_components([Item([(each, ONE, 0.0) for each in results])], earlier)]
    if any(is_cyclic(each, earlier) for each in groups):
        return
    places = {item: place for place, (item,) in enumerate(groups)}
    stretches, reach = [], len(places)
    for item, place in reversed(places.items()):
        if place == reach and item is not ONE and item not in results:
            stretches.append(Item(item.edges))
            item.edges = [(ONE, ONE, 0.0)]
            item = stretches[-1]
        reach = min([reach, *map(places.__getitem__, earlier(item))])
    while len(stretches) > 1:
        pairs = zip(stretches[::2], [*stretches[1::2], ONE], strict=False)
        stretches = [Item([(one, other, 0.0)]) for one, other in pairs]
    for result in results if stretches else ():
        result.edges = [(Item(result.edges), stretches[0], 0.0)]


def with_formulas(
    chart: LogicChart, work: Callable[[ChartFormulas], Found], is_needless: Callable[[], bool]
) -> Found:
    """Do some work on diagrams, under the first order of the coins that fits in a growing space.
    `is_needless` says whether to give up once they have proved large."""
    orders = orders_of(chart)
    split_at_cuts(chart.root.results)
    for table in chart.tables.values():
        results = [table.proof] if isinstance(table, GoalTable) else table.results
        for result in results if len(results) <= FEW_RESULTS else ():
            reverse_paths(result)
    coins = sum(max(len(toss.logs) - 1, toss.is_weight) for toss in orders[0])
    if coins > MOST_COINS:
        raise Unsupported(f"exact takes at most {MOST_COINS:,} remembered choices; use smc or lmh")
    most = chart.budget.max_edges // NODE_COST + 1
    most = most if coins <= FEW_COINS else max(most, INTERPRETED + 1)
    capacities = sorted({min(each, most) for each in (*CAPACITIES[coins > FEW_COINS :], most)})
    # Each order gets its turn in a space only after the one before it has failed in a larger.
    tries = [
        (rank + at, at, size) for rank, size in enumerate(capacities) for at in range(len(orders))
    ]
    for _, at, capacity in sorted(tries):
        if at and capacity == INTERPRETED < most:
            continue
        with suppress(StoreFull):
            store = DiagramStore([x for toss in orders[at] for x in coins_of(toss)], capacity)
            return work(ChartFormulas(orders[at], store, chart.budget))
        if capacity >= CAPACITIES[-1] and is_needless():
            break
    raise chart.budget.too_many_edges()
