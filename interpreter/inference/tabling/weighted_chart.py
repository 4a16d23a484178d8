"""Dynamic programming over calls, with probabilities as weights.

A call has the same distribution of results whenever its arguments and the memory that it reads are
the same. Likelier items are expanded first. If items never run out, as when a count has no bound,
the weight of reaching those that are left bounds what they could add, and the search goes on until
that is negligible beside the evidence.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count, islice
from math import exp, expm1, log
from sys import float_info, maxsize

import numpy as np

from ....stdlib.errors import Position, Unsupported
from ....stdlib.mem_and_store import predicts_of
from ....stdlib.numeric import INF
from ....stdlib.registry import Effect
from ....stdlib.run_state import EMPTY_MEMORY
from ....stdlib.values import Table, Value, Vector
from ....stdlib.weights import log_sum
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...posterior.findings import Doubt
from ...runtime.functions import source_of
from ..core.initial_search import impossible
from ..exact.budget import DiagramBudget, TooLarge
from ..exact.enumeration import REMOTE, reachable_weighings
from .ceilings import AtLeast, Limits, draw_of, exceeds
from .chart import ONE, CallTable, Chart, Item, support_of
from .equations import add_log_weights
from .horizons import Horizon
from .lookahead import Lookahead
from .machine import EDGE_COST, ChartMachine, Reason, Stop
from .partial_values import Demand, Vague
from .result_tables import tabulated

TOLERANCES = 1e-12, 1e-7
"""The share of the evidence that may be left out of a small chart, and out of a large one."""
SMALL = 12_000
LIKELY = log(1e-4)
"""Sampling copes with evidence that is so likely."""
WHOLE = 3000
"""A chart of no more edges than this is made to its end, however little the last ones hold."""
FAR = 20_000
"""Where a weight may exceed 1, the chart grows to so many edges however little is left out."""
BATCH = 32


class WeightedTable(CallTable):
    """`demand` is what a result must be like to be of any use, and `outer` is the log weight of the
    best known way to make the call."""

    def __init__(self, outer: float, demand: Demand, remembers: bool) -> None:
        super().__init__()
        self.outer = outer
        self.demand = demand
        self.horizon: Horizon | None = None
        self.ceiling = -INF
        """No caller has a use for a greater result."""
        self.parked: dict[Item, None] = {}
        """The items that are of no use unless the ceiling rises."""
        self.callees: list[tuple[WeightedTable, Limits]] = []
        self.remembers = remembers
        self.calls = Item([])
        """Its weight is that of all the ways to make the call."""
        self.sure_call: tuple[WeightedTable, Position] | None = None
        """The last call that it makes with probability 1."""


class WeightedChart(Chart):
    def __init__(
        self, model: Model, machine: ChartMachine, budget: DiagramBudget, patient: bool
    ) -> None:
        super().__init__(machine, budget)
        self.patient = patient
        self.model = model
        self.lookahead = Lookahead(machine.program, self.keys)
        self.agenda: list[tuple[float, int, Item]] = []
        self.serials = count()
        self.listings: dict[Item, tuple[Item, Iterator[Value], float]] = {}
        """For each item that stands for the unlisted values of a choice: the choice, those values,
        and the probability of the others."""
        self.root = self.tables[()] = WeightedTable(0.0, None, True)
        self.root.calls, self.root.ceiling = ONE, INF
        self.limits: dict[Item, Limits] = {}
        self.checkpoint = max(budget.max_edges // EDGE_COST // 32, 2 * WHOLE)
        self.last_level = self.log_left = INF
        self.margin = 3.0
        self.logs: dict[Item, float] = {}

    def schedule(self, item: Item, is_new: bool) -> None:
        left, right, weight = item.edges[-1]
        score = left.score + right.score + weight
        item.gain = max(item.gain, left.gain + right.gain + max(self.machine.log_weight, 0.0))
        if is_new or (score > item.score and not item.done):
            item.score = score
            self._push(item)

    def _push(self, item: Item) -> None:
        heappush(self.agenda, (-item.score - item.table.outer, next(self.serials), item))  # type: ignore[attr-defined]

    def arrive(self, table: Value, stop: Stop, left: Item, right: Item, log: float) -> None:
        if stop[0] is Reason.RETURN and not self.lookahead.allows(table.demand, stop[1]):
            self.edges += 1
            return
        if stop[0] is Reason.RETURN and table.horizon:
            stop = Reason.RETURN, self.lookahead.cut(table.horizon, stop[1]), None
        super().arrive(table, stop, left, right, log)

    def choose(self, item: Item) -> None:
        if item in self.listings:
            self._list_values(*self.listings.pop(item))
        elif self.lookahead.is_viable(item.stop[2], item.table.demand):  # type: ignore[attr-defined]
            self._list_values(item, support_of(item.stop[1]), 0.0)

    def _list_values(self, choice: Item, values: Iterator[Value], listed: float) -> None:
        _, distribution, frame = choice.stop
        batch = [*islice(values, BATCH)]
        scores = [float(distribution.score(value)) for value in batch]
        for value, score in zip(batch, scores, strict=True):
            if score > -INF:
                stop = self.machine.resume(frame, value)
                self.arrive(choice.table, stop, choice, self.item_for(value), score)
        if len(batch) == BATCH:
            listed += sum(map(exp, scores))
            if distribution.finite:
                unlisted = log(max(1 - listed, 1e-9))
            else:  # Far in a tail, one less the listed mass is only rounding error.
                unlisted = log(1 - listed) if listed < 1 - 1e-9 else log_sum(scores[-8:])
            rest = Item([(choice, ONE, max(unlisted, -float_info.max))])
            rest.stop, rest.table = choice.stop, choice.table
            self.listings[rest] = choice, values, listed
            self.schedule(rest, True)

    def item_for(self, value: Value) -> Item:
        """What stands for a choice's value on the edge that leaves the choice."""
        return ONE

    def call(self, item: Item) -> None:
        _, (function, arguments), frame = item.stop
        caller: Value = item.table
        demand = self.lookahead.demand_of_call(item.stop[1], frame, caller.demand)
        if demand is not None and not demand:
            return
        memory = self.machine.memory_for(function, len(arguments), frame.memory)
        horizon = self.lookahead.horizon_of_call(frame, caller.horizon, demand)
        key = demand, horizon, *map(self.keys.of, (memory, function, *arguments))
        if not (table := self.tables.get(key)):
            outer = caller.outer + item.score
            table = self.tables[key] = WeightedTable(outer, demand, memory is not None)
            table.horizon, closure = horizon, source_of(function)
            assert closure
            stop = self.machine.enter(closure, function, arguments, memory or EMPTY_MEMORY)
            self.arrive(table, stop, ONE, ONE, 0.0)
        limits = self.limits.pop(item)
        if (ceiling := limits.ceiling(caller.ceiling)) < INF:
            caller.callees.append((table, limits))
        self._raise_ceiling(table, ceiling)
        table.calls.edges.append((caller.calls, item, 0.0))
        if item.score == 0:
            caller.sure_call = table, frame.block.position
        self.wait(item, table)

    def _raise_ceiling(self, table: WeightedTable, ceiling: float) -> None:
        pending = deque([(table, ceiling)])
        while pending:
            table, ceiling = pending.popleft()
            if ceiling > table.ceiling:
                table.ceiling, parked, table.parked = ceiling, table.parked, {}
                for item in parked:
                    self._push(item)
                pending += ((callee, limits.ceiling(ceiling)) for callee, limits in table.callees)

    def _is_too_large(self, item: Item) -> bool:
        """Whether every run through an item has a count that is sure to be rejected."""
        (reason, subject, frame), ceiling = item.stop, item.table.ceiling  # type: ignore[attr-defined]
        if reason is Reason.RETURN:
            return exceeds(subject[0], ceiling)
        if item not in self.limits:
            value = AtLeast(0, awaits=True) if reason is Reason.CALL else self.drawn_at(item)
            self.limits[item] = self.lookahead.limits_of(frame, value, ceiling)
        most = self.limits[item].ceiling(ceiling)
        if -INF < most < INF and reason is Reason.CALL:
            return exceeds(self.lookahead.floor_of(*subject), most)
        return most == -INF

    def drawn_at(self, choice: Item) -> Vague:
        """What is known of the values that a choice has still to list."""
        return draw_of(choice.stop[1])

    def memory_after(self, result: Item) -> Table | None:
        return result.stop[1][1] if result.table.remembers else None  # type: ignore[attr-defined]

    def answer(self) -> Answer:
        model = self.model
        with self.machine.locating_faults():
            stop = self.machine.enter(model.query.closure, None, [model.argument], model.memory)
            self.arrive(self.root, stop, ONE, ONE, 0.0)
        answer = self._settle(WHOLE)
        return self._look_beyond(answer) if self.machine.is_unbounded else answer

    def _look_beyond(self, answer: Answer) -> Answer:
        """A weight above 1 can make any run matter, so double the chart while that is cheap, and
        until what is left out has fallen and the evidence has stayed."""
        self.checkpoint, is_steady = maxsize, False
        while self.log_left > log(REMOTE) and not (is_steady and self.edges > FAR):
            log_left, log_evidence = self.log_left, answer.log_evidence or 0
            try:
                answer = self._settle(2 * self.edges)
            except Unsupported:
                # Numbers may overflow so far out, in runs that have shown no sign of mattering.
                if is_steady and self.log_left <= log_left:
                    break
                raise
            has_stayed = abs((answer.log_evidence or 0) - log_evidence) < 1e-6
            is_steady = has_stayed and self.log_left < log_left
        return answer

    def _settle(self, least_edges: int) -> Answer:
        """The answer from a chart of at least some size, which leaves out next to nothing."""
        while True:
            with self.machine.locating_faults():
                self._explore(least_edges)
            self._refuse_endless_calls()
            results = self.root.results
            if not results:
                raise impossible(self.rejection or self.lookahead.rejection)
            logs = self.logs = {}
            add_log_weights(logs, results, self.budget)
            log_evidence = log_sum([logs[each] for each in results])
            log_left = self.log_left = self._log_left_out(logs) - log_evidence
            if log_left < self.log_tolerance:
                break
            reached = results[0].score + self.log_tolerance + self.agenda[0][0]
            self.margin = max(self.margin, reached) + min(log_left - self.log_tolerance, 30) + 1
        pairs = (Vector((each.stop[1][0], predicts_of(each.stop[1][1]))) for each in results)
        answer = tabulated(zip(pairs, map(logs.__getitem__, results), strict=True))
        answer.reached = frozenset(each.position for each in self.machine.weighed)
        answer.statistics |= {"calls": len(self.tables), "edges": self.edges}
        if self.agenda:
            answer.statistics["left_out"] = max(exp(log_left), float_info.min)
        if log_evidence < -1e-4 and not self.model.effect & Effect.OBSERVE:
            message = f"Runs never end with probability {-expm1(log_evidence):.2g}."
            answer.doubt(Doubt.MISTAKE, f"{message} The answer is for those that do.")
        return answer

    def _refuse_endless_calls(self) -> None:
        """A call that is sure to make itself again is a mistake, and no way to reject a run."""
        reached: dict[WeightedTable, WeightedTable] = {}
        for start in self.tables.values():
            table = start
            while table not in reached and table.sure_call and not table.results:
                reached[table] = start
                table, position = table.sure_call
                if reached.get(table) is start:
                    message = (
                        "this recursion never ends in some runs; if it is a predicate, use tabled"
                    )
                    raise Unsupported(message, position)

    @property
    def log_tolerance(self) -> float:
        return log(TOLERANCES[self.edges > SMALL])

    def _explore(self, least_edges: int) -> None:
        """Expand items until the rest are negligible beside the best whole run, by the margin."""
        agenda, results, margin = self.agenda, self.root.results, self.margin
        while agenda:
            cost, _, item = agenda[0]
            if not item.done:
                gap = -cost - results[0].score - self.log_tolerance + margin if results else INF
                if gap < 0 and self.edges > least_edges:
                    return
                if self.edges > self.checkpoint:
                    self._check_progress(-cost, gap)
            self.expand_likeliest()

    def expand_likeliest(self) -> None:
        if (item := heappop(self.agenda)[2]).done:
            return
        if self._is_too_large(item):
            item.table.parked[item] = None  # type: ignore[attr-defined]
        else:
            self.expand(item)

    def _check_progress(self, level: float, gap: float) -> None:
        """Give up on a chart that only lists runs, or on a long one that sampling can replace."""
        largest = max(len(table.items) for table in self.tables.values())
        if 20 * self.merges < self.edges < 8 * largest:
            raise TooLarge("runs of this query seldom meet in the same state; use smc or lmh")
        is_likely = log_sum([each.score for each in self.root.results]) > LIKELY
        is_slow = 8 * (self.last_level - level) < gap < INF
        if is_likely and (is_slow or (not self.patient and self.edges > 2 * SMALL)):
            raise TooLarge("too many states of this query are likely; use smc or lmh")
        self.checkpoint, self.last_level = 2 * self.edges, level

    def _log_left_out(self, logs: dict[Item, float]) -> float:
        """The log of a bound on the weight of the runs that reach an item which is not expanded."""
        left: Value = dict.fromkeys(item for _, _, item in self.agenda if not item.done)
        if not left:
            return -INF
        for site in reachable_weighings(self.model):
            if site not in self.machine.weighed:
                message = f"only very rare runs reach this {site.kind}, so exact cannot bound them"
                raise Unsupported(message, site.position)
        gain = max(item.gain for item in (*left, *self.root.results))
        total = Item([(item.table.calls, item, gain - item.gain) for item in left])
        with np.errstate(over="ignore"):
            add_log_weights(logs, [total], self.budget)
        return logs[total]
