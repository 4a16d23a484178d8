"""Maps and sets, and the primitives that read or change a collection by key."""

from __future__ import annotations

from ....stdlib.core import associative, collections
from ..linkage import in_python, new_record, routine
from ..primitive_table import native
from ..words import (
    ABSENT,
    BAND,
    CONS,
    COUNT,
    EMPTY_LIST,
    EMPTY_NODE,
    EMPTY_VECTOR,
    END,
    INDEX,
    KEYS,
    LIST,
    MAP,
    NAMED,
    NIL,
    OBJECT,
    RANGE,
    ROOT,
    SET,
    SLICE,
    TRUE,
    USED,
    VALUES,
    VECTOR,
    VIEW,
    ZERO,
    Word,
    at,
    below,
    choose,
    items_of,
    kind_of,
    named,
)
from .arithmetic import fold_by
from .equality import hash_of, place_in, trie_with
from .vectors import (
    as_slice,
    blank_vector,
    column,
    flat,
    indexed_item,
    is_finite,
    new_node,
    tree_item,
    tree_with,
    vector_with,
)

UNINDEXED = 12
"""So few keys are searched one by one."""
_ASSOC, _MAKE_MAP = named(collections.assoc), named(collections.make_map)


def _is_table(x: Word) -> bool:
    return below(kind_of(x) - MAP, 2)


def empty_table(machine: int, kind: int) -> Word:
    table = new_record(machine, MAP, 2, 0, 0, EMPTY_NODE, EMPTY_NODE, NIL)
    at(table)[0] += kind - MAP
    return table


def _like(machine: int, table: Word) -> Word:
    old = at(table)
    copy = new_record(machine, MAP, 2, old[COUNT], old[USED], old[KEYS], old[VALUES], old[INDEX])
    at(copy)[0] = old[0]
    return copy


@routine
def add_index(machine: int, table: Word, start: int) -> None:
    """Complete a new table, by putting its keys from `start` on in its trie."""
    for place in range(start, at(table)[USED]):
        key = tree_item(machine, at(table)[KEYS], place)
        if key != END:
            code = hash_of(machine, key)
            at(table)[INDEX] = trie_with(machine, at(table)[INDEX], code, key, place + ZERO)


@routine
def table_with(machine: int, table: Word, key: Word, value: Word) -> Word:
    place, used = place_in(machine, table, key), at(table)[USED]
    is_map = kind_of(table) == MAP
    if (place >= 0) & (not is_map):
        return table
    copy = _like(machine, table)
    if place < 0:
        place = used
        at(copy)[KEYS] = tree_with(machine, at(table)[KEYS], used, used, key)
        at(copy)[COUNT] += 1
        at(copy)[USED] += 1
        if used >= UNINDEXED:
            add_index(machine, copy, 0 if at(table)[INDEX] == NIL else used)
    if is_map:
        at(copy)[VALUES] = tree_with(machine, at(table)[VALUES], used, place, value)
    return copy


@routine
def _table_without(machine: int, table: Word, key: Word) -> Word:
    place = place_in(machine, table, key)
    if place < 0:
        return table
    copy = _like(machine, table)
    at(copy)[KEYS] = tree_with(machine, at(table)[KEYS], at(table)[USED], place, END)
    at(copy)[COUNT] -= 1
    if at(copy)[USED] <= 2 * at(copy)[COUNT] + 4:
        return copy
    compact, count = empty_table(machine, kind_of(table)), at(copy)[COUNT]
    at(compact)[COUNT] = at(compact)[USED] = count
    at(compact)[KEYS] = at(column(machine, copy, KEYS))[ROOT]
    if kind_of(table) == MAP:
        at(compact)[VALUES] = at(column(machine, copy, VALUES))[ROOT]
    if count > UNINDEXED:
        add_index(machine, compact, 0)
    return compact


@routine
def look_up(machine: int, x: Word, key: Word) -> Word:
    """The value for a key or index. It is ABSENT if there is none, and END if Python must say."""
    kind, missing = kind_of(x), ABSENT
    if kind >= OBJECT:
        x, missing = at(x)[VIEW] if kind == OBJECT else NIL, END
        kind = kind_of(x)
    if kind == VECTOR:
        return indexed_item(machine, x, key - ZERO) if below(key - ZERO, at(x)[COUNT]) else missing
    if (kind != MAP) & (kind != SET):
        return missing
    place = place_in(machine, x, key)
    return (
        missing if place < 0 else tree_item(machine, at(x)[VALUES if kind == MAP else KEYS], place)
    )


