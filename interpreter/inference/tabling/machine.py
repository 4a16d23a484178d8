"""An interpreter of the block IR, which runs from a frame to the next choice, call or return."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum, auto
from itertools import islice
from types import FunctionType
from typing import Any, NamedTuple

from ....stdlib import mem_and_store, tabled_goals
from ....stdlib.errors import Position, Unsupported
from ....stdlib.numeric import INF
from ....stdlib.registry import Effect, primitive_of
from ....stdlib.run_state import Run
from ....stdlib.values import Collection, Keyword, Marker, Table, Value, realize, sequence_of
from ....stdlib.values.interfaces import Stateful
from ...compiler import ir
from ...compiler.analysis.suspension import CompleteSuspension
from ...compiler.cps import convert_function
from ...compiler.optimiser.inlining import Simplifier
from ...compiler.optimiser.log_probabilities import with_precise_logs
from ...compiler.query_compiler import Model, factory_of
from ...runtime.error_positions import locate
from ...runtime.functions import Closure, node_of, source_of
from ...runtime.loop_support import lockstep
from ...runtime.pauses import Mode, as_log_weight, dead, refuse_nil
from ...syntax import core_tree
from ...syntax.core_tree import Call, Clause, Collect, Const, Expression, Fn, Local, Site, in_order
from ...syntax.vars import Var, code_cache
from ..exact.budget import DiagramBudget
from .running_totals import RunningTotals

Scope = dict[Local, Value]
LOOKUPS = mem_and_store.recall, tabled_goals.open_goal
ENTRIES = mem_and_store.remember, tabled_goals.close_goal
_PURE_CALLABLES: Any = Keyword, Collection, FunctionType
_NO_COLUMNS = (0,)
_MADE = Marker("made")
EDGE_COST = 16
"""An edge of a chart takes the memory of so many edges of a decision diagram."""
BLOCKS_PER_EDGE = 20
"""Running so many blocks costs as much of the budget as an edge of the chart does."""


class Cursor(NamedTuple):
    """A walk over some collections. `columns` has their length, then each as something to index."""

    columns: tuple[Any, ...]
    place: int


class Frame(NamedTuple):
    """Where a function goes on when it is given a value."""

    block: ir.BasicBlock
    variables: tuple[Local, ...]
    values: tuple[Value, ...]
    memory: Table


class Reason(Enum):
    """Why the machine stopped."""

    RETURN = auto()
    CHOICE = auto()
    CALL = auto()
    REJECTION = auto()


Stop = tuple[Reason, Any, Frame | None]
"""The reason, with the result, distribution, function and arguments, or site, and the frame."""


class LibraryInliner(Simplifier):
    """Leaves calls of the user's definitions as calls, so that they can be tabled."""

    def is_worth_it(self, call: Call, function: Fn, clause: Clause) -> bool:
        own = isinstance(call.callee, Const) and not function.position.document.library
        return not own and super().is_worth_it(call, function, clause)


class TablingSuspension(CompleteSuspension):
    """Also ends a block where `mem` and `tabled` look a call up, and where they enter its value."""

    def is_terminator(self, node: Expression) -> bool:
        callee = node.callee if isinstance(node, Call) else None
        named = callee.value if isinstance(callee, Const) else None
        return any(named is each for each in (*LOOKUPS, *ENTRIES)) or super().is_terminator(node)


