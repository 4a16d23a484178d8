"""Giving a graph's arrays the names that the program gave them."""

from __future__ import annotations

from ...stdlib.values import Value, Vector
from .nodes import Read
from .values import Column, OneOf, Unknown

_FEW = 16


def name_stores(name: str, value: Value) -> None:
    """If a variable holds just the entries of an array that has no name yet, it takes this one."""
    kind = type(value)
    if kind is Unknown or kind is OneOf:
        node = value.node if kind is Unknown else value.place
        if type(node) is Read and node.store.name is None and "__" not in name and name != "value":
            node.store.name = name
    elif kind is Column:
        name_stores(name, value.item)
    elif kind is Vector and len(value) <= _FEW:
        for item in value:
            name_stores(name, item)
