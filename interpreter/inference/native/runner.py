"""What every native algorithm needs: machines, and draws from the runs that have ended."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np

from ....stdlib.errors import LambethError, Overflow
from ....stdlib.random import Source
from ....stdlib.run_state import EMPTY_MEMORY, RUN, Run
from ....stdlib.values import Value
from ....stdlib.weights import Weights, weight
from ...compiler.query_compiler import Model
from ...llvm import Floats, Ints, NativeSource
from ...native import words as w
from ...native.machine import Machine
from ...native.program import compile_model
from ...native.refusals import cannot_run
from ...native.runtime.calls import checkpoint, has_ended, hits_at, resume, start
from ...native.runtime.distributions import draw
from ...native.word_access import are_plain, plain_values, read_record, uniform_column
from ...native.words import Word, at, floats_at, is_record
from ...posterior.draws import Columns, Draws
from ...runtime.error_positions import located
from ...runtime.pauses import Mode, Pause
from ...syntax.core_tree import Site
from ..traces.runner import Runner


def outcome_of(end: Word) -> Word:
    """A finished run's result if that is all there is to it, and otherwise the run."""
    state, result = at(at(end)[w.STATE]), at(end)[w.RESULT]
    return end if is_record(result) | (state[w.PREDICTS] | state[w.PYTHON_MEMORY] != 0) else result


def run_pilot(machine: int, done: Ints, runs: int, draws: bool) -> None:
    while done[0] < runs:
        checkpoint(machine)
        pause = start(machine)
        while not has_ended(pause):
            value = w.NIL if draws else draw(machine, at(pause)[w.DISTRIBUTION])
            pause = resume(machine, pause, value)
        done[0] += 1


def read_ends(machine: int, ends: Ints, outcomes: Ints, joints: Floats) -> None:
    for row in range(len(ends)):
        outcomes[row], joints[row] = outcome_of(ends[row]), floats_at(ends[row])[w.LOG_JOINT]


def read_hits(machine: int, pauses: Ints, hits: Ints) -> None:
    for row in range(len(pauses)):
        hits[row] = hits_at(pauses[row])


def hits_of(machine: Machine, pauses: Ints) -> Ints | None:
    """The point masses that each of some runs has observed, unless no run ever has."""
    if not machine.has_hits:
        return None
    machine.invoke(read_hits, pauses, hits := np.empty_like(pauses))
    return hits


def read_histories(machine: int, ends: Ints, stops: Ints, chosen: Ints) -> int:
    """Write some runs' choices one after another if there is room, and return their number."""
    total = 0
    for row in range(len(ends)):
        link = at(ends[row])[w.HISTORY]
        while link != w.NIL:
            total, link = total + 1, at(link)[2]
        stops[row], place, link = total, total, at(ends[row])[w.HISTORY]
        while (link != w.NIL) & (total <= len(chosen)):
            place -= 1
            chosen[place], link = at(link)[1], at(link)[2]
    return total


class WordHistory:
    """One run's choices, as words that need no record. They are decoded when asked for."""

    __slots__ = ("start", "stop", "words")

    def __init__(self, words: Ints, start: int, stop: int) -> None:
        self.words, self.start, self.stop = words, start, stop

    def __iter__(self) -> Iterator[Value]:
        return iter(plain_values(self.words[self.start : self.stop]))


def histories_of(machine: Machine, chosen: Ints, stops: Sequence[int]) -> list[Any]:
    """The choices of some runs, given all their words and where those of each run stop."""
    if are_plain(chosen):
        return [*map(WordHistory, repeat(chosen), (0, *stops), stops)]
    spans = zip((0, *stops), stops, strict=False)
    values = [*map(machine.decode, chosen.tolist())]
    return [values[start:stop] for start, stop in spans]


