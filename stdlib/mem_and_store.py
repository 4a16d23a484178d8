"""What belongs to one run: `mem` tables, the store and predicts.

All are entries of the run's memory, a persistent table, so copies of a run never share a change.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import reduce

from .core.collections import assoc, get
from .registry import DeclaresEffect, Effect, Library
from .run_state import current_run
from .values import MISSING, Marker, Table, Value, Vector, as_key
from .values.interfaces import InferenceResult
from .values.maps import DISGUISED_TYPES

define = Library("anglican.emit")
STORE, PREDICTS = Marker("store"), Marker("predicts")
HOLDS_STATE = Marker("holds state")
"""Marks a run's memory as holding the contents of a `Stateful` value or of a Python object."""


class MemoTable:
    """Only an identity: the entries are in the memory of whichever run makes the calls."""

    __slots__ = ()


@define("%memo-table", effect=Effect.MEMORY)
def memo_table() -> MemoTable:
    return MemoTable()


def _key_of_one(table: MemoTable, x: Value) -> Hashable:
    return table, as_key(x) if type(x) in DISGUISED_TYPES else x


@define("%memo-key", inline={2: _key_of_one})
def memo_key(table: MemoTable, *arguments: Value) -> Hashable:
    return table, *map(as_key, arguments)


@define("%recall", effect=Effect.MEMORY, inline=True)
def recall(key: Hashable) -> Value:
    """The remembered value, or %missing."""
    memory = current_run().memory
    return memory.top.get(key, MISSING) if memory.below is None else memory.find(key)


@define("%enter-memo", effect=Effect.MEMORY, inline=True)
def enter_memo(key: tuple[Value, ...]) -> Value:
    """Make a call's arguments part of the addresses of its choices. Gives what they replace."""
    run = current_run()
    outer = run.scope
    run.scope = key[1:]
    return outer


@define("%remember", effect=Effect.MEMORY, inline=True)
def remember(key: Hashable, outer: Value, value: Value) -> Value:
    run = current_run()
    before = run.memory
    run.memory = before.put(key, value)
    if run.pure_memory is before:
        run.pure_memory = run.memory
    run.scope = outer
    return value


@define("store", effect=Effect.MEMORY)
def store(first: Value, *more: Value) -> Value:
    """`(store key ... value)` keeps a value in this run under a path of keys, and returns it."""

    def store_within(within: Value, path: list[Value]) -> Value:
        return (
            assoc(within, path[0], store_within(get(within, path[0]), path[1:])) if path else value
        )

    *keys, value = first, *more
    run = current_run()
    run.memory = run.memory.put(STORE, store_within(run.memory.find(STORE, None), keys))
    return value


@define("retrieve", effect=Effect.MEMORY)
def retrieve(*keys: Value) -> Value:
    """What this run has stored under a path of keys, or nil."""
    return reduce(get, keys, current_run().memory.find(STORE, None))


@define("%predict", effect=Effect.MEMORY)
def predict(label: Value, value: Value) -> Value:
    run = current_run()
    if not run.inferring:
        # Outside a query, (predict posterior arguments?) asks the posterior for predictions.
        if isinstance(label, InferenceResult):
            return label.predictive(value)
        if isinstance(value, InferenceResult):
            return value.predictive(None)
    run.memory = run.memory.put(PREDICTS, predicts_of(run.memory).conj(Vector((label, value))))
    return None


def predicts_of(memory: Table) -> Vector:
    """A run's [label value] pairs."""
    predicts = memory.find(PREDICTS)
    return Vector() if predicts is MISSING else predicts


class Remembering(DeclaresEffect):
    """A function that a query returned, with its run's memory. What it adds is kept too."""

    effect = Effect.RANDOM

    def __init__(self, function: Callable[..., Value], memory: list[Table]) -> None:
        self.function = function
        self.memory = memory

    def __call__(self, *arguments: Value) -> Value:
        run = current_run()
        outer, run.memory = run.memory, self.memory[0]
        try:
            return self.function(*arguments)
        finally:
            self.memory[0], run.memory = run.memory, outer

    def __repr__(self) -> str:
        return "#<fn with its run's memory>"
