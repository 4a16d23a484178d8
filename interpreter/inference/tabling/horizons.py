"""How much of a generated sequence the rest of a run can see.

If a query reads only the first words of a sentence, or its length, then results that agree so far
are one result. A recursion with endlessly many results then has a finite chart.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ....stdlib import strings
from ....stdlib.core import associative, collections, control, sequences
from ....stdlib.core.text import join_texts, substring
from ....stdlib.registry import primitive_of
from ....stdlib.values import Seq, Value, Vector, sequence_of
from ...compiler import ir
from ...runtime.functions import node_of
from ...runtime.loop_support import unlink
from ...syntax.core_tree import Fn
from .abstract_interpretation import Unconstrained, VagueCursor
from .machine import Frame, Scope, only_copies
from .partial_values import (
    KIND_TESTS,
    UNKNOWN,
    Awaited,
    Sketch,
    Splice,
    Vague,
    ViewStep,
    outcome_of,
)
from .probe import DEEPEST, Probe

ANY_LENGTH = 100_000
_COMPARISONS = "=", "==", "not=", "<", "<=", ">", ">="
_BUILDERS: set[Value] = {
    *(collections.vector, collections.make_list, collections.vec, collections.cons),
    *(collections.conj, associative.into, control.as_sequence, sequences.doall),
    *(sequences.concat, sequences.concat_all, join_texts, strings.join, unlink),
}


class Horizon(NamedTuple):
    """The first so many items may be read, and the length is told apart up to `length`."""

    items: int
    length: int

    def cut(self, value: Value) -> Value:
        """The one value that stands for all which look the same."""
        if type(value) is str:
            return value[: self.items].ljust(min(len(value), self.length))
        if type(value) is not Vector and not isinstance(value, Seq):
            return value
        seen = tuple(islice(value, self.length + 1))
        if len(seen) <= self.items or len(seen) > ANY_LENGTH:
            return value
        kept = seen[: self.items] + (None,) * (min(len(seen), self.length) - self.items)
        return Vector(kept) if type(value) is Vector else sequence_of(kept)


class _Length(Vague):
    def __init__(self, sequence: Vague) -> None:
        self.sequence = sequence


def _occurrences(value: Value) -> int:
    """How often the awaited result stands in a value."""
    match value:
        case Awaited() | _Length():
            return 1
        case Splice(source):
            return _occurrences(source)
        case Sketch(items) | VagueCursor(items):
            return sum(map(_occurrences, items))
    is_row = type(value) is tuple and all(type(each) is not tuple for each in value)
    return sum(map(_occurrences, value)) if is_row else 0


def _leading_read(function: Value, arguments: list[Value]) -> tuple[Value, int] | None:
    """The sequence whose start a call reads, and how many items it reads."""
    match function, arguments:
        case sequences.take, [int(count), whole]:
            return whole, count
        case collections.first | collections.is_empty, [whole]:
            return whole, 1
        case sequences.second, [whole]:
            return whole, 2
        case collections.nth | collections.get, [whole, int(place), *_]:
            return whole, place + 1
        case _, [whole, int(), int(end)] if function in (associative.subvec, substring):
            return whole, end
        case strings.starts_with, [whole, str(start)]:
            return whole, len(start)
    return None


class HorizonProbe(Probe):
    """An abstract run that raises `Unconstrained` wherever it would lose sight of the result."""

    items = length = 0

    def horizon_of(self, frame: Frame, outer: Horizon | None) -> Horizon:
        """The horizon of the result that a frame waits for, given that of its function's own."""
        names, values = (*frame.variables, *frame.block.parameters), (*frame.values, Awaited())
        for result in self.returns(frame.block, dict(zip(names, values, strict=True))):
            if outer:
                self.read(result, *outer)
            else:
                self.escape(result)
        return Horizon(self.items, max(self.items, self.length))

    def read(self, value: Value, items: int, length: int = 0) -> None:
        if isinstance(value, Awaited) and set(value.view) <= {ViewStep(join_texts)}:
            self.items = max(self.items, items, length if value.view else 0)
            self.length = max(self.length, length)
        elif isinstance(value, Sketch):
            for item in value.items:
                if type(item) is Splice:
                    self.read(item.source, items, length)
                else:
                    self.escape(item)
                    items, length = items - 1, length - (length < ANY_LENGTH)
        else:
            self.escape(value)

    def escape(self, *values: Value) -> None:
        """Note that anything may be done with some values."""
        for value in values:
            if isinstance(value, _Length):
                self.read(value.sequence, 0, ANY_LENGTH)
            elif isinstance(value, Sketch):
                self.escape(*value.items)
            elif _occurrences(value):
                raise Unconstrained

    def call(self, callee: Value, arguments: list[Value]) -> list[Value]:
        if not (given := sum(map(_occurrences, arguments))):
            self.escape(callee)
            return super().call(callee, arguments)
        name = (primitive := primitive_of(callee)) and primitive.name
        if name in KIND_TESTS:
            return outcome_of(callee, arguments) or [UNKNOWN]
        if (found := _leading_read(callee, arguments)) and _occurrences(found[0]) == given:
            self.read(*found)
        elif callee is collections.count:
            return [_Length(*arguments)]
        elif name in _COMPARISONS and {*map(type, arguments)} == {_Length, int}:
            most = max(each for each in arguments if type(each) is int)
            for each in arguments:
                self.read(getattr(each, "sequence", None), 0, most + 1)
        elif (node := node_of(callee)) and node not in self.calls and len(self.calls) < DEEPEST:
            generator = self.program.generators.get(callee)
            if generator:
                return self.run_generator(generator, arguments)
            return self.follow(callee, arguments)
        elif (primitive and callee in _BUILDERS) or callee is unlink:
            values = super().call(callee, arguments)
            if all(_occurrences(each) >= given for each in values):
                return values
            raise Unconstrained
        else:
            self.escape(callee, *arguments)
        return [UNKNOWN]

    def evaluate(self, node: Any, scope: Scope) -> list[Value]:
        if isinstance(node, Fn):
            self.escape(*(scope[each] for each in node.captures))
        return super().evaluate(node, scope)

    def successors(self, end: Any, scope: Scope) -> Iterator[tuple[ir.BasicBlock, Sequence[Value]]]:
        if isinstance(end, ir.SamplePoint | ir.ObservePoint | ir.FactorPoint):
            self.escape(*(scope.get(each) for each in end.form.free))
        elif isinstance(end, ir.NextRow) and not only_copies(end):
            rows = getattr(scope[end.cursor], "rows", ())
            self.escape(*(row for row in rows if type(row) is Splice))
        return super().successors(end, scope)

    def open_cursor(self, sources: list[Value]) -> VagueCursor:
        if len(sources) > 1 or isinstance(sources[0], _Length):
            self.escape(*sources)
        return super().open_cursor(sources)

    def widen(self, seen: dict[Hashable, Scope], block: ir.BasicBlock, scope: Scope) -> bool:
        before = scope.copy()
        grew = super().widen(seen, block, scope)
        self.escape(*(x for at, x in before.items() if _occurrences(scope[at]) < _occurrences(x)))
        return grew
