"""A chart whose weights are Boolean formulas, for recursion over remembered choices.

A `mem` call has one value in a run, so two calls that use it are not independent, and their
probabilities cannot be multiplied. Here an item stands for the set of runs that reach it, as a
formula of the choices. Each `mem` call and each goal of a `tabled` predicate gets one table. So
does any call that makes no choice of its own. Other calls get one for each state that makes them.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from itertools import islice
from typing import Any

from ....stdlib import mem_and_store, tabled_goals
from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF
from ....stdlib.run_state import EMPTY_MEMORY, Run
from ....stdlib.values import MISSING, Keyword, Value, brief, truthy
from ...compiler import ir
from ...compiler.query_compiler import Model
from ...runtime.functions import Closure, node_of, source_of
from ...syntax.core_tree import Fn, Local
from ..exact.budget import DiagramBudget, TooLarge
from .chart import ONE, CallTable, Chart, Item, support_of
from .machine import ENTRIES, LOOKUPS, ChartMachine, Reason, Scope, Stop
from .result_slots import SLOT_COUNT, Slot, unread_variables

DEEPEST = 1000
MOST_VALUES = 1000
BRIEF_WORK, WORK_PER_FACT = 5000, 100
"""A chart that takes more work than both of these, in edges, is listing sets of facts."""
_SCALARS = frozenset({bool, int, float, str, Keyword, type(None)})


class Toss:
    """A choice, as the log probability of each value with the likeliest last, or else a weight."""

    def __init__(self, logs: list[float], is_weight: bool = False) -> None:
        self.logs = logs
        self.is_weight = is_weight
        self.outcomes = [Item([]) for _ in logs]


class LogicTable(CallTable):
    """`shared` is the function, if the table serves every call of it with these arguments."""

    def __init__(self, shared: Fn | None = None, depth: int = 0) -> None:
        super().__init__()
        self.shared = shared
        self.depth = depth
        self.parts: dict[Item, LogicTable | Toss] = {}
        """The choice or the call that each of its states makes, in the order of the program."""


class GoalTable(LogicTable):
    """Callers are given two results at once, which stand for the goal's truth and its falsity."""

    def __init__(self) -> None:
        super().__init__()
        self.proof = Item([])
        """The runs in which the predicate's body is true, given the truth of the goals it calls."""
        for value in (False, True):
            self.results.append(result := Item([]))
            result.stop, result.table = (Reason.RETURN, (value, None), None), self


class Unshareable(Unsupported):
    """A function whose calls were shared has turned out to make choices of its own."""


class ListsHistories(TooLarge):
    """A chart has far more states than facts."""

    obstacle = (
        "the search has too many different states, as it does with a set of visited nodes. "
        "A tabled predicate needs no such set, and may be exact"
    )


class LogicMachine(ChartMachine):
    """Stops at `mem` calls. In the query itself, it puts a slot in place of each value that only
    goes into the result, so that runs which differ in nothing else come to the same state."""

    def __init__(self, model: Model, run: Run, budget: DiagramBudget) -> None:
        super().__init__(model, run, budget)
        self.at_root = True
        self.made_table = False
        self.filled: list[tuple[Slot, Value]] = []
        self.unread: set[Local] = set()

    def stops_at(self, callee: Value, count: int) -> bool:
        return any(callee is each for each in _STOPS) or super().stops_at(callee, count)

    def entry(
        self, closure: Closure, itself: Value, arguments: Sequence[Value]
    ) -> tuple[ir.BasicBlock, Scope]:
        function, scope = self.program.entry(closure, itself, arguments)
        if self.at_root:
            self.unread |= unread_variables(function)
        return function.blocks[0], scope

    def receive(self, block: ir.BasicBlock, values: Sequence[Value], scope: Scope) -> None:
        scope.update(zip(block.parameters, values, strict=True))
        if self.at_root and values and not block.is_loop_header and type(values[0]) in _SCALARS:
            self._fill_slot(block.parameters[0], scope)

    def perform(self, instruction: Any, scope: Scope) -> None:
        super().perform(instruction, scope)
        target = instruction.target if self.at_root and type(instruction) is ir.Assign else None
        if target and type(scope[target]) is bool:
            self._fill_slot(target, scope)

    def _fill_slot(self, variable: Local, scope: Scope) -> None:
        if variable in self.unread:
            slot = Slot(self.run.memory.find(SLOT_COUNT, 0))
            self.run.memory = self.run.memory.put(SLOT_COUNT, slot.number + 1)
            self.filled.append((slot, scope[variable]))
            scope[variable] = slot

    def apply_impure(self, function: Callable[..., Value], arguments: list[Value]) -> Value:
        if function is mem_and_store.enter_memo:
            return None
        if function is mem_and_store.memo_table:
            self.made_table = True
        elif function is tabled_goals.was_assumed:
            return False
        elif function is not mem_and_store.predict or not self.at_root:
            raise Unsupported(f"exact cannot write {brief(function)} as logic; use enumerate")
        return function(*arguments)


_STOPS = (*LOOKUPS, *ENTRIES)


