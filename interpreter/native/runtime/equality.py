"""Equality and hashing, and the hash trie that maps and `mem` tables share."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....stdlib import values
from ..linkage import allocate, in_python, new_record, rare_routine, routine
from ..words import (
    ARENA,
    BY_IDENTITY,
    BY_ITEMS,
    CLOSURE,
    COUNT,
    DESCRIPTOR,
    END,
    ENDLESS,
    ENTRY,
    EQUALITY,
    FLEETING,
    HASH,
    IDENTITY,
    INDEX,
    KEY,
    KEYS,
    LIMIT,
    MAP,
    NESTING,
    NIL,
    NODE,
    OBJECT,
    RATIO,
    REALS,
    TRUE,
    TWIN,
    USED,
    VALUES,
    ZERO,
    Word,
    at,
    below,
    choose,
    fields_of,
    inline,
    is_float,
    is_record,
    items_of,
    kind_of,
    size_of,
    unbox_float,
)
from .vectors import column, flat, is_counted, is_sequential, tree_item

_ODD = 0x9E3779B97F4A7C15 - (1 << 64)
_DEEPEST = 1000
_BITS = 3
_WIDTH = 1 << _BITS
_NO_CHILDREN: Any = np.zeros(_WIDTH, np.int64)
ENTRY_HASH, ENTRY_KEY, ENTRY_VALUE, ENTRY_NEXT = range(1, 5)


@inline
def mixed(number: int) -> int:
    product = number * _ODD
    return product ^ product >> 32


def descend(machine: int) -> None:
    """Count a call that uses the machine's own stack, which is small."""
    at(machine)[NESTING] += 1
    if at(machine)[NESTING] > _DEEPEST:
        in_python(machine, "too_deep")


def equal(machine: int, a: Word, b: Word) -> bool:
    if is_record(a) & is_record(b) & (a != b):
        return _equal_records(machine, a, b)
    return bool(choose(is_float(a) & is_float(b), unbox_float(a) == unbox_float(b), a == b))


@routine
def _equal_records(machine: int, a: Word, b: Word) -> bool:
    kind, other = kind_of(a), kind_of(b)
    if (kind >= OBJECT) | (other >= OBJECT):
        return _equal_objects(machine, a, b)
    if is_counted(kind) & is_counted(other):
        if at(a)[COUNT] != at(b)[COUNT]:
            return False
        if is_sequential(kind) & is_sequential(other):
            return _equal_items(machine, flat(machine, a), flat(machine, b))
        return kind == other and _equal_tables(machine, a, b)
    if (kind == CLOSURE) & (other == CLOSURE):
        return (at(a)[TWIN] == at(b)[TWIN]) & (at(a)[TWIN] != 0)
    if (kind != other) | ((kind != KEY) & (kind != RATIO)):
        return False
    if (size_of(a) != size_of(b)) | (at(a)[1] != at(b)[1]) | (at(a)[2] != at(b)[2]):
        return False
    for place in range(3, size_of(a)):
        if not equal(machine, at(a)[place], at(b)[place]):
            return False
    return True


@routine
def _equal_items(machine: int, a: Word, b: Word) -> bool:
    descend(machine)
    place = 0
    while place < at(a)[COUNT] and equal(machine, items_of(a)[place], items_of(b)[place]):
        place += 1
    at(machine)[NESTING] -= 1
    return place == at(a)[COUNT]


@routine
def _equal_tables(machine: int, a: Word, b: Word) -> bool:
    descend(machine)
    same = True
    for key in items_of(column(machine, a, KEYS)):
        same = place_in(machine, b, key) >= 0
        if same & (kind_of(a) == MAP):
            mine = tree_item(machine, at(a)[VALUES], place_in(machine, a, key))
            same = equal(
                machine, mine, tree_item(machine, at(b)[VALUES], place_in(machine, b, key))
            )
        if not same:
            break
    at(machine)[NESTING] -= 1
    return same


@routine
def _equal_objects(machine: int, a: Word, b: Word) -> bool:
    if kind_of(a) == OBJECT and at(a)[EQUALITY] == BY_IDENTITY:
        return kind_of(b) == OBJECT and at(a)[IDENTITY] == at(b)[IDENTITY]
    if kind_of(b) == OBJECT and at(b)[EQUALITY] == BY_IDENTITY:
        return False
    return in_python(machine, values.equal, a, b) == TRUE


