"""Choosing an algorithm from the program alone."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ...stdlib.errors import LambethError, Unsupported
from ...stdlib.random import Source
from ..compiler.programs import Model
from ..inference.trace.enumerate import enumerate_runs
from ..inference.trace.smc import SMC
from .plans import Plan, Request, plan

CHEAP_STEPS = 20_000
PILOT_PARTICLES = 200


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
            answer = enumerate_runs(model, source, max_steps=CHEAP_STEPS)
            if not answer.warnings:
                return replace(request, algorithm="enumerate"), Plan("trace", [answer])
    pilot = SMC(model, source.spawn(), number_of_particles=PILOT_PARTICLES)
    pilot.advance(1)
    healthy = pilot.ancestors > PILOT_PARTICLES / 10
    request = replace(request, algorithm="smc" if healthy and not stream else "rmh")
    return request, plan(model, request, source, stream=stream)
