"""Values that are made to be looked at: plots, tables, posteriors and traces.

None of them exists until its module has been imported, so telling them apart imports nothing.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, TypeGuard

from ..stdlib.values import Map, Sequential, Value
from .value_text import PRINT_LENGTH

if TYPE_CHECKING:
    from ..interpreter.posterior.posterior import Posterior
    from ..stdlib.plots import Plot

_DEPTH = 3


def is_plot(value: Value) -> TypeGuard[Plot]:
    return _is_instance(value, "lambeth.stdlib.plots", "Plot")


def is_posterior(value: Value) -> TypeGuard[Posterior]:
    return _is_instance(value, "lambeth.interpreter.posterior.posterior", "Posterior")


def _is_instance(value: Value, module: str, kind: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def is_display(value: Value) -> bool:
    return hasattr(type(value), "_repr_html_") or is_posterior(value)


def displays_in(value: Value, depth: int = _DEPTH) -> Iterator[Value]:
    """The value itself, or those near the start of a collection."""
    if is_display(value):
        yield value
    elif depth and isinstance(value, Sequential | Map):
        for item in islice(value, PRINT_LENGTH):
            yield from displays_in(item, depth - 1)
