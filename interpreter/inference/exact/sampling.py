"""Independent draws of whole results, each paired with its predicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from graphlib import TopologicalSorter
from math import inf
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ....stdlib.random import Source
from ....stdlib.values import Value
from ...graph.evaluation import computer
from ...graph.nodes import Node
from ...graph.rewrite import walk
from .budget import DiagramBudget, TooLarge
from .counting_problem import Problem, Record, Values
from .diagram import Diagram
from .result_parts import SymbolicPart
from .weighted_counting import WeightedCounter

_FIRST_BATCH = 64
_MOST_TRIED = 100_000
_BEST_WIDTHS = 1 << 14, 1 << 19
_VALUES_AT_ONCE = 1 << 22


class DiagramDrawer:
    """Draws the choices that the evidence depends on from its diagram, which is built again when
    the first draw is wanted, and then the others from their priors.

    `widths` gives the cell of a continuous choice, over which its draws are spread. `densities`
    add up to a run's log density, if the problem's own terms are masses that only stand for it.
    """

    def __init__(
        self,
        problem: Problem,
        result: SymbolicPart,
        max_edges: int,
        widths: Mapping[Node, Node] | None = None,
        densities: Sequence[Node] = (),
    ) -> None:
        self.problem, self.result, self.max_edges = problem, result, max_edges
        self.widths, self.densities = dict(widths or {}), densities
        self._ready: WeakKeyDictionary[Source, tuple[list[Value], int]] = WeakKeyDictionary()

    @cached_property
    def _nodes(self) -> list[Node]:
        roots = [node for term in self.problem.terms for node in (term.log, term.hits)]
        roots += (*self.result.record, *self.widths.values(), *self.densities)
        return walk([*self.problem.domains, *roots])

    def __getstate__(self) -> tuple[Any, ...]:
        # With operands pickled first, pickling does not recurse down a chain.
        return self._nodes, self.problem, self.result, self.max_edges, self.widths, self.densities

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        DiagramDrawer.__init__(self, *state[1:])

    def __call__(self, source: Source) -> Value:
        ready, size = self._ready.get(source, ([], _FIRST_BATCH))
        if not ready:
            ready = self._results(self._runs(size, source.generator), size)
            self._ready[source] = ready, max(min(4 * size, self._largest_batch), size)
        return ready.pop()

    def best(self) -> Value:
        """The result of the likeliest run, or where that is too hard, of the best of many draws."""
        if not self.densities:
            with suppress(TooLarge):
                records = [(each,) for each in self.problem.domains]
                run = self._counter().diagram(records, _BEST_WIDTHS).likeliest()
                return self._results(_by_choice(run), 1)[0][0]
        count = min(max(self._largest_batch, _FIRST_BATCH), _MOST_TRIED)
        runs = self._runs(count, np.random.default_rng(0))
        logs = map(computer({}, {}, runs), self.densities or (t.log for t in self.problem.terms))
        at = int(np.nan_to_num(sum(logs, np.zeros(count)), nan=-inf).argmax())
        return self._results({each: column[at : at + 1] for each, column in runs.items()}, 1)[0][0]

    @property
    def _largest_batch(self) -> int:
        return _VALUES_AT_ONCE // len(self._nodes)

    def _counter(self) -> WeightedCounter:
        budget = DiagramBudget(2 * self.max_edges, inf, "or draw from one part of the result")
        return WeightedCounter(self.problem, [], budget)

    @cached_property
    def _diagram(self) -> Diagram:
        counter = self._counter()
        observed = [(each,) for each in self.problem.domains if each in counter.observed]
        return counter.diagram(observed)

    @cached_property
    def _parents(self) -> dict[Node, list[Node]]:
        priors = self.problem.priors
        return {
            choice: [node for node in walk([term.log]) if node in priors and node is not choice]
            for choice, term in priors.items()
        }

    @cached_property
    def _order(self) -> list[Node]:
        return list(TopologicalSorter(self._parents).static_order())

    def _runs(self, count: int, generator: np.random.Generator) -> dict[Node, Values]:
        known = _by_choice(self._diagram.draws(count, generator))
        for choice in self._order:
            if choice not in known:
                known[choice] = self._from_prior(choice, known, count, generator)
        compute = computer({}, {}, known)
        return known | {
            choice: known[choice] + compute(width) * (generator.random(count) - 0.5)
            for choice, width in self.widths.items()
        }

    def _results(self, runs: Mapping[Node, Values], count: int) -> list[Value]:
        compute = computer({}, {}, runs)
        columns = [np.broadcast_to(compute(node), count) for node in self.result.record]
        return self.result.values(columns, count)

    def _from_prior(
        self, choice: Node, known: dict[Node, Values], count: int, generator: np.random.Generator
    ) -> Values:
        log, values = self.problem.priors[choice].log, self.problem.domains[choice]
        inputs = self._parents[choice]
        step = max(_VALUES_AT_ONCE // 16 // len(values), 1) if inputs else count
        places = []
        for start in range(0, count, step):
            given = {each: known[each][start : start + step, np.newaxis] for each in inputs}
            logs = np.atleast_2d(computer({}, {}, given | {choice: values})(log) + 0.0 * values)
            logs = np.nan_to_num(logs, nan=-inf)
            totals = np.exp(logs - logs.max(1, keepdims=True)).cumsum(1)
            levels = generator.random(min(step, count - start)) * totals[:, -1]
            if len(totals) == 1:
                places.append(totals[0].searchsorted(levels, "right"))
            else:
                places.append((totals <= levels[:, np.newaxis]).sum(1))
        return values.take(np.concatenate(places))


def _by_choice(found: Mapping[Record, list[Values]]) -> dict[Node, Values]:
    return {choice: column for (choice,), (column,) in found.items()}
