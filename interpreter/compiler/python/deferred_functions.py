"""Functions that are compiled when they are first called.

Many never are: inference inlines them, stages them or reads their blocks. Until then a function has
a stub for its code, with the same cells, so its source can be read as usual.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cache
from types import CellType, CodeType, FunctionType
from weakref import WeakSet

from ....stdlib.values import Value
from ...runtime.functions import python_name
from ...syntax.core_tree import Fn
from .ast_builder import PythonModule
from .closures import Closures, cell_names

_COMPILING = threading.RLock()


@cache
def _stub_code(count: int) -> CodeType:
    cells = ", ".join(f"cell{at:06}" for at in range(count))
    scope: dict[str, Value] = {}
    exec(f"def make({cells}): return lambda *arguments: compiled({cells})(*arguments)", scope)
    return scope["make"](*[None] * count).__code__  # type: ignore[no-any-return]


class DeferredFactory:
    """Makes closures of one tree, from the values of its captures."""

    def __init__(self, node: Fn, descend: Callable[..., Value]) -> None:
        self.node, self.descend = node, descend
        self.module = PythonModule()
        self.make: Callable[..., Value] = self._make_stub
        self._stubs: WeakSet[FunctionType] = WeakSet()
        self._cells, self._captures = cell_names(node), [*map(python_name, node.captures)]
        self._code = _stub_code(len(self._cells)).replace(
            co_freevars=tuple(self._cells), co_firstlineno=0, co_filename="<lambeth>"
        )
        self.module.unit.functions[0] = node
        self.module.unit.scope["compiled"] = self._compiled

    def __call__(self, *captured: Value) -> Value:
        return self.make(*captured)

    def _make_stub(self, *captured: Value) -> Value:
        values = dict(zip(self._captures, captured, strict=True))
        cells = tuple(CellType(values.get(name)) for name in self._cells)
        stub = FunctionType(self._code, self.module.unit.scope, f"{self.node.name}#", None, cells)
        if self.node.itself:
            cells[self._cells.index(python_name(self.node.itself))].cell_contents = stub
        stub.__qualname__ = stub.__name__
        self._stubs.add(stub)
        return stub

    def _compiled(self, *cells: Value) -> Value:
        """The function that a stub stands for. Every stub is given the real code."""
        with _COMPILING:
            if self.make == self._make_stub:
                name = Closures(self.module, self.descend).factory(self.node)
                self.module.run()
                self.make = self.module.unit.scope[name]
                model = self.make(*self._captures)
                for stub in self._stubs:
                    stub.__defaults__, stub.__qualname__ = model.__defaults__, model.__qualname__
                    stub.__code__ = model.__code__
        values = dict(zip(self._cells, cells, strict=True))
        return self.make(*map(values.__getitem__, self._captures))
