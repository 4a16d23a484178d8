"""Primitives that pick from, regroup or rebuild a collection, as programs on trees do."""

from __future__ import annotations

from ....stdlib.core import associative, predicates, sequences
from ....stdlib.java import objects
from ..linkage import in_python, routine
from ..primitive_table import native
from ..words import (
    ABSENT,
    COUNT,
    EMPTY_LIST,
    EMPTY_VECTOR,
    MAP,
    NIL,
    OBJECT,
    TRUE,
    VECTOR,
    ZERO,
    Word,
    at,
    below,
    is_int,
    items_of,
    kind_of,
    named,
)
from .equality import equal
from .maps import as_set, empty_table, get_or, table_with
from .predicates import is_string
from .sequences import count_of, drop, dropped, first, next_items, rest, second, seq, take
from .vectors import (
    as_slice,
    blank_vector,
    flat,
    is_counted,
    is_finite,
    is_sequential,
    new_vector,
    slice_of,
)
from .whole_sequences import reverse

_INTERLEAVE, _DISTINCT = named(sequences.interleave), named(predicates.are_distinct)
_DEEPEST = 200
native(sequences.first_of_next)(second)


def _is_size(x: Word) -> bool:
    return is_int(x) & (x > ZERO)


@routine
def _write_leaves(machine: int, x: Word, leaves: Word, done: int, depth: int) -> int:
    """Add to so many leaves those of x, and count them all, or give -1 if Python must. With nil
    for the vector of `leaves`, it only counts."""
    if (kind_of(x) == OBJECT and not is_string(x)) | (depth > _DEEPEST):
        return -1
    if not is_sequential(kind_of(x)):
        if leaves != NIL:
            items_of(leaves)[done] = x
        return done + 1
    if not is_finite(x):
        return -1
    for item in items_of(flat(machine, x)):
        done = _write_leaves(machine, item, leaves, done, depth + 1)
        if done < 0:
            break
    return done


@native(sequences.flatten)
@routine
def flatten(machine: int, x: Word) -> Word:
    count = _write_leaves(machine, x, NIL, 0, 0)
    if count < 0:
        return in_python(machine, sequences.flatten, x)
    if not is_sequential(kind_of(x)):
        return EMPTY_LIST
    leaves = blank_vector(machine, count)
    _write_leaves(machine, x, leaves, 0, 0)
    return as_slice(machine, leaves)


@native(sequences.first_of_first)
def first_of_first(machine: int, x: Word) -> Word:
    return first(machine, first(machine, x))


@native(sequences.next_of_first)
def next_of_first(machine: int, x: Word) -> Word:
    return next_items(machine, first(machine, x))


@native(sequences.next_of_next)
def next_of_next(machine: int, x: Word) -> Word:
    return next_items(machine, rest(machine, x))


@native(sequences.nth_rest)
def nth_rest(machine: int, x: Word, count: Word) -> Word:
    if is_int(count):
        return drop(machine, count, x) if count > ZERO else x
    return in_python(machine, sequences.nth_rest, x, count)


@native(sequences.split_at)
def split_at(machine: int, count: Word, x: Word) -> Word:
    return new_vector(machine, take(machine, count, x), drop(machine, count, x))


@native(sequences.take_last)
@routine
def take_last(machine: int, count: Word, x: Word) -> Word:
    if is_int(count) & is_finite(x) & (x != NIL):
        return seq(machine, dropped(machine, x, max(at(x)[COUNT] - (count - ZERO), 0)))
    return in_python(machine, sequences.take_last, count, x)


@native(sequences.drop_last)
@routine
def drop_last(machine: int, count: Word, x: Word) -> Word:
    if is_int(count) & is_finite(x):
        return slice_of(machine, flat(machine, x), 0, count_of(machine, x) - max(count - ZERO, 0))
    return in_python(machine, sequences.drop_last, count, x)


@native(sequences.drop_last)
def drop_last_one(machine: int, x: Word) -> Word:
    return drop_last(machine, ZERO + 1, x)


@native(sequences.reverse_sequence)
def reverse_sequence(machine: int, x: Word) -> Word:
    if kind_of(x) == VECTOR:
        return seq(machine, reverse(machine, x))
    return in_python(machine, sequences.reverse_sequence, x)


