"""Which definitions hold values that `sample` drew at top level."""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakSet

from ...stdlib.registry import Effect
from ...stdlib.values import Collection
from ..compiler.analysis.effects import Effects
from ..runtime.functions import Closure
from ..syntax.core_tree import Expression, Local
from ..syntax.vars import Var
from .definition_sources import definitions_read

_DRAWN: WeakSet[Var] = WeakSet()


def note_draws(var: Var, code: Expression) -> None:
    """Record the draws behind a definition that some code has just given its value."""
    _note_sources(var, code, definitions_read(code))
    if var.drawn:
        _DRAWN.add(var)


def _note_sources(var: Var, code: Expression, read: Iterable[Var]) -> None:
    effect = Effects().of(code).effect
    sources = frozenset[Var]().union(*(each.drawn for each in read))
    if effect & (Effect.SAMPLE | Effect.RANDOM):
        for each in sources - {var}:
            each.is_simulated_from = True
    var.drawn = sources | {var} if effect & Effect.SAMPLE else sources


def _as_definition(local: Local, made: dict[Local, Var]) -> Var:
    if local not in made:
        made[local] = Var("", local.name)
        if code := local.definition:
            read = [*(_as_definition(each, made) for each in code.free), *definitions_read(code)]
            _note_sources(made[local], code, read)
    return made[local]


def drawn_values(query: Closure) -> dict[int, Var]:
    """The drawn definitions by the ids of their values, so that one is known as an argument too.

    A drawn local that the query has captured stands as a definition.
    Equal integers and booleans may be one object, so their ids tell nothing.
    """
    made: dict[Local, Var] = {}
    for local, value in zip(query.node.captures, query.captured, strict=True):
        _as_definition(local, made).value = value
    captured = {made[each] for each in query.node.captures}
    return {
        id(var.value): var
        for var in sorted(captured.union(_DRAWN), key=lambda var: var in var.drawn)
        if var.drawn and isinstance(var.value, float | Collection)
    }
