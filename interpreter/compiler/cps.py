"""The CPS transform: from the core tree to the block IR of `ir.py`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...stdlib.errors import Position
from ..runtime.loop_support import unlink
from ..syntax import core_tree
from ..syntax.core_tree import NIL, Call, Clause, Const, Expression, Fn, Inlined, Local, in_order
from . import ir
from .analysis.effects import known_function, must_call_eagerly
from .analysis.suspension import ProbabilisticForm, SuspensionAnalysis
from .analysis.type_inference import scalar_parts
from .ir import BasicBlock, BlockFunction
from .optimiser.tree_rewriting import with_children

Continuation = BasicBlock | None
"""Where a value goes: to a block, which drops it if it has no parameter, or to the caller."""


def convert_function(node: Fn, clause: Clause, analysis: SuspensionAnalysis) -> BlockFunction:
    """The blocks of one clause of a function or a query."""
    if node.is_query:
        analysis.find_last_observes(clause.body)
    transform = CPSTransform(analysis, node.position)
    transform.convert(clause.body, None)
    closure = (*node.captures, node.itself) if node.itself else node.captures
    return BlockFunction(node.name, clause.binds(), closure, transform.finish())


def convert_generator(node: core_tree.Collect, analysis: SuspensionAnalysis) -> BlockFunction:
    """The blocks that make the items of a lazy sequence, given the sequence's free variables."""
    transform = CPSTransform(analysis, node.position)
    transform.discard(node.body)
    transform.deliver(NIL, None)
    return BlockFunction("lazy sequence", in_order(node.free), (), transform.finish())


