"""`exact` on the trace engine: dynamic programming over calls, or logic over remembered choices."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from math import log
from typing import Any

from ....stdlib.errors import LambethError, Unsupported
from ....stdlib.random import Source
from ....stdlib.run_state import RUN, Run
from ....stdlib.weights import log_sum
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...runtime.pauses import LOG_WEIGHT
from ...runtime.stack_depth import seldom_collecting
from ..exact.budget import MAX_EDGES, DiagramBudget, TooLarge
from ..exact.enumerate_runs import enumerate_if_nested
from ..exact.enumeration import Barren
from ..traces.event_recorder import Tracer
from ..traces.runaway_runs import RationedSource
from .machine import ChartMachine
from .suitability import has_tabled_goals, remembers_calls
from .weighted_chart import WeightedChart

LONG_QUERY = 40_000
LONG_LISTING = 80_000
"""The work, in edges, of a first try at a chart that lists sets of facts for rare evidence."""
EASILY_KEPT = 100
"""If more of one batch of runs fit the evidence, `logic-sampling` is quick."""
FITTING_RUNS, MOST_RUNS, MOST_DRAWS = 4, 4000, 100_000
"""If so many runs' worth fit the evidence within these limits, `importance` is quick."""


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


def _often_fits(model: Model) -> bool:
    """Whether enough runs of the prior fit the evidence for importance sampling."""
    tracer, logs = Tracer(model, RationedSource(0, MOST_DRAWS)), []
    with suppress(LambethError):
        for _ in range(MOST_RUNS):
            if (trace := tracer.trace()).alive:
                logs.append(float(trace.end[LOG_WEIGHT]))
                if log_sum(logs) - max(logs) > log(FITTING_RUNS):
                    return True
    return False


def _solve(model: Model, run: Run, budget: DiagramBudget, patient: bool) -> Answer:
    refusal = None
    if remembers_calls(model):
        from .logic_answers import logic_answer
        from .logic_chart import ListsHistories, logic_chart

        chart, often_fits = None, cache(lambda: _often_fits(model))

        def is_needless(work: int) -> bool:
            return not patient and (work > LONG_LISTING or often_fits())

        try:
            chart = logic_chart(model, run, budget, is_needless)
            # Each call that the query itself makes may take a pass over all the diagram.
            if not patient and len(chart.root.parts) * len(chart.tables) > LONG_QUERY:
                raise TooLarge("this query makes too many calls for logic; use the graph engine")
            return logic_answer(chart, lambda: not patient and _is_easy_to_sample(chart))
        except Unsupported as error:
            if isinstance(error, TooLarge if chart else ListsHistories):
                raise
            refusal = error
    machine = ChartMachine(model, run, budget)
    try:
        return WeightedChart(model, machine, budget, patient).answer()
    except Unsupported as error:
        raise refusal or error from None
