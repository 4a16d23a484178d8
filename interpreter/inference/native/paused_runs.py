"""A model whose runs are machine code between choices, and ordinary pauses at each.

So an algorithm that is written for the trace engine in mode SAMPLES runs on it unchanged. Each
choice costs some microseconds more, which pays where most of the work is between choices.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from ....stdlib.registry import Effect
from ....stdlib.run_state import Run
from ....stdlib.values import Value
from ....stdlib.weights import weight
from ...compiler.query_compiler import Model
from ...llvm import NativeSource
from ...native import words as w
from ...native.arenas import RunAgain
from ...native.machine import Machine
from ...native.program import compile_model
from ...native.runtime.calls import checkpoint, resume, start
from ...native.word_access import raw_float, read_record
from ...native.words import at
from ...runtime.pauses import LOG_WEIGHT, Mode, Pause

_VALUE = 0
"""The first root holds the value with which a run is being resumed."""
_DRAWS = 3
"""The register in which the generator counts."""


def advance_root(machine: int, roots: int, slot: int) -> int:
    """Resume the pause in a slot of the roots, or with that of the value begin a run."""
    checkpoint(machine)
    return start(machine) if slot == _VALUE else resume(machine, at(roots)[slot], at(roots)[_VALUE])


class HeldPause:
    """A paused record's slot among the roots, which is free again once nothing refers to this."""

    __slots__ = ("free", "history", "hits", "slot")

    def __init__(self, free: list[int], hits: int, history: Any) -> None:
        self.free, self.hits, self.history, self.slot = free, hits, history, free.pop()

    def __del__(self) -> None:
        self.free.append(self.slot)


class PauseMachine(Machine):
    """A machine whose roots are the pauses that Python holds."""

    def __init__(self, model: Model) -> None:
        super().__init__(compile_model(model, Mode.SAMPLES), Run(None), NativeSource(0))  # type: ignore[arg-type]
        self.lends_memory = bool(model.escaping & Effect.MEMORY)
        self.held, self.free = np.zeros(1, np.int64), list[int]()
        self.held_at: int = self.held.ctypes.data
        self.roots, self.resumer = self._live_roots, cache(self._resumer)

    def _live_roots(self) -> list[Any]:
        self.held[self.free] = w.NIL
        return [self.held]

    def start(self, run: Run) -> Pause:
        return self._advance(run, _VALUE, 0, ())

    def _resumer(self, code: int) -> Callable[[Run, Pause, Value], Pause]:
        def go_on(run: Run, pause: Pause, value: Value) -> Pause:
            while True:
                try:
                    self.held[_VALUE] = self.encode(value)
                except RunAgain as full:
                    self.collect(4 * (full.size + len(self.encoded)) + len(self.space))
                    self.forget_values()
                else:
                    held = pause[-1]
                    return self._advance(run, held.slot, held.hits, (value, held.history))

        vars(go_on)["site"] = self.program.site_of(code)
        return go_on

    def _advance(self, run: Run, slot: int, earlier_hits: int, history: Any) -> Pause:
        self.run, draws = run, self.registers[_DRAWS]
        record = self.call(advance_root, self.held_at, slot)
        if self.registers[_DRAWS] != draws:  # A draw outside the trace must follow the run's seed.
            self.words[:4] = NativeSource(run.random.below(1 << 127)).state
            record = self.call(advance_root, self.held_at, slot)
        fields = read_record(record)
        hits = read_record(fields[w.STATE])[w.HITS] - w.ZERO if self.has_hits else 0
        log_weight = weight(hits - earlier_hits, raw_float(fields[w.LOG_WEIGHT]))
        if not fields[w.CODE]:
            end = self.python_end(record, with_memos=self.lends_memory)
            return *end[:LOG_WEIGHT], log_weight, history, end[-1]
        if not self.free:
            self.free += range(size := len(self.held), 2 * size)
            self.held = np.pad(self.held, (0, size))
            self.held_at = self.held.ctypes.data
        held = HeldPause(self.free, hits, history)
        self.held[held.slot] = record
        law = self.decode(fields[w.DISTRIBUTION])
        return self.resumer(fields[w.CODE]), fields[w.ADDRESS], law, log_weight, held


class NativelyPausedModel(Model):
    """Its addresses hold in this process alone."""

    def __init__(self, model: Model) -> None:
        vars(self).update(vars(model))
        self.plain = model

    @cached_property
    def machine(self) -> PauseMachine:
        return PauseMachine(self.plain)

    def starter(self, mode: Mode, recording: bool = False) -> Callable[[Run], Pause]:
        assert mode is Mode.SAMPLES
        return self.machine.start