@native(sequences.take_nth)
@routine
def take_nth(machine: int, step: Word, x: Word) -> Word:
    if not (_is_size(step) & is_finite(x)):
        return in_python(machine, sequences.take_nth, step, x)
    items = items_of(flat(machine, x))
    taken = blank_vector(machine, -(-len(items) // (step - ZERO)))
    for place in range(at(taken)[COUNT]):
        items_of(taken)[place] = items[place * (step - ZERO)]
    return as_slice(machine, taken)


@native(sequences.partition_all)
@routine
def partition_all(machine: int, size: Word, x: Word) -> Word:
    if not (_is_size(size) & is_finite(x)):
        return in_python(machine, sequences.partition_all, size, x)
    items, width = flat(machine, x), size - ZERO
    parts = blank_vector(machine, -(-at(items)[COUNT] // width))
    for place in range(at(parts)[COUNT]):
        left = at(items)[COUNT] - place * width
        items_of(parts)[place] = slice_of(machine, items, place * width, min(width, left))
    return as_slice(machine, parts)


@native(sequences.partition_by_keys)
@routine
def partition_by_keys(machine: int, keys: Word, x: Word) -> Word:
    if not (is_finite(keys) & is_finite(x)):
        return in_python(machine, sequences.partition_by_keys, keys, x)
    labels, items = items_of(flat(machine, keys)), flat(machine, x)
    count = min(len(labels), at(items)[COUNT])
    parts, done, start = blank_vector(machine, count), 0, 0
    for place in range(count):
        items_of(parts)[place] = NIL
        if place + 1 == count or not _is_same_key(machine, labels[place], labels[place + 1]):
            items_of(parts)[done] = slice_of(machine, items, start, place + 1 - start)
            done, start = done + 1, place + 1
    return slice_of(machine, parts, 0, done)


def _is_same_key(machine: int, one: Word, other: Word) -> bool:
    return one == other or equal(machine, one, other)


@native(sequences.dedupe)
@routine
def dedupe(machine: int, x: Word) -> Word:
    if not is_finite(x):
        return in_python(machine, sequences.dedupe, x)
    items = items_of(flat(machine, x))
    kept, done = blank_vector(machine, len(items)), 0
    for place in range(len(items)):
        items_of(kept)[place] = items_of(kept)[done] = items[place]
        done += int(place == 0 or not equal(machine, items[place - 1], items[place]))
    return slice_of(machine, kept, 0, done)


@native(sequences.interleave, packed=True)
@routine
def interleave(machine: int, arguments: Word) -> Word:
    columns, rows = items_of(arguments), -1
    for column in columns:
        if not is_finite(column):
            return in_python(machine, "apply", _INTERLEAVE, arguments)
        rows = count_of(machine, column) if rows < 0 else min(rows, count_of(machine, column))
    woven = blank_vector(machine, rows * len(columns))
    for place in range(len(columns)):
        items = items_of(flat(machine, columns[place]))
        for row in range(rows):
            items_of(woven)[row * len(columns) + place] = items[row]
    return as_slice(machine, woven)


@native(sequences.interpose)
@routine
def interpose(machine: int, separator: Word, x: Word) -> Word:
    if not is_finite(x):
        return in_python(machine, sequences.interpose, separator, x)
    items = items_of(flat(machine, x))
    woven = blank_vector(machine, 2 * len(items))
    for place in range(len(items)):
        items_of(woven)[2 * place], items_of(woven)[2 * place + 1] = items[place], separator
    return slice_of(machine, woven, 0, 2 * len(items) - 1)


@native(associative.replace)
@routine
def replace(machine: int, replacements: Word, x: Word) -> Word:
    if not is_finite(x):
        return in_python(machine, associative.replace, replacements, x)
    items = items_of(flat(machine, x))
    made = blank_vector(machine, len(items))
    for place in range(len(items)):
        items_of(made)[place] = get_or(machine, replacements, items[place], items[place])
    return made if kind_of(x) == VECTOR else as_slice(machine, made)


@native(associative.empty)
@routine
def empty(machine: int, x: Word) -> Word:
    if below(kind_of(x) - MAP, 2):
        return empty_table(machine, kind_of(x))
    if is_counted(kind_of(x)):
        return EMPTY_VECTOR if kind_of(x) == VECTOR else EMPTY_LIST
    return in_python(machine, associative.empty, x)


@native(associative.find)
def find(machine: int, x: Word, key: Word) -> Word:
    value = get_or(machine, x, key, ABSENT)
    return NIL if value == ABSENT else new_vector(machine, key, value)


@native(associative.select_keys)
@routine
def select_keys(machine: int, x: Word, keys: Word) -> Word:
    if not ((kind_of(x) == MAP) & is_finite(keys)):
        return in_python(machine, associative.select_keys, x, keys)
    table = empty_table(machine, MAP)
    for key in items_of(flat(machine, keys)):
        value = get_or(machine, x, key, ABSENT)
        table = table if value == ABSENT else table_with(machine, table, key, value)
    return table


@native(predicates.are_distinct, packed=True)
@routine
def are_distinct(machine: int, arguments: Word) -> bool:
    if at(arguments)[COUNT] == 0:
        return in_python(machine, "apply", _DISTINCT, arguments) == TRUE
    return at(as_set(machine, arguments))[COUNT] == at(arguments)[COUNT]


@native(objects.index_of)
@routine
def index_of(machine: int, x: Word, sought: Word) -> Word:
    if not is_finite(x):
        return in_python(machine, objects.index_of, x, sought)
    items = items_of(flat(machine, x))
    for place in range(len(items)):
        if equal(machine, items[place], sought):
            return ZERO + place
    return ZERO - 1
