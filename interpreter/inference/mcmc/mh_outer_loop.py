"""The outer loop of Metropolis-Hastings, which is the same on every back end."""

from __future__ import annotations

from ...posterior.draws import Draws
from ...posterior.kept_choices import Kept
from ..core.initial_search import InitialSearch
from ..core.sampler import MoveCounts, Sampler, Statistics


class MHSampler(Sampler):
    """A chain whose state is opaque. A back end finds a first run, and takes steps in batches."""

    markov = True
    search: InitialSearch
    steps = 0
    adapting = False
    """Whether step sizes may change, which they do during burn-in alone."""

    def begin(self) -> None:
        """Find a first run that has any weight."""
        raise NotImplementedError

    def count_choices(self) -> int:
        """The number of values in the present run."""
        raise NotImplementedError

    def count_moves(self) -> int:
        """The number of steps that have been accepted."""
        raise NotImplementedError

    def take_steps(self, count: int, thin: int, kept: Kept | None) -> Draws:
        """Take `count` times `thin` steps. Returns a draw for each `thin`, with the best run so
        far, and fills in the choices of the draws that are `kept`."""
        raise NotImplementedError

    def burn(self, steps: int) -> int:
        self.adapting = True
        self.advance(1, steps)
        self.adapting = False
        return steps

    def advance(self, count: int, thin: int = 1) -> Draws:
        if not self.search.found:
            self.begin()
            self.search.found = True
        kept = self.keeper.select(count, self.count_choices()) if self.keeper else None
        draws = self.take_steps(count, thin, kept)
        draws.kept = kept
        self.steps += count * thin
        return draws

    def statistics(self) -> Statistics:
        return MoveCounts(self.steps, self.count_moves())
