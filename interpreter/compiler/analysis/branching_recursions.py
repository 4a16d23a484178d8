"""Functions that make random trees. Each call of one must keep its frame, which marks a node."""

from __future__ import annotations

from collections.abc import Iterator

from ....stdlib.registry import Effect
from ....stdlib.values import Value
from ...runtime.functions import node_of
from ...syntax.core_tree import Call, Const, Expression, Fn, Global, If, Loop
from ...syntax.vars import Var, code_cache
from .effects import Effects


def grows_trees(function: Value) -> bool:
    """Whether a function samples, and is part of a recursion in which a call may make several."""
    node = node_of(function)
    if not (node and _branches(node, Var.redefinitions)):
        return False
    return bool(Effects().of_calling(Const(function)).effect & Effect.SAMPLE)


def _named(node: Expression) -> Fn | None:
    """The user's function that a name stands for."""
    function = node_of(node.var.value) if isinstance(node, Global) and node.var.bound else None
    return function if function and not function.position.document.library else None


def _callees(function: Fn) -> Iterator[Fn]:
    pending = [*function.children()]
    while pending:
        if callee := _named(node := pending.pop()):
            yield callee
        pending += node.children()


@code_cache
def _reached(function: Fn, redefinitions: int) -> frozenset[Fn]:
    found, pending = set[Fn](), [function]
    while pending:
        pending += (new := {*_callees(pending.pop())} - found)
        found |= new
    return frozenset(found)


@code_cache
def _branches(function: Fn, redefinitions: int) -> bool:
    cycle = {x for x in _reached(function, redefinitions) if function in _reached(x, redefinitions)}
    return any(_count_calls(body, cycle) > 1 for each in cycle for body in each.children())


def _count_calls(node: Expression, cycle: set[Fn]) -> int:
    """The most calls of some functions that a node makes. Two stand for any number."""
    if isinstance(node, Call) and _named(node.callee) in cycle:
        return 1 + sum(_count_calls(each, cycle) for each in node.arguments)
    if _named(node) in cycle:
        return 2
    counts = [_count_calls(each, cycle) for each in node.children()]
    if isinstance(node, If):
        return counts[0] + max(counts[1:])
    return sum(counts) * (2 if isinstance(node, Fn | Loop) else 1)
