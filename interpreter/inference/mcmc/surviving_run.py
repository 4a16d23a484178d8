"""A first run for a chain on a graph, where runs of the prior never meet all the constraints.

Particles need only meet one constraint at a time.
"""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....stdlib.random import Source
from ...graph.statements import Choice, Graph
from ...posterior.kept_choices import MOST_CHOICES, Keeper
from ..core.initial_search import InitialSearch
from ..particles.graph_smc import GraphSMC
from ..particles.sweep_sampler import complete

MOST_PARTICLES, FEWEST_PARTICLES = 50_000, 500
_KEPT = 20


def find_survivor(
    graph: Graph, source: Source, search: InitialSearch
) -> dict[Choice, NDArray[Any]]:
    """Each choice's values in a run that has weight, or nothing if the sweep could not keep them.
    The search raises its error if no particle survives."""
    size = min(max(10 * MOST_CHOICES // max(graph.width, 1), FEWEST_PARTICLES), MOST_PARTICLES)
    sampler = GraphSMC(
        graph if graph.keeps else replace(graph, keeps=True, template=None),
        source,
        number_of_particles=size,
    )
    sampler.keeper, sampler.search = Keeper(limit=_KEPT), search
    while not (draws := complete(sampler.stages())):
        pass
    if not draws.kept:
        return {}
    row, values = draws.kept.choices[draws.kept.log_keys.argmax()].copy(), {}
    for choice in graph.choices:
        own, row = np.split(row, [prod(choice.shape)])
        values[choice] = own.view(np.float64 if choice.kind is float else np.int64)
    return values
