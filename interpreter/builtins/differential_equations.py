"""`solve-ode` on traces. Only the staged function can tell the solver where a pulse begins."""

from __future__ import annotations

from ...stdlib.ode import library
from ...stdlib.registry import Library
from ...stdlib.values import Value
from ..runtime.functions import source_of
from ..syntax.core_tree import Fn


@Library("lambeth.core", cheap=False)("solve-ode", calls=(0,))
def solve_ode(f: Value, state: Value, start: Value, times: Value, *options: Value) -> Value:
    """The state of a system of differential equations at each of some rising times.

    `state` is a vector of its values at the time `start`, and `(f t state)` gives their derivatives
    as a vector. The system may be stiff. `:tolerance` is the relative error of a step, 1e-6.
    A run in which the solution blows up has no weight.
    """
    initial, horizon = library.initial_state(state), library.no_switch
    if (closure := source_of(f)) and _may_read_time(closure.node):
        from ..staging.traced_odes import horizon_of

        horizon = horizon_of(closure, len(initial))
    return library.solve(f, horizon, initial, start, times, library.tolerance_of(options))


def _may_read_time(function: Fn) -> bool:
    clause = function.clause_for(2)
    return bool(clause and (not clause.parameters or clause.parameters[0] in clause.body.free))
