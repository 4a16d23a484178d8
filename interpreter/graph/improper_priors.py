"""A flat prior as a proper one that can be drawn from, and a weight that undoes its density."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...stdlib.distributions.stand_ins import STAND_INS
from .densities import log_density
from .nodes import constant
from .statements import Choice, Graph, Law, Plate, ScalarLaw, Statement, Weighting

_STAND_INS: dict[Law, Law] = {
    ScalarLaw(flat, ()): ScalarLaw(type(law), tuple(map(constant, law.parameters)))
    for flat, law in STAND_INS.items()
}


def has_flat_priors(graph: Graph) -> bool:
    return any(map(_is_flat, graph.choices))


def replace_flat_priors(graph: Graph) -> None:
    """The posterior stays the same."""
    graph.body = tuple(_replaced(graph.body))


def _is_flat(choice: Choice) -> bool:
    return isinstance(choice.law, ScalarLaw) and choice.law in _STAND_INS


def _replaced(body: Iterable[Statement]) -> Iterator[Statement]:
    for each in body:
        yield each
        if isinstance(each, Plate):
            each.body = tuple(_replaced(each.body))
        elif isinstance(each, Choice) and _is_flat(each):
            each.law = _STAND_INS[each.law]
            yield Weighting(each.site, each.guard, -log_density(each.law, each.value))
