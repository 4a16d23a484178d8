"""Converting collections to and from symbolic sequences (columns), and listing a value's cases."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, chain, groupby, islice, product
from math import prod

import numpy as np

from ...stdlib.values import List, Sequential, Slice, Value, Vector, is_lazy, realize
from ...stdlib.values.sequences import SEQUENCE_LIMIT
from ..graph.evaluation import computer, grid, in_order, leading_run, values_of
from ..graph.nodes import (
    TRUE,
    ZERO,
    Axis,
    Constant,
    Data,
    Node,
    Sum,
    apply,
    constant,
    index,
    operands_of,
    read,
    select,
)
from ..graph.result_layout import ResultLayout, collection
from ..graph.rewrite import (
    NodeArray,
    counters,
    least,
    looked_up,
    not_negative,
    pick,
    replacement,
    substitution,
    walk,
)
from ..graph.symbolic_values import (
    Form,
    GuardedUnion,
    MaskedSequence,
    Quotient,
    Refusal,
    Staged,
    SymbolicSequence,
    Unknown,
    column,
    is_known,
    mapped,
    nodes_of,
    noted,
    parts_of,
    unknown,
)
from .branch_merging import MOST_SHAPES, choose, merge
from .context import LARGEST_SEARCH, Context, Segment

LONGEST_LAZY = 200_000
MOST_LISTED = 4096


def form_of(value: Value) -> Form:
    if type(value) is SymbolicSequence:
        return value.form
    if type(value) is np.ndarray:
        return "array"
    return "vector" if type(value) is Vector else "list" if type(value) is List else "seq"


def longest_lazy(context: Context) -> int:
    return min(LONGEST_LAZY * context.patience, SEQUENCE_LIMIT)


def items_of(context: Context, value: Value) -> tuple[Value, ...]:
    """The items of a collection that is not itself staged."""
    if not is_lazy(value):
        return context.run(realize, value)  # type: ignore[no-any-return]
    limit = longest_lazy(context)
    items: tuple[Value, ...] = context.kept(
        "items", value, lambda: context.run(lambda: tuple(islice(value, limit + 1)))
    )
    if len(items) > limit:
        raise Refusal("this sequence seems to be endless")
    return items


def as_column(context: Context, value: Value) -> SymbolicSequence | None:
    """Any collection as a column, unless it is long and masked, or its shape is random."""
    value = context.narrowed(value)
    if type(value) is SymbolicSequence:
        return value
    if type(value) is MaskedSequence and value.column.axis.size <= MOST_SHAPES:
        return _compact_masked(context, value)
    if type(value) is GuardedUnion and is_known(value.options):
        rows = context.kept("rows", value.options, lambda: _rows(value.options))
        return None if rows is None else rows.at(value.place)
    if isinstance(value, Staged):
        return None
    return context.kept("column", value, lambda: _column(context, value))


def _compact_masked(context: Context, sieve: MaskedSequence) -> SymbolicSequence:
    """The kept items of a masked sequence: item k is the first up to which k + 1 are kept."""
    items = sieve.column
    context.spend(items.axis.size)
    kept = (apply("int", each) for each in NodeArray(sieve.kept, (items.axis,)).items())
    counts = [*accumulate(kept)]

    def item(at: Node) -> Value:
        return items.at(reduce(Node.__add__, (apply("int", each <= at) for each in counts)))

    return column(counts[-1], item, items.form)


def _column(context: Context, value: Value) -> SymbolicSequence:
    if type(value) is Slice and type(value.items) is range:
        steps = value.items[value.index :]
        return column(len(steps), lambda at: unknown(at * steps.step + steps.start))
    if type(value) is np.ndarray and value.size and value.dtype.kind in "fib":
        return _nested(Data(value), (), "array")  # type: ignore[no-any-return]
    items = noted(items_of(context, value), value)
    context.allow(len(items) / 20)
    return column(len(items), lambda at: choose(at, items or (None,)), form_of(value))


def _nested(data: Data, places: tuple[Node, ...], form: Form) -> Value:
    if len(places) == len(data.shape):
        return unknown(read(data, *places))
    return column(data.shape[len(places)], lambda at: _nested(data, (*places, at), form), form)


def _rows(options: tuple[Value, ...]) -> SymbolicSequence | None:
    """Known sequences, which may differ in length, as a column of columns."""
    forms = set(map(form_of, options))
    if not all(isinstance(each, Sequential | np.ndarray) for each in options):
        return None
    form: Form = forms.pop() if len(forms) == 1 else "rest"
    rows = [
        tuple(islice(each, LONGEST_LAZY)) if is_lazy(each) else realize(each) for each in options
    ]
    sizes, flat = np.array([*map(len, rows)]), noted(tuple(chain.from_iterable(rows)))
    if sizes.max() == LONGEST_LAZY:
        raise Refusal("this sequence seems to be endless")
    if sizes.min() == sizes.max() and set(map(type, flat)) == {float}:
        return _nested(Data(np.array(flat).reshape(len(rows), -1)), (), form)  # type: ignore[no-any-return]
    items = column(len(flat), lambda at: choose(at, flat or (None,)))

    def row(place: Node) -> SymbolicSequence:
        even = sizes.min() == sizes.max()
        start = place * int(sizes[0]) if even else looked_up(place, sizes.cumsum() - sizes)
        return column(looked_up(place, sizes), lambda at: items.at(start + at), form)

    return column(len(rows), row)


def is_fixed(value: Value) -> bool:
    """Whether a value depends on the data alone."""
    return all(node.fixed for node in nodes_of(value))


def expanded(context: Context, value: SymbolicSequence | MaskedSequence) -> Value:
    """A column as a plain collection, or as one of several if its length is random."""
    if isinstance(value, MaskedSequence):
        if value.column.axis.size > MOST_SHAPES:
            raise Refusal("which items this sequence has is random")
        value = _compact_masked(context, value)
    if type(value.size) is not Constant:
        sizes = listed(Unknown(value.size))
        if sizes is None or len(sizes.options) > MOST_SHAPES:
            raise Refusal("the length of this sequence is random")
        options = (expanded(context, column(size, value.at, value.form)) for size in sizes.options)
        return GuardedUnion(sizes.place, tuple(options))
    if value.size.value > LARGEST_SEARCH:
        raise Refusal("this sequence is too long to write out")
    if is_fixed(value):
        layout = ResultLayout(value)
        if all(each.element.axes <= set(each.axes) for each in layout.outputs):
            return layout.rebuild([values_of(each).tolist() for each in layout.outputs])
    context.spend(value.size.value / 2)
    items = tuple(map(value.at, range(value.size.value)))
    return collection("vector" if value.form == "array" else value.form, items)


def written_out(context: Context, value: Value) -> Value:
    """A value with no columns in it."""
    if type(value) is SymbolicSequence or type(value) is MaskedSequence:
        value = expanded(context, value)
    if is_known(value):
        return value
    if type(value) is GuardedUnion:
        return GuardedUnion(value.place, written_out(context, value.options))
    taken = parts_of(value)
    return value if taken is None else taken[1]([written_out(context, each) for each in taken[0]])


def listed(value: Value) -> GuardedUnion | None:
    """A value as one of some known ones, if it depends only on the data or on small integers."""
    if type(value) is GuardedUnion and is_known(value.options):
        return value
    if type(value) not in (Unknown, Quotient, GuardedUnion) and parts_of(value) is None:
        return None
    nodes = [*dict.fromkeys(nodes_of(value))]
    if not nodes or _has_columns(value):
        return None
    if all(node.fixed for node in nodes):
        return _by_row(value, nodes)
    drivers = [node for node in walk(nodes, _is_in_floats(nodes)) if node.kind is not float]
    spans = [range(2) if node.kind is bool else _span(node) for node in drivers]
    if not drivers or not 0 < prod(map(len, spans)) <= MOST_LISTED:
        return None
    place: Node = ZERO
    options = []
    for node, span in zip(drivers, spans, strict=True):
        place = place * len(span) + (apply("int", node) - span.start)
    for values in product(*spans):
        known = {
            node: constant(node.kind(each)) for node, each in zip(drivers, values, strict=True)
        }
        options.append(option := mapped(value, replacement(known)))
        if not is_known(option):
            return None
    return GuardedUnion(place, tuple(options))


def _has_columns(value: Value) -> bool:
    if is_known(value):
        return False
    taken = (value.options,) if type(value) is GuardedUnion else parts_of(value)
    return type(value) in (SymbolicSequence, MaskedSequence) or bool(
        taken and any(map(_has_columns, taken[0]))
    )


def _span(node: Node) -> range:
    return (
        range(int(node.low), int(node.high) + 1) if node.high - node.low < MOST_LISTED else range(0)
    )


def _is_in_floats(roots: list[Node]) -> Value:
    """A filter for `walk` that stops at the first ints and bools on the way down."""
    floats = walk(roots, lambda node: node.kind is float and type(node) is not Sum)
    reached = {*roots, *(each for node in floats for each in node.operands)}
    return lambda node: node in reached and type(node) is not Constant


def _by_row(value: Value, nodes: list[Node]) -> GuardedUnion | None:
    axes = in_order(frozenset[Axis]().union(*(node.axes for node in nodes)))
    shape = tuple(axis.size for axis in axes)
    if prod(shape) > LARGEST_SEARCH:
        return None
    compute = computer(grid(axes), {})
    codes = np.zeros(shape, int)
    for node in nodes:
        distinct, places = np.unique(np.broadcast_to(compute(node), shape), return_inverse=True)
        codes = np.unique(codes * len(distinct) + places.reshape(shape), return_inverse=True)[1]
    firsts = np.unique(codes, return_index=True)[1]
    layout = ResultLayout(value)
    columns = (np.broadcast_to(compute(each.element), shape).ravel() for each in layout.outputs)
    rows = zip(*(each[firsts].tolist() for each in columns), strict=True)
    place = read(Data(codes.reshape(shape)), *map(index, axes))
    return GuardedUnion(place, tuple(map(layout.rebuild, rows)))


def joined(columns: Sequence[SymbolicSequence], form: Form) -> SymbolicSequence:
    """Some columns, one after another."""
    first, *others = columns
    if not others:
        return column(first.size, first.at, form)
    rest = joined(others, form)

    def item(at: Node) -> Value:
        return merge(at < first.size, first.at(at), rest.at(at - first.size))

    return column(first.size + rest.size, item, form)


def flattened(segments: Sequence[Segment]) -> Segment:
    """Some segments as one that has a single axis."""
    runs: list[Segment] = []
    for single, members in groupby(segments, lambda each: not each.axes):
        group = [*members]
        if single:
            axis = Axis(len(group))
            item = choose(index(axis), tuple(each.item for each in group))
            runs.append(Segment(item, pick(index(axis), [each.present for each in group]), (axis,)))
        else:
            runs += group
    sizes = [prod(axis.size for axis in each.axes) for each in runs]
    axis, start = Axis(sum(sizes)), 0
    item = None
    present: Node = TRUE
    for run, size in zip(runs, sizes, strict=True):
        substitute = substitution(counters(run.axes, index(axis) - start))
        begun = index(axis) >= start
        item = merge(begun, mapped(run.item, substitute), item)
        present = (
            select(begun, substitute(run.present), present) if start else substitute(run.present)
        )
        start += size
    return Segment(item, present, (axis,))


def sequence_from(segments: Sequence[Segment], form: Form = "seq") -> Value:
    """The sequence of the items that are present."""
    if all(each.present is TRUE and not each.axes for each in segments):
        return collection(form, tuple(each.item for each in segments))
    item, present, (axis,) = flattened(segments)
    whole = SymbolicSequence(axis, item, constant(axis.size), form)
    if present is TRUE:
        return whole
    if present.fixed and present.axes <= {axis} and axis.size <= LARGEST_SEARCH:
        (kept,) = np.broadcast_to(computer(grid([axis]), {})(present), axis.size).nonzero()
        if not len(kept):
            return collection(form, ())
        return column(len(kept), lambda at: whole.at(looked_up(at, kept)), form)
    sides = operands_of("lt", present)
    if sides and sides[0] is index(axis) and axis not in sides[1].axes:
        return column(least(not_negative(sides[1]), whole.size), whole.at, form)
    if (run := leading_run(present, axis)) and run[1]:
        return column(run[0], whole.at, form)
    return MaskedSequence(whole, present)
