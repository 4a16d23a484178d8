"""Functions as Python closures.

Each `Fn` becomes a top-level factory that takes the captured values, so a closure made in a loop
keeps that pass's bindings.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from ....stdlib.errors import arity_error
from ....stdlib.values import MISSING, Value, sequence_of
from ...runtime.functions import CodeOrigin, accepted_counts, python_name
from ...runtime.stack_depth import direct_ticks, is_deep
from ...syntax import core_tree
from ...syntax.core_tree import Clause, Expression, Fn
from ..analysis.suspension import is_leaf
from ..optimiser.pipeline import optimise
from ..optimiser.tree_rewriting import is_simple
from .ast_builder import Block, PythonModule, assign, call, define, load, stamp
from .direct_style import DirectEmitter


class Closures:
    """Compiles functions into a module. `descend(function, *arguments)` takes over deep calls."""

    def __init__(self, module: PythonModule, descend: Callable[..., Value]) -> None:
        self.module = module
        self.descend = descend
        self._factories: dict[Fn, str] = {}

    def __call__(self, node: Fn) -> ast.expr:
        """The expression that makes a closure of the variables in scope."""
        if node not in self._factories:
            self._factories[node] = self.module.fresh("@make")
            self._compile(node)
        return call(load(self._factories[node]), *map(load, map(python_name, node.captures)))

    def factory(self, node: Fn) -> str:
        self(node)
        return self._factories[node]

    def _compile(self, node: Fn) -> None:
        line = self.module.line(CodeOrigin(node.position, node.name))
        self.module.unit.functions[line] = node
        function = self._one(node) if len(node.clauses) == 1 else self._several(node)
        # Even a variable that folding has left unused must be in the closure, for `source_of`.
        if cells := cell_names(node):
            function.body.insert(0, ast.Nonlocal(cells))
        factory = self._factories[node]
        body: Block = [function, ast.Return(load(function.name))]
        if node.itself:
            body.insert(1, assign(python_name(node.itself), load(function.name)))
        self.module.statements.append(
            stamp(define(factory, [*map(python_name, node.captures)], body), line)
        )

    def _one(self, node: Fn) -> ast.FunctionDef:
        (clause,) = node.clauses
        parameters = [*map(python_name, clause.parameters)]
        return define(
            _label(node), parameters, self._clause(node, clause), "more" if clause.rest else None
        )

    def _several(self, node: Fn) -> ast.FunctionDef:
        """One Python function whose missing arguments tell which clause is meant."""
        slots = [f"slot{i}" for i in range(max(len(each.parameters) for each in node.clauses))]
        quote, body = self.module.quote, []
        for clause in node.clauses:
            given = len(clause.parameters)
            tests = [f"{slots[given - 1]} is not MISSING"] if given else []
            taken = [
                assign(python_name(local), load(slot))
                for local, slot in zip(clause.parameters, slots, strict=False)
            ]
            if clause.rest is None:
                tests.append(f"{slots[given]} is MISSING" if given < len(slots) else "not more")
            elif given < len(slots):
                taken += quote(f"more = given({', '.join(slots[given:])}, *more)", given=_given)
            taken += self._clause(node, clause)
            body += quote(f"if {' and '.join(tests) or True}: taken", MISSING=MISSING, taken=taken)
        refusal = quote(
            "raise arity_error(name, len(given(*slots, *more)), accepted)",
            arity_error=arity_error, name=node.name, given=_given,
            slots=[*map(load, slots)], accepted=accepted_counts(node),
        )  # fmt: skip
        body += stamp(refusal, 0)  # No place, so that the fault is the caller's.
        return define(
            _label(node), slots, body, "more", [self.module.constant(MISSING) for _ in slots]
        )

    def _clause(self, node: Fn, clause: Clause) -> Block:
        emitter = DirectEmitter(self.module, node.name, self)
        emitter.captured = frozenset(filter(None, (*node.captures, node.itself)))
        arguments: list[Any] = [load(python_name(each)) for each in clause.parameters]
        if clause.rest:
            arguments.append(ast.Starred(load("more"), ast.Load()))
            rest = load(python_name(clause.rest))
            emitter.add("rest = sequence(more) if more else None", rest=rest, sequence=sequence_of)
        block = emitter.body(body := optimise(clause.body))
        for start in _before_calls(body, block):
            start[:0] = self.module.quote(
                "if next(ticks) and is_deep(): return descend(itself, *arguments)",
                ticks=direct_ticks, is_deep=is_deep, descend=self.descend,
                itself=self(node), arguments=arguments,
            )  # fmt: skip
        return block


def _before_calls(node: Expression, block: Block) -> list[Block]:
    """The blocks that must look at the stack. A recursion's base case need not."""
    if (
        isinstance(node, core_tree.If)
        and is_simple(node.test)
        and isinstance(last := block[-1], ast.If)
    ):
        return _before_calls(node.then, last.body) + _before_calls(node.otherwise, last.orelse)
    return [] if is_leaf(node) else [block]


def _label(node: Fn) -> str:
    return f"{node.name}#"  # Never one of Python's own names, which it would hide.


def cell_names(node: Fn) -> list[str]:
    """The variables in a closure's cells, in Python's order."""
    return sorted(python_name(local) for local in (*node.captures, node.itself) if local)


def _given(*slots: Value) -> tuple[Value, ...]:
    return tuple(value for value in slots if value is not MISSING)
