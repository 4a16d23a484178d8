"""`continualize` and `const`. The transformation is imported by the first call."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...stdlib.keyword_options import read_options
from ...stdlib.registry import Effect, Library
from ...stdlib.values import MISSING, Value, show
from .evaluator import current_evaluator
from .help import parameters
from .inference import as_query, split_argument

if TYPE_CHECKING:
    from ..continualize import Continualized

define = Library("lambeth.core")


@define("const")
def const(value: Value) -> Value:
    """`(const x)` is x. `continualize` leaves the choices and distributions in it as they are."""
    return value


@define("continualize", effect=Effect.EFFECTFUL)
def continualize(query: Value, *rest: Value) -> Value:
    """`(continualize query arguments? & options)` is an approximation of a query whose choices are
    continuous, for `:nuts` and `:advi`. The options are `:beta` and `:method`. It is fitted once,
    ignoring what is observed. Other data come from these arguments, or the first it is run on."""
    argument, *items = split_argument(rest, MISSING)
    return continualize_query(query, argument, **read_options(items, ("beta", "method")))


def continualize_query(query: Value, argument: Value, **options: Value) -> Continualized:
    """Continualize a query. A fit that needs an argument and has none waits for a run."""
    from ..continualize import Continualized, Derived, example

    evaluator = current_evaluator()
    query = query.original if isinstance(query, Derived) else as_query(query)
    homes = (
        namespace
        for namespace in evaluator.namespaces.own.values()
        for var in namespace.vars.values()
        if var.position == query.position
    )
    result = Continualized(query, next(homes, evaluator.namespace), **options)
    if argument is MISSING:
        [written] = parameters(query.closure.node)
        argument = None if show(written) == "[]" else example(query, written)
    if argument is not MISSING:
        result.given(argument)
    return result
