"""`enumerate`: in arrays if a query nests others, and otherwise one run at a time."""

from __future__ import annotations

from ....stdlib.random import Source
from ....stdlib.registry import Effect
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from .enumeration import Enumeration


def enumerate_if_nested(model: Model) -> Answer | None:
    if not model.effect & Effect.RANDOM:  # A nested query has this effect.
        return None
    from ..vectorised.solver import enumerate_in_arrays

    return enumerate_in_arrays(model)


def enumerate_runs(
    model: Model,
    source: Source,
    *,
    max_steps: int = 1_000_000,
    tolerance: float = 1e-14,
    seconds: float = 60.0,
) -> Answer:
    if answer := enumerate_if_nested(model):
        return answer
    return Enumeration(model).answer(max_steps, tolerance, seconds)
