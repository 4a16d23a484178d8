"""Python's objects in a run, which must not see what another run does to them.

A run's memory has a version of each object that the run made. A paused run may be resumed many
times, so after a pause Python is given a copy, and the memory leads from the original to that.
An object from outside the run is shared, so it is an error for runs to keep changing one.
"""

from __future__ import annotations

import copyreg
import pickle
import random
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, cast

import numpy as np

from .errors import LambethError
from .mem_and_store import HOLDS_STATE
from .python_aliases import CODE, aliases_among, contents_of, has_state, rebuilt
from .run_state import RUN, Run
from .values import Marker, Table

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
LARGEST_WATCHED = 1 << 20
"""The bytes of an object from outside a run in which changes are looked for."""
_WATCHED_ITEMS = 1000
"""Of a longer array or list in such an object, only about so many items are looked at."""
_UNWATCHED = (int, float, str, bytes, np.ndarray, *CODE)
_CONVERTED = (list, dict, set)
"""Python is given a new one at each call, made from the language's own collection."""
_VERSION = Marker("version")
_PACKAGE = __name__.partition(".")[0] + "."


class Version(NamedTuple):
    original: Any
    """It is kept alive here, so that its id is not used again."""
    newer: Any
    """Its copy, or itself if it has none."""
    stretch: object
    """The stretch of the run, between two pauses, that may change it. None if all runs share it."""
    lease: list[object] | None = None
    """For an object that cannot be copied, the stretch that had it last, in any run."""


def _version(memory: Table, item: Any) -> Version | None:
    return memory.find((_VERSION, id(item)), None)  # type: ignore[no-any-return]


def _record(run: Run, version: Version) -> None:
    run.memory = run.memory.put((_VERSION, id(version.original)), version)


def _stretch(run: Run) -> object:
    run.stretch = run.stretch or object()
    return run.stretch


def is_object(value: Any) -> bool:
    """Whether a value is a Python object whose state a call might change."""
    if value is None or isinstance(value, _UNWATCHED) or type(value) in _CONVERTED:
        return has_state(value)
    return not type(value).__module__.startswith(_PACKAGE)


def latest(memory: Table, item: Any) -> Any:
    """An object as a run with this memory has left it."""
    while (version := _version(memory, item)) and version.newer is not item:
        item = version.newer
    return item


def adopt(item: Any, given: Sequence[Any] = ()) -> Any:
    """Make a new object the current run's own. What it was `given` from outside stays shared."""
    run = RUN.get(None)
    if run and run.inferring and not _version(run.memory, item):
        for each in given:
            if (is_object(each) or isinstance(each, np.ndarray)) and not _version(run.memory, each):
                _record(run, Version(each, each, None))
        if not _version(run.memory, item):
            _record(run, Version(item, item, _stretch(run)))
            run.memory = run.memory.put(HOLDS_STATE, True)
    return item


def is_own(item: Any) -> bool:
    """Whether the current run made an object."""
    run = RUN.get(None)
    return bool(run and (version := _version(run.memory, item)) and version.stretch)


def own_version(item: Any) -> Any:
    """What Python is given for an object: a version that no other run has, if the run made it."""
    run = RUN.get(None)
    if not (run and run.inferring and _version(run.memory, item)):
        return item
    newest = latest(run.memory, item)
    version = _version(run.memory, newest)
    assert version is not None
    if version.stretch is None or version.stretch is run.stretch:
        return newest
    if version.lease is None:
        memory = run.memory
        try:
            copy = _copy_for(run, newest)
        except (TypeError, ValueError, RuntimeError, pickle.PicklingError):
            run.memory = memory
            leases = run.cache.setdefault(_VERSION, {})
            _, lease = leases.setdefault(id(newest), (newest, [version.stretch]))
            version = version._replace(lease=lease)
        else:
            _record(run, Version(item, copy, _stretch(run)))
            return copy
    assert version.lease is not None
    if version.lease[0] is not version.stretch:
        raise LambethError(
            f"this {type(item).__name__} cannot be copied, and another copy of this run has used "
            "it; give its class a __deepcopy__, or use importance, which copies no runs"
        )
    version.lease[0] = _stretch(run)
    _record(run, version._replace(stretch=run.stretch))
    return newest


