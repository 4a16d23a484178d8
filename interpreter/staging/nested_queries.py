"""Staging a nested query: its runs are listed, and their weights are arithmetic on outer values.

Each path is staged from the start, with known values for its choices. The answer is a table of
results whose log probabilities are nodes, so gradients pass through any depth of nesting.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

from ...stdlib import numeric
from ...stdlib.core import numbers
from ...stdlib.errors import Document, LambethError, Position
from ...stdlib.registry import NAMESPACES
from ...stdlib.values import Collection, Keyword, Table, Value, Vector, as_key
from ..graph.densities import log_weight, point_masses
from ..graph.impossibility import LogWeightParts, split_impossible
from ..graph.nodes import (
    FALSE,
    NEVER,
    TRUE,
    ZERO,
    Constant,
    Node,
    any_of,
    apply,
    constant,
    select,
)
from ..graph.statements import Check, Observation, Statement, Weighting
from ..graph.symbolic_values import (
    Function,
    Refusal,
    SymbolicDistribution,
    is_known,
    nodes_of,
    unknown,
)
from ..runtime.functions import NestedQuery, Query
from ..syntax.core_tree import Call, Clause, Const, Fn, Local
from .branch_merging import truth
from .context import Context, Diverged, Exhausted, PathCondition
from .identity_keys import identity_key
from .nested_enumeration import ListedChoices, StagedResults, results_of
from .primitives import EMIT, RULES, RUNTIME, rule
from .rules.memory import IMPURE_WRITE
from .sample_and_observe import log_density_value

NESTED_STEPS = 150_000
"""The further steps that staging may take for nested queries, which traces would take each run."""
MOST_IN_A_PLATE = 100
"""A loop whose one pass needs more nested answers is written out, so that its rows share them."""
MOST_PATHS = 5000
_MEMORY_LEFT = "memory left"
_ALGORITHM, _SOLVERS = Keyword("algorithm"), (Keyword("enumerate"), Keyword("exact"))


class _NestedAnswer(NamedTuple):
    table: SymbolicDistribution
    holds: Node
    """Whether some run is possible and none has a fault."""
    asked: Value
    """Kept alive, since its key may hold ids."""


def call_nested(context: Context, nested: NestedQuery, arguments: Sequence[Value]) -> Value:
    """The distribution that a `conditional` gives."""
    given = tuple(arguments)
    if is_known(given) and not nested.uses_memory(given):
        return context.run(nested, *given)
    return _listed(context, nested.value, Vector(given))


@cache
def _conditional_function() -> Fn:
    query, arguments = Local("query"), Local("arguments")
    primitive = NAMESPACES[EMIT]["%call-conditional"]
    position = Position(Document("<conditional>", "", library=True), 1, 1)
    body = Call(Const(primitive.value), (query, arguments), position)
    return Fn("conditional", (Clause((), arguments, body),), None, position)


@rule("conditional", namespace=EMIT)
def _conditional(context: Context, query: Value, *options: Value) -> Value:
    if is_known((query, *options)):
        return context.run(NAMESPACES[EMIT]["conditional"].value, query, *options)
    return Function(_conditional_function(), (query,))


@rule("%call-conditional", namespace=EMIT)
def _call_conditional(context: Context, query: Value, arguments: Value) -> Value:
    return _listed(context, query, Vector(context.spread(arguments)))


@rule("posterior", namespace="lambeth.core")
def _posterior(context: Context, query: Value, *rest: Value) -> Value:
    argument, *options = (None, *rest) if not rest or type(rest[0]) is Keyword else rest
    if not is_known(tuple(options)) or options not in ([], *([_ALGORITHM, s] for s in _SOLVERS)):
        raise Refusal("a posterior inside a query is staged only if it is exact")
    return _listed(context, query, argument)


def _listed(context: Context, query: Value, argument: Value) -> SymbolicDistribution:
    if type(query) is Query:
        query = Function(*query.closure)
    if type(query) is not Function or not query.node.is_query:
        raise Refusal("which query this infers is not known")
    answers = context.kept(_NestedAnswer, None, lambda: _new_answers(context))
    # Only writes that are watched change the token, so after any others the answers are stale.
    left, epoch = answers.get(_MEMORY_LEFT, (None, 0))
    epoch += not context.watches_writes and context.memory is not left
    answers[_MEMORY_LEFT] = context.memory, epoch
    key = identity_key((query, argument)), context.memory.find(IMPURE_WRITE, None), epoch
    if key not in answers:
        if context.plates and any(node.axes for node in nodes_of(argument)):
            count = context.kept(MOST_IN_A_PLATE, context.plates[-1], list)
            count.append(key)
            if len(count) > MOST_IN_A_PLATE:
                raise Refusal("each of its passes needs many nested queries")
        answers[key] = _NestedAnswer(*_enumerate(context, query, argument), (query, argument))
    answers[_MEMORY_LEFT] = context.memory, epoch
    answer: _NestedAnswer = answers[key]
    context.require(answer.holds, _fail)
    return answer.table


def _new_answers(context: Context) -> dict[Hashable, Any]:
    context.allow(NESTED_STEPS)
    return {}


def _fail() -> None:
    raise LambethError(
        "this nested query has a fault, or no possible run; the trace engine will say which"
    )


def _enumerate(
    context: Context, query: Function, argument: Value
) -> tuple[SymbolicDistribution, Node]:
    """The table of a query's results, and whether it is valid. Neither depends on the path here."""
    state = ("path", "body", "checked", "predicts", "yields", "collecting", "listing", "drawing")
    outer = {name: getattr(context, name) for name in (*state, "position", "lazy")}
    outer["watches_writes"], context.watches_writes = context.watches_writes, True
    shared, choices = context.memory, ListedChoices()
    runs: list[tuple[Value, Node, float, Node]] = []
    faults: Node = FALSE
    try:
        for _ in range(MOST_PATHS):
            context.path, context.checked, context.memory = PathCondition(), Table({}), shared
            context.body, context.predicts, context.yields, context.collecting = [], [], [], 0
            context.listing, context.drawing, context.lazy = choices, None, False
            try:
                result = [context.call(query, (argument,))]
            except Diverged:
                result = []
            possible, fixed, varying, faulty = _weigh(context, context.body)
            faults |= faulty
            if result and possible is not FALSE:
                runs.append((result[0], possible, fixed, varying))
            if context.memory.find(IMPURE_WRITE, None) is shared.find(IMPURE_WRITE, None):
                shared = context.memory
            if not choices.advance():
                break
        else:
            raise Exhausted("a nested query has too many runs")
    finally:
        context.memory = shared
        for name, value in outer.items():
            setattr(context, name, value)
    return _normalised(runs), ~faults & any_of(possible for _, possible, *_ in runs)


