"""Whether `nuts` suits a graph, judged without compiling it."""

from __future__ import annotations

from ....stdlib.errors import Unsupported
from ...graph.model import Graph
from .discrete import summed_out
from .joint import Joint


def objection(graph: Graph) -> str | None:
    """Why `nuts` would be a poor choice, or None if it is a good one."""
    if all(choice.kind is not float for choice in graph.choices):
        return "it has no continuous choice"
    try:
        joint = Joint(graph)
    except Unsupported:
        return "it weighs point masses against densities"
    if joint.jumps.statements:
        return "its density may jump"
    if summed_out(joint)[1]:
        return "its discrete choices cannot be summed out"
    return None
