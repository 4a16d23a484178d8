"""Chains that agree may all have begun near one mode. Short ones from far apart look for others."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ....stdlib.errors import LambethError
from ....stdlib.random import Source
from ...posterior.algorithm_output import Answer
from ...posterior.diagnostics import Diagnostics
from ...posterior.draws import Draws
from ...runtime.clock import now
from ..plans import Plan

SCOUTS = 16
MOST_DIMENSIONS = 50
"""In more, so few random starts are no search."""
LOWER = 3.0
"""A mode whose log density is lower by more than this is taken to have little mass."""


def missed_mode(plan: Plan, health: Diagnostics, source: Source, deadline: float) -> str | None:
    """A warning, if a new chain settles as high as the others but gives other results."""
    for _ in range(SCOUTS):
        if now() > deadline:
            break
        # A fault so far out may be in no run that matters.
        with suppress(LambethError, np.linalg.LinAlgError), np.errstate(all="ignore"):
            job = plan.factory(plan.problem, source.spawn(), **plan.options)
            if job.dimensions > MOST_DIMENSIONS:
                break
            draws, drop = job.scout(health.answer.chains)
            if drop < LOWER and (name := _apart(draws, health)):
                return (
                    f"The chains disagree with one that began far away: it found another mode, "
                    f"where {name} differs, so these estimates may be far off. Try tempered-smc."
                )
    return None


def _apart(draws: Draws, health: Diagnostics) -> str | None:
    """The name of a part in which all the draws lie beyond those of an answer."""
    for root, usual in zip(Diagnostics(Answer([draws])).roots, health.roots, strict=False):
        known = {block.path: block.numbers for block in usual.blocks() if block.numeric}
        for block in root.blocks():
            if block.numeric and (seen := known.get(block.path)) is not None:
                found = block.numbers
                if found.shape[1:] == seen.shape[1:] and np.any(
                    (found.min(0) > seen.max(0)) | (found.max(0) < seen.min(0))
                ):
                    return block.name
    return None
