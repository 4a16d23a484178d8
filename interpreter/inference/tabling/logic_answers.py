"""From the diagrams of a query's results to probabilities, draws and the likeliest explanation."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import exp, prod
from typing import Any

import numpy as np

from ....stdlib.distributions.categorical import Categorical
from ....stdlib.errors import Unsupported
from ....stdlib.mem_and_store import predicts_of
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value, Vector, as_key
from ...graph.result_layout import result_leaves
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Path
from ...posterior.sampled_parts import is_data
from ..core.initial_search import impossible
from .boolean_diagrams import ChartFormulas, with_formulas
from .diagram_store import FALSE, TRUE, DiagramStore, node_parts
from .logic_chart import LogicChart
from .result_slots import Slot, slots_in, with_slots_filled
from .result_tables import tabulated

LARGEST_JOINT = 4096
SMALL_JOINT = 32
"""A result that has more values than this is given by its marginals, if its parts have any."""

Options = list[tuple[Value, int]]
"""Values, each with the diagram of the runs that have it."""


class LogicDrawer:
    """Makes whole results, each paired with its predicts, from the sides of the coins."""

    def __init__(
        self, store: DiagramStore, evidence: int, pairs: Options, slots: dict[Slot, Options]
    ) -> None:
        self.coins = store.coins
        self.nodes = np.array(store.tables.nodes[: 4 * store.size], np.int32)
        self.logs = np.append([-INF, 0.0], store.logs[2 : 2 * store.size])
        self.evidence, self.pairs, self.slots = evidence, pairs, slots

    def __call__(self, source: Source) -> Value:
        sides, node = [source.uniform() < exp(coin.log_heads) for coin in self.coins], self.evidence
        while node > TRUE:
            level, high, low = self._parts(node)
            chance = exp(self.coins[level].log_heads + self.logs[high] - self.logs[node])
            sides[level] = low == FALSE or source.uniform() < chance
            node = high if sides[level] else low
        return self._pair(sides)

    def best(self) -> Value:
        """The result under the likeliest sides of all the coins that fit the evidence."""
        best, pending = {FALSE: -INF, TRUE: 0.0}, [self.evidence]
        while pending:
            if (node := pending.pop()) not in best:
                level, high, low = self._parts(node)
                if high in best and low in best:
                    best[node] = max(self.coins[level].log_odds + best[high], best[low])
                else:
                    pending += node, high, low
        sides, node = [False] * len(self.coins), self.evidence
        while node > TRUE:
            level, high, low = self._parts(node)
            sides[level] = best[low] < best[node]
            node = high if sides[level] else low
        return self._pair(sides)[0]

    def _parts(self, node: int) -> tuple[int, int, int]:
        level, high, low = map(int, node_parts(self.nodes, node))
        return level, high, low

    def _holds(self, node: int, sides: Sequence[bool]) -> bool:
        while node > TRUE:
            level, high, low = self._parts(node)
            node = high if sides[level] else low
        return node == TRUE

    def _pair(self, sides: list[bool]) -> Value:
        def picked(options: Options) -> Value:
            return next(value for value, node in options if self._holds(node, sides))

        return with_slots_filled(picked(self.pairs), lambda slot: picked(self.slots[slot]))


def logic_answer(chart: LogicChart, is_needless: Callable[[], bool]) -> Answer:
    return with_formulas(chart, lambda found: LogicResults(chart, found).answer(), is_needless)


class LogicResults:
    """A query's results, which may hold slots, and the values of those, each with its diagram."""

    def __init__(self, chart: LogicChart, formulas: ChartFormulas) -> None:
        self.chart = chart
        self.store: DiagramStore = formulas.store
        pairs = {x: Vector((x.stop[1][0], predicts_of(x.stop[1][1]))) for x in chart.root.results}
        slots = {slot: chart.slots[slot].values() for x in pairs.values() for slot in slots_in(x)}
        formulas.build([*pairs, *(item for values in slots.values() for _, item in values)])
        diagrams = formulas.diagrams
        self.pairs = [(x, diagrams[item]) for item, x in pairs.items() if diagrams[item] != FALSE]
        self.slots = {slot: [(x, diagrams[item]) for x, item in own] for slot, own in slots.items()}

    def answer(self) -> Answer:
        if not self.pairs:
            raise impossible(self.chart.rejection)
        rows = sum(prod(len(self.slots[x]) for x in slots_in(pair)) for pair, _ in self.pairs)
        answer = self._marginals() if rows > max(SMALL_JOINT, len(self.pairs)) else None
        if answer is None:
            if rows > max(LARGEST_JOINT, len(self.pairs)):
                raise Unsupported("the results of this query differ in shape; use smc or lmh")
            answer = tabulated(row for pair, runs in self.pairs for row in self._rows(pair, runs))
        answer.statistics |= {"calls": len(self.chart.tables), "edges": 2 * self.store.size}
        return answer

    def _rows(self, pair: Vector, runs: int) -> Iterator[tuple[Vector, float]]:
        """Each way to fill the slots of a result, with its log probability."""
        ways: list[tuple[dict[Slot, Value], int]] = [({}, runs)]
        for slot in slots_in(pair):
            ways = [
                (filled | {slot: value}, both)
                for filled, some in ways
                for value, own in self.slots[slot]
                if (both := self.store.both(some, own)) != FALSE
            ]
        for filled, some in ways:
            yield with_slots_filled(pair, filled.__getitem__), self.store.log_probability(some)

    def _marginals(self) -> Answer | None:
        """The distribution of each part, if all results have the same parts."""
        store, evidence = self.store, FALSE
        leaves = [result_leaves(*pair) for pair, _ in self.pairs]
        for parts, (pair, runs) in zip(leaves, self.pairs, strict=True):
            if parts.keys() != leaves[0].keys() or not is_data(with_slots_filled(pair, repr)):
                return None
            if any(type(leaf) is not Slot and slots_in(leaf) for leaf in parts.values()):
                return None
            evidence = store.ite(evidence, TRUE, runs)
        log_evidence = store.log_probability(evidence)
        masses: dict[Path, dict[Any, Vector]] = {path: {} for path in leaves[0]}
        for parts, (_, runs) in zip(leaves, self.pairs, strict=True):
            for path, leaf in parts.items():
                self.chart.budget.check_time()
                for value, own in self.slots[leaf] if type(leaf) is Slot else [(leaf, TRUE)]:
                    if mass := exp(store.log_probability(store.both(runs, own)) - log_evidence):
                        _, earlier = masses[path].get(as_key(value), (value, 0.0))
                        masses[path][as_key(value)] = Vector((value, earlier + mass))
        marginals: Any = {path: Categorical(Vector((*x.values(),))) for path, x in masses.items()}
        drawer = LogicDrawer(store, evidence, self.pairs, self.slots)
        answer = Answer(exact=True, marginals=marginals, log_evidence=log_evidence)
        answer.draw, answer.best = drawer, drawer.best
        return answer
