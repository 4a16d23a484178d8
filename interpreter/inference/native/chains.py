"""The samplers `lmh` and `rmh` in machine code. `mcmc/trace_mh.py` describes their steps."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value, Vector, vector_of
from ....stdlib.weights import weight
from ...compiler.query_compiler import Model
from ...llvm import Floats, Ints
from ...native import words as w
from ...native.arenas import ArraysFull
from ...native.linkage import in_python
from ...native.refusals import cannot_run
from ...native.runtime.calls import burn_fuel, checkpoint, release
from ...native.runtime.distributions import TRAITS, WHOLE, draw
from ...native.word_access import read_record
from ...native.words import at, box_float, is_float, is_int, source_in, unbox_float
from ...posterior.draws import Draws, concatenate
from ...posterior.kept_choices import Kept
from ...runtime.pauses import Mode
from ..core.batch_sizing import Pacer
from ..core.initial_values import INITIAL_TRIES, by_name
from ..core.sampler import Control, Snapshot
from ..mcmc.mh_outer_loop import MHSampler
from ..mcmc.single_site import step_choice
from ..traces.initial_runs import initial_choices
from . import trace as t
from .runner import NativeRunner, histories_of, hits_of, outcome_of
from .trace import RESTART, NativeTrace, move

_BATCH = 1 << 14
"""Results are roots until they are decoded, so few wait at once."""
SIZES = 1 << 12


class ChainOutput(NamedTuple):
    outcomes: Ints
    marks: Ints
    """The rows whose choices are to be kept, and then -1."""
    stops: Ints
    chosen: Ints
    log_joints: Floats


class NativeSiteMoves(NamedTuple):
    """The `SiteMoves` of machine code."""

    machine: int
    trace: NativeTrace
    sizes: Floats
    """Each step size, followed by its number of tries, by the hash of an address."""

    def redraw(self, index: int) -> bool:
        machine, trace, _ = self
        value, log_ratio = w.NIL, sys.float_info.max if trace.ends[t.END] == w.NIL else 0.0
        if index != RESTART:
            value = draw(machine, at(trace.run.pauses[index])[w.DISTRIBUTION])
            if value == trace.run.values[index]:
                return False
        return move(machine, trace, index, value, log_ratio)

    def shift(self, index: int, step: float) -> bool:
        machine, trace, _ = self
        value = add_step(trace.run.values[index], step)
        log_ratio = t.log_density_gain(machine, trace, index, value)
        return log_ratio > -INF and move(machine, trace, index, value, log_ratio)

    def can_shift(self, index: int) -> bool:
        machine, value = self.machine, self.trace.run.values[index]
        law = at(self.trace.run.pauses[index])[w.DISTRIBUTION]
        kind = at(law)[0] & 255
        if kind == w.SCALAR:
            return is_float(value) | bool(TRAITS[at(law)[w.METHODS]] & WHOLE)
        if (kind == w.OBJECT) & is_float(value) & (at(law)[w.FAMILY] != 0):
            is_continuous = in_python(machine, is_continuous_law, law) == w.TRUE
            return is_continuous and t.hits_by_choice(machine, law, value) == 0
        return kind == w.MIXTURE

    def is_whole(self, index: int) -> bool:
        return is_int(self.trace.run.values[index])

    def step_size(self, index: int) -> tuple[float, float]:
        slot = _size_slot(self.trace.run.pauses[index])
        return self.sizes[slot], self.sizes[slot + 1]

    def set_step_size(self, index: int, size: float, tries: float) -> None:
        slot = _size_slot(self.trace.run.pauses[index])
        self.sizes[slot], self.sizes[slot + 1] = size, tries


def _size_slot(pause: int) -> int:
    return 2 * (at(pause)[w.ADDRESS] >> 20 & SIZES - 1)


def add_step(value: int, step: float) -> int:
    """A number after a step. An integer that would no longer fit a word stays as it is."""
    if is_float(value):
        return box_float(unbox_float(value) + step)
    fits = abs(step) < w.LARGEST_INT and is_int(value + int(step))
    return value + int(step) if fits else value


def lmh_step(machine: int, trace: NativeTrace, sizes: Floats) -> bool:
    index = source_in(machine).below(trace.counts[t.COUNT] + 1) - 1
    return NativeSiteMoves(machine, trace, sizes).redraw(index)


def rmh_step(machine: int, trace: NativeTrace, sizes: Floats) -> bool:
    source: Any = source_in(machine)
    moves, index = NativeSiteMoves(machine, trace, sizes), source.below(trace.counts[t.COUNT] + 1)
    return step_choice(
        moves, source, index - 1, trace.numbers[t.ALPHA], trace.counts[t.ADAPTING] != 0
    )


def is_continuous_law(distribution: Any) -> bool:
    return not distribution.discrete


def run_chain(
    machine: int, trace: NativeTrace, tuning: Any, step: Any, thin: int, output: ChainOutput
) -> None:
    """Take `thin` steps for each row of the output, or stop where `chosen` is too short.

    A chain that has no run yet only seeks one.
    """
    counts, ends = trace.counts, trace.ends
    while counts[t.ROW] < len(output.outcomes):
        while counts[t.TAKEN] < thin:
            checkpoint(machine)
            burn_fuel(machine, 0, 0)
            is_seeking = ends[t.END] == w.NIL
            if step(machine, trace, tuning):
                counts[t.MOVES] += 1
                if is_seeking | (trace.numbers[t.LOG_JOINT] > trace.numbers[t.BEST]):
                    trace.numbers[t.BEST], ends[t.BEST_END] = (
                        trace.numbers[t.LOG_JOINT],
                        ends[t.END],
                    )
                if is_seeking:
                    return
            else:
                release(machine)
            counts[t.TAKEN] += 1
        if ends[t.END] == w.NIL:
            return
        if output.marks[counts[t.MARKED]] == counts[t.ROW]:
            first, stop = counts[t.WRITTEN], counts[t.WRITTEN] + counts[t.COUNT]
            if stop > len(output.chosen):
                return
            output.chosen[first:stop] = trace.run.values
            output.stops[counts[t.MARKED]] = counts[t.WRITTEN] = stop
            counts[t.MARKED] += 1
        output.outcomes[counts[t.ROW]] = outcome_of(ends[t.END])
        output.log_joints[counts[t.ROW]] = trace.numbers[t.LOG_JOINT]
        counts[t.ROW] += 1
        counts[t.TAKEN] = 0


def extend_trace(machine: int, trace: NativeTrace, given: Ints, attempts: int) -> int:
    """Make runs whose first choices are given, and keep the first that has any weight."""
    while trace.counts[t.TAKEN] < attempts:
        checkpoint(machine)
        if t.generate(machine, trace, given):
            trace.numbers[t.BEST] = trace.numbers[t.LOG_JOINT]
            trace.ends[t.BEST_END] = trace.ends[t.END]
            return 1
        trace.counts[t.TAKEN] += 1
    return 0


class NativeLMH(NativeRunner, MHSampler):
    records = False
    longest_burn = 5_000_000
    step: ClassVar[Callable[..., bool]] = staticmethod(lmh_step)
    """Tries one move, and says whether the run changed."""

    def __init__(self, model: Model, source: Source, *, initial: Value = None) -> None:
        super().__init__(model, source, Mode.SAMPLES)
        self.initial = by_name(initial)
        self.machine = self.new_machine()
        self.trace = t.new_trace(64)
        self.sizes = np.zeros(0)
        self.waiting: list[Ints] = []
        """Further words that a collection must keep."""
        if not self.is_repeatable:
            self.trace.counts[t.CREDIT] = -1 << 62

    def roots(self) -> list[Ints]:
        return [*t.trace_roots(self.trace), *self.waiting]

    def run_steps(self, thin: int, output: ChainOutput) -> None:
        self.drive(run_chain, self.sizes, self.step, thin, output)

    def drive(self, driver: Callable[..., Any], *arguments: Any) -> int:
        """Call a driver on the machine and the trace, whose arrays grow as it needs."""
        self.machine.roots = self.roots
        try:
            while True:
                try:
                    return self.machine.call(driver, self.trace, *arguments)
                except ArraysFull:
                    self.trace = t.new_trace(4 * len(self.trace.links), self.trace)
        finally:
            self.machine.roots = tuple

    def take_run(self, choices: Iterable[Value], attempts: int = 1) -> bool:
        """Take the run that has these choices, and say whether it has any weight."""
        given = np.array([*map(self.code.constants.keep, choices)], np.int64)
        self.trace.counts[t.TAKEN] = 0
        return bool(self.drive(extend_trace, given, attempts))

    def begin(self) -> None:
        if self.initial:
            if not self.take_run(initial_choices(self, self.initial), INITIAL_TRIES):
                raise cannot_run("these initial values, with randomness outside the trace")
            return
        counts, unused = self.trace.counts, np.zeros(1, np.int64)
        output = ChainOutput(unused, unused, unused, unused, np.zeros(1))
        for first, stop in Pacer().slices(1 << 62):
            counts[t.TAKEN] = 0
            self.run_steps(stop - first, output)
            if self.trace.ends[t.END]:
                counts[t.MOVES] = 0
                return
            end = int(self.trace.ends[t.PROPOSED_END])
            self.search.failed(self.failure(end) if end else None, stop - first)

    def count_choices(self) -> int:
        return int(self.trace.counts[t.COUNT])

    def count_moves(self) -> int:
        return int(self.trace.counts[t.MOVES])

    def take_steps(self, count: int, thin: int, kept: Kept | None) -> Draws:
        rows = kept.rows if kept else np.zeros(0, np.int64)
        machine, batches, histories = self.machine, [], []
        for first in range(0, count, _BATCH):
            size = min(_BATCH, count - first)
            marks = rows[rows.searchsorted(first) : rows.searchsorted(first + size)] - first
            output = self._fill(size, thin, marks)
            batches.append(self.native_draws(machine, output.outcomes))
            batches[-1].extras["lp"] = output.log_joints
            histories += histories_of(machine, output.chosen, output.stops.tolist())
        draws = concatenate(batches)
        if kept:
            kept.choices = kept.with_histories(histories).choices
        best = machine.python_end(int(self.trace.ends[t.BEST_END]), with_memos=self.lends_memory)
        hits = hits_of(machine, self.trace.ends[t.BEST_END :])
        top = weight(0 if hits is None else int(hits[0]), float(self.trace.numbers[t.BEST]))
        draws.best = top, self.result(best)
        return draws

    def _fill(self, size: int, thin: int, marks: Ints) -> ChainOutput:
        counts = self.trace.counts
        counts[t.TAKEN : t.ADAPTING], counts[t.ADAPTING] = 0, self.adapting
        chosen = np.zeros(len(marks) * (2 * self.count_choices() + 2), np.int64)
        output = ChainOutput(
            np.zeros(size, np.int64), np.append(marks, -1), marks.copy(), chosen, np.empty(size)
        )
        while True:
            self.waiting = [output.outcomes, output.chosen]
            self.run_steps(thin, output)
            self.waiting = []
            if counts[t.ROW] == size:
                return output._replace(chosen=output.chosen[: counts[t.WRITTEN]].copy())
            room = len(output.chosen) + self.count_choices()
            output = output._replace(chosen=np.pad(output.chosen, (0, room)))

    def _forms(self) -> list[str]:
        pauses = self.trace.run.pauses[: self.count_choices()].tolist()
        sites = (self.code.program.site_of(read_record(pause)[w.CODE]) for pause in pauses)
        return [f"{site.position.line}:{site.position.column}" for site in sites]

    def interim(self, control: Control) -> Draws:
        return super().interim(control) if self.machine.is_intact else Draws([])

    def snapshot(self) -> Snapshot | None:
        if not (self.search.found and self.machine.is_intact):
            return None
        values = map(self.machine.decode, self.trace.run.values[: self.count_choices()].tolist())
        choices = vector_of(map(Vector, zip(self._forms(), values, strict=True)))
        return {"choices": choices, "sizes": self.sizes.copy()}

    def restore(self, state: Snapshot) -> bool:
        """Replay the saved choices. A run that also has randomness outside its trace needs a new
        burn-in, since that is drawn afresh."""
        records = [each.items() for each in state["choices"]]
        with self.running():
            self.search.found = self.take_run(each[1] for each in records)
        if len(state.get("sizes", ())) == len(self.sizes) > 0:
            self.sizes[:] = state["sizes"]
        return self.search.found and self.is_repeatable and self._forms() == [x[0] for x in records]


class NativeRMH(NativeLMH):
    """With probability `alpha`, a number takes a normal step, whose size starts at `sigma`."""

    step = staticmethod(rmh_step)

    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        alpha: float = 0.5,
        sigma: float = 1,
        initial: Value = None,
    ) -> None:
        super().__init__(model, source, initial=initial)
        self.trace.numbers[t.ALPHA] = alpha
        self.sizes = np.tile([float(sigma), 0.0], SIZES)
