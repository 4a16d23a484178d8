"""Abstract interpretation of the block IR on vague values, in which every choice is unknown."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NamedTuple

from ....stdlib import strings
from ....stdlib.core import collections, sequences
from ....stdlib.core.text import join_texts
from ....stdlib.distributions.categorical import Dirac
from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.registry import Effect, primitive_of
from ....stdlib.values import EMPTY, Collection, Keyword, Value, Vector, truthy
from ...compiler import ir
from ...compiler.cps import convert_generator
from ...compiler.optimiser.tree_rewriting import tails
from ...compiler.query_compiler import factory_of
from ...runtime.functions import node_of, source_of
from ...runtime.loop_support import unlink
from ...syntax.core_tree import Call, Collect, Const, Fn, Local, Loop, Recur, Site, in_order
from ...syntax.vars import code_cache
from .machine import BlockProgram, Cursor, Frame, Scope, only_copies, operand_values
from .matching import DataMatcher
from .partial_values import (
    GAP,
    UNKNOWN,
    Awaited,
    Demand,
    MapSketch,
    Sketch,
    Splice,
    Vague,
    ViewStep,
    characters_of,
    empty_like,
    is_awaiting,
    items_of,
    outcome_of,
    spliced,
    viewed,
    widened,
)
from .value_keys import ValueKeys

MOST_STEPS = 2000
DEEPEST = 40
YIELDED = Local("yielded")
_GIVEN = Splice(Vague())
"""The items of the accumulator that a function is given."""


class Unconstrained(Exception):
    """Some way on accepts any result, or the search has found nothing in its time."""


class VagueCursor(NamedTuple):
    """The rows that a walk has still to take. A splice stands for any number of them."""

    rows: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class VagueDirac(Vague):
    point: Vague


class Probe:
    """One abstract run of the rest of a function, down both arms of each branch that is unknown.

    `accumulators` holds what is known or assumed of whether functions only extend an argument.
    """

    def __init__(
        self, program: BlockProgram, keys: ValueKeys, accumulators: dict[Hashable, bool]
    ) -> None:
        self.accumulators = accumulators
        self.program = program
        self.keys = keys
        self.matcher = DataMatcher()
        self.rejection: Site | None = None
        self.steps = 0
        self.calls: list[Fn] = []

    def run(self, frame: Frame, value: Vague, demand: Demand) -> None:
        scope = dict(
            zip((*frame.variables, *frame.block.parameters), (*frame.values, value), strict=True)
        )
        for result in self.returns(frame.block, scope):
            if demand is None:
                raise Unconstrained
            for expectation in demand:
                values = [result]
                for step in expectation.view:
                    values = [
                        y for x in values for y in self.call(step.function, step.arguments(x))
                    ]
                if any(self.matcher.may_meet_freely(each, expectation) for each in values):
                    raise Unconstrained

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
        place = block, *(self.cursor_key(scope[x]) for x in cursors)
        old, grew = seen.get(place), place not in seen
        for variable in variables if old else ():
            if variable not in cursors:
                before = self.gathered(old[variable])  # type: ignore[index]
                scope[variable] = widened(before, self.gathered(scope[variable]), self.same)
                grew |= not self.same(scope[variable], before)
        seen[place] = scope.copy()
        return grew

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

    def may_pass(self, form: Any, scope: Scope) -> bool:
        """Whether an observe or a factor may leave some weight, whatever the awaited result is."""
        if form.site.kind != "observe":
            return self.atom(form.log_weight, scope) != -INF  # type: ignore[no-any-return]
        value = self.atom(form.value, scope)
        for distribution in self.evaluate(form.distribution, scope):
            if isinstance(distribution, VagueDirac):
                if any(self.equalities(distribution.point, value)):
                    return True
            elif isinstance(distribution, Vague):
                return True
            elif isinstance(value, Vague):
                if type(distribution) is not Dirac:
                    return True
                if any(self.equalities(value, distribution.parameters[0])):
                    return True
            elif distribution.log_density(value) != -INF:
                return True
        return False

    def equalities(self, one: Value, other: Value) -> list[bool]:
        """What `=` may give. A true that needs a certain result is noted as a demand instead."""
        if isinstance(other, Vague):
            one, other = other, one
        if isinstance(other, Vague) or self.matcher.may_equal_freely(one, other):
            return [False, True]
        return [False]

    def evaluate(self, node: Any, scope: Scope) -> list[Value]:
        match node:
            case Call():
                return self.call(*self.call_parts(node, scope))
            case Local() | Const():
                return [self.atom(node, scope)]
            case Fn():
                captured = operand_values(node.captures, scope)
                return [UNKNOWN if _any_vague(captured) else factory_of(node)(*captured)]
            case Collect():
                maker = self.program.maker_of(node)
                return self.call(maker, operand_values(in_order(node.free), scope))
        return [node.var.value]

    def call_parts(self, call: Call, scope: Scope) -> tuple[Value, list[Value]]:
        callee, *arguments = operand_values(call.children(), scope)
        if not call.spread:
            return callee, arguments
        arguments[-1:] = items_of(arguments[-1])
        if not any(type(each) is Splice for each in arguments):
            return callee, arguments
        whole: Value = strings.join if callee is join_texts else None
        whole = sequences.concat_all if callee is sequences.concat else whole
        return whole or UNKNOWN, [Sketch(tuple(arguments))]

    def is_impure(self, callee: Value, arguments: list[Value]) -> bool:
        """Whether a call is of a function of the language, and may have effects."""
        if callee in self.program.generators if node_of(callee) else True:
            return False
        return self.program.effect_of(callee, len(arguments)) is not Effect.PURE

    def entry(self, callee: Value, arguments: list[Value]) -> tuple[ir.BasicBlock, Scope]:
        closure = source_of(callee)
        assert closure
        function, scope = self.program.entry(closure, callee, arguments)
        clause = closure.node.clause_for(len(arguments))
        if clause and clause.rest and _any_vague(more := arguments[len(clause.parameters) :]):
            scope[clause.rest] = Sketch(tuple(more))
        return function.blocks[0], scope

    def call(self, callee: Value, arguments: list[Value]) -> list[Value]:
        """The values that a call may have."""
        if isinstance(callee, Vague):
            return [UNKNOWN]
        node, primitive = node_of(callee), primitive_of(callee)
        if self.is_impure(callee, arguments):
            if extended := self.extension(callee, arguments):
                return [extended]
            followed = node not in self.calls and any(map(is_awaiting, arguments))
            return self.follow(callee, arguments) if followed else [UNKNOWN]
        if callee is unlink:
            return [self.gathered(arguments[0]) or Sketch(())]
        if primitive and (primitive.effect or primitive.calls):
            return [UNKNOWN]
        if not isinstance(callee, FunctionType | Keyword | Collection) and not primitive:
            return [UNKNOWN]
        if not _any_vague(arguments):
            return [callee(*arguments)]
        if isinstance(callee, Keyword):
            callee, arguments = collections.get, [arguments[0], callee, *arguments[1:]]
        if primitive and primitive.name in ("=", "not=") and len(arguments) == 2:
            return [(primitive.name == "=") is each for each in self.equalities(*arguments)]
        if callee is Dirac:
            return [VagueDirac(*arguments)]
        if not isinstance(callee, Collection) and (known := outcome_of(callee, arguments)):
            return known
        place, *others = (at for at, each in enumerate(arguments) if isinstance(each, Vague))
        if not others and isinstance(arguments[place], Awaited):
            return [viewed(arguments[place], self.view_step(callee, arguments, place))]
        if not node or not any(isinstance(each, Sketch | MapSketch) for each in arguments):
            return [UNKNOWN]
        if generator := self.program.generators.get(callee):
            return self.generate(callee, generator, arguments, None if others else place)
        return self.follow(callee, arguments)

    def extension(self, callee: Value, arguments: list[Value]) -> Sketch | None:
        """A call's result, if it is sure to be one of the arguments with more at one end."""
        for place, argument in enumerate(arguments):
            if (empty := empty_like(argument)) is None:
                continue
            at_front = empty is EMPTY
            key: Any = self.keys.of(callee), len(arguments), place, type(empty)
            if key not in self.accumulators:
                # By induction: calls further down are assumed to extend the argument.
                inner = Probe(self.program, self.keys, self.accumulators | {key: True})
                given: list[Value] = [UNKNOWN] * len(arguments)
                given[place] = Sketch((_GIVEN,), empty)
                self.accumulators[key] = inner.keeps_given(callee, given, empty)
            if self.accumulators[key]:
                try:
                    items = characters_of(argument) if type(empty) is str else items_of(argument)
                except LambethError:  # The sequence is endless.
                    return None
                return Sketch((GAP, *items) if at_front else (*items, GAP), empty)
        return None

    def keeps_given(self, callee: Value, arguments: list[Value], empty: Value) -> bool:
        """Whether each result starts with the given items, or if it is a list, ends with them."""
        try:
            return all(
                isinstance(each, Sketch)
                and type(each.empty) is type(empty)
                and _GIVEN in (each.items[-1:] if empty is EMPTY else each.items[:1])
                for each in self.returns(*self.entry(callee, arguments))
            )
        except Exception:  # A fault may lie on a way that no run takes.
            return False

    def view_step(self, callee: Value, arguments: list[Value], place: int) -> ViewStep:
        before, after = tuple(arguments[:place]), tuple(arguments[place + 1 :])
        key = (place, *map(self.keys.of, (*before, *after))) if len(arguments) > 1 else None
        return ViewStep(callee, before, after, key)

    def follow(self, callee: Value, arguments: list[Value]) -> list[Value]:
        if len(self.calls) > DEEPEST:
            return [UNKNOWN]
        self.calls.append(node_of(callee))  # type: ignore[arg-type]
        values = [*self.returns(*self.entry(callee, arguments))]
        self.calls.pop()
        return values

    def generate(
        self, maker: Value, node: Collect, arguments: list[Value], place: int | None
    ) -> list[Value]:
        """The lazy sequences that may be made. `place` is that of the only vague argument."""
        variables = in_order(node.free)
        items = () if place is None else items_of(arguments[place])
        if place is None or len(items) < 1 or not walks_evenly(node, variables[place]):
            return self.run_generator(node, arguments)
        step, made = self.view_step(maker, arguments, place), [()]
        for item in items:
            if type(item) is Splice:
                parts: list[Any] = [Sketch((spliced(item.source, step),))]
            elif isinstance(item, Vague):
                parts = self.run_generator(node, step.arguments(Sketch((item,))))
            else:
                parts = [maker(*step.arguments(Vector((item,))))]
            made = [before + items_of(part) for before in made for part in parts]  # type: ignore[misc]
        return [*map(Sketch, made)]

    def run_generator(self, node: Collect, arguments: list[Value]) -> list[Value]:
        function = generator_blocks(node, self.program)
        scope = dict(zip(function.parameters, arguments, strict=True)) | {YIELDED: Sketch(())}
        return [*self.returns(function.blocks[0], scope)]


def _any_vague(values: Sequence[Value]) -> bool:
    return any(isinstance(each, Vague) for each in values)


@code_cache
def generator_blocks(node: Collect, program: BlockProgram) -> ir.BlockFunction:
    return convert_generator(node, program.analysis)


def walks_evenly(node: Collect, source: Local) -> bool:
    """Whether a lazy sequence treats each item of a collection alike, as `map` and `filter` do."""
    loop = node.body
    return (
        isinstance(loop, Loop)
        and not loop.state
        and [each for _, each in loop.sources] == [source]
        and source not in loop.body.free
        and isinstance(loop.done, Const)
        and all(isinstance(each, Recur) for each in tails(loop.body))
    )
