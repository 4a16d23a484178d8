"""Giving a graph's arrays the names that the program gave them."""

from __future__ import annotations

from itertools import islice

from ...stdlib.values import Map, Value, Vector
from ..graph.nodes import Read, operands_of
from ..graph.symbolic_values import GuardedUnion, SymbolicSequence, Unknown
from ..syntax import core_tree

_FEW = 8
_LIBRARY_NAMES = frozenset({"value", "items", "total", "initial", "xs", "ys", "zs"})
"""Inlining leaves these among the program's own variables."""


def own_name(name: str | None) -> str | None:
    """A name, unless a macro made it up."""
    return None if name is None or name.endswith("__auto__") else name


def name_of(node: core_tree.Expression) -> str | None:
    """The name by which the program refers to a value, if it has one."""
    if isinstance(node, core_tree.Global):
        return node.var.name
    if not isinstance(node, core_tree.Local):
        return None
    if node.name in _LIBRARY_NAMES:
        return None if node.definition is None else name_of(node.definition)
    return own_name(node.name)


def name_stores(name: str | None, value: Value) -> None:
    """If a variable holds just the entries of an array that has no name yet, it takes this one."""
    kind = type(value)
    if name is None:
        return
    if kind is GuardedUnion and len(value.options) == 2 and value.options[0] is None:
        name_stores(f"{name}?", Unknown(value.place))
        name_stores(name, value.options[1])
    elif kind is Unknown or kind is GuardedUnion:
        node = value.node if kind is Unknown else value.place
        node = (*operands_of("int", node), node)[0]
        if type(node) is Read and node.store.name is None:
            node.store.name = name
    elif kind is SymbolicSequence:
        name_stores(name, value.item)
    elif kind is Vector or isinstance(value, Map):
        for item in islice(value if kind is Vector else value.top.values(), _FEW):
            if type(item) is Unknown:
                name_stores(name, item)
