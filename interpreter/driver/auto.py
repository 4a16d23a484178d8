"""Choosing an algorithm from the program alone."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace

from ...stdlib.errors import LambethError, Unsupported
from ...stdlib.random import Source
from ..compiler.programs import Model
from ..inference.trace.smc import SMC
from ..report.posterior import Posterior
from .plans import Plan, Request, plan
from .posteriors import carry_out

CHEAP_STEPS = 20_000
PILOT_PARTICLES = 200
_OVERFLOW = re.compile("##-?Inf|is infinite")


def solve(model: Model, request: Request, source: Source) -> Posterior:
    """A chain on a model with no posterior drifts until numbers overflow. Weights can show why."""
    chosen, planned = choose(model, request, source)
    try:
        return carry_out(planned, chosen)
    except LambethError as error:
        if not (getattr(planned.make, "markov", False) and _OVERFLOW.search(error.message)):
            raise
        request = replace(request, algorithm="smc")
        posterior = carry_out(plan(model, request, source), request)
        posterior.answer.warnings.append(
            f"{chosen.algorithm} drifted until a number overflowed ({error}), which it does when "
            "the evidence may be infinite. These draws are from smc."
        )
        return posterior


def choose(
    model: Model, request: Request, source: Source, *, stream: bool = False
) -> tuple[Request, Plan]:
    """Enumerate if that is cheap. Else use SMC if a pilot keeps many ancestors, and else MH."""
    if request.options:
        raise LambethError(
            f"{next(iter(request.options))} is not an option unless an algorithm is named"
        )
    if request.engine != "graph":
        with suppress(Unsupported):
            cheaply = replace(request, algorithm="enumerate", options={"max_steps": CHEAP_STEPS})
            if not (planned := plan(model, cheaply, source)).made[0].warnings:
                return cheaply, planned
    pilot = SMC(model, source.spawn(), number_of_particles=PILOT_PARTICLES)
    pilot.advance(1)
    healthy = pilot.ancestors > PILOT_PARTICLES / 10
    request = replace(request, algorithm="smc" if healthy and not stream else "rmh")
    return request, plan(model, request, source, stream=stream)
