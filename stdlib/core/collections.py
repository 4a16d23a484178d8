"""Making, reading and changing collections. Hot functions put their usual case in line."""

from __future__ import annotations

from functools import reduce
from itertools import count as integers
from itertools import islice, takewhile

import numpy as np

from ..errors import LambethError, OutOfRange
from ..registry import Library
from ..values import (
    EMPTY,
    MISSING,
    NO_DEFAULT,
    Cell,
    Char,
    ColumnMap,
    Cons,
    Keyword,
    List,
    Map,
    Seq,
    Sequential,
    Set,
    Slice,
    Table,
    Value,
    Vector,
    as_seq,
    brief,
    iterate,
    lazily,
    list_of,
    map_of,
    realize,
    seq,
    set_of,
)
from ..values.interfaces import Associative
from ..values.maps import DISGUISED_TYPES
from ..values.vectors import WIDTH, index_error
from .queues import Queue

define = Library("clojure.core")
_new = object.__new__
_FOREIGN = (np.ndarray, str)
_GROWING = (Vector, Seq, Map, Set, Queue)
_ASSOCIATIVE = (Map, Vector, Associative)


def _pair(a: Value, b: Value) -> Vector:
    pair = _new(Vector)  # Calling the class, and so `__init__`, takes twice as long.
    pair.tail = a, b
    pair.tree = None
    return pair


def _triple(a: Value, b: Value, c: Value) -> Vector:
    return Vector((a, b, c))


@define("vector", inline={2: _pair, 3: _triple})
def vector(*items: Value) -> Vector:
    """A vector of the arguments."""
    return Vector(items)


@define("list")
def make_list(*items: Value) -> Seq:
    """A list of the arguments."""
    return list_of(items)


def _one_entry(k: Value, v: Value) -> Map:
    return Map({k: v}) if type(k) not in DISGUISED_TYPES else make_map(k, v)


def _two_entries(k: Value, v: Value, k2: Value, v2: Value) -> Map:
    if type(k) not in DISGUISED_TYPES and type(k2) not in DISGUISED_TYPES:
        return Map({k: v, k2: v2})
    return make_map(k, v, k2, v2)


def _three_entries(k: Value, v: Value, k2: Value, v2: Value, k3: Value, v3: Value) -> Map:
    if (
        type(k) not in DISGUISED_TYPES
        and type(k2) not in DISGUISED_TYPES
        and type(k3) not in DISGUISED_TYPES
    ):
        return Map({k: v, k2: v2, k3: v3})
    return make_map(k, v, k2, v2, k3, v3)


@define("hash-map", "array-map", inline={2: _one_entry, 4: _two_entries, 6: _three_entries})
def make_map(*items: Value) -> Map:
    """A map of alternating keys and values."""
    return map_of(key_value_pairs(items))


def key_value_pairs(items: tuple[Value, ...]) -> zip[tuple[Value, Value]]:
    if len(items) % 2:
        raise LambethError(f"the key {brief(items[-1])} has no value")
    return zip(each := iter(items), each)  # noqa: B905 (a keyword argument doubles the cost)


@define("hash-set")
def make_set(*members: Value) -> Set:
    """A set of the arguments."""
    return set_of(members)


@define("vec")
def vec(collection: Value) -> Vector:
    """A vector of a collection's items."""
    return collection if type(collection) is Vector else Vector(realize(collection))


@define("set")
def as_set(collection: Value) -> Set:
    """The set of a collection's items."""
    return set_of(realize(collection))


@define("range")
def make_range(start: Value = MISSING, end: Value = MISSING, step: Value = 1) -> Seq:
    """The numbers from `start` (or 0) by `step` (or 1), stopping before `end` (or never)."""
    if start is MISSING:
        return lazily(integers())
    if end is MISSING:
        start, end = 0, start
    if type(start) is type(end) is type(step) is int and step:
        return Slice(numbers) if (numbers := range(start, end, step)) else EMPTY
    before_end = (lambda x: x > end) if step < 0 else (lambda x: x < end)
    return lazily(takewhile(before_end, integers(+start, step)))


@define("seq", inline=True)
def as_sequence(collection: Value) -> Cell | None:
    """A collection's sequence, or nil if it is empty."""
    return collection if isinstance(collection, Cell) else seq(collection)


@define("empty?", inline=True)
def is_empty(collection: Value) -> bool:
    """Whether a collection has no items."""
    return (
        type(collection) is not Slice and not isinstance(collection, Cell) and _is_empty(collection)
    )


