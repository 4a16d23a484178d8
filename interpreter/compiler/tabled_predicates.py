"""The body of a `tabled` predicate, rewritten so that it can be run again with the same choices.

Finding a fixed point may run a goal's body several times. So each `sample` in the body is
remembered, once for the goal's arguments and the items of the loops around it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from ...stdlib import mem_and_store, tabled_goals
from ...stdlib.core.control import is_missing
from ...stdlib.core.text import join_texts
from ...stdlib.errors import LambethError, Position
from ...stdlib.registry import Library
from ...stdlib.values import Value, brief
from ..runtime.functions import node_of, source_of
from ..syntax import core_tree
from ..syntax.core_tree import Call, Clause, Const, Expression, Fn, Global, Local, Loop, Site
from ..syntax.vars import code_cache
from .optimiser.inlining import Simplifier, simplify
from .optimiser.tree_rewriting import with_children
from .query_compiler import factory_of

_WRAPPERS = "memoised", "tabled-predicate"


@Library("anglican.emit", cheap=False)("%grounded")
def grounded(function: Value) -> Value:
    """The function that `tabled` runs. It first takes the tabled predicate and the goal's key."""
    if not (closure := source_of(function)):
        raise LambethError(f"tabled takes a function written with fn, not {brief(function)}")
    node = _ground(closure.node)
    captured = dict(zip(closure.node.captures, closure.captured, strict=True))
    for helper in filter(node_of, closure.captured):
        _check_helper(helper)
    return factory_of(node)(*(captured[each] for each in node.captures))


@code_cache
def _ground(node: Fn) -> Fn:
    clauses, places = [], count()
    for clause in node.clauses:
        itself, goal = Local("itself"), Local("goal")
        body = Simplifier(snapshot=True).node(clause.body, {node.itself or itself: itself})
        body = simplify(_with_choices_remembered(body, (goal,), places))
        _refuse_unremembered(body, set())
        clauses.append(Clause((itself, goal, *clause.parameters), clause.rest, body))
    return replace(node, clauses=tuple(clauses), itself=None)


def _with_choices_remembered(
    node: Expression, context: tuple[Local, ...], places: Iterator[int]
) -> Expression:
    """`context` is the goal's key, and the variables of the loops around the node."""
    if isinstance(node, Const | Local | Fn) or _is_sealed(node):
        return node
    parts = []
    for child in node.children():
        inner = context
        if isinstance(node, Loop) and child is node.body:
            inner += tuple(local for local, _ in node.sources or node.state)
        parts.append(_with_choices_remembered(child, inner, places))
    node = with_children(node, parts)
    if not isinstance(node, core_tree.Sample):
        return node
    position: Position = node.site.position

    def call(function: Value, *arguments: Expression) -> Call:
        return Call(Const(function), arguments, position)

    key, known, place = Local("key"), Local("known"), Const(f"choice {next(places)}")
    # The distribution may depend on other goals, so each that it can be is another choice.
    draw = replace(node, distribution=(distribution := Local("distribution")))
    first_time = call(mem_and_store.remember, key, call(mem_and_store.enter_memo, key), draw)
    bindings: list[core_tree.Binding] = [
        (distribution, node.distribution),
        (
            key,
            call(
                tabled_goals.choice_key,
                context[0],
                place,
                *context[1:],
                call(join_texts, distribution),
            ),
        ),
        (known, call(mem_and_store.recall, key)),
    ]
    return core_tree.let(
        bindings, core_tree.If(call(is_missing, known), first_time, known, position)
    )


def _is_sealed(node: Expression) -> bool:
    """Whether a node is the part of a `mem` or `tabled` call that runs its function."""
    callee = node.callee if isinstance(node, Call) else None
    return isinstance(callee, Const) and any(
        callee.value is each for each in (mem_and_store.remember, grounded)
    )


@code_cache
def _check_node(node: Fn) -> None:
    _refuse_unremembered(node, set())


def _check_helper(function: Value) -> None:
    if (node := node_of(function)) and not _is_wrapper(node):
        _check_node(node)


def _is_wrapper(node: Fn) -> bool:
    return node.name in _WRAPPERS and node.position.document.library


def _refuse_unremembered(node: Expression, seen: set[Fn]) -> None:
    """Raise an error if some code, or a function that it names, samples or weighs outside `mem`."""
    if isinstance(node, core_tree.Sample | core_tree.Observe | core_tree.Factor):
        raise _unremembered(node.site)
    if isinstance(node, Const | Global):
        value = node.value if isinstance(node, Const) else getattr(node.var, "value", None)
        if (closure := source_of(value)) and closure.node not in seen:
            seen.add(closure.node)
            if not _is_wrapper(closure.node):
                for part in (closure.node, *map(Const, closure.captured)):
                    _refuse_unremembered(part, seen)
    elif not _is_sealed(node):
        for child in node.children():
            _refuse_unremembered(child, seen)


def _unremembered(site: Site) -> LambethError:
    advice = "wrap its function in mem" if site.kind == "sample" else "move it into the query"
    message = f"a tabled predicate may run this {site.kind} more than once; {advice}"
    return LambethError(message, site.position)
