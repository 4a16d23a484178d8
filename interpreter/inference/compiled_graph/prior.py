"""The prior, with each run's observations drawn."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ....stdlib.errors import Unsupported
from ....stdlib.random import Source
from ...graph.statements import Graph, Observation, Plate, Statement, Weighting, statements
from ...posterior.draws import Draws
from ..particles.graph_smc import GraphImportance
from .observations import Observations
from .segment_code import SegmentCode


class _Unweighed(SegmentCode):
    def __init__(self, graph: Graph) -> None:
        self.observations = Observations(graph)
        # Staging may take a condition for granted in what follows it.
        weighs = any(isinstance(each, Weighting) for each, _ in statements(graph.body))
        if weighs or not self.observations.regular:
            raise Unsupported("the graph engine cannot draw this query's observations")
        super().__init__(replace(self.observations.recording(), body=_unweighed(graph.body)))


class Prior(GraphImportance):
    compiler = _Unweighed

    def __init__(self, graph: Graph, source: Source) -> None:
        super().__init__(graph, source)
        self.sources = self.observations.sources(source)

    @property
    def observations(self) -> Observations:
        assert isinstance(self.compiled, _Unweighed)
        return self.compiled.observations

    def advance(self, count: int, thin: int = 1) -> Draws:
        runs = replace(super().advance(count), log_weights=None, attempts=0)
        return self.observations.own_draws(runs, self.observations.predicted(runs, self.sources))


def _unweighed(body: Iterable[Statement]) -> tuple[Statement, ...]:
    return tuple(
        replace(each, body=_unweighed(each.body)) if isinstance(each, Plate) else each
        for each in body
        if not isinstance(each, Observation)
    )
