"""What belongs to one run: `mem` tables, the store, predicts and the handlers of `try`.

All are fields of one record, which is replaced and never changed, so a paused run holds one word.
"""

from __future__ import annotations

from ....stdlib import mem_and_store
from ...compiler.optimiser import invariant_hoisting
from ..linkage import allocate, in_python, new_record, routine
from ..primitive_table import native
from ..words import (
    ABSENT,
    COUNT,
    END,
    HANDLERS,
    INVARIANTS,
    KEY,
    MEMOS,
    NIL,
    NODE,
    PREDICTS,
    RUN,
    RUN_STATE,
    SCOPE,
    SERIAL,
    STORE,
    ZERO,
    Word,
    at,
    fields_of,
    is_int,
    items_of,
    named,
)
from .equality import ENTRY_KEY, ENTRY_VALUE, hash_of, mixed, trie_entry, trie_find, trie_with
from .maps import assoc_path, get_in

KEY_HASH, KEY_TABLE, KEY_ARGUMENTS = range(1, 4)
"""Of a KEY. The hash is that of the arguments alone."""
HANDLER_FRAME, OUTER_HANDLER, SPECULATION = range(1, 4)
_STORE = named(mem_and_store.store)


@routine
def set_field(machine: int, field: int, value: Word) -> Word:
    """Give the run a state with one field changed, and return what the field held."""
    old, new = at(machine)[RUN], allocate(machine, RUN_STATE, 0, 1 + SERIAL)
    fields_of(new)[:SERIAL] = fields_of(old)
    at(new)[field] = value
    at(machine)[RUN] = new
    return at(old)[field]


def state_field(machine: int, field: int) -> Word:
    return at(at(machine)[RUN])[field]


@native(mem_and_store.memo_table)
def memo_table(machine: int) -> Word:
    return set_field(machine, SERIAL, state_field(machine, SERIAL) + 1)


def _argument_hash(machine: int, x: Word) -> int:
    """Neighbouring integers are left so, and then share few nodes of the trie."""
    return x if is_int(x) else hash_of(machine, x) + 1


@native(mem_and_store.memo_key)
def key_of_one(machine: int, table: Word, x: Word) -> Word:
    return new_record(machine, KEY, 1, _argument_hash(machine, x), table, x)


@native(mem_and_store.memo_key, packed=True)
@routine
def memo_key(machine: int, arguments: Word) -> Word:
    operands, code = items_of(arguments), 0
    for operand in operands[1:]:
        code = mixed(code) + _argument_hash(machine, operand)
    key = allocate(machine, KEY, 1, KEY_TABLE + len(operands))
    at(key)[KEY_HASH] = code
    fields_of(key)[1:] = operands
    return key


def _code(key: Word) -> int:
    return at(key)[KEY_HASH] + mixed(at(key)[KEY_TABLE])


@native(mem_and_store.recall)
@routine
def recall(machine: int, key: Word) -> Word:
    memos = state_field(machine, MEMOS)
    entry = trie_entry(memos, _code(key))
    if entry == NIL:
        return ABSENT
    known = at(entry)[ENTRY_KEY]
    if at(known)[0] == at(key)[0]:
        same = True
        for place in range(KEY_TABLE, 1 + len(fields_of(key))):
            same &= at(known)[place] == at(key)[place]
        if same:
            return at(entry)[ENTRY_VALUE]
    found = trie_find(machine, memos, _code(key), key)
    return ABSENT if found == END else found


@native(mem_and_store.enter_memo)
def enter_memo(machine: int, key: Word) -> Word:
    return set_field(machine, SCOPE, key)


@native(mem_and_store.remember)
@routine
def remember(machine: int, key: Word, outer: Word, value: Word) -> Word:
    memos = trie_with(machine, state_field(machine, MEMOS), _code(key), key, value)
    set_field(machine, MEMOS, memos)
    at(at(machine)[RUN])[SCOPE] = outer
    return value


def scoped_address(machine: int, identifier: int) -> int:
    """A choice's address: the hash of its id, and of the arguments of the `mem` call it is in."""
    scope = state_field(machine, SCOPE)
    return identifier if scope == NIL else identifier + mixed(at(scope)[KEY_HASH] + 1)


@native(mem_and_store.store, packed=True)
@routine
def store(machine: int, arguments: Word) -> Word:
    keys = at(arguments)[COUNT] - 1
    if keys < 0:
        return in_python(machine, "apply", _STORE, arguments)
    value = items_of(arguments)[keys]
    set_field(
        machine, STORE, assoc_path(machine, state_field(machine, STORE), arguments, keys, value)
    )
    return value


@native(mem_and_store.retrieve, packed=True)
def retrieve(machine: int, keys: Word) -> Word:
    return get_in(machine, state_field(machine, STORE), keys)


@native(mem_and_store.predict)
@routine
def predict(machine: int, label: Word, value: Word) -> Word:
    earlier = state_field(machine, PREDICTS)
    set_field(machine, PREDICTS, new_record(machine, NODE, 0, label, value, earlier))
    return NIL


@routine
def enter_try(machine: int, frame: Word) -> None:
    outer = state_field(machine, HANDLERS)
    set_field(machine, HANDLERS, new_record(machine, NODE, 0, frame, outer, NIL))


@routine
def leave_try(machine: int) -> Word:
    """Pop the nearest handler, and return its frame."""
    handler = state_field(machine, HANDLERS)
    set_field(machine, HANDLERS, at(handler)[OUTER_HANDLER])
    return at(handler)[HANDLER_FRAME]


@native(invariant_hoisting.invariant)
def invariant(machine: int, slot: Word) -> Word:
    return at(at(machine)[INVARIANTS])[slot - ZERO]


@native(invariant_hoisting.keep_invariant)
def keep_invariant(machine: int, slot: Word, value: Word) -> Word:
    return in_python(machine, "keep_invariant", slot - ZERO, value)
