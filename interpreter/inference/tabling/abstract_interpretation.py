"""Abstract interpretation of the block IR on vague values, in which every choice is unknown."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from ....stdlib.values import MISSING, Value, truthy
from ...compiler import ir
from ...runtime.loop_support import unlink
from ...syntax.core_tree import Call, Local, Site
from .machine import Cursor, Scope, only_copies, operand_values
from .partial_values import (
    GAP,
    UNKNOWN,
    MapSketch,
    Sketch,
    Splice,
    Vague,
    empty_like,
    items_of,
    widened,
)
from .value_keys import ValueKeys

MOST_STEPS = 2000
YIELDED = Local("yielded")


class Unconstrained(Exception):
    """Some way on accepts any result, or the search has found nothing in its time."""


class VagueCursor(NamedTuple):
    """The rows that a walk has still to take. A splice stands for any number of them."""

    rows: tuple[Any, ...]


class AbstractMachine(ABC):
    """Follows blocks down both arms of each branch that is unknown. A subclass gives the values of
    calls and says which evidence may pass."""

    def __init__(self, keys: ValueKeys) -> None:
        self.keys = keys
        self.rejection: Site | None = None
        self.steps = 0

    def returns(self, block: ir.BasicBlock, scope: Scope) -> Iterator[Value]:
        """The values that a function may return. Loops and tail calls are widened until stable."""
        pending, seen = [(block, scope)], dict[Hashable, Scope]()
        while pending:
            block, scope = pending.pop()
            self.steps += 1
            if self.steps > MOST_STEPS:
                raise Unconstrained
            if block.is_loop_header and not self.widen(seen, block, scope):
                continue
            for after in self.perform(block.instructions, scope):
                end = block.terminator
                if isinstance(end, ir.Return):
                    yield after.get(YIELDED) or self.atom(end.value, after)
                elif isinstance(end, ir.TailCall):
                    callee, arguments = self.call_parts(end.call, after)
                    if self.is_impure(callee, arguments):
                        start, inner = self.entry(callee, arguments)
                        if self.widen(seen, start, inner):
                            pending.append((start, inner))
                    else:
                        yield from self.call(callee, arguments)
                else:
                    for target, values in self.successors(end, after):
                        pending.append(
                            (target, after | dict(zip(target.parameters, values, strict=False)))
                        )

    def widen(self, seen: dict[Hashable, Scope], block: ir.BasicBlock, scope: Scope) -> bool:
        """Make a scope cover those seen at this block before, and say whether it adds anything."""
        variables = [x for x in (*block.parameters, *block.live, YIELDED) if x in scope]
        cursors = [x for x in variables if type(scope[x]) in (Cursor, VagueCursor)]
        unstarted = tuple(x for x in variables if scope[x] is MISSING)  # As a reduction's total is.
        place = block, unstarted, *(self.cursor_key(scope[x]) for x in cursors)
        old, grew = seen.get(place), place not in seen
        for variable in variables if old else ():
            if variable not in cursors:
                before = self.gathered(old[variable])  # type: ignore[index]
                scope[variable] = self.covering(before, self.gathered(scope[variable]))
                grew |= not self.same(scope[variable], before)
        seen[place] = scope.copy()
        return grew

    def covering(self, old: Value, new: Value) -> Value:
        return widened(old, new, self.same)

    def cursor_key(self, cursor: Cursor | VagueCursor) -> Hashable:
        if isinstance(cursor, Cursor):
            return self.keys.of(cursor)
        return tuple(row if type(row) is Splice else (*map(self.key, row),) for row in cursor.rows)

    def key(self, value: Value) -> Hashable:
        if isinstance(value, Sketch):
            return Sketch, str(type(value.empty)), *map(self.key, value.items)
        if isinstance(value, MapSketch):
            return MapSketch, *((key, self.key(item)) for key, item in value.entries.entries())
        return value if isinstance(value, Vague | Splice) else self.keys.of(value)

    def same(self, one: Value, other: Value) -> bool:
        return one is other or self.key(one) == self.key(other)

    @staticmethod
    def gathered(value: Value) -> Value:
        """A value, or the sequence of the linked pairs that `Append` makes."""
        return Sketch(tuple(unlink(value))) if type(value) is tuple else value

    def atom(self, node: Any, scope: Scope) -> Value:
        return scope[node] if type(node) is Local else node.value

    def perform(self, instructions: Sequence[ir.Instruction], scope: Scope) -> list[Scope]:
        scopes = [scope]
        for step in instructions:
            if isinstance(step, ir.Assign):
                target: Any = step.target
                scopes = [x | {target: y} for x in scopes for y in self.evaluate(step.value, x)]
            for each in scopes:
                if isinstance(step, ir.Append):
                    self.append(each, step.items, self.atom(step.value, each))
                elif isinstance(step, ir.OpenCursor):
                    each[step.cursor] = self.open_cursor(operand_values(step.sources, each))
        return scopes

    def append(self, scope: Scope, items: Local, item: Value) -> None:
        scope[items] = Sketch((*items_of(self.gathered(scope[items])), item))

    def open_cursor(self, sources: list[Value]) -> VagueCursor:
        columns = [*map(items_of, sources)]
        if len(columns) > 1 and any(type(x) is Splice for column in columns for x in column):
            return VagueCursor((GAP,))
        rows = zip(*columns, strict=False)
        return VagueCursor(tuple(row[0] if type(row[0]) is Splice else row for row in rows))

    def successors(self, end: Any, scope: Scope) -> Iterator[tuple[ir.BasicBlock, Sequence[Value]]]:
        """The blocks that may come next, with the values of their parameters."""
        match end:
            case ir.Jump(target, arguments):
                yield target, operand_values(arguments, scope)
            case ir.Branch(test, then, otherwise):
                value = self.atom(test, scope)
                if not isinstance(value, Vague):
                    yield then if truthy(value) else otherwise, ()
                    return
                if empty_like(value) is None and not isinstance(value, MapSketch):
                    yield otherwise, ()
                yield then, ()
            case ir.NextRow():
                yield from self.next_row(end, scope)
            case ir.NonTailCall(resume, call):
                yield from ((resume, [x]) for x in self.call(*self.call_parts(call, scope)))
            case ir.SamplePoint(resume):
                yield resume, [UNKNOWN]
            case ir.YieldPoint(resume, item):
                self.append(scope, YIELDED, self.atom(item, scope))
                yield resume, [None]
            case ir.ObservePoint(resume, form) | ir.FactorPoint(resume, form):
                if self.may_pass(form, scope):
                    yield resume, [None]
                else:
                    self.rejection = form.site
            case _:
                raise Unconstrained

    def next_row(self, end: ir.NextRow, scope: Scope) -> Iterator[tuple[ir.BasicBlock, Any]]:
        cursor = scope[end.cursor]
        if isinstance(cursor, Cursor):
            (size, *columns), place = cursor
            scope[end.cursor] = Cursor(cursor.columns, place + 1)
            yield (end.body, [x[place] for x in columns]) if place < size else (end.done, ())
        elif not cursor.rows:
            yield end.done, ()
        elif type(row := cursor.rows[0]) is not Splice or only_copies(end):
            scope[end.cursor] = VagueCursor(cursor.rows[1:])
            yield end.body, [row] if type(row) is Splice else row
        else:
            yield end.body, [UNKNOWN] * len(end.body.parameters)
            scope[end.cursor] = VagueCursor(cursor.rows[1:])
            yield from self.next_row(end, scope)

    @abstractmethod
    def may_pass(self, form: Any, scope: Scope) -> bool: ...

    @abstractmethod
    def evaluate(self, node: Any, scope: Scope) -> list[Value]: ...

    @abstractmethod
    def call_parts(self, call: Call, scope: Scope) -> tuple[Value, list[Value]]: ...

    @abstractmethod
    def is_impure(self, callee: Value, arguments: list[Value]) -> bool: ...

    @abstractmethod
    def entry(self, callee: Value, arguments: list[Value]) -> tuple[ir.BasicBlock, Scope]: ...

    @abstractmethod
    def call(self, callee: Value, arguments: list[Value]) -> list[Value]: ...
