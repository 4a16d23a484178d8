"""A posterior's draws for other tools: as named columns, for pandas, and for ArviZ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib import import_module
from math import inf
from typing import Any, NamedTuple

import numpy as np

from ...stdlib.errors import LambethError
from ...stdlib.values import Value
from ...stdlib.weights import systematic_resample
from ..runtime.python_values import to_python
from .algorithm_output import Answer
from .diagnostics import Diagnostics
from .draws import Draws
from .estimates import is_nil
from .result_parts import COUNT, Array
from .sampled_parts import SampledPart, roots_of

_EXACT_DRAWS = 4000


class ObservedVariable(NamedTuple):
    """What each draw makes of the observations of one thing. Tables have one row a draw."""

    log_likelihood: Array
    predicted: Array | None
    observed: Array | None
    """None where the values are not numbers of one shape, or are themselves random."""
    places: Sequence[int] = ()
    """Where its observations come among all those of a run."""
    labels: Sequence[Value] | None = None
    """What follows the name in each one's id, if they have ids such as `[:y "Oslo"]`."""


class Pointwise(NamedTuple):
    answer: Answer
    """The draws that the variables' rows belong to."""
    variables: dict[str, ObservedVariable]

    def variable(self, name: str | None) -> ObservedVariable:
        """The variable of a name, which may be left out if there is only one."""
        if name is None and len(self.variables) == 1:
            return next(iter(self.variables.values()))
        if name not in self.variables:
            problem = (
                "name one of the things observed" if name is None else f"{name} is not observed"
            )
            raise LambethError(
                f"{problem}; the query observes {', '.join(self.variables) or 'nothing'}"
            )
        return self.variables[name]


class EqualDraws:
    """The draws of `answer`, which stand for those that `fitted` judges, with equal weights.

    Weighted draws are resampled into one chain, of no more draws than they are worth.
    """

    def __init__(self, fitted: Diagnostics, answer: Answer) -> None:
        self.health = health = Diagnostics(answer)
        self.chosen: Array | None = None
        if health.draws.log_weights is not None:
            count = max(len(health.draws), _EXACT_DRAWS)
            worth = min(fitted.ess, health.ess or inf) if fitted.ess else count
            generator = np.random.default_rng(0)
            rows = systematic_resample(health.weights, max(round(worth), 1), generator.random())
            self.chosen = generator.permutation(rows)

    def flat(self, column: Array) -> Array:
        return column if self.chosen is None else column[self.chosen]

    def chains(self, column: Array) -> Array:
        return self.health.by_chain(column) if self.chosen is None else column[self.chosen][None]


def import_optional(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise LambethError(f"this needs {name}: pip install 'lambeth[notebook]'") from None


def named_parts(draws: Draws, weights: Array, *, whole: bool) -> Iterator[tuple[str, SampledPart]]:
    roots, taken = roots_of(draws, weights), set[str]()
    for root in roots[len(roots) > 1 and is_nil(roots[0]) :]:
        for part in root.blocks() if whole else root.leaves():
            if whole or COUNT not in part.path:
                taken.add(name := unused_name(part.name, taken))
                yield name, part


def unused_name(name: str, taken: Any) -> str:
    return unused_name(f"{name}_", taken) if name in taken else name


def columns(draws: Draws, weights: Array) -> dict[str, Array | list[Value]]:
    """Each part by its name, with nil where a draw lacks it, and any weights as `weight`."""
    found: dict[str, Array | list[Value]] = {}
    for name, part in named_parts(draws, weights, whole=False):
        if part.rows is None:
            found[name] = (
                part.numbers if part.numeric and not part.loses_digits else list(part.items)
            )
        else:
            present = dict(zip(part.rows.tolist(), part.items, strict=True))
            found[name] = [*map(present.get, range(len(draws)))]
    if draws.log_weights is not None:
        found[unused_name("weight", found)] = weights
    return found


def data_frame(draws: Draws, weights: Array, lengths: list[int]) -> Any:
    pandas = import_optional("pandas")
    places = np.repeat(range(len(lengths)), lengths), np.concatenate([*map(np.arange, lengths)])
    cells = {
        name: [*map(to_python, column)] if isinstance(column, list) else column
        for name, column in columns(draws, weights).items()
    }
    return pandas.DataFrame(cells, pandas.MultiIndex.from_arrays(places, names=["chain", "draw"]))
