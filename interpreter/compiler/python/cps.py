"""The core tree in continuation-passing style, for just those parts that can pause.

A resumable function takes the run, its caller's frame and its depth, and never returns a value: it
passes it to the frame, or returns a paused run. All else in it is emitted as ordinary code.
"""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Protocol

from ....stdlib.errors import Position
from ....stdlib.registry import Effect
from ....stdlib.values import Value, realize, sequence_of
from ...runtime.functions import node_of, python_name
from ...runtime.loop_support import lockstep, unlink
from ...runtime.pauses import Mode
from ...runtime.stack_depth import enter_try, leave_try
from ...syntax import core_tree
from ...syntax.core_tree import Clause, Const, Expression, Fn, Inlined, Local, in_order
from ..analysis.effects import EAGER, Effects, EffectSummary, must_call_eagerly
from .ast_builder import Block, Shortcut, assign, call, load, pack, stamp
from .block_layout import Label, Transfer
from .closures import Closures, is_leaf
from .direct_style import Direct, listed
from .emitter import Destination

if TYPE_CHECKING:
    from collections.abc import Callable


class Linker(Protocol):
    """What one function's code needs to know of the whole program."""

    mode: Mode
    effects: Effects
    closures: Closures
    registers: list[str]

    @property
    def call(self) -> Callable[..., Value]: ...
    def resolve(self, summary: EffectSummary) -> Effect: ...
    def entry(self, node: Fn, clause: Clause) -> str: ...


