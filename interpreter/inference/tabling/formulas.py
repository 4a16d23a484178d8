"""A chart machine on which some numbers are unknown, and are worked out by the code it writes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import chain, islice
from typing import Any

from ....stdlib.core import collections, sequences
from ....stdlib.distributions.primitives import log_density
from ....stdlib.errors import Unsupported
from ....stdlib.mem_and_store import predict
from ....stdlib.registry import Effect, primitive_of
from ....stdlib.run_state import Run
from ....stdlib.values import Keyword, Map, Seq, Value, Vector
from ...compiler import ir
from ...compiler.query_compiler import Model
from ...runtime.functions import source_of
from ...runtime.loop_support import unlink
from ...syntax import core_tree
from ...syntax.core_tree import Binding, Call, Collect, Const, Expression, Local, in_order
from ..exact.budget import DiagramBudget
from .machine import ChartMachine, Scope, Stop, operand_values
from .partial_values import KIND_TESTS, Vague
from .value_keys import LONGEST, ValueKeys

_READERS: set[Value] = {
    *(collections.get, collections.nth, collections.first, sequences.second, collections.count),
    *(collections.rest, collections.next_items, collections.as_sequence, collections.vec),
    *(collections.keyword_arguments, collections.nth_next, unlink),
}
"""These take a collection apart without looking at its items."""
_SEQUENCE_MAKERS: set[Value] = {collections.vector, collections.make_list}


class Formula(Vague):
    """A value that depends on the parameters: the variable that holds it, and an example."""

    def __init__(self, variable: Local, example: Value) -> None:
        self.variable = variable
        self.example = example


class FormulaKeys(ValueKeys):
    def __init__(self) -> None:
        super().__init__()
        self._varies: dict[Hashable, bool] = {}

    def varies(self, value: Value) -> bool:
        """Whether a value is a formula or holds one."""
        if isinstance(value, Formula):
            return True
        if (key := self.of(value)) not in self._varies:
            self._varies[key] = any(map(self.varies, _parts(value)))
        return self._varies[key]

    def hides_formulas(self, values: Sequence[Value]) -> bool:
        return any(not isinstance(each, Vague) and self.varies(each) for each in values)


class FormulaMachine(ChartMachine):
    """Adds a binding to `code` for each different pure call that has a formula in its arguments."""

    def __init__(self, model: Model, run: Run, budget: DiagramBudget) -> None:
        super().__init__(model, run, budget)
        self.code: list[Binding] = []
        self.terms: list[Formula] = []
        """The log weights on the way to the last stop that are formulas."""
        self.keys = FormulaKeys()
        self.varies = self.keys.varies
        self._formulas: dict[Hashable, Formula] = {}

    def formula(self, function: Value, *arguments: Value) -> Formula:
        key = (*map(self.keys.of, (function, *arguments)),)
        if key not in self._formulas:
            callee, *given = (self.as_formula(each) for each in (function, *arguments))
            example = _example(callee)(*map(_example, given))
            variable = self.bind(_code(callee), *map(_code, given))
            self._formulas[key] = Formula(variable, example)
        return self._formulas[key]

    def bind(self, callee: Expression, *arguments: Expression) -> Local:
        self.code.append((variable := Local("part"), Call(callee, arguments, self.position)))
        return variable

    def as_formula(self, value: Value) -> Value:
        """A collection that holds formulas as one formula. Any other value stays as it is."""
        if isinstance(value, Formula) or not self.varies(value):
            return value
        makers: Any = {Vector: collections.vector, Map: collections.make_map}
        maker = collections.make_list if isinstance(value, Seq) else makers.get(type(value))
        if not maker or (isinstance(value, Seq) and len(_parts(value)) > LONGEST):
            raise Unsupported("a function or a long sequence depends on a continuous value")
        return self.formula(maker, *_parts(value))

    def code_of(self, value: Value) -> Expression:
        return _code(self.as_formula(value))

    def execute(self, block: ir.BasicBlock, scope: Scope) -> Stop:
        self.terms = []
        return super().execute(block, scope)

    def truth_of(self, value: Value) -> bool:
        if isinstance(value, Formula):
            raise Unsupported("the course of the recursion depends on a continuous value")
        return True

    def perform(self, instruction: Any, scope: Scope) -> None:
        if type(instruction) is ir.OpenCursor:
            for each in operand_values(instruction.sources, scope):
                if isinstance(each, Formula):
                    raise Unsupported("a loop walks a collection of continuous values")
        super().perform(instruction, scope)

    def evaluate(self, node: Any, scope: Scope) -> Value:
        if type(node) is Collect:
            given = operand_values(in_order(node.free), scope)
            return self.apply(self.program.maker_of(node), given)
        return super().evaluate(node, scope)

    def apply(self, function: Value, arguments: list[Value]) -> Value:
        if not any(map(self.varies, (function, *arguments))):
            return super().apply(function, arguments)
        primitive = primitive_of(function)
        if function is predict:
            return function(*arguments)
        if primitive and primitive.effect != Effect.PURE:
            raise Unsupported(f"{primitive.name} is given a continuous value")
        if self._only_moves(function, arguments):
            return function(*arguments)
        if (closure := source_of(function)) and self._is_followed(function, closure.node):
            log_weight = self.log_weight
            _, value, _ = super().execute(*self.entry(closure, function, arguments))
            self.log_weight = log_weight
            return value
        return self.formula(function, *arguments)

    def _is_followed(self, function: Value, node: core_tree.Fn) -> bool:
        """Whether a pure call is run step by step, so that a table which it builds stays known."""
        if function in self.program.generators:
            return False
        parts = core_tree.If, core_tree.Loop, Collect
        return self.varies(function) or not any(isinstance(each, parts) for each in node.walk())

    def _only_moves(self, function: Value, arguments: list[Value]) -> bool:
        """Whether a call only puts values into a collection or takes them out."""
        if type(function) in (Map, Vector):
            return not any(map(self.varies, arguments))
        if isinstance(function, Formula) or function in _SEQUENCE_MAKERS:
            return not isinstance(function, Formula)
        if function is collections.make_map:
            return not any(map(self.varies, arguments[::2]))
        name = (primitive := primitive_of(function)) and primitive.name
        reads = type(function) is Keyword or function in _READERS or name in KIND_TESTS
        is_whole = not isinstance(arguments[0], Formula) if reads else False
        return is_whole and not any(map(self.varies, arguments[1:]))

    def weigh(self, form: core_tree.Observe | core_tree.Factor, scope: Scope) -> bool:
        if isinstance(form, core_tree.Factor):
            parts = [self.evaluate(form.log_weight, scope)]
        else:
            parts = [self.evaluate(each, scope) for each in (form.distribution, form.value)]
        if not any(map(self.varies, parts)):
            return super().weigh(form, scope)
        self.terms.append(self.formula(log_density, *parts) if len(parts) > 1 else parts[0])
        return True


def _parts(value: Value) -> Sequence[Value]:
    if type(value) is Map:
        return [*chain.from_iterable(value.items())]
    if type(value) is Vector or isinstance(value, tuple):
        return [*value]
    if isinstance(value, Seq):
        return [*islice(value, LONGEST + 1)]
    return closure.captured if (closure := source_of(value)) else ()


def _code(value: Value) -> Expression:
    return value.variable if isinstance(value, Formula) else Const(value)


def _example(value: Value) -> Value:
    return value.example if isinstance(value, Formula) else value
