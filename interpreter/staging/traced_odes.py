"""The switches of a differential equation that is solved on traces."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from ...stdlib.errors import LambethError
from ...stdlib.ode.library import no_switch
from ...stdlib.run_state import current_run
from ...stdlib.values import Vector
from ..graph.ode_switches import time_to_switch
from ..graph.ode_systems import on_numbers, placeholder
from ..graph.statements import Check
from ..graph.symbolic_values import Function, Refusal, Unknown, nodes_of, noted
from ..runtime.functions import Closure
from .context import STEPS, Diverged
from .query_staging import staging_run
from .rules.differential_equations import written_out
from .stager import Stager


def horizon_of(f: Closure, size: int) -> Callable[..., None]:
    """The `horizon` of an `OdeProblem`. It sees no switch in a function that does not stage."""
    time, state = placeholder("time"), [placeholder("state", at) for at in range(size)]
    memory = current_run().memory
    stager = Stager(f.node.position, STEPS, 1, memory)
    stager.unrolls = True
    with suppress(Refusal, Diverged, LambethError, RecursionError), staging_run(memory):
        function = Function(f.node, tuple(map(noted, f.captured)))
        rates = stager.call(function, (Unknown(time), Vector(tuple(map(Unknown, state)))))
        if all(isinstance(each, Check) for each in stager.body):
            slopes = [written_out(stager, each, [time, *state]) for each in nodes_of(rates)]
            wait = on_numbers([time_to_switch(slopes, time, state)], [time])
            return lambda now, _, out: wait([now], out)
    return no_switch
