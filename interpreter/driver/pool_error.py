"""How much the error of nested pools matters to the query that reads their probabilities or means.

That query may magnify the error, as by observing one pool a thousand times. So it is inferred
again with each estimate pushed aside by two standard errors, and its pools grow if that shows.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from math import inf, sqrt
from weakref import WeakKeyDictionary

from ...stdlib.errors import LambethError
from ...stdlib.values import as_key
from ..posterior.findings import Doubt, Finding, Notes, taking_notes
from ..posterior.posterior import Posterior
from .request import Request

_FINER = 16
_MOST_DRAWS = 5_000_000
"""What all the pools of one inference may be expected to hold, if they are made finer."""
_MEAN_SHIFT, _SD_RATIO = 0.2, 1.3


@dataclass
class PoolPrecision:
    """What an inference asks of its pools."""

    scale: int = 1
    """How many times the usual number of draws an estimate needs."""
    push: int = 0
    """The standard errors that are added to the next pool's estimates. The sign alternates."""
    _pushes: WeakKeyDictionary[object, int] = field(default_factory=WeakKeyDictionary)

    def push_of(self, pool: object) -> int:
        if self.push and pool not in self._pushes:
            self._pushes[pool], self.push = self.push, -self.push
        return self._pushes.get(pool, 0)


PRECISION: ContextVar[PoolPrecision] = ContextVar("precision")
USUAL = PoolPrecision()
Inference = Callable[[Request], Posterior]


def with_precise_pools(
    infer: Inference, request: Request, posterior: Posterior, notes: Notes
) -> tuple[Posterior, Notes]:
    """An answer that the pools' error does not move, or else one with a finding."""
    request, scale, previous = replace(request, workers=1, executor=None), 1, 0
    while notes.pooled_draws and posterior.health.healthy and not posterior.partial:
        name = None
        with suppress(LambethError):  # A pushed estimate may be one that the query refuses.
            pushed, _ = _infer_at(PoolPrecision(scale, push=2), infer, request)
            name = _what_moved(posterior, pushed)
        if name is None:
            break
        if not 2 * previous < notes.pooled_draws < _MOST_DRAWS / _FINER:
            message = (
                f"The answer for {name} is sensitive to the error of a conditional that is "
                "estimated from draws, so it may be off. Make the inner query discrete, or work "
                "out its probability by a formula."
            )
            posterior.health.add(Finding(Doubt.POOR_APPROXIMATION, message))
            break
        scale, previous = scale * _FINER, notes.pooled_draws
        posterior, notes = _infer_at(PoolPrecision(scale), infer, request)
    return posterior, notes


def _infer_at(
    precision: PoolPrecision, infer: Inference, request: Request
) -> tuple[Posterior, Notes]:
    token = PRECISION.set(precision)
    try:
        with taking_notes() as notes:
            return infer(request), notes
    finally:
        PRECISION.reset(token)


def _what_moved(first: Posterior, second: Posterior) -> str | None:
    """The name of a part of the result that differs by more than the two answers' own error."""
    noise = 3 * sqrt(sum(1 / (each.health.ess or inf) for each in (first, second)))
    others = {part.path: part for part in second.health.main_parts}
    for part in first.health.main_parts:
        if not (other := others.get(part.path)):
            continue
        sds = sorted((part.sd(), other.sd())) if part.numeric and other.numeric else [0, 0]
        if (low := sds[0]) > 0:
            shift = abs(part.mean() - other.mean())
            if shift > (_MEAN_SHIFT + noise) * low or sds[1] > (_SD_RATIO + noise) * low:
                return part.name
        elif (table := part.table()) and (other_table := other.table()):
            if type(table[0][0]) is float:  # It may be the estimate itself, which always moves.
                continue
            shares = {as_key(value): share for value, share in other_table}
            gap = max(abs(share - shares.get(as_key(value), 0)) for value, share in table)
            if gap > (_MEAN_SHIFT + noise) / 2:
                return part.name
    return None
