"""How many moves a rung takes in a scan, and their work in whole runs of the model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...graph import Graph

MOST_STEPS, MOST_LEAPS = 12, 6
_RUNS_A_LEAP = 4
HOT_ODE_WORK = 8
"""How many times more steps a solver takes over all the rungs than near the posterior."""


def steps_on_traces(choices: int) -> int:
    return min(choices + 1, MOST_STEPS)


def runs_on_traces(choices: int) -> float:
    return 0.5 * steps_on_traces(choices) + 1


def leaps_on_graph(graph: Graph) -> int:
    return min(2 * len(graph.choices), MOST_LEAPS)


def runs_on_graph(graph: Graph, blanket_runs: Sequence[float] | None = None) -> float:
    """`blanket_runs` is the work of scoring each choice's Markov blankets, if that is known."""
    from ...graph.factors import flatten
    from ..compiled_graph.markov_blankets import BlanketFinder
    from ..mcmc.gibbs import runs_per_sweep

    if blanket_runs is None:
        finder = BlanketFinder(flatten(graph.body))
        blanket_runs = finder.blanket_runs([*map(finder.of, graph.choices)])
    return runs_per_sweep(graph.choices, blanket_runs) + _RUNS_A_LEAP * (leaps_on_graph(graph) + 2)
