"""SMC that anneals the likelihood (Del Moral, Doucet and Jasra, 2006).

A population from the prior is carried to the posterior through rising powers of the likelihood,
each as high as leaves a share of the particles effective. After each rise a few are drawn by
weight to start MH chains, and every state of those chains is a particle (Dau and Chopin, 2022). So
a round costs one run for each particle. The product of the rounds' mean weights estimates the
evidence, with a bias from adapting that falls as one over the number of particles. The last chains
go on for some more rounds, and are thinned, if their states are still much alike.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import log
from typing import Any, Self

import numpy as np

from ....stdlib.numeric import INF
from ....stdlib.options import real
from ....stdlib.random import Source
from ....stdlib.weights import dominant, weight
from ...compiler.programs import Model
from ...posterior.answers import Answer
from ...posterior.draws import Draws
from ...posterior.findings import Doubt
from ...runtime.pauses import LOG_JOINT, Mode
from ..core.weights import Logs, effective_size, log_total, normalised, systematic
from ..traces.runner import TraceSampler
from .differential_evolution import MOVES, Key, Outcome, Particle, Piece, Round, TemperedTarget

GUIDES = 100
PRIOR_PIECE = 25
FEW_ACCEPTED = 0.02
DISAGREEMENT = 1.0
SETTLING_ROUNDS = 10
ENOUGH = 0.1
"""The effective share of the particles at which the last chains stop."""


class TemperedSMC(TraceSampler):
    map: Callable[[Round, list[Piece]], Iterable[Outcome]] = map
    """Does a round's pieces, and gives their outcomes in order. Any executor's `map` will do."""
    reported = ("finals",)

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
        self.prior = Round(model, None)
        self.calls = self.rounds = 0
        self.move_rate = 1.0
        self.finals: list[tuple[float, float]] = []
        """The effective size and the log evidence of each population that has arrived."""
        self.unfinished = False
        self.restart()

    def restart(self) -> None:
        self.round = self.prior
        self.population: list[Particle] = []
        self.best: Particle | None = None
        self.attempts = 0
        self.log_evidence, self.hits = 0.0, 0
        self.power = 0.0
        """The population's, which the round in progress has left behind."""
        self.settling, self.underway = 0, 0.0
        self.walks: list[list[Particle]] = []
        self.pieces: list[Piece] = []
        self.outcomes: list[Outcome] = []
        self.arriving: Iterator[Outcome] = iter(())

    def advance(self, count: int, thin: int = 1) -> Draws:
        """Do some pieces of the round in progress. There are draws only after the last round."""
        if not self.pieces:
            self.launch(self.next_pieces())
        self.outcomes += islice(self.arriving, count)
        if len(self.outcomes) < len(self.pieces):
            return Draws([])
        self.gather()
        self.underway = self.size * self.round.target.power**0.25 * 0.9
        if not (self.settling or (self.population and self.arrived())) or not self.settled():
            return Draws([])
        draws = self.current()
        self.finals.append((_effective_size(self.last_chains), self.log_evidence))
        self.restart()
        return draws

    def next_pieces(self) -> list[Piece]:
        if not self.population:
            self.attempts += self.size
            return self.pieces_from([None] * -(-self.size // PRIOR_PIECE))
        if self.settling:
            return self.pieces_from([outcome.particles[-1] for outcome in self.outcomes])
        return self.pieces_from(self.starts())

    def pieces_from(self, starts: Sequence[Particle | None]) -> list[Piece]:
        """A piece for each start, with a seed of its own and a share of the particles."""
        seeds = self.source.seed.spawn(len(starts))
        return [
            Piece(seeds[index], (self.size + index) // len(starts), start)
            for index, start in enumerate(starts)
        ]

    def settled(self) -> bool:
        """Add a round at the last target to its chains, and say whether they have run enough."""
        self.settling += 1
        self.walks = self.walks or [[] for _ in self.outcomes]
        for walk, outcome in zip(self.walks, self.outcomes, strict=True):
            walk += outcome.particles
        self.population = [particle for chain in self.last_chains for particle in chain]
        return not self.may_settle() or _effective_size(self.last_chains) >= ENOUGH * self.size

    @property
    def last_chains(self) -> list[list[Particle]]:
        return [walk[self.settling - 1 :: self.settling] for walk in self.walks]

    def may_settle(self) -> bool:
        return self.settling < SETTLING_ROUNDS

    def launch(self, pieces: list[Piece]) -> None:
        self.pieces, self.outcomes = pieces, []
        self.arriving = iter(self.map(self.round, pieces))

    def gather(self) -> None:
        outcomes, self.pieces = self.outcomes, []
        particles = [particle for outcome in outcomes for particle in outcome.particles]
        self.calls += sum(outcome.calls for outcome in outcomes)
        if not particles:
            self.search.failed(outcomes[0].failure, self.size)
            return
        self.search.found = True
        self.best = max([*particles, *filter(None, [self.best])], key=self.merit)
        if not self.population:
            self.log_evidence = log(len(particles) / self.attempts)
        else:
            self.rounds += 1
            self.move_rate = sum(outcome.accepted for outcome in outcomes) / len(particles)
            tries = np.sum([outcome.tries for outcome in outcomes], axis=0)
            gains = (np.sum([outcome.gains for outcome in outcomes], axis=0) + 0.01) / (tries + 1)
            shares = 0.85 * gains / gains.sum() + 0.15 / len(MOVES)
            self.round = replace(self.round, shares=tuple(shares.tolist()))
        self.population, self.power = particles, self.round.target.power

    @staticmethod
    def merit(particle: Particle) -> Any:
        return particle.end[LOG_JOINT]

    def arrived(self) -> bool:
        return self.round.target.power == 1

    def rise(self) -> tuple[TemperedTarget, Logs]:
        """The next target, and the population's log weights for it."""
        self.hits, logs = dominant([particle.likelihood for particle in self.population])
        alive = logs[logs > -INF]
        power = self.round.target.power

        def enough(rise: float) -> bool:
            return effective_size(normalised(rise * alive)) >= self.threshold * len(alive)

        if enough(1 - power):
            return TemperedTarget(1), (1 - power) * logs
        # The rise may be of any order of size, so its logarithm is bisected.
        low, high = -700.0, log(1 - power)
        while high - low > 0.01:
            middle = (low + high) / 2
            low, high = (middle, high) if enough(np.exp(middle)) else (low, middle)
        rise = max(float(np.exp(low)), power * 1e-6)
        return TemperedTarget(min(power + rise, 1)), rise * logs

    def starts(self) -> list[Particle]:
        """Move on to the next target, and draw the particles from which its chains start."""
        target, logs = self.rise()
        self.log_evidence += log_total(logs) - log(len(logs))
        weights, source = normalised(logs), self.source

        def drawn(count: int) -> list[Particle]:
            chosen = systematic(weights, count, source.uniform()).tolist()
            return [self.population[index] for index in chosen]

        guides = tuple(particle.point() for particle in drawn(GUIDES))
        spreads, scales = self.spreads(guides), _scales(guides)
        self.round = replace(
            self.round, target=target, guides=guides, spreads=spreads, scales=scales
        )
        choices = max(len(particle.choices) for particle in self.population)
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
            key: max(float(np.std(values)), before.get(key, 0) / 4) or abs(values[0]) / 10
            for key, values in columns.items()
        }

    def current(self) -> Draws:
        ends = [particle.end for particle in self.population]
        hits = dominant([particle.likelihood for particle in self.population])
        log_weights = [
            weight(hits[0], self.log_evidence) if each > -INF else -INF for each in hits[1]
        ]
        with self.running():
            draws = self.weighted(ends, log_weights, len(ends))
            if self.best:
                draws.best = self.best.end[LOG_JOINT], self.result(self.best.end)
        return draws

    def interim(self) -> Draws:
        if not self.population:
            self.population = [each for outcome in self.outcomes for each in outcome.particles]
            self.best = max(self.population, key=self.merit, default=None)
        if not self.population:
            return Draws([])
        draws, self.unfinished = self.current(), not self.settling
        if self.unfinished:
            draws.attempts, draws.log_weights = 0, None
        return draws

    def stage(self) -> str:
        return f"the likelihood had reached a power of {self.power:.3g}, not 1"

    @classmethod
    def report(cls, jobs: Sequence[Self], answer: Answer) -> None:
        move_rate = min(job.move_rate for job in jobs)
        answer.statistics["rounds"] = max(job.rounds for job in jobs)
        answer.statistics["simulations"] = sum(job.calls for job in jobs)
        answer.statistics["move_rate"] = move_rate
        finals = [final for job in jobs for final in job.finals]
        sizes, logs = np.array(finals or [(max(len(job.pieces), 1), 0) for job in jobs]).T
        # Populations count by their evidence, where they have one.
        shares = normalised(logs * (answer.log_evidence is not None))
        answer.statistics["ess"] = float(1 / (shares**2 / sizes).sum())
        if job := next((job for job in jobs if job.unfinished), None):
            answer.doubt(Doubt.BURN_IN, f"These draws are not yet the posterior: {job.stage()}.")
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


def _scales(guides: Sequence[dict[Key, Any]]) -> frozenset[Key]:
    def spans(key: Key) -> bool:
        values = [guide[key] for guide in guides if key in guide]
        return all(type(each) is float and each > 0 for each in values) and np.log(values).std() > 2

    return frozenset(filter(spans, {key for guide in guides for key in guide}))


def _effective_size(chains: list[list[Particle]]) -> float:
    """Of the states of some chains, judged by how far the chains' means differ."""
    length = min(map(len, chains))
    features = np.array([[each.features() for each in chain[:length]] for chain in chains])
    between, whole = features.mean(axis=1).var(axis=0), features.var(axis=(0, 1))
    varied = whole > 1e-20 * (features**2).mean(axis=(0, 1))
    return len(chains) / float((between[varied] / whole[varied]).max(initial=1 / length))
