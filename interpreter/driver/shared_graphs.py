"""Many small fits of one query by `nuts`, which share a graph whose data are inputs.

Machine code with the data as constants is a little quicker, and far slower to make. So a query
goes over to a shared graph once it has been fitted to a few different arguments.
"""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ...stdlib.errors import Unsupported
from ...stdlib.random import Source
from ...stdlib.registry import Effect
from ...stdlib.values import Vector
from ..compiler.query_compiler import Model
from ..posterior.fit_quality import effective_size_of
from ..posterior.posterior import Posterior
from ..runtime.functions import Closure, Query
from ..syntax.core_tree import Fn
from ..syntax.vars import code_cache
from .plans import plan, use_graph
from .request import DEFAULT_SAMPLES, Request
from .run_and_extend import run_plan

if TYPE_CHECKING:
    from ..graph import Graph
    from ..graph.nodes import Node
    from ..staging.inputs import ArgumentLayout

SEPARATE_FITS = 2
MOST_NUMBERS, MOST_OPERATIONS, MOST_SAMPLES = 2000, 50_000, 20_000
"""A larger fit takes longer than compiling does, and may gain from workers."""
MOST_SHAPES = 200


@dataclass
class _QueryGraphs:
    arguments: set[Hashable] = field(default_factory=set)
    graphs: dict[Hashable, Graph | None] = field(default_factory=dict)


@code_cache
def _graphs_of(query: Fn) -> _QueryGraphs:
    return _QueryGraphs()


def shared_graph(model: Model, request: Request, *, at_once: bool = False) -> Graph | None:
    """A graph for the model that has the machine code of earlier fits, if the request suits.

    With `at_once`, even a query's first fit gets one.
    """
    node, captured = model.query.closure
    is_local = request.workers in (None, 1) and request.executor is None
    is_small = (request.samples or DEFAULT_SAMPLES) * request.thin <= MOST_SAMPLES
    if request.algorithm != "nuts" or request.engine or request.prior:
        return None
    if not (is_local and is_small and type(model.argument) is Vector):
        return None
    if model.memory and model.effect & Effect.MEMORY:
        return None
    from ..staging.inputs import Unsuited, layout_of

    known = _graphs_of(node)
    for integers in (True, False):
        try:
            layout = layout_of(model.argument, captured, integers=integers)
        except Unsuited:
            return None
        if sum(each.size for each in layout.arrays) > MOST_NUMBERS:
            return None
        if len(known.arguments) <= SEPARATE_FITS and not at_once:
            known.arguments.add((layout.shape, *(each.tobytes() for each in layout.arrays)))
            if len(known.arguments) <= SEPARATE_FITS:
                return None
        if layout.shape not in known.graphs:
            if len(known.graphs) > MOST_SHAPES:
                known.graphs.clear()
            known.graphs[layout.shape] = _stage(model, layout)
        if graph := known.graphs[layout.shape]:
            given = zip((store for store, _ in graph.inputs), layout.arrays, strict=True)
            return replace(graph, inputs=tuple(given), template=graph)
    return None


def fit_on_graph(graph: Graph, model: Model, request: Request, source: Source) -> Posterior:
    use_graph(model := copy(model), graph)
    model.keeps = True
    return run_plan(plan(model, request, source), request)


def _stage(model: Model, layout: ArgumentLayout) -> Graph | None:
    from ..graph.factors import count_operations, flatten
    from ..inference.gradient.suitability import objection
    from ..staging import stage

    if any(map(effective_size_of, model.reached())):  # A fit as a prior needs its checks.
        return None
    (argument, *captured), inputs = layout.symbolic()
    query = Query(Closure(model.query.closure.node, tuple(captured)))
    with suppress(Unsupported):
        graph = stage(query, argument, symbolic=True)
        graph.keeps, graph.inputs = True, tuple(zip(inputs, layout.arrays, strict=True))
        # Where the data decide which choices are made, the others would be sampled for nothing.
        is_whole = all(each.guard.fixed or not _reads_inputs(each.guard) for each in graph.choices)
        is_small = count_operations(flatten(graph.body)) <= MOST_OPERATIONS
        if is_whole and is_small and not objection(graph):
            return graph
    return None


def _reads_inputs(node: Node) -> bool:
    from ..graph.nodes import Input
    from ..graph.rewrite import stores_read

    return Input in map(type, stores_read([node]))
