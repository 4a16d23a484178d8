"""The memory that records live in: an arena that is collected, or one that only grows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...stdlib.values import Value
from ..llvm import Ints
from . import words as w
from .linkage import REQUESTS, call_entry, compile_routine, install_stubs
from .marshalling import Descriptors, Marshaller
from .refusals import cannot_run
from .runtime.collector import evacuate, list_objects
from .words import Word

FULL_TANK = 1 << 16
"""Calls and passes of loops between two polls."""
SMALLEST_ARENA = 1 << 19
LARGEST_ARENA = 1 << 29
"""In words."""
_SPARE_SPACES: list[Ints] = []
"""Memory that has been touched is much quicker to use again than to get anew."""
_LARGEST_SPARE = 1 << 26
_LARGE_HEAP = 1 << 25
"""Past so many words, saving memory matters more than saving collections."""


class RunAgain(BaseException):
    """The work since the last checkpoint must be done again, with room for so many more words."""

    def __init__(self, size: int) -> None:
        self.size = size


class ArraysFull(BaseException):
    """A driver needs longer arrays. Its caller makes them, and calls it again."""


class Arena(Marshaller):
    """Registers and memory, and the calls between machine code and Python."""

    def __init__(self, program: Descriptors) -> None:
        super().__init__()
        install_stubs()
        self.program = program
        self.words = np.zeros(w.REGISTERS, np.int64)
        self.address: int = self.words.ctypes.data
        self.registers: Any = self.words.data.cast("B").cast("q")
        self.registers[w.FUEL] = FULL_TANK

    def reserve(self, size: int) -> Word:
        record: int = self.registers[w.TOP]
        if record + 8 * size > self.registers[w.LIMIT]:
            raise RunAgain(size)
        self.registers[w.TOP] = record + 8 * size
        return record

    def invoke(self, function: Callable[..., Any], *arguments: Any) -> int:
        registers, server = self.registers, self.serve
        outer = registers[w.ESCAPE], registers[w.CATCHER], registers[w.SERVER], registers[w.NESTING]
        registers[w.CATCHER], registers[w.SERVER] = 0, id(server)
        try:
            return call_entry(function, self.address, *arguments)
        finally:
            registers[w.ESCAPE], registers[w.CATCHER], registers[w.SERVER] = outer[:3]
            registers[w.NESTING] = outer[3]

    def serve(self) -> None:
        """Carry out what machine code has asked for."""
        number, *operands = self.registers[w.REQUEST : w.REQUEST + 4].tolist()
        function, count = REQUESTS[number]
        if type(function) is str:
            answer = getattr(self, function)(*operands[:count])
        else:
            answer = self.call_python(function, [*map(self.decode, operands[:count])])
        self.registers[w.ANSWER] = answer or 0

    def call_python(self, function: Any, arguments: list[Value]) -> Word:
        return self.encode(function(*arguments))

    def link_routine(self, slot: int) -> None:
        compile_routine(slot)

    def overflow(self, size: int) -> None:
        raise RunAgain(size)

    def grow_arrays(self) -> None:
        self.registers[:4] = self.registers[w.SAVED_SOURCE : w.SAVED_SOURCE + 4]
        raise ArraysFull

    def too_deep(self) -> None:
        raise cannot_run("values that nest so deeply")

    def use(self, space: Ints) -> None:
        self.space = space
        self.registers[w.ARENA] = self.registers[w.TOP] = start = space.ctypes.data
        self.registers[w.LIMIT] = start + space.nbytes


class ConstantArena(Arena):
    """Records that never move, such as those of a program's data."""

    views_matrices = True

    def __init__(self, program: Descriptors, outer: ConstantArena | None = None) -> None:
        super().__init__(program)
        self.spaces: list[Ints] = []
        self.originals = outer.originals if outer else ()
        self.lasting = outer.lasting if outer else ()
        self.originals = (*self.originals, self.decoded)
        self.lasting = (*self.lasting, self.encoded)

    def lasting_word(self, make: Callable[[], Word]) -> Word:
        while True:
            try:
                return make()
            except RunAgain as full:
                self.spaces.append(np.empty(2 * full.size + (1024 << len(self.spaces)), np.int64))
                self.use(self.spaces[-1])
                self.registers[w.ARENA] = self.registers[w.LIMIT]
            except RecursionError:
                raise cannot_run("values that nest so deeply") from None

    def keep(self, value: Value) -> Word:
        return self.lasting_word(lambda: self.encode(value))


