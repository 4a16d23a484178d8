"""The ladder of powers: its swaps, its tuning, and the evidence that it gives.

`swap_rungs` is in the subset of Python that compiles, so both engines use it.
"""

from __future__ import annotations

from math import ceil, log10
from typing import NamedTuple

import numpy as np

from ....stdlib.log_sum_exp import logaddexp
from ....stdlib.numeric import INF, exp, log
from ....stdlib.random import Source
from ...llvm import Floats, Ints

LEAST_POWER = 1e-300
"""The bottom rung's. It is not zero, so that an impossible run stays impossible."""
SCANS, ROUND_TRIPS, PRIOR_DRAWS, POSSIBLE_DRAWS = range(4)
"""The places in a ladder's `counts`."""
_RISING, _FALLING = 1, 2
_RUNGS_A_REJECTION = 1.7
_FEWEST_POSSIBLE = 20


class Ladder(NamedTuple):
    powers: Floats
    replicas: Ints
    """The replica on each rung."""
    likelihoods: Floats
    hits: Floats
    """The log likelihood on each rung, and the point masses hit, after its last moves."""
    headings: Ints
    """Whether each replica was last at the bottom or the top."""
    rejections: Floats
    upward: Floats
    downward: Floats
    """For each gap, totals over the scans: of the chance that a swap fails, and in logs, of each
    side's weight for the power halfway."""
    counts: Ints


def new_ladder(powers: Floats) -> Ladder:
    size, gaps = len(powers), len(powers) - 1
    return Ladder(
        powers, np.arange(size), np.zeros(size), np.zeros(size), np.zeros(size, np.int64),
        np.zeros(gaps), np.full(gaps, -INF), np.full(gaps, -INF), np.zeros(4, np.int64),
    )  # fmt: skip


def swap_rungs(source: Source, ladder: Ladder) -> None:
    """Offer swaps across the even gaps or the odd ones in turn, so that a replica keeps its way."""
    replicas, top = ladder.replicas, len(ladder.powers) - 1
    for gap in range(top):
        rise = ladder.powers[gap + 1] - ladder.powers[gap]
        lower, upper = rise * ladder.likelihoods[gap], rise * ladder.likelihoods[gap + 1]
        chance = exp(min(lower - upper, 0.0))
        if ladder.hits[gap] != ladder.hits[gap + 1]:
            chance = 1.0 if ladder.hits[gap] > ladder.hits[gap + 1] else 0.0
        ladder.rejections[gap] += 1.0 - chance
        ladder.upward[gap] = logaddexp(ladder.upward[gap], 0.5 * lower)
        ladder.downward[gap] = logaddexp(ladder.downward[gap], -0.5 * upper)
        if (gap + ladder.counts[SCANS]) % 2 == 0 and source.uniform() < chance:
            replicas[gap], replicas[gap + 1] = replicas[gap + 1], replicas[gap]
    ladder.headings[replicas[0]] = _RISING
    if ladder.headings[replicas[top]] == _RISING:
        ladder.headings[replicas[top]] = _FALLING
        ladder.counts[ROUND_TRIPS] += 1
    ladder.counts[SCANS] += 1


def first_powers(spread: float, most: int) -> Floats:
    """Geometric powers, for a prior under which the log likelihood spreads so widely."""
    least = 1 / min(max(spread, 2), 1e30)
    size = min(ceil(-log10(least)) + 3, most)
    return np.array([LEAST_POWER, *np.geomspace(1, least, size - 1)[::-1]])


def tuned_powers(ladder: Ladder, most: int) -> Floats:
    """Powers between which swaps would fail equally often, and about half of the time."""
    rates = ladder.rejections / max(ladder.counts[SCANS], 1)
    # A rate cannot pass 1 however wide the gap is, so high rates are stretched.
    barrier = np.cumsum([0, *np.arctanh(rates.clip(0.01, 0.98))])
    size = min(max(ceil(_RUNGS_A_REJECTION * barrier[-1]) + 1, 3), most)
    floor = ladder.powers[1] / 2
    logs = np.interp(np.linspace(0, barrier[-1], size), barrier, np.log(ladder.powers + floor))
    return np.array([LEAST_POWER, *(np.exp(logs[1:-1]) - floor).clip(1e-200, 1), 1.0])


def log_evidence(ladder: Ladder) -> float | None:
    """The geometric bridge (Meng and Wong, 1996) over each gap, times the prior chance that a run
    is possible. It is None if too few runs of the prior were."""
    drawn, possible = ladder.counts[[PRIOR_DRAWS, POSSIBLE_DRAWS]].tolist()
    if possible < _FEWEST_POSSIBLE:
        return None
    return float((ladder.upward - ladder.downward).sum()) + log(possible / drawn)
