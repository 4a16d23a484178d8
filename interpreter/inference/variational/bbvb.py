"""Black-box variational Bayes (Wingate and Weber, 2013; Ranganath, Gerrish and Blei, 2014).

Each choice gets a distribution of its own, which starts as its prior. A batch of runs is drawn from
these, and each is moved along the natural gradient of the evidence's lower bound. That is found by
regressing the runs' log weights on the gradient of the choice's log density (Salimans and Knowles,
2013), so its noise vanishes when the family holds the posterior.

The runs are given out as importance samples, and so are right however rough the fit. Some of each
batch come from the prior, so that a fit which is too narrow loses nothing (Hesterberg, 1995).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, sqrt
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ....stdlib.distributions import Distribution, as_distribution
from ....stdlib.distributions.categorical import Dirac
from ....stdlib.errors import LambethError
from ....stdlib.keyword_options import positive, real
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import (
    Map,
    Symbol,
    Value,
    Vector,
    as_key,
    brief,
    from_key,
    iterate,
    keyword_map,
    map_of,
    truthy,
)
from ....stdlib.weights import Weights
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...posterior.diagnostics import FEWEST_EFFECTIVE
from ...posterior.draws import Draws, concatenate
from ...posterior.ess_and_rhat import is_heavy_tailed
from ...posterior.findings import Doubt
from ...runtime.pauses import LOG_JOINT, LOG_WEIGHT, RESULT, Mode, Pause, site_of
from ..core.initial_values import as_name
from ..core.sampler import Statistics
from ..traces.initial_runs import names_of
from ..traces.runner import TraceSampler
from .guides import GuideFamily, family_of

DEFENSIVE = 0.1
MOST_FACTORS = 1000
_NUDGE = 1e-6


class VariationalFactor:
    """One choice's distribution, and the values that the batch in progress drew from it."""

    def __init__(self, name: str, family: GuideFamily) -> None:
        self.name = name
        self.family = family
        self.numbers = np.array(family.start)
        self.distribution = family.build(family.start)
        self.runs: list[int] = []
        self.values: list[Value] = []
        self.direction = np.zeros(len(family.start))
        self.squares = 1.0
        self.uses = 0

    def gradients(self) -> NDArray[np.float64]:
        """For each number and value, how the value's log density changes with the number."""
        values, places = self.values, np.arange(len(self.values))
        if self.distribution.discrete:
            seen: dict[Value, int] = {}
            places = np.array([seen.setdefault(key, len(seen)) for key in map(as_key, values)])
            values = [*map(from_key, seen)]
        nudged = (self.numbers + _NUDGE * np.eye(len(self.numbers))).tolist()
        members = [self.distribution, *map(self.family.build, nudged)]
        scores = np.array([[*map(each.score, values)] for each in members], dtype=np.float64)
        return np.asarray(np.nan_to_num((scores[1:] - scores[0])[:, places] / _NUDGE))

    def learn(self, rewards: NDArray[np.float64], rate: float, adagrad: bool) -> None:
        gradients, rewards = self.gradients(), rewards[self.runs]
        gradients -= gradients.mean(axis=1, keepdims=True)
        fisher = gradients @ gradients.T
        ridged = fisher + np.diag(1e-6 * fisher.diagonal() + 1e-12)
        direction = np.linalg.solve(ridged, gradients @ (rewards - rewards.mean()))
        # A step goes at most about one standard deviation, or one unit of a logarithm.
        length = sqrt(max(float(direction @ fisher @ direction), 0) / len(rewards))
        largest = float(np.abs(direction[self.family.locations :]).max(initial=1))
        shrink = max(length, largest)
        direction /= shrink
        if adagrad and direction @ fisher @ self.direction < 0:
            # Steps shrink only once they turn back, or a far posterior would never be reached.
            self.squares += 4 * (length / shrink) ** 2
        self.direction = direction
        numbers = self.numbers + rate / sqrt(self.squares) * direction
        logs = numbers[self.family.locations :]
        np.clip(logs, -30, 30, out=logs)
        self.numbers, self.distribution = numbers, self.family.build(numbers.tolist())


