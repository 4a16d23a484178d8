"""Making each `(rng)` a choice of noise, in a query and in the functions that it calls.

Other code shares those functions, so the query calls copies. An `(rng)` that is left as it is gives
the run's own generator, whose draws are outside the trace.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from ...stdlib.noise.streams import NOISE, Noise
from ...stdlib.python_objects import adopt
from ...stdlib.registry import Effect, Library, Primitive, primitive_of
from ...stdlib.values import Value
from ..runtime.functions import source_of
from ..syntax.core_tree import Call, Collect, Const, Expression, Fn, Global, Sample, Site
from ..syntax.vars import Var
from .analysis.effects import EAGER, Effects
from .analysis.escape_analysis import Escapes
from .finite_sequences import may_be_endless
from .optimiser.inlining import simplify
from .optimiser.tree_rewriting import mapped
from .optimiser.underflow_watch import with_bodies

_NEVER_PAUSING = ("%distribution", "%process")
"""These keep functions, and call them where a run cannot make a choice."""


@Library("lambeth.core")("%noise-generator", effect=Effect.RANDOM)
def noise_generator(noise: Noise) -> Value:
    from ..runtime.noise_generator import generator_of

    return adopt(generator_of(noise))


def with_noise_chosen(body: Expression, factory: Callable[[Fn], Value]) -> Expression:
    """A query's body with those choices. `factory` compiles a function's tree."""
    body, effects = simplify(body, snapshot=True), Effects()
    trees = [body]
    callees: dict[Value, Fn] = {}
    for tree in trees:
        for node in tree.walk():
            if (function := _function_called(node)) and function not in callees:
                callees[function] = with_bodies(
                    source_of(function).node,  # type: ignore[union-attr]
                    partial(simplify, snapshot=True),
                )
                trees += callees[function].children()
    # A sequence that makes choices is eager, which an endless one cannot be.
    is_endless = any(may_be_endless(node) for tree in trees for node in tree.walk())
    keeps_functions = is_endless or not _reached_names(body).isdisjoint(_NEVER_PAUSING)
    copies = {
        function: Var("", node.name)
        for function, node in callees.items()
        if "rng" in _reached_names(Const(function))
    }

    def chosen(node: Expression) -> Expression:
        match node:
            case Fn():
                return node if node.is_query or keeps_functions else with_bodies(node, chosen)
            case Collect(eager=False) if is_endless and not effects.of(node.body).effect & EAGER:
                return node
            case Call(Const(function), (), spread=False) if _name_of(function) == "rng":
                site = Site("sample", node.position, "rng")
                choice = Sample(site, Const(str(node.position)), Const(NOISE), node.within)
                return replace(node, callee=Const(noise_generator), arguments=(choice,))
        made = mapped(chosen, node)
        if isinstance(made, Collect) and not is_endless and effects.of(node).effect & Effect.RANDOM:
            return replace(made, eager=True)  # Lazy items would be shared by runs that part later.
        if isinstance(made, Call) and (copy := copies.get(_function_called(node))):
            return replace(made, callee=Global(copy, made.position))
        return made

    # Simplifying again gives each local its new definition.
    for function, copy in copies.items():
        tree, closure = simplify(with_bodies(callees[function], chosen)), source_of(function)
        assert isinstance(tree, Fn) and closure
        tree.captures = closure.node.captures
        copy.value = factory(tree)(*closure.captured)
    return simplify(chosen(body))


def _function_called(node: Expression) -> Value:
    match node:
        case Call(Const(function)) if source_of(function):
            return function
    return None


def _name_of(function: Value) -> str | None:
    return primitive.name if (primitive := primitive_of(function)) else None


def _reached_names(tree: Expression) -> set[str]:
    (search := Escapes()).search([tree])
    reached: Iterable[object] = search.reached()
    return {each.name for each in reached if type(each) is Primitive}
