"""Values crossing between the language and Python."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from contextvars import Context, copy_context
from fractions import Fraction
from functools import partial
from io import IOBase
from typing import Any

import numpy as np

from ...stdlib.errors import LambethError
from ...stdlib.mem_and_store import Remembering
from ...stdlib.python_objects import adopt, call_watched, is_object, is_own, own_version, owner_of
from ...stdlib.registry import DeclaresEffect, Effect, primitive_of
from ...stdlib.run_state import RUN, current_run
from ...stdlib.values import (
    Char,
    Collection,
    Keyword,
    Map,
    Set,
    Symbol,
    TextColumnMap,
    TextMap,
    Value,
    Vector,
    brief,
    lazily,
    map_of,
    ratio,
    realize,
    sequence_of,
    set_of,
    vector_of,
)
from ..syntax.vars import Var
from .error_positions import located
from .functions import Query, node_of

_SAME = frozenset({type(None), bool, int, float, str})


class ForeignError(LambethError):
    """A Python function raised an exception."""


class Foreign(DeclaresEffect):
    """A Python callable in the language. Trailing `:name value` pairs are keywords."""

    is_method = False
    """Whether the program named the object whose method it is."""

    def __init__(self, function: Callable[..., Any], name: str = "", *, pure: bool = False) -> None:
        self.function = function
        self.name = name or getattr(function, "__name__", "a Python function")
        self.effect = Effect.PURE if pure else Effect.RANDOM

    def __call__(self, *arguments: Value) -> Value:
        keywords = {}
        while len(arguments) > 1 and type(arguments[-2]) is Keyword:
            keywords[arguments[-2].text.replace("-", "_")] = to_python(arguments[-1])
            arguments = arguments[:-2]
        if self.effect:
            current_run().random.note_foreign(self.name)
        given = [*map(to_python, arguments)]
        try:
            return self._call(given, dict(reversed(keywords.items())))
        except LambethError:
            raise
        except Exception as error:
            raise ForeignError(f"{self.name} raised {type(error).__name__}: {error}") from error

    def _call(self, given: list[Any], keywords: dict[str, Any]) -> Value:
        run, function = RUN.get(None), self.function
        if not (run and run.inferring and self.effect):
            return from_python(function(*given, **keywords))
        if is_own(owner := owner_of(function)):
            newest = own_version(owner)
            function = newest if owner is function else getattr(newest, function.__name__)
        # A function's own variables are its author's business, but not an object that it is given.
        handled = [*given, *keywords.values(), *[owner_of(function)] * self.is_method]
        if objects := [*filter(is_object, handled)]:
            result = call_watched(self.name, partial(function, *given, **keywords), objects, run)
        else:
            result = function(*given, **keywords)
        if type(result) in _SAME:
            return result
        return adopted(from_python(result), handled)

    def __repr__(self) -> str:
        return f"#<python {self.name}>"


def adopted(value: Value, given: list[Any]) -> Value:
    """Give the current run the Python objects in what a call returned."""
    if type(value) is Foreign:
        # A closure may read a variable that another rebinds.
        if is_object(owner := owner_of(value.function)) or getattr(owner, "__closure__", None):
            adopt(owner, given)
    elif isinstance(value, Map | Vector):
        if not _SAME.issuperset(map(type, value)):
            for each in value:
                adopted(each, given)
    elif is_object(value):
        adopt(value, given)
    return value


class Exported:
    """A function of the language as a Python callable."""

    def __init__(self, function: Callable[..., Value]) -> None:
        self.function = function
        self.context = copy_context()

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        for name, value in keywords.items():
            arguments += Keyword(name.replace("_", "-")), value
        with located():
            return within(
                self.context, lambda: to_python(self.function(*map(from_python, arguments)))
            )

    def __deepcopy__(self, memo: dict[int, Any]) -> Exported:
        return self

    def __repr__(self) -> str:
        return brief(self.function)


def named(value: Any, name: str, *, pure: bool) -> Value:
    """A Python value that is to be bound to a name."""
    converted = from_python(value)
    return Foreign(converted.function, name, pure=pure) if type(converted) is Foreign else converted


def within(context: Context, action: Callable[[], Any]) -> Any:
    """Do something that may run the language's code: in the current run, or else in `context`."""
    return action() if RUN.get(None) else context.copy().run(action)


