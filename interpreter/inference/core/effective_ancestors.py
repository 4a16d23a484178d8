"""How many first particles the draws of several sweeps descend from, in effect."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, log

from ....stdlib.numeric import INF
from ....stdlib.weights import LogWeight, parts, weight
from ...posterior.algorithm_output import Answer


class Ancestry:
    """A job's sums for Kish's effective size of the weight that each first particle ends with.

    Sweeps are weighed by their evidence, so one that outweighs the rest is all that counts.
    """

    most_hits, log_scale, mass, squares = -1, -INF, 0.0, 0.0
    """The sums of the weights and of their squares are in units of the scale."""

    def note_ancestors(self, count: float, log_weight: LogWeight) -> None:
        """Count a sweep of so many effective ancestors, whose draws weigh so much in all."""
        hits, log_mass = parts(log_weight)
        if hits < self.most_hits or log_mass == -INF:
            return
        if (hits, log_mass) > (self.most_hits, self.log_scale):
            shrink = exp(self.log_scale - log_mass) if hits == self.most_hits else 0.0
            self.mass, self.squares = self.mass * shrink, self.squares * shrink * shrink
            self.most_hits, self.log_scale = hits, log_mass
        share = exp(log_mass - self.log_scale)
        self.mass += share
        self.squares += share * share / count


def report_ancestors(jobs: Sequence[Ancestry], answer: Answer) -> None:
    whole = Ancestry()
    for job in jobs:
        if job.mass:
            log_weight = weight(job.most_hits, job.log_scale + log(job.mass))
            whole.note_ancestors(job.mass**2 / job.squares, log_weight)
    if whole.mass:
        answer.statistics["effective_ancestors"] = whole.mass**2 / whole.squares
