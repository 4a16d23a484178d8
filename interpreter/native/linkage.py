"""How machine code reaches the runtime, and Python.

A routine is compiled when it is first called, once in a process, so a path that no run takes costs
nothing. Machine code holds Python's lock and calls Python directly. An exception there, such as
Ctrl-C, leaves all native calls by `longjmp`, and comes out of `Machine.call`.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import Any, NamedTuple, cast

import numpy as np

from ..llvm import Builder, LLVMModule, Routine, Value, call
from ..llvm.arrays_and_types import Type
from ..llvm.machine_code import argument_type
from .words import (
    ANSWER,
    CATCHER,
    ESCAPE,
    LIMIT,
    REQUEST,
    SERVER,
    THROWN,
    TOP,
    Function,
    Word,
    at,
    header,
    inline,
)

_OPERANDS = 4
PROTOTYPE: tuple[Type, ...] = (int,) * (_OPERANDS + 2)
"""The machine, the operands, and the routine's own slot, which tells the stub what to compile."""
_KINDS: dict[str, type] = {"float": float, "bool": bool}
_SLOTS = np.zeros(4096, np.int64)
_ASK = 0
_SOURCES: list[Any] = [None]
_COMPILED: list[Routine] = []


class PythonRequest(NamedTuple):
    """A function to call on so many values, or the name of a machine's method to call on ints."""

    function: Any
    operands: int


REQUESTS: dict[int, PythonRequest] = {}
"""By `id`, which the linker fills in, so kept code does not depend on the order of requests."""


@cache
def _request_number(function: Any, operands: int) -> int:
    request = PythonRequest(function, operands)
    REQUESTS[id(request)] = request
    return id(request)


def kinds_of(function: Any) -> tuple[list[type], type]:
    """The kinds of a runtime function's parameters after the machine, and of its result."""
    *parameters, result = (_KINDS.get(each, int) for each in function.__annotations__.values())
    return parameters[1:], result


def as_bits(value: Value) -> Value:
    return value.bits() if value.kind is float else value.to(int)


def from_bits(value: Value, kind: type) -> Value:
    return value.bits() if kind is float else value.to(kind)


@inline
def call_slot(machine: Any, slot: Any, *operands: Any, attributes: str = "") -> int:
    """Call a routine by its slot. A float goes in and comes out as its bits."""
    code = machine.code
    given = [str(as_bits(code.constant(each))) for each in operands]
    given += ["i64 poison"] * (_OPERANDS - len(given))
    address = at(code.constant(_SLOTS.ctypes.data))[slot]
    target = code.write(f"inttoptr {address} to ptr")
    text = f"call i64 {target}({machine}, {', '.join(given)}, {code.constant(slot)}) {attributes}"
    return cast(int, code.value(text, int))


def reserve_slots(*functions: Any) -> int:
    """Give consecutive slots to functions in the typed subset, and return the first."""
    _SOURCES.extend(functions)
    return _SOURCES.index(functions[0], len(_SOURCES) - len(functions))


def routine(function: Function, attributes: str = "") -> Function:
    """Keep a function out of line. It takes the machine and up to four numbers, all annotated."""
    slot = reserve_slots(function)
    parameters, result = kinds_of(function)

    @wraps(function)
    def emit(machine: Value, *operands: Any) -> Value:
        pairs = zip(operands, parameters, strict=True)
        given = (machine.code.constant(each).to(kind) for each, kind in pairs)
        bits: Any = call_slot(machine, slot, *given, attributes=attributes)
        return from_bits(bits, result)

    return cast(Function, inline(emit))


def rare_routine(function: Function) -> Function:
    """A routine that is off the usual path."""
    return routine(function, "cold")


@inline
def in_python(machine: int, function: Any, *operands: Any) -> Word:
    """The value of a Python function on up to three values, or of a machine's method, given by
    its name, on up to three ints."""
    number = _request_number(function, len(operands))
    return call_slot(machine, _ASK, number, *operands, attributes="cold")


@inline
def allocate(machine: Any, kind: int, raw: int, size: Any, shift: Any = 0) -> Word:
    """A record of `size` words in all, whose fields the caller must fill."""
    code, registers = machine.code, at(machine)
    record: Any = registers[TOP]
    end = record + size * 8
    with code.when(end > registers[LIMIT]):
        in_python(machine, "overflow", size)
        code.do("unreachable")
        code.do(f"{code.label()}:")
    registers[TOP] = end
    at(record)[0] = header(kind, raw, size, shift)
    return cast(Word, record)


@inline
def new_record(machine: Any, kind: int, raw: int, *fields: Any) -> Word:
    """A record of these fields, of which the first `raw` are not words."""
    record = allocate(machine, kind, raw, 1 + len(fields))
    words: Any = at(record)
    for place, field in enumerate(fields, 1):
        words[place] = as_bits(machine.code.constant(field))
    return record


