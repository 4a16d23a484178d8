"""Rules for what a run remembers: `mem` tables, the store and predicts.

Branches share one memory. A change under a random guard leaves a value that is one of the new
and the old.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from ....stdlib.core import collections
from ....stdlib.mem_and_store import STORE, MemoTable, memo_key
from ....stdlib.values import MISSING, Marker, Value, Vector
from ...graph.nodes import TRUE
from ...graph.rewrite import pick
from ...graph.statements import Check, Choice, Plate, statements
from ...graph.symbolic_values import (
    UNBOUNDED,
    Atom,
    GuardedUnion,
    Refusal,
    Staged,
    is_known,
    unknown,
)
from ..branch_merging import choose, merge, truth
from ..context import Context, Diverged, Segment
from ..identity_keys import identity_key
from ..plate_search import NeedsPreparation
from ..primitives import EMIT, rule
from ..symbolic_sequences import listed
from .collections import assoc_in

LONGEST_INTERLEAVED = 64
"""A loop of more passes has the choices of a `mem` function made before it."""


IMPURE_WRITE = Marker("impure write")
"""The key of a token that changes with each write to the memory, but for pure `mem` entries."""


def _put(context: Context, key: Hashable, value: Value, absent: Value) -> None:
    old = context.memory.find(key, absent)
    memory = context.memory.put(key, merge(context.path.guard, value, old))
    context.memory = memory.put(IMPURE_WRITE, object()) if context.watches_writes else memory


@rule("%memo-table", namespace=EMIT)
def _memo_table(context: Context) -> MemoTable:
    # Noted, since a table made in a plate would be shared by its passes.
    context.memory = context.memory.put(table := MemoTable(), None)
    return table


@dataclass(eq=False, repr=False)
class Lookup(Staged):
    """A call of a `mem` function on arguments that are random, or come from a row of data.

    It stands for the key, for what is recalled, and for the test of whether that is missing.
    """

    table: MemoTable
    arguments: tuple[Value, ...]


@rule("%memo-key", namespace=EMIT, always=True)
def _memo_key(context: Context, table: MemoTable, *arguments: Value) -> Value:
    return memo_key(table, *arguments) if is_known(arguments) else Lookup(table, arguments)


@rule("%recall", namespace=EMIT)
def _recall(context: Context, key: Value) -> Value:
    return key if type(key) is Lookup else context.narrowed(context.memory.find(key))


@rule("%missing?", always=True)
def _is_missing(context: Context, value: Value) -> Value:
    if type(value) is GuardedUnion:
        return unknown(
            pick(value.place, [truth(_is_missing(context, each)) for each in value.options])
        )
    return value if type(value) is Lookup else value is MISSING


@rule("%enter-memo", namespace=EMIT)
def _enter_memo(context: Context, key: Value) -> Value:
    """In a nested query, where the call begins, from which to tell later whether it was pure."""
    if context.watches_writes and context.path.guard is TRUE:
        return len(context.body), context.memory.find(IMPURE_WRITE, None)
    return None


@rule("%remember", namespace=EMIT)
def _remember(context: Context, key: Value, outer: Value, value: Value) -> Value:
    if type(key) is Lookup:
        return value
    is_pure = outer and outer[1] is context.memory.find(IMPURE_WRITE, None)
    if is_pure and all(isinstance(each, Check) for each in context.body[outer[0] :]):
        context.memory = context.memory.put(key, value)
    else:
        _put(context, key, value, MISSING)
    return value


Work = Callable[[Sequence[Value]], Value]
"""Stages the function under a `mem` on some arguments."""


def recalled(context: Context, lookup: Lookup, work: Work) -> Value:
    """A lookup's value. Each key that it may have gets its own choices."""
    if any(axis.size == UNBOUNDED for axis in context.plates):
        return work(lookup.arguments)  # This trial only finds out how long its loop is.
    keys = listed(lookup.arguments)
    if keys is None:
        return _of_pure_function(context, lookup, work)
    table, memory = lookup.table, context.memory
    found = {
        at: context.narrowed(memory.find(memo_key(table, *keys.options[at])))
        for at in context.reached(keys)
    }
    missing = [at for at, value in found.items() if _is_missing(context, value) is not False]
    if found and not missing:
        first = next(iter(found.values()))
        return choose(keys.place, tuple(found.get(at, first) for at in range(len(keys.options))))
    if not context.plates:
        return context.cases(keys, partial(_for_key, context, table, work))
    if context.plates[0].size <= LONGEST_INTERLEAVED or context.preparing:
        raise Refusal("its passes fill a mem table")
    needed = tuple(Vector(keys.options[at]) for at in missing)
    raise NeedsPreparation(
        "its passes fill a mem table", partial(_prepare, context, table, work, needed)
    )


