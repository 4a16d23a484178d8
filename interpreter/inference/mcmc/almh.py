"""Output-sensitive adaptive MH (Tolpin, van de Meent, Paige and Wood, 2015), and Anglican's names
for the threaded chains.

Choices whose changes reach the result and the predicts are picked more often. When the output
changes, the moves made since it last did share a reward, and a choice's weight is its mean reward
plus a bonus for having been tried little. Choices are known by their place in the run. The weights
are revised ever more rarely, so the adaptation fades and the chain converges.
"""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from math import log, sqrt

from ....stdlib.mem_and_store import predicts_of
from ....stdlib.random import Source
from ....stdlib.values import Keyword, Map, Value, Vector, truthy, vector_of
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.pauses import MEMORY, RESULT, Pause
from ..traces.algorithm_predicts import add_predicts
from ..traces.trace_snapshots import FrozenTrace, accept_selection
from .trace_mh import LMH

EXPLORATION = 0.5
LEAST_WEIGHT = 0.05
_PLAIN = frozenset({int, float, bool, str, Keyword})


class ALMH(LMH):
    def __init__(
        self, model: Model, source: Source, *, predict_choices: bool = False, initial: Value = None
    ) -> None:
        super().__init__(model, source, initial=initial)
        self.predict_choices = truthy(predict_choices)
        self.rewards: defaultdict[int, float] = defaultdict(float)
        self.tries: defaultdict[int, int] = defaultdict(int)
        self.pending: list[int] = []
        self.edges: list[float] = []
        """The running sum of the weights of the start and of each choice."""
        self.taken, self.revision = 0, 100

    def total(self, count: int) -> float:
        """The weight of the start and the first `count` choices."""
        edges = self.edges
        while len(edges) <= count:
            index = len(edges) - 1
            tries = self.tries[index] + 1
            bonus = EXPLORATION * sqrt(log(self.taken + 2) / tries)
            weight = max(self.rewards[index] / tries + bonus, LEAST_WEIGHT)
            edges.append(edges[-1] + weight if edges else weight)
        return edges[count]

    def step(self) -> bool:
        self.taken += 1
        if self.taken == self.revision:
            self.edges, self.revision = [], self.revision * 5 // 4
        trace, before = self.trace, FrozenTrace.of(self.trace)
        total = self.total(count := len(before.choices))
        index = bisect(self.edges, self.source.uniform() * total, 0, count) - 1
        self.tries[index] += 1
        if not self.propose(index):
            return False
        if len(trace.choices) != count and not accept_selection(
            trace, before, log(total / self.total(len(trace.choices)))
        ):
            return False
        self.pending.append(index)
        if change := _change(self.output(before.end), self.output(trace.end)):
            for each in self.pending:
                self.rewards[each] += change / len(self.pending)
        if change or len(self.pending) > 1000:
            self.pending.clear()
        return True

    def output(self, end: Pause) -> Value:
        predicts = self.remembers and predicts_of(end[MEMORY])
        return Vector((end[RESULT], *(pair[1] for pair in predicts))) if predicts else end[RESULT]

    def advance(self, count: int, thin: int = 1) -> Draws:
        draws = super().advance(count, thin)
        if self.predict_choices:
            places = range(max(self.tries) + 1)
            add_predicts(
                draws,
                choice_rewards=vector_of([self.rewards[place] for place in places]),
                choice_counts=vector_of([self.tries[place] for place in places]),
            )
        return draws


def _change(old: Value, new: Value) -> float:
    """The share of an output that differs, judged without forcing any lazy sequence."""
    if old is new:
        return 0.0
    if type(old) is type(new) and isinstance(old, Vector | Map) and len(old) == len(new):
        if isinstance(old, Map):
            old, new = old.flat().values(), new.flat().values()
        return sum(map(_change, old, new)) / max(len(old), 1)
    return float(type(old) not in _PLAIN or type(old) is not type(new) or old != new)


class PLMH(LMH):
    """Anglican's threads work out proposals ahead of the chain, which is `lmh`'s. Here a step costs
    less than handing it to a thread, and the cores go to whole chains."""

    def __init__(
        self, model: Model, source: Source, *, number_of_threads: int = 4, initial: Value = None
    ) -> None:
        super().__init__(model, source, initial=initial)


class PALMH(ALMH):
    """Is to `almh` what `plmh` is to `lmh`."""

    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_threads: int = 2,
        predict_choices: bool = False,
        initial: Value = None,
    ) -> None:
        super().__init__(model, source, predict_choices=predict_choices, initial=initial)
