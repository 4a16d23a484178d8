"""The values that a program holds while it is staged, and that its result is made of.

Anything known is itself. Vectors, lists and maps hold the classes here like any other value, and
those refuse to be hashed, compared, tested or walked, so no primitive can mistake one for data.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Literal, NoReturn, TypeVar

from ...stdlib.errors import Position
from ...stdlib.numeric import INF
from ...stdlib.values import (
    Cons,
    List,
    Map,
    Reduced,
    Slice,
    TextMap,
    Value,
    Vector,
    list_of,
    ratio,
    sequence_of,
)
from ..syntax.core_tree import Fn
from .nodes import FALSE, TRUE, Axis, Constant, Node, apply, constant, index
from .rewrite import Rewrite, substitution

UNBOUNDED = 2**40
"""The size of an endless column, and of a loop whose length is not known yet."""


class Refusal(BaseException):
    """Why a form does not stage. No primitive's `except` can swallow it."""

    position: Position | None = None


class Staged:
    def _refuse(self, *_: object) -> NoReturn:
        raise Refusal("this needs to know a value that is random")

    __bool__ = __iter__ = __len__ = __hash__ = __eq__ = __ne__ = _refuse


@dataclass(eq=False, repr=False)
class Unknown(Staged):
    """A number or a boolean. Where `whole` holds, a float node stands for an integer."""

    node: Node
    whole: Node = FALSE


@dataclass(eq=False, repr=False)
class Quotient(Staged):
    """An exact ratio of two ints, of which the second is positive."""

    numerator: Node
    denominator: Node


@dataclass(eq=False, repr=False)
class GuardedUnion(Staged):
    """The option at an int: a keyword, a row of data, a function, or values of unlike shapes."""

    place: Node
    options: tuple[Value, ...]


Form = Literal["vector", "seq", "list", "array", "rest"]
"""A "rest" is what a loop has left of a collection: a seq, but at first the collection itself."""


@dataclass(eq=False, repr=False)
class SymbolicSequence(Staged):
    """A sequence of `size` items, at most the size of `axis`, which is its own.

    If it was made from another, then it is `parent` less `dropped` first items, or with `added`.
    One that `assoc` made has the vector, the place and the item as `replaced`.
    """

    axis: Axis
    item: Value
    size: Node
    form: Form
    parent: SymbolicSequence | None = None
    dropped: int = 0
    added: tuple[Value, ...] = ()
    replaced: tuple[Value, Node, Value] | None = None

    def at(self, place: Node | int) -> Value:
        return mapped(self.item, substitution({self.axis: place}))


@dataclass(eq=False, repr=False)
class MaskedSequence(Staged):
    """The items of a column for which `kept`, which varies with the column's axis, holds."""

    column: SymbolicSequence
    kept: Node


@dataclass(eq=False, repr=False)
class MaskedMap(Staged):
    """Those of some `entries` that are `present`, which has a boolean for each key."""

    entries: Map
    present: Map


@dataclass(eq=False, repr=False)
class Function(Staged):
    """A function made during staging, with the values of its tree's captures."""

    node: Fn
    captured: tuple[Value, ...]


@dataclass(eq=False, repr=False)
class SymbolicDistribution(Staged):
    """The distribution that a constructor would give. `checked` is what checking it worked out."""

    constructor: type[Value]
    arguments: tuple[Value, ...]
    checked: Value = None


@dataclass(eq=False, repr=False)
class MapBuilder(Staged):
    """A map that a loop does nothing with but add these keys and values to."""

    added: tuple[tuple[Value, Value], ...] = ()
    start: MapBuilder | None = None


class AtomKey:
    """Where an atom's value is in the memory."""


class Atom(Staged):
    """An atom made in the run. Its value is in the memory, under `key`."""

    def __init__(self) -> None:
        self.key = AtomKey()


def column(size: int | Node, item: Callable[[Node], Value], form: Form = "seq") -> SymbolicSequence:
    """The column that a function of the place gives. It has room for at least one item."""
    length = constant(size) if isinstance(size, int) else size
    if length.high == INF:
        raise Refusal("the length of this sequence is random and has no bound")
    axis = Axis(max(1, int(length.high)))
    return SymbolicSequence(axis, item(index(axis)), length, form)


def unknown(node: Node, whole: Node = FALSE) -> Value:
    """A node as a value, which is known if the node is a constant."""
    if whole is TRUE:
        node, whole = apply("int", node), FALSE
    return node.value if type(node) is Constant and whole is FALSE else Unknown(node, whole)


def masked_map(parts: Sequence[Map]) -> Value:
    """A `MaskedMap` of two parts, or a plain map if it is known which keys are present."""
    entries, present = parts
    if not is_known(present):
        return MaskedMap(entries, present)
    return Map({key: each for key, each in entries.flat().items() if present.flat()[key]})


def quotient(numerator: Node, denominator: Node) -> Value:
    if type(denominator) is Constant:
        if type(numerator) is Constant:
            return ratio(numerator.value, denominator.value or 1)
        if denominator.value == 1:
            return Unknown(numerator)
    return Quotient(numerator, denominator)


Known = TypeVar("Known")
_HOLDERS = frozenset({Vector, List, Slice, Cons, Reduced, tuple})
_WORTH_REMEMBERING = 32
_remembered: dict[int, tuple[Value, bool]] = {}


def forget() -> None:
    """Let go of the collections that `is_known` has seen."""
    _remembered.clear()


