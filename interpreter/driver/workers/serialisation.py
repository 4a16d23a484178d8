"""Sending values between processes that share a query.

The query travels once, with all that it reaches. Both ends then number its parts alike, so a later
message names a part by its number: data are not sent again, and a part comes back as itself.
"""

from __future__ import annotations

import io
import pickle
import random
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.machinery import PathFinder
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from ....stdlib.errors import LambethError
from ....stdlib.python_objects import can_reduce
from ....stdlib.values import Value
from ...compiler.query_compiler import factory_of
from ...expander.bootstrap import BUILTINS, builtin_name, builtin_value, builtin_var
from ...expander.namespaces import BuiltinNamespace
from ...runtime.functions import source_of
from ...syntax.core_tree import Fn
from ...syntax.vars import Var

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_LRU_CACHE = type(cache(len))


class CannotTravel(LambethError):
    """Something cannot be sent to another process, or sent back."""

    def __init__(self, cause: object) -> None:
        super().__init__(f"this query cannot run on workers ({cause}); use workers=1")

    def __reduce__(self) -> tuple[Any, ...]:
        return CannotTravel, ("",), vars(self)


@contextmanager
def _travelling() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise CannotTravel(error) from error


class SharedParts:
    """The parts of a query that two processes share."""

    def __init__(self, parts: list[Any]) -> None:
        self.parts = parts
        self.numbers = {id(part): number for number, part in enumerate(parts)}

    def pack(self, value: Value) -> bytes:
        with _travelling():
            return _MessagePickler(self.numbers).pack(value)

    def unpack(self, data: bytes) -> Value:
        return _Unpickler(self.parts).unpack(data)


class PackedQuery(SharedParts):
    """A value, packed for workers. `far` says that they may lack the user's own modules."""

    def __init__(self, value: Value, *, far: bool) -> None:
        try:
            self.packer = _QueryPickler(far)
            self.data = self.more(value)
        except CannotTravel:
            if not far:
                raise
            self.packer = _QueryPickler(False)
            self.data = self.more(value)
        super().__init__(self.packer.parts.copy())
        self.listing = self.packer.pack(self.parts)

    def more(self, value: Value) -> bytes:
        """Pack a further value, for the `UnpackedQuery` that has read the earlier ones."""
        with _travelling():
            return self.packer.pack(value)


class UnpackedQuery(SharedParts):
    """A `PackedQuery` as a worker has read it."""

    def __init__(self, data: bytes, listing: bytes) -> None:
        self.reader = _Unpickler([])
        self.value = self.more(data)
        super().__init__(self.more(listing))

    def more(self, data: bytes) -> Value:
        with _travelling():
            return self.reader.unpack(data)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A built-in goes by name. A closure goes as its tree and captures, to be compiled on arrival.

    A later `pack` only refers to the objects that an earlier one has sent.
    """

    def __init__(self) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file)
        self.waiting: list[Var] = []

    def pack(self, value: Value) -> bytes:
        """A value with all the definitions that it reaches."""
        self.file.seek(0)
        self.file.truncate()
        self.dump(value)
        while self.waiting:
            if (var := self.waiting.pop()).bound:
                self.dump((var, var.value))
        self.dump(None)
        return self.file.getvalue()

    def reducer_override(self, value: Value) -> Any:
        if value is BUILTINS:
            return _builtins, ()
        if isinstance(value, BuiltinNamespace):
            return _builtins, (value.name,)
        if name := builtin_name(value):
            return builtin_value, name
        if closure := source_of(value):
            return _rebuild_closure, tuple(closure)
        if isinstance(value, Var):
            if value.builtin:
                return builtin_var, (value.namespace, value.name)
            # Recursion goes through definitions, so their values follow once the trees are whole.
            self.waiting.append(value)
            state = {"dynamic": value.dynamic, "macro": value.macro, "meta": value.meta}
            return Var, (value.namespace, value.name), (None, state)
        return super().reducer_override(value)


class _QueryPickler(_Pickler):
    def __init__(self, far: bool, *, reseeds: bool = True) -> None:
        super().__init__()
        self.far, self.reseeds = far, reseeds
        self.parts: list[Any] = []
        self.modules = set(cloudpickle.list_registry_pickle_by_value())
        self.registered = ExitStack()

    def pack(self, value: Value) -> bytes:
        with self.registered:
            return super().pack(value)

    def reducer_override(self, value: Value) -> Any:
        # Copies of a simulator's own generator would give every worker the same noise.
        if self.reseeds and type(value) in (np.random.RandomState, random.Random):
            return type(value), ()
        if self.reseeds and type(value) is np.random.Generator:
            return np.random.default_rng, ()
        if isinstance(value, ModuleType):
            self.include(value.__name__)
        elif isinstance(value, FunctionType | type):
            self.include(value.__module__)
        self.parts.append(value)
        return super().reducer_override(value)

    def include(self, name: str | None) -> None:
        """Send a module's code along if a worker might not be able to import it."""
        if (top := (name or "__main__").partition(".")[0]) in self.modules:
            return
        self.modules.add(top)
        if not _users_file(top) or top == "__main__":
            return
        module = sys.modules[top]
        if self.far or not PathFinder.find_spec(top):
            cloudpickle.register_pickle_by_value(module)
            self.registered.callback(_unregister, module)


