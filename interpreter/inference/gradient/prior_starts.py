"""Where chains start: about the origin, or about a prior that says where a choice is."""

from __future__ import annotations

from functools import cache
from math import prod

import numpy as np

from ....stdlib.random import Source
from ...graph.bijectors import bounds
from ...graph.nodes import Constant
from ...graph.statements import Law, ScalarLaw, TruncatedLaw
from ...llvm import Floats
from .log_joint import LogJoint

REACH = 2.0
_DRAWS, _FEWEST = 64, 16
_VAGUE = 6.0
"""A prior whose middle four fifths are wider, in free numbers, has no useful median."""


def starting_ranges(joint: LogJoint) -> tuple[Floats, Floats]:
    """The centre and the reach of each free number."""
    ranges, sizes = map(cache(_range), (x.law for x in joint.free)), joint.free.values()
    centres, reaches = np.repeat([*ranges], [prod(cell.shape) for cell in sizes], axis=0).T
    return centres, reaches


def _range(law: Law) -> tuple[float, float]:
    base = law.base if isinstance(law, TruncatedLaw) else law
    if not isinstance(base, ScalarLaw) or not base.family.proper:
        return 0.0, REACH
    nodes = (*base.parameters, *bounds(law))
    known = [each.value for each in nodes if type(each) is Constant]
    if len(known) < len(nodes) or not base.family.valid(*known[:-2]):
        return 0.0, REACH
    (*parameters, low, high), source = known, Source(0)
    draws = np.array([base.family.draw(source, *parameters) for _ in range(_DRAWS)])
    draws = draws[(low < draws) & (draws < high)]
    if len(draws) < _FEWEST:
        return 0.0, REACH
    above = np.log(draws - low) if low > -np.inf else 0.0
    below = np.log(high - draws) if high < np.inf else 0.0
    free = {(False, False): draws, (False, True): below}.get(
        (low > -np.inf, high < np.inf), above - below
    )
    first, median, last = np.sort(free)[[len(draws) // 10, len(draws) // 2, -1 - len(draws) // 10]]
    if last - first > _VAGUE:
        return min(max(0.0, first), last), REACH
    return median, min(REACH, last - first)
