"""Stand-in arguments for a query that does nothing with its data but observe them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import product

from ...stdlib.errors import Unsupported
from ...stdlib.values import MISSING, Value, Vector
from ..graph import Graph
from ..graph.factors import (
    flatten,
)
from ..graph.nodes import FALSE, Recurrence, read
from ..graph.rewrite import stores_read
from ..graph.statements import Check, Observation, Weighting, nodes_in
from ..graph.symbolic_values import Unknown, column, nodes_of
from ..llvm.loop_ir import Buffer
from ..runtime.functions import Query
from ..staging import stage

_SIZE = 3
_MOST_PARAMETERS = 4
_DATA, _LENGTH = Buffer(int, (_SIZE,)), Buffer(int)
_LENGTH.low, _LENGTH.high = 1, _SIZE


def example(query: Query, parameters: Value) -> Value:
    """An argument in which each parameter is a number or a few, or MISSING if none will do.

    The query is first staged with numbers that are unknown, to see that the fit cannot need them.
    """

    def argument(shapes: Sequence[bool], several: Value, one: Value) -> Value:
        values = tuple(several if is_sequence else one for is_sequence in shapes)
        return Vector(values) if type(parameters) is Vector else values[0]

    count = len(parameters) if type(parameters) is Vector else 1
    items = column(read(_LENGTH), lambda at: Unknown(read(_DATA, at)), "vector")
    for shapes in product((True, False), repeat=count) if count <= _MOST_PARAMETERS else ():
        with suppress(Unsupported):
            unknown = argument(shapes, items, items.at(0))
            if _only_observes(stage(query, unknown, patient=True, runnable=False)):
                return argument(shapes, Vector((1,) * _SIZE), 1)
    return MISSING


def _only_observes(graph: Graph) -> bool:
    """Whether the data are only observed. Their number may also decide which statements happen."""
    used, guards, observed = nodes_of((graph.result, graph.predicts)), [], []
    for factor in flatten(graph.body):
        if isinstance(each := factor.statement, Recurrence):
            used.append(each.step)
        elif not isinstance(each, Check):
            guards.append(each.guard)
            used += [each.log_weight] if isinstance(each, Weighting) else nodes_in(each.law)
            observed += nodes_in(each.value) if isinstance(each, Observation) else []
        elif each.holds is FALSE:
            return False
    is_free = _DATA not in stores_read(guards + used) and _LENGTH not in stores_read(used)
    return is_free and _DATA in stores_read(observed)