def read_choices(machine: Machine, ends: Ints) -> list[Any]:
    """The choices of some finished runs, from their histories."""
    stops = np.empty_like(ends)
    chosen = np.empty(machine.invoke(read_histories, ends, stops, stops[:0]), np.int64)
    machine.invoke(read_histories, ends, stops, chosen)
    return histories_of(machine, chosen, stops.tolist())


class NativeRunner(Runner):
    """Runs of one model as machine code, compiled to pause as `mode` says."""

    barriers = 0
    """How many stages its last sweep had."""

    def __init__(self, model: Model, source: Source, mode: Mode) -> None:
        super().__init__(model, source, mode)
        self.native_source = NativeSource(source.below(1 << 127))

    def compile(self, mode: Mode) -> None:
        with located(self.model.query.position):
            self.code = compile_model(self.model, mode, records=self.model.keeps and self.records)

    def new_machine(self) -> Machine:
        """A machine whose draws go on from those of the last one that was `retire`d."""
        return Machine(self.code, self.run, self.native_source)

    def retire(self, machine: Machine) -> None:
        self.native_source.state[:] = machine.words[:4]
        machine.close()

    def crossings_a_run(self, runs: int) -> float:
        """How much a run calls Python: one for each call, and for each record that crosses."""
        machine, done = Machine(self.code, Run(Source(0)), NativeSource(0)), np.zeros(1, np.int64)
        token = RUN.set(machine.run)
        try:
            with suppress(Overflow):
                machine.call(run_pilot, done, 1, self.code.program.mode.draws)
                machine.crossings = 0  # The first run has worked out the invariants.
                machine.call(run_pilot, done, 1 + runs, self.code.program.mode.draws)
        except LambethError as error:
            raise cannot_run("a query whose first runs fail") from error
        finally:
            RUN.reset(token)
            machine.close()
        return machine.crossings / runs

    def failure(self, end: Word) -> Site:
        """Where a run of weight zero stopped."""
        return self.code.program.sites[read_record(end)[w.RESULT] - w.ZERO]

    def python_ends(self, machine: Machine, outcomes: Ints) -> list[Pause]:
        made: dict[Word, Pause] = {}
        for word in dict.fromkeys(words := outcomes.tolist()):
            if w.LEAST_ADDRESS <= word < w.BAND:
                made[word] = machine.python_end(word, with_memos=self.lends_memory)
            else:
                made[word] = None, machine.decode(word), EMPTY_MEMORY, 0.0, None, 0.0
        return [*map(made.__getitem__, words)]

    def native_draws(self, machine: Machine, outcomes: Ints, logs: Any = ()) -> Draws:
        """The results and predicts of runs, from what `outcome_of` gave for each."""
        if len(outcomes) and (column := uniform_column(outcomes)) is not None:
            return Draws(Columns(len(column), {(): column}, column.item))
        if are_plain(outcomes):
            return Draws(plain_values(outcomes))
        return self.draws(self.python_ends(machine, outcomes), logs)

    def weighted_draws(self, machine: Machine, ends: Ints, logs: Floats, runs: int) -> Draws:
        """Weighted draws, out of so many runs of a program that drew its own choices."""
        hits, logs = Weights(logs, hits_of(machine, ends)).dominant()
        if not (alive := logs > -np.inf).all():
            ends, logs = ends[alive], logs[alive]
        outcomes, joints = np.empty_like(ends), np.empty(len(ends))
        machine.invoke(read_ends, ends, outcomes, joints)
        draws = self.native_draws(machine, outcomes, logs)
        draws.log_weights, draws.attempts, draws.hits = logs, runs, hits
        if len(ends):
            draws.best = weight(hits, float(joints.max())), draws.values[int(joints.argmax())]
        if len(ends) and self.keeper:
            size = machine.invoke(read_histories, ends[:1], outcomes, outcomes[:0])
            kept = self.keeper.select(len(ends), size, logs, hits)
            draws.kept = kept.with_histories(read_choices(machine, ends[kept.rows]))
        return draws
