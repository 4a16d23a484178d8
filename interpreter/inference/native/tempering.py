"""`parallel-tempering` in machine code. Its scans are those of `tempering/trace_scans.py`.

A replica's run is one record: its end, its scores, then its pauses and its values.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value
from ...compiler.query_compiler import Model
from ...llvm import Floats, Ints
from ...native import words as w
from ...native.linkage import allocate, in_python
from ...native.refusals import NotNative
from ...native.runtime import distributions
from ...native.runtime.calls import burn_fuel, checkpoint, has_ended, hits_at, resume
from ...native.runtime.distributions import FINITE, REAL, TRAITS
from ...native.runtime.vectors import new_node
from ...native.runtime.weighted import count_values, has_same_weights, value_at
from ...native.word_access import read_record
from ...native.words import at, fields_of, floats_at, source_in
from ..tempering.ladder import Ladder
from ..tempering.long_range_proposals import VISITS
from ..tempering.trace_ladder import MOST_LISTED, MOST_TRIES, TraceLadder, listed_value
from ..tempering.trace_scans import (
    FIRST_STEP,
    FORMS,
    MOVE,
    ROUND_LENGTH,
    TraceRungs,
    note_visit,
    scan,
)
from . import trace as t
from .chains import SIZES, ChainOutput, NativeRMH, NativeSiteMoves, add_step, run_chain
from .trace import NativeTrace

_END, _SCORES, _PAUSES = 1, 2, 3
_KEPT = -2
"""In a trace's `links`."""


class Replicas(NamedTuple):
    held: Ints
    sizes: Floats
    forms: Ints
    """One more than the number here of each of the program's forms. The last entry counts them."""
    laws: Ints
    """The first distribution of each form."""


