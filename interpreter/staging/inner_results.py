"""Drawing and observing the result of another query: a nested one, or an earlier fit."""

from __future__ import annotations

from ...stdlib.core import collections
from ...stdlib.distributions.result_table import in_printed_order
from ...stdlib.run_state import EMPTY_MEMORY
from ...stdlib.values import Map, Symbol, Value, as_key
from ..graph.impossibility import split_impossible
from ..graph.nodes import FALSE, NEVER, Node, apply, select
from ..graph.rewrite import NodeArray, vector
from ..graph.symbolic_values import Function, Refusal, SymbolicDistribution, is_known, noted
from ..runtime.functions import FittedQuery
from .context import Context, PathCondition
from .nested_enumeration import results_of
from .rules.predicates import equality


def numbered_results(
    context: Context, table: SymbolicDistribution
) -> tuple[tuple[Value, ...], NodeArray]:
    """A table's results and their probabilities, in the order that a replay on traces assumes."""
    values, logs = results_of(table)
    if not context.listing:
        varies = any(split_impossible(each, {}).impossible is not FALSE for each in logs)
        if varies or not is_known(values):
            raise Refusal("which results this nested query has is random")
        by_value = dict(zip(map(as_key, values), logs, strict=True))
        values = tuple(in_printed_order(values))
        logs = [by_value[as_key(each)] for each in values]
    return values, vector([apply("exp", each) for each in logs])


def log_probability_of(context: Context, table: SymbolicDistribution, value: Value) -> Node:
    values, logs = results_of(table)
    context.spend(len(values) / 20)
    total: Node = NEVER
    for each, log in zip(values, logs, strict=True):
        if (matches := equality(context, each, value)) is not FALSE:
            is_only = total is NEVER or is_known(values)
            total = select(matches, log if is_only else apply("logaddexp", total, log), total)
    return total


def refit(context: Context, fitted: FittedQuery) -> Value:
    """Stage the query that made a fit. All runs make its choices, whatever branch they take, so
    that its evidence is a constant factor."""
    if context.listing:
        raise Refusal("a nested query whose runs are listed draws from an earlier fit")
    node, captured = fitted.query.closure
    memory, path, predicts = context.memory, context.path, len(context.predicts)
    context.memory, context.path = EMPTY_MEMORY, PathCondition()
    context.refitted.add(node.position)
    try:
        result = context.call(
            Function(node, tuple(map(noted, captured))), (noted(fitted.argument),)
        )
    finally:
        context.memory, context.path = memory, path
        del context.predicts[predicts:]
    for key in fitted.path:
        if type(key) is Symbol and not isinstance(result, Map):
            raise Refusal("a part of a fitted function is not staged")
        is_place = type(key) is int and not isinstance(result, Map)
        result = context.call(collections.nth if is_place else collections.get, (result, key))
    return result
