"""The prior, with each run's observations drawn."""

from __future__ import annotations

from dataclasses import replace

from ....stdlib.errors import Unsupported
from ....stdlib.random import Source
from ...graph.factors import (
    Factors,
    of_kind,
)
from ...graph.statements import Graph, Weighting
from ...posterior.draws import Draws
from ..particles.graph_smc import GraphImportance
from .observations import Observations
from .smc_segment_code import SegmentCode


class _PriorCode(SegmentCode):
    def __init__(self, graph: Graph) -> None:
        self.observations = Observations(graph)
        # Staging may take a condition for granted in what follows it.
        if of_kind(self.observations.factors, Weighting) or not self.observations.regular:
            raise Unsupported("the graph engine cannot draw this query's observations")
        super().__init__(self.observations.recording())

    def factors_of(self, graph: Graph) -> Factors:
        return [each for each in self.observations.factors if not each.is_likelihood]


class Prior(GraphImportance):
    compiler = _PriorCode

    def __init__(self, graph: Graph, source: Source) -> None:
        super().__init__(graph, source)
        self.sources = self.observations.sources(source)

    @property
    def observations(self) -> Observations:
        assert isinstance(self.compiled, _PriorCode)
        return self.compiled.observations

    def advance(self, count: int, thin: int = 1) -> Draws:
        runs = replace(super().advance(count), log_weights=None, attempts=0)
        return self.observations.own_draws(runs, self.observations.predicted(runs, self.sources))
