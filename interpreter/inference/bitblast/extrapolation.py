"""The limit of a figure as cells are halved, and how far off that may be."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

_GAINS = (2, 4, 8, 16, 64)
"""How many times smaller errors of the first orders get with each bit."""
_SPECTRAL_GAIN = 200
"""Two greater gains in a row show a smooth integrand, whose error falls faster than any power."""


class Estimate(NamedTuple):
    value: float
    error: float


def limit(figures: Sequence[float]) -> Estimate:
    """The last of some figures, each from one more bit than the one before, or better.

    If their changes shrink as an error of some order would, that error is taken out (Richardson's
    extrapolation). The smaller error is claimed only if the extrapolated figures bear it out. Since
    one change may be small by luck, an error always rests on two.
    """
    changes = [after - before for before, after in pairwise(figures[-4:])]
    if len(changes) < 2:
        return Estimate(figures[-1], inf)
    before, last = changes[-2:]
    if len(changes) > 2 and all(abs(a) > _SPECTRAL_GAIN * abs(b) for a, b in pairwise(changes)):
        return Estimate(figures[-1], 10 * abs(before) / _SPECTRAL_GAIN)
    ratio = before / last if last else inf
    still_to_come = 1 / (max(abs(ratio), 1.2) - 1)
    plain = Estimate(figures[-1], max(2 * abs(last) * max(still_to_come, 1), abs(before) / 2))
    if len(changes) > 2:
        plain = Estimate(plain.value, max(plain.error, min(abs(changes[0]) / 16, 50 * plain.error)))
    for gain in _GAINS:
        if abs(ratio / gain - 1) < 0.1:
            better = limit([b + (b - a) / (gain - 1) for a, b in pairwise(figures[-7:])])
            return Estimate(better.value, min(better.error, plain.error))
    return plain


def irregular_limit(figures: Sequence[float]) -> Estimate:
    """The same for a program with a boundary or a kink inside its cells.

    The error is then of the second order, but depends on where in a cell the boundary falls, and
    can follow a false pattern for several bits. So all changes count, scaled to that order.
    """
    changes = [abs(after - before) for before, after in pairwise(figures)]
    envelope = max((2 * each / 4**age for age, each in enumerate(reversed(changes))), default=inf)
    value, error = limit(figures)
    return Estimate(value, max(error, envelope))
