"""A machine runs one model. Its methods are what machine code asks of Python."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import islice
from sys import float_info
from typing import Any, Self

from ...stdlib.core import associative, collections, sequences
from ...stdlib.errors import BlowUp
from ...stdlib.mem_and_store import PREDICTS, STORE, MemoTable
from ...stdlib.numeric import INF
from ...stdlib.run_state import Run
from ...stdlib.values import (
    MISSING,
    NUMBER_TYPES,
    Table,
    Value,
    Vector,
    as_key,
    is_lazy,
    iterate,
    realize,
    sequence_of,
)
from ...stdlib.weights import Weight, parts
from ..llvm import NativeSource
from ..runtime.error_positions import STACK_LIMIT, locate
from ..runtime.functions import CodeOrigin, node_of
from ..runtime.pauses import Pause, dead
from ..runtime.stack_depth import DEPTH_LIMIT, too_deep
from ..syntax.core_tree import Fn
from ..syntax.vars import Var
from . import words as w
from .arenas import FULL_TANK, CollectedArena, RunAgain
from .program import NativeModel, NativeProgram
from .refusals import NotNative, cannot_run
from .runtime import calls, equality, memory
from .word_access import float_word, raw_float, read_record, write_field
from .words import Word

_LONGEST_SPECULATION = 16
"""In polls."""
_MOST_REALIZED = 100_000
_FINITE = {
    *(sequences.partition, sequences.partition_all, sequences.interleave, sequences.interpose),
    *(sequences.take_nth, sequences.drop_last, sequences.dedupe, sequences.flatten),
    *(collections.make_range, associative.replace, sequences.partition_by_keys),
}
"""Given collections that are at hand, these do little for each item of their lazy result."""


class AbandonedSpeculation(Exception):
    """A lazy sequence was being made at once, and is to be left lazy after all."""


class PythonMemory(Table):
    """The part of a run's memory that Python keeps, such as atoms. The rest is out of its reach."""

    __slots__ = ()

    def find(self, key: Hashable, default: Value = MISSING) -> Value:
        if key is STORE or key is PREDICTS:
            raise cannot_run("a callback from a primitive that uses the store or predicts")
        return super().find(key, default)

    def put(self, key: Hashable, value: Value) -> Self:
        if type(key) is tuple and type(key[0]) is MemoTable:
            raise cannot_run("a callback from a primitive that uses mem")
        return super().put(key, value)


_NO_MEMORY = PythonMemory({})


