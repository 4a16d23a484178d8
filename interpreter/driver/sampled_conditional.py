"""The posterior of a nested query that cannot be listed, as a pool of draws."""

from __future__ import annotations

import warnings
from bisect import bisect
from collections import Counter
from functools import cached_property, partial
from math import log, sqrt
from typing import Any

import numpy as np

from ...stdlib.distributions import Distribution
from ...stdlib.distributions.categorical import count_leaves
from ...stdlib.distributions.sampling import logistic
from ...stdlib.errors import LambethError, LambethWarning
from ...stdlib.numeric import INF
from ...stdlib.random import Source
from ...stdlib.registry import Effect
from ...stdlib.run_state import Run
from ...stdlib.values import Map, Value, Vector, as_key, brief
from ..compiler.query_compiler import Model
from ..inference.core.sampler import Control
from ..inference.exact.enumeration import Barren
from ..inference.traces.runner import Runner
from ..posterior.algorithm_output import Answer
from ..posterior.diagnostics import FEWEST_EFFECTIVE, Diagnostics
from ..posterior.draws import Draws, concatenate
from ..posterior.findings import NOTES, Doubt, Finding, Notes, inherit, taking_notes
from ..posterior.posterior import Posterior
from ..posterior.sample_measures import weights_of
from ..posterior.sampled_parts import is_data
from ..runtime.functions import FITTED_QUERY, FittedQuery
from .algorithms import all_options, engines_of
from .answer_cache import shared_answers
from .infer import infer
from .job_runner import JobRunner
from .nested_nuts_chain import RoamingChain
from .plans import plan
from .pool_error import PRECISION, USUAL
from .request import Request

FIRST_POOL = 500
LARGEST_POOL = 200_000
DOUBTED_POOL = 16_000
"""A pool whose diagnostics fail grows to this size before its findings are passed on."""
_ORIGIN = "a conditional whose own draws are in doubt"
_SHARED_SPARE = 16
_ENOUGH_MATCHES = 4 * FEWEST_EFFECTIVE


