"""The one place where samplers of open-ended programs get their populations and chains.

The drivers use only the protocols of what is made here, so another back end registers its own,
by the class of its runner.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

from .populations import RunPopulation, TraceParticles, TracePaths
from .runner import Runner

_FEW = 30
"""So few particles are quicker to move one by one than a generation at a time."""


@singledispatch
def new_particles(runner: Runner, size: int, *, paced: bool = False) -> RunPopulation:
    """A population for SMC. A `paced` one reports its progress and can finish early."""
    if size <= _FEW and not paced:
        return TracePaths(runner, size)
    return TraceParticles(runner, size, paced=paced)


@singledispatch
def new_paths(runner: Runner, size: int, retained: Sequence[Any] = ()) -> RunPopulation:
    """A population for conditional SMC, given a path from an earlier one or an empty one."""
    return TracePaths(runner, size, retained)
