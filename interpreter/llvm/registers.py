"""Numbers in registers. Arithmetic on them writes LLVM instructions, with Python's meaning."""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, Protocol, TypeAlias


class Code(Protocol):
    """What values and arrays need of the function that is being built."""

    module: Any
    flags: str

    def do(self, instruction: str) -> None: ...
    def write(self, instruction: str) -> str: ...
    def value(self, instruction: str, kind: type, width: int = 1) -> Value: ...
    def reserve(self, llvm: str) -> str: ...
    def constant(self, number: Operand) -> Value: ...
    def alike(self, *operands: Operand, least: type = bool) -> list[Value]: ...
    def select(self, test: Operand, then: Operand, otherwise: Operand) -> Value: ...
    def intrinsic(self, name: str, *operands: Operand) -> Value: ...
    def variable(self, initial: Any) -> Any: ...
    def loop(
        self, start: Operand, stop: Operand, step: int = 1
    ) -> AbstractContextManager[Value]: ...
    def when(self, test: Operand) -> AbstractContextManager[None]: ...
    def external(self, name: str, kind: type, width: int, *arguments: Value) -> Value: ...


class Pointer:
    """The kind of an address."""


Operand: TypeAlias = "Value | float"

_NAMES = {float: "double", int: "i64", bool: "i1", Pointer: "ptr"}
_SUFFIXES = {float: "f64", int: "i64", bool: "i1", Pointer: "p0"}
_RANKS: dict[type, int] = {bool: 0, int: 1, float: 2}
_FOLDED = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}


@cache
def llvm_type(kind: type, width: int = 1) -> str:
    return vector_type(_NAMES[kind], width)


def vector_type(element: str, width: int) -> str:
    return element if width == 1 else f"<{width} x {element}>"


def wider(first: type, second: type) -> type:
    return first if _RANKS[first] >= _RANKS[second] else second


def literal(number: float, kind: type) -> str:
    if kind is float:
        return "0x" + struct.pack(">d", number).hex()
    return str(int(number)) if kind is int else "true" if number else "false"


def _arithmetic(
    on_ints: str, on_floats: str, least: type = int
) -> tuple[Callable[[Value, Operand], Value], Callable[[Value, Operand], Value]]:
    """An operator and its reflection."""

    def operate(left: Value, right: Operand) -> Value:
        code = left.code
        left, right = code.alike(left, right, least=least)
        if (
            left.kind is int
            and on_ints in _FOLDED
            and left.known is not None
            and right.known is not None
        ):
            exact = _FOLDED[on_ints](left.known, right.known)
            if abs(exact) < 2**63:
                return code.constant(exact).broadcast(left.width)
        operation = f"{on_floats}{code.flags}" if left.kind is float else on_ints
        return code.value(f"{operation} {left}, {right.name}", left.kind, left.width)

    return operate, lambda right, left: operate(right.code.constant(left), right)


def _comparison(on_ints: str, on_floats: str) -> Callable[[Value, Operand], Value]:
    def compare(left: Value, right: Operand) -> Value:
        left, right = left.code.alike(left, right, least=int)
        operation = f"fcmp {on_floats}" if left.kind is float else f"icmp {on_ints}"
        return left.code.value(f"{operation} {left}, {right.name}", bool, left.width)

    return compare


