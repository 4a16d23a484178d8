"""Places whose value changes: atoms, refs, volatiles, delays and arrays.

One made in a run keeps its value in the run's memory, so copies of the run never share a change.
So does one made outside, from the value that it was last given outside inference. Each change is
also passed on to it, so that it can count or log what runs do, but no run reads that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from itertools import islice
from typing import Self

from ..errors import LambethError
from ..mem_and_store import HOLDS_STATE
from ..registry import Effect, Library
from ..run_state import RUN, current_run
from ..values import (
    MISSING,
    NUMBER_TYPES,
    Char,
    Keyword,
    Map,
    Sequential,
    Table,
    Value,
    Vector,
    brief,
    iterate,
    realize,
    show,
    truthy,
)
from ..values.interfaces import Stateful
from .collections import make_map, nth
from .conversions import as_character, as_float, as_integer

define = Library("clojure.core")
STATEFUL = Effect.MEMORY | Effect.EFFECTFUL


class Place(Stateful):
    """A changeable cell. It holds `value` outside inference, and `initial` as a run starts."""

    meta: Value

    def __init__(self, kind: str, value: Value) -> None:
        run = current_run()
        self.kind = kind
        self.value = self.initial = value
        self.in_run = run.inferring
        self.validator: Value = None
        self.watches = Map({})
        if self.in_run:
            run.memory = run.memory.put(HOLDS_STATE, True)

    @property
    def class_name(self) -> str:
        return f"clojure.lang.{self.kind.capitalize()}"

    def read(self) -> Value:
        run = RUN.get(None)
        if run and (self.in_run or run.inferring):
            return run.memory.find(self, self.initial)
        return self.value

    def write(self, value: Value) -> None:
        run = current_run()
        if self.in_run or run.inferring:
            run.memory = run.memory.put(self, value)
        else:
            self.initial = value
        if not self.in_run:
            self.value = value

    def detach(self, memory: Table) -> Self:
        if not self.in_run:
            return self
        free = copy(self)
        free.value = free.initial = memory.find(self, self.initial)
        free.in_run = False
        return free

    def __repr__(self) -> str:
        return f"#<{self.kind} {show(self.read(), limit=100)}>"


def _place(value: Value) -> Place:
    if type(value) is not Place:
        raise LambethError(f"{brief(value)} is not an atom or a ref")
    return value


def _define_place(name: str, kind: str, doc: str) -> None:
    def make(value: Value, *options: Value) -> Place:
        place, chosen = Place(kind, value), make_map(*options)
        place.validator, place.meta = map(chosen.lookup, (Keyword("validator"), Keyword("meta")))
        return place

    make.__doc__ = doc
    define(name, effect=Effect.MEMORY)(make)


_define_place(
    "atom", "atom", "A place for a value, read with `@` and changed by `swap!` and `reset!`."
)
_define_place(
    "ref", "ref", "A place for a value, read with `@` and changed by `alter` and `ref-set`."
)
_define_place("volatile!", "volatile", "A place for a value, changed by `vswap!` and `vreset!`.")


@define("%read", effect=STATEFUL)
def read(place: Value) -> Value:
    if isinstance(place, Place):
        return place.read()
    if not hasattr(place, "value"):
        raise LambethError(f"{brief(place)} is not an atom, a ref, a delay or a var")
    return place.value


@define("%write", effect=STATEFUL)
def write(place: Value, value: Value, passed_on: Value = MISSING) -> Value:
    """Validators and watches are called back, so they cannot pause."""
    old = _place(place).value
    if place.validator is not None and not truthy(place.validator(value)):
        raise LambethError(f"the {place.kind}'s validator refuses {brief(value)}")
    place.write(value)
    if passed_on is not MISSING:
        setattr(place, "value" if is_shared(place) else "initial", passed_on)
    for key, watch in place.watches.items() if place.watches else ():
        watch(key, place, old, place.value)
    return value


def is_shared(place: Value) -> bool:
    """Whether a run is in progress, and a place was made outside it."""
    return type(place) is Place and not place.in_run and current_run().inferring


def _outside_runs(place: Value) -> Place:
    if current_run().inferring:
        raise LambethError("watches and validators are set outside queries")
    return _place(place)


@define("add-watch", effect=STATEFUL)
def add_watch(place: Value, key: Value, watch: Value) -> Value:
    """Has `(watch key place old new)` called after each change of an atom or a ref."""
    place.watches = _outside_runs(place).watches.assoc(key, watch)
    return place


@define("remove-watch", effect=STATEFUL)
def remove_watch(place: Value, key: Value) -> Value:
    """Removes the watch that was added under a key."""
    place.watches = _outside_runs(place).watches.dissoc(key)
    return place


@define("set-validator!", effect=STATEFUL)
def set_validator(place: Value, validator: Value) -> None:
    """Makes it an error to give an atom or a ref a value that fails a test."""
    _outside_runs(place).validator = validator


class Pending:
    """What a delay holds until it is forced."""

    def __init__(self, thunk: Callable[[], Value]) -> None:
        self.value = thunk

    def __repr__(self) -> str:
        return "pending"


class Delay(Place):
    pass


@define("%delay", effect=Effect.MEMORY)
def delay(thunk: Callable[[], Value]) -> Delay:
    return Delay("delay", Pending(thunk))


@define("delay?")
def is_delay(x: Value) -> bool:
    """Whether it was made by `delay`."""
    return type(x) is Delay


@define("%fulfil", effect=STATEFUL)
def fulfil(place: Delay, value: Value) -> Value:
    place.write(value)
    return value


@define("realized?", effect=STATEFUL)
def is_realized(x: Value) -> bool:
    """Whether a delay or a `lazy-seq` has been worked out."""
    return type(x.read()) is not Pending if type(x) is Delay else getattr(x, "thunk", None) is None


class JavaArray(Sequential, Stateful):
    """A Java array: a place that holds a vector, and converts what is put into it."""

    def __init__(self, items: Vector, convert: Callable[[Value], Value]) -> None:
        self.value = Place("array", items)
        self.convert = convert

    def __iter__(self) -> Iterator[Value]:
        return iterate(self.value.read())

    def __len__(self) -> int:
        return len(self.value.read())

    def lookup(self, index: Value, default: Value = None) -> Value:
        return self.value.read().lookup(index, default)

    def detach(self, memory: Table) -> JavaArray:
        free = copy(self)
        free.value = self.value.detach(memory)
        return free if self.value.in_run else self


def _as_it_is(value: Value) -> Value:
    return value


def _define_array(names: str, convert: Callable[[Value], Value], blank: Value) -> None:
    def make(source: Value, fill: Value = MISSING) -> JavaArray:
        """A changeable array of a collection's items, or of a size, filled with one or some."""
        if type(source) not in NUMBER_TYPES:
            return JavaArray(Vector(tuple(map(convert, realize(source)))), convert)
        size = int(source)
        if fill is MISSING or not isinstance(fill, Sequential | str):
            return JavaArray(Vector((blank if fill is MISSING else convert(fill),) * size), convert)
        given = tuple(map(convert, islice(iterate(fill), size)))
        return JavaArray(Vector(given + (blank,) * (size - len(given))), convert)

    define(*names.split(), effect=Effect.MEMORY)(make)


