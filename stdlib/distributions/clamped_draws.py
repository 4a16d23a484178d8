"""The logs of draws that lay beyond the floats, and were moved to the nearest one.

Out there each density is a power, so the log lies further by an exponential `depth`, whose rate is
the shape.
"""

from __future__ import annotations

from ..numeric import TINY, define, log, log1p
from .sampling import ALMOST_ONE, HUGE

_LOG_TINY, _LOG_HUGE = log(TINY), log(HUGE)
_LOG_LAST_GAP = log(1.5 * (1.0 - ALMOST_ONE))


@define("%log-of-draw", real=True)
def log_of_draw(x: float, depth: float) -> float:
    return _LOG_TINY - depth if x == TINY else _LOG_HUGE + depth if x == HUGE else log(x)


@define("%log-complement-of-draw", real=True)
def log_complement_of_draw(x: float, depth: float) -> float:
    return _LOG_LAST_GAP - depth if x == ALMOST_ONE else log1p(-x)
