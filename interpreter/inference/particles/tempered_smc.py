"""SMC that anneals the likelihood (Del Moral, Doucet and Jasra, 2006).

A population from the prior is carried to the posterior through rising powers of the likelihood,
each as high as leaves a share of the particles effective. After each rise a few are drawn by
weight to start MH chains, and every state of those chains is a particle (Dau and Chopin, 2022). So
a round costs one run for each particle. The product of the rounds' mean weights estimates the
evidence, with a bias from adapting that falls as one over the number of particles. The last chains
go on for some more rounds, and are thinned, if their states are still much alike.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import exp, log
from typing import Any, Self

import numpy as np

from ....stdlib.keyword_options import real
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.weights import Logs, Weights, greatest_power, weight
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...posterior.findings import Doubt
from ...runtime.pauses import LOG_JOINT, Mode
from ..core.sampler import Control, Statistics, Steps
from ..traces.runner import TraceSampler
from .differential_evolution import Key, Outcome, Particle, Piece, TemperedTarget
from .population_measures import effective_states, scales_among, spread_of
from .simulator_moves import first_round

GUIDES = 100
_RUNS_A_MOVE = 2
PRIOR_PIECE = 25
NOISE_CHOICES = 3
"""In the length of a chain, a simulator's noise counts as so many more choices."""
FEW_ACCEPTED = 0.02
DISAGREEMENT = 1.0
PLATEAU_ROUNDS = 10
"""The most rounds that are spent in looking for a run which fits the data better than the rest."""
SETTLING_ROUNDS = 10
ENOUGH = 0.1
"""The effective share of the particles at which the last chains stop."""
NOISY_ROUNDS, NOISY_SETTLING_ROUNDS, NOISY_ENOUGH = 4, 20, 0.45
"""With a simulator's noise, chains may go on at earlier powers too. The last go on longer, since
that costs far less than another population."""
SLOW_SIZE, MOST_SLOW_ROUNDS = 1000, 500
"""Past those rounds, they go on only as far as a population of this size would need."""
HOPEFUL_ROUNDS, STUCK_MEMORY = 50, 0.85
"""Last chains that are still near their starts after so many rounds go no further."""
SHARED_ERROR = 4
"""Slow chains start from related particles, and so are worth fewer than their number. Until they
forget those starts, the variance of their mean is up to so many times more."""