@inline
def run_code(machine: Any, address: Any, frame: Any, value: Any) -> Word:
    """Run a program's code until it pauses or ends."""
    code = machine.code
    target = code.write(f"inttoptr {address} to ptr")
    operands = padded_arguments(code, (machine, frame, value, 0))
    return cast(Word, code.value(f"call i64 {target}({operands})", int))


def padded_arguments(code: Builder, arguments: Sequence[Any]) -> str:
    given = [str(code.constant(each)) for each in arguments]
    return ", ".join(given + ["i64 poison"] * (len(PROTOTYPE) - len(given)))


@inline
def set_jump(machine: Any, register: int) -> bool:
    """Keep in a register a place to come back to. It is false, and true when jumped to."""
    code = machine.code
    code.linkage = "exported"  # A function that returns twice cannot be inlined.
    buffer = code.reserve("[64 x i64], align 16")
    at(machine)[register] = code.value(f"ptrtoint ptr {buffer} to i64", int)
    code.module.declare("i32 @_setjmp(ptr) returns_twice")
    jumped = code.write(f"call i32 @_setjmp(ptr {buffer}) returns_twice")
    return cast(bool, code.value(f"icmp ne i32 {jumped}, 0", bool))


def _jump(code: Builder, buffer: Any) -> None:
    code.module.declare("void @_longjmp(ptr, i32) noreturn")
    code.do(f"call void @_longjmp(ptr {code.write(f'inttoptr {buffer} to ptr')}, i32 1)")


def _python_api(name: str) -> str:
    address = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
    return f"inttoptr (i64 {address} to ptr)"


@cache
def install_stubs() -> None:
    """Compile the call into Python, and the stub that stands in every other slot."""
    module = LLVMModule()
    code = module.function("ask", PROTOTYPE, int)
    machine, *operands, _ = code.parameters
    registers: Any = at(machine)
    for place, operand in enumerate(operands):
        registers[REQUEST + place] = operand
    outcome = code.value(f"call i64 {_python_api('PyObject_CallNoArgs')}({registers[SERVER]})", int)
    with code.when(outcome.equals(0)):
        _jump(code, registers[ESCAPE])
    code.do(f"call void {_python_api('Py_DecRef')}({outcome})")
    with code.when(registers[THROWN]):
        _jump(code, registers[CATCHER])
    code.returns(registers[ANSWER])

    code = module.function("stub", PROTOTYPE, int)
    machine, *operands, slot = code.parameters
    in_python(machine, "link_routine", slot)
    code.returns(call_slot(machine, slot, *operands))
    compiled = module.compile(is_generic=True)
    _COMPILED.extend(compiled.values())
    _SLOTS[:] = compiled["stub"].address
    _SLOTS[_ASK] = compiled["ask"].address


def compile_routine(slot: int) -> None:
    function, module = _SOURCES[slot], LLVMModule()
    code = module.function("routine", PROTOTYPE, int)
    machine, *operands = code.parameters
    parameters, kind = kinds_of(function)
    result = call(code, function, machine, *map(from_bits, operands, parameters))
    code.returns(0 if result is None else as_bits(code.constant(result).to(kind)))
    _inline_outermost(module)
    _COMPILED.append(compiled := module.compile(is_generic=True)["routine"])
    _SLOTS[slot] = compiled.address


def _inline_outermost(module: LLVMModule) -> None:
    """The function that was translated last is the one that the wrapper calls."""
    if module.functions[-1].linkage == "internal":
        module.functions[-1].linkage = "inline"


_FLAT_ENTRIES: dict[tuple[Any, ...], Routine] = {}


def call_entry(function: Callable[..., Any], *arguments: Any) -> int:
    """Call a function of a machine and more. A sweep makes many calls on arrays and numbers."""
    kinds = [
        (each.dtype, each.ndim, each.flags.c_contiguous) if type(each) is np.ndarray else type(each)
        for each in arguments
    ]
    if found := _FLAT_ENTRIES.get(key := (function, *kinds)):
        return int(found.call_flat(*arguments))
    found = entry_point(function, tuple(map(argument_type, arguments)))
    if all(type(each) in (np.ndarray, int, float) for each in arguments):
        _FLAT_ENTRIES[key] = found
    return int(found(*arguments))


@cache
def entry_point(function: Callable[..., Any], types: tuple[Type, ...]) -> Routine:
    """A function of a machine and more, compiled so that Python's exceptions can leave it."""
    module = LLVMModule()
    code = module.function("entry", types, int)
    jumped: Any = set_jump(code.parameters[0], ESCAPE)
    with code.when(jumped):
        code.returns(0)
    result = call(code, function, *code.parameters)
    code.returns(0 if result is None else result)
    if len(module.functions) > 1:
        module.functions[-1].linkage = "exported"
    compiled = module.compile(is_generic=True)["entry"]
    return Routine(compiled.address, compiled.signature, compiled, ctypes.PYFUNCTYPE)
