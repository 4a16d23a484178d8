"""The chart: each different state of each different call, and the ways to reach it.

As in Earley's parser, a state that makes a call waits on that call's table, and goes on once for
each result that the table has or later gets. So recursion on the left needs no special care.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from ....stdlib.errors import Unsupported
from ....stdlib.values import Table, Value, brief
from ...syntax.core_tree import Site
from ..exact.budget import DiagramBudget
from .machine import EDGE_COST, ChartMachine, Frame, Reason, Stop
from .value_keys import ValueKeys


class Item:
    """A state or a result of one call. Its weight is the sum, over its `edges`, of the product of
    two other items and a constant, which is given as a log."""

    __slots__ = ("done", "edges", "gain", "score", "stop", "table")
    stop: Any
    table: CallTable

    def __init__(self, edges: list[tuple[Item, Item, float]]) -> None:
        self.edges = edges
        self.done = False
        self.score = 0.0
        """The log weight of the best way to it that is known."""
        self.gain = 0.0
        """The part of the score that comes of weights above 1."""

    def inputs(self) -> list[Item]:
        return [each for edge in self.edges for each in edge[:2]]


ONE = Item([])


class CallTable:
    """All that is known of one call."""

    def __init__(self) -> None:
        self.items: dict[Hashable, Item] = {}
        self.results: list[Item] = []
        self.waiters: list[Item] = []


class Chart:
    """Subclasses say in which order items are expanded, and what a choice and a call mean."""

    def __init__(self, machine: ChartMachine, budget: DiagramBudget) -> None:
        self.machine = machine
        self.budget = budget
        self.keys = ValueKeys()
        self.tables: dict[Hashable, Any] = {}
        self.edges = self.merges = 0
        self.rejection: Site | None = None

    def schedule(self, item: Item, is_new: bool) -> None:
        """Note that an item has got another edge."""
        raise NotImplementedError

    def choose(self, item: Item) -> None:
        raise NotImplementedError

    def call(self, item: Item) -> None:
        raise NotImplementedError

    def arrive(self, table: CallTable, stop: Stop, left: Item, right: Item, log: float) -> None:
        """Add the edge by which the machine has just come to a stop."""
        reason, subject, frame = stop
        self.edges += 1
        if reason is Reason.REJECTION:
            self.rejection = subject
            return
        key_of = self.keys.of
        if frame is None:
            memory = self.machine.run.memory
            stop, key = (reason, (subject, memory), None), (key_of(subject), key_of(memory))
        else:
            parts = (subject,) if reason is Reason.CHOICE else (subject[0], *subject[1])
            key = frame.block, *map(key_of, (frame.memory, *frame.values, *parts))  # type: ignore[assignment]
        edge = left, right, log + self.machine.log_weight
        if item := table.items.get(key):
            self.merges += 1
            item.edges.append(edge)
            self.schedule(item, False)
        else:
            item = table.items[key] = Item([edge])
            item.stop, item.table = stop, table
            self.schedule(item, True)

    def expand(self, item: Item) -> None:
        self.budget.check_time()
        self.budget.check_edges(EDGE_COST * self.edges, self.machine.position)
        item.done = True
        if item.stop[0] is Reason.CHOICE:
            self.machine.position = item.stop[2].block.position
            self.choose(item)
        elif item.stop[0] is Reason.CALL:
            self.call(item)
        else:
            item.table.results.append(item)
            for waiter in item.table.waiters:
                self.deliver(item, waiter)

    def wait(self, waiter: Item, table: CallTable) -> None:
        table.waiters.append(waiter)
        for result in table.results:
            self.deliver(result, waiter)

    def deliver(self, result: Item, waiter: Item) -> None:
        frame: Frame = waiter.stop[2]
        stop = self.machine.resume(frame, result.stop[1][0], self.memory_after(result))
        self.arrive(waiter.table, stop, waiter, result, 0.0)

    def memory_after(self, result: Item) -> Table | None:
        """The memory with which a caller goes on, if it is not the caller's own."""
        return None


def support_of(distribution: Value) -> Iterator[Value]:
    if (values := distribution.support()) is None:
        raise Unsupported(f"exact cannot list the values of {brief(distribution)}; use smc or lmh")
    return (each for each in values)


def strong_components(
    roots: Iterable[Item], inputs: Callable[[Item], list[Item]] = Item.inputs
) -> Iterator[list[Item]]:
    """The items that some roots depend on, in groups that depend on one another, inputs first.

    This is Tarjan's algorithm, with its own stack.
    """
    finished = 1 << 62
    lowest: dict[Item, int] = {}
    open_items: list[Item] = []
    path: list[tuple[Item, int, Iterator[Item]]] = [(start := Item([]), 0, iter(roots))]
    lowest[start] = 0
    while True:
        item, place, remaining = path[-1]
        for each in remaining:
            if (known := lowest.get(each)) is None:
                lowest[each] = len(open_items)
                path.append((each, len(open_items), iter(inputs(each))))
                open_items.append(each)
                break
            if known < lowest[item]:
                lowest[item] = known
        else:
            path.pop()
            if not path:
                return
            if lowest[item] == place:
                component = open_items[place:]
                del open_items[place:]
                for each in component:
                    lowest[each] = finished
                yield component
            elif lowest[item] < lowest[caller := path[-1][0]]:
                lowest[caller] = lowest[item]


def is_cyclic(component: list[Item], inputs: Callable[[Item], list[Item]] = Item.inputs) -> bool:
    return len(component) > 1 or component[0] in inputs(component[0])
