"""When the slopes of a differential equation next change their formula, as at the start of a dose.

A solver sees the slopes only where it steps, so it must be told, or it could pass over a pulse.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

from ...stdlib.numeric import INF
from .derivatives import Adjoint, Overflows, backpropagate
from .nodes import Apply, Node, apply, constant, select
from .rewrite import dependents, least, walk

_FAINT = -10.0
"""A smooth pulse is taken to begin where its exponent passes this."""


def time_to_switch(slopes: Sequence[Node], time: Node, state: Sequence[Node]) -> Node:
    """How long it is until the next switch that the state has no part in, or infinity.

    Each gap is followed along its tangent, which is exact for one that is piecewise linear.
    """
    timed = dependents(slopes, [time])
    driven = dependents(slopes, state)
    waits: list[Node] = [constant(INF)]
    for node in walk(slopes, timed.__contains__):
        for gap in _gaps(node) if type(node) is Apply and node not in driven else ():
            shares = dict(backpropagate([(gap, Adjoint(constant(1.0)))], Overflows()))
            if time in shares:
                wait = -gap / shares[time].masked
                waits.append(select(wait >= 0.0, wait, INF))
    return reduce(least, waits)


def _gaps(node: Apply) -> Iterator[Node]:
    """The numbers that are zero where an operation switches."""
    x = node.operands[0]
    match node.op if x.kind is float else None:
        case "lt" | "le" | "seam" | "min" | "max":
            yield x - node.operands[1]
        case "abs" | "tanh":
            yield x
        case "exp" | "logistic":
            yield x - _FAINT
        case "floor" | "int" | "round_half_up":
            x += 0.5 * (node.op == "round_half_up")
            yield (part := x - apply("floor", x))
            yield part - 1.0
