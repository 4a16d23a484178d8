"""Telling from code that its lazy sequences end, so that they can be worked out beforehand."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice

from ...stdlib.registry import primitive_of
from ...stdlib.values import Value, Vector, is_lazy, sequence_of, vector_of
from ..runtime.functions import source_of
from ..syntax.core_tree import Call, Collect, Const, Expression, Loop
from ..syntax.vars import code_cache
from .analysis.lazy_definitions import origin_of
from .optimiser.inlining import simplify

_MOST_ITEMS = 200_000
_ENDLESS = (("range", 0), ("repeat", 1))


def may_be_endless(node: Expression) -> bool:
    """Whether a node may itself begin a sequence that has no end."""
    match node:
        case Call(Const(function), arguments):
            name = primitive.name if (primitive := primitive_of(function)) else None
            return name in ("cycle", "%delayed-sequence") or (name, len(arguments)) in _ENDLESS
        case Collect(eager=False):
            return any(type(each) is Loop and not each.sources for each in node.walk())
    return isinstance(node, Const) and is_lazy(node.value)


@code_cache
def _ends(code: Expression) -> bool:
    trees = [code]
    for tree in trees:
        for node in simplify(tree, snapshot=True).walk():
            inner = None
            if isinstance(node, Const):
                closure = source_of(node.value)
                inner = closure.node if closure else origin_of(node.value)
            if inner is None and may_be_endless(node):
                return False
            if inner is not None and inner not in trees:
                trees.append(inner)
    return True


def worked_out(sequence: Value) -> Value:
    """A definition's lazy sequence with all its items at hand, if nobody could tell the difference.
    Any other is given back as it is."""
    if (code := origin_of(sequence)) and _ends(code):
        with suppress(Exception):  # The sequence raises its fault again if a run gets so far.
            return _realized(sequence)
    return sequence


def _realized(value: Value) -> Value:
    if type(value) is Vector:
        return vector_of(map(_realized, value))
    if is_lazy(value) and len(items := [*islice(value, _MOST_ITEMS)]) < _MOST_ITEMS:
        return sequence_of(tuple(map(_realized, items)))
    return value
