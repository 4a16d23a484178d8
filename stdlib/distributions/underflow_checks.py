"""What the compiler calls where a probability may round to 0, to mend it or take note."""

from __future__ import annotations

from contextvars import ContextVar

from ..numeric import INF, exp, log
from ..registry import Effect
from ..run_state import current_run
from ..values import Marker, Value, Vector, brief
from .base import Distribution, define
from .categorical import Categorical, Discrete
from .logit_families import BY_ODDS
from .mixture import Mixture

Outcome = tuple[str, str]
"""The position of an observe, and the value observed there."""

WEIGHTED = (Discrete, Categorical, Mixture)
ROUNDED = Marker("rounded")
"""In a run's memory, the outcomes that had a tiny probability, each with its whole log."""
LOWEST: ContextVar[dict[tuple[Outcome, bool], float]] = ContextVar("lowest")
"""The lowest tiny log probability of each outcome in any run, by whether that run went on."""
TINY_CHANCE, LOG_TINY = 1e-13, -28.0


@define("%by-log-weights")
def by_log_weights(family: Value, other: Value, *logs: float) -> Value:
    """One of `WEIGHTED`, or nil if the logs are not those of weights. `other` is a mixture's
    components or a categorical's values."""
    top = max(logs)
    if not (top > -INF and all(each < INF for each in logs)):
        return None
    weights = Vector(tuple(exp(each - top) for each in logs))
    made: Value
    if family is Discrete:
        made = index = family(weights)
    else:
        pairs = Vector(tuple(map(Vector, zip(other, weights, strict=False))))
        made = family(weights, other) if family is Mixture else family(pairs)
        index = made.index
    if len(index.weights) == len(logs):  # Otherwise equal values have been merged.
        index.logs = {place: each - top - log(index.total) for place, each in enumerate(logs)}
    return made


@define("%extreme?", inline=True)
def is_extreme(p: Value) -> bool:
    return type(p) is float and not TINY_CHANCE < p < 1.0 - TINY_CHANCE


@define("%has-tiny-chance?")
def has_tiny_chance(distribution: Distribution) -> bool:
    if type(distribution) in BY_ODDS:
        return is_extreme(distribution.parameters[-1])
    if isinstance(distribution, Categorical | Mixture):
        distribution = distribution.index
    return (
        type(distribution) is Discrete
        and min(distribution.weights) < TINY_CHANCE * distribution.total
    )


@define("%mark-rounding", effect=Effect.MEMORY)
def mark_rounding(position: str, value: Value, log_weight: float) -> None:
    if log_weight < LOG_TINY:
        outcome, lowest = (position, brief(value)), LOWEST.get({})
        key = outcome, log_weight > -INF
        lowest[key] = min(float(log_weight), lowest.get(key, 0.0))
        if log_weight > -INF:
            run = current_run()
            marks = run.memory.find(ROUNDED, frozenset())
            run.memory = run.memory.put(ROUNDED, marks | {(outcome, round(float(log_weight)))})
