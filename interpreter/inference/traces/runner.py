"""What every algorithm over paused runs needs: a current run, and results from finished ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....stdlib.distributions.underflow_checks import ROUNDED
from ....stdlib.errors import Position
from ....stdlib.mem_and_store import HOLDS_STATE, PREDICTS, Remembering
from ....stdlib.python_objects import latest
from ....stdlib.random import Source
from ....stdlib.registry import Effect
from ....stdlib.run_state import RUN, Run
from ....stdlib.values import Map, Seq, Table, Value, Vector, is_lazy, list_of, vector_of
from ....stdlib.values.interfaces import Stateful
from ....stdlib.weights import Weights
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...posterior.findings import NOTES, Notes
from ...posterior.kept_choices import Keeper, chosen_in, count_values
from ...runtime.error_positions import locate, located
from ...runtime.functions import node_of
from ...runtime.pauses import HISTORY, LOG_JOINT, MEMORY, RESULT, Mode, Pause
from ...runtime.stack_depth import SeldomCollecting
from ..core.initial_search import InitialSearch
from ..core.sampler import Sampler

_MEMORY, _UNREPEATABLE = int(Effect.MEMORY), int(Effect.RANDOM | Effect.EFFECTFUL)


class _Running(SeldomCollecting):
    """Makes a run the current one, and gives its faults their positions."""

    def __init__(self, run: Run, position: Position) -> None:
        self.run, self.position = run, position

    def __enter__(self) -> Run:
        self.token = RUN.set(self.run)
        super().__enter__()
        return self.run

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        super().__exit__(kind, error, traceback)
        try:
            if (
                isinstance(error, Exception)
                and (fault := locate(error, self.position)) is not error
            ):
                raise fault from error
        finally:
            RUN.reset(self.token)


def _own_histories(ends: Sequence[Pause], rows: NDArray[np.intp]) -> list[Any]:
    return [ends[row][HISTORY] for row in rows.tolist()]


class Runner:
    """Runs of one model, compiled to pause as `mode` says. Use them inside `running()`."""

    records = True
    """Whether its runs note their own histories, where the model keeps choices. One that moves a
    `Trace` has the choices already, and a history would hide that two runs have met again."""
    keeper: Keeper | None = None

    def __init__(self, model: Model, source: Source, mode: Mode) -> None:
        self.model = model
        self.source = source
        self.run = Run(source)
        self.run.forks = mode is not Mode.SAMPLES
        self.search = InitialSearch()
        effect = int(model.effect)  # Arithmetic on flags is slow, and a short stream would feel it.
        self.remembers = bool(effect & _MEMORY)
        self.is_repeatable = not effect & _UNREPEATABLE
        """Whether a run's choices fix all that it does."""
        self.lends_memory = bool(int(model.escaping) & _MEMORY)
        self.compile(mode)

    def compile(self, mode: Mode) -> None:
        model = self.model
        try:
            self.start = model.starter(mode, model.keeps and self.records)
        except Exception:
            with located(model.query.position):
                raise

    def running(self) -> AbstractContextManager[Run]:
        return _Running(self.run, self.model.query.position)

    def result(self, end: Pause) -> Value:
        """A finished run's result. What depends on the run's memory takes it along."""
        if self.remembers and (self.lends_memory or end[MEMORY].find(HOLDS_STATE, False)):
            return settled(end[RESULT], [end[MEMORY]])
        return end[RESULT]

    def draws(self, ends: Sequence[Pause], log_weights: Iterable[float] = ()) -> Draws:
        """The results and predicts of finished runs."""
        if not self.remembers:
            return Draws([end[RESULT] for end in ends])
        values, predicts, last = [], [], None
        for end, log_weight in zip_longest(ends, log_weights):
            if end is not last:
                last, value, made = end, self.result(end), end[MEMORY].find(PREDICTS, None)
                if marks := end[MEMORY].find(ROUNDED, None):
                    weight = np.inf if log_weight is None else log_weight
                    NOTES.get(Notes()).note_rounding(marks, weight)
            values.append(value)
            predicts.append(made)
        return Draws(values, predicts=predicts if any(predicts) else None)

    def weighted(
        self,
        finished: Sequence[Pause],
        weights: Weights,
        runs: int,
        histories: Callable[[Sequence[Pause], NDArray[np.intp]], Sequence[Any]] = _own_histories,
    ) -> Draws:
        """Weighted draws, out of so many runs of a program that drew its own choices."""
        ends, (hits, logs) = finished, weights.dominant()
        if len(alive := (logs > -np.inf).nonzero()[0]) < len(ends):
            ends, logs = [ends[index] for index in alive.tolist()], logs[alive]
        draws = self.draws(ends, logs)
        draws.log_weights, draws.attempts, draws.hits = logs, runs, hits
        if ends and self.model.scored:
            joints = [end[LOG_JOINT] for end in ends]
            draws.best = (best := max(joints)), draws.values[joints.index(best)]
        if ends and self.keeper:
            size = count_values(chosen_in(histories(finished, alive[:1])[0]))
            kept = self.keeper.select(len(ends), size, logs, hits)
            draws.kept = kept.with_histories(histories(finished, alive[kept.rows]))
        return draws


class TraceSampler(Runner, Sampler):
    """A sampler that works on the paused runs of its own model."""


def settled(value: Value, memory: list[Table]) -> Value:
    """A run's result, with the run's memory given to the functions and atoms in it."""
    if node_of(value):
        return Remembering(value, memory)
    if isinstance(value, Map):
        for key, item in value.items():
            if (made := settled(item, memory)) is not item:
                value = value.assoc(key, made)
    elif isinstance(value, Vector | Seq) and not is_lazy(value):
        items = [settled(item, memory) for item in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            return vector_of(items) if type(value) is Vector else list_of(items)
    elif isinstance(value, Stateful):
        return value.detach(memory[0])
    return latest(memory[0], value)
