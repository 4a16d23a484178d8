"""Values that are known only in part, and what the library's functions make of them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, takewhile
from typing import NamedTuple

from ....stdlib import strings
from ....stdlib.core import associative, collections, control, sequences
from ....stdlib.core.text import join_texts, substring
from ....stdlib.registry import primitive_of
from ....stdlib.values import EMPTY, Map, Seq, Value, Vector, as_key, iterate
from ....stdlib.values.sequences import at_most
from .value_keys import LONGEST

LONGEST_VIEW = 6


class Vague:
    """A value that is not wholly known."""


UNKNOWN = Vague()


@dataclass(frozen=True)
class ViewStep:
    """A pure call with one argument left open."""

    function: Callable[..., Value]
    before: tuple[Value, ...] = field(default=(), compare=False)
    after: tuple[Value, ...] = field(default=(), compare=False)
    key: Hashable = None
    """Stands for the other arguments in comparisons."""

    def arguments(self, value: Value) -> list[Value]:
        return [*self.before, value, *self.after]


View = tuple[ViewStep, ...]


@dataclass(frozen=True)
class Awaited(Vague):
    """The result that a frame is waiting for, put through some pure calls."""

    view: View = ()


@dataclass(frozen=True)
class Splice:
    """Stands among the items of a sequence for all the items of another."""

    source: Vague


GAP = Splice(UNKNOWN)


@dataclass(frozen=True)
class Sketch(Vague):
    """A sequence or a text, some of whose items are vague or are splices.

    `empty` is the empty value of its kind, or None where that is not known.
    """

    items: tuple[Value, ...]
    empty: Value = EMPTY


@dataclass(frozen=True)
class MapSketch(Vague):
    """A map with known keys, some of whose values are vague."""

    entries: Map


@dataclass(frozen=True, eq=False)
class SketchHead(Vague):
    """The first so many items of a sketch."""

    whole: Sketch
    count: int


class Expectation(NamedTuple):
    """A view of a result must occur in some data, from `start` to `end` where they are not None.

    Data that are a prefix may go on with anything.
    """

    view: View
    data: str | tuple[Hashable, ...]
    start: int | None
    end: int | None
    is_prefix: bool = False


Demand = frozenset[Expectation] | None
"""A result is of use only if it meets one of these. None asks for nothing."""


def viewed(value: Vague, step: ViewStep) -> Vague:
    if isinstance(value, Awaited) and len(value.view) < LONGEST_VIEW:
        return (
            value
            if step in _IDEMPOTENT and step in value.view[-1:]
            else Awaited((*value.view, step))
        )
    return UNKNOWN


def spliced(value: Vague, step: ViewStep) -> Splice:
    source = viewed(value, step)
    return GAP if source is UNKNOWN else Splice(source)


def empty_like(value: Value) -> Value:
    if isinstance(value, Sketch):
        return value.empty
    return {Vector: _VECTOR, str: ""}.get(type(value), EMPTY if isinstance(value, Seq) else None)


def items_of(value: Value) -> tuple[Value, ...]:
    if isinstance(value, Sketch) and type(value.empty) is not str:
        return value.items
    if isinstance(value, Vague):
        return (Splice(value) if isinstance(value, Awaited) else GAP,)
    return tuple(at_most(iterate(value), 20 * LONGEST))


def characters_of(value: Value) -> tuple[Value, ...]:
    """The items of the text that `str` makes of a value."""
    if isinstance(value, Sketch) and type(value.empty) is str:
        return value.items
    if isinstance(value, Vague):
        return (spliced(value, ViewStep(join_texts)),)
    return tuple(join_texts(value))


def _each(
    collection: Value, of_item: Callable[[Value], Iterable[Value]], of_all: Callable[..., Value]
) -> tuple[Value, ...]:
    """The items that a function makes of each item, where `of_all` does so for a whole sequence."""
    return _chained(
        [spliced(item.source, ViewStep(of_all))] if type(item) is Splice else of_item(item)
        for item in items_of(collection)
    )


def _into(target: Value, added: tuple[Value, ...]) -> Value:
    empty = EMPTY if target is None else empty_like(target)
    if type(empty) is Vector:
        return Sketch(items_of(target) + added, empty)
    if empty is EMPTY:
        return Sketch((*(GAP if type(x) is Splice else x for x in added[::-1]), *items_of(target)))
    # Items go at the end of a vector and at the front of a list.
    return Sketch((GAP, *items_of(target), GAP), None) if isinstance(target, Awaited) else UNKNOWN


def _join(*arguments: Value) -> Value:
    separator, collection = ("", *arguments)[-2:]
    if separator == "":
        return Sketch(_each(collection, characters_of, strings.join), "")
    if type(separator) is not str or isinstance(collection, Awaited):
        return None
    text: list[Value] = []
    for place, item in enumerate(items_of(collection)):
        if type(item) is not Splice:
            text += (*(separator if place and text[-1:] != [GAP] else ()), *characters_of(item))
            continue
        join = _join_after if place and text[-1:] != [GAP] else strings.join
        text += spliced(item.source, ViewStep(join, (separator,), (), separator)), GAP
    return Sketch(tuple(text), "")


def _join_after(separator: str, collection: Value) -> str:
    """The text that some further items add to a join."""
    return "".join(separator + join_texts(each) for each in iterate(collection))


def _joined_after(separator: str, collection: Value) -> Value:
    if isinstance(collection, Sketch):
        return _join(separator, Sketch(("", *items_of(collection))))
    return None


def _leaves(value: Value) -> Value:
    """The leaves of a tree, which may be one leaf."""
    return sequences.flatten(Vector((value,)))


def _leaves_of_items(collection: Value) -> Value:
    return sequences.flatten(collections.vec(collection))


def _vague_leaves(value: Value) -> tuple[Value, ...]:
    if not isinstance(value, Vague):
        return items_of(_leaves(value))
    if isinstance(value, Sketch) and value.empty is not None:
        return (
            (value,) if type(value.empty) is str else _each(value, _vague_leaves, _leaves_of_items)
        )
    return (spliced(value, ViewStep(_leaves)),)


def _flatten(tree: Value) -> Value:
    is_nested = isinstance(tree, Sketch) and type(tree.empty) in (Vector, type(EMPTY))
    return Sketch(_vague_leaves(tree)) if is_nested else None


def _make_map(*parts: Value) -> Value:
    return _assoc(Map({}), *parts)


def _assoc(target: Value, *parts: Value) -> Value:
    entries = target.entries if isinstance(target, MapSketch) else target
    if type(entries) is Map and not any(isinstance(key, Vague) for key in parts[::2]):
        return MapSketch(collections.assoc(entries, *parts))
    return None


def _read_part(function: Callable[..., Value], whole: Value, *arguments: Value) -> Value:
    """An item or an entry, in a list of one so that nil is an answer."""
    if any(isinstance(each, Vague) for each in arguments):
        return None
    if isinstance(whole, MapSketch):
        return [function(whole.entries, *arguments)] if function is collections.get else None
    known = leading_items(whole)
    place = {collections.first: 0, sequences.second: 1}.get(function, *arguments[:1])
    if type(place) is not int or not 0 <= place < len(known):
        return None
    return (
        [known[place]] if function is not collections.get or type(whole.empty) is Vector else None
    )


def leading_items(value: Value) -> tuple[Value, ...]:
    if not isinstance(value, Sketch) or type(value.empty) is str:
        return ()
    return tuple(takewhile(lambda item: type(item) is not Splice, value.items))


def _drop(whole: Value, count: Value = 1, empty: Value = EMPTY) -> Value:
    known = len(leading_items(whole))
    if type(count) is not int or not isinstance(whole, Sketch) or not 0 <= count <= known > 0:
        return None
    return Sketch(whole.items[count:], EMPTY if count < known else empty)


def _head(whole: Value, start: Value, end: Value = None) -> SketchHead | None:
    is_known = type(start) is int and start == 0 and type(end) is int
    return SketchHead(whole, end) if is_known and isinstance(whole, Sketch) else None


def _vec(items: Value) -> Value:
    return items if isinstance(items, SketchHead) else Sketch(items_of(items), _VECTOR)


def _chained(parts: Iterable[Iterable[Value]]) -> tuple[Value, ...]:
    return tuple(chain.from_iterable(parts))


_VECTOR = Vector()
_IDEMPOTENT = {ViewStep(join_texts)}
KIND_TESTS = (
    *("coll?", "fn?", "keyword?", "map?", "nil?", "number?", "reduced?", "sequential?"),
    *("some?", "string?", "symbol?", "vector?"),
)
_RULES: dict[Callable[..., Value], Callable[..., Value]] = {
    collections.vector: lambda *items: Sketch(items, _VECTOR),
    collections.make_list: lambda *items: Sketch(items),
    collections.make_map: _make_map,
    collections.assoc: _assoc,
    collections.cons: lambda item, rest: Sketch((item, *items_of(rest))),
    collections.conj: lambda target, *items: _into(target, items),
    collections.vec: _vec,
    collections.as_sequence: lambda items: _drop(items, 0) or Sketch(items_of(items), None),
    collections.rest: _drop,
    collections.next_items: partial(_drop, empty=None),
    collections.nth_next: partial(_drop, empty=None),
    collections.keyword_arguments: lambda value: value if isinstance(value, MapSketch) else None,
    associative.into: lambda target, items: _into(target, items_of(items)),
    control.as_sequence: lambda items: Sketch(items_of(items)),
    sequences.take: lambda count, whole: _head(whole, 0, count),
    associative.subvec: _head,
    substring: _head,
    sequences.doall: lambda *arguments: arguments[-1],
    sequences.concat: lambda *parts: Sketch(_chained(map(items_of, parts))),
    sequences.concat_all: lambda parts: Sketch(_each(parts, items_of, sequences.concat_all)),
    sequences.flatten: _flatten,
    join_texts: lambda *parts: Sketch(_chained(map(characters_of, parts)), ""),
    strings.join: _join,
    _join_after: _joined_after,
    _leaves: lambda tree: Sketch(_vague_leaves(tree)),
    _leaves_of_items: lambda items: Sketch(_each(items, _vague_leaves, _leaves_of_items)),
    **{
        each: partial(_read_part, each)
        for each in (collections.get, collections.nth, collections.first, sequences.second)
    },
}


def outcome_of(function: Value, arguments: list[Value]) -> list[Value]:
    """The value of a call on vague arguments in a list of one, or no value if no rule tells."""
    primitive = primitive_of(function)
    if primitive and primitive.name in KIND_TESTS:
        example = Map({}) if isinstance(arguments[0], MapSketch) else empty_like(arguments[0])
        return [] if example is None else [function(example)]
    value = _RULES[function](*arguments) if callable(function) and function in _RULES else None
    return value if type(value) is list else [] if value is None else [value]


def is_awaiting(value: Value) -> bool:
    """Whether a value depends on the awaited result in a way that is still known."""
    if type(value) is Splice:
        return isinstance(value.source, Awaited)
    if isinstance(value, Sketch):
        return any(map(is_awaiting, value.items))
    if isinstance(value, SketchHead):
        return is_awaiting(value.whole)
    if isinstance(value, MapSketch):
        return any(is_awaiting(item) for _, item in value.entries.items())
    return isinstance(value, Awaited)


def widened(old: Value, new: Value, same: Callable[[Value, Value], bool]) -> Value:
    """A value that covers two others. It is `old` itself if that covers `new`."""
    if old is UNKNOWN or same(old, new):
        return old
    if isinstance(old, MapSketch) or isinstance(new, MapSketch) or type(old) is type(new) is Map:
        return _widened_map(old, new, same)
    empty = empty_like(old)
    if empty is None or type(empty) is not type(empty_like(new)):
        return UNKNOWN
    ones, others = map(characters_of if type(empty) is str else items_of, (old, new))
    front = _shared_length(ones, others, same)
    back = _shared_length(ones[front:][::-1], others[front:][::-1], same)
    items = (*ones[:front], GAP, *ones[len(ones) - back :])
    return old if ones[front : len(ones) - back] == (GAP,) else Sketch(items, empty)


def _widened_map(old: Value, new: Value, same: Callable[[Value, Value], bool]) -> Value:
    ones, others = (each.entries if isinstance(each, MapSketch) else each for each in (old, new))
    if not (type(ones) is type(others) is Map and [*ones.flat()] == [*others.flat()]):
        return UNKNOWN
    entries = {as_key(key): widened(item, others.lookup(key), same) for key, item in ones.items()}
    unchanged = all(item is ones.find(key) for key, item in entries.items())
    return old if unchanged else MapSketch(Map(entries))


def _shared_length(
    ones: tuple[Value, ...], others: tuple[Value, ...], same: Callable[[Value, Value], bool]
) -> int:
    pairs = zip(ones, others, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] is not GAP and same(*pair), pairs))
