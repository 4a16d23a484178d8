"""Transients: collections that a loop changes in place, since it alone can see them.

A transient is a list for a vector, a dict for a map, `Members` for a set, or any value as it is. A
large collection is copied only once it has been changed often enough to pay for that.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import setitem
from typing import Any, NamedTuple

from ...stdlib.core import associative, collections, control, numbers
from ...stdlib.registry import Library
from ...stdlib.values import MISSING, Map, Set, Value, Vector, as_key, realize, set_of
from ...stdlib.values.maps import DISGUISED_TYPES

define = Library("clojure.core", cheap=False)
Transient = Any
_COPIED_PER_CHANGE = 64


class Members(dict[Any, Value]):
    __slots__ = ()


class _Uncopied(NamedTuple):
    value: Value
    changes: int


@define("%transient")
def transient_of(value: Value, changes: int = 1) -> Transient:
    kind = type(value)
    if kind is not Vector and kind is not Map and kind is not Set:
        return value
    if len(value) > changes * _COPIED_PER_CHANGE:
        return _Uncopied(value, changes)
    if kind is Vector:
        return [*value.items()]
    return value.flat().copy() if kind is Map else Members(value.flat())


@define("%view")
def view(transient: Transient) -> Value:
    """The value of a transient, until its next change."""
    kind = type(transient)
    if kind is list:
        return Vector(transient)
    if kind is dict:
        return Map(transient)
    return (
        Set(transient) if kind is Members else transient.value if kind is _Uncopied else transient
    )


@define("%finished")
def finished(transient: Transient) -> Value:
    """The value of a transient that will not be changed again."""
    if type(transient) is list:
        return Vector(tuple(transient))
    return Set(dict(transient)) if type(transient) is Members else view(transient)


def _persistently(
    change: Callable[..., Value], transient: Transient, *arguments: Value
) -> Transient:
    """Make a change by the ordinary primitive, which also raises the ordinary errors."""
    changes = transient.changes + 1 if type(transient) is _Uncopied else 1
    before = finished(transient)
    after = change(before, *arguments)
    return transient_of(after, changes) if not hasattr(after, "meta") else after


def _conj(transient: Transient, item: Value) -> Transient:
    if type(transient) is list:
        return transient.append(item) or transient  # type: ignore[func-returns-value]
    return conj(transient, item)


@define("%conj-in-place", inline={2: _conj})
def conj(transient: Transient, item: Value) -> Transient:
    if type(transient) is Members:
        transient.setdefault(as_key(item) if type(item) in DISGUISED_TYPES else item, item)
    elif type(transient) is dict:
        transient.update(Map({}).conj(item).flat())
    elif type(transient) is list:
        transient.append(item)
    else:
        return _persistently(collections.conj_one, transient, item)
    return transient


def _assoc(transient: Transient, key: Value, value: Value) -> Transient:
    if (
        type(key) not in DISGUISED_TYPES
        if type(transient) is dict
        else type(transient) is list and type(key) is int and 0 <= key < len(transient)
    ):
        return setitem(transient, key, value) or transient
    return assoc(transient, key, value)


@define("%assoc-in-place", inline={3: _assoc})
def assoc(transient: Transient, key: Value, value: Value) -> Transient:
    if type(transient) is dict:
        transient[as_key(key)] = value
    elif type(transient) is list and type(key) is int and 0 <= key <= len(transient):
        transient[key : key + 1] = (value,)
    else:
        return _persistently(collections.assoc, transient, key, value)
    return transient


@define("%into-in-place")
def into(transient: Transient, items: Value) -> Transient:
    if type(transient) is list:
        transient += realize(items)
    elif type(transient) is Members:
        transient |= set_of(realize(items)).top
    elif type(transient) is dict:
        transient |= associative.into(Map({}), items).flat()
    else:
        return _persistently(associative.into, transient, items)
    return transient


@define("%pop-in-place")
def pop(transient: Transient) -> Transient:
    if type(transient) is not list or not transient:
        return _persistently(associative.pop, transient)
    del transient[-1]
    return transient


def _removing(
    name: str, kind: type[dict[Any, Value]], change: Callable[..., Value]
) -> Callable[..., Transient]:
    def remove(transient: Transient, key: Value) -> Transient:
        if type(transient) is not kind:
            return _persistently(change, transient, key)
        transient.pop(as_key(key), None)
        return transient

    return define(name)(remove)


@define("%call-transient", inline=True)
def called(transient: Transient, key: Value) -> Value:
    """The result of calling a transient on a key, or MISSING if that takes a real call."""
    if type(transient) is list:
        return transient[key] if type(key) is int and 0 <= key < len(transient) else MISSING
    return (
        transient.get(key)
        if isinstance(transient, dict) and type(key) not in DISGUISED_TYPES
        else MISSING
    )


@define("%get-in-transient", inline=True)
def get(transient: Transient, key: Value) -> Value:
    if type(transient) is dict and type(key) not in DISGUISED_TYPES:
        return transient.get(key)
    if type(transient) is list and type(key) is int and 0 <= key < len(transient):
        return transient[key]
    return collections.get(view(transient), key)


@define("%get-or-in-transient", inline=True)
def get_or(transient: Transient, key: Value, default: Value) -> Value:
    if type(transient) is dict and type(key) not in DISGUISED_TYPES:
        return transient.get(key, default)
    if type(transient) is list and type(key) is int and 0 <= key < len(transient):
        return transient[key]
    return collections.get(view(transient), key, default)


@define("%nth-in-transient", inline=True)
def nth(transient: Transient, index: Value, default: Value) -> Value:
    if type(transient) is list and type(index) is int and 0 <= index < len(transient):
        return transient[index]
    return collections.nth(view(transient), index, default)


@define("%transient-contains?", inline=True)
def contains(transient: Transient, key: Value) -> bool:
    if isinstance(transient, dict) and type(key) not in DISGUISED_TYPES:
        return key in transient
    return associative.contains(view(transient), key)


@define("%count-transient", inline=True)
def count(transient: Transient) -> int:
    return len(transient) if type(transient) is list else collections.count(view(transient))


@define("%peek-transient", inline=True)
def peek(transient: Transient) -> Value:
    return (
        transient[-1]
        if type(transient) is list and transient
        else collections.peek(view(transient))
    )


Versions = dict[tuple[Value, int], Callable[..., Value]]
"""By primitive and argument count, the version that takes a transient as its first argument."""

CHANGES: Versions = {
    (collections.conj, 2): conj,
    (collections.assoc, 3): assoc,
    (associative.into, 2): into,
    (associative.pop, 1): pop,
    (associative.dissoc, 2): _removing("%dissoc-in-place", dict, associative.dissoc),
    (associative.disj, 2): _removing("%disj-in-place", Members, associative.disj),
}
IN_PLACE = frozenset({finished, *CHANGES.values()})
READS: Versions = {
    (collections.get, 2): get,
    (collections.get, 3): get_or,
    (collections.nth, 3): nth,
    (associative.contains, 2): contains,
    (collections.count, 1): count,
    (collections.peek, 1): peek,
    **{(test, 1): test for test in (control.is_reduced, control.is_missing, numbers.is_nil)},
}
VIEWERS = frozenset({collections.is_empty, collections.last, associative.find})
"""Primitives that keep nothing of their first argument, and so may be given a view."""