class LogicChart(Chart):
    """`private` are the functions that are known to make choices of their own."""

    machine: LogicMachine

    def __init__(
        self, model: Model, machine: LogicMachine, budget: DiagramBudget, private: set[Fn]
    ) -> None:
        super().__init__(machine, budget)
        self.model = model
        self.private = private
        self.root = LogicTable()
        self.stack: list[Item] = []
        self.facts = 0
        """How many different `mem` calls and goals have been met."""
        self.slots: dict[Slot, dict[Hashable, tuple[Value, Item]]] = {}
        """Each value that a slot may have, with the runs in which it has."""

    def fill(self, is_needless: Callable[[int], bool]) -> None:
        model = self.model
        stop = self.machine.enter(model.query.closure, None, [model.argument], EMPTY_MEMORY)
        self.arrive(self.root, stop, ONE, ONE, 0.0)
        while self.stack:
            self.expand(self.stack.pop())
            work = self.edges + self.machine.work
            if work > max(BRIEF_WORK, WORK_PER_FACT * self.facts) and is_needless(work):
                # Where calls make choices of their own, a weighted chart may share their tables.
                kind = TooLarge if self.private else ListsHistories
                raise kind("this query has too many states for logic; use importance")

    def schedule(self, item: Item, is_new: bool) -> None:
        if is_new:
            self.stack.append(item)

    def arrive(self, table: Value, stop: Stop, left: Item, right: Item, log: float) -> None:
        machine = self.machine
        if machine.made_table:
            machine.made_table = False
            self._own_choices(table)
        for slot, value in machine.filled:
            values = self.slots.setdefault(slot, {})
            values.setdefault(self.keys.of(value), (value, Item([])))[1].edges.append(
                (left, right, 0)
            )
        machine.filled.clear()
        if machine.log_weight and stop[0] is not Reason.REJECTION:
            if machine.log_weight > 0:
                raise Unsupported("exact cannot write a weight above 1 as logic; use enumerate")
            left = Item([(left, right, 0.0)])
            right = self._toss(table, left, Toss([machine.log_weight], is_weight=True)).outcomes[0]
        if stop[0] is Reason.CALL and any(stop[1][0] is each for each in ENTRIES):
            stop = Reason.RETURN, stop[1][1][-1], None
        if isinstance(table, GoalTable) and stop[0] is Reason.RETURN:
            if truthy(stop[1]):
                table.proof.edges.append((left, right, 0.0))
        else:
            super().arrive(table, stop, left, right, log)

    def _own_choices(self, table: LogicTable) -> None:
        if table.shared:
            self.private.add(table.shared)
            raise Unshareable("a shared call makes a choice")
        if isinstance(table, GoalTable):
            raise Unsupported("a tabled predicate must make its choices through mem")

    def _toss(self, table: LogicTable, item: Item, toss: Toss) -> Toss:
        self._own_choices(table)
        table.parts[item] = toss
        return toss

    def choose(self, item: Item) -> None:
        _, distribution, frame = item.stop
        values = [*islice(support_of(distribution), MOST_VALUES + 1)]
        if len(values) > MOST_VALUES or not distribution.finite:
            raise TooLarge(f"{brief(distribution)} has too many values; use enumerate or smc")
        scored = [(float(distribution.score(each)), each) for each in values]
        scored = sorted((each for each in scored if each[0] > -INF), key=lambda each: each[0])
        toss = self._toss(item.table, item, Toss([score for score, _ in scored]))  # type: ignore[arg-type]
        self.machine.at_root = item.table is self.root
        for (_, value), outcome in zip(scored, toss.outcomes, strict=True):
            self.arrive(item.table, self.machine.resume(frame, value), item, outcome, 0.0)

    def call(self, item: Item) -> None:
        _, (function, arguments), frame = item.stop
        caller: Value = item.table
        node = node_of(function)
        if node in self.private:
            self._own_choices(caller)
            if caller.depth > DEEPEST:
                raise TooLarge("this recursion makes choices without end; use enumerate or smc")
            key: Hashable = item
        else:
            key = (*map(self.keys.of, (function, *arguments)),) if node else arguments[0]
        if not (table := self.tables.get(key)):
            self.machine.at_root = False
            if closure := source_of(function):
                table = LogicTable(None, caller.depth + 1) if key is item else LogicTable(node)
                stop = self.machine.enter(closure, function, arguments, EMPTY_MEMORY)
            else:
                table = GoalTable() if function is tabled_goals.open_goal else LogicTable()
                self.facts += 1
                # A nested query starts with what the run around it has remembered.
                if (known := self.model.memory.find(key)) is MISSING:
                    stop = self.machine.resume(frame, MISSING, EMPTY_MEMORY)
                else:
                    stop, self.machine.log_weight = (Reason.RETURN, known, None), 0.0
            self.tables[key] = table
            self.arrive(table, stop, ONE, ONE, 0.0)
        caller.parts[item] = table
        self.wait(item, table)

    def deliver(self, result: Item, waiter: Item) -> None:
        self.machine.at_root = waiter.table is self.root
        super().deliver(result, waiter)


def logic_chart(
    model: Model,
    run: Run,
    budget: DiagramBudget,
    is_needless: Callable[[int], bool] = lambda work: False,
) -> LogicChart:
    """The whole chart of a query. It is begun again each time a function proves to be private.

    One that has far more states than facts is given up if it `is_needless` after so much work.
    """
    private: set[Fn] = set()
    while True:
        chart = LogicChart(model, LogicMachine(model, run, budget), budget, private)
        try:
            with chart.machine.locating_faults():
                chart.fill(is_needless)
        except Unshareable:
            continue
        return chart
