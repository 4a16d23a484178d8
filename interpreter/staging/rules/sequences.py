"""Rules for columns, and for indexing by what is random."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ....stdlib.core import collections, control, ordering
from ....stdlib.registry import NAMESPACES
from ....stdlib.values import MISSING, Keyword, Ratio, Seq, Sequential, Value, Vector, sequence_of
from ....stdlib.values.vectors import index_error
from ...graph.nodes import TRUE, ZERO, Constant, Node, apply
from ...graph.rewrite import least, not_negative, total
from ...graph.symbolic_values import (
    UNBOUNDED,
    Form,
    GuardedUnion,
    MaskedMap,
    MaskedSequence,
    Refusal,
    Staged,
    SymbolicDistribution,
    SymbolicSequence,
    Unknown,
    column,
    unknown,
)
from ..branch_merging import as_fraction, as_real, merge, truth
from ..context import Context
from ..primitives import CORE, rule
from ..symbolic_sequences import as_column, items_of
from .arithmetic import number_kind
from .distributions import user_class
from .masked_maps import looked_up_in, sequence_in, size_of


def _on_columns(*names: str, at: int = 0) -> Callable[[Callable[..., Value]], None]:
    """Register a rule whose argument at one place is given to it as a column."""

    def register(work: Callable[..., Value]) -> None:
        @rule(*names)
        def staged(context: Context, *arguments: Value) -> Value:
            if at >= len(arguments) or not _is_sequence(arguments[at]):
                return NotImplemented
            items = as_column(context, arguments[at])
            if items is None:
                return NotImplemented
            return work(context, *arguments[:at], items, *arguments[at + 1 :])

    return register


def _is_sequence(value: Value) -> bool:
    return isinstance(
        value, SymbolicSequence | MaskedSequence | GuardedUnion | Vector | Seq | np.ndarray
    )


def as_integer(value: Value) -> Node | None:
    return as_fraction(value)[0] if number_kind(value) is int else None


def _or_else(context: Context, test: Node, value: Value, default: Value = None) -> Value:
    return merge(context.decided(test), value, default)


def item_at(
    context: Context, items: SymbolicSequence, place: Node, default: Value = MISSING
) -> Value:
    inside = (place >= 0) & (place < items.size)
    if default is not MISSING:
        return _or_else(context, inside, items.at(place), default)
    context.require(inside, _out_of_range, unknown(place), unknown(items.size))
    return items.at(place)


def _out_of_range(place: int, size: int) -> None:
    raise index_error(place, size)


@_on_columns("nth")
def _nth(
    context: Context, items: SymbolicSequence, place: Value, default: Value = MISSING
) -> Value:
    kind = number_kind(place)
    if kind is float or kind is Unknown:
        if type(place) is float:
            return item_at(context, items, as_fraction(context.run(int, place))[0], default)
        context.require(apply("abs", place.node) < np.inf, int, place)
        cut = apply("min", apply("max", place.node, -(2.0**53)), 2.0**53)
        return item_at(context, items, apply("int", cut), default)
    node = as_integer(place)
    return NotImplemented if node is None else item_at(context, items, node, default)


@rule("get")
def _get(context: Context, items: Value, key: Value, default: Value = None) -> Value:
    if type(items) is MaskedMap:
        return looked_up_in(context, items, key, default)
    if type(items) is SymbolicSequence and items.form in ("seq", "list"):
        return default
    if type(items) is SymbolicDistribution and type(key) is Keyword:
        fields, values = items.constructor.fields, items.arguments
        if items.constructor is user_class():  # A defdist is given its fields and values.
            fields, values = [*values[1]], values[2]
        return values[fields.index(key.text)] if key.text in fields else NotImplemented
    found = (
        as_column(context, items) if _is_sequence(items) and not isinstance(items, Seq) else None
    )
    node = as_integer(key)
    if found is None or node is None or found.form not in ("vector", "array"):
        return NotImplemented
    return item_at(context, found, node, default)


def call_vector(context: Context, items: Value, place: Value) -> Value:
    """A vector called as a function, which unlike `nth` takes only integers."""
    if type(place) is GuardedUnion:
        return context.cases(place, partial(call_vector, context, items))
    if number_kind(place) is Unknown:
        context.require(place.whole, Vector(), place)
    elif number_kind(place) is not int:
        context.fault(Vector(), place)
    return context.call(collections.nth, (items, place))


_on_columns("first")(lambda context, items: item_at(context, items, ZERO, None))
_on_columns("second")(lambda context, items: item_at(context, items, ZERO + 1, None))


@_on_columns("last")
def _last(context: Context, items: SymbolicSequence) -> Value:
    return _or_else(context, items.size > 0, items.at(items.size - 1))


@_on_columns("peek")
def _peek(context: Context, items: SymbolicSequence) -> Value:
    if items.form not in ("vector", "list"):
        return NotImplemented
    place = items.size - 1 if items.form == "vector" else ZERO
    return _or_else(context, items.size > 0, items.at(place))


def _size(items: Value) -> Node | None:
    if type(items) is MaskedMap:
        return size_of(items)
    if type(items) is MaskedSequence:
        return total(items.column.axis, apply("int", items.kept))
    return items.size if type(items) is SymbolicSequence else None


@rule("count")
def _count(context: Context, items: Value) -> Value:
    size = _size(items)
    return NotImplemented if size is None else unknown(size)


@rule("empty?")
def _is_empty(context: Context, items: Value) -> Value:
    size = _size(items)
    return NotImplemented if size is None else unknown(~(size > 0))


def dropped(items: SymbolicSequence, count: Node, form: Form = "seq") -> SymbolicSequence:
    rest = column(not_negative(items.size - count), lambda at: items.at(at + count), form)
    if type(count) is Constant:
        rest.parent, rest.dropped = items, count.value
    return rest


def or_nil(context: Context, items: SymbolicSequence) -> Value:
    return _or_else(context, items.size > 0, items)


_on_columns("rest")(lambda context, items: dropped(items, ZERO + 1))
_on_columns("next")(lambda context, items: or_nil(context, dropped(items, ZERO + 1)))


@rule("seq")
def _seq(context: Context, items: Value) -> Value:
    items = sequence_in(items) if type(items) is MaskedMap else items
    if type(items) is MaskedSequence:
        return _or_else(
            context,
            total(items.column.axis, apply("int", items.kept)) > 0,
            in_form("seq", context, items),
        )
    return (
        or_nil(context, dropped(items, ZERO)) if type(items) is SymbolicSequence else NotImplemented
    )


def _counted(
    work: Callable[[Context, SymbolicSequence, Node], Value],
    context: Context,
    items: SymbolicSequence,
    count: Value,
) -> Value:
    node = as_integer(count)
    return NotImplemented if node is None else work(context, items, not_negative(node))


def _take(context: Context, items: SymbolicSequence, count: Node) -> Value:
    return column(least(items.size, count), items.at)


def _drop(context: Context, items: SymbolicSequence, count: Node) -> Value:
    return dropped(items, count)


def _take_last(context: Context, items: SymbolicSequence, count: Node) -> Value:
    size = least(items.size, count)
    return or_nil(context, column(size, lambda at: items.at(items.size - size + at)))


_on_columns("take-last", at=1)(lambda context, n, items: _counted(_take_last, context, items, n))
_on_columns("nthnext")(partial(_counted, lambda context, *given: or_nil(context, dropped(*given))))
_on_columns("drop", at=1)(lambda context, count, items: _counted(_drop, context, items, count))
_on_columns("take", at=1)(lambda context, count, items: _counted(_take, context, items, count))
_on_columns("butlast")(
    lambda context, items: or_nil(context, column(not_negative(items.size - 1), items.at))
)
_on_columns("reverse")(
    lambda context, items: column(items.size, lambda at: items.at(items.size - 1 - at), "list")
)


@_on_columns("subvec")
def _subvec(context: Context, items: SymbolicSequence, start: Value, end: Value = MISSING) -> Value:
    first, last = as_integer(start), items.size if end is MISSING else as_integer(end)
    if first is None or last is None or items.form != "vector":
        return NotImplemented
    if context.decided((first >= 0) & (first <= last) & (last <= items.size)) is not TRUE:
        return NotImplemented
    size = last - first if type(end) is not Unknown else least(last - first, ZERO + items.axis.size)
    return column(not_negative(size), lambda at: items.at(at + first), "vector")


@_on_columns("pop")
def _pop(context: Context, items: SymbolicSequence) -> Value:
    if items.form != "vector" or context.decided(items.size > 0) is not TRUE:
        return NotImplemented
    return column(not_negative(items.size - 1), items.at, "vector")


def in_form(form: Form, context: Context, items: Value) -> Value:
    items = sequence_in(items) if type(items) is MaskedMap else items
    if type(items) is MaskedSequence:
        return MaskedSequence(in_form(form, context, items.column), items.kept)
    if type(items) is not SymbolicSequence:
        return NotImplemented
    return (
        items if items.form == form else SymbolicSequence(items.axis, items.item, items.size, form)
    )


rule("vec")(partial(in_form, "vector"))
rule("%as-sequence")(partial(in_form, "seq"))
rule("doall")(
    lambda context, items: (
        items if type(items) in (SymbolicSequence, MaskedSequence) else NotImplemented
    )
)
rule("dorun")(
    lambda context, items: (
        None if type(items) in (SymbolicSequence, MaskedSequence) else NotImplemented
    )
)


@rule("get-in")
def _get_in(context: Context, value: Value, path: Value, *default: Value) -> Value:
    if isinstance(path, Staged):
        return NotImplemented
    for key in items_of(context, path):
        value = context.call(collections.get, (value, key, *(MISSING for _ in default)))
    if not default:
        return value
    missing = truth(context.call(control.is_missing, (value,)))
    return context.fork(missing, lambda: default[0], lambda: value)


@rule("flatten")
def _flatten(context: Context, value: Value) -> Value:
    def leaves(value: Value) -> tuple[Value, ...]:
        if type(value) in (GuardedUnion, MaskedSequence):
            raise Refusal("flatten needs to know the shape of what it is given")
        if type(value) is SymbolicSequence or isinstance(value, Sequential | np.ndarray):
            return tuple(leaf for item in context.spread(value) for leaf in leaves(item))
        return (value,)

    return sequence_of(leaves(value)) if _is_sequence(value) else NotImplemented


# A lazy sequence of what is staged is made at once.
rule("%must-call-eagerly?")(lambda context, thunk: True)


@rule("range")
def _range(context: Context, *ends: Value) -> Value:
    nodes = [node for node in map(as_integer, ends) if node is not None]
    if len(nodes) != len(ends) or len(ends) > 2:
        return NotImplemented
    start, end = nodes if len(nodes) == 2 else (ZERO, nodes[0])
    return column(not_negative(end - start), lambda at: unknown(at + start))


@rule("repeat")
def _repeat(context: Context, *arguments: Value) -> Value:
    count, item = arguments if len(arguments) > 1 else (UNBOUNDED, *arguments)
    node = as_integer(count)
    return NotImplemented if node is None else column(not_negative(node), lambda _: item)


@rule("%sort-by-keys")
def _sort(context: Context, keys: Value, order: Value, items: Value) -> Value:
    """An insertion sort on numeric keys."""
    numbers, values = context.spread(keys), [*context.spread(items)]
    ranks = [node for node in map(as_real, numbers) if node is not None]
    kinds = set(map(number_kind, numbers))
    if not ordering.is_natural(order) or len(ranks) < len(numbers) or kinds & {Ratio, bool}:
        return NotImplemented
    context.spend(len(ranks) ** 2)
    if descending := order is not ordering.compare and order(1, 0):
        ranks = [-each for each in ranks]
    for last in range(1, len(ranks)):
        for at in range(last, 0, -1):
            one, other = ranks[at - 1 : at + 1]
            ranks[at - 1 : at + 1] = apply("min", one, other), apply("max", one, other)
            pair = values[at - 1 : at + 1]
            values[at - 1 : at + 1] = merge(one > other, *pair[::-1]), merge(one > other, *pair)
    if keys is items and kinds == {float}:
        values = [unknown(-each if descending else each) for each in ranks]
    return sequence_of(tuple(values))


@rule("%keyword-arguments")
def _keyword_arguments(context: Context, value: Value) -> Value:
    if isinstance(value, Seq):
        items = items_of(context, value)
        return items[0] if len(items) == 1 else context.call(collections.make_map, items)
    return (
        NotImplemented if type(value) in (GuardedUnion, SymbolicSequence, MaskedSequence) else value
    )


@rule("ffirst")
def _first_of_first(context: Context, items: Value) -> Value:
    first = NAMESPACES[CORE]["first"].value
    return context.call(first, (context.call(first, (items,)),))
