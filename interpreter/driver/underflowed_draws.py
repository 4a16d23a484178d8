"""The check that no draw which was moved to the end of the floats can have reached a logarithm."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from math import prod

import numpy as np

from ...stdlib.distributions.sampling import ALMOST_ONE, HUGE
from ...stdlib.errors import LambethError
from ...stdlib.numeric import TINY
from ...stdlib.random import Source
from ...stdlib.registry import Primitive
from ...stdlib.values import Value, Vector
from ..compiler.query_compiler import Model
from ..inference.traces.event_recorder import Tracer
from ..posterior.draws import Draws
from ..posterior.findings import Doubt, Finding
from ..posterior.kept_choices import chosen_in
from ..posterior.posterior import Posterior
from ..posterior.sample_measures import weights_of

_ENDS = (TINY, HUGE, ALMOST_ONE)
_LOGARITHMS = ("log", "log10", "log1p", "logit", "pow")
_READ_DRAWS, _MOST_EVENTS = 500, 20_000
_NEGLIGIBLE = 1e-4


def check_clamped_draws(model: Model, posterior: Posterior) -> list[Finding]:
    """Warn if such draws have weight, in a query that takes a logarithm or a power anywhere."""
    if not posterior.health.sampled or not any(
        type(each) is Primitive and each.name in _LOGARITHMS for each in model.reached()
    ):
        return []
    if posterior.algorithm == "prior":
        share = _share_in_prior(model)
    else:
        graph = getattr(posterior.replayer, "graph", None)
        choices = graph.choices if graph else ()
        reals = np.repeat(
            [each.kind is float for each in choices], [prod(each.shape) for each in choices] or 0
        )
        chains = [each.with_choices(_READ_DRAWS) for each in posterior.answer.chains if each.kept]
        shares = [_share_in_chain(each, reals) for each in chains if len(each)]
        share = sum(shares) / max(len(shares), 1)
    if share < _NEGLIGIBLE:
        return []
    message = (
        f"About {share:.2%} of the weight is on draws beyond the floats, as from a gamma or a beta "
        "of tiny shape. Each was moved to the nearest float, so any log or power of it is wrong. "
        "Use a larger shape, or for the log of a (gamma a b) draw, add that of a (gamma (+ a 1) b) "
        "draw to that of a uniform draw divided by a."
    )
    return [Finding(Doubt.ROUNDED, message)]


def _share_in_chain(draws: Draws, reals: np.ndarray) -> float:
    """`reals` says which columns of a graph's choices are floats."""
    assert draws.kept is not None
    rows = draws.kept.choices
    clamped: Value
    if rows.dtype == object:
        clamped = np.array([_has_end(chosen_in(each)) for each in rows])
    else:
        clamped = np.isin(rows[:, np.flatnonzero(reals)], _ENDS).any(axis=1)
    return float(weights_of(draws)[clamped].sum())


def _share_in_prior(model: Model) -> float:
    """Draws from the prior keep no choices, so a few more runs are made."""
    tracer, clamped, events = Tracer(model, Source(0)), [False], 0
    with suppress(LambethError):
        while tracer.is_repeatable and len(clamped) < _READ_DRAWS and events < _MOST_EVENTS:
            run = tracer.trace(prior=True)
            clamped.append(run.alive and _has_end(run.choices.values()))
            events += len(run.events)
    return sum(clamped) / len(clamped)


def _has_end(values: Iterable[Value]) -> bool:
    return any(
        each in _ENDS if type(each) is float else type(each) is Vector and _has_end(each)
        for each in values
    )
