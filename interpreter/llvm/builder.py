"""Functions and control flow, written straight as the text of LLVM's IR."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stdlib.errors import Unsupported
from .arrays_and_types import (
    FLOATS,
    NOTHING,
    Array,
    ArrayType,
    Callee,
    Signature,
    Type,
    Variable,
    assemble,
    leaves,
    scatter,
    type_of,
)
from .machine_code import Routine, array_type, load, load_through_cache
from .registers import Operand, Pointer, Value, literal, llvm_type, wider

LARGE_MODULE = 8000
"""Past so many instructions, LLVM picks each one's code alone and keeps values on the stack. That
runs about as fast as a tape would, and compiles in linear time."""
_MOST_STACKED = 400_000
"""Bytes. On some systems a thread's whole stack is little more."""
_ARGUMENT_REGISTERS = 12
_LONGEST_BLOCK = 256
"""Even then, LLVM's time is quadratic in the length of a block."""
_OWN_PACKAGES = tuple(f"{__name__.partition('.')[0]}.{name}." for name in ("interpreter", "stdlib"))


class LLVMModule:
    """Functions that are compiled together."""

    def __init__(self) -> None:
        self.functions: list[Builder] = []
        self.translated: dict[tuple[object, ...], Callee] = {}
        self.kept: list[object] = []
        """Whatever the code holds the address of."""
        self._declarations: dict[str, None] = {}

    def function(
        self,
        name: str,
        parameters: tuple[Type, ...],
        result: Type = NOTHING,
        *,
        linkage: str = "exported",
    ) -> Builder:
        """Begin a function that is "exported", "internal", or "inline" in all its callers."""
        code = Builder(self, name, Signature(parameters, result), linkage)
        self.functions.append(code)
        return code

    def declare(self, header: str) -> None:
        self._declarations[f"declare {header}"] = None

    def __str__(self) -> str:
        calls = Counter(name for code in self.functions for name in code.called)
        for code in self.functions:
            # Passing a large record costs more than most functions' work.
            if code.linkage == "internal" and calls[code.callee.name] == 1 and code.is_wide:
                code.linkage = "inline"
        return "\n".join([*self._declarations, *map(str, self.functions)])

    def compile(self, *, is_generic: bool = False) -> dict[str, Routine]:
        """The exported functions. A generic module holds nothing of a query or its data, so its
        code is kept for later processes, unless it has taken in a user's Python function."""
        sources = (key[0].__module__ or "" for key in self.translated)
        is_kept = is_generic and all(name.startswith(_OWN_PACKAGES) for name in sources)
        loader = load_through_cache if is_kept else load
        engine = loader(str(self), quick=sum(map(len, self.functions)) > LARGE_MODULE)
        return {
            code.name: Routine(
                engine.get_function_address(code.name), code.signature, (engine, self.kept)
            )
            for code in self.functions
            if code.linkage == "exported"
        }


