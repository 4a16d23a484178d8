"""Rules for what a run remembers: `mem` tables, the store and predicts.

Branches share one memory. A change under a random guard leaves a value that is one of the new
and the old.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial

from ...stdlib.core import collections
from ...stdlib.memory import STORE, MemoTable, memo_key
from ...stdlib.values import MISSING, Value, Vector
from .columns import listed
from .context import Context, Exhausted, Segment
from .loops import Needs
from .merging import choose, merge
from .model import Check, Choice, Plate, statements
from .primitives import EMIT, rule
from .sequences import assoc_in
from .values import Atom, Function, OneOf, Refusal

LONGEST_INTERLEAVED = 64
"""A loop of more passes has the choices of a `mem` function made before it."""


def _put(context: Context, key: Hashable, value: Value, absent: Value) -> None:
    old = context.memory.find(key, absent)
    context.memory = context.memory.put(key, merge(context.path.guard, value, old))


@rule("%memo-table", namespace=EMIT)
def _memo_table(context: Context) -> MemoTable:
    # Noted, since a table made in a plate would be shared by its passes.
    context.memory = context.memory.put(table := MemoTable(), None)
    return table


rule("%recall", namespace=EMIT)(lambda context, key: context.memory.find(key))
rule("%enter-memo", namespace=EMIT)(lambda context, key: None)


@rule("%remember", namespace=EMIT)
def _remember(context: Context, key: Hashable, outer: Value, value: Value) -> Value:
    _put(context, key, value, MISSING)
    return value


def call_memoised(context: Context, function: Function, keys: Sequence[Value]) -> Value:
    """Call a `mem` function on arguments that are random, or that come from a row of data."""
    (table,) = (each for each in function.captured if type(each) is MemoTable)
    (inner,) = (each for each in function.captured if each is not table)
    options = listed(tuple(keys))
    if options is None:
        raise Refusal("a mem function's arguments are random")
    reached = context.reached(options)
    found = {at: context.memory.find(memo_key(table, *options.options[at])) for at in reached}
    missing = [at for at, value in found.items() if _may_be_missing(value)]
    if found and not missing:
        first = next(iter(found.values()))
        return choose(
            options.place, tuple(found.get(at, first) for at in range(len(options.options)))
        )
    if context.plates and context.plates[0].size > LONGEST_INTERLEAVED and not context.preparing:
        needed = tuple(Vector(options.options[at]) for at in missing)
        prepare = partial(_prepare, context, inner, table, needed)
        raise Needs("its passes fill a mem table", prepare)
    if context.plates:
        raise Refusal("its passes fill a mem table")
    return context.cases(options, partial(context.call, function))


def _may_be_missing(value: Value) -> bool:
    return value is MISSING or (
        type(value) is OneOf and any(each is MISSING for each in value.options)
    )


def _prepare(context: Context, function: Value, table: MemoTable, keys: tuple[Vector, ...]) -> None:
    """Call the function under a `mem` on all the keys that a long loop may give it.

    A key that no pass uses then has choices that nothing reads, which changes no answer.
    """
    start, predicts, memory = len(context.body), len(context.predicts), context.memory
    if any(memory.find(memo_key(table, *key)) is not MISSING for key in keys):
        raise Exhausted("which keys a mem table has before this loop is random")
    context.preparing = True
    try:
        made = context.each(lambda key: context.call(function, context.spread(key)), Vector(keys))
    finally:
        context.preparing = False
    others = (each for each, _ in statements(context.body[start:]))
    innocent = all(isinstance(each, Choice | Check | Plate) for each in others)
    if not innocent or len(context.predicts) > predicts or context.memory is not memory:
        raise Exhausted("a mem function in a long loop does more than sample")
    context.steps += len(keys) / 2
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


@rule("%write")
def _write(context: Context, place: Value, value: Value) -> Value:
    _put(context, _key(place), value, None)
    return value


@rule("%predict", namespace=EMIT)
def _predict(context: Context, label: Value, value: Value) -> None:
    context.predicts.append(Segment(Vector((label, value)), context.path.guard))
