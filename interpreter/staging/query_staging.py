"""Staging one query within a budget of steps, or saying why it has no graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...stdlib.errors import LambethError, Position, Unsupported
from ...stdlib.random import Source
from ...stdlib.run_state import EMPTY_MEMORY, RUN, Run
from ...stdlib.values import Table, Value
from ..compiler.fault_probe import raise_any_fault
from ..compiler.query_compiler import Model
from ..graph.statements import Graph
from ..graph.symbolic_values import (
    Function,
    Refusal,
    forget,
    noted,
)
from ..runtime.functions import Query
from ..runtime.stack_depth import seldom_collecting
from .context import STEPS, Exhausted
from .stager import Stager

PATIENT = 100


def stage(
    query: Query,
    argument: Value,
    memory: Table = EMPTY_MEMORY,
    *,
    patient: bool = False,
    runnable: bool = True,
    refits: bool = False,
    symbolic: bool = False,
    using: Callable[[Position, int, int, Table], Stager] | None = None,
) -> Graph:
    """A query's graph, or `Unsupported` with the form that stops it and the reason.

    By default staging gives up within about a tenth of a second, or a few seconds in a loop over
    data, since the trace engine can run any query.
    A caller that has no such choice is `patient`, and allows a hundred times the work.
    Since no trace will then look into a fault, those in a lazy item wait until the item is used.
    It also makes a few runs before it refuses, unless placeholders make the query not `runnable`.
    If `symbolic`, the argument and captured values hold inputs in place of numbers.
    `using` makes a kind of `Stager`, for an analysis that watches the calls go by.
    """
    node, captured = query.closure
    patience = PATIENT if patient else 1
    stager = (using or Stager)(node.position, STEPS * patience + node.size, patience, memory)
    stager.may_defer, stager.refits = patient and not using, refits
    try:
        with staging_run(memory):
            if not symbolic:
                captured, argument = tuple(map(noted, captured)), noted(argument)
            return stager.graph(Function(node, captured), argument)
    except (Refusal, LambethError, RecursionError) as stop:
        # A program's error may lie where no run goes. Any other exception is a bug, and shows.
        refusal = Exhausted("its calls nest too deeply") if type(stop) is RecursionError else stop
        if patient and runnable and not isinstance(refusal, Exhausted):
            raise_any_fault(Model(query, argument, memory))
        others = "the native and trace engines need no graph"
        message = f"{node.name} cannot be staged as a graph: {refusal}; {others}"
        position = getattr(stop, "position", None) or stager.position
        (error := Unsupported(message, position)).obstacle = str(refusal)
        raise error from (stop if isinstance(stop, LambethError) else None)


@contextmanager
def staging_run(memory: Table) -> Iterator[None]:
    # A lazy sequence of data may still have draws to make.
    outer = RUN.get(None)
    run = Run(outer.random if outer else Source())
    run.memory, token = memory, RUN.set(run)
    try:
        with seldom_collecting():
            yield
    finally:
        RUN.reset(token)
        forget()
