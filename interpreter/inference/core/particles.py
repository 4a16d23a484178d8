"""The SMC driver, and the protocol by which it moves a population of any back end.

The driver never sees a particle. It reads their weights at each barrier, and says which are to be
the ancestors of the next generation. Conditional SMC (Andrieu, Doucet and Holenstein, 2010) is the
same sweep, over a population whose first particle follows a retained path.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from numpy.typing import ArrayLike

from ....stdlib.numeric import INF
from ....stdlib.weights import Indices, ListWeights, LogWeight, Weights
from ...posterior.draws import Draws
from ...posterior.ess_and_rhat import untied_pareto_k
from ...syntax.core_tree import Site
from .initial_search import InitialSearch

BARRIER = None
_UNEVEN = 0.25
"""Weights whose effective share is greater than this are not worth a look at their tail."""


class Particles:
    """A population of weighted runs of one model."""

    weights: Weights | ListWeights
    conditional = False
    """Whether the first particle follows a retained path."""
    threshold = 1.0
    """The driver's. A population may skip a barrier at which it surely would not be resampled."""

    def advance(self) -> Iterator[float | None]:
        """Run all particles to their ends, multiplying `weights` by what they observe.

        Yields `BARRIER` wherever they may be resampled and some are alive. During long work it also
        yields the share that is done, so that the caller can show progress or stop.
        """
        raise NotImplementedError

    def select(self, ancestors: Indices) -> None:
        """Replace the particles by copies of these. The driver resets the weights."""
        raise NotImplementedError

    def results(self) -> Draws:
        """The weighted draws of a population that has finished."""
        raise NotImplementedError

    def failure(self) -> Site | None:
        """Where a particle died, when all have."""
        raise NotImplementedError

    def root_ancestors(self) -> ArrayLike:
        """The first particle from which each descends."""
        raise NotImplementedError

    def retained_ancestor(self, proposed: int) -> int:
        """The ancestor of the retained particle, given one that was drawn by weight."""
        return 0

    def finish_early(self, seconds: float) -> bool:
        """Make the next `advance` go on from the last barrier, and drop particles at random so as
        to end in about so long. Returns whether this population can do that."""
        return False


class Sweep:
    """One pass of a population through the program, resampled when its weights degenerate."""

    log_evidence: LogWeight = -INF
    resampled = False
    pareto_k = -INF
    """The heaviest tail of the weights that resampling has evened out, if they are an array."""

    def __init__(
        self,
        particles: Particles,
        uniform: Callable[[], float],
        search: InitialSearch,
        threshold: float = 0.5,
    ) -> None:
        self.particles, self.uniform = particles, uniform
        self.search, particles.threshold = search, threshold

    def stages(self) -> Iterator[float]:
        """Do the sweep, yielding the share that is done whenever the particles report it."""
        particles = self.particles
        weights, threshold = particles.weights, particles.threshold
        for progress in self.advance():
            if progress is not BARRIER:
                yield progress
            elif weights.is_degenerate(threshold):
                self.resample()
        self.log_evidence = weights.log_mean()
        if self.log_evidence == -INF:
            self.search.failed(particles.failure(), len(weights.logs))
        else:
            self.search.found = True

    def advance(self) -> Iterator[float | None]:
        return self.particles.advance()

    def complete(self) -> bool:
        """Do the whole sweep, and return whether any particle is alive."""
        for _ in self.stages():
            pass
        return bool(self.log_evidence > -INF)

    def resample(self) -> None:
        particles, weights = self.particles, self.particles.weights
        ancestors = weights.draw_ancestors(self.uniform)
        if particles.conditional:
            ancestors[0] = particles.retained_ancestor(ancestors[0])
        elif isinstance(weights, Weights) and weights.ess < _UNEVEN * len(weights.logs):
            self.pareto_k = max(self.pareto_k, untied_pareto_k(weights.resampled_by) or -INF)
        weights.reset(ancestors)
        particles.select(ancestors)
        self.resampled = True
