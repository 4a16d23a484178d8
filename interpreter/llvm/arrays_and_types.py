"""Arrays, variables, and the types of what functions take and return."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .registers import Code, Operand, Pointer, Value, llvm_type, vector_type

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


@dataclass(frozen=True)
class ArrayType:
    kind: type
    stored: str
    """LLVM's type for an element, which may be narrower than a register of its kind."""
    size: int
    random: bool = False
    """Whether it is the state of a `NativeSource`."""


@dataclass(frozen=True)
class LaneVectorType:
    kind: type
    width: int


@dataclass(frozen=True)
class RecordType:
    """A tuple or a `NamedTuple`."""

    maker: type
    fields: tuple[Type, ...]


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Type, ...]
    result: Type


@dataclass(frozen=True)
class Static:
    """A value that is known when compiling, such as a Python function, and takes no register."""

    value: object


Type: TypeAlias = type | ArrayType | LaneVectorType | RecordType | Signature | Static

NOTHING = Static(None)
FLOATS = ArrayType(float, "double", 8)
INTS = ArrayType(int, "i64", 8)
BOOLS = ArrayType(bool, "i8", 1)
SOURCE = ArrayType(int, "i64", 8, random=True)
ARRAY_TYPES: dict[type, ArrayType] = {
    np.float64: FLOATS,
    np.int64: INTS,
    np.int32: ArrayType(int, "i32", 4),
    np.int8: ArrayType(int, "i8", 1),
    np.bool_: BOOLS,
}


class Array:
    """Numbers in memory. No index is checked, and a lane whose mask is false touches nothing."""

    def __init__(self, type: ArrayType, pointer: Value, length: Value) -> None:
        self.type = type
        self.pointer = pointer
        self.length = length
        self.code = pointer.code

    def view(self, start: Operand, length: Operand = 0) -> Array:
        return Array(self.type, self._address(start), self.code.constant(length))

    def __getitem__(self, index: Operand) -> Value:
        """One element, or a gather if the index is a vector."""
        if isinstance(index, Value) and index.width > 1:
            return self.gather(index)
        return self.load(index)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        self.store(index, value)

    def load(self, start: Operand, width: int = 1, mask: Value | None = None) -> Value:
        """`width` neighbours, with zero in the lanes that are masked off."""
        address = self._address(start)
        if mask is not None and width > 1:
            return self._read("load", address, mask.broadcast(width))
        stored = vector_type(self.type.stored, width)
        return self._widen(self.code.write(f"load {stored}, {address}, align 1"), width)

    def gather(self, indices: Value, mask: Value | None = None) -> Value:
        if indices.width == 1:
            return self.load(indices)
        mask = self.code.constant(True) if mask is None else mask
        return self._read("gather", self._address(indices), mask.broadcast(indices.width))

    def store(self, start: Operand, value: Operand, mask: Value | None = None) -> None:
        """Write a scalar, or a vector's lanes side by side."""
        code = self.code
        value = code.constant(value).to(self.type.kind)
        if mask is not None:
            value = value.broadcast(max(value.width, mask.width))
        stored = vector_type(self.type.stored, value.width)
        name, address = value.name, self._address(start)
        if stored != value.llvm:
            name = code.write(f"{'zext' if value.kind is bool else 'trunc'} {value} to {stored}")
        if mask is None:
            code.do(f"store {stored} {name}, {address}, align 1")
        elif value.width == 1:
            with code.when(mask):
                code.do(f"store {stored} {name}, {address}, align 1")
        else:
            mask = mask.broadcast(value.width)
            function = f"@llvm.masked.store.{self._suffix(value.width)}.p0"
            code.module.declare(f"void {function}({stored}, ptr, i32, {mask.llvm})")
            code.do(f"call void {function}({stored} {name}, {address}, i32 1, {mask})")

    def copy_from(self, other: Array) -> None:
        """Copy as many elements as this array has. The two may overlap."""
        function = "@llvm.memmove.p0.p0.i64"
        self.code.module.declare(f"void {function}(ptr, ptr, i64, i1)")
        size = self.length * self.type.size
        self.code.do(f"call void {function}({self.pointer}, {other.pointer}, {size}, i1 false)")

    def _address(self, index: Operand) -> Value:
        index = self.code.constant(index)
        if index.kind is float:
            raise TypeError("an index must be an int")
        if index.known == 0 and index.width == 1:
            return self.pointer
        text = f"getelementptr {self.type.stored}, {self.pointer}, {index.to(int)}"
        return self.code.value(text, Pointer, max(index.width, self.pointer.width))

    def _suffix(self, width: int) -> str:
        return f"v{width}{'f64' if self.type.kind is float else self.type.stored}"

    def _read(self, operation: str, address: Value, mask: Value) -> Value:
        stored = vector_type(self.type.stored, mask.width)
        function = f"{stored} @llvm.masked.{operation}.{self._suffix(mask.width)}.{address.suffix}"
        self.code.module.declare(f"{function}({address.llvm}, i32, {mask.llvm}, {stored})")
        text = f"call {function}({address}, i32 1, {mask}, {stored} zeroinitializer)"
        return self._widen(self.code.write(text), mask.width)

    def _widen(self, name: str, width: int) -> Value:
        kind = self.type.kind
        stored, wanted = vector_type(self.type.stored, width), llvm_type(kind, width)
        if stored != wanted:
            name = self.code.write(
                f"{'trunc' if kind is bool else 'sext'} {stored} {name} to {wanted}"
            )
        return Value(self.code, name, kind, width)


