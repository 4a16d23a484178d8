"""Programmable inference from Python: traces, MH kernels, and algorithms of your own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .interpreter.builtins import mh_kernels, traces
from .interpreter.builtins.mh_kernels import cycle_kernels, repeat_kernel
from .interpreter.inference.mcmc.kernels import Kernel, as_kernel
from .interpreter.inference.traces.user_algorithms import PausedRun, algorithm
from .interpreter.runtime.python_values import from_python, to_python
from .stdlib.values import Keyword, Map

if TYPE_CHECKING:
    from .interpreter.session import Interpreter

__all__ = [
    "Kernel",
    "ModelTrace",
    "PausedRun",
    "algorithm",
    "block_kernel",
    "cycle_kernels",
    "generate_trace",
    "involutive_kernel",
    "mix_kernels",
    "proposal_kernel",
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


def block_kernel(names: Any) -> Kernel:
    """An MH move that draws all the choices named from their priors."""
    return as_kernel(mh_kernels.block_kernel(from_python(names)))


def proposal_kernel(proposal: Any) -> Kernel:
    """An MH move by a query, or by a function `proposal(choices, sample)` that calls
    `sample(address, distribution)` for each choice that it replaces."""
    return as_kernel(mh_kernels.proposal_kernel(from_python(proposal)))


def involutive_kernel(proposal: Any, involution: Callable[[Any, Any], Any]) -> Kernel:
    """An MH move by a proposal and `involution(choices, proposed)`, which gives the changes to the
    choices, and the proposal's choices for the move back."""
    return as_kernel(mh_kernels.involutive_kernel(from_python(proposal), from_python(involution)))


class ModelTrace:
    """One run of a query, as `generate_trace` gives. It never changes."""

    def __init__(self, interpreter: Interpreter, trace: Map) -> None:
        self._interpreter, self._trace = interpreter, trace
        self.choices: dict[Any, Any] = self._read("choices")
        self.result = self._read("result")
        self.log_joint: float = self._read("log-joint")
        self.log_weight: float = self._read("log-weight")
        self.discarded: dict[Any, Any] = self._read("discarded")

    def _read(self, key: str) -> Any:
        with self._interpreter.evaluator.active():
            return to_python(self._trace.lookup(Keyword(key)))

    def _changed(self, operation: Callable[..., Map], *arguments: Any) -> ModelTrace:
        with self._interpreter.evaluator.active():
            return ModelTrace(self._interpreter, operation(*map(from_python, arguments)))

    def update(self, changes: Mapping[Any, Any]) -> ModelTrace:
        """The run with new values at some addresses."""
        return self._changed(traces.update_trace, self._trace, changes)

    def regenerate(self, names: Any) -> ModelTrace:
        """The run with the choices named drawn again."""
        return self._changed(traces.regenerate_trace, self._trace, names)

    def apply_kernel(self, kernel: Kernel) -> ModelTrace:
        """The run after one step of a kernel."""
        return self._changed(traces.apply_kernel, kernel, self._trace)

    def __repr__(self) -> str:
        return f"ModelTrace({self.choices})"


def generate_trace(
    interpreter: Interpreter, query: Any, *arguments: Any, constraints: Any = None
) -> ModelTrace:
    """One run of a query, in which the choices that `constraints` maps have its values."""
    with interpreter.evaluator.active():
        given = map(from_python, (arguments, constraints))
        return ModelTrace(interpreter, traces.generate_trace(interpreter.query(query), *given))
