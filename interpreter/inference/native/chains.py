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
from ...native.marshalling import cannot_run, read_record
from ...native.runtime.calls import burn_fuel, checkpoint, has_ended, release, resume, start
from ...native.runtime.distributions import TRAITS, WHOLE, draw, score
from ...native.words import at, box_float, is_float, is_int, source_in, unbox_float
from ...posterior.draws import Draws, concatenate
from ...posterior.kept_choices import Kept
from ...runtime.pauses import Mode
from ..core.batch_sizing import Pacer
from ..core.initial_values import INITIAL_TRIES, by_name
from ..core.sampler import Control, Snapshot
from ..mcmc.mh_outer_loop import MHSampler
from ..mcmc.step_sizes import adapted_step_size, whole_step
from ..traces.initial_runs import initial_choices
from . import trace as t
from .runner import NativeRunner, histories_of, hits_of, outcome_of
from .trace import RESTART, NativeTrace, move

_BATCH = 1 << 14
"""Results are roots until they are decoded, so few wait at once."""
_SIZES = 1 << 12


class ChainOutput(NamedTuple):
    outcomes: Ints
    marks: Ints
    """The rows whose choices are to be kept, and then -1."""
    stops: Ints
    chosen: Ints
    log_joints: Floats


def lmh_step(machine: int, trace: NativeTrace, sizes: Floats) -> bool:
    counts, source = trace.counts, source_in(machine)
    index, value, slot = source.below(counts[t.COUNT] + 1) - 1, w.NIL, -1
    log_ratio = sys.float_info.max if trace.ends[t.END] == w.NIL else 0.0
    if index != RESTART:
        pause, old = trace.run.pauses[index], trace.run.values[index]
        law = at(pause)[w.DISTRIBUTION]
        if (
            len(sizes) > 0
            and _can_step(machine, law, old)
            and source.uniform() < trace.numbers[t.ALPHA]
        ):
            slot = 2 * (at(pause)[w.ADDRESS] >> 20 & _SIZES - 1)
            step = sizes[slot] * source.normal()
            value = box_float(unbox_float(old) + step) if is_float(old) else old + whole_step(step)
            is_valid = is_float(old) | (is_int(value) & (abs(step) < w.LARGEST_INT))
            log_ratio = score(machine, law, value) - trace.run.scores[index] if is_valid else -INF
        else:
            value = draw(machine, law)
            if value == old:
                return False
    moved = log_ratio > -INF and move(machine, trace, index, value, log_ratio)
    if (slot >= 0) & (counts[t.ADAPTING] != 0):
        sizes[slot] = adapted_step_size(sizes[slot], moved, sizes[slot + 1])
        sizes[slot + 1] += 1.0
    return moved


def _can_step(machine: int, law: w.Word, value: w.Word) -> bool:
    kind = at(law)[0] & 255
    if kind == w.SCALAR:
        return is_float(value) | bool(TRAITS[at(law)[w.METHODS]] & WHOLE)
    if (kind == w.OBJECT) & is_float(value) & (at(law)[w.FAMILY] != 0):
        is_continuous = in_python(machine, _is_continuous, law) == w.TRUE
        return is_continuous and t.hits_by_choice(machine, law, value) == 0
    return kind == w.MIXTURE


def _is_continuous(distribution: Any) -> bool:
    return not distribution.discrete


def run_chain(
    machine: int, trace: NativeTrace, sizes: Floats, step: Any, thin: int, output: ChainOutput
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
            if step(machine, trace, sizes):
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
    counts, fresh = trace.counts, trace.fresh
    while counts[t.TAKEN] < attempts:
        checkpoint(machine)
        pause, made = start(machine), 0
        while not has_ended(pause):
            if made + 1 >= len(fresh.pauses):
                in_python(machine, "grow_arrays")
            law = at(pause)[w.DISTRIBUTION]
            value = given[made] if made < len(given) else draw(machine, law)
            fresh.pauses[made], fresh.values[made] = pause, value
            fresh.scores[made] = score(machine, law, value)
            if not fresh.scores[made] > -INF:
                return 0
            pause, made = resume(machine, pause, value), made + 1
        trace.ends[t.PROPOSED_END] = pause
        if t.weight_at(pause) > -INF:
            counts[t.FIRST], counts[t.STOP], counts[t.FRESH] = 0, counts[t.COUNT], made
            t.accept(machine, trace)
            trace.numbers[t.BEST], trace.ends[t.BEST_END] = trace.numbers[t.LOG_JOINT], pause
            return 1
        counts[t.TAKEN] += 1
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
        """Each step size, followed by its number of tries, by the hash of an address."""
        self.waiting: list[Ints] = []
        """Further words that a collection must keep."""
        if not self.is_repeatable:
            self.trace.counts[t.CREDIT] = -1 << 62

    def drive(self, driver: Callable[..., Any], *arguments: Any) -> int:
        """Call a driver on the machine and the trace, whose arrays grow as it needs."""
        self.machine.roots = lambda: [*t.trace_roots(self.trace), *self.waiting]
        try:
            while True:
                try:
                    return self.machine.call(driver, self.trace, *arguments)
                except ArraysFull:
                    self.trace = t.new_trace(4 * len(self.trace.links), self.trace)
        finally:
            self.machine.roots = tuple

    def replay(self, choices: Iterable[Value], attempts: int = 1) -> bool:
        """Take the run that has these choices, and say whether it has any weight."""
        given = np.array([*map(self.code.constants.keep, choices)], np.int64)
        self.trace.counts[t.TAKEN] = 0
        return bool(self.drive(extend_trace, given, attempts))

    def begin(self) -> None:
        if self.initial:
            if not self.replay(initial_choices(self, self.initial), INITIAL_TRIES):
                raise cannot_run("these initial values, with randomness outside the trace")
            return
        counts, unused = self.trace.counts, np.zeros(1, np.int64)
        output = ChainOutput(unused, unused, unused, unused, np.zeros(1))
        for first, stop in Pacer().slices(1 << 62):
            counts[t.TAKEN] = 0
            self.drive(run_chain, self.sizes, self.step, stop - first, output)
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
            self.drive(run_chain, self.sizes, self.step, thin, output)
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
            self.search.found = self.replay(each[1] for each in records)
        if len(state.get("sizes", ())) == len(self.sizes) > 0:
            self.sizes[:] = state["sizes"]
        return self.search.found and self.is_repeatable and self._forms() == [x[0] for x in records]


class NativeRMH(NativeLMH):
    """With probability `alpha`, a number takes a normal step, whose size starts at `sigma`."""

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
        self.sizes = np.tile([float(sigma), 0.0], _SIZES)