class Resumable(Direct):
    resumable = True

    def __init__(self, linker: Linker, function: str) -> None:
        super().__init__(linker.closures.module, function, linker.closures)
        self.linker = linker
        self.mode = linker.mode
        self.labels: list[Label] = []
        self.shortcuts = {"current_run": Shortcut(load("run"))}
        self.is_query = False
        self._splits: dict[Expression, bool] = {}

    # What can pause

    def crosses(self, node: core_tree.Call) -> bool:
        """Whether a call may reach resumable code."""
        target = self.target(node.callee)
        if isinstance(node.callee, Const) and target is None:
            return False
        if self.mode is Mode.DEEP:
            return target is None or not all(map(is_leaf, target.children()))
        summary = self.linker.effects.of_calling(
            node.callee, None if node.spread else node.arguments
        )
        return bool(self.linker.resolve(summary) & self.mode.resumable)

    def target(self, callee: Expression) -> Fn | None:
        if isinstance(callee, Const):
            return node_of(callee.value)
        function = callee.definition if isinstance(callee, Local) else callee
        return function if isinstance(function, Fn) and not function.is_query else None

    def splits(self, node: Expression) -> bool:
        if isinstance(node, Const | Local | Fn):
            return False
        if node not in self._splits:
            match node:
                case core_tree.Sample() | core_tree.Observe() | core_tree.Factor():
                    own = self.pauses_at(node)
                case _:
                    own = isinstance(node, core_tree.Call) and self.crosses(node)
            lazy = isinstance(node, core_tree.Collect) and not self.may_be_eager(node)
            self._splits[node] = own or (not lazy and any(map(self.splits, node.children())))
        return self._splits[node]

    def pauses_at(self, node: core_tree.Sample | core_tree.Observe | core_tree.Factor) -> bool:
        raise NotImplementedError

    def may_be_eager(self, node: core_tree.Collect) -> bool:
        if node.eager or self.mode is Mode.DEEP:
            return node.eager
        return bool(self.linker.resolve(self.linker.effects.of(node.body)) & EAGER)

    # Blocks

    def label(self, kind: Value, position: Position, within: tuple[Inlined, ...] = ()) -> Label:
        label = Label(self.module.fresh(f"@{self.function}"), kind, self.line(position, within))
        if kind != "jump":
            label.value = self.module.fresh("value")
        self.labels.append(label)
        return label

    def jump(self, label: Label) -> None:
        if not self.block or not isinstance(self.block[-1], Transfer | ast.Return):
            self.block.append(Transfer(label))

    def fork(self, test: ast.expr, position: Position, *arms: Callable[[], None]) -> None:
        """An `if` whose arms may pause, or jump to the head of a loop."""
        start, blocks, ends = self.block, [], []
        for arm in arms:
            self.block = []
            blocks.append(self.block)
            arm()
            ends.append(self.block)
        start.append(ast.If(test, *blocks))
        join = self.label("jump", position)
        for block, end in zip(blocks, ends, strict=True):
            if end is not block:
                self.block = end
                self.jump(join)
            elif not block:
                block.append(ast.Pass())
        self.block = start
        if any(end is not block for block, end in zip(blocks, ends, strict=True)):
            self.jump(join)
            self.block = join.statements

    # Nodes

    def returned(self, value: ast.expr) -> None:
        if self.is_query:
            self.add(
                "result = value\n"
                "return None, result, run.memory, run.log_weight, run.history, run.log_joint",
                value=value,
            )
        else:
            self.add("return caller[0](run, caller, value)", value=value)

    def run(self) -> ast.expr:
        return load("run")

    def into(self, node: Expression, destination: Destination) -> None:
        if isinstance(node, core_tree.Call) and destination == self.returned and self.crosses(node):
            invocation = self.invocation(node, load("caller"))  # Its arguments may end the block.
            self.block += invocation
        else:
            super().into(node, destination)

    def branch(self, node: core_tree.If, destination: Destination) -> None:
        self.fork(
            self.test(node.test),
            node.position,
            lambda: self.into(node.then, destination),
            lambda: self.into(node.otherwise, destination),
        )

    def call(self, node: core_tree.Call) -> ast.expr:
        if not self.crosses(node):
            return super().call(node)
        invocation = self.invocation(node, load("frame"))
        label = self.label("return", node.position, node.within)
        self.block.append(transfer := Transfer(label))
        transfer.then = invocation
        self.block = label.statements
        return load(label.value)

    def invocation(self, node: core_tree.Call, frame: ast.expr) -> Block:
        callee, *arguments = self.operands(node.children())
        target = self.target(node.callee)
        clause = target.clause_for(len(arguments)) if target and not node.spread else None
        if target and clause:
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
            function=function, frame=frame, callee=callee, arguments=arguments,
        )  # fmt: skip
        return stamp(invocation, self.line(node.position, node.within))  # type: ignore[no-any-return]

    def loop(self, node: core_tree.Loop, destination: Destination) -> None:
        if not self.splits(node.body) and not self.splits(node.done):
            super().loop(node, destination)
            return
        sources = self.loop_entry(node)
        head, after = self.label("jump", node.position), self.label("jump", node.position)
        index = load(self.module.fresh("index"))
        length, *columns = self.indexed(node, sources)
        if sources:
            self.block.append(assign(index.id, ast.Constant(0)))

        def recur(values: list[ast.expr]) -> None:
            self.rebind(node, values)
            self.jump(head)

        def leave(value: ast.expr) -> None:
            destination(value)
            self.jump(after)

        def step() -> None:
            for (local, _), column in zip(node.sources, columns, strict=True):
                parts = {"item": load(python_name(local)), "column": column}
                self.add("item = column[index]", index=index, **parts)
            if sources:
                self.add("index = index + 1", index=index)
            with self.setting(recur=recur):
                self.into(node.body, leaving)

        leaving = destination if destination == self.returned else leave
        self.jump(head)
        self.block = head.statements
        if sources:
            more = self.module.expression("index < length", index=index, length=length)
            stamp(more, self.line(node.position, node.within))
            self.fork(more, node.position, step, lambda: self.into(node.done, leaving))
        else:
            step()
        self.block = after.statements

    def indexed(self, node: core_tree.Loop, sources: list[ast.expr]) -> list[ast.expr]:
        """How many passes a loop's sources allow, and each as something to index."""
        if all(constants := [listed(source) for source in sources]):
            return [*map(self.module.constant, (min(map(len, constants), default=0), *constants))]
        names = [self.module.fresh("source") for _ in range(1 + len(sources))]
        with self.at(node.position, node.within):
            self.block.append(assign(names, call(self.module.constant(lockstep), *sources)))
        return [*map(load, names)]

    def collect(self, node: core_tree.Collect, *, wanted: bool) -> ast.expr:
        if not self.may_be_eager(node):
            return super().collect(node, wanted=wanted)
        summary = self.linker.effects.of(node.body)
        own = self.linker.resolve(EffectSummary(summary.effect))
        if node.eager or own & EAGER or not summary.called <= node.free:
            return self.gather(node, wanted=wanted)
        # It depends on which functions this one was given.
        check, result = self.module.constant(must_call_eagerly), self.module.fresh("items")
        tests = [call(check, self.value(local)) for local in in_order(summary.called)]
        self.fork(
            ast.BoolOp(ast.Or(), [*tests, ast.Constant(False)]),
            node.position,
            lambda: self.assigned(result)(self.gather(node, wanted=wanted)),
            lambda: self.assigned(result)(Direct.collect(self, node, wanted=wanted)),
        )
        return load(result)

    def gather(self, node: core_tree.Collect, *, wanted: bool) -> ast.expr:
        if not wanted or not self.splits(node.body):
            return super().gather(node, wanted=wanted)
        # Copies of a paused run share what it has gathered, so that must not be a list.
        pairs = load(self.module.fresh("pairs"))
        self.add("pairs = None", pairs=pairs)

        def link(item: ast.expr) -> None:
            self.add("pairs = item, pairs", pairs=pairs, item=item)

        with self.setting(emit_item=link, limited=True):
            self.into(node.body, self.discarded)
        return call(self.module.constant(unlink), pairs)

    def attempt(self, node: core_tree.Try, destination: Destination) -> None:
        if not self.splits(node):
            super().attempt(node, destination)
            return
        position = self.module.unit.places[self.labels[0].line].position
        handler, after = self.label("return", position), self.label("jump", position)
        handler.value, result = python_name(node.error), self.module.fresh("value")
        body = self.label("jump", position)
        self.block.append(transfer := Transfer(handler))
        transfer.then = [*self.module.quote("enter(run, frame)", enter=enter_try), Transfer(body)]
        self.block = body.statements
        self.into(node.body, self.assigned(result))
        self.add("leave(run)", leave=leave_try)
        self.jump(after)
        self.block = handler.statements
        self.into(node.handler, self.assigned(result))
        self.jump(after)
        self.block = after.statements
        destination(load(result))
