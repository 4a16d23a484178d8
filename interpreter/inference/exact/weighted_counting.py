"""Answering many questions about one problem with few diagrams."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import inf
from typing import Any

from ...graph.nodes import Node
from .budget import DiagramBudget, DiagramTimeout, TooLarge
from .counting_problem import Problem, Record, WeightTerm
from .diagram import Diagram, Marginal
from .diagram_builder import Compilation, DiagramBuilder
from .diagram_variables import DiagramVariables, Scope

NARROW = 1 << 14
"""A layer of so many edges costs little more than any layer does."""
_HOPELESS = 0.75
"""After a diagram has failed, none is tried that adds this share of the variables that it added."""


class WeightedCounter:
    """Counts the runs of a problem. It must be told of all records beforehand.

    A diagram holds only what the evidence and its own records depend on. So where all the parts of
    a result would make one diagram too wide, each of a few narrow ones answers for some.
    """

    def __init__(self, problem: Problem, records: Iterable[Record], budget: DiagramBudget) -> None:
        self.problem = problem
        self.budget = budget
        self.variables = DiagramVariables(problem, records)
        evidence = (node for term in problem.evidence for node in (term.log, term.hits))
        self.observed = self._closure(self.variables.behind(evidence).union(self.variables.pinned))
        """The variables that the evidence depends on."""
        self.doubtful: set[WeightTerm] = set()
        self.log_evidence = 0.0
        self.hits = 0
        self.drift = 0.0
        """How far, as a log, the priors that the evidence does not need are from adding up to 1."""
        self.edges = 0
        """Of the largest diagram."""
        self.widest = NARROW // 4

    def _closure(self, start: Scope, known: Scope = Scope()) -> Scope:  # noqa: B008
        found, pending = set(known), list(start)
        priors, variables = self.problem.priors, self.variables
        while pending:
            if (variable := pending.pop()) not in found:
                found.add(variable)
                if variable in priors:
                    pending += variables.behind([priors[variable].log])
                else:
                    pending += variables.definitions.get(variable, ())
        return Scope(found)

    def needed(self, records: Iterable[Record]) -> Scope:
        """The variables that the evidence and some records depend on."""
        nodes: list[Node] = [node for record in records for node in record]
        return self._closure(self.variables.behind(nodes), self.observed)

    def diagram(
        self,
        records: Sequence[Record],
        widths: Sequence[float] = (NARROW, 1 << 19, inf),
        orders: Sequence[type[Compilation]] = (Compilation, DiagramBuilder),
    ) -> Diagram:
        """A diagram for the evidence and some records. It tries each order with layers of at most
        the first width, and so on."""
        among = self.needed(records)
        terms = [term for choice, term in self.problem.priors.items() if choice in among]
        terms += self.problem.evidence

        def built(order: type[Compilation], widest: float) -> Diagram:
            compilation = order(self.variables, self.budget, self.doubtful, widest)
            with self.budget.memory():
                return compilation.run(terms, records, among)

        attempts = [partial(built, order, widest) for widest in widths for order in orders]
        diagram = next(filter(None, map(_if_it_fits, attempts[:-1])), None) or attempts[-1]()
        self.edges = max(self.edges, diagram.edges)
        self.widest = max(self.widest, diagram.widest)
        return diagram

    def marginals(
        self, records: Iterable[Record], *, proper: bool = False
    ) -> dict[Record, Marginal]:
        """The posterior of each record. This also finds the evidence, which needs no diagram of its
        own if the priors are `proper`: if each adds up to exactly 1."""
        scopes = {record: self.variables.behind(record) for record in records}
        found: dict[Record, Marginal] = {}
        too_many = inf

        def answer(wanted: list[Record], *limits: Any) -> Diagram:
            among = self.needed(wanted)
            free = [
                record
                for record, scope in scopes.items()
                if len(scope) <= 1 and scope <= among and record not in found
            ]
            diagram = self.diagram(list(dict.fromkeys(wanted + free)), *limits)
            if wanted:
                self.drift = max(self.drift, abs(diagram.log_count - self.log_evidence))
            with self.budget.memory():
                found.update(diagram.marginals())
            return diagram

        def extra(wanted: list[Record]) -> int:
            return len(self.needed(wanted)) - len(self.observed)

        def share_out(wanted: list[Record]) -> None:
            nonlocal too_many
            wanted = [record for record in wanted if record not in found]
            if len(wanted) == 1:
                answer(wanted)
            elif wanted:
                attempt = partial(answer, wanted, [4 * self.widest], [Compilation])
                if (added := extra(wanted)) <= too_many:
                    if _if_it_fits(attempt):
                        return
                    too_many = _HOPELESS * added
                share_out(wanted[len(wanted) // 2 :])
                share_out(wanted[: len(wanted) // 2])

        ordered = sorted(scopes, key=lambda record: max(node.serial for node in record))
        at_once = partial(answer, ordered, [NARROW], [Compilation])
        hopeful = proper and bool(self.problem.evidence)
        evidence = _if_it_fits(at_once) if hopeful else None
        if evidence is None:
            evidence = answer([])
            if hopeful and 4 * self.widest <= NARROW:
                too_many = _HOPELESS * extra(ordered)
        self.log_evidence, self.hits = evidence.log_count, evidence.hits
        del evidence
        share_out(ordered)
        return found


def _if_it_fits(attempt: Callable[[], Diagram]) -> Diagram | None:
    try:
        return attempt()
    except DiagramTimeout:
        raise
    except TooLarge:
        return None
