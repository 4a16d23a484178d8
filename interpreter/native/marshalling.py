"""Makes records for Python's values, and Python's values from records."""

from __future__ import annotations

import struct
import sys
from collections.abc import Callable, Hashable, Sequence
from itertools import count as integers
from itertools import repeat
from typing import Any, Protocol

import numpy as np

from ...stdlib import values
from ...stdlib.distributions import Distribution, Scalar
from ...stdlib.distributions.categorical import Categorical, Discrete
from ...stdlib.distributions.mixture import Mixture
from ...stdlib.distributions.multivariate import Dirichlet, MultivariateNormal
from ...stdlib.mem_and_store import MemoTable
from ...stdlib.random_processes import DirichletProcess, Restaurant
from ...stdlib.registry import primitive_of
from ...stdlib.values import Keyword, Map, Ratio, Set, Symbol, Value, Vector
from ...stdlib.values.interfaces import Stateful
from ..compiler.finite_sequences import worked_out
from ..compiler.query_compiler import factory_of
from ..runtime.functions import source_of
from ..syntax.core_tree import Fn
from . import words as w
from .refusals import cannot_run
from .runtime import dirichlets, distributions, gaussians, maps, processes, weighted
from .word_access import (
    MEMORY,
    SPECIALS,
    float_word,
    immediate_word,
    leaves,
    raw_float,
    read_record,
    write_field,
)
from .words import LARGEST_INT, NAMED_OBJECTS, REALS, ZERO, Word

_LARGEST_VIEW = 1 << 22
_PLAIN_SEQUENCES = (values.Slice, values.List, values.Cons, type(values.EMPTY))


class Descriptors(Protocol):
    """What marshalling needs of a program."""

    functions: dict[int, Any]
    """The tree or the primitive of each descriptor."""

    def descriptor(self, function: Any) -> int: ...
    def primitive_closure(self, function: Any) -> Word: ...