class NativeRuns(NamedTuple):
    """The `ReplicaRuns` of machine code."""

    machine: int
    trace: NativeTrace
    replicas: Replicas

    def begin_move(self) -> None:
        checkpoint(self.machine)
        burn_fuel(self.machine, 0, 0)

    def restart(self, replica: int) -> bool:
        machine, trace, replicas = self
        is_possible = t.generate(machine, trace, replicas.held[:0])
        if not is_possible or hits_at(trace.ends[t.END]) < hits_at(
            at(replicas.held[replica])[_END]
        ):
            return False
        replicas.held[replica] = _frozen(machine, trace)
        return True

    def take_up(self, replica: int, power: float) -> None:
        trace, held = self.trace, self.replicas.held[replica]
        count = (w.size_of(held) - _PAUSES) >> 1
        trace.counts[t.COUNT], trace.ends[t.END] = count, at(held)[_END]
        trace.run.scores[:count] = floats_at(at(held)[_SCORES] + 8)
        trace.run.pauses[:count] = at(held + 8 * _PAUSES)
        trace.run.values[:count] = at(held + 8 * (_PAUSES + count))
        trace.numbers[t.TEMPERATURE] = power

    def put_down(self, replica: int) -> tuple[int, float]:
        machine, trace, replicas = self
        replicas.held[replica] = _frozen(machine, trace)
        likelihood = joint = _likelihood(trace.run.pauses[: self.count()], trace.ends[t.END])
        for score in trace.run.scores[: self.count()]:
            joint += score
        trace.numbers[t.LOG_JOINT] = joint
        return hits_at(trace.ends[t.END]), likelihood

    def site_moves(self, rung: int) -> NativeSiteMoves:
        return NativeSiteMoves(self.machine, self.trace, self.replicas.sizes[2 * SIZES * rung :])

    def count(self) -> int:  # type: ignore[override]
        return int(self.trace.counts[t.COUNT])

    def choice(self, index: int) -> tuple[int, int, float]:
        run = self.trace.run
        return run.pauses[index], run.values[index], run.scores[index]

    def form_of(self, pause: int) -> int:
        forms, own = self.replicas.forms, w.form_of(pause)
        if forms[own] == 0:
            if forms[w.MOST_FORMS] < FORMS:
                self.replicas.laws[forms[w.MOST_FORMS]] = at(pause)[w.DISTRIBUTION]
            forms[own] = forms[w.MOST_FORMS] % FORMS + 1
            forms[w.MOST_FORMS] += 1
        return int(forms[own] - 1)

    def has_ended(self, pause: int) -> bool:
        return has_ended(pause)

    def has_real_family(self, pause: int) -> bool:
        law = at(pause)[w.DISTRIBUTION]
        return at(law)[0] & 255 == w.SCALAR and TRAITS[at(law)[w.METHODS]] & REAL != 0

    def draw(self, pause: int) -> int:
        return distributions.draw(self.machine, at(pause)[w.DISTRIBUTION])

    def score(self, pause: int, value: int) -> float:
        return distributions.score(self.machine, at(pause)[w.DISTRIBUTION], value)

    def draw_listed(self, pause: int) -> tuple[bool, int]:
        machine, law, value = self.machine, at(pause)[w.DISTRIBUTION], w.ABSENT
        count, uniform, kind = count_values(law), source_in(machine).uniform(), at(law)[0] & 255
        if 0 < count < MOST_LISTED:
            value = value_at(machine, law, int(uniform * count))
        elif kind == w.OBJECT or (kind == w.SCALAR and TRAITS[at(law)[w.METHODS]] & FINITE != 0):
            value = in_python(machine, listed_value, law, w.box_float(uniform))
        return value != w.ABSENT, value

    def is_real(self, value: int) -> bool:
        return w.is_float(value)

    def real_of(self, value: int) -> float:
        return w.to_float(value)

    def value_of(self, real: float) -> int:
        return w.box_float(real)

    def added(self, value: int, step: float) -> int:
        return add_step(value, step)

    def open_proposal(self, index: int) -> None:
        counts = self.trace.counts
        counts[t.FIRST], counts[t.STOP], counts[t.FRESH] = index, counts[t.COUNT], 0
        counts[t.MASK] = t.index_leftovers(self.trace, index + 1, counts[t.COUNT])

    def take_match(self, pause: int, needs_same_law: bool) -> int:
        machine, trace, _ = self
        match = t.take_leftover(trace, at(pause)[w.ADDRESS], trace.counts[t.MASK])
        if match < 0 or not t.is_kept(pause, trace.run.pauses[match]):
            return -1
        law, was = at(pause)[w.DISTRIBUTION], at(trace.run.pauses[match])[w.DISTRIBUTION]
        if needs_same_law and not _is_same_law(machine, law, was):
            return -1
        trace.links[match] = _KEPT
        return match

    def was_kept(self, index: int) -> bool:
        return bool(self.trace.links[index] == _KEPT)

    def log_gain(self, index: int, pause: int, value: int, score: float) -> float:
        before, old, old_score = self.choice(index)
        hits = t.hits_by_choice(self.machine, at(pause)[w.DISTRIBUTION], value)
        hits -= t.hits_by_choice(self.machine, at(before)[w.DISTRIBUTION], old)
        return score - old_score if hits == 0 else -INF

    def extend(self, pause: int, value: int, score: float) -> int:
        fresh, counts = self.trace.fresh, self.trace.counts
        made = counts[t.FRESH]
        if counts[t.FIRST] + made + 1 >= len(fresh.pauses):
            in_python(self.machine, "grow_arrays")
        fresh.pauses[made], fresh.values[made], fresh.scores[made] = pause, value, score
        counts[t.FRESH] += 1
        return resume(self.machine, pause, value)

    def close_proposal(self, end: int) -> float:
        trace, counts = self.trace, self.trace.counts
        trace.ends[t.PROPOSED_END], hits = end, hits_at(end) - hits_at(trace.ends[t.END])
        gain = _likelihood(trace.fresh.pauses[: counts[t.FRESH]], end)
        gain -= _likelihood(trace.run.pauses[counts[t.FIRST] : counts[t.STOP]], trace.ends[t.END])
        return hits * INF if (hits != 0) & (gain > -INF) else gain

    def accept(self) -> None:
        t.accept(self.machine, self.trace)


def _likelihood(pauses: Ints, end: int) -> float:
    total = t.weight_at(end)
    for pause in pauses:
        total += t.weight_at(pause)
    return total


def _frozen(machine: int, trace: NativeTrace) -> int:
    count = trace.counts[t.COUNT]
    scores, held = allocate(machine, w.NUMBERS, 0, 1 + count), new_node(machine, 2 + 2 * count)
    at(held)[_END], at(held)[_SCORES] = trace.ends[t.END], scores
    floats_at(scores)[1 : 1 + count] = trace.run.scores
    fields_of(held)[2 : 2 + count] = trace.run.pauses
    fields_of(held)[2 + count :] = trace.run.values
    return held


def _is_same_law(machine: int, law: int, was: int) -> bool:
    kind = at(law)[0] & 255
    if (law == was) | (kind == w.SCALAR):
        return t.has_same_parameters(law, was)
    if (kind == w.OBJECT) | (at(was)[0] & 255 != kind):
        return in_python(machine, operator.eq, law, was) == w.TRUE
    return has_same_weights(law, was)


def scan_step(machine: int, trace: NativeTrace, tuning: Any) -> bool:
    replicas, rungs, ladder = tuning
    source: Any = source_in(machine)
    scan(NativeRuns(machine, trace, replicas), source, rungs, ladder)
    return True