def _weigh(context: Context, body: list[Statement]) -> tuple[Node, float, Node, Node]:
    """Of one run: whether it is possible, its log weight as a number and a node, and its faults."""
    known: dict[Node, LogWeightParts] = context.kept(LogWeightParts, None, dict)
    possible: Node = TRUE
    faulty: Node = FALSE
    fixed, varying = 0.0, constant(0.0) + 0.0
    for each in body:
        if isinstance(each, Check):
            faulty |= possible & each.fails
            continue
        assert isinstance(each, Observation | Weighting)
        if isinstance(each, Observation) and point_masses(each.law, each.value) is not ZERO:
            raise Refusal("a nested query observes a point mass")
        parts = split_impossible(select(each.guard, log_weight(each), 0.0), known)
        faulty |= possible & parts.faulty
        possible &= ~parts.impossible
        if type(parts.finite) is Constant and abs(parts.finite.value) < numeric.INF:
            fixed += parts.finite.value
        else:
            varying += parts.finite
    return possible, fixed, varying, faulty


def _normalised(runs: list[tuple[Value, Node, float, Node]]) -> SymbolicDistribution:
    common = max((fixed for _, _, fixed, _ in runs), default=0.0)
    groups: dict[Hashable, tuple[Value, list[Node], list[Node]]] = {}
    for result, possible, fixed, varying in runs:
        key = (None, as_key(result)) if is_known(result) else identity_key(result)
        _, tests, weights = groups.setdefault(key, (result, [], []))
        tests.append(possible)
        weights.append(varying + (fixed - common))
    rows = [
        (result, any_of(tests), weights[0] if len(tests) == 1 else _log_total(tests, weights))
        for result, tests, weights in groups.values()
    ]
    total = _log_total([row[1] for row in rows], [row[2] for row in rows])
    logs = (unknown(select(possible, weight - total, NEVER)) for _, possible, weight in rows)
    parts = (*(row[0] for row in rows), *logs)
    return SymbolicDistribution(StagedResults, parts, unknown(total + common))


def _log_total(tests: Sequence[Node], weights: Sequence[Node]) -> Node:
    terms = [select(test, weight, NEVER) for test, weight in zip(tests, weights, strict=True)]
    if len(terms) <= 2:
        return apply("logaddexp", *terms) if len(terms) == 2 else [*weights, NEVER][0]
    top = reduce(lambda best, each: apply("max", best, each), terms)
    return top + apply("log", reduce(Node.__add__, (apply("exp", each - top) for each in terms)))


def _is_table(value: Value) -> bool:
    return type(value) is SymbolicDistribution and value.constructor is StagedResults


def _expectation(context: Context, table: SymbolicDistribution, function: Value) -> Value:
    total: Value = 0.0
    for result, log in zip(*results_of(table), strict=True):
        term = context.call(numbers.multiply, (unknown(apply("exp", log)), function(result)))
        total = context.call(numbers.add, (total, term))
    return total


_mean_of_numbers = RULES[RUNTIME, "mean"]


@rule("mean", namespace=RUNTIME)
def _mean(context: Context, values: Value) -> Value:
    if _is_table(values):
        return _expectation(context, values, lambda x: x)
    return _mean_of_numbers(context, values)


@rule("probability", namespace="lambeth.core")
def _probability(context: Context, table: Value, value: Value) -> Value:
    if not _is_table(table):
        return NotImplemented
    if type(value) is Function or (callable(value) and not isinstance(value, Keyword | Collection)):
        return _expectation(context, table, lambda x: unknown(truth(context.call(value, (x,)))))
    return context.call(numeric.exp, (log_density_value(context, table, value),))


@rule("log-evidence", namespace="lambeth.core")
def _log_evidence(context: Context, table: Value) -> Value:
    return table.checked if _is_table(table) else NotImplemented