class RunCopies(dict[int, Any]):
    """The memo of `deepcopy`. Objects that shared a part go on sharing it, whenever copied."""

    def __init__(self, run: Run) -> None:
        # A copy of the run's generator or of NumPy's would repeat its noise.
        streams = vars(run.random).get("generator"), np.random.mtrand._rand
        super().__init__({id(each): each for each in streams})
        self.run = run

    def get(self, key: int, default: Any = None) -> Any:
        version = None if key in self else self.run.memory.find((_VERSION, key), None)
        if version is None:
            return super().get(key, default)
        if version.newer is not version.original:
            return deepcopy(version.newer, self)
        return version.original if version.stretch in (None, self.run.stretch) else default

    @property
    def originals(self) -> list[Any]:
        """All that has been copied, which `deepcopy` keeps alive under the memo's own id."""
        return self.setdefault(id(self), [])  # type: ignore[no-any-return]

    def copy_with(self, item: Any, aliases: list[Any]) -> Any:
        """Closures come first and their cells are filled last, since they may hold the item."""
        for alias in sorted(aliases, key=lambda each: type(each) is not FunctionType):
            if self.get(id(alias)) is None:
                self[id(alias)] = rebuilt(alias, self._copy_part)
                self.originals.append(alias)
        copy = deepcopy(item, self)
        for cell in [each for each in self.originals if type(each) is CellType]:
            for held in contents_of(cell):
                self[id(cell)].cell_contents = self._copy_part(held)
        return copy

    def _copy_part(self, part: Any) -> Any:
        if type(part) is not CellType:
            return part if type(part) is ModuleType else deepcopy(part, self)
        if self.get(id(cell := latest(self.run.memory, part))) is None:
            self[id(cell)] = CellType()
            self.originals.append(cell)
        return self.get(id(cell))


def _copy_for(run: Run, item: Any) -> Any:
    """Copy an object again for as long as more aliases are found in it, and record the copies."""
    stretch, aliases = _stretch(run), {id(item): item} if type(item) is FunctionType else {}
    while True:
        copy = (memo := RunCopies(run)).copy_with(item, [*aliases.values()])
        found = (latest(run.memory, each) for each in aliases_among(memo.originals))
        if not (new := {id(each): each for each in found if id(each) not in aliases}):
            break
        aliases |= new
    for original in memo.originals:
        if (newer := memo[id(original)]) is not original:
            _record(run, Version(original, newer, stretch))
            _record(run, Version(newer, newer, stretch))
    return copy


def call_watched(name: str, call: Callable[[], Any], given: Sequence[Any], run: Run) -> Any:
    """Make a call, and refuse one that keeps changing an object that all runs share.

    One change may only fill a cache. Looking is slow, so it is done ever more seldom.
    """
    shared = [each for each in given if not (isinstance(each, GENERATORS) or is_own(each))]
    if not shared:
        return call()
    calls, changes = run.cache.get(key := (_VERSION, name), (0, 0))
    run.cache[key] = calls + 1, changes
    if calls > 4 and calls & (calls - 1):
        return call()
    before, result = [*map(_fingerprint, shared)], call()
    for each, old in zip(shared, before, strict=True):
        if old is not None and _fingerprint(each) != old:
            if changes:
                raise LambethError(
                    f"{name} changes a {type(each).__name__} that was made outside the query, so "
                    "each run would see the others' changes; make the object inside the query"
                )
            run.cache[key] = calls + 1, 1
    return result


def owner_of(function: Any) -> Any:
    """The object whose state a callable has: a method's owner, or else itself."""
    return function.__self__ if isinstance(function, MethodType | BuiltinFunctionType) else function


def can_reduce(item: Any) -> bool:
    """Whether pickle can take an object apart, as it cannot a lock, a generator or a connection."""
    if isinstance(item, FunctionType | type) or type(item) in copyreg.dispatch_table:
        return True
    try:
        item.__reduce_ex__(4)
    except Exception:
        return False
    return True


class _Digest:
    def __init__(self) -> None:
        self.size = self.checksum = 0

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes
        self.checksum = zlib.crc32(data, self.checksum)
        if self.size > LARGEST_WATCHED:
            raise OverflowError


class _StatePickler(pickle.Pickler):
    def persistent_id(self, item: Any) -> Any:
        if type(item) is np.ndarray and item.size > 2 * _WATCHED_ITEMS:
            return item.flat[
                :: item.size // _WATCHED_ITEMS
            ], item.dtype.kind in "fiub" and item.sum()
        if type(item) is list and len(item) > 2 * _WATCHED_ITEMS:
            return len(item), item[:: len(item) // _WATCHED_ITEMS]
        return None

    def reducer_override(self, item: Any) -> Any:
        """To draw from a generator is no change, and code is known by its identity."""
        if isinstance(item, GENERATORS):
            return int, ()
        if item is not int and (isinstance(item, FunctionType | type) or not can_reduce(item)):
            return int, (id(item),)
        if type(item).__module__ not in ("builtins", "numpy") and hasattr(item, "__dict__"):
            # Its class need not be one that can be imported.
            _, *state = cast(Any, item).__reduce_ex__(4)
            return int, (), [[*each] if isinstance(each, Iterator) else each for each in state]
        return NotImplemented


def _fingerprint(item: Any) -> int | None:
    """A checksum of an object's state, or of the start of a large one, unless it cannot be read."""
    pickler = _StatePickler(digest := _Digest(), pickle.HIGHEST_PROTOCOL)
    try:
        with suppress(OverflowError):
            pickler.dump(item)
    except Exception:
        return None
    return digest.checksum
