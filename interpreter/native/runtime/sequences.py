"""Lists, slices and ranges. A lazy sequence is a Python object, and Python works on it."""

from __future__ import annotations

from ....stdlib.core import associative, collections, sequences
from ...compiler.optimiser import scalar_replacement
from ...runtime.loop_support import unlink
from ..linkage import in_python, new_record, routine
from ..primitive_table import native
from ..words import (
    ABSENT,
    CONS,
    COUNT,
    EMPTY_LIST,
    EMPTY_VECTOR,
    ENDLESS,
    FIRST,
    LIST,
    MAP,
    NIL,
    OBJECT,
    ORIGIN,
    RANGE,
    REST,
    ROOT,
    SLICE,
    START,
    STEP,
    TRUE,
    VECTOR,
    ZERO,
    Word,
    at,
    below,
    is_int,
    items_of,
    kind_of,
    shift_of,
)
from .vectors import (
    as_slice,
    blank_vector,
    flat,
    indexed_item,
    is_counted,
    is_indexed,
    is_sequential,
    seen_as_vector,
    slice_of,
)


@native(collections.vector, packed=True)
def vector(machine: int, arguments: Word) -> Word:
    return arguments


@native(collections.make_list, packed=True)
@routine
def make_list(machine: int, arguments: Word) -> Word:
    items, made = items_of(arguments), EMPTY_LIST
    for place in range(len(items) - 1, -1, -1):
        made = new_record(machine, LIST, 1, len(items) - place, items[place], made)
    return made


@native(collections.vec)
@routine
def vec(machine: int, x: Word) -> Word:
    if (kind_of(x) == OBJECT) | (kind_of(x) == VECTOR):
        return x if kind_of(x) == VECTOR else in_python(machine, collections.vec, x)
    items = x if kind_of(x) == SLICE else flat(machine, x)
    return new_record(machine, VECTOR, 2, at(items)[COUNT], at(items)[START], at(items)[ROOT])


@native(unlink)
@routine
def gathered(machine: int, pairs: Word) -> Word:
    return as_slice(machine, unlinked(machine, pairs))


@routine
def unlinked(machine: int, pairs: Word) -> Word:
    """The flat vector of the items that were gathered, last first, as (item, earlier) nodes."""
    count, pair = 0, pairs
    while pair != NIL:
        count, pair = count + 1, at(pair)[2]
    items, pair = blank_vector(machine, count), pairs
    for place in range(count - 1, -1, -1):
        items_of(items)[place], pair = at(pair)[1], at(pair)[2]
    return items


def _range(machine: int, count: int, step: int, origin: Word) -> Word:
    return new_record(machine, RANGE, 2, count, step, origin) if count > 0 else EMPTY_LIST


@native(collections.make_range)
def endless_range(machine: int) -> Word:
    return _range(machine, ENDLESS, 1, ZERO)


@native(collections.make_range)
def range_to(machine: int, end: Word) -> Word:
    return range_by(machine, ZERO, end, ZERO + 1)


@native(collections.make_range)
def range_from(machine: int, start: Word, end: Word) -> Word:
    return range_by(machine, start, end, ZERO + 1)


