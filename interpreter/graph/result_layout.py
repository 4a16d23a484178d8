"""From the numbers that a sampler records back to the values that the program returned."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...stdlib.errors import Unsupported
from ...stdlib.matrix.arrays import frozen
from ...stdlib.values import (
    Cons,
    List,
    Map,
    Slice,
    Value,
    Vector,
    from_key,
    list_of,
    ratio,
    sequence_of,
)
from ..compiler.query_compiler import factory_of
from ..syntax.core_tree import Fn
from .nodes import FALSE, Axis, Constant, Node
from .rewrite import NodeArray
from .symbolic_values import (
    UNBOUNDED,
    Form,
    Function,
    GuardedUnion,
    MaskedMap,
    MaskedSequence,
    Quotient,
    Refusal,
    SymbolicDistribution,
    SymbolicSequence,
    Unknown,
    is_known,
    masked_map,
    parts_of,
)

Row = Sequence[Any]
Places = tuple[int, ...]
Builder = Callable[[Row, Places], Value]
_SEQUENCES = (Vector, List, Slice)


def leaves(value: Value, path: tuple[Value, ...] = ()) -> Iterator[tuple[tuple[Value, ...], Value]]:
    """The smallest parts that a value has in every run, with the keys that lead to each."""
    if isinstance(value, Map) and len(value):
        for key, item in value.flat().items():
            yield from leaves(item, (*path, from_key(key)))
    elif type(value) in _SEQUENCES and len(value):
        for at, item in enumerate(value):
            yield from leaves(item, (*path, at))
    else:
        yield path, value


def result_leaves(result: Value, predicts: Value) -> dict[tuple[Value, ...], Value]:
    """The leaves of a result, and those of the last value predicted under each label."""
    pairs = () if predicts is None else predicts
    known = type(pairs) in (tuple, *_SEQUENCES)
    if not (known and all(type(each) is Vector and is_known(each[0]) for each in pairs)):
        raise Unsupported("which predicts a run makes is random here; use enumerate or smc")
    roots: dict[tuple[Value, ...], Value] = {} if len(pairs) and result is None else {(): result}
    roots |= {(label,): value for label, value in pairs}
    return dict(leaf for path, root in roots.items() for leaf in leaves(root, path))


class ResultLayout:
    """What to record of each draw of a value that holds nodes.

    `outputs` are arrays, most of them scalars, that vary with no plate. `rebuild(row)` makes the
    value from one entry for each: a number, or an ndarray or nested list of the output's shape.
    Any numeric type will do. `rebuild` pickles if the value's known parts do.

    `paths` says which outputs are plain numbers or booleans in the value, by the keys and indices
    that lead to them. The output's own dimensions continue the path.
    """

    def __init__(self, value: Value) -> None:
        self._slots: dict[NodeArray, int] = {}
        self.paths: dict[tuple[Value, ...], int] = {}
        self.rebuild: Callable[[Row], Value] = partial(_start, self._builder(value, (), ()))
        self.outputs = list(self._slots)

    def _output(self, node: Node, axes: tuple[Axis, ...], everywhere: bool = False) -> Builder:
        if type(node) is Constant:
            return partial(_known, node.value)
        used = tuple(at for at, axis in enumerate(axes) if everywhere or axis in node.axes)
        array = NodeArray(node, tuple(axes[at] for at in used))
        return partial(_entry, node.kind, self._slots.setdefault(array, len(self._slots)), used)

    def _builder(
        self, value: Value, axes: tuple[Axis, ...], path: tuple[Value, ...] | None
    ) -> Builder:
        kind = type(value)
        if is_known(value):
            return partial(_known, value)
        if kind is Unknown:
            number = self._output(value.node, axes, everywhere=path is not None)
            if path is not None and NodeArray(value.node, axes) in self._slots:
                self.paths[path] = self._slots[NodeArray(value.node, axes)]
            if value.whole is FALSE:
                return number
            return partial(_assembled, _number, [number, self._output(value.whole, axes)])
        if kind is Quotient:
            ends = [self._output(each, axes) for each in (value.numerator, value.denominator)]
            return partial(_assembled, _ratio, ends)
        if kind is GuardedUnion:
            if is_known(value.options):
                return partial(_listed, self._output(value.place, axes), value.options)
            options = [self._builder(each, axes, None) for each in value.options]
            return partial(_chosen, self._output(value.place, axes), options)
        if kind is SymbolicSequence or kind is MaskedSequence:
            whole: SymbolicSequence = value if kind is SymbolicSequence else value.column
            if whole.axis.size > UNBOUNDED / 2:
                raise Refusal("an endless sequence cannot be a result")
            regular = kind is SymbolicSequence and whole.size.low == whole.axis.size
            inside = (*axes, whole.axis)
            item = self._builder(whole.item, inside, path if regular else None)
            kept = (
                self._output(value.kept, inside)
                if kind is MaskedSequence
                else partial(_known, True)
            )
            return partial(_sequence, whole.form, self._output(whole.size, axes), kept, item)
        return self._composite(value, axes, None if axes else path)

    def _composite(
        self, value: Value, axes: tuple[Axis, ...], path: tuple[Value, ...] | None
    ) -> Builder:
        taken = parts_of(value)
        if taken is None:
            raise Refusal("this value cannot be a result")
        parts = value.arguments if type(value) is SymbolicDistribution else taken[0]
        keys = [*map(from_key, value.flat())] if isinstance(value, Map) else range(len(parts))
        if type(value) is not Vector and not isinstance(value, Map):
            path = None
        builders = [
            self._builder(part, axes, None if path is None else (*path, key))
            for key, part in zip(keys, parts, strict=True)
        ]
        if type(value) is SymbolicDistribution:
            return partial(_assembled, partial(_called, value.constructor), builders)
        if type(value) is Function:
            return partial(_assembled, partial(_closure, value.node), builders)
        if type(value) is MaskedMap:
            return partial(_assembled, masked_map, builders)
        if type(value) is Cons:
            return partial(_assembled, partial(_called, Cons), builders)
        if type(value) is Vector:
            return partial(_assembled, Vector, builders)
        if type(value) is Map:
            return partial(_map, [*zip(value.flat(), builders, strict=True)])
        return partial(_assembled, partial(_like, taken[1]([None] * len(parts))), builders)


def _start(builder: Builder, row: Row) -> Value:
    return builder(row, ())


def _known(value: Value, row: Row, places: Places) -> Value:
    return value


def _entry(kind: type, slot: int, used: Places, row: Row, places: Places) -> Value:
    entry = row[slot]
    for at in used:
        entry = entry[places[at]]
    return kind(entry)


def _listed(place: Builder, options: Sequence[Value], row: Row, places: Places) -> Value:
    return options[min(max(place(row, places), 0), len(options) - 1)]


def _chosen(place: Builder, options: Sequence[Builder], row: Row, places: Places) -> Value:
    return _listed(place, options, row, places)(row, places)


def _assembled(
    assemble: Callable[[Any], Value], parts: Sequence[Builder], row: Row, places: Places
) -> Value:
    return assemble(tuple([part(row, places) for part in parts]))


def _map(entries: Sequence[tuple[Any, Builder]], row: Row, places: Places) -> Value:
    return Map({key: part(row, places) for key, part in entries})


def _sequence(
    form: Form, size: Builder, kept: Builder, item: Builder, row: Row, places: Places
) -> Value:
    each = ((*places, place) for place in range(size(row, places)))
    return collection(form, tuple([item(row, at) for at in each if kept(row, at)]))


def collection(form: Form, items: tuple[Value, ...]) -> Value:
    if form == "array":
        return frozen(np.array(items))
    return (
        Vector(items) if form == "vector" else (list_of if form == "list" else sequence_of)(items)
    )


def _number(parts: tuple[float, bool]) -> float:
    return int(parts[0]) if parts[1] else parts[0]


def _ratio(parts: tuple[int, int]) -> Value:
    return ratio(parts[0], parts[1] or 1)  # Rows that are never reached may be rebuilt too.


def _called(constructor: Callable[..., Value], parts: tuple[Value, ...]) -> Value:
    return constructor(*parts)


def _closure(node: Fn, captured: tuple[Value, ...]) -> Value:
    return factory_of(node)(*captured)


def _like(blank: Value, parts: tuple[Value, ...]) -> Value:
    taken = parts_of(blank)
    assert taken is not None
    return taken[1](parts)
