"""Maps, sets and vectors: looking inside them, and building them in bulk."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from itertools import islice
from operator import itemgetter

import numpy as np

from ..errors import LambethError, OutOfRange
from ..registry import Library
from ..values import (
    EMPTY,
    MISSING,
    NO_DEFAULT,
    Cell,
    ColumnMap,
    Map,
    Seq,
    Set,
    Slice,
    Value,
    Vector,
    as_key,
    brief,
    is_lazy,
    iterate,
    lazily,
    map_of,
    realize,
    set_of,
    unrolled,
    vector_of,
)
from ..values.maps import DISGUISED_TYPES
from ..values.sequences import at_most
from ..values.vectors import WIDTH
from .collections import assoc, conj, get, nth, rest, vec
from .queues import EMPTY_QUEUE, Queue
from .sorted import Sorted

define = Library("clojure.core")
_PLAIN_TABLES = frozenset({Map, Set})


def dict_keys(items: tuple[Value, ...]) -> Iterable[Value]:
    """Each item's `as_key`, which most items are themselves."""
    return items if DISGUISED_TYPES.isdisjoint(map(type, items)) else map(as_key, items)


def as_map(value: Value) -> Map:
    """A map, nil as an empty one, or the map of a sequence of entries."""
    if isinstance(value, Map):
        return value
    if value is not None and not isinstance(value, Seq):
        raise LambethError(f"{brief(value)} is not a map")
    return into(Map({}), value)  # type: ignore[no-any-return]


@define("keys")
def keys(entries: Value) -> Cell | None:
    """A map's keys, or nil if it has none."""
    return lazily(map(key, entries)).cell() if isinstance(entries, Seq) else _column(entries, 0)


@define("vals")
def values(entries: Value) -> Cell | None:
    """A map's values in the order of its keys, or nil if it has none."""
    return lazily(map(val, entries)).cell() if isinstance(entries, Seq) else _column(entries, 1)


def _column(entries: Value, place: int) -> Cell | None:
    if type(entries) is Map and entries.below is None and 0 < entries.size <= WIDTH:
        found = (*entries.top.values(),) if place else (*entries.top,)
        if place or tuple not in map(type, found):
            return Slice(found)
    table = as_map(entries)
    pairs = table.entries if place else table.items
    return unrolled(len(table), lambda: map(itemgetter(place), pairs()))


@define("key")
def key(entry: Value) -> Value:
    """The key of a map's entry."""
    return entry.tail[0] if type(entry) is Vector and len(entry.tail) == 2 else nth(entry, 0)


@define("val")
def val(entry: Value) -> Value:
    """The value of a map's entry."""
    return entry.tail[1] if type(entry) is Vector and len(entry.tail) == 2 else nth(entry, 1)


def _contains(keyed: Value, key: Value) -> bool:
    if type(keyed) in _PLAIN_TABLES and type(key) not in DISGUISED_TYPES:
        return key in keyed.top if keyed.below is None else keyed.find(key) is not MISSING
    return contains(keyed, key)


@define("contains?", inline={2: _contains})
def contains(collection: Value, key: Value) -> bool:
    """Whether a map has a key, a set a member, or a vector an index."""
    if isinstance(collection, (Map, Set)):
        return collection.lookup(key, MISSING) is not MISSING
    if isinstance(collection, Seq):
        raise LambethError("contains? looks for a key; to search a sequence, use (some #{x} xs)")
    return get(collection, key, MISSING) is not MISSING


@define("find")
def find(collection: Value, key: Value) -> Vector | None:
    """The entry `[key value]` for a key, or nil."""
    value = get(collection, key, MISSING)
    return None if value is MISSING else Vector((key, value))


@define("get-in")
def get_in(collection: Value, path: Value, default: Value = NO_DEFAULT) -> Value:
    """The value at a path of keys in nested collections, or `default`."""
    if default is NO_DEFAULT:
        return reduce(get, iterate(path), collection)
    for key in iterate(path):
        if (collection := get(collection, key, MISSING)) is MISSING:
            return default
    return collection


@define("assoc-in")
def assoc_in(collection: Value, path: Value, value: Value) -> Value:
    """Nested collections with a value at a path of keys. Missing levels become maps."""
    first, *others = realize(path) or (None,)
    levels = [(collection, first)]
    for key in others:
        levels.append((get(*levels[-1]), key))
    for level, key in reversed(levels):
        value = (
            level.assoc(key, value) if type(level) in (Map, Vector) else assoc(level, key, value)
        )
    return value


@define("dissoc", "dissoc!")
def dissoc(entries: Value, *keys: Value) -> Value:
    """A map without some keys."""
    for key in keys if entries is not None else ():
        entries = as_map(entries).dissoc(key)
    return entries


@define("disj", "disj!")
def disj(members: Value, *unwanted: Value) -> Value:
    """A set without some members."""
    if members is not None and not isinstance(members, Set):
        raise LambethError(f"disj takes a set, not {brief(members)}")
    return None if members is None else reduce(Set.disj, unwanted, members)


