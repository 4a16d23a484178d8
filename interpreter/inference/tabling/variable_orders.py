"""Orders for the choices of a logic chart. The size of its diagrams depends on little else."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..exact.budget import DiagramBudget
from .chart import Item
from .logic_chart import GoalTable, LogicChart, LogicTable, Toss

MANY_CALLS = 12

Clause = tuple[dict[LogicTable, None], list[Toss]]
"""The calls that some choices tie together, as an edge ties its two ends, and those choices."""


def program_order(chart: LogicChart) -> Iterator[Toss]:
    """The order in which a run would first meet the choices, which suits a tree of calls."""
    pending: list[LogicTable | Toss] = [chart.root]
    seen = set()
    while pending:
        if (part := pending.pop()) not in seen:
            seen.add(part)
            if isinstance(part, Toss):
                yield part
            else:
                pending += reversed(part.parts.values())


def orders_of(chart: LogicChart) -> list[tuple[Toss, ...]]:
    """The orders that are worth trying, best first."""
    orders = [sweep_order(chart), program_order(chart)]
    has_cycles = any(isinstance(each, GoalTable) for each in chart.tables.values())
    if chart.rejection and not has_cycles and len({*chart.root.parts.values()}) > MANY_CALLS:
        orders.insert(0, sweep_order(chart, upwards=True))
    return [*dict.fromkeys(map(tuple, orders))]


def sweep_order(chart: LogicChart, *, upwards: bool = False) -> Iterator[Toss]:
    """A sweep across a network of calls, which keeps few of them half done at any time.

    Going `upwards`, from calls to their callers, suits much evidence that rests on the same calls.
    """
    tables: Any = dict.fromkeys(map(_unwrapped, chart.tables.values()))
    clauses = {table: [*_clauses_of(table)] for table in tables if _is_vertex(table)}
    around: dict[LogicTable | Toss, list[Clause]] = {table: [] for table in clauses}
    for clause in (each for own in clauses.values() for each in own):
        for table in clause[0]:
            around[table].append(clause)
    neighbours = {
        table: {x: False for ends, _ in own for x in ends if x is not table}
        for table, own in around.items()
    }
    for table, own in clauses.items():
        callees = {x for ends, _ in own for x in ends if x is not table}
        for callee in callees:
            # A call that is placed before its caller is costly, unless each calls the other.
            first, second = (callee, table) if upwards else (table, callee)
            neighbours[second][first] = not neighbours[first][second]
            neighbours[first][second] = False
    starts = [*map(_unwrapped, chart.root.parts.values())]
    sweeps = (_sweep(starts, neighbours, tie, chart.budget) for tie in _TIES)
    placed: set[LogicTable | Toss] = set()
    tosses: dict[Toss, None] = {}
    for part in min(sweeps, key=lambda sweep: sweep[0])[1]:
        placed.add(part)
        tosses |= dict.fromkeys(_own_tosses(part))
        for ends, tied in around.get(part, ()):
            if placed.issuperset(ends):
                tosses |= dict.fromkeys(tied)
    return iter(tosses | dict.fromkeys(program_order(chart)))


_TIES = (0, 1, 1), (0, 1, -1), (1, 0, -1)
"""Ways to break a tie between calls: the weights of a call's unplaced neighbours, of its placed
ones, and of when it was first met. Each suits other networks."""


def _sweep(
    starts: list[Any],
    neighbours: dict[Any, dict[Any, bool]],
    tie: tuple[int, ...],
    budget: DiagramBudget,
) -> tuple[int, list[Any]]:
    """A greedy order of the calls, after the sum of 2^k over its steps with k calls half done.

    `neighbours` says of each neighbour of a call whether it should come first.
    """
    placed: dict[Any, int] = {}
    """For each call that is placed, how many of its neighbours are not."""
    met: dict[Any, int] = {}
    cost = width = 0

    def growth(table: Any) -> tuple[int, ...]:
        counts = [placed[each] for each in neighbours.get(table, ()) if each in placed]
        waiting = len(neighbours.get(table, ())) - len(counts)
        rank = tie[0] * waiting - tie[1] * len(counts)
        early = any(calls and x not in placed for x, calls in neighbours.get(table, {}).items())
        return (
            early,
            (waiting > 0) - counts.count(1),
            rank,
            tie[2] * met.setdefault(table, len(met)),
        )

    for start in starts:
        candidates = {} if start in placed else {start: growth(start)}
        while candidates:
            budget.check_time()
            width += candidates.pop(table := min(candidates, key=candidates.__getitem__))[1]
            cost += 1 << width
            near = neighbours.get(table, {})
            placed[table] = sum(each not in placed for each in near)
            changed = [*near]
            for each in filter(placed.__contains__, near):
                placed[each] -= 1
                changed += neighbours[each] if placed[each] == 1 else ()
            candidates |= {each: growth(each) for each in changed if each not in placed}
    return cost, [*placed]


def _unwrapped(part: LogicTable | Toss) -> LogicTable | Toss:
    """The call or choice to which a call only passes its work on."""
    for _ in range(8):
        if isinstance(part, LogicTable) and len(part.parts) == 1:
            (part,) = part.parts.values()
    return part


def _is_vertex(part: LogicTable | Toss) -> bool:
    """Whether a part is a call that leads to further calls, and not only to choices."""
    return isinstance(part, LogicTable) and any(
        isinstance(_unwrapped(each), LogicTable) for each in part.parts.values()
    )


def _own_tosses(part: LogicTable | Toss) -> list[Toss]:
    if isinstance(part, Toss):
        return [part]
    found = () if _is_vertex(part) else map(_unwrapped, part.parts.values())
    return [each for each in found if isinstance(each, Toss)]


def _clauses_of(table: LogicTable) -> Iterator[Clause]:
    """A table's calls and choices in groups, each a chain of conditions such as `and` makes."""
    clause_of: dict[Item, Clause] = {}
    for item, part in table.parts.items():
        part, (source, *_) = _unwrapped(part), item.edges[0]
        clause = clause_of.pop(source, None) if len(item.edges) == 1 else None
        if clause is None or (_is_vertex(part) and len(clause[0]) > 1):
            yield (clause := ({table: None}, []))
        clause_of[item] = clause
        if isinstance(part, LogicTable) and _is_vertex(part):
            clause[0][part] = None
        clause[1].extend(_own_tosses(part))
