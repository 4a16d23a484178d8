"""Which queries tabling is for, judged from the program alone."""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from ....stdlib import mem_and_store, tabled_goals
from ....stdlib.registry import Effect, Primitive
from ...compiler.analysis.effects import Effects
from ...compiler.query_compiler import Model
from ...runtime.functions import node_of, source_of
from ...syntax.core_tree import Expression, Fn, Global, Loop

CHEAP_CHART = 6_000_000
"""The `max_edges` of a first try, which is some seconds of work if it is not given up early."""


def _uses(model: Model, function: object) -> bool:
    return any(type(each) is Primitive and each.value is function for each in model.reached())


def has_tabled_goals(model: Model) -> bool:
    return _uses(model, tabled_goals.open_goal)


def remembers_calls(model: Model) -> bool:
    """Whether a query uses `mem` or `tabled`."""
    return _uses(model, mem_and_store.recall) or has_tabled_goals(model)


def is_recursive(model: Model) -> bool:
    """Whether a query may make choices in a recursion, or in a loop that walks no collection."""
    if not model.effect & Effect.SAMPLE:
        return False
    if has_tabled_goals(model):
        return True
    effects, pending = Effects(), [model.query.closure.node]
    named: dict[Fn, set[Fn]] = {}
    pending += filter(None, map(node_of, model.reached()))
    while pending:
        if (function := pending.pop()) in named:
            continue
        named[function] = set(_functions_named(function))
        pending += named[function]
        if not function.position.document.library:
            for part in function.walk():
                if _repeats(part) and _may_choose(effects, part):
                    return True
    callers = {function: each for function, each in named.items() if _may_choose(effects, function)}
    try:
        TopologicalSorter(callers).prepare()
    except CycleError:
        return True
    return False


def _functions_named(function: Fn) -> Iterator[Fn]:
    """The functions that some code names, with those that they were made from, as by `mem`."""
    for part in function.walk():
        if isinstance(part, Global) and (closure := source_of(getattr(part.var, "value", None))):
            yield closure.node
            yield from filter(None, map(node_of, closure.captured))


def _repeats(node: Expression) -> bool:
    if isinstance(node, Fn):
        return any(node.itself in each.free for each in node.children())
    return isinstance(node, Loop) and not node.sources


def may_choose(node: Expression) -> bool:
    """Whether evaluating some code may make a choice. Making a function makes none."""
    return not isinstance(node, Fn) and _may_choose(Effects(), node)


def _may_choose(effects: Effects, node: Expression) -> bool:
    summaries = map(effects.of, node.children() if isinstance(node, Fn) else [node])
    return any(each.called or each.effect & (Effect.SAMPLE | Effect.UNKNOWN) for each in summaries)
