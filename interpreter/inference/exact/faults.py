"""Finding a fault that some run of a program reaches with its weight still above zero."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from math import inf, log, prod
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.errors import LambethError
from ...graph.evaluation import computer
from ...graph.nodes import Node, apply, select
from ...graph.rewrite import walk
from ...graph.statements import Choice
from ..bitblast.grids import FEWEST_BITS, Grid
from ..core.initial_search import impossible
from .budget import DiagramBudget, DiagramTimeout, TooLarge
from .diagram_builder import Impossible
from .lowering import UnrolledProgram, add_choice, add_evidence, bounded_domain
from .problem import Problem, WeightTerm
from .weighted_counting import WeightedCounter

UNLIKELY = 1e-9
_FEW_COMBINATIONS = 1 << 16
_FEW_NODES = 400


class Suspect(NamedTuple):
    """A fault where `fails` holds. `error` makes it from the values of `shown`."""

    order: int
    fails: Node
    shown: tuple[Node, ...]
    error: Callable[[Sequence[Any]], LambethError]


def checks_of(program: UnrolledProgram) -> list[Suspect]:
    suspects = []
    for order, check in program.checks.items():
        fails, *shown = map(program.plain, (check.fails, *check.shown))
        suspects.append(Suspect(order, fails, tuple(shown), check.error))
    return suspects


def not_numbers(terms: Iterable[WeightTerm]) -> list[Suspect]:
    def suspect(term: WeightTerm) -> Suspect:
        position = term.site.position if term.site else None
        error = LambethError("the log weight here is NaN", position)
        return Suspect(term.order, ~term.log.equals(term.log), (), lambda _: error)

    return [*map(suspect, terms)]


def raise_first(
    problem: Problem, suspects: Iterable[Suspect], budget: DiagramBudget, tolerated: float = 0.0
) -> None:
    """Raise the first fault whose probability, given the evidence before it, is above `tolerated`.

    Each suspect that cannot be cleared cheaply takes a count of the program up to it.
    """
    left = [each for each in suspects if not _cleared(problem, each.fails, budget)]
    for suspect in sorted(_conceivable(problem, left, budget), key=lambda each: each.order):
        evidence = [term for term in problem.evidence if term.order < suspect.order]
        # A choice's own prior may be what is at fault, so it is no evidence here.
        priors = {key: term for key, term in problem.priors.items() if term.order != suspect.order}
        before = Problem(problem.domains, priors, evidence)
        failing = WeightTerm(select(suspect.fails, 0.0, -inf), suspect.order)
        counter = WeightedCounter(
            replace(before, evidence=[*evidence, failing]), [suspect.shown], budget
        )
        with suppress(Impossible):
            diagram = counter.diagram([suspect.shown])
            if tolerated:
                share = (
                    diagram.log_count - WeightedCounter(before, [], budget).diagram([]).log_count
                )
                if share < log(tolerated):
                    continue
            found = diagram.marginals()[suspect.shown]
            likeliest = found.masses.argmax()
            raise suspect.error([column.item(likeliest) for column in found.columns])


def raise_likely(
    program: UnrolledProgram, grids: Mapping[Node, Grid], budget: DiagramBudget
) -> None:
    """Raise a fault that the midpoints of coarse grids show. A grid reaches far into the tails,
    so one that hardly any run would meet is let pass, and such runs count for nothing."""
    problem = Problem()
    for step in program.steps:
        if not isinstance(choice := step.statement, Choice):
            add_evidence(problem, step)
        elif (grid := grids.get(choice.entry)) is None:
            add_choice(problem, step, bounded_domain(choice, problem, budget))
        else:
            values, log_mass = grid.values(FEWEST_BITS), step.log
            if grid.is_continuous:
                # Shifted apart, since two continuous choices are never equal.
                values = values + np.diff(grid.edges(FEWEST_BITS)) * (step.order + 1) * 2.0**-24
                log_mass += apply("log", grid.width(choice.entry, FEWEST_BITS))
            add_choice(problem, replace(step, log=log_mass), values)
    counter = WeightedCounter(problem, [], budget)
    with suppress(Impossible):
        counter.diagram([])
    suspects = [*checks_of(program), *not_numbers(counter.doubtful)]
    raise_first(problem, suspects, budget, UNLIKELY)


def _cleared(problem: Problem, fails: Node, budget: DiagramBudget) -> bool:
    """Whether it depends on few choices, and holds for none of their values."""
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
    """Those that hold for some values of the choices, whatever their weight."""
    if len(suspects) < 2:
        return suspects
    records = [(each.fails,) for each in suspects]
    try:
        found = WeightedCounter(
            replace(problem, priors={}, evidence=[]), records, budget
        ).marginals(records)
    except DiagramTimeout:
        raise
    except TooLarge:
        return suspects
    return [each for each in suspects if found[each.fails,].columns[0].any()]


@contextmanager
def explained(counter: WeightedCounter, checks: list[Suspect]) -> Iterator[None]:
    """After some counting, raises the fault behind any NaN, or says that no run had any weight."""
    failure = None
    try:
        yield
    except Impossible as error:
        failure = error
    raise_first(counter.problem, [*checks, *not_numbers(counter.doubtful)], counter.budget)
    if failure:
        raise impossible(failure.site)
