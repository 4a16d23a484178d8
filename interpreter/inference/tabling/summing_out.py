"""A query with continuous parameters and a discrete recursion, as a query of the parameters alone.

The chart is made once, with formulas for the weights. The sum over its derivations is then written
as arithmetic, which any sampler can run and `nuts` can differentiate.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ....stdlib import numeric
from ....stdlib.core import collections, control, numbers
from ....stdlib.distributions.categorical import Discrete
from ....stdlib.distributions.primitives import log_density
from ....stdlib.errors import Unsupported
from ....stdlib.log_sum_exp import log_sum_exp
from ....stdlib.mem_and_store import predict, predicts_of
from ....stdlib.random import Source
from ....stdlib.registry import NAMESPACES, Effect
from ....stdlib.run_state import RUN, Run
from ....stdlib.values import Value
from ....stdlib.weights import log_sum
from ...compiler.query_compiler import Model
from ...runtime.functions import Closure, Query
from ...runtime.pauses import DISTRIBUTION, RESULT, RESUME, Mode
from ...runtime.stack_depth import seldom_collecting
from ...syntax.core_tree import (
    NIL,
    Binding,
    Call,
    Const,
    Expression,
    Factor,
    If,
    Let,
    Local,
    Sample,
    Site,
    let,
)
from ..exact.budget import DiagramBudget, TooLarge
from ..exact.enumeration import Barren
from ..traces.runner import Runner
from .ceilings import LONGEST_RANGE, AtLeast, is_count_law
from .chart import ONE, Item, is_cyclic, strong_components, support_of
from .formulas import Formula, FormulaMachine
from .machine import Stop
from .partial_values import Vague
from .suitability import is_recursive, may_choose
from .weighted_chart import WeightedChart

MOST_UNGUIDED_EDGES = 8000
"""A larger chart in which no call is compared with data seldom has an end."""
MOST_COUNTING_EDGES = 60_000
"""The same, where only a count is compared."""


class Opening(NamedTuple):
    """A query's body as steps and a result, with a draw of each step that is a parameter."""

    steps: list[Binding]
    result: Expression
    parameters: dict[Local, Value]


class LogWeightSum(NamedTuple):
    """A log weight: a number, plus so many times each of some variables."""

    constant: float
    counts: Counter[Local]


def opening_of(model: Model) -> Opening:
    """The parameters are the first steps that choose, up to the last continuous one. No step before
    that may recur or weigh."""
    body, steps = model.query.closure.node.clauses[0].body, list[Binding]()
    while isinstance(body, Let):
        steps, body = [*steps, *body.bindings], body.body
    chosen: list[Local] = []
    found, most = None, 0
    for place, (variable, value) in enumerate(steps):
        if variable and may_choose(value):
            chosen.append(variable)
            result = Call(Const(collections.vector), tuple(chosen), model.query.position)
            query = _with_body(model, let(steps[: place + 1], result))
            start = Model(query, model.argument, model.memory)
            if start.effect & ~Effect.SAMPLE or is_recursive(start):
                break
            examples, continuous = _draw(start)
            if continuous > most:
                found, most = dict(zip(chosen, examples, strict=True)), continuous
    if not found:
        raise Unsupported("the query does not open with continuous choices")
    return Opening(steps, body, found)


def summed_out(model: Model, opening: Opening, budget: DiagramBudget) -> Model:
    """The model with its discrete recursion summed out. `Unsupported` says why there is none."""
    steps, body, parameters = opening
    rest = let([each for each in steps if each[0] not in parameters], body)
    formulas = {each: Formula(each, example) for each, example in parameters.items()}
    token = RUN.set(run := Run(Barren()))
    try:
        with seldom_collecting():
            chart = FormulaChart(model, FormulaMachine(model, run, budget), budget)
            with chart.formulas.locating_faults():
                chart.fill(_with_body(model, rest, formulas).closure)
                result = chart.write_code()
    finally:
        RUN.reset(token)
    last = max(place for place, each in enumerate(steps) if each[0] in parameters)
    query = _with_body(model, let([*steps[: last + 1], *chart.formulas.code], result))
    return Model(query, model.argument, model.memory)