def noted(value: Known, *sources: Value) -> Known:
    """Note that a value is known, if what it was made from is already seen to be."""
    for each in sources:
        if isinstance(each, Staged) or (_is_holder(each) and not _recalled(each)):
            return value
    if _is_holder(value):
        _remembered[id(_identity(value))] = _identity(value), True
    return value


def _is_holder(value: Value) -> bool:
    return type(value) in _HOLDERS or isinstance(value, Map)


def _identity(holder: Value) -> Value:
    return holder.items if type(holder) is Slice else holder


def _recalled(holder: Value) -> bool | None:
    return _remembered.get(id(_identity(holder)), (None, None))[1]


def is_known(value: Value) -> bool:
    """Whether there is nothing staged in it. There never is in a lazy sequence or a set."""
    if not _is_holder(value):
        return not isinstance(value, Staged)
    if (found := _recalled(value)) is not None:
        return found
    level, seen, known = [value], 0, True
    # Level by level, so that a table of rows is checked by C loops.
    while level and known:
        level = [*chain.from_iterable(map(_held, level))]
        seen += len(level)
        kinds = set(map(type, level))
        known = not any(issubclass(kind, Staged) for kind in kinds)
        holders = {kind for kind in kinds if kind in _HOLDERS or issubclass(kind, Map)}
        if holders != kinds:
            level = [each for each in level if type(each) in holders] if holders else []
        if len(level) <= _WORTH_REMEMBERING:
            level = [each for each in level if not _recalled(each)]
    if seen > _WORTH_REMEMBERING:
        _remembered[id(_identity(value))] = _identity(value), known
    return known


def _held(holder: Value) -> Iterable[Value]:
    if isinstance(holder, Map):
        return holder.flat().values()
    if type(holder) is Cons:
        return holder.first, holder.more
    if type(holder) is Slice:
        return () if type(holder.items) is range else holder.items
    return (holder.value,) if type(holder) is Reduced else holder


Assemble = Callable[[Sequence[Value]], Value]


def _refilled(model: Map, values: Sequence[Value]) -> Map:
    entries = dict(zip(model.flat(), values, strict=True))
    if type(model) in (Map, TextMap):
        return type(model)(entries)
    for key, value in entries.items():
        model = model.put(key, value)
    return model


def map_shape(value: Map) -> tuple[object, ...]:
    """All of a map but its values: a record's class, an order and metadata are part of it."""
    extras = (id(getattr(value, name, None)) for name in ("kind", "comparator", "meta"))
    return type(value), *extras, *value.flat()


def parts_of(value: Value) -> tuple[tuple[Value, ...], Assemble] | None:
    """What something of a fixed shape holds, and how to make the like from other parts."""
    kind = type(value)
    if kind is Vector:
        return value.items(), lambda parts: Vector(tuple(parts))
    if kind is List:
        return tuple(value), list_of
    if kind is Slice:
        return tuple(value), lambda parts: sequence_of(tuple(parts))
    if kind is Cons:
        return (value.first, value.more), lambda parts: Cons(*parts)
    if isinstance(value, Map):
        return tuple(value.flat().values()), partial(_refilled, value)
    if kind is MaskedMap:
        return (value.entries, value.present), masked_map
    if kind is Reduced:
        return (value.value,), lambda parts: Reduced(*parts)
    if kind is Function:
        return value.captured, lambda parts: Function(value.node, tuple(parts))
    if kind is SymbolicDistribution:
        return (*value.arguments, value.checked), lambda parts: SymbolicDistribution(
            value.constructor, tuple(parts[:-1]), parts[-1]
        )
    return (value, tuple) if kind is tuple else None


def held_values(values: Iterable[Value]) -> Iterator[Value]:
    """Some values, and all that is inside them."""
    pending = [*values]
    while pending:
        yield (each := pending.pop())
        if type(each) is GuardedUnion:
            pending += each.options
        elif type(each) is SymbolicSequence:
            pending.append(each.item)
        elif type(each) is MaskedSequence:
            pending.append(each.column)
        elif type(each) is MapBuilder:
            pending += each.added
        elif taken := parts_of(each):
            pending += taken[0]


def mapped(value: Value, rewrite: Rewrite) -> Value:
    """A value with every node in it passed through `rewrite`."""
    kind = type(value)
    if kind is Unknown:
        return unknown(
            rewrite(value.node), value.whole if value.whole is FALSE else rewrite(value.whole)
        )
    if is_known(value) or kind is Atom:
        return value
    if kind is Quotient:
        return quotient(rewrite(value.numerator), rewrite(value.denominator))
    if kind is GuardedUnion:
        place, options = rewrite(value.place), value.options
        if type(place) is Constant:
            return mapped(options[min(max(place.value, 0), len(options) - 1)], rewrite)
        return GuardedUnion(place, mapped(options, rewrite))
    if kind is SymbolicSequence:
        return SymbolicSequence(
            value.axis, mapped(value.item, rewrite), rewrite(value.size), value.form
        )
    if kind is MaskedSequence:
        return replace(value, column=mapped(value.column, rewrite), kept=rewrite(value.kept))
    taken = parts_of(value)
    if taken is None:
        raise Refusal("a collection is used here while a loop is still filling it")
    parts, assemble = taken
    return assemble([mapped(part, rewrite) for part in parts])


def nodes_of(value: Value) -> list[Node]:
    found: list[Node] = []

    def note(node: Node) -> Node:
        found.append(node)
        return node

    mapped(value, note)
    return found