class CollectedArena(Arena):
    """Two spaces. When one fills, all that the `roots` reach is copied to the other.

    With an `allowance`, new records are made in a `nursery` at some distance above `old_top`. An
    old record never points to a newer one, so until that gap is full only the nursery is collected.
    """

    roots: Callable[[], Iterable[Ints]] = tuple
    """The arrays of words that are to be kept. Collecting changes them in place."""
    is_intact = True
    """False if Ctrl-C or a time limit has cut a collection short. No record may then be read."""

    def __init__(self, program: Descriptors) -> None:
        super().__init__(program)
        self.use(_space(SMALLEST_ARENA))
        self.other = np.empty(0, np.int64)
        self.set_soft_limit(0)

    def set_soft_limit(self, live: int) -> None:
        """Collect when the live words have grown a few times over, well before room runs out."""
        self.nursery = self.old_top = self.registers[w.TOP]
        wanted = max(3 * live + self.allowance, SMALLEST_ARENA // 2)
        self.registers[w.SOFT_LIMIT] = self.registers[w.ARENA] + 8 * min(
            wanted, len(self.space) - len(self.space) // 8
        )

    allowance = 0
    """How many words may be made between collections, however few are live."""

    def expect(self, allowance: int) -> None:
        """Give an empty arena its `allowance`, and room that a small sweep seldom fills."""
        _release(self.space)
        self.allowance = allowance
        self.use(_space(16 * SMALLEST_ARENA))
        self.set_soft_limit(0)
        self.registers[w.SOFT_LIMIT] = self.registers[w.ARENA] + 8 * 8 * SMALLEST_ARENA

    def note_weight(self, value: Value) -> None:
        self.registers[w.SOFT_LIMIT] -= 64 + getattr(value, "nbytes", 0)

    def call(self, function: Callable[..., Any], *arguments: Any) -> int:
        """Run a driver: a function of the typed subset, which takes the machine first.

        If memory runs out it is called again, after a collection, with the generator as it was at
        its last `checkpoint`. So it keeps its progress in arrays.
        """
        if not self.is_intact:
            raise cannot_run("a job that was interrupted")
        registers = self.registers
        while True:
            registers[w.SAVED_SOURCE : w.SAVED_SOURCE + 4] = registers[:4]
            registers[w.MARK] = registers[w.TOP]
            try:
                return self.invoke(function, *arguments)
            except RunAgain as again:
                attempt = (registers[w.TOP] - registers[w.MARK]) // 8 + again.size
                registers[:4] = registers[w.SAVED_SOURCE : w.SAVED_SOURCE + 4]
                self.is_intact = False
                self.collect(4 * attempt)
                self.is_intact = True
            finally:
                self.forget_values()

    def forget_values(self) -> None:
        """Part Python's values from their records, which may move."""
        self.decoded.clear()
        self.encoded.clear()

    def collect(self, room: int = 0) -> None:
        """Free what the roots do not reach, and leave room for so many words."""
        registers = self.registers
        registers[w.RUN], registers[w.CALLING] = w.FRESH_STATE, w.NIL
        young, free = registers[w.TOP] - self.nursery, registers[w.LIMIT] - self.nursery
        if self.old_top + young < self.nursery and 8 * room < free and not self.objects:
            registers[w.TOP] = self.old_top
            for roots in self.roots():
                self.invoke(evacuate, roots, self.nursery, young)
            self.old_top, registers[w.TOP] = registers[w.TOP], self.nursery
        else:
            self._collect_all((self.old_top - registers[w.ARENA] + young) // 8, room)

    def _collect_all(self, used: int, room: int) -> None:
        registers, old = self.registers, self.space
        if room > 2 * LARGEST_ARENA or (room > LARGEST_ARENA // 2 and len(old) >= LARGEST_ARENA):
            raise cannot_run("a query that makes so many values")
        # Memory that is never touched costs nothing.
        wanted = min(max(2 * used + 4 * self.allowance, used + room), LARGEST_ARENA)
        if len(self.other) < max(wanted, used):
            self.other = _space(min(2 << (max(wanted, used) - 1).bit_length(), LARGEST_ARENA))
        self.use(self.other)
        self.other = old
        for roots in self.roots():
            self.invoke(evacuate, roots, old.ctypes.data, old.nbytes)
        if self.objects:
            kept = np.empty(0, np.int64)
            while (count := self.invoke(list_objects, registers[w.ARENA], kept)) > len(kept):
                kept = np.empty(count, np.int64)
            self.objects = {each: self.objects[each] for each in kept.tolist()}
        live = (registers[w.TOP] - registers[w.ARENA]) // 8
        if live > LARGEST_ARENA * 3 // 4:
            raise cannot_run("a query that keeps so many values")
        self.set_soft_limit(live)
        if used > _LARGE_HEAP:
            self.other = np.empty(0, np.int64)
        gap = live + min(live, _LARGE_HEAP // 4 + live // 4) + 2 * self.allowance
        size = max(self.allowance, SMALLEST_ARENA // 2)
        if self.allowance and not self.objects and gap + 2 * size + room < len(self.space):
            self.nursery = registers[w.TOP] = registers[w.ARENA] + 8 * gap
            registers[w.SOFT_LIMIT] = self.nursery + 8 * size

    def collect_if_due(self) -> None:
        """Collect early, at a moment when little is live."""
        room = self.registers[w.SOFT_LIMIT] - self.nursery
        if self.registers[w.TOP] - self.nursery > 0.7 * room:
            self.collect()

    def close(self) -> None:
        """Give up all records."""
        _release(self.space)
        _release(self.other)
        self.other = np.empty(0, np.int64)
        self.use(self.other)
        self.roots, self.objects = tuple, {}


def _space(size: int) -> Ints:
    spare = sorted((_SPARE_SPACES.pop() for _ in range(len(_SPARE_SPACES))), key=len)
    fitting = [place for place, each in enumerate(spare) if len(each) >= size]
    space = spare.pop(fitting[0]) if fitting else np.empty(size, np.int64)
    _SPARE_SPACES.extend(spare)
    return space


def _release(space: Ints) -> None:
    if 0 < len(space) <= _LARGEST_SPARE:
        _SPARE_SPACES[:] = sorted([*_SPARE_SPACES, space], key=len)[-3:]