class Value:
    """A float, int or bool, or a vector of `width` of them. `known` is a constant's number."""

    __slots__ = ("code", "kind", "known", "name", "width")

    def __init__(
        self, code: Code, name: str, kind: type, width: int = 1, known: float | None = None
    ) -> None:
        self.code = code
        self.name = name
        self.kind = kind
        self.width = width
        self.known = known

    @property
    def llvm(self) -> str:
        return llvm_type(self.kind, self.width)

    @property
    def suffix(self) -> str:
        """How the names of LLVM's intrinsics spell this type."""
        return _SUFFIXES[self.kind] if self.width == 1 else f"v{self.width}{_SUFFIXES[self.kind]}"

    def __str__(self) -> str:
        return f"{self.llvm} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a native value has no truth until the code runs")

    __add__, __radd__ = _arithmetic("add", "fadd")
    __sub__, __rsub__ = _arithmetic("sub", "fsub")
    __mul__, __rmul__ = _arithmetic("mul", "fmul")
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv", float)
    __and__, __rand__ = _arithmetic("and", "", bool)
    __or__, __ror__ = _arithmetic("or", "", bool)
    __xor__, __rxor__ = _arithmetic("xor", "", bool)
    __lshift__, __rlshift__ = _arithmetic("shl", "")
    __rshift__, __rrshift__ = _arithmetic("ashr", "")
    shift_in_zeros, _ = _arithmetic("lshr", "")
    _quotient, _ = _arithmetic("sdiv", "")
    _remainder, _ = _arithmetic("srem", "frem")

    __lt__ = _comparison("slt", "olt")
    __le__ = _comparison("sle", "ole")
    __gt__ = _comparison("sgt", "ogt")
    __ge__ = _comparison("sge", "oge")
    equals = _comparison("eq", "oeq")
    differs = _comparison("ne", "une")

    def __neg__(self) -> Value:
        if self.known is not None:
            return self.code.constant(-self.known).broadcast(self.width)
        return (
            self.code.value(f"fneg {self}", float, self.width) if self.kind is float else 0 - self
        )

    def __invert__(self) -> Value:
        return self ^ (True if self.kind is bool else -1)

    def __abs__(self) -> Value:
        if self.kind is float:
            return self.code.intrinsic("fabs", self)
        return self.code.select(self < 0, -self, self)

    def remainder(self, divisor: Operand) -> Value:
        """What is left by division towards zero. An int over 0 leaves 0, and never traps."""
        dividend, divisor = self.code.alike(self, divisor, least=int)
        if divisor.kind is int:
            divisor = self.code.select(divisor.equals(0) | divisor.equals(-1), 1, divisor)
        return dividend._remainder(divisor)

    def __mod__(self, divisor: Operand) -> Value:
        left = self.remainder(divisor)
        wraps = left.differs(0) & ((left < 0) ^ (self.code.constant(divisor) < 0))
        return self.code.select(wraps, left + divisor, left)

    def __floordiv__(self, divisor: Operand) -> Value:
        code = self.code
        dividend, divisor = code.alike(self, divisor, least=int)
        if dividend.kind is float:
            return code.intrinsic("floor", dividend / divisor)
        traps = divisor.equals(0) | divisor.equals(-1)
        exact = (dividend - dividend % divisor)._quotient(code.select(traps, 1, divisor))
        return code.select(traps, dividend * divisor, exact)

    def to(self, kind: type) -> Value:
        """Convert as `float`, `int` and `bool` do, except that `int` saturates and NaN gives 0."""
        if kind is self.kind:
            return self
        if self.known is not None and abs(self.known) < 2**63:
            return self.code.constant(kind(self.known)).broadcast(self.width)
        if kind is bool:
            return self.differs(0)
        if self.kind is float:
            name = f"llvm.fptosi.sat.{self.suffix.replace('f', 'i')}.{self.suffix}"
            return self.code.external(name, int, self.width, self)
        operation = "zext" if kind is int else "uitofp" if self.kind is bool else "sitofp"
        return self.cast(operation, kind)

    def cast(self, operation: str, kind: type) -> Value:
        text = f"{operation} {self} to {llvm_type(kind, self.width)}"
        return self.code.value(text, kind, self.width)

    def bits(self) -> Value:
        """A float's bits as an int, or an int's as a float."""
        return self.cast("bitcast", int if self.kind is float else float)

    def broadcast(self, width: int) -> Value:
        if width == self.width:
            return self
        if self.known is not None:
            return Value(self.code, f"splat ({self})", self.kind, width, self.known)
        vector = llvm_type(self.kind, width)
        first = self.code.write(f"insertelement {vector} poison, {self}, i64 0")
        text = f"shufflevector {vector} {first}, {vector} poison, <{width} x i32> zeroinitializer"
        return self.code.value(text, self.kind, width)

    def lane(self, index: Operand) -> Value:
        if self.width == 1:
            return self
        return self.code.value(f"extractelement {self}, {self.code.constant(index)}", self.kind)

    def with_lane(self, index: Operand, value: Value) -> Value:
        if self.width == 1:
            return value.to(self.kind)
        text = f"insertelement {self}, {value.to(self.kind)}, {self.code.constant(index)}"
        return self.code.value(text, self.kind, self.width)

    def sum(self) -> Value:
        if self.kind is float and self.width > 1:
            # LLVM's own reduction adds in an order that depends on the CPU.
            half = self.width // 2
            return (self._part(0, half) + self._part(half, half)).sum()
        return self.to(wider(self.kind, int))._reduce("add")

    def _part(self, first: int, width: int) -> Value:
        if width == 1:
            return self.lane(first)
        lanes = ", ".join(f"i32 {lane}" for lane in range(first, first + width))
        text = f"shufflevector {self}, {self.llvm} poison, <{width} x i32> <{lanes}>"
        return self.code.value(text, self.kind, width)

    def any(self) -> Value:
        return self._reduce("or")

    def greatest(self) -> Value:
        return self._reduce("fmax" if self.kind is float else "smax")

    def least(self) -> Value:
        return self._reduce("fmin" if self.kind is float else "smin")

    def _reduce(self, operation: str) -> Value:
        if self.width == 1:
            return self
        name = f"llvm.vector.reduce.{operation}.{self.suffix}"
        return self.code.external(name, self.kind, 1, self)
