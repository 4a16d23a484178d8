"""Data that are misread where definitions prepare them, before any query sees them."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ...stdlib.core.state import Place
from ...stdlib.errors import LambethError, Position
from ...stdlib.registry import Effect, Primitive
from ...stdlib.values import Map, Seq, Sequential, Value, Vector, iterate
from ..compiler.analysis.effects import Effects
from ..compiler.analysis.escape_analysis import Escapes
from ..compiler.optimiser.inlining import simplify
from ..compiler.query_compiler import Model, factory_of
from ..runtime.time_limit import run_within
from ..syntax.core_tree import Clause, Expression, Fn
from ..syntax.vars import Var, code_cache
from .definition_sources import SOURCES, definitions_read
from .lint_watched_query import WatchedQuery
from .lint_watches import misreadings
from .workers.side_effects import has_effects, primitives_in

_MOST_ITEMS, _SECONDS = 20_000, 0.5
_READERS = ("read-data", "read-table", "read-json", "read-edn")
_UNREPEATABLE = Effect.SAMPLE | Effect.OBSERVE | Effect.RANDOM


def misread_definitions(model: Model) -> Iterator[str]:
    """The mistakes in the definitions that a query reads or is given, and in those behind them."""
    given = model.argument if type(model.argument) is Vector else ()
    ids = {*map(id, islice(given, _MOST_ITEMS))}
    waiting = [var for var in SOURCES if id(var.value) in ids]
    for body in model.query.closure.node.children() if SOURCES else ():
        waiting += definitions_read(body)
    seen = set[Var]()
    while waiting:
        if (var := waiting.pop()) not in seen and (source := SOURCES.get(var)):
            seen.add(var)
            waiting += (each for each, _ in source.values)
            if source.is_current:
                yield from _mistakes_in(source.code, model.query.position)


@code_cache
def _mistakes_in(code: Expression, position: Position) -> list[str]:
    watched = WatchedQuery(Fn("definition", (Clause((), None, simplify(code)),), None, position))
    if not (watched.watches and _is_repeatable(code)):
        return []

    def run() -> bool:
        """Whether every lazy item has been seen while some watch was in doubt."""
        waiting: list[Value] = [factory_of(watched.closure(()).node)()()]
        for _ in range(_MOST_ITEMS):
            if not waiting or all(each.is_cleared for each in watched.watches):
                return True
            if isinstance(value := waiting.pop(), Map | Sequential):
                items = [*islice(iterate(value), _MOST_ITEMS + 1)]
                if isinstance(value, Seq) and len(items) > _MOST_ITEMS:
                    return False
                waiting += (each for each in items[:100] if isinstance(each, Map | Sequential))
        return False

    with suppress(LambethError), warnings.catch_warnings(action="ignore"):
        return [*misreadings(watched.watches)] if run_within(_SECONDS, run) else []
    return []


def _is_repeatable(code: Expression) -> bool:
    """Whether some code draws nothing, and does nothing outside itself but read data."""
    effect = (search := Escapes()).search([code]) | Effects().of(code).effect & _UNREPEATABLE
    parts = [*search.reached()]
    primitives = [each for part in parts for each in primitives_in(part)]
    return not (
        effect & (_UNREPEATABLE | Effect.UNKNOWN)
        or any(type(each) is Place for each in parts)
        or any(each.effect & _UNREPEATABLE or _writes(each) for each in primitives)
    )


def _writes(primitive: Primitive) -> bool:
    return has_effects(primitive) and primitive.name not in _READERS
