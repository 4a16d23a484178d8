"""Writing a normal choice as `mean + sd * z` where its sd may be far below its spread.

Cells that cover the spread would be wider than such a density, and would miss it or overstate it.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ....stdlib.distributions.continuous import Normal
from ...graph.nodes import Node, apply, constant, select
from ...graph.rewrite import rewriter
from ...graph.statements import Choice, Graph, ScalarLaw, Statement, rewrite_in_place
from ...graph.symbolic_values import mapped
from ...graph.unroll import unroll

_STANDARD = ScalarLaw(Normal, (constant(0.0), constant(1.0)))


def standardised(graph: Graph, places: Collection[int]) -> tuple[Graph, list[Node]]:
    """The same model, with the normal choices at some places in its list of them made standard.

    Also what to add to its log density, for that of the choices as they were.
    """
    graph = unroll(graph)  # A copy, whose statements may be changed.
    narrow = {choice for place, choice in enumerate(graph.choices) if place in places}
    values: dict[Node, Node] = {}
    rewrite = rewriter(lambda node: values.get(node, node))
    body: list[Statement] = []
    jacobians = []
    for statement in graph.body:
        rewrite_in_place([statement], rewrite)
        body.append(statement)
        if isinstance(statement, Choice) and statement in narrow:
            assert isinstance(statement.law, ScalarLaw)
            mean, sd = statement.law.parameters
            body[-1] = noise = Choice(statement.site, statement.guard, _STANDARD, float)
            values[statement.entry] = mean + sd * noise.entry
            jacobians.append(select(statement.guard, -apply("log", sd), 0.0))
    result, predicts = mapped((graph.result, graph.predicts), rewrite)
    return replace(graph, body=tuple(body), result=result, predicts=predicts), jacobians
