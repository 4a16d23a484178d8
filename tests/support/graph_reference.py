"""What a graph means, in plain Python: the reference that the fast back ends are tested against."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lambeth.interpreter.graph.densities import log_weight, point_masses
from lambeth.interpreter.graph.evaluation import Contents, computer, grid, values_of
from lambeth.interpreter.graph.forward_draws import recipe
from lambeth.interpreter.graph.nodes import Axis, Node, Store
from lambeth.interpreter.graph.result_layout import ResultLayout
from lambeth.interpreter.graph.statements import (
    Check,
    Choice,
    DiscreteLaw,
    Graph,
    Law,
    Observation,
    Plate,
    Quantity,
    ScalarLaw,
    Statement,
    TruncatedLaw,
    Weighting,
    statements,
)
from lambeth.interpreter.runtime.pauses import dead
from lambeth.stdlib.distributions import categorical
from lambeth.stdlib.errors import LambethError
from lambeth.stdlib.numeric import INF
from lambeth.stdlib.random import Source
from lambeth.stdlib.values import Value, vector_of
from lambeth.stdlib.weights import LogWeight, weight

Places = dict[Axis, int]


@dataclass
class Outcome:
    """One run. `made` lists the values of its choices in program order.

    A run that scores zero stops there, and has no result.
    """

    contents: dict[Store, NDArray[Any]] = field(default_factory=dict)
    made: list[tuple[Choice, Any]] = field(default_factory=list)
    log_prior: float = 0.0
    log_likelihood: LogWeight = 0.0
    result: Value = None
    predicts: Value = None

    @property
    def log_density(self) -> LogWeight:
        return self.log_likelihood + self.log_prior


def evaluate(
    graph: Graph,
    given: Contents | None = None,
    source: Source | None = None,
    outcome: Outcome | None = None,
) -> Outcome:
    """Run a graph on the given choices, drawing any others from `source`.

    A fault is raised, and `outcome` then has the choices that led to it.
    """
    outcome = outcome or Outcome()
    run = _Run(given or {}, source, outcome)
    run.allocate(graph.body)
    if run.block(graph.body, {}):
        layout = ResultLayout((graph.result, graph.predicts))
        row = [values_of(output, outcome.contents) for output in layout.outputs]
        outcome.result, outcome.predicts = layout.rebuild(row)
    return outcome


class _Run:
    def __init__(self, given: Contents, source: Source | None, outcome: Outcome) -> None:
        self.given = given
        self.source = source
        self.outcome = outcome
        self.contents = self.outcome.contents
        self.weight_of = cache(log_weight)

    def allocate(self, body: Iterable[Statement]) -> None:
        for each, _ in statements(body):
            stores = each.recurrences if isinstance(each, Plate) else ()
            for store in (each,) if isinstance(each, Choice) else stores:
                blank: Any = np.full(store.shape, min(max(0, store.low), store.high), store.kind)
                self.contents[store] = np.array(self.given.get(store, blank), store.kind)

    def value(self, quantity: Quantity, places: Places) -> Any:
        if isinstance(quantity, Node):
            return np.asarray(computer(places, self.contents)(quantity)).item()
        elements = computer(places | grid(quantity.axes), self.contents)(quantity.element)
        return np.broadcast_to(elements, quantity.shape).copy()

    def block(self, body: Iterable[Statement], places: Places, *, scored: bool = True) -> bool:
        """Whether the run is still alive after some statements."""
        for statement in body:
            if isinstance(statement, Plate):
                for place in range(statement.axis.size):
                    inside = places | {statement.axis: place}
                    if not self.block(statement.body, inside, scored=scored):
                        return False
                    for state in statement.recurrences:
                        where = tuple(inside[axis] for axis in state.axes)
                        self.contents[state][where] = self.value(state.step, inside)
            elif not self.value(statement.guard, places):
                continue
            elif isinstance(statement, Check):
                if not self.value(statement.holds, places):
                    raise statement.error([self.value(each, places) for each in statement.shown])
            else:
                if isinstance(statement, Choice):
                    self.choose(statement, places, scored)
                if scored and not self.score(statement, places):
                    return False
        return True

    def choose(self, choice: Choice, places: Places, scored: bool) -> None:
        where = tuple(places[axis] for axis in choice.plates)
        if choice not in self.given:
            self.contents[choice][where] = self.draw(choice, choice.law, places)
        if scored:
            self.outcome.made.append((choice, self.value(choice.value, places)))

    def draw(self, choice: Choice, law: Law, places: Places) -> Any:
        if self.source is None:
            raise LambethError("this choice was given no value", choice.site.position)
        number: Callable[[Quantity], Any] = lambda quantity: self.value(quantity, places)  # noqa: E731
        match law:
            case ScalarLaw(family, parameters):
                return family(*map(number, parameters)).sample(self.source)
            case DiscreteLaw(weights):
                return categorical.Discrete(vector_of(number(weights).tolist())).sample(self.source)
            case TruncatedLaw(base, low, high):
                while not number(low) <= (drawn := self.draw(choice, base, places)) <= number(high):
                    pass
                return drawn
        how = recipe(law, choice.site)
        self.allocate(how.steps)
        self.block(how.steps, places, scored=False)
        return number(how.value)

    def score(self, statement: Choice | Observation | Weighting, places: Places) -> bool:
        score = self.value(self.weight_of(statement), places)
        if not score < INF and not isinstance(statement, Choice):
            dead(statement.site, score)
        if isinstance(statement, Choice):
            self.outcome.log_prior += score
        elif isinstance(statement, Weighting):
            self.outcome.log_likelihood += score
        else:
            hits = self.value(point_masses(statement.law, statement.value), places)
            self.outcome.log_likelihood += weight(hits, score)
        return bool(score > -INF)
