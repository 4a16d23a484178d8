"""Calls and comparisons on vague values, from which the demand on an awaited result follows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from ....stdlib import strings
from ....stdlib.core import collections, sequences
from ....stdlib.core.text import join_texts
from ....stdlib.distributions.categorical import Dirac
from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.registry import Effect, primitive_of
from ....stdlib.values import EMPTY, Collection, Keyword, Value, Vector
from ...compiler import ir
from ...compiler.cps import convert_generator
from ...compiler.optimiser.tree_rewriting import tails
from ...compiler.query_compiler import factory_of
from ...runtime.functions import node_of, source_of
from ...runtime.loop_support import unlink
from ...syntax.core_tree import Call, Collect, Const, Fn, Local, Loop, Recur, in_order
from ...syntax.vars import code_cache
from .abstract_interpretation import YIELDED, AbstractMachine, Unconstrained
from .machine import BlockProgram, Frame, Scope, operand_values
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
)
from .value_keys import ValueKeys

DEEPEST = 40
_GIVEN = Splice(Vague())
"""The items of the accumulator that a function is given."""


@dataclass(frozen=True, eq=False)
class VagueDirac(Vague):
    point: Vague


class Probe(AbstractMachine):
    """One abstract run of the rest of a function, which notes what it demands of a result.

    `accumulators` holds what is known or assumed of whether functions only extend an argument.
    """

    def __init__(
        self, program: BlockProgram, keys: ValueKeys, accumulators: dict[Hashable, bool]
    ) -> None:
        super().__init__(keys)
        self.accumulators = accumulators
        self.program = program
        self.matcher = DataMatcher()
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
        if self.keys.hides_formulas((callee, *arguments)):
            return [UNKNOWN]
        if not _any_vague(arguments):
            return [callee(*arguments)]
        if isinstance(callee, Keyword):
            callee, arguments = collections.get, [arguments[0], callee, *arguments[1:]]
        if primitive and primitive.name in ("=", "not=") and len(arguments) == 2:
            return [(primitive.name == "=") is each for each in self.equalities(*arguments)]
        if callee is strings.starts_with and type(arguments[1]) is str:
            return [False, True] if self.matcher.may_start_freely(*arguments) else [False]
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