def hold_new_run(machine: int, trace: NativeTrace, given: Ints, held: Ints) -> None:
    checkpoint(machine)
    if t.generate(machine, trace, given):
        held[0] = _frozen(machine, trace)
        pauses = trace.run.pauses[: trace.counts[t.COUNT]]
        trace.numbers[t.GAIN] = _likelihood(pauses, trace.ends[t.END])


def visit_all(machine: int, trace: NativeTrace, replicas: Replicas, rungs: TraceRungs) -> None:
    runs = NativeRuns(machine, trace, replicas)
    for replica in range(len(replicas.held)):
        runs.take_up(replica, 1.0)
        note_visit(runs, rungs, 0, replica % VISITS)


def weigh_step(machine: int, trace: NativeTrace, index: int, value: int) -> None:
    checkpoint(machine)
    gain = t.log_density_gain(machine, trace, index, value)
    trace.numbers[t.GAIN] = gain + t.update(machine, trace, index, value) if gain > -INF else -INF


class NativeTempering(TraceLadder, NativeRMH):
    ladder: Ladder

    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_temperatures: int = 20,
        initial: Value = None,
    ) -> None:
        super().__init__(model, source, initial=initial)
        self.limit_rungs(number_of_temperatures)
        forms, laws = np.zeros(w.MOST_FORMS + 1, np.int64), np.zeros(FORMS, np.int64)
        self.replicas = Replicas(np.zeros(0, np.int64), self.sizes, forms, laws)
        self.unplaced: list[Ints] = []

    def roots(self) -> list[Ints]:
        return [*super().roots(), self.replicas.held, self.replicas.laws, *self.unplaced]

    def run_steps(self, thin: int, output: ChainOutput) -> None:
        self.rungs.counts[ROUND_LENGTH] = self.round_length * self.adapting
        while True:
            try:
                tuning = self.replicas, self.rungs, self.ladder
                self.drive(run_chain, tuning, scan_step, thin, output)
            except NotNative:
                # A leap may reach numbers that no run of any weight has.
                is_leap = self.rungs.counts[MOVE] >= FIRST_STEP + self.local_steps
                if not (is_leap and self.machine.is_intact):
                    raise
                self.code.refusals.clear()
                self.rungs.counts[MOVE] += 1
            except LambethError as error:
                self.pass_over(error)
            else:
                return

    def run_with(self, choices: Sequence[Value]) -> tuple[float, Any]:
        given = np.array([*map(self.code.constants.keep, choices)], np.int64)
        self.drive(hold_new_run, given, held := np.zeros(1, np.int64))
        if not held[0]:
            end = int(self.trace.ends[t.PROPOSED_END])
            return -INF, self.failure(end) if end else None
        self.unplaced.append(held)
        return float(self.trace.numbers[t.GAIN]), held

    def hold_runs(self, runs: Sequence[Ints]) -> None:
        sizes, self.unplaced = np.tile(self.sizes, len(runs)), []
        self.replicas = self.replicas._replace(held=np.concatenate(runs), sizes=sizes)
        self.drive(visit_all, self.replicas, self.rungs)
        self.trace.ends[t.BEST_END] = self.trace.ends[t.END]

    def select(self, replicas: Sequence[int], rungs: Sequence[int]) -> None:
        sizes = self.replicas.sizes.reshape(-1, SIZES, 2).take(rungs, 0)
        sizes[..., 1].clip(max=MOST_TRIES, out=sizes[..., 1])
        held = self.replicas.held.take(replicas)
        self.replicas = self.replicas._replace(held=held, sizes=sizes.ravel())

    def choices_of(self, replica: int) -> Sequence[Value]:
        words = read_record(int(self.replicas.held[replica]))[_PAUSES:]
        return [*map(self.machine.decode, words[len(words) // 2 :])]

    def bounds_of_forms(self) -> Sequence[tuple[float, float]]:
        return [self.machine.decode(law).bounds() for law in self.replicas.laws.tolist() if law]

    def failed_step(self, index: int) -> tuple[Value, Value]:
        old, fresh = int(self.trace.run.values[index]), self.trace.fresh
        new = int(fresh.values[0]) if fresh.pauses[0] == self.trace.run.pauses[index] else old
        # An entry from before a collection may point anywhere, so only a plain word is read.
        is_plain = not w.LEAST_ADDRESS <= new < w.BAND
        return self.machine.decode(old), self.machine.decode(new if is_plain else old)

    def log_ratio_of(self, index: int, value: Value) -> float:
        self.drive(weigh_step, index, self.code.constants.keep(value))
        return float(self.trace.numbers[t.GAIN])

    def snapshot(self) -> Any:
        return super().snapshot() if self.machine.is_intact else None
