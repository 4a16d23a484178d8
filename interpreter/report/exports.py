"""A posterior's draws for other tools: as named columns, for pandas, and for ArviZ."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from ...stdlib.errors import LambethError
from ...stdlib.values import Char, Keyword, Symbol, Value
from ..results.answers import Answer
from ..results.draws import Draws
from ..results.parts import COUNT, Array
from ..results.sampled import Sampled, roots_of
from ..runtime.boundary import to_python
from .estimates import is_nil
from .health import Health


class Pointwise(NamedTuple):
    """What each draw of `answer` makes of the observations. The arrays have one row a draw."""

    answer: Answer
    log_likelihood: Array
    predicted: Array | None
    observed: Array | None
    """None where the values are not numbers of one shape, or are themselves random."""


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise LambethError(f"this needs {name}: pip install 'lambeth[notebook]'") from None


def _named(draws: Draws, weights: Array, *, whole: bool) -> Iterator[tuple[str, Sampled]]:
    roots, taken = roots_of(draws, weights), set[str]()
    for root in roots[len(roots) > 1 and is_nil(roots[0]) :]:
        for part in root.blocks() if whole else root.leaves():
            if whole or COUNT not in part.path:
                taken.add(name := _unused(part.name, taken))
                yield name, part


def _unused(name: str, taken: Any) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def columns(draws: Draws, weights: Array) -> dict[str, Array | list[Value]]:
    """Each part by its name, with nil where a draw lacks it, and any weights as `weight`."""
    found: dict[str, Array | list[Value]] = {}
    for name, part in _named(draws, weights, whole=False):
        if part.rows is None:
            found[name] = part.numbers if part.numeric and not part.rounded else list(part.items)
        else:
            present = dict(zip(part.rows.tolist(), part.items, strict=True))
            found[name] = [*map(present.get, range(len(draws)))]
    if draws.log_weights is not None:
        found[_unused("weight", found)] = weights
    return found


def data_frame(draws: Draws, weights: Array, lengths: list[int]) -> Any:
    pandas = library("pandas")
    places = np.repeat(range(len(lengths)), lengths), np.concatenate([*map(np.arange, lengths)])
    cells = {
        name: [*map(to_python, column)] if isinstance(column, list) else column
        for name, column in columns(draws, weights).items()
    }
    return pandas.DataFrame(cells, pandas.MultiIndex.from_arrays(places, names=["chain", "draw"]))


def inference_data(health: Health, pointwise: Pointwise | None) -> Any:
    """ArviZ knows nothing of weights, so weighted draws are resampled into one chain."""
    arviz, draws = library("arviz"), health.draws
    chosen = None
    if draws.log_weights is not None:
        count = max(len(draws), 4000) if health.answer.exact else len(draws)
        chosen = np.random.default_rng(0).choice(len(draws), count, p=health.weights)

    def chains(column: Array) -> Array:
        return health.by_chain(column) if chosen is None else column[chosen][None]

    variables = {}
    for name, part in _named(draws, health.weights, whole=True):
        if (column := _dense(part, len(draws))) is not None:
            variables[_unused(name, ("chain", "draw"))] = chains(column)
    groups = {"posterior": variables}
    if draws.extras:
        groups["sample_stats"] = {name: chains(each) for name, each in draws.extras.items()}
    if pointwise:
        groups["log_likelihood"] = {"observed": chains(pointwise.log_likelihood)}
        if pointwise.observed is not None:
            groups["observed_data"] = {"observed": pointwise.observed}
        if pointwise.predicted is not None:
            groups["posterior_predictive"] = {"observed": chains(pointwise.predicted)}
    return arviz.from_dict(**groups) if arviz.__version__ < "1" else arviz.from_dict(groups)


def _dense(part: Sampled, size: int) -> Array | None:
    if not part.numeric:
        named = part.rows is None and part.kinds <= {str, Keyword, Symbol, Char}
        return np.array([*map(to_python, part.items)]) if named else None
    numbers = part.numbers.astype(int) if part.numbers.dtype == bool else part.numbers
    if part.rows is None:
        return numbers
    filled = np.full((size, *numbers.shape[1:]), np.nan)
    filled[part.rows] = numbers
    return filled
