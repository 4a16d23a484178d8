"""What searches for the likeliest run share.

A search tries candidates and gives out each that beats all before it, with its log joint density
as its weight. It ends after `number_of_samples` candidates, or else once `patience` of them in a
row have brought nothing. As a posterior, its answer is the best run alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ....stdlib.numeric import INF
from ....stdlib.options import real
from ....stdlib.random import Source
from ....stdlib.values import Value, truthy, vector_of
from ...compiler.programs import Model
from ...posterior.answers import Answer
from ...posterior.draws import Draws
from ...posterior.kept_choices import Keeper
from ...runtime.pauses import HISTORY, RESULT, Mode
from ..traces.metadata import noted
from ..traces.runner import TraceSampler
from ..traces.states import State

PATIENCE = 20_000


class ModeSearch(TraceSampler):
    travels = records = False

    def __init__(
        self,
        model: Model,
        source: Source,
        predict_trace: bool,
        predict_candidates: bool,
        number_of_samples: int | None,
        patience: int,
    ) -> None:
        super().__init__(model, source, Mode.SAMPLES)
        self.predict_trace = truthy(predict_trace)
        self.predict_candidates = truthy(predict_candidates)
        self.limit = number_of_samples or INF
        endless = self.predict_candidates or number_of_samples
        self.patience = INF if endless else real(patience, "patience", 1)
        self.best = State((), (), -INF)
        self.tried = self.improved_at = 0

    @classmethod
    def suggested(cls, draws: int) -> dict[str, Any]:
        return {"predict_candidates": True}

    def candidate(self) -> State:
        raise NotImplementedError

    def notes(self, state: State) -> dict[str, Value]:
        values = (value for _, value, _ in state.choices)
        return {"trace": vector_of(values)} if self.predict_trace else {}

    def advance(self, count: int, thin: int = 1) -> Draws:
        kept: list[tuple[Any, Any, dict[str, Value]]] = []
        with self.running():
            while count and not self.finished:
                state = self.candidate()
                if state.log_joint == -INF and not self.search.found:
                    self.search.failed(state.end[RESULT])
                    continue
                self.search.found = True
                self.tried, count = self.tried + 1, count - 1
                # The margin is for rounding: the same run may be summed in another order.
                if state.log_joint - self.best.log_joint > 1e-9:
                    self.best, self.improved_at = state, self.tried
                if state is self.best or (self.predict_candidates and state.log_joint > -INF):
                    kept.append((state.end, state.log_joint, self.notes(state)))
                self.finished = self.tried >= min(self.limit, self.improved_at + self.patience)
            return self.given(kept)

    def given(self, kept: list[tuple[Any, Any, dict[str, Value]]]) -> Draws:
        if not kept:
            return Draws([])
        ends, log_joints, notes = zip(*kept, strict=True)
        draws = self.draws(ends)
        draws.log_weights = np.array(log_joints, dtype=np.float64)
        if any(notes):
            pairs = zip(draws.predicts or [None] * len(draws), notes, strict=True)
            draws.predicts = [noted(predicts, **each) for predicts, each in pairs]
        return draws

    @classmethod
    def report(cls, jobs: Sequence[Self], answer: Answer) -> None:
        job = max(jobs, key=lambda job: job.best.log_joint)
        mode = job.given([(job.best.end, job.best.log_joint, job.notes(job.best))])
        mode.best = job.best.log_joint, mode.values[0]
        mode.kept = Keeper().select(1, 0).with_histories([job.best.finished[HISTORY]])
        answer.chains, answer.mode = [mode], True
        answer.statistics["log_joint"] = float(job.best.log_joint)
        answer.statistics["candidates"] = sum(each.tried for each in jobs)