class BlockProgram:
    """The blocks and the effects of each clause, made when first needed."""

    def __init__(self, escaping: Effect) -> None:
        self.analysis = TablingSuspension(Mode.BOTH, escaping)
        self.generators: dict[Value, Collect] = {}
        """The lazy sequence that each function from `maker_of` makes."""
        self._functions: dict[Clause, ir.BlockFunction] = {}
        self._effects: dict[Clause, Effect] = {}
        self._makers: dict[Collect, Value] = {}

    def blocks_of(self, node: Fn, clause: Clause) -> ir.BlockFunction:
        if clause not in self._functions:
            body = with_precise_logs(LibraryInliner(snapshot=True).node(clause.body, {}))
            body = RunningTotals()(body)
            function = convert_function(node, replace(clause, body=body), self.analysis)
            for block in function.blocks:
                block.live = tuple(each for each in block.live if each is not ir.DEPTH)
            self._functions[clause] = function
        return self._functions[clause]

    def effect_of(self, function: Value, count: int) -> Effect:
        """What a call of a function of the language may do. It is pure for any other value."""
        clause = (node := node_of(function)) and node.clause_for(count)
        if not clause:
            return Effect.PURE
        if clause not in self._effects:
            self._effects[clause] = self.analysis.resolve(self.analysis.effects.of(clause.body))
        return self._effects[clause]

    def maker_of(self, node: Collect) -> Value:
        """The function from a lazy sequence's free variables to the sequence."""
        if node not in self._makers:
            clause = Clause(in_order(node.free), None, node)
            self._makers[node] = factory_of(Fn("lazy sequence", (clause,), None, node.position))()
            self.generators[self._makers[node]] = node
        return self._makers[node]

    def entry(
        self, closure: Closure, itself: Value, arguments: Sequence[Value]
    ) -> tuple[ir.BlockFunction, Scope]:
        """The blocks that a call runs, and its variables at the start."""
        clause = closure.node.clause_for(len(arguments))
        assert clause
        function, fixed = self.blocks_of(closure.node, clause), len(clause.parameters)
        if clause.rest:
            arguments = [*arguments[:fixed], sequence_of(tuple(arguments[fixed:])).cell()]
        scope = dict(zip(function.parameters, arguments, strict=True))
        scope.update(zip(function.closure, (*closure.captured, itself), strict=False))
        return function, scope


@code_cache
def block_program(escaping: Effect) -> BlockProgram:
    return BlockProgram(escaping)


def operand_values(nodes: Sequence[Any], scope: Scope) -> list[Value]:
    return [scope[each] if type(each) is Local else each.value for each in nodes]


@code_cache
def only_copies(end: ir.NextRow) -> bool:
    """Whether a walk does nothing but gather or yield each item, as the end of `mapcat` does."""
    body = end.body
    match body.parameters, body.instructions, body.terminator:
        case (item,), [ir.Append(_, value)], ir.Jump(header, ()):
            return value is item and header.terminator is end and not header.instructions
        case (item,), [], ir.YieldPoint(
            ir.BasicBlock(instructions=[], terminator=ir.Jump(header, ())), value
        ):
            return value is item and header.terminator is end and not header.instructions
    return False


@code_cache
def ignores_items(end: ir.NextRow) -> bool:
    """Whether a walk only counts its passes, as `repeatedly` does."""
    body = end.body
    read = {
        x for each in (*body.instructions, body.terminator) for y in each.operands() for x in y.free
    }
    read.update(*(each.live for each in body.terminator.successors()))
    return read.isdisjoint(body.parameters)


