"""Adding statements to a Python function, each with its place in the source."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ....stdlib.errors import Position
from ....stdlib.values import Value
from ...runtime.functions import CodeOrigin
from ...syntax.core_tree import Expression, Inlined
from .ast_builder import Block, PythonModule, assign, stamp
from .constant_folding import Holds, holds, is_atom

Destination = Callable[[ast.expr], None]
"""Emits the statement that takes a value where it is wanted."""


class PythonEmitter:
    resumable = False

    def __init__(self, module: PythonModule, function: str) -> None:
        self.module = module
        self.function = function
        self.block: Block = []
        self.shortcuts: dict[str, Value] = {}
        """What replaces the globals of inlined functions."""

    def value(self, node: Expression) -> ast.expr:
        """The expression for a node, once the statements that it needs have been added."""
        raise NotImplementedError

    def operands(self, nodes: Sequence[Expression]) -> list[ast.expr]:
        """Expressions to be evaluated in order, after all the statements that any of them needs."""
        placed = [(self.value(node), len(self.block)) for node in nodes]
        values = []
        for value, end in reversed(placed):
            if end < len(self.block):
                naming: Block = []
                value = self.module.atom(value, naming)
                self.block[end:end] = naming
            values.append(value)
        return values[::-1]

    # Destinations

    def returned(self, value: ast.expr) -> None:
        self.block.append(ast.Return(value))

    def discarded(self, value: ast.expr) -> None:
        if not is_atom(value):
            self.block.append(ast.Expr(value))

    def assigned(self, name: str) -> Destination:
        def destination(value: ast.expr) -> None:
            self.mark(name, value)
            self.block.append(assign(name, value))

        return destination

    def mark(self, name: str, value: ast.expr) -> None:
        """Note that a variable may hold a value of this expression's type."""
        marks = self.module.marks
        marks[name] = min(holds(value), marks.get(name, Holds.FLOAT))

    # Helpers

    def add(self, text: str, **parts: Value) -> None:
        self.block += self.module.quote(text, **parts)

    def atom(self, value: ast.expr) -> ast.expr:
        return self.module.atom(value, self.block)

    def inline(self, function: Callable[..., Value], *arguments: ast.expr) -> ast.expr:
        return self.module.inline(function, arguments, self.block, **self.shortcuts)

    def line(self, position: Position, within: tuple[Inlined, ...] = ()) -> int:
        return self.module.line(CodeOrigin(position, self.function, within, self.resumable))

    @contextmanager
    def at(self, position: Position, within: tuple[Inlined, ...]) -> Iterator[int]:
        """Faults in the statements added meanwhile are reported at this position."""
        block, start, line = self.block, len(self.block), self.line(position, within)
        yield line
        stamp(block[start:], line)

    @contextmanager
    def setting(self, **values: Value) -> Iterator[None]:
        before = {name: getattr(self, name, None) for name in values}
        self.__dict__.update(values)
        yield
        self.__dict__.update(before)
