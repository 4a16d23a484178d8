"""From the text of a module to functions that Python can call. Only this file imports llvmlite."""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays_and_types import (
    ARRAY_TYPES,
    SOURCE,
    ArrayType,
    RecordType,
    Signature,
    Static,
    Type,
    leaves,
    type_of,
)
from .registers import Pointer

LANES = 8
"""The length of every vector. LLVM splits one to fit narrower registers, so the order of draws and
of sums does not depend on the CPU."""

_LARGE_INTEGER = re.compile(r" -?\d{7,}(?![\w.])")
_CLOSE = 1 << 12
_C_TYPES: dict[type, Any] = {
    float: ctypes.c_double,
    int: ctypes.c_int64,
    bool: ctypes.c_uint8,
    Pointer: ctypes.c_void_p,
}


class Host(NamedTuple):
    triple: str
    cpu: str
    features: str


@cache
def _llvm() -> Any:
    import llvmlite.binding as llvm  # type: ignore[import-untyped]

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if sys.platform == "win32":  # Elsewhere the process's own symbols include the C library's.
        llvm.load_library_permanently("ucrtbase.dll")
    return llvm


@cache
def host() -> Host:
    llvm = _llvm()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot ask on every platform.
        features = ""
    return Host(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def _target_machine(quick: bool) -> Any:
    triple, cpu, features = host()
    target = _llvm().Target.from_triple(triple)
    return target.create_target_machine(cpu, features, opt=0 if quick else 1, jit=True)


def _parse(text: str, machine: Any) -> Any:
    module = _llvm().parse_assembly(text)
    module.triple, module.data_layout = host().triple, str(machine.target_data)
    return module


def _optimise(text: str, machine: Any, quick: bool) -> Any:
    llvm, module = _llvm(), _parse(text, machine)
    module.verify()
    # The code is written as it should run, so LLVM's full pipeline costs much and gains nothing.
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    if not quick:
        passes.add_simplify_cfg_pass()
    passes.add_dead_code_elimination_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0)))
    return module


@lru_cache(maxsize=32)
def load(text: str, *, quick: bool = False) -> Any:
    """An engine that holds the module's machine code for as long as it lives.

    A query that is inferred again gives the same text, and its code holds no state.
    """
    machine = _target_machine(quick)
    engine = _llvm().create_mcjit_compiler(_optimise(text, machine, quick), machine)
    engine.finalize_object()
    return engine


def load_through_cache(text: str, *, quick: bool = False) -> Any:
    """Like `load`, for a module that owes nothing to a user's program, and so may go on disk."""
    from .object_cache import cached_object

    llvm, machine = _llvm(), _target_machine(quick)
    text, symbols = _with_symbols_for_addresses(text)
    declarations = "".join(f"@{name} = external global [0 x i8]\n" for name in symbols.values())
    code = cached_object(
        f"{_compiler_version()} {host()} {quick} {text}",
        lambda: machine.emit_object(_optimise(declarations + text, machine, quick)),
    )
    declared = _parse(declarations, machine)
    engine = llvm.create_mcjit_compiler(declared, machine)
    for address, name in symbols.items():
        engine.add_global_mapping(declared.get_global_variable(name), address)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _with_symbols_for_addresses(text: str) -> tuple[str, dict[int, str]]:
    """Leave to the linker each integer that may be an address, so the text suits every process.

    Sizes, tags and masks lie close to a multiple of 2^32, and stay for LLVM to fold. A wrong guess
    either way costs only time.
    """
    symbols: dict[int, str] = {}

    def replace(match: re.Match[str]) -> str:
        number = int(match[0]) % (1 << 64)
        if (number + _CLOSE) % (1 << 32) < 2 * _CLOSE:
            return match[0]
        return f" ptrtoint (ptr @{symbols.setdefault(number, f'linked.{len(symbols)}')} to i64)"

    return _LARGE_INTEGER.sub(replace, text), symbols


@cache
def _compiler_version() -> str:
    """This file's source counts, as it chooses LLVM's passes and options."""
    source = Path(__file__).read_text("utf-8")
    return f"{sys.modules['llvmlite'].__version__} {_llvm().llvm_version_info} {source}"


class RandomState:
    """The words of a native generator."""

    state: NDArray[np.int64]


class Routine:
    """A compiled function. From Python it may return a number, a bool or nothing."""

    def __init__(
        self, address: int, signature: Signature, owner: object, prototype: Any = ctypes.CFUNCTYPE
    ) -> None:
        self.address = address
        self.signature = signature
        self._owner = owner
        parameters = [leaf for parameter in signature.parameters for leaf in leaves(parameter)]
        results = leaves(signature.result)
        self._function = prototype(
            _C_TYPES[results[0].kind] if results else None,
            *(_C_TYPES[leaf.kind] for leaf in parameters),
        )(address)

    def __call__(self, *arguments: Any) -> Any:
        return self.bind(*arguments)()

    def call_flat(self, *arguments: Any) -> Any:
        """A quicker call, on only arrays and numbers, which are known to be of the right types."""
        words: list[Any] = []
        for each in arguments:
            words += (_address_of(each), len(each)) if type(each) is np.ndarray else (each,)
        return self._function(*words)

    def bind(self, *arguments: Any) -> Callable[..., Any]:
        """Check and convert the first arguments once. Those left to give must be numbers."""
        if len(leaves(self.signature.result)) > 1:
            raise TypeError("a native function cannot return several values to Python")
        words: list[Any] = []
        _add_words(words, arguments, self.signature.parameters[: len(arguments)])
        return partial(self._run, words, arguments)

    def _run(self, words: list[Any], _alive: object, *numbers: float) -> Any:
        result = self._function(*words, *numbers)
        return bool(result & 1) if self.signature.result is bool else result


def array_type(array: NDArray[Any]) -> ArrayType:
    if array.ndim != 1 or not array.flags.c_contiguous or array.dtype.type not in ARRAY_TYPES:
        raise TypeError("native code takes flat, contiguous arrays of floats, ints or bools")
    return ARRAY_TYPES[array.dtype.type]


def argument_type(argument: Any) -> Type:
    """The type that a Python value has in native code."""
    if isinstance(argument, np.ndarray):
        return array_type(argument)
    if isinstance(argument, RandomState):
        return SOURCE
    if isinstance(argument, Routine):
        return argument.signature
    if isinstance(argument, tuple):
        return RecordType(type(argument), tuple(map(argument_type, argument)))
    return type_of(argument.item() if isinstance(argument, np.generic) else argument)


def _add_words(words: list[Any], arguments: Iterable[Any], types: Iterable[Type]) -> None:
    """Small jobs make many calls, so this is written for speed."""
    for argument, wanted in zip(arguments, types, strict=True):
        if type(wanted) is RecordType:
            _add_words(words, argument, wanted.fields)
        elif not isinstance(wanted, ArrayType | Signature | Static):
            words.append((wanted if type(wanted) is type else leaves(wanted)[0].kind)(argument))
        elif (found := argument_type(argument)) is not wanted and found != wanted:
            raise TypeError(f"expected {wanted}, but found {found}")
        elif type(wanted) is ArrayType:
            array = argument.state if wanted.random else argument
            words += _address_of(array), len(array)
        elif type(wanted) is Signature:
            words.append(argument.address)


def _address_of(array: NDArray[Any]) -> int:
    if array.size and array.flags.writeable:  # Several times quicker than NumPy's `ctypes`.
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    return array.ctypes.data
