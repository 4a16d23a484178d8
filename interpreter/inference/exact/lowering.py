"""From a graph's statements to the terms of a count."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf, prod

import numpy as np

from ....stdlib.errors import Unsupported
from ...graph.densities import log_weight, point_masses, support
from ...graph.nodes import (
    FALSE,
    NEVER,
    TRUE,
    ZERO,
    Apply,
    Constant,
    Node,
    operands_of,
    select,
)
from ...graph.rewrite import Rewrite, walk
from ...graph.statements import (
    Check,
    Choice,
    Graph,
    Observation,
    Plate,
    Weighting,
    nodes_in,
    statements,
)
from ...graph.unroll import unroll, written_out
from ..bitblast.select_rewriting import plain
from .budget import DiagramBudget
from .integer_bits import with_bits
from .problem import Problem, Values, WeightTerm
from .weighted_counting import WeightedCounter

NODES_A_SECOND = 60_000
"""Nodes are written out and counted no faster than this."""


@dataclass(frozen=True)
class Step:
    """A statement outside any plate, with its log weight where its guard holds."""

    statement: Choice | Observation | Weighting
    order: int
    guard: Node
    log: Node
    hits: Node = ZERO

    def rewritten(self, rewrite: Rewrite) -> Step:
        return Step(self.statement, self.order, *map(rewrite, (self.guard, self.log, self.hits)))


class UnrolledProgram:
    """A graph written out, with the densities of its statements."""

    def __init__(self, graph: Graph, budget: DiagramBudget) -> None:
        budget.check_time(_size(graph) / NODES_A_SECOND)
        self.graph = with_bits(_without_plates(graph))
        self.steps: list[Step] = []
        self.checks: dict[int, Check] = {}
        self.plain = plain()
        for order, statement in enumerate(self.graph.body):
            budget.check_time()
            if isinstance(statement, Check):
                self.checks[order] = statement
                continue
            assert isinstance(statement, Choice | Observation | Weighting)
            hits: Node = ZERO
            if isinstance(statement, Observation):
                hits = point_masses(statement.law, statement.value)
            step = Step(statement, order, statement.guard, log_weight(statement), hits)
            self.steps.append(step.rewritten(self.plain))


def add_choice(problem: Problem, step: Step, values: Values) -> None:
    assert isinstance(step.statement, Choice)
    choice, log = step.statement.entry, step.log
    if step.guard is not TRUE:
        # A choice that is not made has one value, so that it adds no rows.
        log = select(step.guard, log, select(choice.equals(values.item(0)), 0.0, NEVER))
    problem.domains[choice] = values
    problem.priors[choice] = WeightTerm(log, step.order, step.statement.site)


def add_evidence(problem: Problem, step: Step) -> None:
    guards = _alternatives(step.guard) if step.log is NEVER else [step.guard]
    for guard in guards:
        log, hits = select(guard, step.log, 0.0), select(guard, step.hits, ZERO)
        problem.evidence.append(WeightTerm(log, step.order, step.statement.site, hits))


def _without_plates(graph: Graph) -> Graph:
    if any(isinstance(each, Plate) for each in graph.body):
        return unroll(graph)
    return replace(graph, result=written_out(graph.result), predicts=written_out(graph.predicts))


def _size(graph: Graph) -> int:
    """About how many nodes its loops will have when they are written out."""
    size = 0
    for each, plates in statements(graph.body):
        passes = prod(plate.axis.size for plate in plates)
        if isinstance(each, Plate):
            passes, roots = passes * each.axis.size, [store.step for store in each.recurrences]
        else:
            roots = nodes_in(each)
        size += passes * (1 + len(walk(roots, lambda node: node.axes)))
    return size


def _alternatives(failure: Node) -> Iterator[Node]:
    """The ways to fail a condition, each of which may rule out runs before the others are known."""
    pending: list[tuple[Node, Node]] = [(TRUE, failure)]
    while pending:
        guard, test = pending.pop()
        negated = operands_of("not", test)
        both = operands_of("and", test)
        if either := operands_of("or", test):
            pending += ((guard, each) for each in either)
        elif negated and (needed := operands_of("and", negated[0])):
            pending += ((guard, ~each) for each in needed)
        elif both and guard is TRUE and type(both[1]) is Apply and both[1].op == "not":
            pending.append((both[0], both[1]))
        elif test is not FALSE:
            yield guard & test


def bounded_domain(
    choice: Choice, earlier: Problem, budget: DiagramBudget, rewrite: Rewrite = lambda node: node
) -> Values:
    """Every value of a discrete choice."""
    if choice.kind is bool:
        return np.array([False, True])
    low, high = choice.low, choice.high
    ends = support(choice.law) if high - low == inf else ()
    if ends and not any(type(end) is Constant and abs(end.value) == inf for end in ends):
        record = tuple(map(rewrite, map(plain(), (choice.guard, *ends))))
        counter = WeightedCounter(Problem(earlier.domains), [record], budget)
        made, lows, highs = counter.marginals([record])[record].columns
        valid = made & (lows <= highs)
        low, high = (lows[valid].min(), highs[valid].max()) if valid.any() else (0, 0)
    if high - low == inf:
        message = "this choice has no bound; use bitblast, enumerate or smc"
        raise Unsupported(message, choice.site.position)
    budget.check_edges(3 * (high - low + 1), choice.site.position)
    return np.arange(int(low), int(high) + 1)
