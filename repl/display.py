"""Values that are made to be looked at: plots, tables, posteriors and traces."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, TypeGuard

from ..stdlib.values import Map, Sequential, Value
from ..stdlib.values.interfaces import InferenceResult
from .value_text import PRINT_LENGTH

if TYPE_CHECKING:
    from ..interpreter.posterior.posterior import Posterior
    from ..stdlib.plots import Plot

_DEPTH = 3


def is_plot(value: Value) -> TypeGuard[Plot]:
    """No plot exists until its module is imported, so the test need not import it."""
    plots = sys.modules.get("lambeth.stdlib.plots")
    return plots is not None and isinstance(value, plots.Plot)


def is_posterior(value: Value) -> TypeGuard[Posterior]:
    return isinstance(value, InferenceResult)


def is_display(value: Value) -> bool:
    return hasattr(type(value), "_repr_html_")


def displays_in(value: Value, depth: int = _DEPTH) -> Iterator[Value]:
    """The value itself, or those near the start of a collection."""
    if is_display(value):
        yield value
    elif depth and isinstance(value, Sequential | Map):
        for item in islice(value, PRINT_LENGTH):
            yield from displays_in(item, depth - 1)
