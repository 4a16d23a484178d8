"""Drafts: collections that a loop changes in place, since it alone can see them.

A draft is a list for a vector, a dict for a map, `Members` for a set, or any value as it is. A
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
Draft = Any
_COPIED_PER_CHANGE = 64


class Members(dict[Any, Value]):
    __slots__ = ()


class _Uncopied(NamedTuple):
    value: Value
    changes: int


@define("%draft")
def draft_of(value: Value, changes: int = 1) -> Draft:
    kind = type(value)
    if kind is not Vector and kind is not Map and kind is not Set:
        return value
    if len(value) > changes * _COPIED_PER_CHANGE:
        return _Uncopied(value, changes)
    if kind is Vector:
        return [*value.items()]
    return value.flat().copy() if kind is Map else Members(value.flat())


@define("%view")
def view(draft: Draft) -> Value:
    """The value of a draft, until its next change."""
    kind = type(draft)
    if kind is list:
        return Vector(draft)
    if kind is dict:
        return Map(draft)
    return Set(draft) if kind is Members else draft.value if kind is _Uncopied else draft


@define("%finished")
def finished(draft: Draft) -> Value:
    """The value of a draft that will not be changed again."""
    if type(draft) is list:
        return Vector(tuple(draft))
    return Set(dict(draft)) if type(draft) is Members else view(draft)


def _persistently(change: Callable[..., Value], draft: Draft, *arguments: Value) -> Draft:
    """For what has not been copied, and for every fault."""
    changes = draft.changes + 1 if type(draft) is _Uncopied else 1
    before = finished(draft)
    after = change(before, *arguments)
    return draft_of(after, changes) if not hasattr(after, "meta") else after


def _conj(draft: Draft, item: Value) -> Draft:
    if type(draft) is list:
        return draft.append(item) or draft  # type: ignore[func-returns-value]
    return conj(draft, item)


@define("%conj-in-place", inline={2: _conj})
def conj(draft: Draft, item: Value) -> Draft:
    if type(draft) is Members:
        draft.setdefault(as_key(item) if type(item) in DISGUISED_TYPES else item, item)
    elif type(draft) is dict:
        draft.update(Map({}).conj(item).flat())
    elif type(draft) is list:
        draft.append(item)
    else:
        return _persistently(collections.conj_one, draft, item)
    return draft


def _assoc(draft: Draft, key: Value, value: Value) -> Draft:
    if (
        type(key) not in DISGUISED_TYPES
        if type(draft) is dict
        else type(draft) is list and type(key) is int and 0 <= key < len(draft)
    ):
        return setitem(draft, key, value) or draft
    return assoc(draft, key, value)


@define("%assoc-in-place", inline={3: _assoc})
def assoc(draft: Draft, key: Value, value: Value) -> Draft:
    if type(draft) is dict:
        draft[as_key(key)] = value
    elif type(draft) is list and type(key) is int and 0 <= key <= len(draft):
        draft[key : key + 1] = (value,)
    else:
        return _persistently(collections.assoc, draft, key, value)
    return draft


@define("%into-in-place")
def into(draft: Draft, items: Value) -> Draft:
    if type(draft) is list:
        draft += realize(items)
    elif type(draft) is Members:
        draft |= set_of(realize(items)).top
    elif type(draft) is dict:
        draft |= associative.into(Map({}), items).flat()
    else:
        return _persistently(associative.into, draft, items)
    return draft


@define("%pop-in-place")
def pop(draft: Draft) -> Draft:
    if type(draft) is not list or not draft:
        return _persistently(associative.pop, draft)
    del draft[-1]
    return draft


def _removing(
    name: str, kind: type[dict[Any, Value]], change: Callable[..., Value]
) -> Callable[..., Draft]:
    def remove(draft: Draft, key: Value) -> Draft:
        if type(draft) is not kind:
            return _persistently(change, draft, key)
        draft.pop(as_key(key), None)
        return draft

    return define(name)(remove)


@define("%call-draft", inline=True)
def called(draft: Draft, key: Value) -> Value:
    """What calling it gives, or MISSING if that takes a real call."""
    if type(draft) is list:
        return draft[key] if type(key) is int and 0 <= key < len(draft) else MISSING
    return (
        draft.get(key) if isinstance(draft, dict) and type(key) not in DISGUISED_TYPES else MISSING
    )


@define("%get-in-draft", inline=True)
def get(draft: Draft, key: Value) -> Value:
    if type(draft) is dict and type(key) not in DISGUISED_TYPES:
        return draft.get(key)
    if type(draft) is list and type(key) is int and 0 <= key < len(draft):
        return draft[key]
    return collections.get(view(draft), key)


@define("%get-or-in-draft", inline=True)
def get_or(draft: Draft, key: Value, default: Value) -> Value:
    if type(draft) is dict and type(key) not in DISGUISED_TYPES:
        return draft.get(key, default)
    if type(draft) is list and type(key) is int and 0 <= key < len(draft):
        return draft[key]
    return collections.get(view(draft), key, default)


@define("%nth-in-draft", inline=True)
def nth(draft: Draft, index: Value, default: Value) -> Value:
    if type(draft) is list and type(index) is int and 0 <= index < len(draft):
        return draft[index]
    return collections.nth(view(draft), index, default)


@define("%draft-contains?", inline=True)
def contains(draft: Draft, key: Value) -> bool:
    if isinstance(draft, dict) and type(key) not in DISGUISED_TYPES:
        return key in draft
    return associative.contains(view(draft), key)


@define("%count-draft", inline=True)
def count(draft: Draft) -> int:
    return len(draft) if type(draft) is list else collections.count(view(draft))


@define("%peek-draft", inline=True)
def peek(draft: Draft) -> Value:
    return draft[-1] if type(draft) is list and draft else collections.peek(view(draft))


Versions = dict[tuple[Value, int], Callable[..., Value]]
"""For a primitive and a number of arguments, what takes a draft as the first of them instead."""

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
"""They keep nothing of their first argument, so they may be given a view."""
