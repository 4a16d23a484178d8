"""The parts of a Python object that `deepcopy` gets wrong, since each is an alias of other state.

It cuts an array's view loose from the array. It leaves a closure, and a method of a built-in
object, bound to the original's state.
"""

from __future__ import annotations

import dis
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

CODE = (FunctionType, BuiltinFunctionType, MethodType, ModuleType, type, np.ufunc)
_FIXED = (int, float, complex, str, bytes, range, np.generic, type(None))
_DEEPEST_CLOSURE = 4


def contents_of(cell: CellType) -> Iterator[Any]:
    """Its value, unless the variable is not yet bound."""
    with suppress(ValueError):
        yield cell.cell_contents


@lru_cache(1024)
def _rebinds(code: CodeType) -> bool:
    stores = (each.argval for each in dis.get_instructions(code) if each.opname == "STORE_DEREF")
    return not set(code.co_freevars).isdisjoint(stores)


def has_state(function: Any, depth: int = _DEEPEST_CLOSURE) -> bool:
    """Whether a value is a function that rebinds an enclosed variable, or holds what can change."""
    if type(function) is not FunctionType or not (function.__closure__ and depth):
        return False
    held = (each for cell in function.__closure__ for each in contents_of(cell))
    return _rebinds(function.__code__) or any(
        has_state(each, depth - 1)
        if type(each) is FunctionType
        else type(each) is MethodType or not isinstance(each, _FIXED + CODE)
        for each in held
    )


def aliases_among(copied: Sequence[Any]) -> Iterator[Any]:
    """The aliases among some objects that were copied, and among the values that they hold."""
    ids = {*map(id, copied)}
    views = [each for each in copied if type(each) is np.ndarray and type(each.base) is np.ndarray]
    uses = Counter(id(each.base) for each in views)
    yield from (each for each in views if id(each.base) in ids or uses[id(each.base)] > 1)
    yield from (part for whole in copied for part in _parts_of(whole) if _is_bound(part, ids))


def _is_bound(function: Any, copied: set[int]) -> bool:
    """Whether a value is a method or a closure with state, or with a tie to what was copied."""
    if type(function) is BuiltinFunctionType:
        return id(function.__self__) in copied
    cells = function.__closure__ if type(function) is FunctionType else None
    # One that only reads a variable shares it with the one that rebinds it.
    return has_state(function) or not copied.isdisjoint(map(id, cells or ()))


def _parts_of(whole: Any) -> Any:
    if type(whole) is CellType:
        return contents_of(whole)
    return whole.values() if type(whole) is dict else whole if type(whole) in (list, tuple) else ()


def rebuilt(alias: Any, copy_of: Callable[[Any], Any]) -> Any:
    """An alias of the copies of what the given one stands for."""
    if type(alias) is BuiltinFunctionType:
        return getattr(copy_of(alias.__self__), alias.__name__)
    if type(alias) is np.ndarray:
        offset = alias.ctypes.data - alias.base.ctypes.data  # type: ignore[union-attr]
        buffer = copy_of(alias.base).ravel("K")
        return np.ndarray(alias.shape, alias.dtype, buffer, offset, alias.strides)
    cells = tuple(map(copy_of, alias.__closure__))
    function = FunctionType(alias.__code__, alias.__globals__, None, alias.__defaults__, cells)
    function.__kwdefaults__ = alias.__kwdefaults__
    vars(function).update(vars(alias))
    return function
