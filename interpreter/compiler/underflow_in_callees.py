"""Watching for rounded probabilities in a query and in the functions that were not inlined in it.

Other code shares those functions, so the query calls watched copies of them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ...stdlib.registry import Effect
from ...stdlib.values import Value
from ..runtime.functions import source_of
from ..syntax.core_tree import Call, Const, Expression, Fn, Global
from ..syntax.vars import Var
from .analysis.effects import Effects
from .optimiser.inlining import simplify
from .optimiser.tree_rewriting import mapped
from .optimiser.underflow_watch import may_round, with_bodies, with_rounding_watched


def with_callees_watched(body: Expression, factory: Callable[[Fn], Value]) -> Expression:
    """A simplified query's body with its checks. `factory` compiles a function's tree."""
    effects, trees = Effects(), list[Expression]([body])
    callees: dict[Value, Fn] = {}
    calls: set[Expression] = set()
    for tree in trees:
        for node in tree.walk():
            if isinstance(node, Call) and isinstance(node.callee, Const):
                closure = source_of(function := node.callee.value)
                if closure and effects.of_calling(node.callee).effect & Effect.OBSERVE:
                    calls.add(node)
                    if function not in callees:
                        callees[function] = with_bodies(
                            closure.node, partial(simplify, snapshot=True)
                        )
                        trees += callees[function].children()
    if not any(may_round(tree, skips=calls) for tree in trees):
        return body
    copies = {function: Var("", node.name) for function, node in callees.items()}

    def redirected(node: Expression) -> Expression:
        made = mapped(redirected, node)
        match made:
            case Call(Const(function)) if node in calls:
                return replace(made, callee=Global(copies[function], made.position))
        return made

    def watched(tree: Expression) -> Expression:
        # Simplifying again binds each local function's name to its watched tree.
        made = with_rounding_watched(redirected(tree))
        has_functions = any(isinstance(node, Fn) for node in made.walk())
        return simplify(made) if has_functions and made is not tree else made

    for function, node in callees.items():
        closure = source_of(function)
        assert closure is not None
        copies[function].value = factory(with_bodies(node, watched))(*closure.captured)
    return watched(body)
