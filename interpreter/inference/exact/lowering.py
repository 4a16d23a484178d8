"""From a graph's factors to the terms of a count."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import inf

import numpy as np

from ....stdlib.errors import Unsupported
from ...graph.densities import support
from ...graph.factors import (
    GraphFactor,
    ScoredFactor,
    flatten,
    of_kind,
    scored,
)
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
)
from ...graph.unroll import unroll, written_out
from ..bitblast.conditional_rewriting import select_chainer
from .budget import DiagramBudget
from .counting_problem import Problem, Values, WeightTerm
from .integer_bits import with_bits
from .weighted_counting import WeightedCounter

NODES_A_SECOND = 60_000
"""Nodes are written out and counted no faster than this."""


class UnrolledProgram:
    """A graph without plates, and its factors in a form that suits counting."""

    def __init__(self, graph: Graph, budget: DiagramBudget) -> None:
        factors = flatten(graph.body)
        size = sum(
            each.passes * (1 + len(walk(each.nodes, lambda node: node.axes))) for each in factors
        )
        budget.check_time(size / NODES_A_SECOND)
        if any(each.plates for each in factors):
            graph = unroll(graph)
        else:
            graph = replace(
                graph, result=written_out(graph.result), predicts=written_out(graph.predicts)
            )
        self.graph = with_bits(graph)
        self.plain = select_chainer()
        factors = flatten(self.graph.body)
        self.factors: list[ScoredFactor] = []
        for factor in scored(factors):
            budget.check_time()
            self.factors.append(factor.rewritten(self.plain))
        self._checks = of_kind(factors, Check)

    @property
    def checks(self) -> list[GraphFactor[Check]]:
        return [each.rewritten(self.plain) for each in self._checks]


def add_choice(problem: Problem, factor: ScoredFactor, values: Values) -> None:
    assert isinstance(factor.statement, Choice)
    choice, log = factor.statement.entry, factor.log_weight
    if factor.guard is not TRUE:
        # A choice that is not made has one value, so that it adds no rows.
        log = select(factor.guard, log, select(choice.equals(values.item(0)), 0.0, NEVER))
    problem.domains[choice] = values
    problem.priors[choice] = WeightTerm(log, factor.order, factor.statement.site)


def add_evidence(problem: Problem, factor: ScoredFactor) -> None:
    guards = _alternatives(factor.guard) if factor.log_weight is NEVER else [factor.guard]
    for guard in guards:
        log, hits = select(guard, factor.log_weight, 0.0), select(guard, factor.point_masses, ZERO)
        problem.evidence.append(WeightTerm(log, factor.order, factor.statement.site, hits))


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
        record = tuple(map(rewrite, map(select_chainer(), (choice.guard, *ends))))
        counter = WeightedCounter(Problem(earlier.domains), [record], budget)
        made, lows, highs = counter.marginals([record])[record].columns
        valid = made & (lows <= highs)
        low, high = (lows[valid].min(), highs[valid].max()) if valid.any() else (0, 0)
    if high - low == inf:
        message = "this choice has no bound; use bitblast, enumerate or smc"
        raise Unsupported(message, choice.site.position)
    budget.check_edges(3 * (high - low + 1), choice.site.position)
    return np.arange(int(low), int(high) + 1)