def _is_small_map(x: Word) -> bool:
    return kind_of(x) == MAP and at(x)[INDEX] == NIL


def _named_value(small: Word, key: Word) -> Word:
    for place in range(1, at(small)[USED] + 1):
        if at(at(small)[KEYS])[place] == key:
            return at(at(small)[VALUES])[place]
    return NIL


def get_keyword(machine: int, x: Word, key: Word) -> Word:
    """`get` of a keyword. It is copied into its callers, where its branches are predictable."""
    return _named_value(x, key) if _is_small_map(x) else get(machine, x, key)


@native(collections.get)
@routine
def get(machine: int, x: Word, key: Word) -> Word:
    if _is_small_map(x) and below(key - NAMED, BAND):
        return _named_value(x, key)
    found = look_up(machine, x, key)
    if found == END:
        return in_python(machine, collections.get, x, key)
    return NIL if found == ABSENT else found


@native(collections.get)
def get_or(machine: int, x: Word, key: Word, default: Word) -> Word:
    found = look_up(machine, x, key)
    if found == END:
        return in_python(machine, collections.get, x, key, default)
    return default if found == ABSENT else found


@native(associative.contains)
@routine
def contains(machine: int, x: Word, key: Word) -> bool:
    if _is_table(x) | (kind_of(x) == VECTOR) | (x == NIL):
        return look_up(machine, x, key) != ABSENT
    return in_python(machine, associative.contains, x, key) == TRUE


@native(collections.assoc)
@routine
def assoc(machine: int, x: Word, key: Word, value: Word) -> Word:
    if kind_of(x) == MAP and (at(x)[INDEX] == NIL) & below(key - NAMED, BAND):
        used, is_found = at(x)[USED], False
        held, names, old = new_node(machine, used), at(at(x)[KEYS]), at(at(x)[VALUES])
        for place in range(1, used + 1):
            at(held)[place] = choose(names[place] == key, value, old[place])
            is_found |= names[place] == key
        if is_found:
            return new_record(machine, MAP, 2, at(x)[COUNT], used, at(x)[KEYS], held, NIL)
    if kind_of(x) == VECTOR and below(key - ZERO, at(x)[COUNT] + 1):
        return vector_with(machine, x, key - ZERO, value)
    if (kind_of(x) == MAP) | (x == NIL):
        return table_with(machine, empty_table(machine, MAP) if x == NIL else x, key, value)
    return in_python(machine, collections.assoc, x, key, value)


@native(collections.assoc, packed=True)
@routine
def assoc_all(machine: int, arguments: Word) -> Word:
    operands = items_of(arguments)
    if len(operands) < 3 or len(operands) & 1 == 0:
        return in_python(machine, "apply", _ASSOC, arguments)
    x = operands[0]
    for place in range(1, len(operands), 2):
        x = assoc(machine, x, operands[place], operands[place + 1])
    return x


@native(collections.make_map, packed=True)
@routine
def make_map(machine: int, arguments: Word) -> Word:
    operands = items_of(arguments)
    if len(operands) & 1 == 1:
        return in_python(machine, "apply", _MAKE_MAP, arguments)
    table = empty_table(machine, MAP)
    for place in range(0, len(operands), 2):
        table = table_with(machine, table, operands[place], operands[place + 1])
    return table


@native(collections.as_set)
@native(collections.make_set, packed=True)
@routine
def as_set(machine: int, members: Word) -> Word:
    table = empty_table(machine, SET)
    for member in items_of(flat(machine, members)):
        table = table_with(machine, table, member, member)
    return table


@native(associative.dissoc)
def dissoc(machine: int, x: Word, key: Word) -> Word:
    if kind_of(x) == MAP:
        return _table_without(machine, x, key)
    return in_python(machine, associative.dissoc, x, key)


@native(associative.disj)
def disj(machine: int, x: Word, member: Word) -> Word:
    if kind_of(x) == SET:
        return _table_without(machine, x, member)
    return in_python(machine, associative.disj, x, member)


@native(collections.conj)
@routine
def conj(machine: int, x: Word, item: Word) -> Word:
    kind = kind_of(x)
    if kind == VECTOR:
        return vector_with(machine, x, at(x)[COUNT], item)
    if kind == SET:
        return table_with(machine, x, item, item)
    if (kind == LIST) | (x == NIL):
        rest = EMPTY_LIST if x == NIL else x
        return new_record(machine, LIST, 1, at(rest)[COUNT] + 1, item, rest)
    return _conj_other(machine, x, item)


