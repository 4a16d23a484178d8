"""The code from which top-level data were worked out, and the definitions that it read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...stdlib.values import Value
from ..runtime.functions import source_of
from ..syntax.core_tree import Const, Expression, Fn, Global
from ..syntax.vars import Var

_SLOWEST_SECONDS = 0.2


class DefinitionSource(NamedTuple):
    code: Expression
    values: list[tuple[Var, Value]]
    """What the definitions that it read then held."""

    @property
    def is_current(self) -> bool:
        return all(var.value is value for var, value in self.values)


SOURCES: WeakKeyDictionary[Var, DefinitionSource] = WeakKeyDictionary()


def note_source(var: Var, code: Expression, seconds: float) -> None:
    """Keep the code that has just given a definition its value, if it is quick to run again."""
    SOURCES.pop(var, None)
    read = [each for each in definitions_read(code) if each.bound]
    if seconds < _SLOWEST_SECONDS and not isinstance(code, Const) and var not in read:
        SOURCES[var] = DefinitionSource(code, [(each, each.value) for each in read])


def definitions_read(code: Expression) -> Iterator[Var]:
    """The user's definitions that some code or its helpers mention, outside any query."""
    waiting, seen = [code], set[Var]()
    while waiting:
        node = waiting.pop()
        if isinstance(node, Global) and not node.var.builtin and node.var not in seen:
            seen.add(node.var)
            yield node.var
            if node.var.bound and (closure := source_of(node.var.value)):
                waiting.append(closure.node)
        elif not (isinstance(node, Fn) and node.is_query):
            waiting += node.children()
