"""The choices of a nested query, which take each of their values in turn, and its results."""

from __future__ import annotations

from ...stdlib.distributions.result_table import ResultTable
from ...stdlib.numeric import INF
from ...stdlib.values import Value, as_key
from ..graph.densities import log_density, new_choice
from ..graph.nodes import NEVER, TRUE, Node, constant, select
from ..graph.statements import Law, Statement, Weighting
from ..graph.symbolic_values import Refusal, SymbolicDistribution
from ..syntax.core_tree import Site
from .branch_merging import as_real

MOST_VALUES = 2000
MOST_CHOICES = 40


class ListedChoices:
    """An odometer over a query's paths. Each wheel is a choice's place among its values."""

    def __init__(self) -> None:
        self.wheels: list[list[tuple[Node, Node]]] = []
        """For each choice of the path in hand, the values left with their log probabilities."""
        self.depth = 0

    def choose(self, site: Site, guard: Node, law: Law, body: list[Statement]) -> Node:
        """The value of the path's next choice, whose probability is added to the body."""
        if self.depth == len(self.wheels):
            if self.depth > MOST_CHOICES:
                raise Refusal("a nested query makes too many choices")
            self.wheels.append(_options(site, guard, law)[::-1])
        value, log = self.wheels[self.depth][-1]
        self.depth += 1
        body.append(Weighting(site, TRUE, log))
        return value

    def advance(self) -> bool:
        """Turn to the next path, if there is one."""
        self.depth = 0
        while self.wheels:
            self.wheels[-1].pop()
            if self.wheels[-1]:
                return True
            self.wheels.pop()
        return False


def _options(site: Site, guard: Node, law: Law) -> list[tuple[Node, Node]]:
    """Where a choice is not made, its first value stands for all."""
    choice = new_choice(site, guard, law)
    if choice.kind is float or choice.event or choice.count > MOST_VALUES:
        raise Refusal("the values of a choice in a nested query cannot be listed")
    values = [False, True] if choice.kind is bool else range(int(choice.low), int(choice.high) + 1)
    scored = [(value, log_density(law, value)) for value in map(constant, values)]
    scored = [each for each in scored if each[1] is not NEVER] or scored[:1]
    return [
        (value, select(guard, log, -INF if at else 0.0)) for at, (value, log) in enumerate(scored)
    ]


class StagedResults(ResultTable):
    """A table whose parts are some results, and then as many log probabilities."""

    def __init__(self, *parts: Value) -> None:
        pairs = zip(parts, parts[len(parts) // 2 :], strict=False)
        super().__init__({as_key(value): log for value, log in pairs if log > -INF}, 0.0)


def as_staged_results(table: ResultTable) -> SymbolicDistribution:
    parts = (*table.support(), *table.logs.values())
    return SymbolicDistribution(StagedResults, parts, table.log_evidence)


def results_of(table: SymbolicDistribution) -> tuple[tuple[Value, ...], list[Node]]:
    count = len(table.arguments) // 2
    return table.arguments[:count], [as_real(each) for each in table.arguments[count:]]  # type: ignore[misc]
