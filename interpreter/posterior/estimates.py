"""Answers to questions about one part of a posterior, as the language's values."""

from __future__ import annotations

from collections.abc import Callable
from math import exp
from typing import Any

import numpy as np

from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ...stdlib.values import (
    NUMBER_TYPES,
    Collection,
    Keyword,
    Value,
    brief,
    equal,
    map_of,
    truthy,
    vector_of,
)
from ...stdlib.weights import parts
from ..runtime.python_values import python_key, to_python
from .algorithm_output import Answer
from .draws import Draws
from .marginal_parts import MarginalPart
from .result_parts import Array, Part
from .sampled_parts import SampledPart

CLOSED_FORM_DRAWS = 4000
_MOST_DRAWN_PARTS = 2_000_000


def each_number(part: Part, what: str, estimate: Callable[[Part], Any], axis: int = 0) -> Any:
    """An estimate of a number, or of each in a vector or map. A map's other parts are left out."""
    if require_in_every_draw(part).numeric:
        found = estimate(part)
        return found if np.ndim(found) else float(found)
    if not _has_numbers(part):
        table = part.table()
        example = f"; it takes values such as {brief(table[0][0])}" if table else ""
        raise LambethError(f"{part.name} is not a number, so it has no {what}{example}")
    if not part.is_vector:
        return map_of(
            (key, each_number(child, what, estimate, axis))
            for key, child in part.children.items()
            if child.share == part.share and _has_numbers(child)
        )
    items = [each_number(child, what, estimate, axis) for child in part.children.values()]
    regular = not any(isinstance(item, Collection) for item in items)
    regular = regular and len({*map(np.shape, items)}) == 1
    return np.stack(items, axis) if regular else vector_of(items)


def _has_numbers(part: Part) -> bool:
    return part.numeric or any(map(_has_numbers, part.children.values()))


def require_in_every_draw(part: Part) -> Part:
    if isinstance(part, SampledPart) and part.rows is not None:
        raise LambethError(
            f"only {part.share:.1%} of the posterior has {part.name}; "
            "give it a value in every run, or condition on its being there"
        )
    return part


def is_nil(part: Part) -> bool:
    return isinstance(part, SampledPart) and not part.numeric and part.kinds == {type(None)}


def levels_of(q: Any) -> Array:
    try:
        levels = np.array(to_python(q), float)
    except (TypeError, ValueError):
        levels = np.array(np.nan)
    if not ((levels >= 0) & (levels <= 1)).all() or levels.ndim > 1:
        raise LambethError(f"a quantile's level is a number from 0 to 1, not {brief(q)}")
    return levels


def probability(part: Part, wanted: Value) -> float:
    """A value that no result equals is compared as Python sees it, so that text finds a keyword."""
    is_test = callable(wanted) and not isinstance(wanted, Collection | Keyword)
    if is_test and isinstance(part, SampledPart):
        return part.share * float(part.weights @ [truthy(wanted(each)) for each in part.items])
    table = part.table()
    if table is None:
        if is_test or not isinstance(part, MarginalPart):
            raise LambethError(f"the values of {part.name} cannot be listed; try its quantiles")
        own = part.distribution()
        if not own.discrete and type(wanted) not in NUMBER_TYPES:
            return 0.0
        hits, log_mass = parts(own.log_density(wanted))
        return exp(log_mass) if own.discrete or hits else 0.0
    if is_test:
        return sum((mass for value, mass in table if truthy(wanted(value))), 0.0)
    key = python_key(wanted)
    masses = [mass for value, mass in table if equal(value, wanted)]
    masses = masses or [mass for value, mass in table if python_key(value) == key]
    return min(part.share * sum(masses), 1.0)


def draws_from_marginals(answer: Answer) -> Draws:
    """Results from an answer in closed form: its table if it has one, or else draws."""
    root, source = MarginalPart((), answer.marginals), Source(0)
    if table := root.table():
        values, masses = zip(*(row for row in table if row[1] > 0), strict=True)
        return Draws(list(values), np.log(masses))
    count = min(CLOSED_FORM_DRAWS, max(_MOST_DRAWN_PARTS // (len(answer.marginals) or 1), 100))
    draw = answer.draw or (lambda source: (sample_independently(root, source), None))
    results, predicts = map(list, zip(*(draw(source) for _ in range(count)), strict=True))
    return Draws(results, predicts=predicts if any(predicts) else None)


def sample_independently(part: Part, source: Source) -> Value:
    """A result whose parts are each drawn from their own marginal."""
    if isinstance(part, MarginalPart) and part.own is not None:
        return part.own.sample(source)
    items = [sample_independently(child, source) for child in part.children.values()]
    return vector_of(items) if part.is_vector else map_of(zip(part.children, items, strict=True))
