"""Independent draws of whole results."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from graphlib import TopologicalSorter
from math import inf
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ....stdlib.random import Source
from ....stdlib.values import Value
from ...graph.compute import computer
from ...graph.nodes import Node
from ...graph.rewrite import walk
from .budget import Budget
from .counting import Counter
from .diagram import Diagram
from .parts import Part
from .problem import Problem, Values

_FIRST_BATCH = 64
_VALUES_AT_ONCE = 1 << 22


class Drawer:
    """Draws the choices that the evidence depends on from its diagram, which is built again when
    the first draw is wanted, and then the others from their priors.

    `widths` gives the cell of a continuous choice, over which its draws are spread.
    """

    def __init__(
        self,
        problem: Problem,
        result: Part,
        max_edges: int,
        widths: Mapping[Node, Node] | None = None,
    ) -> None:
        self.widths = dict(widths or {})
        roots = [node for term in problem.terms for node in (term.log, term.hits)]
        self.nodes = walk([*problem.domains, *roots, *result.record, *self.widths.values()])
        """Operands first, and pickled first, so that pickling does not recurse down a chain."""
        self.problem = problem
        self.result = result
        self.max_edges = max_edges
        self._ready: WeakKeyDictionary[Source, tuple[list[Value], int]] = WeakKeyDictionary()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.nodes, self.problem, self.result, self.max_edges, self.widths

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Drawer.__init__(self, *state[1:])

    def __call__(self, source: Source) -> Value:
        ready, size = self._ready.get(source, ([], _FIRST_BATCH))
        if not ready:
            ready = self.batch(size, source.generator)
            self._ready[source] = (
                ready,
                min(4 * size, max(_VALUES_AT_ONCE // len(self.nodes), size)),
            )
        return ready.pop()

    @cached_property
    def _diagram(self) -> Diagram:
        budget = Budget(2 * self.max_edges, inf, "or draw from one part of the result")
        counter = Counter(self.problem, [], budget)
        return counter.diagram(
            [(each,) for each in self.problem.domains if each in counter.observed]
        )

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

    def batch(self, count: int, generator: np.random.Generator) -> list[Value]:
        drawn = self._diagram.draws(count, generator)
        known = {choice: column for (choice,), (column,) in drawn.items()}
        for choice in self._order:
            if choice not in known:
                known[choice] = self._from_prior(choice, known, count, generator)
        compute = computer({}, {}, known)
        known |= {
            choice: known[choice] + compute(width) * (generator.random(count) - 0.5)
            for choice, width in self.widths.items()
        }
        compute = computer({}, {}, known)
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
