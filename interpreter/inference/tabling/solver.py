"""`exact` on the trace engine: dynamic programming over calls, or logic over remembered choices."""

from __future__ import annotations

from typing import Any

from ....stdlib.errors import Unsupported
from ....stdlib.random import Source
from ....stdlib.run_state import RUN, Run
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...runtime.stack_depth import seldom_collecting
from ..exact.budget import MAX_EDGES, DiagramBudget, TooLarge
from ..exact.enumerate_runs import enumerate_if_nested
from ..exact.enumeration import Barren
from .machine import ChartMachine
from .suitability import has_tabled_goals, remembers_calls
from .weighted_chart import WeightedChart

LONG_QUERY = 40_000
EASILY_KEPT = 100
"""If more of one batch of runs fit the evidence, `logic-sampling` is quick."""


def exact_by_tabling(
    model: Model,
    source: Source,
    *,
    max_edges: int = MAX_EDGES,
    seconds: float = 60.0,
    patient: bool = True,
) -> Answer:
    """Unless it is `patient`, it soon gives up on a query that sampling can answer as well."""
    budget = DiagramBudget(max_edges, seconds, "or use smc or lmh")
    if model.has_objects:
        raise Unsupported("exact cannot table Python objects; use enumerate or smc")
    if answer := enumerate_if_nested(model):
        return answer
    token = RUN.set(run := Run(Barren()))
    try:
        with seldom_collecting():
            return _solve(model, run, budget, patient)
    finally:
        RUN.reset(token)


def _is_easy_to_sample(chart: Any) -> bool:
    from .logic_sampling import sample_chart

    return has_tabled_goals(chart.model) and len(sample_chart(chart, Source(0))) > EASILY_KEPT


def _solve(model: Model, run: Run, budget: DiagramBudget, patient: bool) -> Answer:
    refusal = None
    if remembers_calls(model):
        from .logic_answers import logic_answer
        from .logic_chart import logic_chart

        chart = None
        try:
            chart = logic_chart(model, run, budget)
            # Each call that the query itself makes may take a pass over all the diagram.
            if not patient and len(chart.root.parts) * len(chart.tables) > LONG_QUERY:
                raise TooLarge("this query makes too many calls for logic; use the graph engine")
            return logic_answer(chart, lambda: not patient and _is_easy_to_sample(chart))
        except Unsupported as error:
            if chart and isinstance(error, TooLarge):
                raise
            refusal = error
    machine = ChartMachine(model, run, budget)
    try:
        return WeightedChart(model, machine, budget, patient).answer()
    except Unsupported as error:
        raise refusal or error from None
