"""A graph whose draws keep their choices, so that a trace can replay them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...stdlib.distributions import Distribution
from ...stdlib.distributions.choices import Categorical, Dirac
from ...stdlib.distributions.mixture import Mixture
from ...stdlib.values import MISSING, Value, Vector, realize, vector_of
from .model import Choice, Discrete, Graph, Plate, Statement
from .nodes import Axis
from .rewrite import substitution
from .values import column, mapped, unknown


def recorded(graph: Graph) -> Graph:
    """Each result is a vector of the graph's own and its choices, for `made` to read."""
    return replace(graph, result=Vector((graph.result, _entries(graph.body))))


def _entries(body: Iterable[Statement]) -> Vector:
    entries = []
    for each in body:
        if isinstance(each, Plate) and len(inside := _entries(each.body)):
            entries.append(_along(each.axis, inside))
        elif isinstance(each, Choice):
            value = unknown(each.entry)
            for axis in reversed(each.event):
                value = _along(axis, value)
            is_index = isinstance(each.law, Discrete)
            entries.append(Vector((str(each.site.position), unknown(each.guard), is_index, value)))
    return vector_of(entries)


def _along(axis: Axis, item: Value) -> Value:
    return column(axis.size, lambda place: mapped(item, substitution({axis: place})), "vector")


def made(entries: Value, found: dict[str, list[Value]]) -> dict[str, list[Value]]:
    """Adds what each `sample` form chose, in program order, by its position."""
    for entry in entries:
        if type(entry[0]) is not str:
            for each_pass in entry:
                made(each_pass, found)
        elif entry[1]:
            found.setdefault(entry[0], []).append((entry[2], entry[3]))
    return found


def sampled(distribution: Distribution, chosen: Iterator[Value]) -> Value:
    """What a form gave the program, from the next of its choices. A graph chooses an index among
    categories or a mixture's unlike parts, and nothing at all from a point."""
    if type(distribution) is Dirac:
        return distribution.parameters[0]
    is_index, value = next(chosen, (False, MISSING))
    if is_index and type(distribution) is Categorical:
        return realize(realize(distribution.parameters[0])[value])[0]
    if is_index and type(distribution) is Mixture:
        return sampled(distribution.components[value], chosen)
    return value
