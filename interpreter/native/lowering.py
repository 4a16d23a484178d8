"""From a function's tree to blocks that machine code can be made of.

Machine code has no lazy sequences. One that is pure is made at once, which nobody can tell if that
ends soon and without a fault. If it does not, the speculation is abandoned, and Python makes the
lazy sequence instead.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...stdlib.core import collections, control
from ...stdlib.errors import Position
from ...stdlib.registry import Library
from ...stdlib.values import Value
from ..compiler.analysis.effects import must_call_eagerly
from ..compiler.analysis.suspension import CompleteSuspension, SuspensionAnalysis
from ..compiler.cps import convert_function
from ..compiler.ir import BlockFunction
from ..compiler.optimiser import invariant_hoisting
from ..compiler.optimiser.log_probabilities import with_precise_logs
from ..compiler.optimiser.scalar_replacement import ScalarReplacement
from ..compiler.optimiser.sequence_fusion import SequenceFusion
from ..compiler.optimiser.tree_rewriting import mapped
from ..syntax import core_tree
from ..syntax.core_tree import NIL, Call, Clause, Const, Expression, Fn, If, Let, Local
from . import words as w
from .linkage import in_python
from .primitive_table import builtin, native
from .runtime.memory import OUTER_HANDLER, SPECULATION, state_field
from .words import Word, at

define = Library("clojure.core", cheap=False)


@define("%speculate")
def speculate(is_pure: bool, slot: int) -> None:
    """Marks the nearest `try` as one whose body may be abandoned. Only machine code calls it."""


@native(speculate)
def begin_speculation(machine: int, is_pure: bool, slot: Word) -> Word:
    if is_pure:
        handler = state_field(machine, w.HANDLERS)
        at(handler)[SPECULATION], outer = slot, at(handler)[OUTER_HANDLER]
        if outer == w.NIL or at(outer)[SPECULATION] == w.NIL:
            at(machine)[w.SPECULATIONS] += 1
        if at(at(machine)[w.INVARIANTS])[slot - w.ZERO] == w.TRUE:
            in_python(machine, "abandon_speculation")
    return w.NIL


@define("%call-in-python")
def call_in_python(function: Callable[..., Value], *arguments: Value) -> Value:
    return function(*arguments)


def lower(
    node: Fn, clause: Clause, analysis: CompleteSuspension, slot_of: Callable[[object], int]
) -> BlockFunction:
    """The blocks of a clause. `slot_of` gives a place in a model's table of invariants."""
    body = analysis.body_of(node, clause)
    pauses = SuspensionAnalysis(analysis.mode, analysis.unknown).may_suspend
    body = with_precise_logs(ScalarReplacement()(SequenceFusion(pauses)(body)))

    def rewritten(part: Expression) -> Expression:
        made = mapped(rewritten, part)
        match part, made:
            case core_tree.Collect(), core_tree.Collect():
                eager, functions = replace(made, eager=True), analysis.eagerness(part)
                if functions is True:
                    return eager
                return _speculating(part, eager, functions or (), slot_of(part))
            case core_tree.Global(var), _ if var.bound and not var.dynamic:
                return Const(var.value)
            case _, Call(Const(function), (Const(key), *others)) if (
                function is invariant_hoisting.invariant
                or function is invariant_hoisting.keep_invariant
            ):
                return replace(made, arguments=(Const(slot_of(key)), *others))
        return made

    return convert_function(node, replace(clause, body=rewritten(body)), analysis)


def _call(function: Any, position: Position, *arguments: Expression) -> Call:
    return Call(Const(function), arguments, position)


def _speculating(
    lazy: core_tree.Collect, eager: Expression, functions: tuple[Local, ...], slot: int
) -> Expression:
    position, is_pure, error = lazy.position, Local("pure"), Local("error")
    test: Expression = Const(True)
    for function in functions:
        test = If(_call(must_call_eagerly, position, function), Const(False), test, position)
    thunk = Fn("lazy sequence", (Clause((), None, lazy),), None, position)
    handler: Expression = _call(call_in_python, position, thunk)
    if functions:
        handler = If(is_pure, handler, _call(control.throw, position, error), position)
    body = Let(((None, _call(speculate, position, is_pure, Const(slot))),), eager)
    return Let(((is_pure, test),), core_tree.Try(body, error, handler))


def adapter(function: Any, count: int, position: Position) -> tuple[Fn, Clause]:
    """A function and a clause of it that take exactly so many arguments, or with MANY a vector."""
    given = tuple(Local("argument") for _ in range(1 if count == w.MANY else count))
    if not isinstance(function, Fn):
        body: Expression = Call(Const(function), given, position, spread=count == w.MANY)
        return Fn("primitive", (clause := Clause(given, None, body),), None, position), clause
    position, itself = function.position, function.itself or Local("itself")
    node = replace(function, itself=itself)
    node.captures = function.captures
    body = Call(Const(call_in_python), (itself, *given), position, spread=count == w.MANY)
    if count == w.MANY:
        for each in reversed(function.clauses):
            if each.rest or len(each.parameters) > w.MOST_ARGUMENTS:
                body = _unpacking(each, given[0], body, position)
    elif chosen := function.clause_for(count):
        if chosen.rest is None:
            return function, chosen
        others = given[len(chosen.parameters) :]
        rest = _call(collections.vector, position, *others)
        rest = _call(collections.as_sequence, position, rest)
        body = Let(((chosen.rest, rest if others else NIL),), chosen.body)
        given = (*chosen.parameters, *others)
    return node, Clause(given, None, body)


def _unpacking(clause: Clause, given: Local, otherwise: Expression, position: Position) -> If:
    fixed = Const(len(clause.parameters))
    steps: list[core_tree.Binding] = [
        (local, _call(collections.nth, position, given, Const(place)))
        for place, local in enumerate(clause.parameters)
    ]
    if clause.rest:
        steps.append((clause.rest, _call(collections.nth_next, position, given, fixed)))
    count = _call(collections.count, position, given)
    fits = _call(builtin(">=" if clause.rest else "="), position, count, fixed)
    return If(fits, Let(tuple(steps), clause.body), otherwise, position)