class CPSTransform:
    """Builds one function's blocks. Instructions go to the last block that was started."""

    def __init__(self, analysis: SuspensionAnalysis, position: Position) -> None:
        self.analysis = analysis
        self.position = position
        self.blocks = [BasicBlock(position)]
        self.recur: Callable[[tuple[Expression, ...]], None] | None = None
        self.emit_item: Callable[[Expression], None] = self.yield_item
        self._exits: dict[Expression, frozenset[type]] = {}

    def finish(self) -> list[BasicBlock]:
        """The blocks that can be reached, with their live variables."""
        reached, blocks = {self.blocks[0]}, []
        for block in self.blocks:
            if block in reached:
                blocks.append(block)
                reached.update(block.terminator.successors())
        ir.compute_liveness(blocks)
        return blocks

    # Blocks

    def add(self, instruction: ir.Instruction) -> None:
        self.blocks[-1].instructions.append(instruction)

    def end(self, terminator: ir.Terminator) -> None:
        self.blocks[-1].terminator = terminator

    def start(self, block: BasicBlock) -> None:
        self.blocks.append(block)

    def suspend(self, terminator: ir.Suspension) -> Local:
        self.end(terminator)
        self.start(terminator.resume)
        return terminator.resume.parameters[0]

    def needs_blocks(self, node: Expression) -> bool:
        """Whether a node cannot stay an expression."""
        return self.analysis.may_suspend(node) or bool(self.exits(node))

    def exits(self, node: Expression) -> frozenset[type]:
        """Which of `Recur` and `Yield` a node uses to reach a loop or a sequence around it."""
        if isinstance(node, Const | Local | Fn | core_tree.Collect):
            return frozenset()
        if node not in self._exits:
            found = {type(node)} & {core_tree.Recur, core_tree.Yield}
            for child in node.children():
                is_loop_body = isinstance(node, core_tree.Loop) and child is node.body
                found |= self.exits(child) - ({core_tree.Recur} if is_loop_body else set())
            self._exits[node] = frozenset(found)
        return self._exits[node]

    def is_control_flow(self, node: Expression) -> bool:
        """Whether a node's own branches become blocks, and not only its operands."""
        match node:
            case core_tree.If() | core_tree.Loop() if not self.analysis.atomic_operands:
                arms = node.children()[-2:]
                return bool(self.exits(node)) or any(map(self.analysis.may_suspend, arms))
            case core_tree.If() | core_tree.Loop() | core_tree.Try() | core_tree.Recur():
                return self.needs_blocks(node)
        return isinstance(node, core_tree.Collect) and self.needs_blocks(node)

    # Expressions

    def expression(self, node: Expression, name: Local | None = None) -> Expression:
        """Convert what needs blocks, and give the rest, which must be evaluated next.

        A block that receives the node's value takes `name` as its parameter.
        """
        if not self.needs_blocks(node):
            return node
        name = name or Local("value", node)
        if self.is_control_flow(node):
            self.convert(node, join := BasicBlock(self.position, parameters=(name,)))
            self.start(join)
            return name
        match node:
            case core_tree.Let(bindings, body):
                self.bind(bindings)
                return self.expression(body, name)
            case core_tree.Yield(item):
                self.emit_item(item)
                return NIL
            case core_tree.Sample() | core_tree.Observe() | core_tree.Factor():
                return self.probabilistic_form(node, name)
            case Call() if self.analysis.is_terminator(node):
                resume = BasicBlock(node.position, node.within, (name,))
                return self.suspend(ir.NonTailCall(resume, *self.call_parts(node)))
        parts = node.children()
        count = len(parts) if isinstance(node, Call) else len(parts) - 2
        return with_children(node, (*self.operands(parts[:count]), *parts[count:]))

    def operands(self, nodes: Sequence[Expression]) -> tuple[Expression, ...]:
        """Expressions for some nodes. Those before a block's end are named, to keep their order."""
        last = max((at for at, node in enumerate(nodes) if self.needs_blocks(node)), default=0)
        return tuple(
            self.atom(self.expression(node)) if at < last else self.operand(self.expression(node))
            for at, node in enumerate(nodes)
        )

    def operand(self, value: Expression) -> Expression:
        return self.atom(value) if self.analysis.atomic_operands else value

    def atom(self, value: Expression) -> Expression:
        if isinstance(value, Const | Local):
            return value
        self.add(ir.Assign(name := Local("value", value), value))
        return name

    def bind(self, bindings: Sequence[core_tree.Binding]) -> None:
        for local, node in bindings:
            if local is None:
                self.discard(node)
            elif (value := self.expression(node, local)) is not local:
                self.add(ir.Assign(local, value))

    def discard(self, node: Expression) -> None:
        """Convert a node whose value is not wanted."""
        if isinstance(node, core_tree.Let) and self.needs_blocks(node):
            self.bind((*node.bindings, (None, node.body)))
        elif self.is_control_flow(node):
            self.convert(node, join := BasicBlock(self.position))
            self.start(join)
        else:
            self.drop(self.expression(node))

    def drop(self, value: Expression) -> None:
        if not isinstance(value, Const | Local):
            self.add(ir.Assign(None, value))

    def call_parts(self, node: Call) -> tuple[Call, tuple[Fn, Clause] | None]:
        callee, *arguments = self.operands(node.children())
        target = known_function(node.callee)
        clause = target.clause_for(len(arguments)) if target and not node.spread else None
        known = (target, clause) if target and clause else None
        return replace(node, callee=callee, arguments=tuple(arguments)), known

    def probabilistic_form(self, node: ProbabilisticForm, name: Local) -> Expression:
        parts = node.children()
        # A bad parameter is an error before the observed value makes any choice of its own.
        in_place = parts[1:] and not any(map(self.needs_blocks, parts[2:]))
        if in_place and isinstance(family := parts[1], Call) and scalar_parts(family):
            # The constructor stays in place, so that a back end need not make the object.
            identifier, *rest = self.operands((parts[0], *family.arguments, *parts[2:]))
            count = len(family.arguments)
            parts = identifier, replace(family, arguments=tuple(rest[:count])), *rest[count:]
        else:
            parts = self.operands(parts)
        form = with_children(node, parts)
        if not self.analysis.is_terminator(node):
            return form
        resume = BasicBlock(node.site.position, node.within, (name,))
        if isinstance(form, core_tree.Sample):
            return self.suspend(ir.SamplePoint(resume, form))
        assert not isinstance(node, core_tree.Sample)
        if isinstance(form, core_tree.Observe):
            self.suspend(ir.ObservePoint(resume, form, self.analysis.is_passed(node)))
        elif isinstance(form, core_tree.Factor):
            self.suspend(ir.FactorPoint(resume, form, self.analysis.is_passed(node)))
        return NIL

    def yield_item(self, item: Expression) -> None:
        resume = BasicBlock(self.position, parameters=(Local("value"),))
        self.suspend(ir.YieldPoint(resume, *self.operands([item])))

    # Control flow. Each of these methods ends the current block.

    def deliver(self, value: Expression, continuation: Continuation) -> None:
        if continuation is None:
            self.end(ir.Return(self.operand(value)))
        elif continuation.parameters:
            self.end(ir.Jump(continuation, (self.operand(value),)))
        else:
            self.drop(value)
            self.end(ir.Jump(continuation))

    def convert(self, node: Expression, continuation: Continuation) -> None:
        """Convert a node and send its value to a continuation."""
        match node:
            case core_tree.Let(bindings, body) if self.needs_blocks(node):
                self.bind(bindings)
                self.convert(body, continuation)
            case Call() if continuation is None and self.analysis.is_terminator(node):
                self.end(ir.TailCall(*self.call_parts(node)))
            case _ if not self.is_control_flow(node):
                self.deliver(self.expression(node), continuation)
            case core_tree.If(test, then, otherwise, position):
                arms = self.branch(self.expression(test), position)
                for block, arm in zip(arms, (then, otherwise), strict=True):
                    self.start(block)
                    self.convert(arm, continuation)
            case core_tree.Loop():
                self.loop(node, continuation)
            case core_tree.Recur(arguments):
                assert self.recur
                self.recur(self.operands(arguments))
            case core_tree.Collect():
                self.collect(node, continuation)
            case core_tree.Try():
                self.try_form(node, continuation)

    def branch(self, test: Expression, position: Position) -> tuple[BasicBlock, BasicBlock]:
        arms = BasicBlock(position), BasicBlock(position)
        self.end(ir.Branch(self.operand(test), *arms))
        return arms

    def loop(self, node: core_tree.Loop, continuation: Continuation) -> None:
        place: tuple[Position, tuple[Inlined, ...]] = node.position, node.within
        starts, count = self.operands(node.children()[:-2]), len(node.state)
        state, cursor = starts[:count], Local("cursor")
        if node.sources:
            state = tuple(map(self.atom, state))
            self.add(ir.OpenCursor(cursor, starts[count:], *place))
        header = BasicBlock(*place, node.binds()[:count], is_loop_header=True)
        self.end(ir.Jump(header, state))
        self.start(header)
        done = BasicBlock(*place)
        if node.sources:
            self.end(ir.NextRow(cursor, body := BasicBlock(*place, node.binds()[count:]), done))
            self.start(body)
        outer, self.recur = self.recur, lambda values: self.end(ir.Jump(header, values))
        self.convert(node.body, continuation)
        self.recur = outer
        if node.sources:
            self.start(done)
            self.convert(node.done, continuation)

    def collect(self, node: core_tree.Collect, continuation: Continuation) -> None:
        functions = self.analysis.eagerness(node)
        if isinstance(functions, tuple):
            eager = BasicBlock(node.position)
            for function in functions:
                test = Call(Const(must_call_eagerly), (function,), node.position)
                then, otherwise = self.branch(test, node.position)
                self.start(then)
                self.end(ir.Jump(eager))
                self.start(otherwise)
            self.deliver(node, continuation)
            self.start(eager)
        # Copies of a paused run share what has been gathered, so the items are linked pairs.
        items, outer = Local("items"), self.emit_item
        wanted = continuation is None or bool(continuation.parameters)

        def append(item: Expression) -> None:
            self.add(ir.Append(items, *self.operands([item])))

        if wanted:
            self.add(ir.Assign(items, NIL))
        self.emit_item = append if wanted else self.discard
        self.discard(node.body)
        self.emit_item = outer
        self.deliver(Call(Const(unlink), (items,), node.position) if wanted else NIL, continuation)

    def try_form(self, node: core_tree.Try, continuation: Continuation) -> None:
        body = BasicBlock(self.position)
        handler = BasicBlock(self.position, parameters=(node.error,))
        self.end(ir.EnterTry(body, handler))
        self.start(body)
        value = self.atom(self.expression(node.body))
        self.add(ir.LeaveTry())
        self.deliver(value, continuation)
        self.start(handler)
        self.convert(node.handler, continuation)