@native(collections.make_range)
@routine
def range_by(machine: int, start: Word, end: Word, step: Word) -> Word:
    if is_int(start) & is_int(end) & is_int(step) & (step != ZERO) & (abs(end - start) < ENDLESS):
        count = end - start if step == ZERO + 1 else -((start - end) // (step - ZERO))
        return _range(machine, count, step - ZERO, start)
    return in_python(machine, collections.make_range, start, end, step)


@native(sequences.repeat)
def repeat_endlessly(machine: int, item: Word) -> Word:
    return _range(machine, ENDLESS, 0, item)


@native(sequences.repeat)
@routine
def repeat(machine: int, count: Word, item: Word) -> Word:
    if is_int(count) & (count - ZERO < ENDLESS):
        return _range(machine, count - ZERO, 0, item)
    return in_python(machine, sequences.repeat, count, item)


def _has_count(x: Word) -> bool:
    return is_counted(kind_of(x)) and at(x)[COUNT] < ENDLESS


@native(collections.count)
def count_of(machine: int, x: Word) -> int:
    return at(x)[COUNT] if _has_count(x) else _count_of_other(machine, x)


@routine
def _count_of_other(machine: int, x: Word) -> int:
    if _has_count(seen_as_vector(x)):
        return at(seen_as_vector(x))[COUNT]
    return 0 if x == NIL else in_python(machine, "count", x)


@native(collections.is_empty)
def is_empty(machine: int, x: Word) -> bool:
    if is_counted(kind_of(x)):
        return at(x)[COUNT] == 0
    return x == NIL or in_python(machine, collections.is_empty, x) == TRUE


@native(sequences.not_empty)
def not_empty(machine: int, x: Word) -> Word:
    return NIL if is_empty(machine, x) else x


@native(collections.as_sequence)
@routine
def seq(machine: int, x: Word) -> Word:
    x = seen_as_vector(x)
    if not is_counted(kind_of(x)):
        return NIL if x == NIL else in_python(machine, collections.as_sequence, x)
    return NIL if at(x)[COUNT] == 0 else dropped(machine, x, 0)


@routine
def dropped(machine: int, x: Word, count: int) -> Word:
    """The sequence of a native collection's items after the first so many."""
    left = at(x)[COUNT] - count
    if left <= 0:
        return EMPTY_LIST
    if kind_of(x) >= MAP:
        x = flat(machine, x)
    while (count > 0) & (kind_of(x) >= LIST):
        x, count = at(x)[REST], count - 1
    if (count == 0) & (kind_of(x) != VECTOR):
        return x
    if kind_of(x) == RANGE:
        origin = at(x)[ORIGIN] + count * at(x)[STEP]
        return _range(machine, ENDLESS if at(x)[COUNT] == ENDLESS else left, at(x)[STEP], origin)
    return slice_of(machine, x, count, left)


@routine
def _item(machine: int, x: Word, index: int) -> Word:
    """An item of a native collection, at an index that is in range."""
    if kind_of(x) >= MAP:
        return items_of(flat(machine, x))[index]
    while kind_of(x) >= LIST:
        if index == 0:
            return at(x)[FIRST]
        x, index = at(x)[REST], index - 1
    if kind_of(x) == RANGE:
        return at(x)[ORIGIN] + index * at(x)[STEP]
    return indexed_item(machine, x, index)


def _is_in_leaf(x: Word, index: int) -> bool:
    return is_indexed(kind_of(x)) and below(index, at(x)[COUNT]) & (shift_of(at(x)[ROOT]) == 0)


@native(collections.nth)
def nth_or(machine: int, x: Word, index: Word, default: Word) -> Word:
    if _is_in_leaf(x, index - ZERO):
        return items_of(x)[index - ZERO]
    return _nth_of_other(machine, x, index, default)


@native(collections.nth)
def nth(machine: int, x: Word, index: Word) -> Word:
    return nth_or(machine, x, index, ABSENT)


@routine
def _nth_of_other(machine: int, x: Word, index: Word, default: Word) -> Word:
    items = seen_as_vector(x)
    if is_sequential(kind_of(items)) and below(index - ZERO, at(items)[COUNT]):
        return _item(machine, items, index - ZERO)
    has_default = is_int(index) & (default != ABSENT) & (index - ZERO < ENDLESS)
    if has_default & (is_sequential(kind_of(items)) | (x == NIL)):
        return default
    return in_python(machine, collections.nth, x, index, default)


@native(scalar_replacement.leading)
def leading(machine: int, x: Word, size: Word) -> Word:
    return x if _is_in_leaf(x, size - ZERO - 1) else _padded(machine, x, size - ZERO)


@routine
def _padded(machine: int, x: Word, size: int) -> Word:
    items = blank_vector(machine, size)
    for place in range(size):
        items_of(items)[place] = nth_or(machine, x, place + ZERO, NIL)
    return items


@native(scalar_replacement.item_of)
def leading_item(machine: int, items: Word, index: Word) -> Word:
    return nth(machine, items, index)


@native(collections.first)
def first(machine: int, x: Word) -> Word:
    return items_of(x)[0] if _is_in_leaf(x, 0) else _first_of_other(machine, x)


@routine
def _first_of_other(machine: int, x: Word) -> Word:
    if is_counted(kind_of(x)):
        return _item(machine, x, 0) if at(x)[COUNT] > 0 else NIL
    if seen_as_vector(x) != x:
        return first(machine, seen_as_vector(x))
    return NIL if x == NIL else in_python(machine, collections.first, x)


@native(sequences.second)
def second(machine: int, x: Word) -> Word:
    return items_of(x)[1] if _is_in_leaf(x, 1) else _first_of_other(machine, rest(machine, x))


@native(associative.key)
def entry_key(machine: int, x: Word) -> Word:
    return nth(machine, x, ZERO)


@native(associative.val)
def entry_value(machine: int, x: Word) -> Word:
    return nth(machine, x, ZERO + 1)


@native(collections.rest)
@routine
def rest(machine: int, x: Word) -> Word:
    kind = kind_of(x)
    if is_indexed(kind):
        return slice_of(machine, x, 1, at(x)[COUNT] - 1)
    if (kind == LIST) | (kind == CONS):
        return at(x)[REST]
    if is_counted(kind_of(seen_as_vector(x))):
        return dropped(machine, seen_as_vector(x), 1)
    return EMPTY_LIST if x == NIL else in_python(machine, collections.rest, x)


@native(collections.next_items)
def next_items(machine: int, x: Word) -> Word:
    return seq(machine, rest(machine, x))


@native(collections.nth_next)
@routine
def nth_next(machine: int, x: Word, count: Word) -> Word:
    if is_int(count) & is_counted(kind_of(x)):
        return seq(machine, dropped(machine, x, max(count - ZERO, 0)))
    return NIL if is_int(count) & (x == NIL) else in_python(machine, collections.nth_next, x, count)


@native(sequences.drop)
@routine
def drop(machine: int, count: Word, x: Word) -> Word:
    if is_int(count) & is_counted(kind_of(x)) & (count - ZERO < ENDLESS):
        return dropped(machine, x, max(count - ZERO, 0))
    return in_python(machine, sequences.drop, count, x)


@native(sequences.take)
@routine
def take(machine: int, count: Word, x: Word) -> Word:
    if not (is_int(count) & is_counted(kind_of(x)) & (count - ZERO < ENDLESS)):
        return in_python(machine, sequences.take, count, x)
    wanted = min(count - ZERO, at(x)[COUNT])
    if kind_of(x) == RANGE:
        return _range(machine, wanted, at(x)[STEP], at(x)[ORIGIN])
    if is_indexed(kind_of(x)) | (wanted <= 0):
        return slice_of(machine, x, 0, wanted)
    taken = blank_vector(machine, wanted)
    for place in range(wanted):
        items_of(taken)[place], x = first(machine, x), rest(machine, x)
    return as_slice(machine, taken)


@native(collections.cons)
@routine
def cons(machine: int, item: Word, x: Word) -> Word:
    if x == NIL:
        return new_record(machine, LIST, 1, 1, item, EMPTY_LIST)
    if not _has_count(x):
        return in_python(machine, collections.cons, item, x)
    others = x if below(kind_of(x) - SLICE, CONS - VECTOR) else dropped(machine, x, 0)
    return new_record(machine, CONS, 1, at(x)[COUNT] + 1, item, others)


@native(collections.last)
@routine
def last(machine: int, x: Word) -> Word:
    if _has_count(x):
        return _item(machine, x, at(x)[COUNT] - 1) if at(x)[COUNT] > 0 else NIL
    return in_python(machine, collections.last, x)


@native(collections.peek)
def peek(machine: int, x: Word) -> Word:
    if kind_of(x) == OBJECT:
        return in_python(machine, collections.peek, x)
    return last(machine, x) if kind_of(x) == VECTOR else first(machine, x)


def _part(machine: int, x: Word, start: int, end: int) -> Word:
    if start == end:
        return EMPTY_VECTOR
    return new_record(machine, VECTOR, 2, end - start, at(x)[START] + start, at(x)[ROOT])


@native(associative.pop)
@routine
def pop(machine: int, x: Word) -> Word:
    if not is_sequential(kind_of(x)) or at(x)[COUNT] == 0:
        return in_python(machine, associative.pop, x)
    return _part(machine, x, 0, at(x)[COUNT] - 1) if kind_of(x) == VECTOR else rest(machine, x)


@native(associative.subvec)
@routine
def subvec(machine: int, x: Word, start: Word, end: Word) -> Word:
    if kind_of(x) == VECTOR:
        stop = at(x)[COUNT] if end == ABSENT else end - ZERO
        if below(stop, at(x)[COUNT] + 1) and below(start - ZERO, stop + 1):
            return _part(machine, x, start - ZERO, stop)
    return in_python(machine, associative.subvec, x, start, end)


@native(associative.subvec)
def subvec_from(machine: int, x: Word, start: Word) -> Word:
    return subvec(machine, x, start, ABSENT)
