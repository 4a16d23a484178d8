"""Trees of nodes, and reading the items of any collection.

A tree made in one go is one leaf of any length. Once changed, it is 32 wide, and a change copies
one path.
"""

from __future__ import annotations

from ....stdlib.core import collections
from ..linkage import allocate, in_python, new_record, routine
from ..words import (
    CONS,
    COUNT,
    EMPTY_LIST,
    EMPTY_VECTOR,
    END,
    ENDLESS,
    FIRST,
    KEYS,
    LIST,
    MAP,
    NIL,
    NODE,
    OBJECT,
    ORIGIN,
    RANGE,
    REST,
    ROOT,
    SET,
    SLICE,
    START,
    STEP,
    USED,
    VALUES,
    VECTOR,
    VIEW,
    Word,
    at,
    below,
    fields_of,
    inline,
    items_of,
    kind_of,
    shift_of,
    size_of,
)

BITS = 5
WIDTH = 1 << BITS


@inline
def new_node(machine: int, count: int, shift: int = 0) -> Word:
    return allocate(machine, NODE, 0, count + 1, shift)


@inline
def new_vector(machine: int, *items: Word) -> Word:
    return new_record(machine, VECTOR, 2, len(items), 0, new_record(machine, NODE, 0, *items))


@routine
def blank_vector(machine: int, count: int) -> Word:
    """A flat vector, whose items the caller must fill."""
    return new_record(machine, VECTOR, 2, count, 0, new_node(machine, count))


def slice_of(machine: int, indexed: Word, start: int, count: int) -> Word:
    """Some items of a vector or slice, as a sequence."""
    if count <= 0:
        return EMPTY_LIST
    return new_record(machine, SLICE, 2, count, at(indexed)[START] + start, at(indexed)[ROOT])


@routine
def as_slice(machine: int, indexed: Word) -> Word:
    return slice_of(machine, indexed, 0, at(indexed)[COUNT])


def tree_item(machine: int, node: Word, index: int) -> Word:
    return at(node)[1 + index] if shift_of(node) == 0 else _deep_item(machine, node, index)


@routine
def _deep_item(machine: int, node: Word, index: int) -> Word:
    while shift_of(node) > 0:
        node = at(node)[1 + (index >> shift_of(node) & WIDTH - 1)]
    return at(node)[1 + (index & WIDTH - 1)]


def indexed_item(machine: int, indexed: Word, index: int) -> Word:
    """An item of a vector or slice, at an index that is in range."""
    return tree_item(machine, at(indexed)[ROOT], at(indexed)[START] + index)


@inline
def is_indexed(kind: int) -> bool:
    return below(kind - VECTOR, SLICE)


@inline
def is_sequential(kind: int) -> bool:
    return below(kind - VECTOR, CONS)


@inline
def is_counted(kind: int) -> bool:
    return below(kind - VECTOR, SET)


def is_finite(x: Word) -> bool:
    """Whether it is nil, or a native collection that ends."""
    return x == NIL or (is_counted(kind_of(x)) and at(x)[COUNT] < ENDLESS)


def seen_as_vector(x: Word) -> Word:
    """The items of an array or of a lazy sequence that has ended, or any other value as it is."""
    return at(x)[VIEW] if kind_of(x) == OBJECT and is_indexed(kind_of(at(x)[VIEW])) else x


@routine
def tree_with(machine: int, node: Word, used: int, index: int, item: Word) -> Word:
    """A tree of `used` items, with one replaced or added at the end."""
    if shift_of(node) == 0 and max(used, index + 1) <= WIDTH:
        leaf = new_node(machine, max(used, index + 1))
        for place in range(used):
            at(leaf)[1 + place] = at(node)[1 + place]
        at(leaf)[1 + index] = item
        return leaf
    return _large_tree_with(machine, node, index, item)


@routine
def _large_tree_with(machine: int, node: Word, index: int, item: Word) -> Word:
    while size_of(node) > WIDTH + 1 or index >> shift_of(node) >= WIDTH:
        children, shift = fields_of(node), shift_of(node)
        node = new_node(machine, (len(children) + WIDTH - 1) >> BITS, shift + BITS)
        for start in range(0, len(children), WIDTH):
            part = new_node(machine, min(WIDTH, len(children) - start), shift)
            fields_of(part)[:] = children[start:]
            at(node)[1 + (start >> BITS)] = part
    return _path_with(machine, node, shift_of(node), index, item)


@routine
def _path_with(machine: int, node: Word, shift: int, index: int, item: Word) -> Word:
    slot, count = index >> shift & WIDTH - 1, 0 if node == NIL else size_of(node) - 1
    copy = new_node(machine, max(count, slot + 1), shift)
    at(copy)[1 + slot] = NIL
    for place in range(count):
        at(copy)[1 + place] = at(node)[1 + place]
    if shift > 0:
        item = _path_with(machine, at(copy)[1 + slot], shift - BITS, index, item)
    at(copy)[1 + slot] = item
    return copy


def vector_with(machine: int, vector: Word, index: int, item: Word) -> Word:
    """A vector with one item replaced or added at the end."""
    count, start = at(vector)[COUNT], at(vector)[START]
    root = at(vector)[ROOT]
    if (start > 0) & (shift_of(root) == 0) or start > max(count, WIDTH):
        root, start = at(copied(machine, vector))[ROOT], 0
    root = tree_with(machine, root, start + count, start + index, item)
    return new_record(machine, VECTOR, 2, max(count, index + 1), start, root)


def flat(machine: int, x: Word) -> Word:
    """All the items of any collection, as a vector or slice whose tree is one leaf."""
    if is_indexed(kind_of(x)) and shift_of(at(x)[ROOT]) == 0:
        return x
    return copied(machine, x)


@routine
def copied(machine: int, x: Word) -> Word:
    """A flat vector of a collection's items."""
    x = seen_as_vector(x)
    if x == NIL:
        return EMPTY_VECTOR
    if not is_finite(x):
        return flat(machine, in_python(machine, _all_items, x))
    if kind_of(x) >= MAP:
        return column(machine, x, KEYS if kind_of(x) == SET else 0)
    vector = blank_vector(machine, at(x)[COUNT])
    items, done = items_of(vector), 0
    while done < len(items) and kind_of(x) >= LIST:
        items[done], x = at(x)[FIRST], at(x)[REST]
        done += 1
    for place in range(len(items) - done):
        if kind_of(x) == RANGE:
            items[done + place] = at(x)[ORIGIN] + place * at(x)[STEP]
        else:
            items[done + place] = indexed_item(machine, x, place)
    return vector


def _all_items(collection: object) -> object:
    return collections.vector(*collections.vec(collection))


@routine
def column(machine: int, table: Word, field: int) -> Word:
    """A flat vector of a map's KEYS or VALUES, or with a field of 0 its entries."""
    count = at(table)[COUNT]
    if (field != 0) & (count == at(table)[USED]) and shift_of(at(table)[field]) == 0:
        return new_record(machine, VECTOR, 2, count, 0, at(table)[field])
    vector, done = blank_vector(machine, count), 0
    for place in range(at(table)[USED]):
        item = tree_item(machine, at(table)[KEYS], place)
        if item != END:
            if field != KEYS:
                value = tree_item(machine, at(table)[VALUES], place)
                item = value if field == VALUES else new_vector(machine, item, value)
            items_of(vector)[done] = item
            done += 1
    return vector
