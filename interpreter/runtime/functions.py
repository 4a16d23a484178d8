"""Functions are Python closures that keep their source.

So a call costs what Python's does, and a compiler can still get back the core tree and the
captured values, to compile the function another way, stage it, or send it to another process.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType, FunctionType
from typing import Any, NamedTuple

from ...stdlib.errors import LambethError, Position
from ...stdlib.registry import DeclaresEffect, Effect
from ...stdlib.values import Keyword, Value, keyword_map
from ...stdlib.values.interfaces import ComputesMetadata
from ..syntax.core_tree import Expression, Factor, Fn, Global, Inlined, Local, Observe, Site


class CodeOrigin(NamedTuple):
    """Where a piece of compiled code came from."""

    position: Position
    function: str
    within: tuple[Inlined, ...] = ()
    resumable: bool = False


class Unit:
    """A module of compiled code. Its line numbers index `places`, since inlining mixes files."""

    def __init__(self) -> None:
        self.scope: dict[str, Any] = {"__unit__": self}
        self.places: dict[int, CodeOrigin] = {}
        self.functions: dict[int, Fn] = {}


def unit_of(frame: FrameType) -> Unit | None:
    return frame.f_globals.get("__unit__")


class Closure(NamedTuple):
    """A function as source: its tree, and the values of the tree's `captures`."""

    node: Fn
    captured: tuple[Value, ...]


def node_of(function: Value) -> Fn | None:
    """The tree of a function that was written in the language."""
    if type(function) is not FunctionType:
        return None
    unit: Unit | None = function.__globals__.get("__unit__")
    return None if unit is None else unit.functions.get(function.__code__.co_firstlineno)


def source_of(function: Value) -> Closure | None:
    node = node_of(function)
    if node is None:
        return None
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    return Closure(node, tuple(cells[python_name(each)].cell_contents for each in node.captures))


def weighing_sites(node: Expression) -> Iterator[Site]:
    """The observes, factors and conditions of some code and of the functions that it names."""
    pending, seen = [node], set()
    while pending:
        part = pending.pop()
        if isinstance(part, Fn) and part.is_query:
            continue
        if isinstance(part, Observe | Factor):
            yield part.site
        if isinstance(part, Global) and part.var not in seen:
            seen.add(part.var)
            if closure := source_of(getattr(part.var, "value", None)):
                pending.append(closure.node)
                pending += (c.node for c in map(source_of, closure.captured) if c)
        pending += reversed(part.children())


def python_name(local: Local) -> str:
    return f"{local.name}#{local.serial}"


@dataclass(frozen=True, eq=False)
class Query(ComputesMetadata):
    """A model. Its function takes the query's whole argument."""

    closure: Closure

    @property
    def name(self) -> str:
        return self.closure.node.name

    @property
    def position(self) -> Position:
        return self.closure.node.position

    def given(self, argument: Value) -> Query:
        """The query to run on an argument. Only one that is written to suit it gives another."""
        return self

    def metadata(self) -> Value:
        """As in Anglican, a query's `:source` is its form."""
        return keyword_map(source=self.closure.node.form)

    def __call__(self, *_: Value) -> Value:
        raise LambethError(
            f"{self.name} is a query, not a function; try (posterior {self.name} [...])"
        )

    def __repr__(self) -> str:
        return f"#<query {self.name}>"


class FittedQuery(NamedTuple):
    """What some draws are draws of: the part at `path` of a query's result."""

    query: Query
    argument: Value
    path: tuple[Value, ...] = ()


FITTED_QUERY = Keyword("lambeth/fitted-query")


def fitted_query_of(distribution: Value) -> FittedQuery | None:
    """The origin of a distribution that is made of draws, if it is known."""
    find = FITTED_QUERY(getattr(distribution, "meta", None))
    return find() if find else None


class NestedQuery(DeclaresEffect):
    """A function from a query's arguments to its posterior, as `conditional` gives."""

    effect = Effect.RANDOM
    value: Query
    options: dict[str, Value]

    def __call__(self, *arguments: Value) -> Value:
        raise NotImplementedError

    def uses_memory(self, arguments: tuple[Value, ...]) -> bool:
        raise NotImplementedError


def accepted_counts(node: Fn) -> str:
    counts = [
        f"{'' if clause.rest is None else 'at least '}{len(clause.parameters)}"
        for clause in node.clauses
    ]
    return " or ".join(counts)
