"""Logic sampling (Henrion 1988), for a logic program whose diagrams are too large.

The chart's formulas are worked out on many runs at once, with one bit of an integer for each run.
The runs that fit the evidence are independent draws.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import exp
from typing import Any

import numpy as np

from ....stdlib.errors import Unsupported
from ....stdlib.mem_and_store import predicts_of
from ....stdlib.random import Source
from ....stdlib.run_state import RUN, Run
from ....stdlib.values import Vector
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws, concatenate
from ...posterior.sampled_parts import is_data
from ...runtime.stack_depth import seldom_collecting
from ..core.sampler import Sampler, Statistics
from ..exact.budget import DiagramBudget
from ..exact.enumeration import Barren
from .boolean_diagrams import ChartFormulas, coins_of
from .diagram_store import Coin
from .logic_chart import LogicChart, logic_chart
from .result_slots import slots_in, with_slots_filled
from .suitability import CHEAP_CHART, remembers_calls
from .variable_orders import program_order

RUNS = 1 << 16
FEWEST_KEPT = 10
"""If fewer of the first runs fit the evidence, it is too rare."""
_ALL = (1 << RUNS) - 1


class RunSets:
    """Sets of runs, numbered as a `DiagramStore` numbers its diagrams."""

    def __init__(self, coins: Sequence[Coin], source: Source) -> None:
        self.sets, self.numbers = [0, _ALL], {0: 0, _ALL: 1}
        sides = (source.generator.random(RUNS) < exp(each.log_heads) for each in coins)
        self.heads = [self._number(int.from_bytes(np.packbits(each).tobytes())) for each in sides]

    def _number(self, runs: int) -> int:
        if (number := self.numbers.setdefault(runs, len(self.sets))) == len(self.sets):
            self.numbers[runs ^ _ALL] = number + 1
            self.sets += runs, runs ^ _ALL
        return number

    def ite(self, test: int, then: int, otherwise: int) -> int:
        sets = self.sets
        return self._number(sets[test] & sets[then] | sets[test ^ 1] & sets[otherwise])

    def both(self, one: int, other: int) -> int:
        return self._number(self.sets[one] & self.sets[other])

    def members(self, number: int) -> Any:
        """Whether each run is in a set."""
        return np.unpackbits(np.frombuffer(self.sets[number].to_bytes(RUNS // 8), np.uint8)) > 0


def sample_chart(chart: LogicChart, source: Source) -> Draws:
    """Those of `RUNS` runs that fit the evidence."""
    tosses = [*program_order(chart)]
    sets = RunSets([coin for toss in tosses for coin in coins_of(toss)], source)
    formulas = ChartFormulas(tosses, sets, chart.budget)
    pairs = {x: Vector((x.stop[1][0], predicts_of(x.stop[1][1]))) for x in chart.root.results}
    slots = {slot: [*chart.slots[slot].values()] for x in pairs.values() for slot in slots_in(x)}
    formulas.build([*pairs, *(item for values in slots.values() for _, item in values)])
    places = np.full((1 + len(slots), RUNS), -1, np.int32)
    for held, items in zip(places, [pairs, *([x for _, x in own] for own in slots.values())]):  # noqa: B905
        for place, item in enumerate(items):
            held[sets.members(formulas.diagrams[item])] = place
    made: dict[tuple[int, ...], Vector] = {}
    rows, results = [*map(tuple, places[:, places[0] >= 0].T.tolist())], [*pairs.values()]
    for row in dict.fromkeys(rows):
        filled = {slot: own[at][0] for (slot, own), at in zip(slots.items(), row[1:], strict=True)}
        made[row] = with_slots_filled(results[row[0]], filled.__getitem__)
        if not is_data(made[row]):
            raise Unsupported("logic-sampling needs a result that is plain data; use importance")
    predicts = [made[row][1] for row in rows]
    values = [made[row][0] for row in rows]
    return Draws(values, np.zeros(len(rows)), RUNS, 0, predicts if any(predicts) else None)


class LogicSampling(Sampler):
    def __init__(self, model: Model, source: Source) -> None:
        self.source = source
        try:
            if model.has_objects or not remembers_calls(model):
                raise Unsupported("logic-sampling is for rules over `mem` choices; use importance")
            token = RUN.set(run := Run(Barren()))
            try:
                with seldom_collecting():
                    self.chart = logic_chart(model, run, DiagramBudget(CHEAP_CHART, 60.0, _ADVICE))
            finally:
                RUN.reset(token)
            self.chart.budget = DiagramBudget(CHEAP_CHART, np.inf, _ADVICE)
            self.waiting = [sample_chart(self.chart, source)]
            if len(self.waiting[0]) < FEWEST_KEPT:
                raise Unsupported("this evidence is too rare for logic-sampling; use smc or lmh")
        except Unsupported as error:
            error.position = error.position or model.query.position
            raise

    def advance(self, count: int, thin: int = 1) -> Draws:
        batches, self.waiting = self.waiting, []
        while sum(map(len, batches)) < count:
            batches.append(sample_chart(self.chart, self.source))
        return concatenate(batches)

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Statistics]) -> float:
        attempts = sum(chain.attempts for chain in chains) / max(sum(map(len, chains)), 1)
        return _WORK * attempts


_ADVICE = "or use smc or lmh"
_WORK = 0.005
"""The work of one of these runs, over that of a run on traces."""
