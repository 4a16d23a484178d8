"""Laying out blocks as flat Python functions.

A block that follows a pause or a call becomes a function of a frame, `(function, ..., live
variables)`, and a value. Any other is copied to where it is jumped to, or if that would repeat too
much, becomes a function of its live variables. So no function nests in another, however long the
program.
"""

from __future__ import annotations

import ast
import copy
from dataclasses import dataclass
from typing import Literal

from ...runtime.functions import python_name
from ...runtime.stack_depth import bounce, recover, resumable_ticks
from ...syntax.core_tree import Site
from ..ir import DEPTH
from .ast_builder import Block, PythonModule, assign, define, load, pack, stamp
from .dead_variables import NONE, Exit, live_before, reads

COPIED_STATEMENTS = 60
LabelKind = Literal["jump", "pause", "return"]


@dataclass(eq=False)
class Label:
    """A block that is jumped to or resumed, as Python statements."""

    name: str
    kind: LabelKind
    line: int
    statements: Block
    saved: list[str]
    """The live variables. The caller's frame comes first, so that errors can list callers."""
    value: str
    """The variable that takes the value with which the block is resumed."""
    fixed: int = 0
    """How many items lie between a frame's function and its variables."""
    site: Site | None = None
    is_last: bool = False


class Transfer(Exit):
    """Goes to a label, or makes its frame of `items` and the live variables.

    A pause returns that frame. A call binds it to `frame`, and goes on with `then`.
    """

    def __init__(
        self, target: Label, items: list[ast.expr] | None = None, then: Block | None = None
    ) -> None:
        self.target = target
        self.items = items or []
        self.then = then or []
        super().__init__(
            lambda: live_before(self.then, NONE).union(target.saved, *map(reads, self.items))
        )


class BlockLayout:
    """`registers` are the attributes of the run that a pause saves and restores."""

    def __init__(self, module: PythonModule, registers: list[str]) -> None:
        self.module = module
        self.registers = registers
        self.wanted: list[Label] = []
        self._known: set[Label] = set()
        self._allowance = 0

    def emit(self, entry: Label, parameters: list[str], root: bool) -> None:
        self._function(entry, parameters, [] if root else self._tick(entry, parameters), root)
        while self.wanted:
            label = self.wanted.pop()
            if label.kind == "jump":
                self._function(label, label.saved, self._tick(label, label.saved), False)
            else:
                parameters = ["frame", label.value]
                self._function(label, parameters, self._unpack(label), label.kind == "pause")

    def _function(self, label: Label, parameters: list[str], head: Block, outermost: bool) -> None:
        self._allowance = COPIED_STATEMENTS
        body = self._expand(label.statements, (label,)) or [ast.Pass()]
        if label.kind == "jump":
            body = [ast.While(ast.Constant(True), body, [])]
        if outermost and "memory" in self.registers:
            # Everything above is a tail call, so this is where any exception arrives.
            body = self.module.quote(
                "try: body\nexcept Exception as error: return recover(run, error)",
                body=body, recover=recover,
            )  # fmt: skip
        function = define(label.name, ["run", *parameters], head + body)
        self.module.statements.append(stamp(function, label.line))

    def _tick(self, label: Label, parameters: list[str]) -> Block:
        depth = python_name(DEPTH)
        return self.module.quote(  # type: ignore[no-any-return]
            "if next(ticks): return bounce(run, depth, itself, *arguments)",
            ticks=resumable_ticks, bounce=bounce, itself=load(label.name),
            depth=load(depth) if depth in parameters else 0, arguments=[*map(load, parameters)],
        )  # fmt: skip

    def _unpack(self, label: Label) -> Block:
        if label.kind == "return":
            unpack = assign(["_", *label.saved], load("frame"))
            return [*self._tick(label, ["frame", label.value]), unpack]
        unpack = assign(["_"] * (1 + label.fixed) + label.saved, load("frame"))
        unpack.targets[0].elts += [  # type: ignore[attr-defined]
            ast.Attribute(load("run"), register, ast.Store()) for register in self.registers
        ]
        return [unpack, *self.module.quote("run.log_weight = 0.0")]

    def _expand(self, block: Block, path: tuple[Label, ...]) -> Block:
        expanded: Block = []
        for statement in block:
            if isinstance(statement, Transfer):
                expanded += self._transfer(statement, path)
            elif isinstance(statement, ast.If):
                branch = copy.copy(statement)
                branch.body = self._expand(statement.body, path) or [ast.Pass()]
                branch.orelse = self._expand(statement.orelse, path)
                if "lineno" in vars(branch):
                    # Stamping stops at a statement that has a line, and the arms are new.
                    stamp([branch.body, branch.orelse], branch.lineno)
                expanded.append(branch)
            else:
                expanded.append(statement)
        return expanded

    def _transfer(self, transfer: Transfer, path: tuple[Label, ...]) -> Block:
        target = transfer.target
        if target.kind == "jump":
            if target is path[0]:
                return [ast.Continue()]
            size = _size(target.statements)
            if target not in path and size <= self._allowance:
                self._allowance -= size
                return self._expand(target.statements, (*path, target))
        if target not in self._known:
            self._known.add(target)
            self.wanted.append(target)
        function, saved = load(target.name), [*map(load, target.saved)]
        if target.kind == "jump":
            return self.module.quote("return function(run, *saved)", function=function, saved=saved)  # type: ignore[no-any-return]
        items: list[ast.expr] = [function, *transfer.items, *saved]
        if target.kind == "return":
            return [assign("frame", pack(items)), *self._expand(transfer.then, path)]
        items += [ast.Attribute(load("run"), register, ast.Load()) for register in self.registers]
        return [ast.Return(pack(items))]


def _size(block: Block) -> int:
    return sum(
        1 + _size(getattr(statement, "body", [])) + _size(getattr(statement, "orelse", []))
        for statement in block
    )
