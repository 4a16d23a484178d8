"""`conditional`: a query's normalised posterior, as a distribution inside another query."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from ...stdlib.distributions import Distribution
from ...stdlib.errors import LambethError, Unsupported
from ...stdlib.numeric import INF
from ...stdlib.random import Source
from ...stdlib.registry import DeclaresEffect, Effect
from ...stdlib.run_state import current_run
from ...stdlib.values import Value, Vector, as_key
from ...stdlib.weights import Weights
from ..compiler.query_compiler import Model
from ..inference.core.sampler import Control
from ..inference.exact.enumeration import Enumeration
from ..posterior.diagnostics import Diagnostics
from ..posterior.draws import Draws, concatenate
from ..posterior.findings import Finding, inherit
from ..runtime.functions import Query
from .algorithms import all_options
from .job_runner import JobRunner
from .plans import plan
from .request import Request

ENUMERATION_STEPS = 5000
FIRST_POOL = 500
LARGEST_POOL = 200_000
DOUBTED_POOL = 16_000
"""A pool whose diagnostics fail grows to this size before its findings are passed on."""
CACHE_SIZE = 2000
_ORIGIN = "a conditional whose own draws are in doubt"


class Conditional(DeclaresEffect):
    effect = Effect.RANDOM

    def __init__(self, query: Query, options: dict[str, Value]) -> None:
        self.value = query
        self.options = options

    def __call__(self, *arguments: Value) -> Distribution:
        run, (node, captured) = current_run(), self.value.closure
        cache = run.cache if run.inferring else {}
        key: Any = node, Vector(captured), Vector(arguments)
        if (known := cache.get(key) or cache.get((key, run.memory))) is not None:
            return known  # type: ignore[no-any-return]
        model = Model(self.value, Vector(arguments), run.memory)
        distribution = self._enumerated(model, cache) or SampledConditional(
            model, self.options, run.random
        )
        if len(cache) > CACHE_SIZE:
            cache.clear()
        cache[(key, run.memory) if model.effect & Effect.MEMORY else key] = distribution
        return distribution

    def _enumerated(self, model: Model, cache: dict[Any, Any]) -> Distribution | None:
        enumeration = Enumeration(model)
        enumeration.run.cache = cache
        if self.options.get("algorithm") == "enumerate":
            known = all_options("enumerate")
            limits: Any = {name: self.options.get(name, known[name]) for name in known}
            answer = enumeration.answer(**limits)
            inherit(answer.findings, _ORIGIN)
            return EnumeratedConditional(answer.chains[0])
        with suppress(Unsupported):
            answer = enumeration.answer(ENUMERATION_STEPS, 1e-12)
            return None if answer.findings else EnumeratedConditional(answer.chains[0])
        return None

    def __repr__(self) -> str:
        return f"#<conditional {self.value.name}>"


class WeightedResults(Distribution):
    """Weighted results."""

    name = "conditional"
    parameters = ()

    def fill(self, draws: Draws) -> None:
        self.draws = draws
        self.logs = np.zeros(len(draws)) if draws.log_weights is None else draws.log_weights
        self.edges = np.cumsum(Weights(self.logs).shares())[:-1].tolist()

    def sample(self, source: Source) -> Value:
        return self.draws.values[bisect(self.edges, source.uniform())]

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)


class EnumeratedConditional(WeightedResults):
    discrete = finite = True

    def __init__(self, table: Draws) -> None:
        self.fill(table)
        self.scores: dict[Any, tuple[Value, float]] = {}
        for value, log in zip(
            table.values, self.logs - Weights(self.logs).log_total(), strict=True
        ):
            earlier = self.log_density(value)
            self.scores[as_key(value)] = value, float(np.logaddexp(earlier, log))

    def log_density(self, value: Value) -> float:
        return self.scores.get(as_key(value), (value, -INF))[1]

    def support(self) -> Iterable[Value]:
        return (value for value, _ in self.scores.values())


class SampledConditional(WeightedResults):
    """Draws from a sampler. The pool grows as it is used, so its error fades with the outer one."""

    family = None

    def __init__(self, model: Model, options: dict[str, Value], source: Source) -> None:
        algorithm = options.get("algorithm", "smc")
        known = all_options(algorithm)
        given = {name: value for name, value in options.items() if name in known}
        if "number_of_particles" in known:
            given.setdefault("number_of_particles", FIRST_POOL)
        request = Request(algorithm, engine="trace", options=given)
        sampler = plan(model, request, Source(source.below(1 << 63)), stream=True).made[0]
        self.runner = JobRunner(sampler, Control(sampler.default_burn(FIRST_POOL)))
        self.uses = 0
        self.fill(self.runner.take(FIRST_POOL))
        while Weights(self.logs).effective_size() < FIRST_POOL / 10 and self.grow():
            pass
        while (findings := self.findings()) and len(self.draws) < DOUBTED_POOL and self.grow():
            pass
        inherit(findings, _ORIGIN)

    def findings(self) -> list[Finding]:
        return Diagnostics(self.runner.answer(self.draws)).findings

    def grow(self) -> bool:
        if len(self.draws) >= LARGEST_POOL or self.runner.finished:
            return False
        self.fill(concatenate([self.draws, self.runner.take(len(self.draws))]))
        return True

    def sample(self, source: Source) -> Value:
        self.uses += 1
        if 4 * self.uses > len(self.edges):
            self.grow()
        return super().sample(source)

    def log_density(self, value: Value) -> float:
        raise LambethError("this conditional cannot be enumerated, so it has no density to observe")

    def score(self, value: Value) -> float:
        return 0.0
