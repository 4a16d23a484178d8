"""Why a run has no weight. Machine code only finds that its total is not finite."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ...graph.evaluation import Contents, computer, grid
from ...graph.nodes import Axis
from ...graph.statements import Check, Choice, Plate, Statement
from ...runtime.pauses import dead
from ...syntax.core_tree import Site
from .lowering import Simple, Terms

Places = Mapping[Axis, int]


def explain(
    body: Iterable[Statement], terms: Terms, contents: Contents, places: Places
) -> Site | None:
    """The first place in program order that scored zero. A fault before that is raised."""
    failure = min(_failures(body, terms, contents, places), key=lambda each: each[0], default=None)
    if failure is None:
        return None
    _, statement, where = failure
    value = computer({**places, **where}, contents)
    if isinstance(statement, Check):
        raise statement.error([np.asarray(value(each)).item() for each in statement.shown])
    if not isinstance(statement, Choice):
        dead(statement.site, float(value(terms[statement])))
    return statement.site


def _failures(
    body: Iterable[Statement],
    terms: Terms,
    contents: Contents,
    places: Places,
    axes: tuple[Axis, ...] = (),
    orders: tuple[int, ...] = (),
) -> Iterator[tuple[list[int], Simple, Places]]:
    """Each statement's first failing pass, with a key that sorts them in program order."""
    value = computer({**places, **grid(axes)}, contents)
    shape = tuple(axis.size for axis in axes)
    for order, statement in enumerate(body):
        if isinstance(statement, Plate):
            inner = (*axes, statement.axis)
            yield from _failures(statement.body, terms, contents, places, inner, (*orders, order))
        elif not (alive := np.broadcast_to(np.isfinite(value(terms[statement])), shape)).all():
            passes = [*map(int, np.unravel_index(alive.argmin(), shape))]
            key = [each for pair in zip(orders, passes, strict=True) for each in pair]
            yield [*key, order], statement, dict(zip(axes, passes, strict=True))