class Machine(CollectedArena):
    """Its `run` must be the current run whenever it is called."""

    program: NativeProgram
    crossings = 0
    """How many calls of Python its runs have made, and how many records they have passed."""

    has_hits = False
    """Whether any of its runs has observed a point mass."""

    def __init__(self, model: NativeModel, run: Run, source: NativeSource) -> None:
        super().__init__(model.program)
        self.model, self.run = model, run
        self.originals, self.lasting = model.constants.originals, model.constants.lasting
        self.words[:4] = source.state
        registers = self.registers
        registers[w.POOL], registers[w.RUN] = self.program.pool.ctypes.data, w.FRESH_STATE
        registers[w.INVARIANTS] = model.invariants.ctypes.data
        registers[w.QUERY], registers[w.QUERY_ARGUMENT] = model.query, model.argument
        registers[w.QUERY_CODE], registers[w.BOTTOM] = self.program.query_code, self.program.bottom
        registers[w.CATCHES] = model.catches
        self._speculation: tuple[object, int] = None, 0
        self._thrown: tuple[object, list[CodeOrigin]] = None, []
        """The last exception that a handler was given, and where it was raised."""

    def serve(self) -> None:
        registers = self.registers
        self.forget_values()
        try:
            super().serve()
        except NotNative:
            raise
        except RecursionError as error:
            raise cannot_run(f"a query that meets this: {error}") from None
        except Exception as error:
            if not (self._state()[w.HANDLERS] and self._can_catch()):
                origins = self._thrown[1] if self._thrown[0] is error else self._origins()
                fault = locate(error, self.model.position, origins)
                if isinstance(error, BlowUp) and self.model.solves_odes and registers[w.CATCHER]:
                    position = fault.position or self.model.position
                    registers[w.THROWN] = self.program.blow_up_site(position) + w.ZERO
                    return
                if fault is error:
                    raise
                raise fault from error
            if self._thrown[0] is not error:
                self._thrown = error, [*islice(self._origins(), STACK_LIMIT)]
            registers[w.THROWN] = self.encode(error)

    def _can_catch(self) -> bool:
        """Being ready to catch costs time at each pause, so it begins when it is first needed."""
        if not self.registers[w.CATCHES]:
            self.registers[w.CATCHES] = self.model.catches = True
            raise RunAgain(0)
        return bool(self.registers[w.CATCHER])

    def _state(self) -> list[int]:
        return read_record(self.registers[w.RUN])

    def _origins(self) -> Iterator[CodeOrigin]:
        """The calls in progress, innermost first."""
        yield self.program.places[self.registers[w.PLACE]]
        frame = self.registers[w.CALLING]
        while frame and frame != self.program.bottom:
            fields = read_record(frame)
            yield self.program.origin_of(fields[w.CODE])
            frame = fields[w.CALLER]

    def _set_state(self, field: int, word: Word) -> None:
        fields = self._state()
        fields[field] = word
        self.registers[w.RUN] = self.record(w.RUN_STATE, 0, *fields[1:])

    def _called(self, function: Any, arguments: Any) -> Value:
        run, held = self.run, self._state()[w.PYTHON_MEMORY]
        run.memory = before = self.decode(held)[0] if held else _NO_MEMORY
        self.crossings += 1 + len(self.decoded)
        try:
            return function(*arguments)
        finally:
            if run.memory is not before:
                self._set_state(w.PYTHON_MEMORY, self.encode([run.memory]))
            if type(run.invariants) is not dict:
                self.model.invariants[:] = w.ABSENT

    def call_python(self, function: Any, arguments: list[Value]) -> Word:
        value = self._called(function, arguments)
        if is_lazy(value) and function in _FINITE and not any(map(is_lazy, arguments)):
            items = tuple(islice(value, _MOST_REALIZED))
            value = sequence_of(items) if len(items) < _MOST_REALIZED else value
        return self.encode(value)

    def apply(self, function: Word, arguments: Word) -> Word:
        return self.call_python(self.decode(function), [*self.decode(arguments)])

    def call_object(self, callee: Word, count: int) -> Word:
        function = self.decode(callee)
        if isinstance(function, Var) or node_of(function):
            word = self.closure(function) or self.encode(function.value)
            self.registers[w.FLEETING] = calls.REDIRECTED
            return word
        return self._call_with_arguments(function, count)

    def _call_with_arguments(self, function: Value, count: int) -> Word:
        given = self.registers[w.ARGUMENTS : w.ARGUMENTS + (1 if count == w.MANY else count)]
        arguments = [*map(self.decode, given.tolist())]
        return self.call_python(function, [*arguments[0]] if count == w.MANY else arguments)

    def link_function(self, closure: Word, count: int) -> int:
        function = self.program.functions[descriptor := read_record(closure)[w.DESCRIPTOR]]
        if isinstance(function, Fn) and count != w.MANY and not function.clause_for(count):
            self._call_with_arguments(self.decode(closure), count)  # The fault is the caller's.
        return self.program.link(descriptor, count)

    def invoke(self, function: Any, *arguments: Any) -> int:
        try:
            return super().invoke(function, *arguments)
        except NotNative as refusal:
            self.model.refusals.append(refusal)
            raise

    def poll(self, depth: int, place: int) -> None:
        self.registers[w.FUEL], self.registers[w.PLACE] = FULL_TANK, place
        if self._outermost_speculation():
            began, polls = self._speculation
            now = self.registers[w.SPECULATIONS]
            self._speculation = now, polls + 1 if now == began else 1
            if self._speculation[1] > _LONGEST_SPECULATION:
                self.abandon_speculation(for_ever=True)
        if depth > DEPTH_LIMIT:
            raise too_deep()

    def _outermost_speculation(self) -> Word:
        handler, found = self._state()[w.HANDLERS], w.NIL
        while handler:
            fields = read_record(handler)
            handler, found = fields[memory.OUTER_HANDLER], handler if fields[-1] else found
        return found

    def abandon_speculation(self, for_ever: bool = False) -> None:
        if (handler := self._outermost_speculation()) and self._can_catch():
            if for_ever:
                self.model.invariants[read_record(handler)[memory.SPECULATION] - w.ZERO] = w.TRUE
            self._set_state(w.HANDLERS, handler)
            raise AbandonedSpeculation

    def as_float(self, word: Word) -> Word:
        value = self.decode(word)
        if type(value) in NUMBER_TYPES and not float_info.min < abs(value) < float_info.max:
            raise cannot_run("an exact number that is beyond the range of floats")
        number = +value * 1.0
        if type(number) is not float:
            self.refuse_matrices()
        return float_word(number)

    def refuse_matrices(self) -> None:
        raise cannot_run("plain arithmetic on a matrix")

    def count(self, word: Word) -> int:
        collection = self.decode(word)
        size: int = self._called(collections.count, [collection])
        self._note_end(word, collection, size)
        return size

    def open_walk(self, word: Word) -> Word:
        collection = self.decode(word)
        if is_lazy(collection):
            self.abandon_speculation()
        return self.encode([iterate(collection), [], word if self._is_constant(word) else 0])

    def walked_item(self, walk: Word, index: int) -> Word:
        rest, items, constant = self.decode(walk)
        while len(items) <= index:
            if (item := self._called(next, (rest, MISSING))) is MISSING:
                self._note_end(constant, self.decode(constant), len(items))
                return w.END
            items.append(item)
        return self.encode(items[index])

    def _is_constant(self, word: Word) -> bool:
        return any(word in known for known in self.originals)

    def _note_end(self, word: Word, collection: Value, size: int) -> None:
        """Data that is a lazy sequence or a string becomes native once it is read to its end."""
        if (is_lazy(collection) or type(collection) is str) and size and self._is_constant(word):
            is_programs = word in self.program.constants.decoded
            home = self.program.constants if is_programs else self.model.constants
            write_field(word, w.VIEW, home.keep(sequence_of(realize(collection))))

    def walk_endlessly(self) -> None:
        self.abandon_speculation(for_ever=True)
        raise cannot_run("so long a walk over a sequence of unknown length")

    def refuse_indirect_call(self) -> None:
        raise cannot_run("a call of a var that is a constant")

    def draw_too_large(self) -> None:
        raise cannot_run("a draw of so large an integer")

    def weigh(self, distribution: Word, value: Word, is_observed: int) -> Word:
        law = self.decode(distribution)
        weight = self._called(law.log_density if is_observed else law.score, [self.decode(value)])
        if isinstance(weight, Weight) and is_observed:
            self.has_hits = True
            self._set_state(w.HITS, self._state()[w.HITS] + weight.hits)
        elif isinstance(weight, Weight):
            self.registers[w.CHOSEN_HITS] = 1
        return float_word(float(weight))

    def count_hits(self, distribution: Word, value: Word) -> int:
        """The point masses that a choice hits if it has this value."""
        return parts(self._called(self.decode(distribution).score, [self.decode(value)]))[0]

    def refuse_parameters(self, family: Word, parameters: Word) -> None:
        self.decode(family)(*self.decode(parameters))
        raise cannot_run("a distribution with such parameters")

    def refuse_weight(self, site: Word, log_weight: Word) -> None:
        dead(self.program.sites[site - w.ZERO], self.decode(log_weight))

    def keep_invariant(self, slot: int, word: Word) -> Word:
        if type(self.run.invariants) is dict:
            self.model.invariants[slot] = word = self.model.constants.keep(self.decode(word))
        return word

    def python_end(self, end: Word, *, with_memos: bool) -> Pause:
        """A finished run, as the trace engine would give it, but without its history."""
        fields = read_record(end)
        log_weight, log_joint = raw_float(fields[w.LOG_WEIGHT]), raw_float(fields[w.LOG_JOINT])
        if log_weight == -INF:
            return dead(self.program.sites[fields[w.RESULT] - w.ZERO], -INF)
        state, decode = read_record(fields[w.STATE]), self.decode
        held = decode(state[w.PYTHON_MEMORY])
        entries = held[0].flat().copy() if held else {}
        if link := state[w.PREDICTS]:
            predicts = []
            while link:
                _, label, value, link = read_record(link)
                predicts.append(Vector((decode(label), decode(value))))
            entries[PREDICTS] = Vector(tuple(reversed(predicts)))
        try:
            result = decode(fields[w.RESULT])
        except RecursionError:
            raise cannot_run("values that nest so deeply") from None
        if with_memos and any(map(node_of, self.decoded.values())):
            entries[STORE] = decode(state[w.STORE])
            entries.update(self._memos(state[w.MEMOS]))
        return None, result, Table(entries), log_weight, None, log_joint

    def _memos(self, trie: Word) -> Iterator[tuple[Hashable, Value]]:
        fields = read_record(trie) if trie else [w.NODE]
        if fields[0] & 255 == w.NODE:
            for child in fields[1:]:
                yield from self._memos(child)
        else:
            yield from self._memos(fields[equality.ENTRY_NEXT])
            table, *arguments = map(self.decode, read_record(fields[equality.ENTRY_KEY])[2:])
            yield (table, *map(as_key, arguments)), self.decode(fields[equality.ENTRY_VALUE])
