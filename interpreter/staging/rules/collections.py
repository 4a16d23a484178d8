"""Rules that add to a collection, or join several."""

from __future__ import annotations

from functools import partial

from ....stdlib.core import associative, collections, sequences
from ....stdlib.core.classes import Class
from ....stdlib.registry import NAMESPACES
from ....stdlib.values import Map, Seq, Value, Vector
from ...graph.nodes import TRUE, Node
from ...graph.symbolic_values import (
    Form,
    GuardedUnion,
    MapBuilder,
    MaskedMap,
    MaskedSequence,
    Staged,
    SymbolicSequence,
    column,
    is_known,
)
from ..branch_merging import MOST_SHAPES, merge
from ..context import Context
from ..primitives import CORE, rule
from ..symbolic_sequences import as_column, form_of, items_of, joined
from .masked_maps import from_entries, with_entry
from .sequences import as_integer, in_form

LONG_VECTOR = 128
"""`assoc` at a random place writes out a vector that is no longer than this."""


def _extended(items: SymbolicSequence, item: Value, form: Form) -> SymbolicSequence:
    if form == "vector":
        longer = column(items.size + 1, lambda at: merge(at < items.size, items.at(at), item), form)
    else:
        longer = column(items.size + 1, lambda at: merge(at > 0, items.at(at - 1), item), form)
    longer.parent, longer.added = items, (item,)
    return longer


@rule("conj", "conj!")
def _conj(context: Context, items: Value, *more: Value) -> Value:
    if len(more) != 1:
        for each in more:
            items = context.call(collections.conj, (items, each))
        return items
    (item,) = more
    if isinstance(items, Map | MapBuilder | MaskedMap):
        if type(item) is Vector and len(item) == 2:
            return context.call(collections.assoc, (items, *item))
        return (
            items.conj(item) if isinstance(items, Map) and isinstance(item, Map) else NotImplemented
        )
    if type(items) is GuardedUnion and (width := _row_width(context, items)):
        items = Vector(tuple(context.call(collections.nth, (items, at)) for at in range(width)))
    if items is None or isinstance(items, Vector | Seq):
        return collections.conj(items, item)
    if type(items) is SymbolicSequence and items.form != "rest":
        return _extended(items, item, "vector" if items.form == "array" else items.form)
    return NotImplemented


def _row_width(context: Context, rows: GuardedUnion) -> int:
    """The length of the vectors in a long table, if they all have one, and otherwise 0."""

    def width() -> int:
        widths = {len(each) if type(each) is Vector else 0 for each in rows.options}
        return widths.pop() if len(widths) == 1 else 0

    long = len(rows.options) > MOST_SHAPES and is_known(rows.options)
    return context.kept("width", rows.options, width) if long else 0


@rule("cons")
def _cons(context: Context, item: Value, items: Value) -> Value:
    return _extended(items, item, "seq") if type(items) is SymbolicSequence else NotImplemented


@rule("assoc", "assoc!")
def _assoc(context: Context, items: Value, key: Value, value: Value, *more: Value) -> Value:
    if more:
        first = context.call(collections.assoc, (items, key, value))
        return context.call(collections.assoc, (first, *more))
    if type(items) is MaskedMap:
        return with_entry(items, key, value)
    if type(items) is MapBuilder:
        return MapBuilder(
            (*items.added, (key, value)), items if items.start is None else items.start
        )
    place = as_integer(key)
    if place is not None and type(key) is not int and (long := _long_vector(context, items)):
        return _replaced(context, long[0], place, value, items)
    if place is None or type(items) is not Vector:
        return NotImplemented
    if context.decided((place >= 0) & (place < len(items))) is not TRUE:
        return NotImplemented
    context.spend(len(items))
    return Vector(tuple(merge(place.equals(at), value, old) for at, old in enumerate(items)))


def _long_vector(context: Context, items: Value) -> tuple[SymbolicSequence] | None:
    is_vector = type(items) in (Vector, SymbolicSequence) and form_of(items) == "vector"
    found = as_column(context, items) if is_vector else None
    return (found,) if found is not None and found.size.low > LONG_VECTOR else None


def _replaced(
    context: Context, items: SymbolicSequence, place: Node, item: Value, original: Value
) -> Value:
    if context.decided((place >= 0) & (place < items.size)) is not TRUE:
        return NotImplemented
    made = column(items.size, lambda at: merge(at.equals(place), item, items.at(at)), "vector")
    made.replaced = original, place, item
    return made


@rule("concat")
def _concat(context: Context, *collections: Value) -> Value:
    columns = [each for each in map(partial(as_column, context), collections) if each is not None]
    return joined(columns, "seq") if len(columns) == len(collections) <= 8 else NotImplemented


@rule("%into")
def _into(context: Context, target: Value, items: Value) -> Value:
    if (
        type(target) is Vector
        and not len(target)
        and type(items) in (SymbolicSequence, MaskedSequence)
    ):
        return in_form("vector", context, items)
    if type(target) is Vector or (type(target) is SymbolicSequence and target.form == "vector"):
        both = (
            _concat(context, target, items)
            if SymbolicSequence in (type(target), type(items))
            else NotImplemented
        )
        if both is not NotImplemented:
            return in_form("vector", context, both)
    if type(items) is MaskedSequence:
        return from_entries(context, target, items)
    if isinstance(items, Staged):
        return NotImplemented
    added = items_of(context, items)
    pairs = all(type(each) is Vector and len(each) == 2 and is_known(each[0]) for each in added)
    if type(target) is Vector or (isinstance(target, Map) and pairs):
        return associative.into(target, items)
    return context.call(collections.conj, (target, *added))


@rule("%new")
def _record(context: Context, kind: Value, *values: Value) -> Value:
    """A plain record is a map, and so may hold what is staged."""
    if type(kind) is not Class or not kind.is_record or kind.methods:
        return NotImplemented
    return context.run(NAMESPACES[CORE]["%new"].value, kind, *values)


@rule("assoc-in")
def assoc_in(context: Context, within: Value, path: Value, value: Value) -> Value:
    if isinstance(path, Staged):
        return NotImplemented
    key, *others = items_of(context, path) or (None,)
    if others:
        inner = context.call(collections.get, (within, key))
        value = assoc_in(context, inner, Vector(tuple(others)), value)
    return context.call(collections.assoc, (within, key, value))


@rule("%concat-all")
def _concat_all(context: Context, parts: Value) -> Value:
    return context.call(sequences.concat, context.spread(parts))
