"""`continualize` and `const`. The transformation is imported by the first call."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...stdlib.options import read_options
from ...stdlib.registry import Effect, Library
from ...stdlib.values import MISSING, Keyword, Value, show
from .evaluator import current_evaluator
from .help import parameters
from .inference import as_query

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
    with these arguments or else with the first that it is run on."""
    argument, *items = (MISSING, *rest) if not rest or type(rest[0]) is Keyword else rest
    return continualized(query, argument, **read_options(items, ("beta", "method")))


def continualized(query: Value, argument: Value, **options: Value) -> Continualized:
    """Without an argument, a query that needs one is fitted when it is first run."""
    from ..continualize import Continualized, Derived

    evaluator = current_evaluator()
    query = query.original if isinstance(query, Derived) else as_query(query)
    homes = (
        namespace
        for namespace in evaluator.namespaces.own.values()
        for var in namespace.vars.values()
        if var.position == query.position
    )
    result = Continualized(query, next(homes, evaluator.namespace), **options)
    if argument is not MISSING or [*map(show, parameters(query.closure.node))] == ["[]"]:
        result.given(None if argument is MISSING else argument)
    return result