class SampledConditional(Distribution):
    """The pool is made when first used and grows with use, so its error fades with the outer one.

    A few hundred particles serve most inner queries. One that they fail goes to `nuts` or `auto`.
    """

    name = "conditional"
    parameters = ()
    family = None

    def __init__(self, model: Model, options: dict[str, Value], run: Run) -> None:
        self.model, self.options, self.cache = model, options, run.cache
        self.seed = 0 if type(run.random) is Barren else run.random.below(1 << 63)
        self.meta = Map({FITTED_QUERY: partial(FittedQuery, model.query, model.argument)})
        self.runner: JobRunner | None = None
        self.fit: Posterior | None = None
        self.fits: list[Posterior] = []
        """The fit by `auto`, and that fit extended to twice its size, and so on."""
        self.is_provisional = False
        """Whether the pool is good only for a draw or two."""
        self.draws = Draws([])
        self.edges: list[float] = []
        self.uses = 0
        self.noted = 0
        """Its size when it last gave an estimate."""

    def infer_by_auto(self) -> Posterior:
        """All jobs share one fit of a pure query, so its seed depends on none of theirs."""
        model, self.runner, self.is_provisional = self.model, None, False
        key = self._shared_key()
        self.fits = (key and shared_answers().find(key)) or []
        if not self.fits:
            with taking_notes():
                self.fits.append(infer(model, Request(workers=1), Source(0 if key else self.seed)))
            if key:
                shared_answers().put(key, self.fits, LARGEST_POOL // 10)
        self._use(self.fits[0])
        return self.fits[0]

    def _shared_key(self) -> Any:
        node, captured = self.model.query.closure
        is_pure = not self.model.effect & (Effect.MEMORY | Effect.EFFECTFUL)
        return is_pure and (Posterior, node, Vector((self.model.argument, *captured)))

    def _use(self, fit: Posterior) -> None:
        self.fit = fit
        inherit(fit.health.findings, _ORIGIN)
        if not fit.answer.exact:
            self._fill(fit.draws)

    def _start(self) -> None:
        algorithm = self.options.get("algorithm", "auto")
        if algorithm != "auto":
            self._start_sampler(algorithm, DOUBTED_POOL)
            inherit(self._health.findings, _ORIGIN)
            return
        key = SampledConditional, self.model.query.closure.node
        if not (chain := self.cache.get(key)):
            self._start_sampler("smc", 2 * FIRST_POOL)
            if self._health.healthy:
                inherit(self._health.findings, _ORIGIN)
                return
            chain = self.cache[key] = RoamingChain()
        if draws := chain.draws_of(self.model, self._shared_key(), self.seed):
            self.runner, self.is_provisional = None, True
            self._fill(draws)
        else:
            self.cache[key] = None
            self._fill(self.infer_by_auto().draws)

    def _start_sampler(self, algorithm: str, largest: int) -> None:
        known = all_options(algorithm)
        given = {name: value for name, value in self.options.items() if name in known}
        if "number_of_particles" in known:
            given.setdefault("number_of_particles", FIRST_POOL)
        engine = "trace" if "trace" in engines_of(algorithm) else None
        request = Request(algorithm, engine=engine, options=given)
        sampler = plan(self.model, request, Source(self.seed), stream=True).made[0]
        if isinstance(sampler, Answer):
            self.fit = Posterior(sampler, algorithm, "graph")
            self._fill(self.fit.draws)
            return
        if isinstance(sampler, Runner):
            sampler.run.cache = self.cache
        self.runner = JobRunner(sampler, Control(sampler.default_burn(FIRST_POOL)))
        self._fill(self.runner.take(FIRST_POOL))
        while self._health.findings and len(self.draws) < largest and self._grow():
            pass

    def _fill(self, draws: Draws) -> None:
        self.draws, self.edges = draws, np.cumsum(weights_of(draws))[:-1].tolist()
        for stale in ("_health", "_shares"):
            vars(self).pop(stale, None)

    @cached_property
    def _health(self) -> Diagnostics:
        if self.fit:
            return self.fit.health
        assert self.runner is not None
        return Diagnostics(self.runner.answer(self.draws))

    def _grow(self) -> bool:
        if len(self.draws) >= LARGEST_POOL:
            return False
        if self.runner and not self.runner.finished:
            self._fill(concatenate([self.draws, self.runner.take(len(self.draws))]))
        elif self.is_provisional:
            self._fill(self.infer_by_auto().draws)
        elif self.fit and self.fit.extender:
            if self.fit is self.fits[-1]:
                quiet = warnings.catch_warnings(action="ignore", category=LambethWarning)
                with taking_notes(), quiet:
                    self.fits.append(self.fit.extend(len(self.draws)))
            self._use(self.fits[self.fits.index(self.fit) + 1])
        else:
            return False
        return True

    def sample(self, source: Source) -> Value:
        if not self.draws:
            self._start()
        self.uses += 1
        spare = _SHARED_SPARE if self.fit else 4  # Many jobs draw from the one fit by `auto`.
        if self.uses > 2 if self.is_provisional else spare * self.uses > len(self.edges):
            self._grow()
        return self.draws.values[bisect(self.edges, source.uniform())]

    @cached_property
    def _shares(self) -> Counter[Any]:
        values = self.draws.values
        if any(not is_data(each) or count_leaves(each, (float,)) for each in values[:100]):
            raise LambethError(
                "this conditional is sampled and its result is continuous, "
                "so it has no density to observe"
            )
        shares: Any = Counter()
        for value, weight in zip(values, weights_of(self.draws).tolist(), strict=True):
            shares[as_key(value)] += weight
        return shares  # type: ignore[no-any-return]

    def log_density(self, value: Value) -> float:
        """The value's share of a pool that has grown until the share is precise."""
        if not self.draws:
            self._start()
        if self.is_provisional:
            self._grow()
        key, enough = as_key(value), PRECISION.get(USUAL).scale * _ENOUGH_MATCHES
        while (worth := self._shares[key] * (self._health.ess or INF)) < enough:
            if not self._grow():
                break
        if worth < FEWEST_EFFECTIVE:
            message = (
                f"Its draws that equal {brief(value)} are worth {worth:.0f} independent ones, "
                "so the probability of observing that value is rough."
            )
            inherit([Finding(Doubt.LOW_ESS, message)], _ORIGIN)
        share, push = float(self._shares[key]), self._use_estimate()
        if push and 0 < share < 1:
            share = logistic(log(share / (1 - share)) + push / sqrt(worth * (1 - share)))
        return log(share) if share else -INF

    def _use_estimate(self) -> int:
        """Note that a run rests on an estimate, and give the standard errors to add to it."""
        notes = NOTES.get(Notes())
        notes.has_estimates = True
        # A pool that was filled before this inference must count for something.
        notes.pooled_draws = max(1, notes.pooled_draws + len(self.draws) - self.noted)
        self.noted = len(self.draws)
        return PRECISION.get(USUAL).push_of(self)

    def score(self, value: Value) -> float:
        return 0.0

    def moments(self) -> tuple[float, float]:
        if not self.draws:
            self._start()
        if self.is_provisional:
            self._grow()
        enough = 4 * PRECISION.get(USUAL).scale * _ENOUGH_MATCHES
        while (self._health.ess or INF) < enough and self._grow():
            pass
        results = self._health.roots[0]
        if not results.numeric or results.numbers.ndim > 1:
            raise LambethError("this conditional is not a distribution of numbers")
        sd, shift = float(results.sd()), self._use_estimate() / sqrt(self._health.ess or INF)
        return float(results.mean()) + shift * sd, sd**2 * (1 + shift)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)
