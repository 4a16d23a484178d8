"""What searches for the likeliest run share.

A search tries candidates and gives out each that beats all before it, with its log joint density
as its weight. It ends after `number_of_samples` candidates, or else once `patience` of them in a
row have brought nothing. As a posterior, its answer is the best run alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ....stdlib.keyword_options import real
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value, truthy, vector_of
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...posterior.kept_choices import Keeper
from ...runtime.pauses import HISTORY, RESULT, Mode
from ..core.sampler import Statistics
from ..traces.algorithm_predicts import with_metadata
from ..traces.runner import TraceSampler
from ..traces.trace_snapshots import FrozenTrace

PATIENCE = 20_000


class ModeSearch(TraceSampler):
    records = False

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
        self.best = FrozenTrace((), (), -INF)
        self.tried = self.improved_at = 0

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return {"predict_candidates": True}

    def candidate(self) -> FrozenTrace:
        raise NotImplementedError

    def notes(self, state: FrozenTrace) -> dict[str, Value]:
        values = (value for _, value, _ in state.choices)
        return {"trace": vector_of(values)} if self.predict_trace else {}

    def burn(self, steps: int) -> int:
        self.advance(steps)
        return steps

    def advance(self, count: int, thin: int = 1) -> Draws:
        kept: list[tuple[Any, Any, dict[str, Value]]] = []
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
            draws.predicts = [with_metadata(predicts, **each) for predicts, each in pairs]
        return draws

    def statistics(self) -> Statistics:
        best = self.best
        if best.log_joint == -INF:
            return SearchStatistics(Draws([]), -INF, self.tried)
        mode = self.given([(best.end, best.log_joint, self.notes(best))])
        mode.best = best.log_joint, mode.values[0]
        mode.kept = Keeper().select(1, 0).with_histories([best.finished[HISTORY]])
        return SearchStatistics(mode, best.log_joint, self.tried)


@dataclass(frozen=True)
class SearchStatistics(Statistics):
    mode: Draws
    log_joint: Any
    candidates: int

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        best = max(parts, key=lambda part: part.log_joint)
        answer.chains, answer.mode = [best.mode], True
        answer.statistics["log_joint"] = float(best.log_joint)
        answer.statistics["candidates"] = sum(part.candidates for part in parts)
