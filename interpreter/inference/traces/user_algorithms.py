"""Algorithms that users write, against paused runs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal

import numpy as np

from ....stdlib.distributions import Distribution
from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import MISSING, Value
from ....stdlib.weights import LogWeight, Weights
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.error_positions import located
from ...runtime.pauses import (
    ADDRESS,
    DISTRIBUTION,
    LOG_JOINT,
    OBSERVED,
    RESULT,
    RESUME,
    Mode,
    Pause,
    dead,
    site_of,
)
from ...runtime.python_values import to_python
from ..core.initial_values import as_name
from .runner import Runner, TraceSampler
from .trace_snapshots import observed_weight


class PausedRun:
    """A run, stopped before a choice, after an observe, or at its end. It never changes, so it may
    be resumed any number of times. Choices' values are the language's own."""

    __slots__ = ("_pause", "_runner", "kind", "log_prior", "log_weight")

    def __init__(
        self, runner: Runner, pause: Pause, log_prior: LogWeight, log_weight: LogWeight
    ) -> None:
        self.kind: Literal["sample", "observe", "done"] = "done"
        if pause[RESUME] and site_of(pause).kind == "sample":
            self.kind = "sample"
        elif pause[RESUME]:
            with located(site_of(pause).position):
                log_weight += (score := observed_weight(pause))
            if -INF < score < INF:
                self.kind = "observe"
            else:
                pause = dead(site_of(pause), score)
        self._runner, self._pause = runner, pause
        self.log_prior = log_prior
        """The log density of its choices so far."""
        self.log_weight = log_weight
        """All that it has observed so far. A run whose weight is zero is done."""

    @property
    def done(self) -> bool:
        return self.kind == "done"

    @property
    def address(self) -> Value:
        """The form's id, or else its position."""
        return None if self.done else as_name(self._pause[ADDRESS])

    @property
    def name(self) -> str | None:
        """The name that `let` gives the choice."""
        return None if self.done else site_of(self._pause).name

    @property
    def distribution(self) -> Distribution | None:
        return None if self.done else self._pause[DISTRIBUTION]

    @property
    def observed(self) -> Value:
        return self._pause[OBSERVED] if self.kind == "observe" else None

    @property
    def result(self) -> Any:
        if not self.done or self.log_weight == -INF:
            raise LambethError("only a run that is done, and has some weight, has a result")
        return to_python(self._runner.result(self._pause))

    def draw(self) -> Value:
        """A value for the choice, from its distribution."""
        if self.kind != "sample":
            raise LambethError(
                f"only a run that is paused at a choice can draw, not at {self.kind}"
            )
        return self._pause[DISTRIBUTION].sample(self._runner.source)

    def resume(self, value: Value = MISSING) -> PausedRun:
        """The run at its next pause. A choice that is given no value is drawn."""
        if self.done:
            return self
        pause, log_prior = self._pause, self.log_prior
        if self.kind == "sample":
            value = self.draw() if value is MISSING else value
            value = value.item() if isinstance(value, np.generic) else value
            log_prior += pause[DISTRIBUTION].score(value)
            if not log_prior > -INF:
                return PausedRun(self._runner, dead(site_of(pause), -INF), -INF, -INF)
        following = pause[RESUME](self._runner.run, pause, value)
        return PausedRun(self._runner, following, log_prior, self.log_weight)


Algorithm = Callable[..., Iterator[PausedRun | tuple[PausedRun, LogWeight]]]


class UserSampler(TraceSampler):
    function: ClassVar[Algorithm]
    evidence: ClassVar[bool]

    def __init__(self, model: Model, source: Source, **options: Value) -> None:
        super().__init__(model, source, Mode.BOTH)
        given = {name: to_python(value) for name, value in options.items()}
        self.runs = type(self).function(self.begin, source.generator, **given)

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return {}

    def begin(self) -> PausedRun:
        return PausedRun(self, self.start(self.run), 0.0, 0.0)

    def advance(self, count: int, thin: int = 1) -> Draws:
        ends: list[Pause] = []
        log_weights, attempts = [], 0
        for index, given in enumerate(self.runs, 1):
            if index % thin:
                continue
            run, log_weight = given if type(given) is tuple else (given, 0.0)
            if not (isinstance(run, PausedRun) and run.done) or log_weight != log_weight:
                message = "an algorithm yields runs that are done, each alone or with its weight"
                raise LambethError(message)
            attempts += 1
            if run.log_weight == -INF or log_weight == -INF:
                self.search.failed(run._pause[RESULT] if run.log_weight == -INF else None)
                continue
            self.search.found = True
            ends.append((*run._pause[:LOG_JOINT], run.log_prior + run.log_weight))
            log_weights.append(log_weight)
            if len(ends) == count:
                break
        else:
            self.finished = True
        if self.finished and not self.search.found:
            raise LambethError("the algorithm ended without a run that has any weight")
        draws = self.weighted(ends, Weights.of(log_weights), attempts * self.evidence)
        if self.markov:
            draws.log_weights = None
        return draws


def algorithm(
    function: Algorithm, *, markov: bool = False, evidence: bool = False
) -> type[UserSampler]:
    """An algorithm, from a generator function of `start`, a NumPy generator and keyword options.

    `start()` gives a `PausedRun`. The function yields runs that are done, alone or each with a log
    weight. Say `markov` if they are a chain, and `evidence` if the mean weight estimates that.
    """
    members = {
        "function": function,
        "markov": markov,
        "evidence": evidence,
        "__signature__": inspect.signature(function),
    }
    return type(getattr(function, "__name__", "custom"), (UserSampler,), members)
