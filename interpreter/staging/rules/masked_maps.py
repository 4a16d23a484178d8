"""Rules for a map in which each of some known keys may or may not be present."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ....stdlib.core import collections
from ....stdlib.values import Map, Value, Vector, as_key
from ...graph.nodes import Node, apply, constant, index
from ...graph.rewrite import pick, substitution
from ...graph.symbolic_values import (
    MaskedMap,
    MaskedSequence,
    SymbolicSequence,
    column,
    is_known,
    masked_map,
    unknown,
)
from ..branch_merging import MOST_SHAPES, choose, merge, truth
from ..context import Context
from ..primitives import rule


def from_entries(context: Context, target: Value, items: MaskedSequence) -> Value:
    """`into` a map, if too many sets of keys may result to list them, and no key comes twice."""
    pairs = items.column
    if type(target) is not Map or pairs.size.low < pairs.axis.size:
        return NotImplemented
    if pairs.axis.size < MOST_SHAPES.bit_length():
        return NotImplemented
    context.spend(pairs.axis.size / 2)
    entries, present = dict(target.flat()), dict.fromkeys(target.flat(), True)
    for at in range(pairs.axis.size):
        if type(pair := pairs.at(at)) is not Vector or len(pair) != 2 or not is_known(pair[0]):
            return NotImplemented
        if (key := as_key(pair[0])) in entries:
            return NotImplemented
        entries[key], present[key] = pair[1], unknown(substitution({pairs.axis: at})(items.kept))
    return masked_map((Map(entries), Map(present)))


def _holds(context: Context, table: MaskedMap, key: Value) -> Node:
    return truth(context.call(collections.get, (table.present, key)))


def looked_up_in(context: Context, table: MaskedMap, key: Value, default: Value) -> Value:
    value = context.call(collections.get, (table.entries, key, default))
    return merge(context.decided(_holds(context, table, key)), value, default)


def with_entry(table: MaskedMap, key: Value, value: Value) -> Value:
    """`assoc`, unless where the key comes in the map's order would be random."""
    if not is_known(key) or table.present.lookup(key, True) is not True:
        return NotImplemented
    return MaskedMap(table.entries.assoc(key, value), table.present.assoc(key, True))


def size_of(table: MaskedMap) -> Node:
    return sum((apply("int", truth(each)) for _, each in table.present.items()), constant(0))


def sequence_in(
    table: MaskedMap, part: Callable[[Value, Value], Value] = lambda *entry: Vector(entry)
) -> MaskedSequence:
    """The entries that are present, or a part of each."""
    options = tuple(part(*entry) for entry in table.entries.items())
    items: SymbolicSequence = column(len(options), lambda at: choose(at, options))
    tests = [truth(each) for _, each in table.present.items()]
    return MaskedSequence(items, pick(index(items.axis), tests))


@rule("contains?")
def _contains(context: Context, table: Value, key: Value) -> Value:
    return unknown(_holds(context, table, key)) if type(table) is MaskedMap else NotImplemented


def _parts_or_nil(part: Callable[[Value, Value], Value], context: Context, table: Value) -> Value:
    if type(table) is not MaskedMap:
        return NotImplemented
    return merge(context.decided(size_of(table) > 0), sequence_in(table, part), None)


rule("keys")(partial(_parts_or_nil, lambda key, _: key))
rule("vals")(partial(_parts_or_nil, lambda _, value: value))
