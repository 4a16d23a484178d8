"""A sequence of random items that is only counted or added up becomes a running total.

A chart then has a state for each total, where it would have one for each list of items.
"""

from __future__ import annotations

from dataclasses import replace

from ....stdlib.core import collections, control, numbers
from ....stdlib.matrix import summaries
from ....stdlib.registry import NAMESPACES
from ....stdlib.values import MISSING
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
            ((item, source),) = loop.sources
            return self.fuse_loops(replace(loop, sources=((item, _without_vec(source)),))) or node
        return node

    def _has_effects(self, node: Expression) -> bool:
        return any(self.effects.of(node))

    def let(self, node: Let) -> Expression:
        """A sequence moves into the next step, if that starts with its total and nothing else
        reads it."""
        names, parts = [local for local, _ in node.bindings], [*node.children()]
        for at, local in enumerate(names):
            items = _without_vec(parts[at])
            is_read_later = any(local in each.free for each in parts[at + 2 :])
            if not local or not isinstance(items, Collect) or is_read_later:
                continue
            if (fused := self._fused(parts[at + 1], local, items)) and local not in fused.free:
                parts[at : at + 2], names[at] = (Const(None), fused), None
        return flat_let([*zip(names, parts, strict=False)], parts[-1])

    def _fused(self, node: Expression, local: Local, items: Collect) -> Expression | None:
        """Some code with a running total in place of its first work, if that totals a variable."""
        if loop := _as_total(node):
            *starts, source, body, done = loop.children()
            whole = with_children(loop, [*starts, items, body, done])
            is_fit = source is local and not any(map(self._has_effects, starts))
            return fused if is_fit and (fused := self.rewrite(whole)) is not whole else None
        parts = [*node.children()] if isinstance(node, Call | Let) else []
        for at, part in enumerate(parts):
            if not isinstance(part, Const | Local):
                inner = self._fused(part, local, items)
                return inner and with_children(node, [*parts[:at], inner, *parts[at + 1 :]])
        return None


def _without_vec(node: Expression) -> Expression:
    """The sequence of which `mapv` makes a vector. A total is the same for both."""
    match node:
        case Call(Const(collections.vec), (Collect() as items,), spread=False):
            return items
    return node


def _as_total(node: Expression) -> Loop | None:
    """A count or a sum, as a loop over one sequence."""
    total, item = Local("total"), Local("item")
    start: Expression = Const(0)
    match node:
        case Call(Const(collections.count), (items,), spread=False):
            step = calling(numbers.add, node, total, Const(1))
        case Call(Const(numbers.add), (items,), spread=True):
            step = calling(numbers.add, node, total, item)
        case Call(Const(numbers.add), (Const() | Local() as start, items), spread=True):
            step = calling(numbers.add, node, total, item)
        case Call(Const(summaries.total), (items,), spread=False):
            return _as_sum(node, items)
        case If() | Loop():
            loop = node if isinstance(node, Loop) else whole_reduction(node)
            return loop if loop and len(loop.sources) == 1 and _only_totals(loop.body) else None
        case _:
            return None
    return Loop(((total, start),), ((item, items),), Recur((step,)), total, node.position)


def _as_sum(node: Call, items: Expression) -> Loop:
    """`sum` also adds arrays, so it cannot start from 0."""

    def sum_of(*terms: Expression) -> Expression:
        return calling(summaries.total, node, calling(collections.vector, node, *terms))

    total, item, place = Local("total"), Local("item"), node.position
    unstarted = calling(control.is_missing, node, total)
    step = If(unstarted, Recur((sum_of(item),)), Recur((sum_of(total, item),)), place)
    done = If(unstarted, sum_of(), total, place)
    return Loop(((total, Const(MISSING)),), ((item, items),), step, done, place)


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
