"""A chain on a model with no posterior drifts until its numbers overflow."""

from __future__ import annotations

import re

from ...stdlib.errors import LambethError
from ..runtime.faults import located
from .algorithms import implementation
from .plans import Plan

PROBE_STEPS = 2000
_OVERFLOW = re.compile("##-?Inf|is infinite")


def probe(plan: Plan) -> None:
    """Slices pass over faults, so under `gibbs` a posterior that only overflow bounds would look
    healthy. A short run of `rmh`, on the code that is already compiled, raises the fault."""
    if plan.name == "gibbs":
        chain = implementation("rmh", "graph")(plan.problem, plan.source(0))
        with located(plan.model.query.position):
            chain.burn(PROBE_STEPS)
            chain.advance(1, PROBE_STEPS)


def is_overflow(error: LambethError) -> bool:
    return bool(_OVERFLOW.search(error.message))


def drifted(error: LambethError) -> str:
    return (
        f"A chain drifted until a number overflowed ({error}), which it does when the evidence "
        "may be infinite. There is then no posterior."
    )