def _is_empty(collection: Value) -> bool:
    if type(collection) is Vector:
        return not collection.tail
    return not len(collection) if isinstance(collection, Table) else seq(collection) is None


@define("first", inline=True)
def first(collection: Value) -> Value:
    """The first item, or nil."""
    if type(collection) is Slice or isinstance(collection, Cell):  # The first test is the quicker.
        return collection.first
    return _first(collection)


def _first(collection: Value) -> Value:
    if type(collection) is Vector and collection.tree is None:
        return collection.tail[0] if collection.tail else None
    return next(iterate(collection), None)


@define("rest", inline=True)
def rest(collection: Value) -> Seq:
    """The sequence of items after the first, which may be empty."""
    if (type(collection) is Slice or isinstance(collection, Cell)) and collection.more is not None:
        return collection.more
    return _rest(collection)


def _rest(collection: Value) -> Seq:
    if type(collection) is Vector and collection.tree is None:
        return Slice(collection.tail, 1) if len(collection.tail) > 1 else EMPTY
    cell = collection if type(collection) is Slice else seq(collection)
    return EMPTY if cell is None else cell.rest()


@define("next")
def next_items(collection: Value) -> Cell | None:
    """The sequence of items after the first, or nil if there are none."""
    more = collection.rest() if type(collection) is Slice else _rest(collection)
    return more if type(more) is Slice else more.cell()


@define("nthnext")
def nth_next(collection: Value, n: int) -> Cell | None:
    """The sequence of items after the first `n`, or nil if there are none."""
    cell = seq(collection)
    del collection
    while n > 0 and cell is not None:
        if type(cell) is Slice and type(n) is int and n > 1:
            return Slice(cell.items, cell.index + n) if n < len(cell) else None
        cell, n = cell.rest().cell(), n - 1
    return cell


@define("cons")
def cons(item: Value, collection: Value) -> Seq:
    """A sequence of an item and then a collection's items."""
    return List(item, EMPTY) if collection is None else Cons(item, as_seq(collection))


def _count(items: Value) -> int:
    if type(items) is Vector and items.tree is None:
        return len(items.tail)
    return items.size if isinstance(items, Table) else count(items)


@define("count", inline={1: _count})
def count(collection: Value) -> int:
    """The number of items."""
    if hasattr(collection, "__len__"):
        return len(collection)
    items = iterate(collection)
    del collection
    return sum(1 for _ in items)


def _nth(items: Value, index: Value) -> Value:
    if (
        type(items) is Vector
        and type(index) is int
        and items.tree is None
        and 0 <= index < len(items.tail)
    ):
        return items.tail[index]
    return nth(items, index)


def _nth_or(items: Value, index: Value, default: Value) -> Value:
    if (
        type(items) is Vector
        and type(index) is int
        and items.tree is None
        and 0 <= index < len(items.tail)
    ):
        return items.tail[index]
    if type(index) is int and index == 0 and (type(items) is Slice or type(items) is Cons):
        return items.first
    return nth(items, index, default)


@define("nth", inline={2: _nth, 3: _nth_or})
def nth(collection: Value, index: Value, default: Value = MISSING) -> Value:
    """The item at an index from 0. Past the end it is `default`, or without one an error."""
    if type(collection) is Slice and type(index) is int and index >= 0:
        if (place := collection.index + index) < len(collection.items):
            return collection.items[place]
    elif type(index) is not int:
        if type(index) is not float:
            raise index_error(index, 0)
        index = int(index)
    if collection is None:
        return None if default is MISSING else default
    size = None
    if type(collection) is Slice:
        if (size := len(collection)) > index >= 0:
            return collection.items[collection.index + index]
    elif type(collection) is Vector:
        if (size := len(collection)) > index >= 0:
            return collection[index]
    elif type(collection) is List:
        if (size := collection.size) > index >= 0:
            for _ in range(index):
                collection = collection.more
            return collection.first
    elif isinstance(collection, _FOREIGN):
        if (size := len(collection)) > index >= 0:
            return _item(collection, index)
    elif not isinstance(collection, Sequential):
        raise LambethError(f"{brief(collection)} has no items by position")
    elif index >= 0:
        collection = islice(collection, index, None)
        for item in collection:
            return item
    if default is not MISSING:
        return default
    if size is None:
        raise OutOfRange(f"index {index} is out of range for this sequence")
    raise index_error(index, size)


