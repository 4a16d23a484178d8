"""Primitives that work on all of a sequence, and the walks of compiled loops."""

from __future__ import annotations

from ....stdlib.core import associative, collections, control, sequences
from ...compiler.optimiser.sequence_fusion import unshared
from ...runtime.loop_support import EAGER_LIMIT
from ..linkage import in_python, new_record, routine
from ..primitive_table import native
from ..words import (
    COUNT,
    EMPTY_LIST,
    ENDLESS,
    MAP,
    NIL,
    OBJECT,
    ORIGIN,
    RANGE,
    ROOT,
    SLICE,
    STEP,
    UNREAD,
    VECTOR,
    VIEW,
    ZERO,
    Word,
    at,
    below,
    is_int,
    items_of,
    kind_of,
    named,
    shift_of,
)
from .maps import as_set
from .sequences import count_of, dropped, first
from .vectors import (
    as_slice,
    blank_vector,
    flat,
    indexed_item,
    is_counted,
    is_finite,
    seen_as_vector,
    slice_of,
)

_CONCAT = named(sequences.concat)


@native(sequences.butlast)
@routine
def butlast(machine: int, x: Word) -> Word:
    items = flat(machine, x)
    return slice_of(machine, items, 0, at(items)[COUNT] - 1) if at(items)[COUNT] > 1 else NIL


@native(sequences.reverse)
@routine
def reverse(machine: int, x: Word) -> Word:
    items = items_of(flat(machine, x))
    backward = blank_vector(machine, len(items))
    for place in range(len(items)):
        items_of(backward)[place] = items[len(items) - 1 - place]
    return as_slice(machine, backward)


@native(sequences.concat, packed=True)
@routine
def concat(machine: int, arguments: Word) -> Word:
    total = 0
    for part in items_of(arguments):
        if not is_finite(part):
            return in_python(machine, "apply", _CONCAT, arguments)
        total += count_of(machine, part)
    whole, done = blank_vector(machine, total), 0
    for part in items_of(arguments):
        items = items_of(flat(machine, part))
        items_of(whole)[done : done + len(items)] = items
        done += len(items)
    return as_slice(machine, whole)


@native(sequences.concat_all)
def concat_all(machine: int, parts: Word) -> Word:
    if is_finite(parts):
        return concat(machine, flat(machine, parts))
    return in_python(machine, sequences.concat_all, parts)


@native(sequences.distinct)
@routine
def distinct(machine: int, x: Word) -> Word:
    if is_finite(x):
        return dropped(machine, as_set(machine, x), 0)
    return in_python(machine, sequences.distinct, x)


@native(sequences.partition)
def partition(machine: int, size: Word, x: Word) -> Word:
    return partition_by_step(machine, size, size, x)


@native(sequences.partition)
@routine
def partition_by_step(machine: int, size: Word, step: Word, x: Word) -> Word:
    if not (is_int(size) & is_int(step) & (min(size, step) > ZERO) & is_finite(x)):
        return in_python(machine, sequences.partition, size, step, x)
    items = flat(machine, x)
    parts = blank_vector(machine, max((at(items)[COUNT] - (size - ZERO)) // (step - ZERO) + 1, 0))
    for place in range(at(parts)[COUNT]):
        items_of(parts)[place] = slice_of(machine, items, place * (step - ZERO), size - ZERO)
    return as_slice(machine, parts)


@native(sequences.doall)
def doall(machine: int, x: Word) -> Word:
    return x if is_finite(x) else in_python(machine, sequences.doall, x)


@native(control.as_sequence)
def as_sequence(machine: int, x: Word) -> Word:
    if is_counted(kind_of(x)):
        return dropped(machine, x, 0)
    return EMPTY_LIST if x == NIL else in_python(machine, control.as_sequence, x)


@native(sequences.sequence_in)
def sequence_in(machine: int, box: Word) -> Word:
    if is_finite(box):
        return as_sequence(machine, first(machine, box))
    return in_python(machine, sequences.sequence_in, box)


@native(unshared, associative.transient)
def unchanged(machine: int, x: Word) -> Word:
    return x


@native(collections.keyword_arguments)
def keyword_arguments(machine: int, x: Word) -> Word:
    if (kind_of(x) == MAP) | (x == NIL) or (kind_of(x) == OBJECT and kind_of(at(x)[VIEW]) == MAP):
        return x
    return in_python(machine, collections.keyword_arguments, x)


def open_walk(machine: int, x: Word) -> Word:
    """A collection as a record that has a COUNT, and whose items `walked_item` gives."""
    return x if below(kind_of(x) - VECTOR, RANGE) else _open_other(machine, x)


@routine
def _open_other(machine: int, x: Word) -> Word:
    if is_finite(seen_as_vector(x)):
        return flat(machine, seen_as_vector(x))
    return new_record(machine, UNREAD, 1, ENDLESS, in_python(machine, "open_walk", x))


def walked_item(machine: int, x: Word, index: int) -> Word:
    """The item at an index below the COUNT, or END if a lazy sequence has ended."""
    if at(x)[0] & 255 <= SLICE and shift_of(at(x)[ROOT]) == 0:
        return items_of(x)[index]
    return _walked_other(machine, x, index)


@routine
def _walked_other(machine: int, x: Word, index: int) -> Word:
    if (index == EAGER_LIMIT) & (at(x)[COUNT] == ENDLESS):
        in_python(machine, "walk_endlessly")
    if kind_of(x) == RANGE:
        return at(x)[ORIGIN] + index * at(x)[STEP]
    if kind_of(x) == UNREAD:
        return in_python(machine, "walked_item", at(x)[2], index)
    return indexed_item(machine, x, index)
