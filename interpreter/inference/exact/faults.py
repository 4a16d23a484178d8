"""Finding a fault that some run of a program reaches with its weight still above zero."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from math import inf, log, prod
from typing import cast

import numpy as np

from ....stdlib.errors import LambethError, Position
from ...graph.evaluation import computer
from ...graph.factors import (
    GraphFactor,
)
from ...graph.faults import explain
from ...graph.nodes import TRUE, Node, apply, select
from ...graph.rewrite import walk
from ...graph.statements import Check, Choice
from ..bitblast.grids import FEWEST_BITS, Grid
from ..core.initial_search import impossible
from .budget import DiagramBudget, DiagramTimeout, TooLarge
from .counting_problem import Problem, WeightTerm
from .diagram_builder import Impossible
from .lowering import UnrolledProgram, add_choice, add_evidence, bounded_domain
from .weighted_counting import WeightedCounter

UNLIKELY = 1e-9
_FEW_COMBINATIONS = 1 << 16
_FEW_NODES = 400


Suspect = GraphFactor[Check]
"""A check that some run may fail."""


def nan_checks(terms: Iterable[WeightTerm]) -> list[Suspect]:
    def suspect(term: WeightTerm) -> Suspect:
        position = cast(Position, term.site and term.site.position)  # Only the error uses it.
        error = LambethError("the log weight here is NaN", position)
        check = Check(position, TRUE, term.log.equals(term.log), (), lambda _: error)
        return GraphFactor(check, order=term.order)

    return [*map(suspect, terms)]


def raise_first(
    problem: Problem, suspects: Iterable[Suspect], budget: DiagramBudget, tolerated: float = 0.0
) -> None:
    """Raise the first fault whose probability, given the evidence before it, is above `tolerated`.

    Each suspect that cannot be cleared cheaply takes a count of the program up to it.
    """
    left = [each for each in suspects if not _cleared(problem, each.statement.fails, budget)]
    for suspect in sorted(_conceivable(problem, left, budget), key=lambda each: each.order):
        evidence = [term for term in problem.evidence if term.order < suspect.order]
        # A choice's own prior may be what is at fault, so it is no evidence here.
        priors = {key: term for key, term in problem.priors.items() if term.order != suspect.order}
        before = Problem(problem.domains, priors, evidence)
        failing = WeightTerm(select(suspect.statement.fails, 0.0, -inf), suspect.order)
        counter = WeightedCounter(
            replace(before, evidence=[*evidence, failing]), [suspect.statement.shown], budget
        )
        with suppress(Impossible):
            diagram = counter.diagram([suspect.statement.shown])
            if tolerated:
                share = (
                    diagram.log_count - WeightedCounter(before, [], budget).diagram([]).log_count
                )
                if share < log(tolerated):
                    continue
            found = diagram.marginals()[suspect.statement.shown]
            likeliest = found.masses.argmax()
            values = [True, *(column[likeliest] for column in found.columns)]
            explain([suspect], lambda nodes, axes: values)  # noqa: B023


def raise_likely(
    program: UnrolledProgram, grids: Mapping[Node, Grid], budget: DiagramBudget
) -> None:
    """Raise a fault that the midpoints of coarse grids show. A grid reaches far into the tails,
    so one that hardly any run would meet is let pass, and such runs count for nothing."""
    problem = Problem()
    for factor in program.factors:
        if not isinstance(choice := factor.statement, Choice):
            add_evidence(problem, factor)
        elif (grid := grids.get(choice.entry)) is None:
            add_choice(problem, factor, bounded_domain(choice, problem, budget))
        else:
            values, log_mass = grid.values(FEWEST_BITS), factor.log_weight
            if grid.is_continuous:
                # Shifted apart, since two continuous choices are never equal.
                values = values + np.diff(grid.edges(FEWEST_BITS)) * (factor.order + 1) * 2.0**-24
                log_mass += apply("log", grid.width(choice.entry, FEWEST_BITS))
            add_choice(problem, factor.with_weight(log_mass), values)
    counter = WeightedCounter(problem, [], budget)
    with suppress(Impossible):
        counter.diagram([])
    suspects = [*program.checks, *nan_checks(counter.doubtful)]
    raise_first(problem, suspects, budget, UNLIKELY)


def _cleared(problem: Problem, fails: Node, budget: DiagramBudget) -> bool:
    """Whether a failure depends on few choices, and happens for none of their values."""
    budget.check_time()
    room = iter(range(_FEW_NODES))
    nodes = walk([fails], lambda node: not node.fixed and next(room, None) is not None)
    choices = [node for node in nodes if node in problem.domains]
    domains = [problem.domains[each] for each in choices]
    if len(nodes) == _FEW_NODES or len(domains) > 16 or prod(map(len, domains)) > _FEW_COMBINATIONS:
        return False
    known = dict(zip(choices, np.meshgrid(*domains, sparse=True), strict=True))
    return not computer({}, {}, known)(fails).any()


def _conceivable(problem: Problem, suspects: list[Suspect], budget: DiagramBudget) -> list[Suspect]:
    """The checks that fail for some values of the choices, whatever the weight of those values."""
    if len(suspects) < 2:
        return suspects
    records = [(each.statement.fails,) for each in suspects]
    try:
        found = WeightedCounter(
            replace(problem, priors={}, evidence=[]), records, budget
        ).marginals(records)
    except DiagramTimeout:
        raise
    except TooLarge:
        return suspects
    return [each for each in suspects if found[each.statement.fails,].columns[0].any()]


@contextmanager
def raising_faults(counter: WeightedCounter, checks: list[Suspect]) -> Iterator[None]:
    """After some counting, raises the fault behind any NaN, or says that no run had any weight."""
    failure = None
    try:
        yield
    except Impossible as error:
        failure = error
    raise_first(counter.problem, [*checks, *nan_checks(counter.doubtful)], counter.budget)
    if failure:
        raise impossible(failure.site)
