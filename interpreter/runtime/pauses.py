"""Paused runs: the one seam between a model and a trace algorithm.

A paused run is an immutable tuple, which may be resumed any number of times:

    (resume, address, distribution, log_weight, ...)     pause[RESUME](run, pause, value)

`log_weight` is what was observed since the last pause, and the remaining items are the run's live
variables. A run that has ended has no `resume`:

    (None, result, memory, log_weight, history, log_joint)

Its `history` is its choices, if it was started so as to keep them, and otherwise None.
One whose weight reached zero ends at once, with `log_weight` -inf and the guilty `Site` in place
of a result. They are bare tuples because a step of MH takes only a few times as long as making
one object.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from functools import cache
from typing import Any

from ...stdlib.errors import Degenerate, LambethError, Overflow
from ...stdlib.numeric import INF
from ...stdlib.registry import Effect
from ...stdlib.run_state import Run, current_run
from ...stdlib.values import NUMBER_TYPES, Value, brief
from ...stdlib.weights import LogWeight
from ..syntax.core_tree import Site

Pause = tuple[Any, ...]

RESUME, ADDRESS, DISTRIBUTION, LOG_WEIGHT, OBSERVED = range(5)
CALLER = 4
"""In mode SAMPLES, the frame to which the paused call returns. That frame's own is at place 1."""
RESULT, MEMORY, HISTORY, LOG_JOINT = 1, 2, 4, 5


class Mode(Enum):
    """Where a compiled query pauses. What does not pause is done in line."""

    NEVER = "never"
    SAMPLES = "samples"
    """Before each choice. Resume with its value."""
    OBSERVES = "observes"
    """After each observe or factor, whose score is in `log_weight`. Resume with None."""
    WEIGHTS = "weights"
    """Where runs are aligned, as `analysis/alignment.py` finds, and a draw may follow."""
    PARAMETERS = "parameters"
    """As WEIGHTS, and before each static parameter, which must be resumed with its value."""
    BOTH = "both"
    """Before each choice, and before each observe or factor, which is not scored: `OBSERVED` holds
    its value, or with no distribution its log weight. Resume those with None."""
    DEEP = "deep"
    """Not inference: ordinary code that has grown too deep for Python's stack."""

    __hash__ = object.__hash__  # Enum's own is in Python, and a short stream would feel it.

    @property
    def draws(self) -> bool:
        """Whether the program draws its own choices, and so knows its `LOG_JOINT`."""
        return self not in (Mode.SAMPLES, Mode.BOTH)

    @property
    def aligns(self) -> bool:
        return self in (Mode.WEIGHTS, Mode.PARAMETERS)

    def stops_after(self, observe: Pause) -> bool:
        """Whether it would pause after an observe at which a run in mode BOTH has paused."""
        return self is Mode.OBSERVES or (self is Mode.WEIGHTS and not observe[RESUME].is_last)

    @property
    def resumable(self) -> Effect:
        """The effects for which a function must be compiled in resumable form."""
        return Effect.OBSERVE if self.draws else Effect.OBSERVE | Effect.SAMPLE


def site_of(pause: Pause) -> Site:
    """The form at which a run is paused."""
    site: Site = pause[RESUME].site
    return site


def dead(site: Site, log_weight: LogWeight) -> Pause:
    """The end of a run whose weight is not a positive number."""
    if log_weight != -INF:
        size = "infinite" if log_weight == INF else "NaN"
        if size == "NaN" and site.kind == "observe":
            size += "; if the value is missing, make it nil and skip it with (when y (observe ...))"
        raise (Overflow if log_weight == INF else Degenerate)(
            f"the weight of this {site.kind} is {size}", site.position
        )
    return None, site, None, -INF, None, -INF


def catching(
    start: Callable[[Run], Pause],
    errors: tuple[type[Exception], ...],
    end: Callable[[Exception], Pause],
) -> Callable[[Run], Pause]:
    """A starter whose runs finish as `end` says if they raise one of some errors."""

    @cache
    def guarded(resume: Any) -> Any:
        def attempt(*arguments: Any) -> Pause:
            try:
                pause: Pause = resume(*arguments)
            except errors as error:
                return end(error)
            return (guarded(pause[RESUME]), *pause[1:]) if pause[RESUME] else pause

        vars(attempt).update(vars(resume))
        return attempt

    return guarded(start)  # type: ignore[no-any-return]


def refuse_to_weigh(kind: str) -> None:
    if current_run().inferring:
        raise LambethError(
            f"this {kind} was reached through a callback from Python or a primitive, "
            "where it cannot count; call the function from the query itself"
        )
    raise LambethError(f"{kind} has meaning only in a query; wrap the model in (query [] ...)")


def refuse_nil() -> None:
    raise LambethError("the observed value is nil; skip missing data with (when y (observe ...))")


def as_log_weight(value: Value) -> float:
    if type(value) not in NUMBER_TYPES:
        raise LambethError(f"factor takes a log weight, not {brief(value)}")
    return float(value)
