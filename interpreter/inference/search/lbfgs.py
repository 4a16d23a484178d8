"""The posterior mode of the continuous choices, by L-BFGS from several starting points."""

from __future__ import annotations

from math import inf
from operator import attrgetter
from typing import Any

import numpy as np

from ....stdlib.errors import Unsupported
from ....stdlib.keyword_options import positive
from ....stdlib.random import Source
from ...graph.statements import Graph
from ...llvm import Floats, NativeSource
from ...posterior.algorithm_output import Answer
from ...posterior.findings import Doubt
from ...posterior.kept_choices import Keeper
from ...runtime.clock import now
from ..gradient import many_positions
from ..gradient.log_density_code import LogDensityCode
from ..variational.gaussian_fit import descended


class Untransformed(LogDensityCode):
    """Without the Jacobian, the mode is that of the choices as the program makes them."""

    jacobian = False


def find_mode(
    graph: Graph, source: Source, *, number_of_starts: int = 4, seconds: float = inf
) -> Answer:
    deadline = now() + (seconds if seconds == inf else positive(seconds, "seconds"))
    target, native = Untransformed(graph), NativeSource(source.below(1 << 127))
    target.refuse_steps("mode")
    if jumps := target.joint.jumps.statements:
        message = "the density may jump here, where a search by gradients would stall; try nuts"
        raise Unsupported(message, jumps[0].site.position)
    memory = target.memory()

    def loss(position: Floats) -> tuple[float, Floats]:
        gradient = np.zeros(target.size)
        return -target.density(position, gradient, memory), -gradient

    ends: list[Any] = []
    while len(ends) < number_of_starts and not (ends and now() > deadline):
        start = target.start(native, memory)
        ends.append(descended(loss, start, deadline, maxiter=5000, gtol=1e-8))
    best = min(ends, key=attrgetter("fun"))
    keeper = Keeper() if graph.keeps else None
    draws = many_positions.draws(
        target, best.x[None], np.array([-best.fun]), memory, native, keeper
    )
    again = descended(
        loss, best.x + 1e-4 * source.generator.standard_normal(target.size), deadline, maxiter=5000
    )
    settled = best.status != 1 and abs(again.fun - best.fun) < 1e-3 and abs(best.x).max() < 1e12
    late = now() > deadline
    answer = Answer([draws], mode=True)
    answer.statistics = {
        "log_density": -best.fun,
        "iterations": best.nit,
        "converged": settled and not late,
    }
    if late:
        answer.doubt(
            Doubt.NOT_CONVERGED, "the search ran out of time, so this may be no mode: raise timeout"
        )
    elif not settled:
        answer.doubt(
            Doubt.NOT_CONVERGED,
            "the search did not settle: the density may rise without limit, as it does when a "
            "group's scale shrinks to zero; try nuts",
        )
    elif max(each.fun for each in ends) > best.fun + 0.01:
        answer.doubt(
            Doubt.MISSED_MODE,
            "the searches ended at different heights, so a higher mode may have been missed: "
            "raise number_of_starts",
        )
    return answer