class ChartMachine:
    """Runs impure code, and calls what is pure as compiled. The run's memory is in each frame."""

    def __init__(self, model: Model, run: Run, budget: DiagramBudget) -> None:
        self.program = block_program(model.escaping)
        self.run = run
        self.budget = budget
        self.position: Position = model.query.position
        """That of the last call or choice, for errors."""
        self.log_weight = 0.0
        """What was observed on the way to the last stop."""
        self.weighed: set[Site] = set()
        self.is_unbounded = False
        """Whether it has met a factor or a density, which unlike a probability may exceed 1."""
        self.blocks_run = 0

    @property
    def work(self) -> int:
        """The blocks that it has run, counted in edges of a chart."""
        return self.blocks_run // BLOCKS_PER_EDGE

    @contextmanager
    def locating_faults(self) -> Iterator[None]:
        """Make any fault a refusal, with its position. An algorithm that follows whole runs can
        tell whether one of them meets the fault, and has the call stack."""
        try:
            yield
        except Unsupported as error:
            error.position = error.position or self.position
            raise
        except Exception as error:
            fault = locate(error, self.position)
            raise Unsupported(fault.message, fault.position) from error

    def enter(
        self, closure: Closure, itself: Value, arguments: Sequence[Value], memory: Table
    ) -> Stop:
        self.run.memory = memory
        return self.execute(*self.entry(closure, itself, arguments))

    def entry(
        self, closure: Closure, itself: Value, arguments: Sequence[Value]
    ) -> tuple[ir.BasicBlock, Scope]:
        function, scope = self.program.entry(closure, itself, arguments)
        return function.blocks[0], scope

    def resume(self, frame: Frame, value: Value, memory: Table | None = None) -> Stop:
        block, variables, values, own = frame
        self.run.memory = own if memory is None else memory
        scope = dict(zip(variables, values, strict=True))
        self.receive(block, (value,), scope)
        return self.execute(block, scope)

    def receive(self, block: ir.BasicBlock, values: Sequence[Value], scope: Scope) -> None:
        scope.update(zip(block.parameters, values, strict=True))

    def frame(self, block: ir.BasicBlock, scope: Scope) -> Frame:
        return Frame(block, block.live, tuple([scope[x] for x in block.live]), self.run.memory)

    def execute(self, block: ir.BasicBlock, scope: Scope) -> Stop:
        self.log_weight = 0.0
        while True:
            self.blocks_run += 1
            if not self.blocks_run & 4095:
                self.budget.check_time()
                self.budget.check_edges(EDGE_COST * self.work, self.position)
            for instruction in block.instructions:
                self.perform(instruction, scope)
            end: Any = block.terminator
            kind = type(end)
            if kind is ir.Branch:
                test = scope[end.test] if type(end.test) is Local else end.test.value
                if type(test) is not bool and test is not None:
                    test = self.truth_of(test)
                block = end.then if test else end.otherwise
            elif kind is ir.Jump:
                block = end.target
                self.receive(block, operand_values(end.arguments, scope), scope)
            elif kind is ir.NextRow:
                columns, place = scope[end.cursor]
                if type(columns[0]) is int and end.body.instructions and only_copies(end):
                    block, gathered = end.done, end.body.instructions[0].items
                    for item in islice(columns[1], place, None):
                        scope[gathered] = item, scope[gathered]
                elif type(columns[0]) is int and place < columns[0] and ignores_items(end):
                    # Walks with equally many passes left are then in the same state.
                    block, scope[end.cursor] = end.body, Cursor(_NO_COLUMNS, place + 1 - columns[0])
                elif place < columns[0]:
                    block, scope[end.cursor] = end.body, Cursor(columns, place + 1)
                    row = [column[place] for column in columns[1:]]
                    scope.update(zip(block.parameters, row, strict=True))
                else:
                    block = end.done
            elif kind is ir.Return:
                return Reason.RETURN, self.evaluate(end.value, scope), None
            elif kind is ir.NonTailCall or kind is ir.TailCall:
                callee, arguments = self.call_parts(end.call, scope)
                if not self.stops_at(callee, len(arguments)):
                    value = self.apply(callee, arguments)
                    if kind is ir.TailCall:
                        return Reason.RETURN, value, None
                    self.receive(block := end.resume, (value,), scope)
                elif kind is ir.TailCall and (closure := source_of(callee)):
                    block, scope = self.entry(closure, callee, arguments)
                else:
                    frame = self.frame(end.resume, scope) if kind is ir.NonTailCall else None
                    return Reason.CALL, (callee, arguments), frame
            elif kind is ir.SamplePoint:
                distribution = self.evaluate(end.form.distribution, scope)
                return Reason.CHOICE, distribution, self.frame(end.resume, scope)
            elif kind is ir.ObservePoint or kind is ir.FactorPoint:
                if not self.weigh(end.form, scope):
                    return Reason.REJECTION, end.form.site, None
                self.receive(block := end.resume, (None,), scope)
            else:
                raise Unsupported("exact cannot follow a try or a catch; use enumerate or smc")

    def truth_of(self, value: Value) -> bool:
        """Which way a branch goes on a value that is neither nil nor a boolean."""
        return True

    def stops_at(self, callee: Value, count: int) -> bool:
        return bool(self.program.effect_of(callee, count))

    def call_parts(self, call: Call, scope: Scope) -> tuple[Value, list[Value]]:
        self.position = call.position
        callee = scope[call.callee] if type(call.callee) is Local else call.callee.value  # type: ignore[attr-defined]
        arguments = operand_values(call.arguments, scope)
        if call.spread:
            arguments[-1:] = realize(arguments[-1])
        return callee.value if isinstance(callee, Var) else callee, arguments

    def perform(self, instruction: Any, scope: Scope) -> None:
        kind = type(instruction)
        if kind is ir.Assign:
            scope[instruction.target] = self.evaluate(instruction.value, scope)
        elif kind is ir.Append:
            item = self.evaluate(instruction.value, scope)
            scope[instruction.items] = item, scope[instruction.items]
        elif kind is ir.OpenCursor:
            self.position = instruction.position
            columns = lockstep(*operand_values(instruction.sources, scope))
            scope[instruction.cursor] = Cursor(columns, 0)

    def evaluate(self, node: Any, scope: Scope) -> Value:
        kind = type(node)
        if kind is Call:
            return self.apply(*self.call_parts(node, scope))
        if kind is Local:
            return scope[node]
        if kind is Const:
            return node.value
        if kind is Fn:
            return factory_of(node)(*operand_values(node.captures, scope))
        if kind is Collect:
            return self.program.maker_of(node)(*operand_values(in_order(node.free), scope))
        self.position = node.position
        return node.var.value

    def apply(self, function: Value, arguments: list[Value]) -> Value:
        """Call a pure function, or anything that is not written in the language."""
        if primitive := primitive_of(function):
            if not primitive.effect:
                return function(*arguments)
            if primitive.effect & Effect.EFFECTFUL and not primitive.effect & Effect.MEMORY:
                raise Unsupported(f"exact cannot repeat {primitive.name}; use enumerate or smc")
        elif isinstance(function, _PURE_CALLABLES):
            return function(*arguments)
        return self.apply_impure(function, arguments)

    def apply_impure(self, function: Callable[..., Value], arguments: list[Value]) -> Value:
        value, run = function(*arguments), self.run
        run.scope = None
        if isinstance(value, Stateful | mem_and_store.MemoTable):
            # The next such call then has another memory, and so makes another object.
            run.memory = run.memory.put((_MADE, value), True)
        return value

    def weigh(self, form: core_tree.Observe | core_tree.Factor, scope: Scope) -> bool:
        """Add an observation to the weight, and say whether the run is still possible."""
        if isinstance(form, core_tree.Factor):
            log: Any = as_log_weight(self.evaluate(form.log_weight, scope))
            self.is_unbounded |= form.site.kind == "factor"
        else:
            distribution = self.evaluate(form.distribution, scope)
            self.position = form.site.position
            if (value := self.evaluate(form.value, scope)) is None:
                refuse_nil()
            log = distribution.log_density(value)
            self.is_unbounded |= not distribution.discrete
        self.weighed.add(form.site)
        if not isinstance(log, float | int):
            raise Unsupported("exact cannot table a point mass on the reals; use enumerate")
        if not -INF < log < INF:
            dead(form.site, log)
            return False
        self.log_weight += log
        return True

    def memory_for(self, function: Value, count: int, memory: Table) -> Table | None:
        """The memory that a call may read or change, or None if it leaves memory alone."""
        used = self.program.effect_of(function, count) & (Effect.MEMORY | Effect.RANDOM)
        return memory if used else None