_define_array("int-array long-array short-array byte-array", as_integer, 0)
_define_array("double-array float-array", as_float, 0.0)
_define_array("boolean-array", truthy, False)
_define_array("char-array", as_character, Char("\0"))
_define_array("object-array to-array", _as_it_is, None)


@define("into-array", effect=Effect.MEMORY)
def into_array(first: Value, collection: Value = MISSING) -> JavaArray:
    """`(into-array class? xs)` is a changeable array of a collection's items."""
    return JavaArray(Vector(realize(first if collection is MISSING else collection)), _as_it_is)


class _NullCache(dict[Value, Value]):
    def __setitem__(self, key: Value, value: Value) -> None:
        """Keep nothing."""


def _array(value: Value) -> JavaArray:
    if type(value) is not JavaArray:
        raise LambethError(f"{brief(value)} is not an array; make one with double-array")
    return value


@define("aget", effect=STATEFUL)
def array_get(array: Value, index: Value, *deeper: Value) -> Value:
    """The item of an array at an index, or of nested arrays at several."""
    item = nth(array.value.read() if type(array) is JavaArray else array, index)
    return array_get(item, *deeper) if deeper else item


@define("aset", "aset-int", "aset-long", "aset-double", "aset-boolean", effect=STATEFUL)
def array_set(array: Value, index: Value, value: Value, *more: Value) -> Value:
    """Puts a value into an array at an index, or into nested arrays at several, and returns it."""
    old = array_get(_array(array), index)
    if more:
        return array_set(old, value, *more)
    place, change = array.value, (int(index), array.convert(value))
    outer = place.value
    place.write(place.read().assoc(*change))
    if is_shared(place):
        place.value = outer.assoc(*change)
        current_run().invariants = _NullCache()  # Pure functions read arrays too.
    return value


@define("alength")
def array_length(array: Value) -> int:
    """The number of items in an array."""
    return len(_array(array))


@define("aclone", effect=STATEFUL)
def array_clone(array: Value) -> JavaArray:
    """A copy of an array."""
    return JavaArray(_array(array).value.read(), array.convert)
