"""Finding the work that is pure and wholly known, which staging hands to the compiler."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from ...stdlib.core import collections
from ...stdlib.registry import DeclaresEffect, Effect
from ...stdlib.values import Value, Vector
from ...stdlib.values.interfaces import Stateful
from ..compiler.analysis.effects import NOTHING, Effects
from ..compiler.analysis.escape_analysis import Escapes, is_plain_data
from ..compiler.optimiser.tree_rewriting import yields
from ..compiler.query_compiler import factory_of
from ..graph.symbolic_values import Function, Refusal, held_values, is_known
from ..runtime.functions import Query, source_of
from ..syntax import core_tree
from ..syntax.core_tree import Clause, Const, Expression, Fn
from ..syntax.vars import code_cache
from .plate_search import SHORT

LONG_COLUMN = 10_000
_DEEPEST = 8


@code_cache
def _as_function(node: core_tree.Loop | core_tree.Collect) -> Fn | None:
    """A form as a function of no arguments, unless it yields to a sequence outside it."""
    # A function that was made a loop binds its own parameters again, which only staging can take.
    if isinstance(node, core_tree.Loop) and (yields(node) or any(a is b for a, b in node.state)):
        return None
    return Fn("loop", (Clause((), None, node),), None, node.position)


def _value_of(environment: Mapping[Expression, Value], node: Expression) -> Value:
    """A form's value, if that takes no work."""
    if isinstance(node, core_tree.Global):
        return getattr(node.var, "value", None)
    return node.value if type(node) is Const else environment.get(node)


def _zipped(node: Expression) -> list[Expression]:
    """The collections, if a form is `(map vector ...)` of them."""
    loop = node.body if isinstance(node, core_tree.Collect) else None
    calls = [each for each in node.walk() if isinstance(each, core_tree.Call)]
    if not isinstance(loop, core_tree.Loop) or len(calls) != 1:
        return []
    is_zip = type(callee := calls[0].callee) is Const and callee.value is collections.vector
    return [each for _, each in loop.sources] if is_zip else []


class Purity:
    def __init__(self) -> None:
        self.effects = Effects()
        self._zips: dict[Expression, list[Expression]] = {}
        self._on_data: dict[Value, bool] = {}

    def can_run_on_data(self, function: Value, arguments: Sequence[Value]) -> bool:
        """As `can_run`, but a function may also call its data, as in `(cell 0)`."""
        if not all(map(is_plain_data, arguments)):
            return self.can_run(function, arguments)
        if function not in self._on_data:
            effect = (search := Escapes()).search(values=(function,))
            # A query or a function from outside does what its effects do not show.
            opaque = (Query, DeclaresEffect, Stateful)
            hidden = any(isinstance(each, opaque) for each in search.reached())
            self._on_data[function] = not (effect or hidden)
        return self._on_data[function] or self.can_run(function, arguments)

    def note_staged(self, loop: core_tree.Loop) -> None:
        """Long columns that a staged loop only pairs up are read in place, and no row is made."""
        for _, source in loop.sources:
            is_map = isinstance(source, core_tree.Let) and type(source.body) is core_tree.Collect
            self._zips.update((x, _zipped(x)) for x in (source.children() if is_map else [source]))

    def can_run(self, function: Value, arguments: Sequence[Value]) -> bool:
        """Whether a function that is not staged can just be called."""
        if not all(map(is_known, arguments)):
            return False
        return self.effects.of_calling(Const(function), tuple(map(Const, arguments))) == NOTHING

    def compiled(
        self, node: core_tree.Loop | core_tree.Collect, environment: Mapping[Expression, Value]
    ) -> Callable[[], Value] | None:
        """A function that runs a loop, if it is pure and known, and is long or may be lazy."""
        columns = [*map(partial(_value_of, environment), self._zips.get(node, ()))]
        if columns and all(
            isinstance(x, Vector | np.ndarray) and len(x) > LONG_COLUMN for x in columns
        ):
            return None
        function = _as_function(node)
        if function is None or not self.is_pure(node, environment, 0):
            return None
        sources = node.sources if isinstance(node, core_tree.Loop) else ()
        values = (_value_of(environment, each) for _, each in sources)
        if any(isinstance(each, Vector) and len(each) <= SHORT for each in values):
            return None
        return self._real(
            Function(function, tuple(environment[each] for each in function.captures))
        )

    def callback(self, function: Value) -> Value:
        """A function as a primitive may call it. One that stays staged is left to a rule."""
        if type(function) is not Function and (
            not is_known(function) or self._is_pure_call(function, 0)
        ):
            return function
        if type(function) is Function:
            return (self._is_pure_call(function, 0) and self._real(function)) or function
        if closure := source_of(function):
            return Function(*closure)
        raise Refusal("a function that is not pure is given to a primitive")

    def is_pure(
        self, node: Expression, variables: Mapping[Expression, Value], depth: int = 0
    ) -> bool:
        summary = self.effects.of(node)
        return not summary.effect and all(
            each in variables and self._is_pure_call(variables[each], depth)
            for each in summary.called
        )

    def _is_pure_call(self, function: Value, depth: int) -> bool:
        if type(function) is not Function:
            return is_known(function) and self.effects.of_calling(Const(function)) == NOTHING
        variables: dict[Expression, Value] = dict(
            zip(function.node.captures, function.captured, strict=True)
        )
        bodies = (clause.body for clause in function.node.clauses)
        return depth < _DEEPEST and all(self.is_pure(each, variables, depth + 1) for each in bodies)

    def _real(self, function: Function) -> Callable[..., Value] | None:
        if not _is_closed(function, 0):
            return None
        captured = (
            self._real(each) if type(each) is Function else each for each in function.captured
        )
        return factory_of(function.node)(*captured)  # type: ignore[no-any-return]


def _is_closed(value: Value, depth: int) -> bool:
    if type(value) is not Function:
        return is_known(value)
    return depth < _DEEPEST and all(_is_closed(each, depth + 1) for each in value.captured)


def uses_memory(value: Value) -> bool:
    """Whether a result holds a function that may use the run's memory."""
    bodies: list[Expression] = []
    functions: list[Value] = []
    for each in held_values([value]):
        if type(each) is Function:
            bodies.append(each.node)
        elif source_of(each):
            functions.append(each)
    return bool(Escapes().search(bodies, functions) & Effect.MEMORY)
