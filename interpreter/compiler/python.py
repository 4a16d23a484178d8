"""Building Python's syntax trees from quoted code and from the source of primitives."""

from __future__ import annotations

import ast
import builtins
import operator
import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import count
from types import FunctionType, ModuleType
from typing import Any, cast

from ...stdlib import numeric
from ...stdlib.errors import LambethError
from ...stdlib.values import MISSING, Value, Vector
from ..runtime.functions import Place, Unit
from ..syntax.definitions import definition_of

Block = list[ast.stmt]
_LOAD, _STORE = ast.Load(), ast.Store()
_FROZEN = (ModuleType, Vector)
"""Constants whose attributes are constants too."""
_OPERATORS: dict[type, Callable[..., Value]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Not: operator.not_,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Is: operator.is_, ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items, ast.NotIn: lambda item, items: item not in items,
}  # fmt: skip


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


def known(expression: ast.expr) -> Value:
    """An expression's value, if it is a constant, else MISSING."""
    if type(expression) is ast.Constant:
        return expression.value
    return getattr(expression, "known", MISSING)


def is_atom(expression: ast.expr) -> bool:
    return type(expression) is ast.Name or type(expression) is ast.Constant


def numeric_mark(expression: ast.expr) -> ast.expr:
    """Note that an expression is a number, so that `+x`, which rejects a string, is dropped."""
    expression.is_number = True  # type: ignore[attr-defined]
    return expression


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


class Module:
    """Python code under construction, and the unit that it will run in."""

    def __init__(self) -> None:
        self.unit = Unit()
        self.statements: Block = []
        self._names: dict[int, str] = {}
        self._serials = count(1)

    def fresh(self, stem: str) -> str:
        return f"{stem}${next(self._serials)}"

    def line(self, place: Place) -> int:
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
            return call(self.constant(function), *arguments)
        parameters, assignments, result, in_order = source
        filler = _Filler(self, parts, function.__globals__)

        def bind(name: str, value: ast.expr) -> None:
            if not in_order and not is_atom(value):
                block.append(assign(temporary := self.fresh(name), value))
                value = load(temporary)
            parts[name] = value

        for name, argument in zip(parameters, arguments, strict=True):
            bind(name, argument)
        for assignment in assignments:
            if isinstance(target := assignment.targets[0], ast.Name):
                bind(target.id, filler.fill(assignment.value))
            else:
                block.append(filler.fill(assignment))
        return filler.fill(result)  # type: ignore[no-any-return]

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
_FOLDED = frozenset({ast.UnaryOp, ast.BinOp, ast.Compare, ast.BoolOp, ast.Attribute, ast.Call})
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
        self, module: Module, parts: Mapping[str, Value], scope: Mapping[str, Value] | None = None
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
                return ast.IfExp(test, self.fill(node.body), self.fill(node.orelse))
            return self.fill(node.body if known(test) else node.orelse)
        filled_node = type(node)(*[self.fill(getattr(node, field)) for field in node._fields])
        return self.fold(filled_node) if type(node) in _FOLDED else filled_node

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

    def fold(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.UnaryOp(ast.UAdd(), operand) if hasattr(operand, "is_number"):
                return operand
            case ast.UnaryOp(op, operand):
                return self.computed(node, _OPERATORS.get(type(op)), operand)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self.computed(node, _OPERATORS.get(type(op)), left, right)
            case ast.Compare(left, [first, second], [middle, right]) if (
                known(middle) is not MISSING
            ):
                halves = (
                    ast.Compare(left, [first], [middle]),
                    ast.Compare(middle, [second], [right]),
                )
                return self.fold(ast.BoolOp(ast.And(), [self.fold(h) for h in halves]))  # type: ignore[misc]
            case ast.BoolOp(op, values):
                return _without_constants(op, values)
            case ast.Attribute(value, name) if _has_frozen(known(value), name):
                return self.module.constant(getattr(known(value), name))
            case ast.Call(function, arguments, []):
                return self.called(node, known(function), arguments)
        return node

    def called(self, node: ast.Call, function: Value, arguments: list[ast.expr]) -> ast.AST:
        if function is type or function is isinstance or function is len:
            return self.computed(node, function, *arguments)
        if getattr(function, "__module__", None) == numeric.__name__:
            result = self.computed(node, function, *arguments)
            source = _source(function)
            if result is node and source and not source[1] and all(map(is_atom, arguments)):
                return self.module.inline(function, arguments, [])
            return result
        if isinstance(function, Shortcut):
            return function.expression
        return node

    def computed(
        self, node: ast.AST, function: Callable[..., Value] | None, *operands: ast.expr
    ) -> ast.AST:
        values = [known(operand) for operand in operands]
        if function is None or any(value is MISSING for value in values):
            return node
        try:
            return self.module.constant(function(*values))
        except (ArithmeticError, TypeError, ValueError):
            return node


def _has_frozen(value: Value, attribute: str) -> bool:
    return isinstance(value, _FROZEN) and hasattr(value, attribute)


class Shortcut:
    """Stands for a function of no arguments whose value the compiled code already has at hand."""

    def __init__(self, expression: ast.expr) -> None:
        self.expression = expression


def _without_constants(op: ast.boolop, values: list[ast.expr]) -> ast.expr:
    kept = []
    for value in values:
        constant = known(value)
        if constant is MISSING or value is values[-1]:
            kept.append(value)
        elif bool(constant) == isinstance(op, ast.Or):
            kept.append(value)
            break
    if (
        len(kept) > 1
        and known(kept[-1]) is isinstance(op, ast.And)
        and type(kept[-2]) is ast.Compare
    ):
        kept.pop()
    return kept[0] if len(kept) == 1 else ast.BoolOp(op, kept)
