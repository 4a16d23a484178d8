"""Why a run has no weight. An engine finds such a run, the witness, and `explain` says why."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ..runtime.pauses import dead
from ..syntax.core_tree import Site
from .evaluation import Contents, computer, grid
from .factors import Factors
from .nodes import Axis, Node, Recurrence
from .statements import Check

Witness = Callable[[Sequence[Node], tuple[Axis, ...]], Iterable[Any]]
"""Gives the values of some nodes in a run, as arrays whose last dimensions are the given axes."""


def assignment(contents: Contents, places: Mapping[Axis, int] | None = None) -> Witness:
    """The run whose variables have these contents. `places` limits a plate to one pass."""
    evaluator = cache(lambda axes: computer({**grid(axes), **(places or {})}, contents))
    return lambda nodes, axes: map(evaluator(axes), nodes)


def explain(factors: Factors, witness: Witness) -> Site | None:
    """The first place in program order that scores zero. A fault before that place is raised."""
    failures = []
    for factor in factors:
        if isinstance(statement := factor.statement, Recurrence):
            continue
        nodes = (
            [statement.fails, *statement.shown] if isinstance(statement, Check) else [factor.term]
        )
        values = iter(witness(nodes, factor.axes))
        first = np.asarray(next(values))
        failed = first if isinstance(statement, Check) else ~np.isfinite(first)
        if failed.any():
            shape = np.broadcast_shapes(failed.shape, [axis.size for axis in factor.axes])
            where = np.unravel_index(np.broadcast_to(failed, shape).argmax(), shape)
            passes = zip(factor.plates, where[len(shape) - len(factor.plates) :], strict=True)
            time = [*(each for plate, at in passes for each in (plate.order, at)), factor.order]
            found = [np.broadcast_to(each, shape)[where].item() for each in (first, *values)]
            failures.append((time, statement, factor.is_likelihood, found))
    if not failures:
        return None
    _, statement, is_likelihood, found = min(failures, key=lambda each: each[0])
    if isinstance(statement, Check):
        raise statement.error(found[1:])
    if is_likelihood:
        dead(statement.site, found[0])
    return statement.site
