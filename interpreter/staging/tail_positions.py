"""The tail positions of a loop's body: where it recurs, and where it ends."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from ...stdlib.values import MISSING, Value
from ..graph.nodes import FALSE, TRUE, Node, select
from ..runtime.functions import node_of
from ..syntax import core_tree
from ..syntax.vars import Var, code_cache
from .branch_merging import merge


@dataclass
class Recurring:
    """How a pass ends if it may recur: with the next state where `again` holds, else a value."""

    state: tuple[Value, ...]
    again: Node = TRUE
    value: Value = MISSING


def join(test: Node, then: Value, otherwise: Value) -> Value:
    """Merge the arms of an `if`, either of which may recur."""
    if type(then) is not Recurring and type(otherwise) is not Recurring:
        return merge(test, then, otherwise)
    one, other = (
        each if type(each) is Recurring else Recurring((), FALSE, each)
        for each in (then, otherwise)
    )
    state = one.state if other.again is FALSE else other.state
    if FALSE not in (one.again, other.again):
        state = tuple(map(partial(merge, test), one.state, other.state))
    value = one.value if other.again is TRUE else other.value
    if TRUE not in (one.again, other.again):
        value = merge(test, one.value, other.value)
    return Recurring(state, select(test, one.again, other.again), value)


@code_cache
def exits_of(body: core_tree.Expression) -> dict[core_tree.Expression, bool]:
    """The `if`s at which a loop may end, each with the value of the test that ends it."""
    found: dict[core_tree.Expression, bool] = {}

    def recurs(node: core_tree.Expression) -> bool:
        if isinstance(node, core_tree.If):
            then, otherwise = recurs(node.then), recurs(node.otherwise)
            if then != otherwise:
                found[node] = otherwise
            return then or otherwise
        return (
            recurs(node.body)
            if isinstance(node, core_tree.Let)
            else isinstance(node, core_tree.Recur)
        )

    recurs(body)
    return found


def is_self_call(
    node: core_tree.Expression, function: core_tree.Fn, clause: core_tree.Clause
) -> bool:
    """Whether a form calls this clause of a function."""
    if not isinstance(node, core_tree.Call) or node.spread:
        return False
    if len(node.arguments) != len(clause.parameters):
        return False
    if isinstance(node.callee, core_tree.Global) and not function.captures:
        return node_of(getattr(node.callee.var, "value", None)) is function
    return node.callee is function.itself


def looping(function: core_tree.Fn, clause: core_tree.Clause) -> core_tree.Expression:
    """A clause's body, as a loop if it calls itself in tail position."""
    return _looping(function, clause, Var.redefinitions)


@code_cache
def _looping(
    function: core_tree.Fn, clause: core_tree.Clause, redefinitions: int
) -> core_tree.Expression:
    def changed(node: core_tree.Expression) -> core_tree.Expression:
        if is_self_call(node, function, clause):
            return core_tree.Recur(node.children()[1:])
        if isinstance(node, core_tree.Let) and (body := changed(node.body)) is not node.body:
            return replace(node, body=body)
        if isinstance(node, core_tree.If):
            arms = changed(node.then), changed(node.otherwise)
            if arms != (node.then, node.otherwise):
                return replace(node, then=arms[0], otherwise=arms[1])
        return node

    if clause.rest or (body := changed(clause.body)) is clause.body:
        return clause.body
    state = tuple((each, each) for each in clause.parameters)
    return core_tree.Loop(state, (), body, core_tree.NIL, function.position)