@routine
def _conj_other(machine: int, x: Word, item: Word) -> Word:
    kind = kind_of(x)
    if ((kind == SLICE) | (kind == RANGE) | (kind == CONS)) and is_finite(x):
        return new_record(machine, CONS, 1, at(x)[COUNT] + 1, item, x)
    if kind == MAP and kind_of(item) == VECTOR and at(item)[COUNT] == 2:
        return table_with(
            machine, x, indexed_item(machine, item, 0), indexed_item(machine, item, 1)
        )
    if kind == MAP and (kind_of(item) == MAP) | (item == NIL):
        return into(machine, x, item)
    return in_python(machine, collections.conj, x, item)


fold_by(collections.conj, conj)


@native(associative.into)
@routine
def into(machine: int, x: Word, source: Word) -> Word:
    if not is_finite(x):
        return in_python(machine, associative.into, x, source)
    added = items_of(flat(machine, source))
    if kind_of(x) == VECTOR and at(x)[COUNT] <= 16 * len(added):
        whole = blank_vector(machine, at(x)[COUNT] + len(added))
        items_of(whole)[: at(x)[COUNT]] = items_of(flat(machine, x))
        items_of(whole)[at(x)[COUNT] :] = added
        return whole
    for item in added:
        x = conj(machine, x, item)
    return x


@native(associative.merge)
def merge(machine: int, x: Word, other: Word) -> Word:
    if kind_of(x) == MAP:
        return conj(machine, x, other)
    return in_python(machine, associative.merge, x, other)


def _column_or_nil(machine: int, table: Word, field: int) -> Word:
    return NIL if at(table)[COUNT] == 0 else as_slice(machine, column(machine, table, field))


@native(associative.keys)
@routine
def keys(machine: int, x: Word) -> Word:
    if kind_of(x) == MAP:
        return _column_or_nil(machine, x, KEYS)
    return in_python(machine, associative.keys, x)


@native(associative.values)
@routine
def vals(machine: int, x: Word) -> Word:
    if kind_of(x) == MAP:
        return _column_or_nil(machine, x, VALUES)
    return in_python(machine, associative.values, x)


@native(associative.get_in)
@routine
def get_in(machine: int, x: Word, path: Word) -> Word:
    for key in items_of(flat(machine, path)):
        x = get(machine, x, key)
    return x


@native(associative.get_in)
@routine
def get_in_or(machine: int, x: Word, path: Word, default: Word) -> Word:
    for key in items_of(flat(machine, path)):
        x = get_or(machine, x, key, ABSENT)
        if x == ABSENT:
            return default
    return x


@routine
def assoc_path(machine: int, x: Word, path: Word, length: int, value: Word) -> Word:
    """Nested collections with a value at the first so many keys of a flat vector."""
    levels, steps = items_of(blank_vector(machine, length)), items_of(path)
    for place in range(length):
        levels[place] = x if place == 0 else get(machine, levels[place - 1], steps[place - 1])
    for place in range(length - 1, -1, -1):
        value = assoc(machine, levels[place], steps[place], value)
    return value


@native(associative.assoc_in)
@routine
def assoc_in(machine: int, x: Word, path: Word, value: Word) -> Word:
    steps = flat(machine, path)
    if at(steps)[COUNT] == 0:
        return assoc(machine, x, NIL, value)
    return assoc_path(machine, x, steps, at(steps)[COUNT], value)


@native(associative.zipmap)
@routine
def zipmap(machine: int, names: Word, given: Word) -> Word:
    if not (is_finite(names) & is_finite(given)):
        return in_python(machine, associative.zipmap, names, given)
    left, right = items_of(flat(machine, names)), items_of(flat(machine, given))
    table = empty_table(machine, MAP)
    for place in range(min(len(left), len(right))):
        table = table_with(machine, table, left[place], right[place])
    return table


@native(associative.frequencies)
@routine
def frequencies(machine: int, x: Word) -> Word:
    table = empty_table(machine, MAP)
    for item in items_of(flat(machine, x)):
        table = table_with(machine, table, item, get_or(machine, table, item, ZERO) + 1)
    return table


@native(associative.group_by_keys)
@routine
def group_by_keys(machine: int, names: Word, x: Word) -> Word:
    labels, items = items_of(flat(machine, names)), items_of(flat(machine, x))
    table = empty_table(machine, MAP)
    for place in range(min(len(labels), len(items))):
        group = conj(machine, get_or(machine, table, labels[place], EMPTY_VECTOR), items[place])
        table = table_with(machine, table, labels[place], group)
    return table
