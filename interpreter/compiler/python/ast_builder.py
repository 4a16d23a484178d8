"""Building Python's syntax trees from quoted code and from the source of primitives."""

from __future__ import annotations

import ast
import builtins
import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import count
from types import FunctionType
from typing import Any, cast

from ....stdlib import numeric
from ....stdlib.distributions import sampling
from ....stdlib.errors import LambethError
from ....stdlib.values import MISSING, Value
from ...runtime.functions import CodeOrigin, Unit
from ...syntax.python_source import definition_of
from .constant_folding import Holds, computed, fold, holds, is_atom, known, marked

Block = list[ast.stmt]
_LOAD, _STORE = ast.Load(), ast.Store()


def load(name: str) -> ast.Name:
    return ast.Name(name, _LOAD)


def store(names: str | Sequence[str]) -> ast.expr:
    if isinstance(names, str):
        return ast.Name(names, _STORE)
    return ast.Tuple([store(name) for name in names], _STORE)


def assign(names: str | Sequence[str], value: ast.expr) -> ast.stmt:
    return ast.Assign([store(names)], value)


def call(function: ast.expr, *arguments: ast.expr) -> ast.expr:
    return ast.Call(function, list(arguments), [])


def pack(items: Sequence[ast.expr]) -> ast.expr:
    return ast.Tuple(list(items), _LOAD)


def define(
    name: str, parameters: Sequence[str], body: Block, rest: str | None = None, defaults: Any = ()
) -> ast.FunctionDef:
    signature = ast.arguments(
        [ast.arg(each) for each in parameters], [], ast.arg(rest) if rest else None,
        [], [], None, list(defaults),
    )  # fmt: skip
    return ast.FunctionDef(name=name, args=signature, body=body, decorator_list=[])


def stamp(node: Any, line: int) -> Any:
    """Give a line to every part of a tree that has none yet."""
    pending = [node]
    while pending:
        part = pending.pop()
        if type(part) is list:
            pending += part
        elif isinstance(part, ast.AST) and "lineno" not in (fields := part.__dict__):
            pending += fields.values()
            if part._attributes:
                fields.update(lineno=line, col_offset=0)
    return node


class PythonModule:
    """Python code under construction, and the unit that it will run in."""

    def __init__(self) -> None:
        self.unit = Unit()
        self.statements: Block = []
        self.marks: dict[str, Holds] = {}
        """What each variable holds, by all that has been assigned to it."""
        self._names: dict[int, str] = {}
        self._serials = count(1)

    def fresh(self, stem: str) -> str:
        return f"{stem}${next(self._serials)}"

    def line(self, place: CodeOrigin) -> int:
        line = next(self._serials)
        self.unit.places[line] = place
        return line

    def constant(self, value: Value) -> ast.expr:
        if value is None or type(value) in (bool, int, float, str):
            return ast.Constant(value)
        return self.reference(value)

    def reference(self, value: Value) -> ast.expr:
        if id(value) not in self._names:
            name = self._names[id(value)] = self.fresh("@" + getattr(value, "__name__", "constant"))
            self.unit.scope[name] = value
        expression = load(self._names[id(value)])
        expression.known = value  # type: ignore[attr-defined]
        return expression

    def variable(self, name: str) -> ast.expr:
        return marked(load(name), self.marks.get(name, Holds.ANYTHING))

    def atom(self, value: ast.expr, block: Block) -> ast.expr:
        """An expression that can be used many times. `block` gets the statement that names it."""
        if is_atom(value):
            return value
        block.append(assign(name := self.fresh("value"), value))
        return marked(load(name), holds(value))

    def quote(self, text: str, **parts: Value) -> Any:
        """Statements in which the given names stand for trees, lists of trees, or any values."""
        return _Filler(self, parts).fill(_parsed(text))

    def expression(self, text: str, **parts: Value) -> ast.expr:
        statement: ast.Expr = self.quote(text, **parts)[0]
        return statement.value

    def inline(
        self,
        function: Callable[..., Value],
        arguments: Sequence[ast.expr],
        block: Block,
        **parts: Value,
    ) -> ast.expr:
        """A call to a Python function, as a copy of its source where that is simple enough.

        Statements that must come first go to `block`. `parts` replace the function's globals.
        """
        source = _source(function)
        if source is None:
            made = call(self.constant(function), *arguments)
            return marked(made, Holds.FLOAT) if function is numeric.power else made
        parameters, assignments, result, in_order = source
        filler = _Filler(self, parts, function.__globals__)

        def bind(name: str, value: ast.expr) -> None:
            parts[name] = value if in_order else self.atom(value, block)

        for name, argument in zip(parameters, arguments, strict=True):
            bind(name, argument)
        for assignment in assignments:
            if isinstance(target := assignment.targets[0], ast.Name):
                bind(target.id, filler.fill(assignment.value))
            else:
                block.append(filler.fill(assignment))
        copy: ast.expr = filler.fill(result)
        return marked(copy, Holds.FLOAT) if function.__module__ == numeric.__name__ else copy

    def run(self) -> None:
        """Execute the statements that have been added since the last time."""
        module, self.statements = ast.Module(self.statements, []), []
        try:
            code = compile(stamp(module, 0), "<lambeth>", "exec")
        except SyntaxError as error:
            raise LambethError(f"this is beyond Python's compiler: {error.msg}") from None
        exec(code, self.unit.scope)


@cache
def _parsed(text: str) -> Block:
    return ast.parse(textwrap.dedent(text)).body


_Source = tuple[list[str], list[ast.Assign], ast.expr, bool]


