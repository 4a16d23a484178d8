"""A posterior's draws for other tools: as named columns, for pandas, and for ArviZ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib import import_module
from math import inf
from typing import Any, NamedTuple

import numpy as np

from ...stdlib.errors import LambethError
from ...stdlib.values import Char, Keyword, Map, Symbol, Value, realize, show, vector_of
from ...stdlib.weights import systematic_resample
from ..runtime.python_values import to_python
from .algorithm_output import Answer
from .diagnostics import Diagnostics
from .draws import Draws
from .estimates import is_nil
from .result_parts import COUNT, Array
from .sampled_parts import SampledPart, has_end, is_data, roots_of, stack_numbers

_EXACT_DRAWS = 4000
_NAMES = (Keyword, Symbol, Char)


class ObservedVariable(NamedTuple):
    """What each draw makes of the observations of one thing. Tables have one row a draw."""

    log_likelihood: Array
    predicted: Array | None
    observed: Array | None
    """None where the values are not numbers of one shape, or are themselves random."""


class Pointwise(NamedTuple):
    answer: Answer
    """The draws that the variables' rows belong to."""
    variables: dict[str, ObservedVariable]


def import_optional(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise LambethError(f"this needs {name}: pip install 'lambeth[notebook]'") from None


def _named_parts(draws: Draws, weights: Array, *, whole: bool) -> Iterator[tuple[str, SampledPart]]:
    roots, taken = roots_of(draws, weights), set[str]()
    for root in roots[len(roots) > 1 and is_nil(roots[0]) :]:
        for part in root.blocks() if whole else root.leaves():
            if whole or COUNT not in part.path:
                taken.add(name := _unused_name(part.name, taken))
                yield name, part


def _unused_name(name: str, taken: Any) -> str:
    return _unused_name(f"{name}_", taken) if name in taken else name


def columns(draws: Draws, weights: Array) -> dict[str, Array | list[Value]]:
    """Each part by its name, with nil where a draw lacks it, and any weights as `weight`."""
    found: dict[str, Array | list[Value]] = {}
    for name, part in _named_parts(draws, weights, whole=False):
        if part.rows is None:
            found[name] = (
                part.numbers if part.numeric and not part.loses_digits else list(part.items)
            )
        else:
            present = dict(zip(part.rows.tolist(), part.items, strict=True))
            found[name] = [*map(present.get, range(len(draws)))]
    if draws.log_weights is not None:
        found[_unused_name("weight", found)] = weights
    return found


def data_frame(draws: Draws, weights: Array, lengths: list[int]) -> Any:
    pandas = import_optional("pandas")
    places = np.repeat(range(len(lengths)), lengths), np.concatenate([*map(np.arange, lengths)])
    cells = {
        name: [*map(to_python, column)] if isinstance(column, list) else column
        for name, column in columns(draws, weights).items()
    }
    return pandas.DataFrame(cells, pandas.MultiIndex.from_arrays(places, names=["chain", "draw"]))


def inference_data(
    fitted: Diagnostics, answer: Answer, variables: dict[str, ObservedVariable]
) -> Any:
    """The draws of `answer`, which stand for those that `fitted` judges.

    ArviZ knows nothing of weights or of shared ancestors, so such draws are resampled into one
    chain, of no more draws than they are worth.
    """
    arviz, health = import_optional("arviz"), Diagnostics(answer)
    draws, chosen = health.draws, None
    if draws.log_weights is not None:
        worth = min(fitted.ess, health.ess or inf) if fitted.ess else max(len(draws), _EXACT_DRAWS)
        count, generator = max(round(worth), 1), np.random.default_rng(0)
        chosen = generator.permutation(
            systematic_resample(health.weights, count, generator.random())
        )

    def chains(column: Array) -> Array:
        return health.by_chain(column) if chosen is None else column[chosen][None]

    posterior: dict[str, Array] = {}
    for name, part in _named_parts(draws, health.weights, whole=True):
        for suffix, column in _dense_arrays(part, len(draws)):
            posterior[_unused_name(name + suffix, ("chain", "draw", *posterior))] = chains(column)
    groups = {
        "posterior": posterior,
        "sample_stats": {name: chains(each) for name, each in draws.extras.items()},
        "log_likelihood": {name: chains(each[0]) for name, each in variables.items()},
        "posterior_predictive": {
            name: chains(each[1]) for name, each in variables.items() if each[1] is not None
        },
        "observed_data": {name: each[2] for name, each in variables.items() if each[2] is not None},
    }
    groups = {name: group for name, group in groups.items() if group or name == "posterior"}
    data = arviz.from_dict(**groups) if arviz.__version__ < "1" else arviz.from_dict(groups)
    if fitted.findings and posterior:
        data.posterior.attrs["findings"] = [each.kind.value for each in fitted.findings]
        data.posterior.attrs["warnings"] = fitted.warnings
    return data


def _dense_arrays(part: SampledPart, size: int) -> Iterator[tuple[str, Array]]:
    """A part as arrays, with NaN where a draw lacks a number. What holds no numbers is text."""
    rows = np.arange(size) if part.rows is None else part.rows
    if part.numeric:
        numbers = part.numbers.astype(int) if part.numbers.dtype == bool else part.numbers
        yield "", numbers if part.rows is None else _scatter_rows(numbers, rows, size, np.nan)
    elif (padded := _padded_array(part.items)) is not None:
        yield "", _scatter_rows(padded, rows, size, np.nan)
    elif columns := _fields(part.items):
        for key, column in columns.items():
            inner = SampledPart((), column, part.weights, part.rows)
            yield from ((f".{key}{suffix}", each) for suffix, each in _dense_arrays(inner, size))
    elif not all(each is None or (callable(each) and not is_data(each)) for each in part.items):
        texts = [each.text if type(each) in _NAMES else each for each in part.items]
        texts = [each if type(each) is str else show(each, limit=10_000) for each in texts]
        yield "", _scatter_rows(np.array(texts), rows, size, "")


def _scatter_rows(column: Array, rows: Array, size: int, absent: Any) -> Array:
    filled = np.full((size, *column.shape[1:]), absent, np.result_type(column, np.array(absent)))
    filled[rows] = column
    return filled


def _padded_array(items: Sequence[Value]) -> Array | None:
    """Numbers, nil, and sequences of them with any lengths, as one array of floats."""
    rows = np.flatnonzero([each is not None for each in items])
    present = [each for each in items if each is not None]
    if not present:
        return None
    if not all(map(has_end, present)):
        numbers = stack_numbers(present)
        return None if numbers is None else _scatter_rows(numbers, rows, len(items), np.nan)
    sequences = [*map(realize, present)]
    width = max(map(len, sequences))
    cells = [cell for each in sequences for cell in (*each, *[None] * (width - len(each)))]
    if (flat := _padded_array(cells)) is None:
        return None
    return _scatter_rows(flat.reshape(len(rows), width, *flat.shape[1:]), rows, len(items), np.nan)


def _fields(items: Sequence[Value]) -> dict[str, list[Value]]:
    """Maps that are sometimes nil or in sequences, as a column for each keyword."""

    def maps(item: Value) -> list[Value]:
        return [m for each in realize(item) for m in maps(each)] if has_end(item) else [item]

    def field(item: Value, key: Value) -> Value:
        if has_end(item):
            return vector_of(field(each, key) for each in realize(item))
        return None if item is None else item.lookup(key)

    found = [each for item in items for each in maps(item) if each is not None]
    if not all(isinstance(each, Map) for each in found):
        return {}
    keys = dict.fromkeys(key for each in found for key, _ in each.items())
    if not all(type(key) is Keyword for key in keys):
        return {}
    return {key.text: [field(item, key) for item in items] for key in keys}