def _with_body(model: Model, body: Expression, given: dict[Local, Formula] | None = None) -> Query:
    node, captured = model.query.closure
    values = dict(zip(node.captures, captured, strict=True)) | (given or {})
    node = replace(node, clauses=(replace(node.clauses[0], body=body),))
    return Query(Closure(node, tuple(values[each] for each in node.captures)))


def _draw(model: Model) -> tuple[list[Value], int]:
    """The result of one run, and how many of its choices are continuous."""
    runner, continuous = Runner(model, Source(0), Mode.SAMPLES), 0
    with runner.running() as run:
        pause = runner.start(run)
        while pause[RESUME]:
            continuous += pause[DISTRIBUTION].support() is None
            pause = pause[RESUME](run, pause, pause[DISTRIBUTION].sample(run.random))
    return [*pause[RESULT]], continuous


class FormulaChart(WeightedChart):
    """An item for which `terms` has a variable weighs what that variable says."""

    def __init__(self, model: Model, machine: FormulaMachine, budget: DiagramBudget) -> None:
        super().__init__(model, machine, budget, patient=True)
        self.formulas = machine
        self.keys = self.lookahead.keys = machine.keys
        self.terms: dict[Item, Local] = {}
        self._checked: set[Formula] = set()
        self._is_guided = False
        self._next_counts: dict[Item, tuple[Item, int]] = {}
        """For each item that stands for the rest of an endless choice: that, and its next value."""

    def fill(self, closure: Closure) -> None:
        stop = self.machine.enter(closure, None, [self.model.argument], self.model.memory)
        self.arrive(self.root, stop, ONE, ONE, 0.0)
        most = MOST_UNGUIDED_EDGES
        while self.agenda:
            if self.edges > most and not self._is_guided:
                is_capped = any(each.ceiling < numeric.INF for each in self.tables.values())
                if most == MOST_COUNTING_EDGES or not is_capped:
                    raise TooLarge("the states of this recursion do not run out")
                most = MOST_COUNTING_EDGES
            self.expand_likeliest()

    def arrive(self, table: Value, stop: Stop, left: Item, right: Item, log: float) -> None:
        for term in self.formulas.terms:
            self.terms[weight := Item([(ONE, ONE, 0.0)])] = term.variable
            left, score = Item([(left, weight, 0.0)]), left.score
            left.score = score - 1  # Only the order of the search depends on it.
        self._is_guided |= table.demand is not None
        super().arrive(table, stop, left, right, log)

    def choose(self, item: Item) -> None:
        _, law, frame = item.stop
        if not isinstance(law, Formula):
            return super().choose(item)
        if not law.example.finite:
            return self._list_count(*self._next_counts.get(item, (item, 0)))
        if self.lookahead.is_viable(frame, item.table.demand):  # type: ignore[attr-defined]
            values = [*support_of(law.example)]
            scores = [self.formulas.formula(log_density, law, each) for each in values]
            self._require_whole(law, scores)
            for value, score in zip(values, scores, strict=True):
                stop = self.machine.resume(frame, value)
                self.formulas.terms.append(score)
                self.arrive(item.table, stop, item, ONE, 0.0)
        return None

    def drawn_at(self, choice: Item) -> Vague:
        if choice in self._next_counts:
            return AtLeast(self._next_counts[choice][1])
        return super().drawn_at(choice)

    def _list_count(self, choice: Item, value: int) -> None:
        """Take one value of an endless choice. The rest follow, until a ceiling rules them out."""
        (_, law, frame), ceiling = choice.stop, choice.table.ceiling  # type: ignore[attr-defined]
        ends = is_count_law(law) and value < LONGEST_RANGE
        if ends and not value:
            limits = self.lookahead.limits_of(frame, AtLeast(LONGEST_RANGE), ceiling)
            ends = limits.ceiling(ceiling) == -numeric.INF
        if not ends:
            raise Unsupported("a choice that depends on a parameter has endlessly many values")
        stop = self.machine.resume(frame, value)
        self.formulas.terms.append(self.formulas.formula(log_density, law, value))
        self.arrive(choice.table, stop, choice, ONE, 0.0)
        rest = Item([(choice, ONE, -value)])
        rest.stop, rest.table = choice.stop, choice.table
        self._next_counts[rest] = choice, value + 1
        self.schedule(rest, True)

    def _require_whole(self, law: Formula, scores: Sequence[Formula]) -> None:
        """Have the code fail if other parameters give a choice values that the example lacks."""
        if law not in self._checked:
            self._checked.add(law)
            total = self._call(log_sum_exp, *(each.variable for each in scores))
            lacks = self._call(NAMESPACES["clojure.core"]["<"].value, total, Const(-1e-9))
            message = Const("the values of this choice depend on a continuous parameter")
            failure = Call(Const(control.throw), (message,), self.machine.position)
            self.formulas.code.append((None, If(lacks, failure, NIL, self.machine.position)))

    def _call(self, function: Value, *arguments: Expression) -> Local:
        return self.formulas.bind(Const(function), *arguments)

    def write_code(self) -> Expression:
        """Add the evidence to the machine's code, and give the code of the result."""
        results, position = self.root.results, self.model.query.position
        predicts = [predicts_of(each.stop[1][1]) for each in results]
        if not results or (len(results) > 1 and any(predicts)):
            raise Unsupported("no run fits the data, or runs differ in what they predict")
        sums = {ONE: LogWeightSum(0.0, Counter())}
        for component in strong_components(results):
            if is_cyclic(component):
                raise Unsupported("the recursion comes back to a state with the data no further on")
            if (item := component[0]) in self.terms:
                sums[item] = LogWeightSum(0.0, Counter([self.terms[item]]))
            elif item is not ONE:
                sums[item] = self._total(
                    [
                        LogWeightSum(
                            sums[a].constant + sums[b].constant + weight,
                            sums[a].counts + sums[b].counts,
                        )
                        for a, b, weight in item.edges
                    ]
                )
        logs = [self._code_of(sums[each]) for each in results]
        values = [self.formulas.code_of(each.stop[1][0]) for each in results]
        total = self._call(log_sum_exp, *logs) if len(logs) > 1 else logs[0]
        self.formulas.code.append((None, Factor(Site("factor", position), total)))
        if len(results) == 1:
            for pair in predicts[0] or ():
                self._call(predict, *map(self.formulas.code_of, pair))
            return values[0]
        shares = [self._call(numeric.exp, self._call(numbers.subtract, x, total)) for x in logs]
        law = self._call(Discrete, self._call(collections.vector, *shares))
        self.formulas.code.append(
            (at := Local("result"), Sample(Site("sample", position), NIL, law))
        )
        return self._call(collections.nth, self._call(collections.vector, *values), at)

    def _total(self, ways: list[LogWeightSum]) -> LogWeightSum:
        """The sum of some weights. Ways that use the same rules are one, and so is what all use."""
        if len(ways) == 1:
            return ways[0]
        common = ways[0].counts.copy()
        for each in ways:
            common &= each.counts
        groups: dict[frozenset[tuple[Local, int]], list[float]] = {}
        for each in ways:
            groups.setdefault(frozenset((each.counts - common).items()), []).append(each.constant)
        rests = [LogWeightSum(log_sum(logs), Counter(dict(key))) for key, logs in groups.items()]
        if len(rests) == 1:
            return LogWeightSum(rests[0].constant, common)
        common[self._call(log_sum_exp, *map(self._code_of, rests))] = 1
        return LogWeightSum(0.0, common)

    def _code_of(self, weight: LogWeightSum) -> Local:
        terms = (
            each if count == 1 else self._call(numbers.multiply, Const(float(count)), each)
            for each, count in sorted(weight.counts.items(), key=lambda pair: pair[0].serial)
        )
        return self._call(numbers.add, Const(weight.constant), *terms)
