"""Single-site Metropolis-Hastings: `lmh` proposes from the prior, `rmh` also takes small steps.

A step picks uniformly among a run's choices and its start. Starting again redraws everything, so
neither a hard constraint nor randomness outside the trace can trap the chain.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from math import exp, floor
from operator import itemgetter
from typing import Any

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.registry import Effect
from ....stdlib.values import MISSING, Value, Vector, vector_of
from ....stdlib.weights import LogWeight
from ...compiler.programs import Model
from ...posterior.draws import Draws
from ...runtime.pauses import ADDRESS, DISTRIBUTION, Mode, Pause, site_of
from ..core.sampler import MoveCounts, Snapshot, Statistics
from ..traces.runner import TraceSampler
from ..traces.states import run_on
from ..traces.trace import RESTART, Chain, Choice

_VALUE = itemgetter(1)


class LMH(TraceSampler):
    markov = True
    records = False

    def __init__(self, model: Model, source: Source) -> None:
        super().__init__(model, source, Mode.SAMPLES)
        self.chain = Chain(self)
        self.propose: Callable[[int], bool] = self.chain.move
        """Tries a move of the choice at an index, or at `RESTART`."""
        self.steps = self.moves = 0
        self.best: tuple[LogWeight, Pause] = -INF, ()

    def step(self) -> bool:
        """Try one move, and say whether the run changed."""
        return self.propose(floor(next(self.source.uniforms) * (len(self.chain.choices) + 1)) - 1)

    def advance(self, count: int, thin: int = 1) -> Draws:
        chain, step, ends = self.chain, self.step, []
        if not self.search.found:
            chain.begin()
            self.best = chain.log_joint, chain.end
        end, top = chain.end, self.best[0]
        kept = self.keeper.select(count, len(chain.choices)) if self.keeper else None
        marks = iter(((kept.rows + 1) * thin).tolist() if kept else ())
        mark, history, histories = next(marks, 0), None, []
        for taken in range(1, count * thin + 1):
            if step():
                self.moves += 1
                end, history = chain.end, None
                if chain.log_joint > top:
                    self.best = (top := chain.log_joint), end
            ends.append(end)
            if taken == mark:
                histories.append(history := history or [*map(_VALUE, chain.choices)])
                mark = next(marks, 0)
        self.steps += count * thin
        draws = self.draws(ends[thin - 1 :: thin])
        draws.kept = kept and kept.with_histories(histories)
        draws.best = self.best[0], self.result(self.best[1])
        return draws

    def snapshot(self) -> Snapshot | None:
        if not (self.markov and self.search.found):
            return None
        return {"choices": vector_of(map(self.record, self.chain.choices))}

    def record(self, choice: Choice) -> Vector:
        return Vector((_form_of(choice[0]), choice[1]))

    def restore(self, state: Snapshot) -> bool:
        """Randomness outside the trace is drawn afresh, so then the chain must settle again."""
        records, faithful = deque(state["choices"]), True

        def choose(pause: Pause) -> Value:
            nonlocal faithful
            faithful = faithful and bool(records) and records[0].items()[0] == _form_of(pause)
            return self.recalled(pause, *records.popleft().items()[1:]) if faithful else MISSING

        with self.running() as run:
            again = run_on(self, self.start(run), choose)
        if again.log_joint == -INF:
            return False
        again.restore(self.chain)
        self.search.found, self.best = True, (again.log_joint, again.end)
        return faithful and not self.model.effect & (Effect.RANDOM | Effect.EFFECTFUL)

    def recalled(self, pause: Pause, value: Value, *tuning: Value) -> Value:
        return value

    def statistics(self) -> Statistics:
        return MoveCounts(self.steps, self.moves)


def _form_of(pause: Pause) -> str:
    position = site_of(pause).position
    return f"{position.line}:{position.column}"


class RMH(LMH):
    """With probability `alpha`, a number takes a normal step instead of a draw from its prior.

    Steps start at size `sigma`. During burn-in each address's size adapts towards an acceptance
    rate of 0.44, the best in one dimension (Roberts and Rosenthal, 2009).
    """

    def __init__(
        self, model: Model, source: Source, *, alpha: float = 0.5, sigma: float = 1
    ) -> None:
        super().__init__(model, source)
        self.propose = self.nudge
        self.alpha = alpha
        self.sigma = float(sigma)
        self.sizes: dict[Any, tuple[float, int]] = {}
        self.adapting = False

    def burn(self, steps: int) -> int:
        self.adapting = True
        self.advance(1, steps)
        self.adapting = False
        return steps

    def nudge(self, index: int) -> bool:
        if index == RESTART:
            return self.chain.move(RESTART)
        pause, old, old_score = self.chain.choices[index]
        distribution = pause[DISTRIBUTION]
        if not self.can_step(distribution, old, old_score) or self.source.uniform() >= self.alpha:
            return self.chain.move(index)
        size, tries = self.sizes.get(pause[ADDRESS], (self.sigma, 0))
        step = size * self.source.normal()
        value = old + (int(step) + (1 if step > 0 else -1) if type(old) is int else step)
        score = distribution.score(value)
        moved = score > -INF and self.chain.move(index, value, score, score - old_score)
        if self.adapting:
            size *= exp((moved - 0.44) * 2 / (1 + tries / 10) ** 0.6)
            self.sizes[pause[ADDRESS]] = min(max(size, 1e-100), 1e100), tries + 1
        return bool(moved)

    def record(self, choice: Choice) -> Vector:
        return Vector((*super().record(choice), *self.sizes.get(choice[0][ADDRESS], ())))

    def recalled(self, pause: Pause, value: Value, *tuning: Value) -> Value:
        if tuning:
            self.sizes[pause[ADDRESS]] = tuning
        return value

    @staticmethod
    def can_step(distribution: Any, value: Value, score: LogWeight) -> bool:
        """A step must be possible back as well as forth, so this depends only on the family."""
        if distribution.family is None or type(score) is not float:
            return False
        return (
            type(value) is float
            if not distribution.discrete
            else getattr(distribution, "kind", None) is int
        )
