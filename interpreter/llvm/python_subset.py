"""From the subset of Python that the package's docstring describes to native functions."""

from __future__ import annotations

import ast
import builtins
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from types import FunctionType, MethodType
from typing import Any, Generic, TypeVar

import numpy as np

from ..syntax.python_source import definition_of
from .arrays_and_types import NOTHING, Array, Callee, RecordType, Signature, Type, Variable, type_of
from .builder import Builder, LLVMModule
from .machine_code import Routine, argument_type
from .maths import machine_code_of, power
from .registers import Value, wider

Result = TypeVar("Result")

METHODS: dict[str, Callable[..., Any]] = {}
"""The methods of a source of randomness."""

_INTRINSICS: set[object] = {len}
_INLINE_LINES = 80
_RESULT = "return"
_ANNOTATIONS: dict[object, Type] = {"float": float, "int": int, "bool": bool, "None": NOTHING}
_BINARY: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor,
    ast.LShift: operator.lshift, ast.RShift: operator.rshift, ast.Pow: operator.pow,
}  # fmt: skip


def _same(left: Value, right: Value) -> Value:
    """`is`, which the subset uses to tell true from 1."""
    return left.equals(right) if left.kind is right.kind else left.code.constant(False)


_COMPARISONS: dict[type, Callable[[Value, Any], Value]] = {
    ast.Lt: Value.__lt__, ast.LtE: Value.__le__, ast.Gt: Value.__gt__, ast.GtE: Value.__ge__,
    ast.Eq: Value.equals, ast.NotEq: Value.differs,
    ast.Is: _same, ast.IsNot: lambda left, right: ~_same(left, right),
}  # fmt: skip


class Jitted(Generic[Result]):
    """A function that is compiled on first use, once for each set of argument types."""

    def __init__(self, python: Callable[..., Result]) -> None:
        self.python = python
        self._routines: dict[tuple[Type, ...], Routine] = {}

    def __call__(self, *arguments: Any) -> Result:
        result: Result = self.routine(*map(argument_type, arguments))(*arguments)
        return result

    def routine(self, *types: Type) -> Routine:
        if types not in self._routines:
            module = LLVMModule()
            _translate(module, self.python, types, exported=True)
            (self._routines[types],) = module.compile(is_generic=True).values()
        return self._routines[types]


jit = Jitted