@cache
def _source(function: Callable[..., Value]) -> _Source | None:
    """Its parameters, assignments and result, and whether it just reads each parameter in turn."""
    definition: Any = definition_of(cast(FunctionType, function))
    if definition is None:
        return None
    parameters = [each.arg for each in definition.args.args]
    body = definition.body[bool(ast.get_docstring(definition)) :]
    assignments = []
    while isinstance(body[0], ast.Assign) and isinstance(body[0].targets[0], _SETTABLE):
        assignments.append(body[0])
        body = body[1:]
    result = _as_expression(body)
    if result is None or any(isinstance(each, _BINDERS) for each in ast.walk(result)):
        return None
    straight = not assignments and not any(isinstance(e, _BRANCHES) for e in ast.walk(result))
    names = sorted(
        (each for each in ast.walk(result) if isinstance(each, ast.Name) and each.id in parameters),
        key=lambda name: (name.lineno, name.col_offset),
    )
    return parameters, assignments, result, straight and [n.id for n in names] == parameters


_SETTABLE = (ast.Name, ast.Attribute)
_BINDERS = (ast.NamedExpr, ast.Lambda, ast.comprehension)
_FOLDED = frozenset({ast.UnaryOp, ast.BinOp, ast.Compare, ast.BoolOp, ast.Attribute})
_STREAMS = {"uniform": "uniforms", "normal": "normals"}
"""What a `Source`'s methods read."""
_BRANCHES = (ast.IfExp, ast.BoolOp)


def _as_expression(body: Block) -> ast.expr | None:
    match body:
        case [ast.Return(value), *_]:
            return value
        case [ast.If(test, then, otherwise), *rest]:
            arms = _as_expression(then), _as_expression(otherwise + rest)
            return ast.IfExp(test, arms[0], arms[1]) if arms[0] and arms[1] else None
    return None


class _Filler:
    """Copies a tree, replacing names and working out whatever is then constant."""

    def __init__(
        self,
        module: PythonModule,
        parts: Mapping[str, Value],
        scope: Mapping[str, Value] | None = None,
    ) -> None:
        self.module = module
        self.parts = parts
        self.scope = scope

    def fill(self, node: Any) -> Any:
        if type(node) is list:
            filled: list[Any] = []
            for item in node:
                spliced = item.value if isinstance(item, ast.Starred | ast.Expr) else None
                if isinstance(spliced, ast.Name) and type(self.parts.get(spliced.id)) is list:
                    filled += self.parts[spliced.id]
                else:
                    filled.append(self.fill(item))
            return filled
        if type(node) is ast.Name:
            return self.name(node)
        if not isinstance(node, ast.AST) or not node._fields:
            return node
        if isinstance(node, ast.IfExp):
            if known(test := self.fill(node.test)) is MISSING:
                choice = ast.IfExp(test, self.fill(node.body), self.fill(node.orelse))
                return fold(choice, self.module.constant)
            return self.fill(node.body if known(test) else node.orelse)
        copy: Any = type(node)(*[self.fill(getattr(node, field)) for field in node._fields])
        if type(copy) is ast.Call:
            return copy if copy.keywords else self.called(copy)
        return fold(copy, self.module.constant) if type(copy) in _FOLDED else copy

    def name(self, node: ast.Name) -> ast.expr:
        if node.id in self.parts:
            part = self.parts[node.id]
            if isinstance(node.ctx, ast.Store):
                return store(part.id)
            return part if isinstance(part, ast.expr) else self.module.constant(part)
        if self.scope is None:
            return ast.Name(node.id, node.ctx)
        value = self.scope[node.id] if node.id in self.scope else getattr(builtins, node.id)
        return self.module.constant(value)

    def called(self, node: ast.Call) -> ast.expr:
        function, arguments, constant = known(node.func), node.args, self.module.constant
        if function is type or function is isinstance or function is len or function is int:
            return computed(node, function, constant, *arguments)
        if isinstance(function, Shortcut):
            return function.expression
        if isinstance(node.func, ast.Attribute) and node.func.attr in _STREAMS and not arguments:
            stream = ast.Attribute(node.func.value, _STREAMS[node.func.attr], _LOAD)
            return marked(call(constant(next), stream), Holds.FLOAT)
        home = getattr(function, "__module__", None)
        if home not in (numeric.__name__, sampling.__name__):
            return fold(node, constant)
        result = computed(node, function, constant, *arguments) if arguments else node
        source = _source(function)
        if result is node and source and not source[1]:
            if source[3] or all(map(is_atom, arguments)):
                result = self.module.inline(function, arguments, [])
            elif home == numeric.__name__ and len(arguments) == 1:
                result = self.named_in_passing(function, source, arguments[0])
        return marked(result, Holds.FLOAT) if home == numeric.__name__ else result

    def named_in_passing(self, function: Value, source: _Source, argument: ast.expr) -> ast.expr:
        """A copy of `a if x > 0 else b` and the like, whose test names the argument."""
        (parameter,), _, result, _ = source
        name = self.module.fresh("x").replace("$", "")  # It never outlives the expression.
        filler = _Filler(
            self.module, {parameter: marked(load(name), holds(argument))}, function.__globals__
        )
        choice: ast.IfExp = filler.fill(result)
        first = next(each for each in ast.walk(choice.test) if isinstance(each, ast.Compare))
        naming = ast.NamedExpr(ast.Name(name, _STORE), argument)
        if isinstance(first.left, ast.Name):
            first.left = naming
        else:
            first.comparators[0] = naming
        return choice


class Shortcut:
    """Stands for a function of no arguments whose value the compiled code already has at hand."""

    def __init__(self, expression: ast.expr) -> None:
        self.expression = expression
