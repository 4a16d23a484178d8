"""Runs drawn from a solved chart, whose choices let an exact answer predict."""

from __future__ import annotations

from bisect import bisect
from functools import cache
from itertools import accumulate
from math import exp

from ....stdlib.random import Source
from ....stdlib.run_state import RUN, Run
from ....stdlib.values import Value
from ...compiler.query_compiler import Model
from ...posterior.kept_choices import FEWEST_DRAWS, MOST_CHOICES
from ...runtime.stack_depth import seldom_collecting
from ..exact.budget import DiagramBudget
from ..exact.enumeration import Barren
from .chart import ONE, Item
from .machine import ChartMachine
from .suitability import CHEAP_CHART
from .weighted_chart import WeightedChart

DRAWS = 4000


class _Chosen(Item):
    """A value of a choice. Its weight is 1, and its probability is on the edge that uses it."""

    def __init__(self, value: Value) -> None:
        super().__init__([(ONE, ONE, 0.0)])
        self.stop = value


class _RecordingChart(WeightedChart):
    def item_for(self, value: Value) -> Item:
        return _Chosen(value)


def draw_derivations(model: Model, source: Source) -> list[list[Value]]:
    """The choices of some independent runs from the posterior. The chart is made again, so that
    an answer need not keep one."""
    budget = DiagramBudget(2 * CHEAP_CHART, 60.0, "or use smc or lmh")
    token = RUN.set(run := Run(Barren()))
    try:
        with seldom_collecting():
            chart = _RecordingChart(model, ChartMachine(model, run, budget), budget, patient=True)
            chart.answer()
    finally:
        RUN.reset(token)
    logs, whole = chart.logs, Item([(each, ONE, 0.0) for each in chart.root.results])

    @cache
    def shares_of(item: Item) -> list[float]:
        weights = [logs[left] + logs[right] + log for left, right, log in item.edges]
        top = max(weights)
        totals = [*accumulate(exp(each - top) for each in weights)]
        return [each / totals[-1] for each in totals[:-1]]

    runs: list[list[Value]] = []
    size = 0
    while len(runs) < (DRAWS if size < MOST_CHOICES / 4 else FEWEST_DRAWS):
        choices, pending = [], [whole]
        while pending:
            if type(item := pending.pop()) is _Chosen:
                choices.append(item.stop)
            elif item is not ONE:
                at = bisect(shares_of(item), source.uniform()) if len(item.edges) > 1 else 0
                pending += item.edges[at][1::-1]
        runs.append(choices)
        size += len(choices)
    return runs
