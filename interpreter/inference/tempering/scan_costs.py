"""How many moves a rung takes in a scan, and their work in whole runs of the model."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...graph import Graph

MOST_STEPS, MOST_LEAPS = 12, 6
_RUNS_A_LEAP = 4


def steps_on_traces(choices: int) -> int:
    return min(choices + 1, MOST_STEPS)


def runs_on_traces(choices: int) -> float:
    return 0.5 * steps_on_traces(choices) + 1


def leaps_on_graph(graph: Graph) -> int:
    return min(2 * len(graph.choices), MOST_LEAPS)


def runs_on_graph(graph: Graph, sweep: float | None = None) -> float:
    """`sweep` is the work of scoring each Markov blanket once, if that is known."""
    from ...graph.factors import flatten
    from ..compiled_graph.markov_blankets import BlanketFinder
    from ..mcmc.gibbs import SCORES_AN_UPDATE

    if sweep is None:
        finder = BlanketFinder(flatten(graph.body))
        sweep = finder.runs_per_sweep([*map(finder.of, graph.choices)])
    return SCORES_AN_UPDATE * sweep + _RUNS_A_LEAP * (leaps_on_graph(graph) + 2)
