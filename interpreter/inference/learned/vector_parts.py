"""A choice of a vector, as a pause for each of the independent numbers that make it up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.distributions import Distribution
from ....stdlib.distributions.array_operations import NUMPY
from ....stdlib.distributions.continuous import Beta, Normal
from ....stdlib.distributions.multivariate import Dirichlet, MultivariateNormal
from ....stdlib.run_state import Run
from ....stdlib.values import Value, vector_of
from ...runtime.pauses import ADDRESS, DISTRIBUTION, LOG_WEIGHT, RESUME, Pause, site_of
from ...syntax.core_tree import Site

_STANDARD = Normal(0.0, 1.0)
_LEAST_CONCENTRATION = 0.5
"""Below it, breaking a stick would too often round a share to 0."""


class VectorParts(NamedTuple):
    priors: Sequence[Distribution]
    assemble: Callable[[Sequence[Value]], Value]


def parts_of(distribution: Any) -> VectorParts | None:
    """Independent numbers from which a vector with this distribution is made, if any are known."""
    if type(distribution) is MultivariateNormal:
        mean, factor = distribution.arguments
        return VectorParts(
            [_STANDARD] * distribution.size,
            lambda noise: vector_of((mean + NUMPY.colour(factor, np.array(noise))).tolist()),
        )
    if type(distribution) is Dirichlet and distribution.size > 1:
        alpha = distribution.arguments[0].tolist()
        if min(alpha) >= _LEAST_CONCENTRATION:
            later = [*accumulate(alpha[:0:-1])][::-1]
            return VectorParts([*map(Beta, alpha, later)], _break_stick)
    return None


def _break_stick(breaks: Sequence[float]) -> Value:
    shares, left = [], 1.0
    for each in breaks:
        shares.append(left * each)
        left *= 1 - each
    return vector_of([*shares, left])


def first_part(pause: Pause) -> Pause:
    """The pause at the first part of a choice, or the pause itself if its value has no parts."""
    if not (parts := parts_of(pause[DISTRIBUTION])):
        return pause
    resume = _part_resumer(site_of(pause))
    return resume, pause[ADDRESS], parts.priors[0], pause[LOG_WEIGHT], pause, parts, ()


def is_part(pause: Pause) -> bool:
    return hasattr(pause[RESUME], "takes_parts")


def whole_score(pause: Pause, value: Value) -> float:
    """What a part adds to the log joint density: nothing, until it completes its vector."""
    whole, parts, earlier = pause[-3:]
    if len(earlier) + 1 < len(parts.priors):
        return 0.0
    return float(whole[DISTRIBUTION].score(parts.assemble((*earlier, value))))


@cache
def _part_resumer(site: Site) -> Callable[[Run, Pause, Value], Pause]:
    def resume(run: Run, pause: Pause, value: Value) -> Pause:
        whole, parts, earlier = pause[-3:]
        if len(values := (*earlier, value)) < len(parts.priors):
            return resume, pause[ADDRESS], parts.priors[len(values)], 0.0, whole, parts, values
        return whole[RESUME](run, whole, parts.assemble(values))  # type: ignore[no-any-return]

    vars(resume).update(site=site, takes_parts=True)
    return resume
