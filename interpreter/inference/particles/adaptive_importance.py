"""Importance sampling from a proposal fitted to earlier runs, for costly runs of few choices.

A run's nth choice is its distribution's quantile at the nth of some standard normal numbers, so the
prior of those numbers is the same for any program. Other choices are drawn from their priors. The
runs that adapt the proposal are dropped, and each later batch is weighed against the proposal that
it came from, so the evidence is unbiased.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ....stdlib.distributions.inversion import is_invertible, normal_quantile_in
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.weights import LogWeight, Weights
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...posterior.findings import Doubt
from ...runtime.pauses import DISTRIBUTION, HISTORY, LOG_WEIGHT, RESULT, RESUME, Mode, Pause
from ..core.sampler import Control, Statistics, Steps
from ..traces.runner import Runner, TraceSampler
from .adapted_proposal import AdaptedProposal, first_points
from .student_mixture import Array

MOST_ADAPTED = 20
"""Any later choices of a run are drawn from their priors."""
_PIECE, _BATCH = 10, 200
_FEWEST_FITTING = 7
_REFITS_AT = (3, 6, 12, 24)
"""The batches after which the proposal is fitted again."""


class ScoredRun(NamedTuple):
    end: Pause
    likelihood: LogWeight
    adapted: int
    """How many of its point's numbers it read."""


@dataclass(frozen=True)
class PointRuns:
    """Calling it makes the runs at some points, in any process."""

    model: Model

    def __call__(self, piece: tuple[np.random.SeedSequence, Array]) -> list[ScoredRun]:
        runner = _PointRunner(self.model, Source(piece[0]), Mode.SAMPLES)
        with runner.running():
            return [*map(runner.run_at, piece[1].tolist())]


class _PointRunner(Runner):
    records = False

    def run_at(self, point: list[float]) -> ScoredRun:
        pause = self.start(self.run)
        likelihood, log_prior, history, read = pause[LOG_WEIGHT], 0.0, [], 0
        while pause[RESUME]:
            if read < len(point) and is_invertible(law := pause[DISTRIBUTION]):
                value, read = normal_quantile_in(law, point[read]), read + 1
            else:
                value = pause[DISTRIBUTION].sample(self.source)
            log_prior += pause[DISTRIBUTION].score(value)
            history.append(value)
            pause = pause[RESUME](self.run, pause, value)
            likelihood += pause[LOG_WEIGHT]
        return ScoredRun((*pause[:HISTORY], history, log_prior + likelihood), likelihood, read)


def prior_often_fits(model: Model, seed: np.random.SeedSequence, count: int) -> bool:
    """Whether several out of so many runs of the prior share the weight."""
    runs = PointRuns(model)((seed, np.zeros((count, 0))))
    alive = [each.likelihood for each in runs if each.likelihood > -INF]
    effective = Weights(Weights.of(alive).dominant()[1]).effective_size() if alive else 0
    return effective >= _FEWEST_FITTING


class AdaptiveImportance(TraceSampler):
    uses_map = True
    usual_runs = 2

    def __init__(self, model: Model, source: Source, *, number_of_particles: int = 200) -> None:
        """`number_of_particles` is the least size of a round of adaptation."""
        super().__init__(model, source, Mode.SAMPLES)
        self.size, self.calls = number_of_particles, 0
        self.work = PointRuns(model)
        self.generator = np.random.default_rng(source.seed.spawn(1)[0])
        self.proposal: AdaptedProposal | None = None
        self.recent: list[ScoredRun] = []
        """The last runs that had weight."""
        self.is_sampling = self.has_arrived = self.is_unfinished = False

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return {}

    @property
    def power(self) -> float:
        return self.proposal.power if self.proposal else 0.0

    def warm_up(self, control: Control) -> Iterator[float]:
        runs: list[ScoredRun] = []
        while not self.recent:
            points = first_points(self.size, MOST_ADAPTED, self.generator)
            runs = yield from self.run_all(control, points)
        points = points[:, : max(1, *(each.adapted for each in runs))]
        likelihoods = [each.likelihood for each in runs]
        self.proposal = proposal = AdaptedProposal(points, likelihoods, self.generator)
        while not (proposal.is_fitted or proposal.has_given_up):
            points, _ = proposal.draw(proposal.round_size)
            runs = yield from self.run_all(control, points)
            proposal.add(points, [each.likelihood for each in runs])
            proposal.refit()
        # A simulator's noise leaves few runs effective, however good the proposal is.
        self.is_sampling, self.has_arrived = True, proposal.power == 1 or self.model.has_noise

    def sample(self, control: Control) -> Steps:
        assert self.proposal
        proposal, batches = self.proposal, 0
        while True:
            points, ratios = proposal.draw(_BATCH)
            runs = yield from self.run_all(control, points)
            likelihoods = [each.likelihood for each in runs]
            (weights := Weights(ratios)).multiply(likelihoods)
            yield self.weighted([each.end for each in runs], weights, _BATCH)
            if (batches := batches + 1) <= _REFITS_AT[-1]:
                proposal.add(points, likelihoods)
            if batches in _REFITS_AT:
                proposal.refit()

    def run_all(self, control: Control, points: Array) -> Generator[float, None, list[ScoredRun]]:
        parts = [points[at : at + _PIECE] for at in range(0, len(points), _PIECE)]
        pieces = [*zip(self.source.seed.spawn(len(parts)), parts, strict=True)]
        runs: list[ScoredRun] = []
        for arrived in control.map(self.work, pieces):
            runs += (fresh := [each for piece in arrived for each in piece])
            self.calls += len(fresh)
            alive = [each for each in fresh if each.likelihood > -INF]
            self.recent = [*self.recent, *alive][-self.size :]
            yield len(runs) if self.is_sampling else self.power**0.25 + 0.1
        if self.recent:
            self.search.found = True
        else:
            self.search.failed(runs[0].end[RESULT], len(runs))
        return runs

    def interim(self, control: Control) -> Draws:
        self.is_unfinished = True
        return self.draws([each.end for each in self.recent])

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        calls: int = sum(each.calls for each in statistics)
        return calls / max(sum(map(len, chains)), 1)

    def statistics(self) -> AdaptationStatistics:
        return AdaptationStatistics(self.calls, self.power, self.has_arrived, self.is_unfinished)


@dataclass(frozen=True)
class AdaptationStatistics(Statistics):
    calls: int
    power: float
    has_arrived: bool
    is_unfinished: bool

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        answer.statistics["simulations"] = sum(part.calls for part in parts)
        if any(part.is_unfinished for part in parts):
            answer.doubt(
                Doubt.BURN_IN,
                "These draws are not yet the posterior: the proposal was being fitted, and the "
                f"likelihood had reached a power of {min(part.power for part in parts):.3g}.",
            )
        elif not all(part.has_arrived for part in parts):
            answer.doubt(
                Doubt.HEAVY_TAILS,
                "No proposal could be fitted to the posterior, so these estimates may be far off. "
                "Try tempered-smc.",
            )