def _item(collection: np.ndarray | str, index: int) -> Value:
    item = collection[index]
    if isinstance(collection, str):
        return Char(item)
    return item.item() if isinstance(item, np.generic) else item


def _get(collection: Value, key: Value) -> Value:
    if type(collection) is Map and type(key) not in DISGUISED_TYPES:
        return collection.top.get(key) if collection.below is None else collection.find(key, None)
    if type(key) is int and type(collection) is Vector and collection.tree is None:
        return collection.tail[key] if 0 <= key < len(collection.tail) else None
    if type(key) is Keyword and type(collection) is ColumnMap and key in collection.top:
        return collection.top[key]
    return get(collection, key)


def _get_or(collection: Value, key: Value, default: Value) -> Value:
    if type(collection) is Map and collection.below is None and type(key) not in DISGUISED_TYPES:
        return collection.top.get(key, default)
    return get(collection, key, default)


@define("get", inline={2: _get, 3: _get_or})
def get(collection: Value, key: Value, default: Value = NO_DEFAULT) -> Value:
    """The value for a key or an index, or else `default` or nil.

    Without a default, a column that a table lacks is an error.
    """
    if default is NO_DEFAULT:
        if isinstance(collection, ColumnMap):
            return collection(key)
        default = None
    lookup = getattr(collection, "lookup", None)
    if lookup is not None:
        return lookup(key, default)
    if isinstance(collection, _FOREIGN) and type(key) is int and 0 <= key < len(collection):
        return _item(collection, key)
    return default


def _conj(items: Value, item: Value) -> Value:
    if type(items) is Vector and len(items.tail) < WIDTH:
        return Vector(items.tail + (item,), items.tree)  # noqa: RUF005 (unpacking is slower)
    if type(items) is Set and items.below is None and type(item) is int and item in items.top:
        return items
    return conj_one(items, item)


def conj_one(collection: Value, item: Value) -> Value:
    if isinstance(collection, _GROWING):
        return collection.conj(item)
    return List(item, EMPTY) if collection is None else vec(_as_array(collection)).conj(item)


def _as_array(value: Value) -> np.ndarray:
    if not isinstance(value, np.ndarray):
        raise LambethError(f"{brief(value)} is not a collection that can be added to")
    return value


@define("conj", inline={2: _conj}, associative=True)
def conj(collection: Value = MISSING, *items: Value) -> Value:
    """A collection with items added: at the end of a vector, at the front of a list."""
    return Vector() if collection is MISSING else reduce(conj_one, items, collection)


def _assoc(collection: Value, key: Value, value: Value) -> Value:
    if type(collection) is Map and type(key) not in DISGUISED_TYPES:
        return collection.put(key, value)
    return (
        collection.assoc(key, value)
        if type(collection) is Vector
        else assoc(collection, key, value)
    )


@define("assoc", inline={3: _assoc})
def assoc(collection: Value, key: Value, value: Value, *more: Value) -> Value:
    """A map or vector with each key set to the value after it."""
    if not isinstance(collection, _ASSOCIATIVE):
        if collection is not None and not isinstance(collection, np.ndarray):
            raise LambethError(f"assoc takes a map or a vector, not {brief(collection)}")
        collection = Map({}) if collection is None else vec(collection)
    collection = collection.assoc(key, value)
    for pair in key_value_pairs(more) if more else ():
        collection = collection.assoc(*pair)
    return collection


@define("peek", inline=True)
def peek(stack: Value) -> Value:
    """The last item of a vector or the first of a list, or nil."""
    return stack.tail[-1] if type(stack) is Vector and stack.tail else first(stack)


@define("last")
def last(collection: Value) -> Value:
    """The last item, or nil."""
    if type(collection) is Vector:
        return peek(collection)
    if type(collection) is Slice:
        return collection.items[len(collection.items) - 1]
    item, collection = None, iterate(collection)
    for item in collection:  # noqa: B007
        pass
    return item


def _keyword_arguments(value: Value) -> Value:
    return value if type(value) is Map or type(value) is ColumnMap else keyword_arguments(value)


@define("%keyword-arguments", inline={1: _keyword_arguments})
def keyword_arguments(value: Value) -> Value:
    """What a map pattern reads: `& {:keys [a]}` is given a sequence of keys and values."""
    if not isinstance(value, Seq):
        return value
    items = realize(value)
    return items[0] if len(items) == 1 else make_map(*items)