def intrinsic(write: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that the subset calls while compiling, on `Value`s and `Array`s."""
    _INTRINSICS.add(write)
    return write


def call(code: Builder, function: Any, *arguments: Any) -> Any:
    """Write a call to anything that the subset can call."""
    if isinstance(function, Jitted):
        function = function.python
    if isinstance(function, MethodType):
        function, arguments = function.__func__, (function.__self__, *arguments)
    if isinstance(function, Callee | Routine):
        return code.invoke(function, *arguments)
    if emit := machine_code_of(function):
        return emit(*map(code.constant, arguments))
    if function is len and isinstance(arguments[0], Array):
        return arguments[0].length
    if function in _INTRINSICS or hasattr(function, "_make"):
        return function(*arguments)
    if not isinstance(function, FunctionType):
        raise TypeError(f"{function!r} cannot be called from native code")
    missing = function.__code__.co_argcount - len(arguments)
    if missing:
        arguments += (function.__defaults__ or ())[-missing:]
    return code.invoke(
        _translate(code.module, function, tuple(map(type_of, arguments))), *arguments
    )


class _Widened(Exception):
    """A name needs a wider type than it was first given, so translation starts again."""


def _translate(
    module: LLVMModule, function: Any, types: tuple[Type, ...], *, exported: bool = False
) -> Callee:
    key = (function, *types)
    if key in module.translated:
        return module.translated[key]
    if (definition := definition_of(function)) is None:
        raise TypeError(f"the source of {function.__qualname__} cannot be read")
    names = [argument.arg for argument in definition.args.args]
    declared = [_ANNOTATIONS.get(function.__annotations__.get(name)) for name in names]
    types = tuple(
        float if wanted is float and given in (int, bool) else given
        for wanted, given in zip(declared, types, strict=True)
    )
    known: dict[object, Type] = {}
    # Knowing the result's type spares a second translation.
    written = function.__annotations__.get("return")
    is_alias = function.__globals__.get(written) is int
    if (result := _ANNOTATIONS.get(written) or (int if is_alias else None)) is not None:
        known[_RESULT] = result
    name = f"{function.__qualname__}.{len(module.translated)}"
    while True:
        signature = Signature(types, known.get(_RESULT, NOTHING))
        code = Builder(module, name, signature, "exported" if exported else "internal")
        module.translated[key] = code.callee
        try:
            _Translation(code, function, known).run(definition, names)
            break
        except _Widened:
            continue
    loops = any(type(node) is ast.While for node in _statements(definition))
    if not exported and not loops and len(code) < _INLINE_LINES:
        code.linkage = "inline"
    module.functions.append(code)
    return code.callee


def _statements(node: ast.stmt) -> Iterator[ast.stmt]:
    """Those inside a statement, at any depth."""
    for each in (*getattr(node, "body", ()), *getattr(node, "orelse", ())):
        yield each
        yield from _statements(each)


@cache
def _assigned_names(definition: ast.FunctionDef) -> list[str]:
    """A name for each place that assigns to it."""
    targets: list[Any] = []
    for each in _statements(definition):
        targets += getattr(each, "targets", None) or [getattr(each, "target", None)]
    for target in targets:
        targets += getattr(target, "elts", ())
    return [target.id for target in targets if type(target) is ast.Name]


def _join(first: Type, second: Type) -> Type:
    if first == second:
        return first
    if isinstance(first, type) and isinstance(second, type):
        return wider(first, second)
    if isinstance(first, RecordType) and isinstance(second, RecordType):
        return RecordType(first.maker, tuple(map(_join, first.fields, second.fields)))
    raise TypeError(f"one name cannot hold both {first} and {second}")


class _Translation:
    def __init__(self, code: Builder, function: FunctionType, types: dict[object, Type]) -> None:
        self.code = code
        self.function = function
        self.types = types
        self.variables: dict[object, Variable] = {}
        self.fixed: dict[str, Any] = {}
        """Names that are given a value just once, outside any branch, and so need no variable."""
        self.assignments: Counter[str] = Counter()
        self.depth = 0
        self.loops: list[tuple[str, str]] = []
        self.line = function.__code__.co_firstlineno

    def run(self, definition: ast.FunctionDef, names: list[str]) -> None:
        self.assignments.update(names + _assigned_names(definition))
        try:
            for name, value in zip(names, self.code.parameters, strict=True):
                self.assign(ast.Name(name), value)
            for statement in definition.body:
                self.statement(statement)
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            error.add_note(f"compiling {self.function.__code__.co_filename}:{self.line}")
            raise

    # Names

    def widen(self, key: object, value: Any) -> None:
        given = type_of(value)
        before = self.types.setdefault(key, given)
        self.types[key] = _join(before, given)
        if self.types[key] != before:
            raise _Widened

    def store(self, key: object, value: Any) -> None:
        self.widen(key, value)
        if key not in self.variables:
            self.variables[key] = Variable(self.code, self.types[key])
        self.variables[key].set(value)

    def look_up(self, name: str) -> Any:
        if name in self.assignments:
            return self.fixed[name] if name in self.fixed else self.variables[name].get()
        function = self.function
        if name in function.__code__.co_freevars and function.__closure__:
            value = function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
        else:
            scope = function.__globals__
            value = scope[name] if name in scope else getattr(builtins, name)
        return self.code.table(value) if isinstance(value, np.ndarray) else value

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name) if self.assignments[name] == 1 and not self.depth:
                self.fixed[name] = value
            case ast.Name(name):
                self.store(name, value)
            case ast.Tuple(targets):
                for each, item in zip(targets, value, strict=True):
                    self.assign(each, item)
            case ast.Subscript(_, ast.Slice()):
                view = self.expression(target)
                if isinstance(value, Array) and value.type == view.type:
                    view.copy_from(value)
                else:
                    with self.code.loop(0, view.length) as index:
                        view[index] = value[index] if isinstance(value, Array) else value
            case ast.Subscript(array, position):
                self.expression(array)[self.expression(position)] = value
            case ast.Attribute(owner, name):
                setattr(self.expression(owner), name, value)
            case _:
                raise TypeError(f"cannot assign to {ast.unparse(target)}")

    # Statements

    def block(self, statements: Sequence[ast.stmt]) -> None:
        self.depth += 1
        for statement in statements:
            self.statement(statement)
        self.depth -= 1

    def statement(self, node: ast.stmt) -> None:
        code = self.code
        self.line = node.lineno
        match node:
            case ast.Assign(targets, source):
                value = self.expression(source)
                for target in targets:
                    self.assign(target, value)
            case ast.AnnAssign(target, _, source) if source:
                self.assign(target, self.expression(source))
            case ast.AugAssign(ast.Subscript(whole, position), operation, source) if not isinstance(
                position, ast.Slice
            ):
                # The index is worked out once, since it may be a draw.
                array, at = self.expression(whole), self.expression(position)
                array[at] = self.binary(type(operation), array[at], self.expression(source))
            case ast.AugAssign(target, operation, source):
                self.assign(target, self.expression(ast.BinOp(target, operation, source)))
            case ast.Expr(source):
                self.expression(source)
            case ast.Return(source):
                value = self.expression(source) if source else None
                self.widen(_RESULT, value)
                if self.types[_RESULT] != code.signature.result:
                    raise _Widened
                code.returns(value)
            case ast.If(test, body, otherwise):
                self.branch(
                    self.expression(test), lambda: self.block(body), lambda: self.block(otherwise)
                )
            case ast.While(test, body, []):
                top, end = code.label(), code.label()
                code.place(top)
                code.jump_unless(self.expression(test), end)
                self.loop_body(body, end)
                code.jump(top)
                code.place(end)
            case ast.For(target, iterated, body, []):
                self.for_loop(target, iterated, body)
            case ast.Continue():
                code.jump(self.loops[-1][0])
            case ast.Break():
                code.jump(self.loops[-1][1])
            case ast.Pass() | ast.Assert():
                pass
            case _:
                raise TypeError(f"{type(node).__name__} is outside the native subset")

    def branch(self, test: Any, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        if not isinstance(test, Value):
            return then() if test else otherwise()
        code = self.code
        other, end = code.label(), code.label()
        code.jump_unless(test, other)
        then()
        code.jump(end)
        code.place(other)
        otherwise()
        code.place(end)

    def loop_body(self, body: Sequence[ast.stmt], end: str) -> None:
        self.loops.append((self.code.label(), end))
        self.block(body)
        self.code.place(self.loops.pop()[0])

    def for_loop(self, target: ast.expr, iterated: ast.expr, body: Sequence[ast.stmt]) -> None:
        code, end = self.code, self.code.label()

        def run(item: Any) -> None:
            self.depth += 1
            self.assign(target, item)
            self.depth -= 1
            self.loop_body(body, end)

        match iterated:
            case ast.Call(ast.Name("range"), limits):
                bounds = [self.expression(limit) for limit in limits]
                if len(bounds) == 3 and not isinstance(bounds[2], int):
                    raise TypeError("the step of a range must be a constant")
                with code.loop(*([0, *bounds] if len(bounds) == 1 else bounds)) as index:
                    run(index)
            case _ if isinstance(items := self.expression(iterated), Array):
                with code.loop(0, items.length) as index:
                    run(items[index])
            case _:
                for item in items:
                    run(item)
        code.place(end)

    # Expressions

    def expression(self, node: ast.expr) -> Any:
        code, evaluate = self.code, self.expression
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.look_up(name)
            case ast.Attribute(owner, name):
                return getattr(evaluate(owner), name)
            case ast.Tuple(items):
                return tuple(map(evaluate, items))
            case ast.BinOp(first, operation, second):
                return self.binary(type(operation), evaluate(first), evaluate(second))
            case ast.UnaryOp(ast.USub(), operand):
                return -evaluate(operand)
            case ast.UnaryOp(ast.Invert(), operand):
                return ~evaluate(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return ~code.constant(evaluate(operand)).to(bool)
            case ast.Compare(first, operations, others):
                values = [code.constant(evaluate(each)) for each in (first, *others)]
                pairs = zip(operations, values, values[1:], strict=False)
                return reduce(operator.and_, (_COMPARISONS[type(o)](a, b) for o, a, b in pairs))
            case ast.BoolOp(operation, operands):
                end = code.label()
                for operand in operands:
                    answer = evaluate(operand)
                    self.store(node, answer)
                    truth = code.constant(answer).to(bool)
                    code.jump_unless(truth if isinstance(operation, ast.And) else ~truth, end)
                code.place(end)
                return self.variables[node].get()
            case ast.IfExp(test, then, otherwise):
                self.branch(
                    evaluate(test),
                    lambda: self.store(node, evaluate(then)),
                    lambda: self.store(node, evaluate(otherwise)),
                )
                return self.variables[node].get()
            case ast.Subscript(whole, ast.Slice(lower, upper, None)):
                array = evaluate(whole)
                start = evaluate(lower) if lower else 0
                return array.view(start, (evaluate(upper) if upper else array.length) - start)
            case ast.Subscript(whole, position):
                sequence, index = evaluate(whole), evaluate(position)
                if isinstance(sequence, Array) and isinstance(index, int) and index < 0:
                    index = sequence.length + index
                return sequence[index]
            case ast.Call(ast.Attribute(owner, name), arguments, []) if name in METHODS:
                return call(code, METHODS[name], evaluate(owner), *map(evaluate, arguments))
            case ast.Call(function, arguments, []):
                return call(code, evaluate(function), *map(evaluate, arguments))
        raise TypeError(f"{ast.unparse(node)} is outside the native subset")

    def binary(self, operation: type, left: Any, right: Any) -> Any:
        if isinstance(left, Value) or isinstance(right, Value):
            left, right = self.code.constant(left), self.code.constant(right)
            if operation is ast.Pow:
                return power(left, right).to(wider(left.kind, right.kind))
        return _BINARY[operation](left, right)
