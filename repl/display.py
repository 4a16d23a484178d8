"""Values that are made to be looked at: plots, tables, posteriors and traces."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, TypeGuard

from ..stdlib.values import Map, Sequential, Value

if TYPE_CHECKING:
    from ..stdlib.plots import Plot

_ITEMS, _DEPTH = 100, 3


def is_plot(value: Value) -> TypeGuard[Plot]:
    # There is no plot until their module is imported, and importing it would slow start-up.
    plots = sys.modules.get("lambeth.stdlib.plots")
    return plots is not None and isinstance(value, plots.Plot)


def is_display(value: Value) -> bool:
    return hasattr(type(value), "_repr_html_") or hasattr(type(value), "summary")


def displays_in(value: Value, depth: int = _DEPTH) -> Iterator[Value]:
    """The value itself, or those near the start of a collection."""
    if is_display(value):
        yield value
    elif depth and isinstance(value, Sequential | Map):
        for item in islice(value, _ITEMS):
            yield from displays_in(item, depth - 1)