@define("select-keys")
def select_keys(entries: Value, keys: Value) -> Map:
    """The map of only those entries whose keys are given."""
    kept = map_of((k, v) for k in realize(keys) if (v := get(entries, k, MISSING)) is not MISSING)
    return entries.as_strict(kept) if isinstance(entries, ColumnMap) else kept


@define("merge")
def merge(*maps: Value) -> Value:
    """The entries of all the maps. For a key in several, the last one's value wins."""
    merged = maps[0] if maps else None
    if merged is None and any(each is not None for each in maps):
        merged = Map({})
    for each in maps[1:] if merged is not None else ():
        if type(merged) is type(each) is Map and merged.size <= WIDTH * each.size:
            merged = Map(merged.flat() | each.flat())
        else:
            merged = conj(merged, each)
    return merged


@define("zipmap")
def zipmap(keys: Value, values: Value) -> Map:
    """The map of each key to the value in the same place."""
    if is_lazy(keys) and is_lazy(values):
        return map_of(realize(lazily(zip(keys, values, strict=False))))
    return map_of(zip(iterate(keys), iterate(values), strict=False))


@define("frequencies")
def frequencies(collection: Value) -> Map:
    """The map of each distinct item to the number of times that it appears."""
    counts: Counter[Value] = Counter()
    collection = iterate(collection)
    while batch := tuple(islice(collection, 4096)):
        counts.update(dict_keys(batch))
    return Map(dict(counts))


@define("%group-by-keys")
def group_by_keys(keys: Value, items: Value) -> Map:
    groups: dict[Value, list[Value]] = {}
    for key, item in zip(dict_keys(realize(keys)), iterate(items), strict=True):
        groups.setdefault(key, []).append(item)
    return Map({key: vector_of(group) for key, group in groups.items()})


@define("%into")
def into(target: Value, source: Value) -> Value:
    if type(target) is Map and target.size <= WIDTH and is_lazy(source):
        return _with_entries(target, at_most(iterate(source)))  # Each pair is freed at once.
    items = realize(source)
    # Copying the target is quicker than adding one by one, unless it is much the larger.
    if type(target) in (Vector, Set, Map) and len(target) <= WIDTH * len(items):
        if type(target) is Vector:
            return Vector(target.items() + items)
        if type(target) is Set:
            return Set(target.flat() | set_of(items).top)
        return _with_entries(target, items)
    return conj(target, *items)


def _with_entries(target: Map, items: Iterable[Value]) -> Map:
    entries = target.flat().copy()
    for item in items:
        if type(item) is Vector and len(pair := item.tail) == 2 and item.tree is None:
            entries[as_key(pair[0]) if type(pair[0]) in DISGUISED_TYPES else pair[0]] = pair[1]
        else:
            entries |= Map({}).conj(item).flat()
    return Map(entries)


@define("empty")
def empty(collection: Value) -> Value:
    """An empty collection of the same kind, or nil."""
    if isinstance(collection, Sorted):
        return type(collection)(collection.comparator)
    if type(collection) is Queue:
        return EMPTY_QUEUE
    if isinstance(collection, Map | Set):
        return Map({}) if isinstance(collection, Map) else set_of(())
    if isinstance(collection, Vector | np.ndarray):
        return Vector()
    return EMPTY if isinstance(collection, Seq) else None


def _pop(stack: Value) -> Value:
    if type(stack) is Vector and stack.tree is None and 0 < len(stack.tail) <= WIDTH:
        return Vector(stack.tail[:-1])
    return pop(stack)


@define("pop", "pop!", inline={1: _pop})
def pop(stack: Value) -> Value:
    """A vector without its last item, or a list without its first."""
    if type(stack) is Vector or type(stack) is Queue:
        return stack.pop()
    if isinstance(stack, np.ndarray):
        return vec(stack).pop()
    if stack is not None and (not isinstance(stack, Seq) or stack.cell() is None):
        raise LambethError(f"cannot pop {brief(stack)}")
    return None if stack is None else rest(stack)


@define("subvec")
def subvec(items: Value, start: Value, end: Value = MISSING) -> Vector:
    """The part of a vector from `start` up to `end`, or to its end."""
    if not isinstance(items, Vector | np.ndarray):
        raise LambethError(f"subvec takes a vector, not {brief(items)}")
    start, end = int(+start), len(items) if end is MISSING else int(+end)
    if not 0 <= start <= end <= len(items):
        raise OutOfRange(f"{start} to {end} is out of range for {len(items)} items")
    return vec(items).part(start, end)


@define("replace")
def replace(replacements: Value, collection: Value) -> Value:
    """The items, with each that is a key of `replacements` changed to its value there."""
    items = (get(replacements, item, item) for item in iterate(collection))
    return vector_of(items) if type(collection) is Vector else lazily(items)


@define("transient", "persistent!")
def transient(collection: Value) -> Value:
    """The collection itself: `conj!` and the like are the ordinary, persistent operations."""
    return collection


define("conj!")(conj)
define("assoc!")(assoc)
