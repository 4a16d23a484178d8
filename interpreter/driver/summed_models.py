"""When a query's continuous parameters are fitted with its discrete recursion summed out."""

from __future__ import annotations

from contextlib import suppress

from ...stdlib.errors import LambethError, Unsupported
from ...stdlib.registry import Effect
from ..compiler.query_compiler import Model
from ..runtime.time_limit import run_within
from .plans import STAGING_ALLOWANCE, stage_model
from .request import Request

SUMMED_NOTE = "Its discrete recursion was summed out exactly."
_SECONDS = 10.0


def summed_model(model: Model, request: Request) -> Model | None:
    """The model of the parameters alone, if there is one and the query as written has no graph."""
    suits = request.algorithm in ("auto", "nuts") and request.engine in (None, "graph")
    if request.prior or "proposal" in request.options or not suits or model.calls_out:
        return None
    if not model.effect & Effect.OBSERVE or model.has_flat_priors:
        return None
    from ..inference.tabling.suitability import CHEAP_CHART, is_recursive

    if not is_recursive(model):
        return None
    from ..inference.exact.budget import DiagramBudget
    from ..inference.tabling.summing_out import opening_of, summed_out

    seconds = request.timeout or _SECONDS
    with suppress(LambethError):  # A sampler will report any fault.
        opening = opening_of(model)
        with suppress(Unsupported):
            run_within(STAGING_ALLOWANCE + seconds, lambda: stage_model(model))
            return None
        return summed_out(model, opening, DiagramBudget(CHEAP_CHART, seconds, ""))
    return None