def _of_pure_function(context: Context, lookup: Lookup, work: Work) -> Value:
    """Whether random arguments are equal to earlier ones matters only if the call is not pure."""
    key = lookup.table, identity_key(lookup.arguments)
    for guard in TRUE, context.path.guard:
        if (found := context.memory.find((key, guard))) is not MISSING:
            return found[0]
    start, predicts = len(context.body), len(context.predicts)
    written, watches = context.memory.find(IMPURE_WRITE, None), context.watches_writes
    if not watches:
        context.memory = context.memory.put(IMPURE_WRITE, written := object())
    context.watches_writes = True
    try:
        value = work(lookup.arguments)
    finally:
        context.watches_writes = watches
    is_pure = all(isinstance(each, Check | Plate) for each, _ in statements(context.body[start:]))
    is_pure &= written is context.memory.find(IMPURE_WRITE, None)
    if not is_pure or len(context.predicts) > predicts:
        raise Refusal("a mem function's arguments are random")
    context.memory = context.memory.put((key, context.path.guard), (value, lookup))
    return value


def _for_key(context: Context, table: MemoTable, work: Work, arguments: tuple[Value, ...]) -> Value:
    key = memo_key(table, *arguments)
    known = context.memory.find(key)
    missing = truth(_is_missing(context, known))
    return context.fork(
        missing, lambda: _remember(context, key, None, work(arguments)), lambda: known
    )


def _prepare(context: Context, table: MemoTable, work: Work, keys: tuple[Vector, ...]) -> None:
    """Fill a table with all the keys that a long loop may look up.

    A key that no pass uses then has choices that nothing reads, which changes no answer.
    """
    start, predicts, memory = len(context.body), len(context.predicts), context.memory
    if any(memory.find(memo_key(table, *key)) is not MISSING for key in keys):
        raise Refusal("which keys a mem table has before it is random")
    context.preparing = True
    try:
        made = context.each(lambda key: work(context.spread(key)), Vector(keys))
    except Diverged:
        raise Refusal("a mem function fails on a key that it may be given") from None
    finally:
        context.preparing = False
    others = (each for each, _ in statements(context.body[start:]))
    innocent = all(isinstance(each, Choice | Check | Plate) for each in others)
    if not innocent or len(context.predicts) > predicts or context.memory is not memory:
        raise Refusal("a mem function in it does more than sample")
    context.allow(len(keys) / 2)
    for key, value in zip(keys, context.spread(made), strict=True):
        _put(context, memo_key(table, *key), value, MISSING)


@rule("store", namespace=EMIT)
def _store(context: Context, *path: Value) -> Value:
    *keys, value = path
    old = context.memory.find(STORE, None)
    _put(
        context, STORE, assoc_in(context, old, Vector(tuple(keys)), value) if keys else value, None
    )
    return value


@rule("retrieve", namespace=EMIT)
def _retrieve(context: Context, *keys: Value) -> Value:
    value = context.memory.find(STORE, None)
    for key in keys:
        value = context.call(collections.get, (value, key))
    return value


@rule("atom", "volatile!")
def _atom(context: Context, value: Value, *options: Value) -> Atom:
    if options:
        raise Refusal("an atom with options is not staged")
    atom = Atom()
    context.memory = context.memory.put(atom.key, value)
    return atom


def _key(place: Value) -> object:
    if type(place) is not Atom:
        raise Refusal("it uses a place that outlives the run")
    return place.key


rule("%pending")(lambda context, place: _key(place) and None)
rule("%read")(lambda context, place: context.memory.find(_key(place)))


rule("%passed-on")(lambda context, place, *_: _key(place) and None)


@rule("%write")
def _write(context: Context, place: Value, value: Value, passed_on: None = None) -> Value:
    _put(context, _key(place), value, None)
    return value


@rule("%predict", namespace=EMIT)
def _predict(context: Context, label: Value, value: Value) -> None:
    context.predicts.append(Segment(Vector((label, value)), context.path.guard))
