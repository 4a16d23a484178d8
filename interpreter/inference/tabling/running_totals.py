"""A sequence of random items that is only counted or added up becomes a running total.

A chart then has a state for each total, where it would have one for each list of items.
"""

from __future__ import annotations

from ....stdlib.core import collections, control, numbers
from ....stdlib.registry import NAMESPACES
from ...compiler.optimiser.sequence_fusion import SequenceFusion, whole_reduction
from ...compiler.optimiser.tree_rewriting import (
    calling,
    flat_let,
    primitive_called,
    tails,
    with_children,
)
from ...syntax.core_tree import Call, Collect, Const, Expression, If, Let, Local, Loop, Recur

_TOTALS = {NAMESPACES["clojure.core"][name].value for name in ("+", "*", "max", "min", "inc")}


class RunningTotals(SequenceFusion):
    """A total takes every item and has no effect, so the items' effects keep their order."""

    def __init__(self) -> None:
        super().__init__(lambda _: False)

    def is_pure(self, node: Expression) -> bool:
        return isinstance(node, Collect)

    def rewrite(self, node: Expression) -> Expression:
        if isinstance(node, Let):
            return self.let(node)
        loop = _as_total(node)
        if loop and self._has_effects(loop.sources[0][1]) and not self._has_effects(loop.body):
            return self.fuse_loops(loop) or node
        return node

    def _has_effects(self, node: Expression) -> bool:
        return any(self.effects.of(node))

    def let(self, node: Let) -> Expression:
        """A sequence moves into the next step, if that is its total and nothing else reads it."""
        names, parts = [local for local, _ in node.bindings], [*node.children()]
        for at, local in enumerate(names):
            if not (isinstance(parts[at], Collect) and (loop := _as_total(parts[at + 1]))):
                continue
            *starts, source, body, done = loop.children()
            others = *starts, body, done, *parts[at + 2 :]
            if source is local and not any(local in each.free for each in others):
                whole = with_children(loop, [*starts, parts[at], body, done])
                if (fused := self.rewrite(whole)) is not whole:
                    parts[at : at + 2], names[at] = (Const(None), fused), None
        return flat_let([*zip(names, parts, strict=False)], parts[-1])


def _as_total(node: Expression) -> Loop | None:
    """A count or a sum, as a loop over one sequence."""
    total, item = Local("total"), Local("item")
    match node:
        case Call(Const(collections.count), (items,), spread=False):
            step = calling(numbers.add, node, total, Const(1))
        case Call(Const(numbers.add), (items,), spread=True):
            step = calling(numbers.add, node, total, item)
        case If() | Loop():
            loop = node if isinstance(node, Loop) else whole_reduction(node)
            return loop if loop and len(loop.sources) == 1 and _only_totals(loop.body) else None
        case _:
            return None
    return Loop(((total, Const(0)),), ((item, items),), Recur((step,)), total, node.position)


def _only_totals(node: Expression) -> bool:
    """Whether a loop's body always goes on with totals. No total passes the test for `reduced`."""
    match node:
        case If(
            Call(Const(control.is_reduced), (Local(definition=Expression() as step),)), _, rest
        ):
            return all(primitive_called(x) in _TOTALS for x in tails(step)) and _only_totals(rest)
        case If(_, then, otherwise):
            return _only_totals(then) and _only_totals(otherwise)
        case Let(_, body):
            return _only_totals(body)
    return isinstance(node, Recur) and all(map(_is_total, node.arguments))


def _is_total(node: Expression) -> bool:
    if isinstance(node, Local):
        return node.definition is None or _is_total(node.definition)
    return all(type(x) in (Const, Local) or primitive_called(x) in _TOTALS for x in tails(node))
