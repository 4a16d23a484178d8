"""A sweep of a few particles that remembers their ancestry: the part that particle MCMC shares.

Given a retained path, it is conditional SMC (Andrieu, Doucet and Holenstein, 2010): the first
particle follows that path, whose pauses are simply used again, so nothing in it runs twice. It
works on lists, which are quicker than arrays until there are some dozens of particles.

Point masses play no part in resampling, since a run that has hit fewer may yet catch up. Each
particle carries its count to the end, where the most outweigh the rest.
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate, count, repeat
from math import acosh, exp, hypot, log
from operator import itemgetter
from typing import Any

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.weights import LogWeight, Weight, parts, weight
from ...posterior.draws import Draws
from ...runtime.pauses import LOG_WEIGHT, RESULT, Pause
from ..traces.runner import Runner, TraceSampler

Lineage = tuple[Pause, Any]
"""A particle, and the lineage of its parent or None."""


class Sweep:
    def __init__(
        self, runner: Runner, size: int, retained: Sequence[Pause] = (), threshold: float = 0.5
    ) -> None:
        self.runner = runner
        self.size = size
        self.least = 1 + threshold * (size - 1)
        """The effective number of particles below which they are resampled."""
        self.conditional = bool(retained)
        self.future = list(reversed(retained))
        """What is left of the retained path, its next pause last."""
        first = [self.future.pop()] if retained else []
        first += [runner.start(runner.run) for _ in range(size - len(first))]
        self.lineages: list[Lineage] = [(particle, None) for particle in first]
        self.log_weights: list[Any] = [particle[LOG_WEIGHT] for particle in first]
        self.log_scale = 0.0
        """The factor that resampling has taken out of every weight."""
        self.has_hits = False
        self.shares: list[float] = []
        """The final weights, in proportion. There are none if every particle died."""
        self.log_evidence: LogWeight = -INF

    def complete(self) -> Sweep:
        """Run every particle to its end."""
        run, future, size, least = self.runner.run, self.future, self.size, self.least
        lineages, logs, first = self.lineages, self.log_weights, int(self.conditional)
        others, running = range(first, size), True
        # Two particles, the usual number, are resampled only when this far apart in log weight.
        gap = acosh(1 / (least - 1)) if size == 2 and 1 < least <= 2 else 0.0
        while running:
            if size > 1 and not (gap and -gap < logs[0] - logs[1] < gap):
                if (top := max(logs)) == -INF:
                    break
                if type(top) is Weight:
                    top, self.has_hits = max(map(float, logs)), True
                shares = [exp(each - top) for each in logs]
                if (sum(shares) / hypot(*shares)) ** 2 < least:
                    self._resample(shares, top)
            running = bool(future)
            if running:
                particle = future.pop()
                lineages[0] = particle, lineages[0]
                logs[0] += particle[3]
            for index in others:
                lineage = lineages[index]
                particle = lineage[0]
                if particle[0]:
                    particle = particle[0](run, particle, None)
                    lineages[index] = particle, lineage
                    logs[index] += particle[3]
                    running = True
        self._finish()
        return self

    def _resample(self, shares: list[float], top: float) -> None:
        uniform, lineages, logs = self.runner.source.uniform, self.lineages, self.log_weights
        edges = [*accumulate(shares)]
        total, size = edges[-1], self.size
        if self.conditional:
            last = edges.index(total)
            parents = [bisect(edges, uniform() * total, 0, last) for _ in shares]
            parents[0] = self.retained_parent(parents[0])
        else:
            parents = _spaced(edges, size, uniform())
        self.log_scale += top + log(total / size)
        lineages[:] = itemgetter(*parents)(lineages)
        if self.has_hits:
            logs[:] = [logs[parent] - float(logs[parent]) for parent in parents]
        else:
            logs[:] = [0.0] * size

    def retained_parent(self, proposed: int) -> int:
        """The parent of the retained particle, given one that was drawn by weight."""
        return 0

    def _finish(self) -> None:
        logs, search = self.log_weights, self.runner.search
        hits, top = parts(max(logs))
        if top == -INF:
            search.failed(self.lineages[0][0][RESULT], self.size)
            return
        search.found = True
        if Weight in map(type, logs):
            logs = [each if own == hits else -INF for own, each in map(parts, logs)]
        self.shares = [exp(each - top) for each in logs]
        self.log_evidence = weight(hits, self.log_scale + top + log(sum(self.shares) / self.size))

    def ends(self, size: int) -> list[Pause]:
        """Finished runs of equal weight."""
        chosen = evenly(self.shares, size, self.runner.source)
        return [self.lineages[index][0] for index in chosen]

    def path(self) -> list[Pause]:
        """Every pause of one finished run, which is drawn by weight."""
        lineage, path = self.lineages[evenly(self.shares, 1, self.runner.source)[0]], []
        while lineage:
            particle, lineage = lineage
            path.append(particle)
        return path[::-1]


def evenly(shares: Sequence[float], size: int, source: Source) -> list[int]:
    """Indices in proportion to some shares, by systematic resampling."""
    return _spaced([*accumulate(shares)], size, source.uniform())


def _spaced(edges: list[float], size: int, offset: float) -> list[int]:
    gap, inner = edges[-1] / size, edges[: edges.index(edges[-1])]
    return [*map(bisect, repeat(inner, size), count(offset * gap, gap))]


class ParticleChain(TraceSampler):
    """A Markov chain whose step is a sweep, and gives a draw for each particle."""

    markov = True

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return {"number_of_particles": min(max(draws // 25, 2), 100)}

    @classmethod
    def default_burn(cls, draws: int) -> int:
        return min(draws // 5 + 1, cls.longest_burn)

    def step(self) -> list[Pause]:
        """The finished runs that the chain's next state gives, or none if it has no state yet."""
        raise NotImplementedError

    def advance(self, count: int, thin: int = 1) -> Draws:
        ends: list[Pause] = []
        while len(ends) < count:
            ends += [self.step() for _ in range(thin)][-1]
        draws = self.weighted(ends, [0.0] * len(ends), 0)
        draws.log_weights = None
        return draws
