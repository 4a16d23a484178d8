"""The natural order of values, and sorting by it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cmp_to_key
from operator import itemgetter
from typing import Any

from ..errors import LambethError
from ..registry import Library
from ..values import (
    NUMBER_TYPES,
    Char,
    Keyword,
    Seq,
    Symbol,
    Value,
    Vector,
    brief,
    realize,
    sequence_of,
    split_name,
)
from .numbers import define as arithmetic

define = Library("clojure.core")

_LESS, _GREATER = (arithmetic.names[name].value for name in "<>")


def order_key(x: Value) -> tuple[Any, ...]:
    """What Python orders as Clojure orders the value. Unlike kinds raise a TypeError."""
    kind = type(x)
    if kind in NUMBER_TYPES or kind is str or kind is bool:
        return (x,)
    if kind is Vector:
        return ((len(x), *map(order_key, x)),)
    if kind is Keyword or kind is Symbol or kind is Char:
        namespace, name = split_name(x.text)
        return ([namespace or "", name],)
    if x is None:
        return ()
    raise LambethError(f"{brief(x)} has no order; numbers, strings, keywords and vectors have")


@define("compare")
def compare(x: Value, y: Value) -> int:
    """Negative, zero or positive, as x comes before, with or after y. nil comes first."""
    if type(x) in NUMBER_TYPES and type(y) in NUMBER_TYPES:
        return (x > y) - (x < y)  # type: ignore[no-any-return]
    if type(x) is type(y) and type(x) in (str, Char, Keyword, Symbol):
        a, b = (x, y) if type(x) is str else (x.text, y.text)
        differences = (ord(p) - ord(q) for p, q in zip(a, b, strict=False) if p != q)
        if type(x) is str or "/" not in a + b:
            return next(differences, len(a) - len(b))
    if x is y:
        return 0
    left, right = order_key(x), order_key(y)
    try:
        return (left > right) - (left < right)
    except TypeError:
        raise LambethError(f"cannot compare {brief(x)} with {brief(y)}") from None


@define("%natural-order?")
def is_natural(comparator: Value) -> bool:
    return comparator is compare or comparator is _LESS or comparator is _GREATER


def _order_keys(values: tuple[Value, ...]) -> tuple[Any, ...]:
    """Like `order_key` of each, but as plain as these values allow, which Python sorts quickest."""
    kinds = set(map(type, values))
    if kinds <= NUMBER_TYPES or kinds == {str}:
        return values
    if kinds == {Keyword}:
        places = {name: at for at, name in enumerate(sorted(set(values), key=order_key))}
        return tuple(map(places.__getitem__, values))
    if kinds == {Vector}:
        rows = tuple(map(Vector.items, values))
        if rows[0] and len(set(map(len, rows))) == 1:
            columns = (tuple(map(itemgetter(at), rows)) for at in range(len(rows[0])))
            return tuple(zip(*map(_order_keys, columns), strict=True))
    return tuple(map(order_key, values))


@define("%sort-by-keys")
def sort_by_keys(keys: Value, comparator: Value, collection: Value) -> Seq:
    """A stable sort, for a comparator that is `compare`, `<` or `>`."""
    items, descending = realize(collection), comparator is _GREATER
    ranks = items if keys is collection else realize(keys)
    if len(items) > 1 and not NUMBER_TYPES.issuperset(map(type, ranks)):
        if comparator is not compare:
            comparator(*[next(x for x in ranks if type(x) not in NUMBER_TYPES)] * 2)
        ranks = _order_keys(ranks)
    try:
        if ranks is items:
            return sequence_of(tuple(sorted(items, reverse=descending)))
        order = sorted(range(len(items)), key=ranks.__getitem__, reverse=descending)
    except TypeError:
        raise LambethError(f"cannot compare the unlike values in {brief(keys)}") from None
    return sequence_of(tuple(map(items.__getitem__, order)))


@define("%before?", inline=True)
def is_before(verdict: Value) -> bool:
    """A comparator answers with a number, as `compare` does, or with a truth, as `<` does."""
    return verdict is True or (verdict is not False and verdict is not None and verdict < 0)


def comparator_key(comparator: Value) -> Callable[[Value], Any]:
    """A key for Python's sorting, which asks only whether one thing is less than another."""
    return cmp_to_key(lambda a, b: -1 if (verdict := comparator(a, b)) is True else verdict or 0)


@define("%sort-with", calls=(0,))
def sort_with(comparator: Value, collection: Value) -> Seq:
    """For a comparator that cannot pause."""
    return sequence_of(tuple(sorted(realize(collection), key=comparator_key(comparator))))