class PythonState(SharedParts):
    """What some Python functions close over, with the user's modules' globals.

    `data` changes if those do. Copies share its `parts`, the objects that cannot be pickled.
    """

    def __init__(self, functions: list[Any]) -> None:
        try:
            self.data = (packer := _PartialPickler(True)).pack(functions)
        except Exception:
            with _travelling():
                self.data = (packer := _PartialPickler(False)).pack(functions)
        super().__init__(packer.opaque)

    def copies(self) -> list[Any]:
        return [*self.unpack(self.data)]


class _EmptyCache:
    """A copy of a function under `functools.lru_cache`. It is made before the function, which
    may call it."""

    function: Any

    def __init__(self, _entries: int) -> None:
        self.results: dict[Any, Any] = {}

    def __call__(self, *given: Any, **named: Any) -> Any:
        if (key := (given, *named.items())) not in self.results:
            self.results[key] = self.function(*given, **named)
        return self.results[key]

    def cache_clear(self) -> None:
        self.results.clear()


def _users_file(top: str) -> str | None:
    """The file of a top-level module, unless it is Lambeth or an installed one."""
    file: str = getattr(sys.modules.get(top), "__file__", None) or ""
    is_own = top == __name__.split(".")[0]
    return None if is_own or file.startswith(_INSTALLED) else file


class _PartialPickler(_QueryPickler):
    """Lists in `opaque` what cannot be pickled, and names it by its place there."""

    def __init__(self, far: bool) -> None:
        super().__init__(far, reseeds=False)
        self.opaque: list[Any] = []

    def reducer_override(self, value: Value) -> Any:
        if type(value) is _LRU_CACHE and _users_file(value.__module__.split(".")[0]) is not None:
            # Its entries cannot be read, so a copy starts empty. Their number shows a change.
            size = value.cache_info().currsize
            return _EmptyCache, (size,), {"function": value.__wrapped__}
        reduced = super().reducer_override(value)
        if reduced is NotImplemented and self._is_opaque(value):
            self.opaque.append(value)
            return _Part, (len(self.opaque) - 1,)
        return reduced

    def _is_opaque(self, value: Value) -> bool:
        if isinstance(value, io.IOBase) and not isinstance(value, io.StringIO | io.BytesIO):
            return True
        return type(value) not in self.dispatch_table and not can_reduce(value)


def reseed_generators(functions: list[Any]) -> None:
    """Give new noise to the generators that some Python functions may use, and to the global ones.

    A module that seeds one as it is imported would otherwise give each worker the same.
    """
    reseed(generators_in(functions), None)


def reseed(generators: list[Any], seed: int | None) -> None:
    """Seed some of Python's and NumPy's generators, and the global ones."""
    np.random.seed(seed)
    random.seed(seed)
    for each in generators:
        if isinstance(each, random.Random):
            each.seed(seed)
        elif isinstance(each, np.random.RandomState):  # It holds a spare normal draw.
            each.set_state(each.get_state(legacy=False) | {"has_gauss": 0})
        else:
            each.state = type(each)(seed).state


def generators_in(functions: list[Any]) -> list[Any]:
    """The generators, of Python's and NumPy's, that some Python functions may use."""
    packer = _PartialPickler(True)
    for function in functions:
        with suppress(Exception):  # It is then searched as far as the fault.
            packer.pack(function)
    kinds = np.random.BitGenerator | np.random.RandomState | random.Random
    return [each for each in packer.parts if isinstance(each, kinds)]


def _unregister(module: ModuleType | None) -> None:
    with suppress(ValueError):  # Another thread's inference has done it.
        cloudpickle.unregister_pickle_by_value(module)


class _MessagePickler(_Pickler):
    def __init__(self, numbers: dict[int, int]) -> None:
        super().__init__()
        self.numbers = numbers

    def reducer_override(self, value: Value) -> Any:
        if (number := self.numbers.get(id(value))) is not None:
            return _Part, (number,)
        return super().reducer_override(value)


class _Part:
    """Stands for a part of the query."""


class _Unpickler(pickle.Unpickler):
    """Reads what one `_Pickler` packed, in order."""

    def __init__(self, parts: list[Any]) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file)
        self.parts = parts

    def unpack(self, data: bytes) -> Value:
        self.file.write(data)
        self.file.seek(0)
        value = self.load()
        while definition := self.load():
            definition[0].value = definition[1]
        self.file.seek(0)
        self.file.truncate()
        return value

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self.parts.__getitem__ if found is _Part else found


def _builtins(*namespace: str) -> Any:
    return BUILTINS.find(*namespace) if namespace else BUILTINS


def _rebuild_closure(node: Fn, captured: tuple[Value, ...]) -> Value:
    return factory_of(node)(*captured)
