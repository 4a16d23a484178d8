"""Python functions in the subset that `stdlib.numeric` describes, applied to nodes."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Sequence
from functools import partial, reduce
from types import FunctionType
from typing import Any

from ...stdlib import numeric
from ...stdlib.registry import OPERATIONS, TWINS, operation_of, primitive_of
from ..syntax.python_source import definition_of
from .nodes import FALSE, TRUE, Apply, Constant, Node, apply, constant, operands_of, real, select
from .rewrite import rewriter


class Untranslatable(Exception):
    """The source leaves the subset."""


def translate(function: Callable[..., Any], *arguments: Any) -> Any:
    """The node, or the tuple of nodes, that a function gives for nodes as its arguments."""
    if function in _BUILTINS:
        return apply(function.__name__, *arguments)
    if operation := operation_of(function):
        return apply(operation.name, *arguments)
    if (primitive := primitive_of(function)) and primitive.real and primitive.associative:
        return reduce(partial(translate, primitive.inline[2]), arguments)
    return _read_source(TWINS.get(function, function), arguments)


def expansion(node: Apply) -> Node:
    """An operation as the simpler ones of its source, for a back end with no code of its own."""
    return real(_read_source(OPERATIONS[node.op].scalar, node.operands))


def _read_source(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    if not isinstance(function, FunctionType):
        raise Untranslatable
    code = function.__code__
    definition = definition_of(function)
    if definition is None or len(arguments) != code.co_argcount:
        raise Untranslatable
    variables = dict(zip(code.co_varnames, arguments, strict=False))
    return _SourceReader(function.__globals__, variables).block(definition.body)


def without_jumps(result: Node, inputs: Sequence[Node]) -> Node:
    """A continuous function of some inputs, with the tests between its formulas marked as seams."""

    def rule(node: Node) -> Node:
        if sides := operands_of("lt", node):
            return apply("seam", *sides)
        sides = operands_of("le", node)
        return ~apply("seam", *sides[::-1]) if sides else node

    given = set(inputs)
    return rewriter(rule, lambda node: not node.fixed and node not in given)(result)


_BUILTINS = (abs, min, max, int, float)
_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "power"}
_COMPARISONS: dict[type, Callable[[Node, Node], Node]] = {
    ast.Lt: Node.__lt__,
    ast.LtE: Node.__le__,
    ast.Gt: Node.__gt__,
    ast.GtE: Node.__ge__,
    ast.Eq: Node.equals,
    ast.NotEq: lambda left, right: ~left.equals(right),
    ast.Is: lambda left, right: left.equals(right) if left.kind is bool else FALSE,
    ast.IsNot: lambda left, right: ~left.equals(right) if left.kind is bool else TRUE,
}


class _SourceReader:
    def __init__(self, scope: dict[str, Any], variables: dict[str, Any]) -> None:
        self.scope = scope
        self.variables = variables

    def block(self, body: Sequence[ast.stmt]) -> Any:
        for place, statement in enumerate(body):
            match statement:
                case ast.Return(ast.expr() as value):
                    return self.value(value)
                case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                    self.assign(target, self.value(value))
                case ast.If(test, then, otherwise):
                    rest = body[place + 1 :]
                    arms = (
                        partial(
                            _SourceReader(self.scope, dict(self.variables)).block, [*arm, *rest]
                        )
                        for arm in (then, otherwise)
                    )
                    return _branch(self.test(test), *arms)
                case ast.Expr(ast.Constant()):
                    pass
                case _:
                    break
        raise Untranslatable

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            for each, part in zip(target.elts, value, strict=True):
                self.assign(each, part)
        elif isinstance(target, ast.Name):
            self.variables[target.id] = value
        else:
            raise Untranslatable

    def test(self, expression: ast.expr) -> Node:
        node = self.value(expression)
        if not isinstance(node, Node) or node.kind is not bool:
            raise Untranslatable
        return node

    def value(self, expression: ast.expr) -> Any:
        match expression:
            case ast.Name(name) if name in self.variables:
                return self.variables[name]
            case ast.Name(name):
                return _lift(self.scope[name] if name in self.scope else getattr(builtins, name))
            case ast.Constant(value):
                return _lift(value)
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return apply(_ARITHMETIC[type(operator)], self.value(left), self.value(right))
            case ast.Call(ast.Name("map"), [function, items], []):
                return tuple(translate(self.value(function), each) for each in self.value(items))
            case ast.Subscript(items, ast.Constant(int(place))):
                return self.value(items)[place]
            case ast.Subscript(
                items, ast.Slice(None, None, ast.UnaryOp(ast.USub(), ast.Constant(1)))
            ):
                return self.value(items)[::-1]
            case ast.Call(function, arguments, []):
                return translate(self.value(function), *map(self.value, arguments))
            case ast.Compare(size, [ast.Gt()], [ast.Name("LARGE")]):
                return apply("seam", numeric.LARGE, self.value(size))
            case ast.Compare(first, operators, others):
                result: Node = TRUE
                sides = [self.value(first), *map(self.value, others)]
                for comparison, left, right in zip(operators, sides, sides[1:], strict=False):
                    if type(comparison) not in _COMPARISONS or not isinstance(right, Node):
                        raise Untranslatable
                    result &= _COMPARISONS[type(comparison)](left, right)
                return result
            case ast.UnaryOp(ast.USub(), operand):
                return -self.value(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.test(operand)
            case ast.BoolOp(joiner, [first, *others]):
                op, decisive = ("and", FALSE) if isinstance(joiner, ast.And) else ("or", TRUE)
                result = self.test(first)
                for other in others:
                    result = result if result is decisive else apply(op, result, self.test(other))
                return result
            case ast.IfExp(test, then, otherwise):
                arms = partial(self.value, then), partial(self.value, otherwise)
                return _branch(self.test(test), *arms)
            case ast.Attribute(owner, name):
                if (member := getattr(self.value(owner), name, None)) is not None:
                    return _lift(member)
            case ast.Tuple(items):
                return tuple(map(self.value, items))
        raise Untranslatable


def _lift(value: Any) -> Any:
    return constant(value) if type(value) in (float, int, bool) else value


def _branch(test: Node, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    if type(test) is Constant:
        return then() if test.value else otherwise()
    first, second = then(), otherwise()
    if isinstance(first, tuple):
        return tuple(map(partial(select, test), first, second))
    return select(test, first, second)