@dataclass(frozen=True, eq=False)
class Callee:
    """A native function, by its name or its address."""

    signature: Signature
    name: str


class Variable:
    """A place on the stack for a value of one type. LLVM moves it to registers."""

    def __init__(self, code: Code, type: Type) -> None:
        self.code = code
        self.type = type
        self.slots = [
            (leaf, code.reserve(llvm_type(leaf.kind, leaf.width))) for leaf in leaves(type)
        ]

    def get(self) -> Any:
        code = self.code
        loaded = (
            code.value(
                f"load {llvm_type(leaf.kind, leaf.width)}, ptr {slot}", leaf.kind, leaf.width
            )
            for leaf, slot in self.slots
        )
        return assemble(self.type, loaded)

    def set(self, value: Any) -> None:
        for part, (_, slot) in zip(scatter(self.code, value, self.type), self.slots, strict=True):
            self.code.do(f"store {part}, ptr {slot}")


def type_of(value: Any) -> Type:
    """The type of something in generated code."""
    if isinstance(value, Value):
        return value.kind if value.width == 1 else LaneVectorType(value.kind, value.width)
    if isinstance(value, Array):
        return value.type
    if isinstance(value, tuple):
        return RecordType(type(value), tuple(map(type_of, value)))
    if isinstance(value, Callee):
        return value.signature
    for kind in (bool, int, float):
        if isinstance(value, kind):
            return kind
    return Static(value)


def leaves(type: Type) -> list[LaneVectorType]:
    """The registers that hold a value of this type."""
    match type:
        case LaneVectorType():
            return [type]
        case ArrayType():
            return [LaneVectorType(Pointer, 1), LaneVectorType(int, 1)]
        case Signature():
            return [LaneVectorType(Pointer, 1)]
        case RecordType():
            return [leaf for field in type.fields for leaf in leaves(field)]
        case Static():
            return []
    return [LaneVectorType(type, 1)]


def scatter(code: Code, value: Any, type: Type) -> list[Value]:
    """A value's registers, with its numbers converted to the given type."""
    match type:
        case RecordType():
            pairs = zip(value, type.fields, strict=True)
            return [part for item, field in pairs for part in scatter(code, item, field)]
        case ArrayType() | Signature() | Static() if type_of(value) != type:
            raise TypeError(f"expected {type}, but found {type_of(value)}")
        case ArrayType():
            return [value.pointer, value.length]
        case Signature():
            return [Value(code, value.name, Pointer)]
    return [code.constant(value).to(leaf.kind).broadcast(leaf.width) for leaf in leaves(type)]


def assemble(type: Type, registers: Iterator[Value]) -> Any:
    """The inverse of `scatter`."""
    match type:
        case ArrayType():
            return Array(type, next(registers), next(registers))
        case Signature():
            return Callee(type, next(registers).name)
        case RecordType():
            make: Callable[[list[Any]], Any] = getattr(type.maker, "_make", tuple)
            return make([assemble(field, registers) for field in type.fields])
        case Static():
            return type.value
    return next(registers)
