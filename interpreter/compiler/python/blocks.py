"""The block IR as Python statements.

A function in block form takes the run, its caller's frame and its depth. It never returns a
value: it passes the value to the frame, or returns a paused run.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Protocol

from ....stdlib.values import MISSING, Value, realize, sequence_of
from ...runtime.functions import python_name
from ...runtime.loop_support import lockstep
from ...runtime.stack_depth import enter_try, leave_try
from ...syntax.core_tree import Clause, Expression, Fn, Local
from .. import ir
from ..analysis.suspension import SuspensionAnalysis
from ..ir import BasicBlock, BlockFunction
from .ast_builder import Block, assign, call, load, pack, stamp
from .block_layout import BlockLayout, Label, LabelKind, Transfer
from .closures import Closures
from .constant_folding import known
from .dead_variables import NONE, live_before
from .direct_style import constant_items
from .suspension_points import RunEmitter

DEPTH = python_name(ir.DEPTH)


class Linker(Protocol):
    """What one function's code needs to know of the whole program."""

    analysis: SuspensionAnalysis
    closures: Closures
    registers: list[str]

    @property
    def call(self) -> Callable[..., Value]: ...
    def entry(self, node: Fn, clause: Clause) -> str: ...


class BlockEmitter(RunEmitter):
    """Adds the Python functions for one `BlockFunction` to the linker's module."""

    def __init__(self, linker: Linker, function: BlockFunction, is_query: bool) -> None:
        super().__init__(linker.closures, function.name, linker.analysis, linker.registers)
        self.linker = linker
        self.source = function
        self.is_query = is_query
        self.labels: dict[BasicBlock, Label] = {}
        self.statements: dict[BasicBlock, Block] = {block: [] for block in function.blocks}
        self.cursors: dict[Local, list[ast.expr]] = {}
        """Each cursor's index, its length, and its sources as things to index."""

    def emit(self, name: str) -> list[Label]:
        """Define the function under a name, and give the labels of its blocks."""
        source, first = self.source, self.source.blocks[0]
        entry = self.label(first, "jump")
        entry.name, self.block = name, entry.statements
        closure = [*map(python_name, source.closure)]
        if not self.is_query:
            live = self.variables(first.live)
            for index, cell in enumerate(sorted(closure)):  # Python sorts a closure's cells.
                if cell in live:
                    self.add(f"cell = function.__closure__[{index}].cell_contents", cell=load(cell))
        for block in source.blocks:
            self.block = self.statements[block]
            for instruction in block.instructions:
                self.instruction(instruction)
            self.terminator(block.terminator)
        if self.releases:
            for label in self.labels.values():
                live_before(label.statements, NONE)
        given = closure if self.is_query else ["function"]
        parameters = ["caller", DEPTH, *given, *map(python_name, source.parameters)]
        BlockLayout(self.module, self.registers).emit(entry, parameters, self.is_query)
        return [*self.labels.values()]

    def variables(self, locals_: tuple[Local, ...]) -> list[str]:
        """The Python variables that hold some of the IR's."""
        names = []
        for local in locals_:
            if parts := self.cursors.get(local):
                names += [p.id for p in parts if isinstance(p, ast.Name) and p.id[0] != "@"]
            else:
                names.append(python_name(local))
        return names

    def label(self, block: BasicBlock, kind: LabelKind) -> Label:
        if block not in self.labels:
            live = block.live + block.parameters if kind == "jump" else block.live
            self.labels[block] = Label(
                self.module.fresh(f"@{self.function}"),
                kind,
                self.line(block.position, block.within),
                self.statements[block],
                ["caller", *self.variables(live)],
                "_" if kind == "jump" else python_name(block.parameters[0]),
            )
        return self.labels[block]

    def instruction(self, instruction: ir.Instruction) -> None:
        match instruction:
            case ir.Assign(target, value):
                self.bind(((target, value),))
            case ir.OpenCursor():
                self.open_cursor(instruction)
            case ir.Append(items, value):
                self.add("items = item, items", items=self.value(items), item=self.value(value))
            case ir.LeaveTry():
                self.add("leave(run)", leave=leave_try)

    def terminator(self, terminator: ir.Terminator) -> None:
        match terminator:
            case ir.Jump(target, arguments):
                self.jump(target, arguments)
            case ir.Branch(test, then, otherwise):
                arms = self.statements[then], self.statements[otherwise]
                self.block.append(ast.If(self.test(test), *arms))
            case ir.NextRow():
                self.next_row(terminator)
            case ir.EnterTry(body, handler):
                push = self.module.quote("enter(run, frame)", enter=enter_try)
                entering = [*push, Transfer(self.label(body, "jump"))]
                self.block.append(Transfer(self.label(handler, "return"), then=entering))
            case ir.Return(value):
                self.into(value, self.returned)
            case ir.TailCall():
                self.block.extend(self.invocation(terminator, "caller"))
            case ir.NonTailCall(resume):
                calling = self.invocation(terminator, "frame")
                self.block.append(Transfer(self.label(resume, "return"), then=calling))
            case ir.SamplePoint(resume, form):
                self.pause_to_sample(form, self.label(resume, "pause"))
            case ir.ObservePoint() | ir.FactorPoint():
                label = self.label(terminator.resume, "pause")
                label.is_last = terminator.is_last
                self.pause_to_weigh(terminator.form, label)
            case _:
                raise TypeError(terminator)  # Lazy sequences are Python's own generators.

    def returned(self, value: ast.expr) -> None:
        if self.is_query:
            self.add(
                "result = value\n"
                "return None, result, run.memory, run.log_weight, run.history, run.log_joint",
                value=value,
            )
        else:
            self.add("return caller[0](run, caller, value)", value=value)

    def jump(self, target: BasicBlock, arguments: tuple[Expression, ...]) -> None:
        if not target.is_loop_header:
            self.bind(tuple(zip(target.parameters, arguments, strict=True)))
        elif target in self.labels:
            self.rebind(target.parameters, self.operands(arguments))
        else:
            self.bind_loop_state(target.parameters, self.operands(arguments))
        self.block.append(Transfer(self.label(target, "jump")))

    def invocation(self, terminator: ir.TailCall | ir.NonTailCall, frame: str) -> Block:
        node = terminator.call
        callee, *arguments = self.operands(node.children())
        if terminator.known:
            target, clause = terminator.known
            function: Value = load(self.linker.entry(target, clause))
            if clause.rest:
                fixed = len(clause.parameters)
                rest = call(self.module.constant(sequence_of), pack(arguments[fixed:]))
                arguments[fixed:] = [rest if arguments[fixed:] else ast.Constant(None)]
        else:
            function = self.linker.call
            if node.spread:
                last = call(self.module.constant(realize), arguments[-1])
                arguments[-1] = ast.Starred(last, ast.Load())
            arguments = [pack(arguments)]
        invocation = self.module.quote(
            "return function(run, frame, depth + 1, callee, *arguments)",
            function=function, frame=load(frame), depth=load(DEPTH),
            callee=callee, arguments=arguments,
        )  # fmt: skip
        return stamp(invocation, self.line(node.position, node.within))  # type: ignore[no-any-return]

    def open_cursor(self, instruction: ir.OpenCursor) -> None:
        sources, index = self.operands(instruction.sources), self.module.fresh("index")
        if all(constants := [constant_items(source) for source in sources]):
            parts = [*map(self.module.constant, (min(map(len, constants)), *constants))]
        else:
            names = [self.module.fresh("source") for _ in range(1 + len(sources))]
            with self.at(instruction.position, instruction.within):
                self.block.append(assign(names, call(self.module.constant(lockstep), *sources)))
            parts = [*map(load, names)]
        self.block.append(assign(index, ast.Constant(0)))
        self.cursors[instruction.cursor] = [load(index), *parts]

    def next_row(self, terminator: ir.NextRow) -> None:
        index, length, *columns = self.cursors[terminator.cursor]
        body = terminator.body
        more = self.module.expression("index < length", index=index, length=length)
        stamp(more, self.line(body.position, body.within))
        self.block.append(ast.If(more, self.statements[body], self.statements[terminator.done]))
        self.block = self.statements[body]
        for local, column in zip(body.parameters, columns, strict=True):
            self.mark_items(local, () if known(column) is MISSING else known(column))
            item = load(python_name(local))
            self.add("item = column[index]", item=item, column=column, index=index)
        self.add("index = index + 1", index=index)