class Marshaller:
    """Makes records for Python's values, and the reverse. A subclass owns the memory."""

    program: Descriptors
    originals: Sequence[dict[Word, Value]]
    """The values of lasting records."""
    lasting: Sequence[dict[int, Word]]
    """The same, by the `id` of the value."""
    views_matrices = False
    """Whether a matrix is worth the records of its rows."""

    def __init__(self) -> None:
        self.objects: dict[int, Value] = {}
        """The Python objects that records may hold, by their `id`."""
        self.tables: dict[Any, Any] = {}
        """Between `mem` tables and their words, both ways."""
        self.decoded: dict[Word, Value] = {}
        self.encoded: dict[int, Word] = {}
        """With `decoded`, it keeps shared parts shared. Both last only while no record can move."""

    def reserve(self, size: int) -> Word:
        """Room for so many words."""
        raise NotImplementedError

    def invoke(self, function: Callable[..., Any], *arguments: Any) -> int:
        """Call a function of the runtime."""
        raise NotImplementedError

    def record(self, kind: int, raw: int, *fields: int) -> Word:
        record, size = self.reserve(len(fields) + 1), len(fields) + 1
        struct.pack_into(f"{size}q", MEMORY, record - 8, w.header(kind, raw, size), *fields)
        return record

    def node(self, items: Any) -> Word:
        return self.record(w.NODE, 0, *map(self.encode, items))

    def encode(self, value: Value) -> Word:
        if (word := immediate_word(value)) is not None:
            return word
        for known in (self.encoded, *self.lasting):
            if id(value) in known:
                return known[id(value)]
        word = self._native_record(value) if getattr(value, "meta", None) is None else 0
        word = word or self._object_record(value)
        if word not in self.decoded:
            self.encoded[id(value)], self.decoded[word] = word, value
        return word

    def _native_record(self, value: Value) -> Word:
        kind = type(value)
        if kind is Vector:
            return self.record(w.VECTOR, 2, len(value), 0, self.node(value))
        if values.is_lazy(value) and (items := worked_out(value)) is not value:
            return self._sequence(items)
        if kind in _PLAIN_SEQUENCES:
            return self._sequence(value)
        if kind is Map or kind is Set:
            return self._table(value)
        if kind is Ratio and max(abs(value.numerator), value.denominator) <= LARGEST_INT:
            return self.record(w.RATIO, 2, value.numerator, value.denominator)
        if kind is values.Reduced:
            return self.record(w.REDUCED, 0, self.encode(value.value))
        if kind is MemoTable:
            return self.tables.get(value) or w.named(value)
        if isinstance(value, Distribution):
            return self._distribution(value)
        if kind is DirichletProcess and not value.parameters[2]:
            given = map(self.encode, value.parameters[:2])
            return self.invoke(processes.try_dirichlet_process, *given)
        if kind is Symbol:
            raise cannot_run("a symbol with metadata")
        return self.closure(value)

    def closure(self, function: Value) -> Word:
        """The record of a function of the language or a primitive, or else 0."""
        if source := source_of(function):
            captured = map(self.encode, source.captured)
            descriptor = self.program.descriptor(source.node)
            return self.record(w.CLOSURE, 2, descriptor, self._held(function), *captured)
        if primitive_of(function) and callable(function):
            return self.program.primitive_closure(function)
        return 0

    def _sequence(self, items: Value) -> Word:
        if type(items) is values.Cons:
            rest: Value = items
            while type(rest) is values.Cons:
                rest = rest.more
            if values.is_lazy(rest):
                return 0
        elif type(items) is not values.Slice:
            made = w.EMPTY_LIST
            for count, item in enumerate(reversed([*items]), 1):
                made = self.record(w.LIST, 1, count, self.encode(item), made)
            return made
        elif type(numbers := items.items) is range:
            if max(map(abs, (numbers.start, numbers.stop, numbers.step))) >= w.ENDLESS // 2:
                return 0
            return self.record(w.RANGE, 2, len(items), numbers.step, items.first + ZERO)
        items = values.realize(items)
        return self.record(w.SLICE, 2, len(items), 0, self.node(items))

    def _table(self, table: Any) -> Word:
        is_set, count = isinstance(table, Set), len(table)
        keys = self.node(table if is_set else (key for key, _ in table.items()))
        held = w.EMPTY_NODE if is_set else self.node(each for _, each in table.items())
        made = self.record(w.SET if is_set else w.MAP, 2, count, count, keys, held, w.NIL)
        if count > maps.UNINDEXED:
            self.invoke(maps.add_index, made, 0)
        return made

    def _distribution(self, law: Any) -> Word:
        kind: Any = type(law)
        family = distributions.family_code(law.family)
        if isinstance(law, Scalar) and distributions.has_native_form(kind):
            if not all(type(each) in values.NUMBER_TYPES for each in law.parameters):
                return 0
            if any(type(each) is not float and not _is_small(each) for each in law.parameters):
                return 0
            methods = distributions.scalar_code(kind).methods
            return self.record(w.SCALAR, 2, family, methods, *map(self.encode, law.parameters))
        if kind is Restaurant and law.table is None and type(law.alpha) in (int, float):
            total = float_word(law.total) - REALS
            fields = family, distributions.TABLE_METHODS, total, self.encode(law.alpha)
            return self.record(w.RESTAURANT, 3, *fields, self.node(law.seats))
        if kind is MultivariateNormal and law.size <= gaussians.LARGEST:
            return self.invoke(gaussians.try_gaussian, *map(self.encode, law.parameters))
        if kind is Dirichlet and law.size <= dirichlets.LARGEST:
            return self.invoke(dirichlets.try_dirichlet, self.encode(law.parameters[0]))
        if make := _WEIGHTED.get(kind):
            index = law if kind is Discrete else law.index
            if not (index.logs and min(index.weights) < 1e-290 * index.total):
                return self.invoke(make, *map(self.encode, law.parameters))
        return 0

    def _object_record(self, value: Value) -> Word:
        family = methods = code = view = 0
        equality = w.BY_HASH
        if type(value) is str:
            value, equality = sys.intern(value), w.BY_IDENTITY
        if isinstance(value, Distribution):
            family, methods = distributions.family_code(value.family), distributions.PYTHON_METHODS
        elif isinstance(value, values.Collection | np.ndarray):
            equality, view = w.BY_ITEMS, self._view(value)
        elif isinstance(value, Hashable):
            code = hash(value)
        return self.record(w.OBJECT, 5, family, methods, self._held(value), code, equality, view)

    def _held(self, value: Value) -> int:
        """The `id` of an object, which is kept for as long as a record has that."""
        self.objects[id(value)] = value
        self.note_weight(value)
        return id(value)

    def note_weight(self, value: Value) -> None:
        """Count a Python object's memory towards the next collection."""

    def _view(self, value: Value) -> Word:
        if isinstance(value, np.ndarray) and value.ndim and value.size < _LARGEST_VIEW:
            if value.ndim == 1 or self.views_matrices:
                return self.record(w.VECTOR, 2, len(value), 0, self.node(values.iterate(value)))
        elif isinstance(value, Map) and not isinstance(value, Stateful):
            entries = [*value.items()]
            if isinstance(value, values.TextMap):
                entries += [(Keyword(key), each) for key, each in entries if type(key) is str]
            if type(value).lookup is Map.lookup:
                return self._table(values.map_of(entries))
        return w.NIL

    def decode(self, word: Word) -> Value:
        if not 0 <= word < REALS:
            return raw_float(word - REALS + (1 << 64) * (word - REALS < -1 << 63))
        if word >= w.INTEGERS:
            return word - ZERO
        if word < w.LEAST_ADDRESS:
            return SPECIALS[word]
        if word >= w.TABLES:
            if word not in self.tables:
                self.tables[word] = table = MemoTable()
                self.tables[table] = word
            return self.tables[word]
        if word >= w.NAMED:
            return NAMED_OBJECTS[word]
        for known in (self.decoded, *self.originals):
            if word in known:
                return known[word]
        value = self.decoded[word] = self._value_of(word, read_record(word))
        self.encoded[id(value)] = word
        return value

    def _items(self, root: Word, start: int, count: int) -> tuple[Value, ...]:
        return tuple(map(self.decode, leaves(root, start, count)))

    def _value_of(self, word: Word, fields: list[int]) -> Value:
        kind, decode = fields[0] & 255, self.decode
        if kind == w.OBJECT:
            return self.objects[fields[w.IDENTITY]]
        if kind <= w.SLICE:
            items = self._items(fields[w.ROOT], fields[w.START], fields[w.COUNT])
            return Vector(items) if kind == w.VECTOR else values.sequence_of(items)
        if kind == w.RANGE:
            return _range_of(decode(fields[w.ORIGIN]), fields[w.STEP], fields[w.COUNT])
        if kind <= w.CONS:
            return self._list_of(fields)
        if kind <= w.SET:
            keys = leaves(fields[w.KEYS], 0, fields[w.USED])
            if kind == w.SET:
                return values.set_of(decode(key) for key in keys if key != w.END)
            pairs = zip(keys, leaves(fields[w.VALUES], 0, fields[w.USED]), strict=True)
            return values.map_of((decode(k), decode(v)) for k, v in pairs if k != w.END)
        if kind == w.RATIO:
            return Ratio(*fields[1:])
        if kind == w.CLOSURE:
            function = self.program.functions[fields[w.DESCRIPTOR]]
            if isinstance(function, Fn) and not fields[w.TWIN]:
                function = factory_of(function)(*map(decode, fields[w.CAPTURES :]))
                write_field(word, w.TWIN, self._held(function))
            return self.objects[fields[w.TWIN]] if fields[w.TWIN] else function
        if kind == w.REDUCED:
            return values.Reduced(decode(fields[1]))
        if kind == w.SCALAR:
            return distributions.FAMILIES[fields[w.METHODS]](*map(decode, fields[w.PARAMETERS :]))
        if kind == w.GAUSSIAN:
            return MultivariateNormal(*decode(fields[gaussians.PARAMETER_VECTOR]))
        if kind == w.DIRICHLET:
            return Dirichlet(decode(fields[dirichlets.GIVEN]))
        if kind >= w.ATOM_PROCESS:
            tables, atoms = decode(fields[processes.TABLES]), read_record(fields[processes.ATOMS])
            counts = values.map_of(zip(map(decode, atoms[1:]), tables.seats, strict=True))
            process = DirichletProcess(tables.alpha, decode(fields[processes.BASE]), counts)
            return process if kind == w.ATOM_PROCESS else process.produce()
        given = decode(fields[distributions.GIVEN])
        if kind == w.RESTAURANT:
            seats = map(decode, read_record(fields[distributions.SEATS])[1:])
            law = Restaurant(given)
            law.seats = [*seats]
            law.unused, law.total = len(law.seats), raw_float(fields[distributions.TOTAL])
            return law
        if kind == w.MIXTURE:
            return Mixture(*given)
        return (Discrete if kind == w.DISCRETE else Categorical)(given)

    def _list_of(self, fields: list[int]) -> Value:
        cells, rest = [], w.EMPTY_LIST
        while fields[0] & 255 in (w.LIST, w.CONS) and fields[w.COUNT]:
            cells.append(fields)
            fields = read_record(rest := fields[w.REST])
        made = self.decode(rest) if fields[w.COUNT] else values.EMPTY
        for cell in reversed(cells):
            maker = values.List if cell[0] & 255 == w.LIST else values.Cons
            made = maker(self.decode(cell[w.FIRST]), made)
        return made


_WEIGHTED: dict[type, Callable[..., Word]] = {
    Discrete: weighted.try_discrete,
    Categorical: weighted.try_categorical,
    Mixture: weighted.try_mixture,
}


def _is_small(number: Any) -> bool:
    return bool(max(abs(number.numerator), number.denominator) <= LARGEST_INT)


def _range_of(origin: Value, step: int, count: int) -> Value:
    if count >= w.ENDLESS:
        return values.lazily(integers(origin, step) if step else repeat(origin))
    if step:
        return values.sequence_of(range(origin, origin + step * count, step))
    short = count <= 1 << 16
    return values.sequence_of((origin,) * count) if short else values.lazily(repeat(origin, count))
