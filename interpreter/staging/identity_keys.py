"""Keys by which to remember work on values that may be staged."""

from __future__ import annotations

from typing import Any

from ...stdlib.values import Keyword, Map, Value, as_key
from ..graph.symbolic_values import Function, GuardedUnion, Unknown, is_known, parts_of

_LONG = 8


def identity_key(value: Value) -> Any:
    """Values with equal keys are the same in every run. A key may hold ids, so keep its value."""
    if type(value) is Unknown:
        return value.node, value.whole
    if type(value) is GuardedUnion:
        return value.place, identity_key(value.options)
    if type(value) in (int, float, bool, str, Keyword):
        return as_key(value)
    taken = parts_of(value)
    if taken is None or (len(taken[0]) > _LONG and is_known(value)):
        return (id(value),)
    shape = value.node if type(value) is Function else getattr(value, "constructor", type(value))
    names = tuple(value.flat()) if isinstance(value, Map) else ()
    return shape, names, *map(identity_key, taken[0])