def to_python(value: Value) -> Any:
    if type(value) in _SAME:
        return value
    if isinstance(value, Keyword | Symbol | Char):
        return value.text
    if isinstance(value, Map):
        return _whole({python_key(key): to_python(item) for key, item in value.items()}, value)
    if isinstance(value, Set):
        return _whole(set(map(python_key, value)), value)
    if isinstance(value, Collection):
        items = realize(value)
        return list(items if _SAME.issuperset(map(type, items)) else map(to_python, items))
    if isinstance(value, Foreign):
        return own_version(value.function)
    if getattr(type(value), "adapts", False):
        return value.original
    if isinstance(value, Remembering) or node_of(value) or primitive_of(value):
        return Exported(value)
    return own_version(value)


def python_key(value: Value) -> Any:
    """A value as Python can hash it."""
    if isinstance(value, np.ndarray):
        return tuple(map(python_key, realize(value)))
    if isinstance(value, Collection):
        return (frozenset if isinstance(value, Map | Set) else tuple)(map(python_key, value))
    return to_python(value)


def _whole(converted: Any, original: Map | Set) -> Any:
    if len(converted) < len(original):
        raise LambethError(f"{brief(original)} has keys that Python cannot tell apart")
    return converted


def from_python(value: Any) -> Value:
    if type(value) in _SAME or isinstance(value, Collection | Keyword | Query | Var | Foreign):
        return value
    if isinstance(value, np.ndarray):
        return _from_array(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _from_time(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple):
        return vector_of(value if _SAME.issuperset(map(type, value)) else map(from_python, value))
    if isinstance(value, Mapping):
        if all(isinstance(key, str) for key in value):
            return TextMap({str(key): from_python(item) for key, item in value.items()})
        return map_of((from_python(key), from_python(item)) for key, item in value.items())
    if isinstance(value, set | frozenset):
        return set_of(map(from_python, value))
    if isinstance(value, range):
        return sequence_of(value)
    if isinstance(value, Fraction):
        return ratio(value.numerator, value.denominator)
    if isinstance(value, Exported):
        return value.function
    if (pandas := sys.modules.get("pandas")) and _is_from_pandas(type(value)):
        return _from_pandas(value, pandas)
    if isinstance(value, Iterator) and not (isinstance(value, IOBase) and value.writable()):
        return lazily(map(from_python, value))
    if callable(value) and not (
        node_of(value) or primitive_of(value) or isinstance(value, DeclaresEffect)
    ):
        return Foreign(value)
    if hasattr(value, "rvs") or hasattr(value, "sample"):
        from .python_distributions import adapted

        return adapted(value, from_python, to_python)
    return value


def _from_array(array: np.ndarray) -> Value:
    """Numbers are copied into bytes, which nobody can change, unless they are there already."""
    if array.dtype.kind in "mM" and array.ndim and not np.ma.is_masked(array):
        return vector_of(map(from_python, np.asarray(array)))
    if array.ndim == 0 and not np.ma.is_masked(array):
        return from_python(np.asarray(array)[()])
    if array.dtype.kind not in "biuf" or np.ma.is_masked(array):
        return from_python(array.tolist())
    owner: Any = array
    while type(owner) is np.ndarray and not owner.flags.writeable:
        owner = owner.base
    if type(owner) is bytes:
        return array.view()
    native = np.asarray(array, array.dtype.newbyteorder("="))
    return np.ndarray(native.shape, native.dtype, native.tobytes())


def _from_time(time: np.datetime64 | np.timedelta64) -> Value:
    """A time as Python's own, unless that would lose its nanoseconds or its months."""
    if type(item := time.item()) is not int:
        return item
    is_fine = np.datetime_data(time.dtype)[0] in ("ns", "ps", "fs", "as")
    if is_fine and (coarse := time.astype(f"{time.dtype.kind}8[us]")) == time:
        return coarse.item()
    return time


def _is_from_pandas(kind: type) -> bool:
    return any(each.__module__.startswith("pandas") for each in kind.__mro__)


def _from_pandas(value: Any, pandas: Any) -> Value:
    if isinstance(value, pandas.DataFrame):
        return _from_frame(value, pandas)
    if not isinstance(value, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
        return None if value is pandas.NA or value is pandas.NaT else value
    if value.dtype.kind in "mM" or pandas.isna(value).any():
        cells = zip(value.astype(object), pandas.isna(value), strict=True)
        return Vector(tuple(None if is_gap else from_python(cell) for cell, is_gap in cells))
    return _from_array(value.to_numpy())


def _from_frame(frame: Any, pandas: Any) -> TextColumnMap:
    """A DataFrame's columns, after any levels of its index that have names of their own."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    columns = {}
    for name, column in [*((n, frame.index.get_level_values(n)) for n in levels), *frame.items()]:
        if str(name) in columns:
            raise LambethError(f"two columns of the DataFrame are named {str(name)!r}; rename one")
        columns[str(name)] = _from_pandas(column, pandas)
    return TextColumnMap(columns)
