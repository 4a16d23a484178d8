"""Work in a query that is the same in every run, such as preparing its data, is done once.

It is done when a run first reaches it, so it fails or loops only where it would have anyway.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from ....stdlib.core.control import is_missing
from ....stdlib.errors import Position
from ....stdlib.registry import Effect, Library, primitive_of
from ....stdlib.run_state import current_run
from ....stdlib.values import MISSING, Value
from ...syntax import core_tree
from ...syntax.core_tree import Call, Const, Expression, Local
from ..analysis.effects import EAGER, NOTHING, Effects
from ..analysis.type_inference import scalar_parts
from .log_probabilities import Formulas

define = Library("clojure.core", cheap=False)
_SURELY_EAGER = EAGER & ~Effect.UNKNOWN


@define("%invariant", inline=True)
def invariant(key: int) -> Value:
    return current_run().invariants.get(key, MISSING)


@define("%keep-invariant")
def keep_invariant(key: int, value: Value) -> Value:
    current_run().invariants[key] = value
    return value


def hoist_invariants(body: Expression, fixed: set[Local]) -> Expression:
    """`fixed` are the locals that have the same value in every run."""
    effects = Effects()
    # The value alone of such a loop may have underflowed.
    carrying = cache(lambda: Formulas(body).carrier().wanted)

    def is_invariant(node: Expression) -> bool:
        return node.free <= fixed and effects.of(node) is NOTHING

    def rewritten(node: Expression) -> Expression:
        match node:
            case Call() | core_tree.Loop() | core_tree.Collect() if (
                is_invariant(node)
                and _is_costly(node)
                and not (isinstance(node, core_tree.Loop) and node in carrying())
            ):
                return _compute_once(node, node.position)
            case core_tree.Let(bindings, last):
                steps = []
                for local, value in bindings:
                    steps.append((local, rewritten(value)))
                    if local and is_invariant(value):
                        fixed.add(local)
                return core_tree.Let(tuple(steps), rewritten(last))
            case Call():
                return replace(node, arguments=tuple(map(rewritten, node.arguments)))
            case core_tree.If(test, then, otherwise, position):
                return core_tree.If(
                    rewritten(test), rewritten(then), rewritten(otherwise), position
                )
            case core_tree.Loop(state, sources, step):
                state, sources = (
                    tuple((local, rewritten(value)) for local, value in each)
                    for each in (state, sources)
                )
                return replace(node, state=state, sources=sources, body=rewritten(step))
            # A function, or a sequence that stays lazy, may run later, for another query.
            case core_tree.Collect(inner) if node.eager or effects.of(inner).effect & _SURELY_EAGER:
                return replace(node, body=rewritten(inner))
            case core_tree.Sample() | core_tree.Observe():
                return replace(node, distribution=rewritten(node.distribution))
        return node

    return rewritten(body)


def _is_costly(node: Expression) -> bool:
    if isinstance(node, core_tree.Loop):
        return not any(isinstance(each, core_tree.Yield) for each in node.walk())
    if isinstance(node, Call) and isinstance(node.callee, Const):
        primitive = primitive_of(node.callee.value)
        return not (primitive and primitive.inline) and not scalar_parts(node)
    return True


def _compute_once(node: Expression, position: Position) -> Expression:
    known = Local("known")
    key = Const(known.serial)
    first_time = Call(Const(keep_invariant), (key, node), position)
    choice = core_tree.If(Call(Const(is_missing), (known,), position), first_time, known, position)
    return core_tree.Let(((known, Call(Const(invariant), (key,), position)),), choice)