class TemperedSMC(TraceSampler):
    uses_map = True
    usual_runs = 10

    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_particles: int = 1000,
        number_of_moves: int | None = None,
        threshold: float = 0.5,
    ) -> None:
        """`number_of_moves` is the length of each chain."""
        super().__init__(model, source, Mode.SAMPLES)
        self.size = number_of_particles
        self.length = number_of_moves
        self.threshold = real(threshold, "threshold", 0.01, 0.99)
        self.prior = first_round(model, None)
        self.calls = self.rounds = 0
        self.move_rate = 1.0
        self.finals: list[tuple[float, float]] = []
        """The effective size and the log evidence of each population that has arrived."""
        self.unfinished = False
        self.oversight: str | None = None
        """A sign that some population has missed the runs that fit best."""
        self.restart()

    def restart(self) -> None:
        self.round = self.prior
        self.population: list[Particle] = []
        self.best: Particle | None = None
        self.attempts = 0
        self.log_evidence = 0.0
        self.power = 0.0
        """The population's, which the round in progress has left behind."""
        self.waits = 0
        self.highest = -INF
        """The greatest log likelihood that any of its rounds has held."""
        self.ceiling = INF
        """A run with a greater log likelihood would have outweighed all at the last rise."""
        self.settling = 0
        self.walks: list[list[Particle]] = []
        self.last_chains: list[list[Particle]] = []
        """Evenly spaced states of the walks, as many as one round makes."""
        self.effective = 0.0
        self.chains = 1
        self.outcomes: list[Outcome] = []

    def warm_up(self, control: Control) -> Iterator[float]:
        return iter(())

    def sample(self, control: Control) -> Steps:
        while True:
            yield from self.anneal(control)

    def anneal(self, control: Control) -> Steps:
        """Carry one population from the prior to the posterior, and yield its draws."""
        while not self.population or self.is_on_plateau():
            if self.population and self.attempts >= PLATEAU_ROUNDS * self.size:
                if np.ptp(self.likelihoods()[1]) == 0:
                    self.oversight = f"All {self.attempts:,} runs of the prior fit equally badly"
                break
            self.attempts += self.size
            yield from self.move(control, [None] * -(-self.size // PRIOR_PIECE))
        while not self.arrived():
            yield from self.move(control, self.starts())
            if self.tempers_noise and not self.arrived():
                yield from self.settle(control)
                self.settling, self.walks = 0, []
        yield from self.settle(control)
        draws = self.current()
        self.finals.append((self.effective, self.log_evidence))
        self.restart()
        yield draws

    def is_on_plateau(self) -> bool:
        """Whether the runs fit much alike, and so badly that a rarer one could outweigh them."""
        logs = self.likelihoods()[1]
        if self.round.distance or logs.max() > -2 * log(self.attempts):
            return False
        return Weights(logs).effective_size() >= self.threshold * len(logs)

    def settle(self, control: Control) -> Iterator[float]:
        while not self.settled():
            yield from self.move(control, [outcome.particles[-1] for outcome in self.outcomes])

    def move(self, control: Control, starts: Sequence[Particle | None]) -> Iterator[float]:
        """One round: a chain from each start, with its own seed and a share of the particles."""
        seeds = self.source.seed.spawn(len(starts))
        pieces = [
            Piece(seeds[index], (self.size + index) // len(starts), start)
            for index, start in enumerate(starts)
        ]
        self.chains, self.outcomes = len(pieces), []
        for arrived in control.map(self.round, pieces):
            self.outcomes += arrived
            yield self.size * (0.01 + 0.9 * self.power**0.25)
        self.gather()

    def settled(self) -> bool:
        """Add a round at the last target to its chains, and say whether they have run enough."""
        self.settling += 1
        self.walks = self.walks or [[] for _ in self.outcomes]
        self.last_chains = []
        for walk, outcome in zip(self.walks, self.outcomes, strict=True):
            # Once there are as many rounds as states are wanted, one of each round is enough.
            length = len(outcome.particles)
            walk += outcome.particles[-1:] if self.settling > length else outcome.particles
            if self.settling == length:
                walk[:] = walk[length - 1 :: length]
            self.last_chains.append(
                [walk[(at + 1) * len(walk) // length - 1] for at in range(length)]
            )
        self.population = [particle for chain in self.last_chains for particle in chain]
        self.effective = effective_states(self.last_chains)
        if not (self.tempers_noise and self.arrived()):
            return not self.may_settle() or self.effective >= ENOUGH * self.size
        # This is the share of the variance that lies between the chains.
        memory = len(self.walks) / self.effective
        self.effective /= 1 + SHARED_ERROR * min(memory, 1) ** 2
        if self.settling >= HOPEFUL_ROUNDS and memory > STUCK_MEMORY:
            return True
        size = self.size if self.settling < NOISY_SETTLING_ROUNDS else min(self.size, SLOW_SIZE)
        return not self.may_settle() or self.effective >= NOISY_ENOUGH * size

    @property
    def tempers_noise(self) -> bool:
        return self.model.has_noise and not self.round.distance

    def may_settle(self) -> bool:
        if self.tempers_noise:
            return self.settling < (MOST_SLOW_ROUNDS if self.arrived() else NOISY_ROUNDS)
        return self.settling < SETTLING_ROUNDS

    def gather(self) -> None:
        outcomes = self.outcomes
        particles = [particle for outcome in outcomes for particle in outcome.particles]
        self.calls += sum(outcome.calls for outcome in outcomes)
        if not particles:
            self.search.failed(outcomes[0].failure, self.size)
            return
        self.search.found = True
        self.best = max([*particles, *filter(None, [self.best])], key=self.merit)
        self.highest = max(self.highest, _highest(particles))
        if self.round is self.prior:
            particles = self.population + particles
            self.log_evidence = log(len(particles) / self.attempts)
        else:
            if self.highest > self.ceiling:
                self.oversight = "Some runs fitted far better than any that were weighed"
            self.rounds += 1
            self.move_rate = sum(outcome.accepted for outcome in outcomes) / len(particles)
            tries = np.sum([outcome.tries for outcome in outcomes], axis=0)
            gains = (np.sum([outcome.gains for outcome in outcomes], axis=0) + 0.01) / (tries + 1)
            self.round = self.round.with_shares(gains)
        self.population, self.power = particles, self.round.target.power

    @staticmethod
    def merit(particle: Particle) -> Any:
        return particle.end[LOG_JOINT]

    def arrived(self) -> bool:
        return self.round.target.power == 1

    def likelihoods(self) -> tuple[int, Logs]:
        return Weights.of([particle.likelihood for particle in self.population]).dominant()

    def rise(self) -> tuple[TemperedTarget, Logs]:
        """The next target, and the population's log weights for it."""
        logs = self.likelihoods()[1]
        alive = logs[logs > -INF]
        power = self.round.target.power

        def enough(rise: float) -> bool:
            return Weights(rise * alive).effective_size() >= self.threshold * len(alive)

        if enough(1 - power):
            return TemperedTarget(1), (1 - power) * logs
        rise = max(greatest_power(enough, exp(-700), 1 - power), power * 1e-6)
        return TemperedTarget(min(power + rise, 1)), rise * logs

    def held_back(self, target: TemperedTarget, logs: Logs) -> tuple[TemperedTarget, Logs]:
        """Hardly rise while far better runs have been lost, so that moves can find them again."""
        best, rise = _highest(self.population), target.power - self.power
        margin = 2 * log(self.size + 1)
        if rise * (lost := self.highest - best) > margin and self.waits < PLATEAU_ROUNDS:
            self.waits, self.ceiling, small = self.waits + 1, INF, 0.1 / lost
            return TemperedTarget(self.power + small), logs * (small / rise)
        self.ceiling = best + margin / rise
        return target, logs

    def starts(self) -> list[Particle]:
        """Move on to the next target, and draw the particles from which its chains start."""
        target, logs = self.rise()
        if not self.round.distance:
            target, logs = self.held_back(target, logs)
        weights = Weights(logs)
        self.log_evidence += float(weights.log_mean())

        def drawn(count: int) -> list[Particle]:
            chosen = weights.draw(count, self.source.uniform())
            return [self.population[index] for index in chosen]

        guides = tuple(particle.point() for particle in drawn(GUIDES))
        spreads, scales = self.spreads(guides), scales_among(guides)
        self.round = replace(
            self.round, target=target, guides=guides, spreads=spreads, scales=scales
        )
        choices = max(len(particle.choices) for particle in self.population)
        choices += NOISE_CHOICES * self.model.has_noise
        self.round = self.round.fitted_to(self.population)
        length = self.length or max(min(5 * choices, self.size // 20), 10)
        return drawn(-(-self.size // length))

    def spreads(self, guides: Sequence[dict[Key, Any]]) -> dict[Key, float]:
        """Each number's standard deviation. It falls gradually, so copies of one run can part."""
        columns: dict[Key, list[float]] = {}
        for guide in guides:
            for key, value in guide.items():
                if type(value) is not np.ndarray:
                    columns.setdefault(key, []).append(value)
        before = self.round.spreads
        return {
            key: max(spread_of(values), before.get(key, 0) / 4) or abs(values[0]) / 10
            for key, values in columns.items()
        }

    def current(self) -> Draws:
        ends = [particle.end for particle in self.population]
        hits, logs = self.likelihoods()
        log_weights = [weight(hits, self.log_evidence) if each > -INF else -INF for each in logs]
        draws = self.weighted(ends, Weights.of(log_weights), len(ends))
        if self.best:
            draws.best = self.best.end[LOG_JOINT], self.result(self.best.end)
        return draws

    def interim(self, control: Control) -> Draws:
        if not self.population:
            self.population = [each for outcome in self.outcomes for each in outcome.particles]
            self.best = max(self.population, key=self.merit, default=None)
        if not self.population:
            return Draws([])
        draws, self.unfinished = self.current(), not (self.settling and self.arrived())
        if self.unfinished:
            draws.attempts, draws.log_weights = 0, None
        return draws

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        calls: int = sum(each.calls for each in statistics)
        return _RUNS_A_MOVE * calls / max(sum(map(len, chains)), 1)

    def stage(self) -> str:
        return f"the likelihood had reached a power of {self.power:.3g}, not 1"

    def statistics(self) -> TemperingStatistics:
        stage = self.stage() if self.unfinished else None
        counts = self.rounds, self.calls, self.chains, self.move_rate
        is_cut_short = self.settling and self.arrived() and not self.finals
        finals = [(self.effective, self.log_evidence)] if is_cut_short else [*self.finals]
        return TemperingStatistics(*counts, finals, stage, self.oversight)


@dataclass(frozen=True)
class TemperingStatistics(Statistics):
    rounds: int
    calls: int
    chains: int
    move_rate: float
    finals: list[tuple[float, float]]
    stage: str | None
    """How far it had got, if it was stopped short of the posterior."""
    oversight: str | None

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        move_rate = min(part.move_rate for part in parts)
        answer.statistics["rounds"] = max(part.rounds for part in parts)
        answer.statistics["simulations"] = sum(part.calls for part in parts)
        answer.statistics["move_rate"] = move_rate
        finals = [final for part in parts for final in part.finals]
        sizes, logs = np.array(finals or [(part.chains, 0) for part in parts]).T
        # Populations count by their evidence, where they have one.
        shares = Weights(logs * (answer.log_evidence is not None)).shares()
        answer.statistics["ess"] = float(1 / (shares**2 / sizes).sum())
        if stage := next((part.stage for part in parts if part.stage), None):
            answer.doubt(Doubt.BURN_IN, f"These draws are not yet the posterior: {stage}.")
        elif move_rate < FEW_ACCEPTED:
            answer.doubt(
                Doubt.STUCK,
                f"Only {move_rate:.1%} of the last round's moves were accepted, so most draws are "
                "copies. Use more samples.",
            )
        if answer.log_evidence is not None and logs.std() > DISAGREEMENT:
            answer.doubt(
                Doubt.MISSED_MODE,
                f"Independent populations disagree: their log evidence runs from {logs.min():.1f} "
                f"to {logs.max():.1f}, so each may have missed a mode. Use more samples.",
            )
        elif sign := next((part.oversight for part in parts if part.oversight), None):
            answer.doubt(
                Doubt.MISSED_MODE,
                f"{sign}, so the draws may have missed the posterior. Use more samples, or a "
                "wider observation noise.",
            )


def _highest(particles: list[Particle]) -> float:
    return max(float(particle.likelihood) for particle in particles)
