"""Single-site Metropolis-Hastings: `lmh` proposes from the prior, `rmh` also takes small steps.

A step picks uniformly among a run's choices and its start. Starting again redraws everything, so
neither a hard constraint nor randomness outside the trace can trap the chain.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from math import floor
from operator import itemgetter
from typing import Any

import numpy as np

from ....stdlib.distributions.base import Scalar
from ....stdlib.noise.streams import NOISE
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import MISSING, Value, Vector, vector_of
from ....stdlib.weights import LogWeight
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...posterior.kept_choices import Kept, count_values
from ...runtime.pauses import ADDRESS, DISTRIBUTION, Mode, Pause, site_of
from ..core.initial_values import by_name
from ..core.sampler import Snapshot
from ..traces.initial_runs import initial_trace
from ..traces.runner import TraceSampler
from ..traces.trace import RESTART, Choice, Trace
from ..traces.trace_snapshots import generate
from .mh_outer_loop import MHSampler
from .noise_moves import NoiseProposals
from .single_site import step_choice

_VALUE = itemgetter(1)


class LMH(TraceSampler, MHSampler):
    records = False
    checks_names = True
    """Whether a name in `initial` that no first run meets is an error."""

    def __init__(self, model: Model, source: Source, *, initial: Value = None) -> None:
        super().__init__(model, source, Mode.SAMPLES)
        self.initial = by_name(initial)
        self.trace = Trace(self)
        self.noise = NoiseProposals(source) if model.has_noise else None
        self.propose: Callable[[int], bool] = self.redraw if self.noise else self.trace.move
        """Tries a move of the choice at an index, or at `RESTART`."""
        self.moves = 0
        self.best: tuple[LogWeight, Pause] = -INF, ()

    def step(self) -> bool:
        """Try one move, and say whether the run changed."""
        return self.propose(floor(next(self.source.uniforms) * (len(self.trace.choices) + 1)) - 1)

    def redraw(self, index: int) -> bool:
        """Propose a choice from its prior. A simulator's noise changes only in part."""
        if self.noise and index != RESTART:
            pause, value, score = self.trace.choices[index]
            if pause[DISTRIBUTION] is NOISE:
                return self.trace.move(index, self.noise.propose(pause[ADDRESS], value), score)
        return self.trace.move(index)

    def begin(self) -> None:
        if self.initial:
            initial_trace(self, self.initial, strict=self.checks_names).restore(self.trace)
        else:
            while self.trace.update(RESTART) is None:
                self.search.failed(self.trace.failure)
            self.trace.accept()
        self.best = self.trace.log_joint, self.trace.end

    def next_run(self) -> tuple[Pause, LogWeight]:
        """One draw with its log weight, for a stream that is too short to pay for a batch."""
        if not self.search.found:
            self.begin()
            self.search.found = True
        self.moves += self.step()
        self.steps += 1
        return self.trace.end, 0.0

    def count_choices(self) -> int:
        choices = self.trace.choices
        return count_values(map(_VALUE, choices)) if self.noise else len(choices)

    def count_moves(self) -> int:
        return self.moves

    def take_steps(self, count: int, thin: int, kept: Kept | None) -> Draws:
        trace, step, ends = self.trace, self.step, []
        joints: list[LogWeight] = []
        end, top = trace.end, self.best[0]
        marks = iter(((kept.rows + 1) * thin).tolist() if kept else ())
        mark, history, histories = next(marks, 0), None, []
        for taken in range(1, count * thin + 1):
            if step():
                self.moves += 1
                end, history = trace.end, None
                if trace.log_joint > top:
                    self.best = (top := trace.log_joint), end
            ends.append(end)
            joints.append(trace.log_joint)
            if taken == mark:
                histories.append(history := history or [*map(_VALUE, trace.choices)])
                mark = next(marks, 0)
        draws = self.draws(ends[thin - 1 :: thin])
        draws.extras["lp"] = np.array(joints[thin - 1 :: thin], float)
        if kept:
            kept.choices = kept.with_histories(histories).choices
        draws.best = self.best[0], self.result(self.best[1])
        return draws

    def snapshot(self) -> Snapshot | None:
        if not (self.markov and self.search.found):
            return None
        return {"choices": vector_of(map(self.record, self.trace.choices))}

    def record(self, choice: Choice) -> Vector:
        return Vector((_form_of(choice[0]), choice[1]))

    def restore(self, state: Snapshot) -> bool:
        """Replay the saved choices. A run that also has randomness outside its trace needs a new
        burn-in, since that is drawn afresh."""
        records, faithful = deque(state["choices"]), True

        def choose(pause: Pause) -> Value:
            nonlocal faithful
            faithful = faithful and bool(records) and records[0].items()[0] == _form_of(pause)
            return (
                self.restore_choice(pause, *records.popleft().items()[1:]) if faithful else MISSING
            )

        with self.running() as run:
            again = generate(self, self.start(run), choose)
        if again.log_joint == -INF:
            return False
        again.restore(self.trace)
        self.search.found, self.best = True, (again.log_joint, again.end)
        return faithful and self.is_repeatable

    def restore_choice(self, pause: Pause, value: Value, *tuning: Value) -> Value:
        return value


def _form_of(pause: Pause) -> str:
    position = site_of(pause).position
    return f"{position.line}:{position.column}"


class RMH(LMH):
    """With probability `alpha`, a number takes a normal step instead of a draw from its prior.

    Steps start at size `sigma`. During burn-in each address's size adapts.
    """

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
        self.propose = self.propose_step
        self.alpha = alpha
        self.sigma = float(sigma)
        self.sizes: dict[Any, tuple[float, float]] = {}

    def propose_step(self, index: int) -> bool:
        return step_choice(self, self.source, index, self.alpha, self.adapting)

    def shift(self, index: int, step: float) -> bool:
        pause, old, old_score = self.trace.choices[index]
        score = pause[DISTRIBUTION].score(old + step)
        return score > -INF and self.trace.move(index, old + step, score, score - old_score)

    def can_shift(self, index: int) -> bool:
        pause, value, score = self.trace.choices[index]
        return self.can_step(pause[DISTRIBUTION], value, score)

    def is_whole(self, index: int) -> bool:
        return type(self.trace.choices[index][1]) is int

    def step_size(self, index: int) -> tuple[float, float]:
        return self.sizes.get(self.trace.choices[index][0][ADDRESS], (self.sigma, 0))

    def set_step_size(self, index: int, size: float, tries: float) -> None:
        self.sizes[self.trace.choices[index][0][ADDRESS]] = size, tries

    def record(self, choice: Choice) -> Vector:
        return Vector((*super().record(choice), *self.sizes.get(choice[0][ADDRESS], ())))

    def restore_choice(self, pause: Pause, value: Value, *tuning: Value) -> Value:
        if tuning:
            self.sizes[pause[ADDRESS]] = tuning
        return value

    @staticmethod
    def can_step(distribution: Any, value: Value, score: LogWeight) -> bool:
        """Whether a value can take a random-walk step. That depends only on its family, since
        the step back must be possible too."""
        if distribution.family is None or type(score) is not float:
            return False
        return (
            type(value) is float
            if not distribution.discrete
            else isinstance(distribution, Scalar) and distribution.kind is int
        )