class BBVB(TraceSampler):
    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_particles: int = 100,
        base_stepsize: float = 1.0,
        adagrad: bool = True,
        robbins_monro: float = 0.0,
        only: Value = None,
        exclude: Value = None,
        initial_proposals: Value = None,
    ) -> None:
        super().__init__(model, source, Mode.SAMPLES)
        self.size = number_of_particles
        self.rate = positive(base_stepsize, "base_stepsize")
        self.adagrad = truthy(adagrad)
        self.decay = real(robbins_monro, "robbins_monro", 0, 1)
        self.only = {*map(as_name, iterate(only))}
        self.exclude = {*map(as_name, iterate(exclude))}
        self.initial = _proposals(initial_proposals)
        self.factors: dict[tuple[Any, int, Any], VariationalFactor | None] = {}
        self.kept_priors: dict[str, str] = {}
        """The family of each choice, by its position, that has no guide to learn."""
        self.batches = 0
        self.bound = -INF

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return {"number_of_particles": min(draws, 100)}

    @classmethod
    def default_burn(cls, draws: int) -> int:
        return min(draws, 10_000)

    def new_factor(self, pause: Pause, occurrence: int) -> VariationalFactor | None:
        names, prior = names_of(pause), pause[2]
        if not self.exclude.isdisjoint(names) or (self.only and self.only.isdisjoint(names)):
            return None
        family = family_of(self.initial.get((_label(pause[1]), occurrence, prior.name), prior))
        if family is None and not isinstance(prior, Dirac):
            self.kept_priors[str(site_of(pause).position)] = prior.name
        return family and VariationalFactor(prior.name, family)

    def draw(self, index: int) -> tuple[Pause, Any, Any]:
        """A run's end, its log weight as a draw from the factors alone, and its prior's log density
        over theirs. A negative index draws from the prior."""
        run, source, factors = self.run, self.source, self.factors
        occurrences: dict[Any, int] = {}
        pause = self.start(run)
        observed, log_prior, log_ratio = pause[3], 0.0, 0.0
        while pause[0]:
            address, prior = pause[1], pause[2]
            occurrences[address] = occurrence = occurrences.get(address, -1) + 1
            if (key := (address, occurrence, prior.family)) not in factors:
                factors[key] = self.new_factor(pause, occurrence)
            if (factor := factors[key]) and index >= 0:
                factor.values.append(value := factor.distribution.sample(source))
                factor.runs.append(index)
            else:
                value = prior.sample(source)
            if not (score := prior.score(value)) > -INF:
                return (None, site_of(pause), None, -INF), -INF, 0.0
            log_prior += score
            if factor:
                log_ratio += score - factor.distribution.score(value)
            pause = pause[0](run, pause, value)
            observed += pause[3]
        return (*pause[:LOG_JOINT], log_prior + observed), observed, log_ratio

    def batch(self) -> Draws:
        defensive = int(self.size * DEFENSIVE + self.source.uniform())
        runs = [self.draw(index) for index in range(-defensive, self.size - defensive)]
        ends, observed, log_ratios = zip(*runs, strict=True)
        if max(end[LOG_WEIGHT] for end in ends) == -INF:
            self.search.failed(ends[0][RESULT], self.size)
        else:
            self.search.found = True
        ratios = np.array(log_ratios, dtype=np.float64)
        mixture = np.logaddexp(log(DEFENSIVE), log(1 - DEFENSIVE) - ratios).tolist()
        log_weights = [seen - each for seen, each in zip(observed, mixture, strict=True)]
        if defensive < self.size:
            self.learn(Weights.of(observed[defensive:]).dominant()[1] + ratios[defensive:])
        return self.labelled(self.weighted(ends, Weights.of(log_weights), self.size))

    def learn(self, rewards: NDArray[np.float64]) -> None:
        self.batches += 1
        self.bound = float(rewards.mean())
        if (alive := np.isfinite(rewards)).any():
            rewards[~alive] = rewards[alive].min() - 1
        for factor in filter(None, self.factors.values()):
            factor.uses += len(factor.values)
            if len(factor.values) > len(factor.numbers) + 2 and alive.any():
                factor.learn(rewards, self.rate / self.batches**self.decay, self.adagrad)
            factor.values, factor.runs = [], []
        if len(self.factors) > MOST_FACTORS:
            # Some addresses never recur, such as those under a `mem` of a real number.
            self.factors = {
                key: each for key, each in self.factors.items() if each and each.uses > 1
            }

    def learned(self) -> Map:
        """`{id {[occurrence family] distribution}}`."""
        by_id: dict[Value, list[tuple[Value, Value]]] = {}
        for (address, occurrence, _), factor in self.factors.items():
            if factor:
                entry = Vector((occurrence, Symbol(factor.name))), factor.distribution
                by_id.setdefault(_label(address), []).append(entry)
        return map_of((label, map_of(entries)) for label, entries in by_id.items())

    def labelled(self, draws: Draws) -> Draws:
        """What has been learned goes with each draw, as its predicts' metadata."""
        meta = keyword_map(variational=self.learned())
        draws.predicts = [
            Vector(tuple(each or ())) for each in draws.predicts or [None] * len(draws)
        ]
        for predicts in draws.predicts:
            predicts.meta = meta
        return draws

    def advance(self, count: int, thin: int = 1) -> Draws:
        batches: list[Draws] = []
        while count > 0:
            batches.append(self.batch())
            count -= len(batches[-1])
        return concatenate(batches)

    def statistics(self) -> Statistics:
        return BoundStatistics(self.bound, tuple(self.kept_priors.items()))


@dataclass(frozen=True)
class BoundStatistics(Statistics):
    elbo: float
    kept_priors: tuple[tuple[str, str], ...]

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        answer.statistics["elbo"] = parts[0].elbo
        kept = dict(pair for part in parts for pair in part.kept_priors)
        answer.statistics["kept_priors"] = [*kept]
        logs = concatenate(answer.chains).log_weights if kept else None
        if logs is None:
            return
        effective = Weights(logs).effective_size()
        if effective < min(FEWEST_EFFECTIVE, len(logs) / 10) or is_heavy_tailed(logs):
            choices = ", ".join(f"the {name} at {place}" for place, name in [*kept.items()][:3])
            answer.doubt(
                Doubt.POOR_APPROXIMATION,
                f"bbvb can fit no proposal to {choices}, so it drew from the prior there, and few "
                "of its draws have weight. Use rmh, or a simpler distribution for that choice.",
            )


def _label(address: Any) -> Value:
    """An address as a value. Under `mem` it is a vector of the id and the arguments."""
    return Vector((address[0], *map(from_key, address[1]))) if type(address) is tuple else address


def _proposals(given: Value) -> dict[tuple[Value, int, str], Distribution]:
    try:
        return {
            (label, occurrence, as_name(family)): as_distribution(distribution)
            for label, entries in (given or {}).items()
            for (occurrence, family), distribution in entries.items()
        }
    except (AttributeError, TypeError, ValueError):
        message = f"initial_proposals is what get-variational gives, not {brief(given)}"
        raise LambethError(message) from None
