"""`enumerate`: in arrays if a query nests others, and otherwise one run at a time."""

from __future__ import annotations

from ....stdlib.random import Source
from ....stdlib.registry import Effect
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from .enumeration import Enumeration


def enumerate_runs(
    model: Model,
    source: Source,
    *,
    max_steps: int = 1_000_000,
    tolerance: float = 1e-14,
    seconds: float = 60.0,
) -> Answer:
    if model.effect & Effect.RANDOM:  # A nested query has this effect.
        from ..vectorised.solver import enumerate_in_arrays

        if answer := enumerate_in_arrays(model):
            return answer
    return Enumeration(model).answer(max_steps, tolerance, seconds)