def hash_of(machine: int, x: Word) -> int:
    """A hash that agrees with `equal`, and does not change when a record is moved."""
    if is_record(x):
        return _hash_of_record(machine, x)
    return mixed(choose(x == REALS - (1 << 63), REALS, x))


@routine
def _hash_of_record(machine: int, x: Word) -> int:
    kind = kind_of(x)
    if kind == OBJECT and at(x)[EQUALITY] != BY_ITEMS:
        return at(x)[HASH]
    if not is_counted(kind) or at(x)[COUNT] >= ENDLESS:
        return _hash_of_other(machine, x)
    descend(machine)
    total = 0
    for item in items_of(flat(machine, x)):
        total = (total if kind >= MAP else mixed(total + 1)) + hash_of(machine, item)
    at(machine)[NESTING] -= 1
    return mixed(total)


@rare_routine
def _hash_of_other(machine: int, x: Word) -> int:
    kind = kind_of(x)
    if (kind == OBJECT) | is_counted(kind):
        return hash_of(machine, in_python(machine, _plain_collection, x))
    if kind == RATIO:
        return mixed(mixed(at(x)[1]) + at(x)[2])
    if kind == CLOSURE:
        # A function that a run makes is not equal to the one that another run makes.
        at(machine)[FLEETING] |= int(below(x - at(machine)[ARENA], _capacity(machine)))
        return mixed(at(x)[DESCRIPTOR])
    return kind


def _capacity(machine: int) -> int:
    return at(machine)[LIMIT] - at(machine)[ARENA]


def _plain_collection(collection: values.Value) -> values.Value:
    if isinstance(collection, values.Map):
        return values.map_of(collection.items())
    items = values.realize(collection)
    return values.set_of(items) if isinstance(collection, values.Set) else values.Vector(items)


def trie_entry(node: Word, code: int) -> Word:
    """The first of the linked entries that have a hash, or nil."""
    rest = code
    while node != NIL and at(node)[0] & 255 == NODE:
        node = at(node)[1 + (rest & _WIDTH - 1)]
        rest >>= _BITS
    return node if node != NIL and at(node)[ENTRY_HASH] == code else NIL


@routine
def trie_find(machine: int, node: Word, code: int, key: Word) -> Word:
    """The value for a key that has this hash, or END."""
    entry = trie_entry(node, code)
    while entry != NIL:
        if equal(machine, at(entry)[ENTRY_KEY], key):
            return at(entry)[ENTRY_VALUE]
        entry = at(entry)[ENTRY_NEXT]
    return END


@routine
def trie_with(machine: int, node: Word, code: int, key: Word, value: Word) -> Word:
    """A trie with an entry that hides any earlier one for its key."""
    entry = new_record(machine, ENTRY, 1, code, key, value, NIL)
    root, hole, shift = entry, NIL, 0
    while node != NIL:
        is_node = at(node)[0] & 255 == NODE
        if not is_node and at(node)[ENTRY_HASH] == code:
            at(entry)[ENTRY_NEXT] = node
            break
        copy = allocate(machine, NODE, 0, 1 + _WIDTH)
        if is_node:
            fields_of(copy)[:_WIDTH] = fields_of(node)
        else:
            fields_of(copy)[:_WIDTH] = _NO_CHILDREN
            at(copy)[1 + (at(node)[ENTRY_HASH] >> shift & _WIDTH - 1)] = node
        if hole == NIL:
            root = copy
        else:
            at(hole)[0] = copy
        hole = copy + 8 * (1 + (code >> shift & _WIDTH - 1))
        node, at(hole)[0] = at(hole)[0], entry
        shift += _BITS
    return root


@routine
def place_in(machine: int, table: Word, key: Word) -> int:
    """Where a key is in a map's or a set's trees, or -1."""
    if at(table)[INDEX] != NIL:
        return _indexed_place(machine, table, key)
    keys = at(table)[KEYS]
    if is_record(key) | is_float(key):
        for place in range(at(table)[USED]):
            if equal(machine, at(keys)[1 + place], key):
                return place
        return -1
    for place in range(at(table)[USED]):
        if at(keys)[1 + place] == key:
            return place
    return -1


@routine
def _indexed_place(machine: int, table: Word, key: Word) -> int:
    found = trie_find(machine, at(table)[INDEX], hash_of(machine, key), key)
    if found == END or tree_item(machine, at(table)[KEYS], found - ZERO) == END:
        return -1
    return found - ZERO
