"""The result of inference, whichever algorithm produced it."""

from __future__ import annotations

from contextvars import copy_context
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stdlib.distributions import Distribution
from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ...stdlib.values import Value, brief, equal
from ..results.answers import Answer
from ..results.draws import Draws, concatenate
from ..results.parts import numbers_at, path_of
from ..runtime.boundary import from_python, to_python, within


class Posterior(Distribution):
    """A query's posterior. It is also a distribution, which another query can sample."""

    name = "posterior"
    family = None

    def __init__(
        self, answer: Answer, algorithm: str, engine: str, *, partial: bool = False
    ) -> None:
        self.answer = answer
        self.algorithm = algorithm
        self.engine = engine
        self.partial = partial
        self._context = copy_context()

    @cached_property
    def draws(self) -> Draws:
        return concatenate(self.answer.chains)

    @cached_property
    def values(self) -> list[Any]:
        return within(self._context, lambda: [*map(to_python, self.draws.values)])  # type: ignore[no-any-return]

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        logs = self.draws.log_weights
        weights = np.ones(len(self.draws)) if logs is None else np.exp(logs - logs.max())
        return weights / weights.sum()  # type: ignore[no-any-return]

    @property
    def log_evidence(self) -> float | None:
        return self.answer.log_evidence

    @property
    def best(self) -> Any:
        """The result of the run with the greatest joint density."""
        best = self.draws.best
        return best and within(self._context, lambda: to_python(best[1]))

    @property
    def diagnostics(self) -> dict[str, Any]:
        return {**self.answer.statistics, "warnings": self.answer.warnings}

    def mean(self, key: Any = None) -> float:
        if marginal := self.answer.marginals.get(path_of(key)):
            return marginal.moments()[0]
        return float(self.weights @ numbers_at(self.draws, path_of(key)))

    def sd(self, key: Any = None) -> float:
        if marginal := self.answer.marginals.get(path_of(key)):
            return float(np.sqrt(marginal.moments()[1]))
        deviations = numbers_at(self.draws, path_of(key)) - self.mean(key)
        return float(np.sqrt(self.weights @ deviations**2))

    def probability(self, value: Any) -> float:
        wanted = from_python(value)
        return float(self.weights @ [equal(each, wanted) for each in self.draws.values])

    def sample(self, source: Source) -> Value:
        if self.answer.draw:
            return self.answer.draw(source)
        return self.draws.values[
            int(np.searchsorted(self._edges, source.uniform() * self._edges[-1]))
        ]

    @cached_property
    def _edges(self) -> NDArray[np.float64]:
        return np.cumsum(self.weights)

    def log_density(self, value: Value) -> float:
        raise LambethError(
            f"a sampled posterior has no density, so {brief(value)} cannot be observed"
        )

    def score(self, value: Value) -> float:
        return 0.0

    def __repr__(self) -> str:
        return f"#<posterior by {self.algorithm}>"
