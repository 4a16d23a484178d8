"""Programmable inference from Python: MH kernels as values, and algorithms of your own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .interpreter.builtins import mh_kernels
from .interpreter.builtins.mh_kernels import cycle_kernels, repeat_kernel
from .interpreter.inference.mcmc.kernels import Kernel, as_kernel
from .interpreter.inference.traces.user_algorithms import PausedRun, algorithm
from .interpreter.runtime.python_values import from_python
from .stdlib.values import Keyword

__all__ = [
    "Kernel",
    "PausedRun",
    "algorithm",
    "cycle_kernels",
    "mix_kernels",
    "repeat_kernel",
    "site_kernel",
]


def site_kernel(only: Any = None, proposal: Callable[[Any], Any] | None = None) -> Kernel:
    """An MH move on one of the choices named. `proposal` maps its value to a distribution."""
    options = Keyword("only"), from_python(only), Keyword("proposal"), from_python(proposal)
    return as_kernel(mh_kernels.site_kernel(*options))


def mix_kernels(weights: Sequence[float], members: Sequence[Kernel]) -> Kernel:
    """A kernel that applies one of some kernels, drawn in proportion to their weights."""
    return as_kernel(mh_kernels.mix_kernels(from_python(weights), from_python(members)))