class Builder:
    """One function, written from top to bottom."""

    def __init__(self, module: LLVMModule, name: str, signature: Signature, linkage: str) -> None:
        self.module = module
        self.name = name
        self.signature = signature
        self.linkage = linkage
        self.flags = ""
        """LLVM's fast-math flags for the arithmetic written next, such as " contract"."""
        self.called: list[str] = []
        self._numbers = count()
        self._stacked = 0
        self._lasting: dict[object, Array] = {}
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._registers = [
            Value(self, f"%a{index}", leaf.kind, leaf.width)
            for index, leaf in enumerate(
                leaf for parameter in signature.parameters for leaf in leaves(parameter)
            )
        ]
        registers = iter(self._registers)
        self.parameters: list[Any] = [assemble(each, registers) for each in signature.parameters]

    @property
    def callee(self) -> Callee:
        return Callee(self.signature, f'@"{self.name}"')

    @property
    def is_wide(self) -> bool:
        return len(self._registers) > _ARGUMENT_REGISTERS

    def __len__(self) -> int:
        return len(self._lines)

    def __str__(self) -> str:
        result = _result_type(self.signature.result)
        linkage = "" if self.linkage == "exported" else "internal "
        inline = " alwaysinline" if self.linkage == "inline" else ""
        parameters = ", ".join(map(str, self._registers))
        header = f"define {linkage}{result} {self.callee.name}({parameters}) nounwind{inline} {{"
        end = "ret void" if result == "void" else f"ret {result} zeroinitializer"
        return "\n".join([header, *self._entry, *self._lines, end, "}"])

    # Instructions

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def write(self, instruction: str) -> str:
        number = next(self._numbers)
        if number % _LONGEST_BLOCK == 0:
            self.place(self.label())
        name = f"%v{number}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def value(self, instruction: str, kind: type, width: int = 1) -> Value:
        return Value(self, self.write(instruction), kind, width)

    def reserve(self, llvm: str) -> str:
        name = f"%s{next(self._numbers)}"
        self._entry.append(f"{name} = alloca {llvm}")
        return name

    # Values

    def constant(self, number: Operand) -> Value:
        if isinstance(number, Value):
            return number
        if isinstance(number, np.generic):
            number = number.item()
        kind = type(number)
        if kind not in (float, int, bool):
            raise TypeError(f"{number!r} is not a number")
        return Value(self, literal(number, kind), kind, known=number)

    def lanes(self, width: int) -> Value:
        """The vector 0, 1, 2 and so on."""
        if width == 1:
            return self.constant(0)
        return Value(self, f"<{', '.join(f'i64 {lane}' for lane in range(width))}>", int, width)

    def table(self, numbers: NDArray[Any]) -> Array:
        """A NumPy array at its present address, which the compiled code keeps alive."""
        self.module.kept.append(numbers)
        pointer = Value(self, f"inttoptr (i64 {numbers.ctypes.data} to ptr)", Pointer)
        return Array(array_type(numbers), pointer, self.constant(len(numbers)))

    def scratch(self, type: ArrayType, length: int) -> Array:
        """A small array on the stack."""
        self._stacked += length * type.size
        if self._stacked > _MOST_STACKED:
            raise Unsupported("this query needs too much working space to compile")
        pointer = Value(self, self.reserve(f"[{length} x {type.stored}]"), Pointer)
        return Array(type, pointer, self.constant(length))

    def lasting(self, key: object, length: int) -> Array:
        """The function's one scratch array of floats for a key. Its first entry starts as 0."""
        if key not in self._lasting:
            self._lasting[key] = array = self.scratch(FLOATS, length)
            self._entry.append(f"store double 0.0, {array.pointer}")
        return self._lasting[key]

    def variable(self, initial: Any) -> Variable:
        variable = Variable(self, type_of(initial))
        variable.set(initial)
        return variable

    def alike(self, *operands: Operand, least: type = bool) -> list[Value]:
        """The operands, converted to one kind and one width."""
        values = [self.constant(operand) for operand in operands]
        width = 1
        for value in values:
            least, width = wider(least, value.kind), max(width, value.width)
        return [value.to(least).broadcast(width) for value in values]

    def select(self, test: Operand, then: Operand, otherwise: Operand) -> Value:
        test = self.constant(test).to(bool)
        then, otherwise = self.alike(then, otherwise)
        if test.width > 1:
            then, otherwise = then.broadcast(test.width), otherwise.broadcast(test.width)
        if test.known is not None:
            return then if test.known else otherwise
        return self.value(f"select {test}, {then}, {otherwise}", then.kind, then.width)

    # Calls

    def external(self, name: str, kind: type, width: int, *arguments: Value) -> Value:
        """Call a pure function of LLVM's or of the C library."""
        function = f"{llvm_type(kind, width)} @{name}"
        types = ", ".join(argument.llvm for argument in arguments)
        self.module.declare(f"{function}({types}) nounwind willreturn memory(none)")
        return self.value(f"call {function}({', '.join(map(str, arguments))})", kind, width)

    def intrinsic(self, name: str, *operands: Operand) -> Value:
        """Call one of LLVM's functions from floats to a float, lane by lane."""
        first, *rest = self.alike(*operands, least=float)
        return self.external(f"llvm.{name}.{first.suffix}", float, first.width, first, *rest)

    def invoke(self, callee: Callee | Routine, *arguments: Any) -> Any:
        """Call a function of this module, or one that is already compiled."""
        if isinstance(callee, Routine):
            self.module.kept.append(callee)
            callee = Callee(callee.signature, f"inttoptr (i64 {callee.address} to ptr)")
        self.called.append(callee.name)
        pairs = zip(arguments, callee.signature.parameters, strict=True)
        registers = [part for argument, type in pairs for part in scatter(self, argument, type)]
        result = callee.signature.result
        returned, parts = _result_type(result), leaves(result)
        text = f"call {returned} {callee.name}({', '.join(map(str, registers))})"
        if not parts:
            self.do(text)
            return assemble(result, iter(()))
        name = self.write(text)
        names = [name]
        if len(parts) > 1:
            names = [self.write(f"extractvalue {returned} {name}, {i}") for i in range(len(parts))]
        values = (
            Value(self, n, leaf.kind, leaf.width) for n, leaf in zip(names, parts, strict=True)
        )
        return assemble(result, values)

    # Control

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def place(self, label: str) -> None:
        """Begin a block, which the code before it runs on into."""
        self._lines += (f"br label %{label}", f"{label}:")

    def jump(self, label: str) -> None:
        self._lines += (f"br label %{label}", f"{self.label()}:")

    def jump_unless(self, test: Operand, label: str) -> None:
        onward = self.label()
        test = self.constant(test).to(bool)
        self._lines += (f"br {test}, label %{onward}, label %{label}", f"{onward}:")

    def returns(self, value: Any = None) -> None:
        parts = scatter(self, value, self.signature.result)
        result, name = _result_type(self.signature.result), "poison"
        if len(parts) > 1:
            for index, part in enumerate(parts):
                name = self.write(f"insertvalue {result} {name}, {part}, {index}")
        else:
            name = parts[0].name if parts else ""
        self._lines += (f"ret {result} {name}", f"{self.label()}:")

    @contextmanager
    def when(self, test: Operand) -> Iterator[None]:
        end = self.label()
        self.jump_unless(test, end)
        yield
        self.place(end)

    def cases(self, index: Value, number: int) -> Iterator[int]:
        """Write one case in each pass of a `for`. An index out of range runs none."""
        labels, end = [self.label() for _ in range(number)], self.label()
        table = " ".join(f"i64 {case}, label %{label}" for case, label in enumerate(labels))
        self.do(f"switch {index}, label %{end} [{table}]")
        for case, label in enumerate(labels):
            self.do(f"{label}:")
            yield case
            self.do(f"br label %{end}")
        self.do(f"{end}:")

    @contextmanager
    def loop(self, start: Operand, stop: Operand, step: int = 1) -> Iterator[Value]:
        """Count as `range` does."""
        counter = self.variable(self.constant(start))
        top, end = self.label(), self.label()
        self.place(top)
        index: Value = counter.get()
        self.jump_unless(index < stop if step > 0 else index > stop, end)
        yield index
        counter.set(index + step)
        self.jump(top)
        self.place(end)


def _result_type(result: Type) -> str:
    types = [llvm_type(leaf.kind, leaf.width) for leaf in leaves(result)]
    return "void" if not types else types[0] if len(types) == 1 else f"{{{', '.join(types)}}}"
