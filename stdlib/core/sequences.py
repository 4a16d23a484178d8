"""Sequence functions that take no function. They are lazy, and let go of what they have passed."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from sys import maxsize

import numpy as np

from ..errors import ArityError, LambethError
from ..registry import Library
from ..values import (
    EMPTY,
    MISSING,
    Cell,
    Joined,
    Lazy,
    Seq,
    Sequential,
    Slice,
    Stream,
    Value,
    Vector,
    as_key,
    as_seq,
    brief,
    equal,
    iterate,
    lazily,
    realize,
    sequence_of,
)
from .collections import cons, first, next_items, nth, rest
from .sorted import Sorted

define = Library("clojure.core")

SHORT = 64
"""A result of up to this many items, all at hand, is made at once: nobody can tell."""


def _is_counted(collection: Value) -> bool:
    return hasattr(collection, "__len__")  # Several times quicker than asking `Sized`.


def _is_short(collection: Value) -> bool:
    return collection is None or (_is_counted(collection) and len(collection) <= SHORT)


def _sequence(items: Iterable[Value], short: bool) -> Seq:
    return sequence_of(tuple(items)) if short else lazily(items)


def _how_many(n: Value) -> int:
    """As in Clojure, a count may be any number: it is counted down while it is positive."""
    if type(n) is int and 0 <= n < maxsize:
        return n
    return 0 if not n > 0 else maxsize if n >= maxsize else math.ceil(n)


def _step(n: Value) -> int:
    if not n > 0:
        raise LambethError(f"a size or step must be positive, not {brief(n)}")
    return _how_many(n)


@define("second", inline=True)
def second(collection: Value) -> Value:
    """The second item, or nil."""
    if type(collection) is Vector and collection.tree is None and len(collection.tail) > 1:
        return collection.tail[1]
    return first(rest(collection))


@define("ffirst")
def first_of_first(collection: Value) -> Value:
    """The first item of the first item."""
    return first(first(collection))


@define("fnext")
def first_of_next(collection: Value) -> Value:
    """The same as `second`."""
    return second(collection)


@define("nfirst")
def next_of_first(collection: Value) -> Cell | None:
    """The same as `(next (first x))`."""
    return next_items(first(collection))


@define("nnext")
def next_of_next(collection: Value) -> Cell | None:
    """The same as `(next (next x))`."""
    return next_items(rest(collection))


@define("take")
def take(n: Value, collection: Value) -> Seq:
    """The first `n` items, or all if there are fewer."""
    n = _how_many(n)
    if type(collection) is Slice:
        items, start = collection.items, collection.index
        if type(items) is range or (type(items) is tuple and n <= SHORT):
            return sequence_of(items[start : start + n])
    short = _is_short(collection) or (n <= SHORT and _is_counted(collection))
    return _sequence(islice(iterate(collection), n), short)


class _Dropping:
    """The thunk of a lazy `drop`. It returns its source's own tail, so drops do not nest."""

    def __init__(self, count: int, source: Seq) -> None:
        self.count = count
        self.source = source

    def __call__(self) -> Seq:
        while self.count:
            if type(self.source) is Lazy:
                self.source = self.source.force()
            if type(self.source) is Slice:
                return drop(self.count, self.source)
            if type(self.source) is Stream:
                self.source = Stream(items := iter(self.source))
                next(islice(items, self.count, self.count), None)
                break
            if (cell := self.source.cell()) is None:
                break
            self.source, self.count = cell.rest(), self.count - 1
        return self.source


@define("drop")
def drop(n: Value, collection: Value) -> Seq:
    """The items after the first `n`."""
    n, source = _how_many(n), collection if type(collection) is Slice else as_seq(collection)
    if type(source) is Slice:
        n += source.index
        return Slice(source.items, n) if n < len(source.items) else EMPTY
    if type(source) is Stream and not source.shared:
        return lazily(islice(source, n, None))
    if type(source) is Lazy and type(waiting := source.thunk) is _Dropping:
        return Lazy(_Dropping(min(maxsize, waiting.count + n), waiting.source))
    return _Dropping(n, source)() if _is_short(source) else Lazy(_Dropping(n, source))


@define("nthrest")
def nth_rest(collection: Value, n: Value) -> Value:
    """The items after the first `n`."""
    return drop(n, collection) if n > 0 else collection


@define("%sequence-in")
def sequence_in(box: Seq) -> Seq:
    """The sequence that is another's only item, worked out as late as that one is."""
    return as_seq(first(box)) if _is_counted(box) else Lazy(lambda: first(box))


@define("take-nth")
def take_nth(n: Value, collection: Value) -> Seq:
    """Every `n`th item, starting with the first."""
    return _sequence(islice(iterate(collection), 0, None, _step(n)), _is_short(collection))


@define("take-last")
def take_last(n: Value, collection: Value) -> Cell | None:
    """The last `n` items, or nil."""
    if type(collection) is Vector or type(collection) is Slice:
        return drop(len(collection) - _how_many(n), collection).cell()
    collection = iterate(collection)
    return sequence_of(tuple(deque(collection, _how_many(n)))).cell()


@define("drop-last")
def drop_last(n: Value, collection: Value = MISSING) -> Seq:
    """`(drop-last n? xs)` is all but the last `n` items, or the last one."""
    if collection is MISSING:
        n, collection = 1, n
    pairs = zip(iterate(collection), drop(n, collection), strict=False)
    return _sequence((item for item, _ in pairs), _is_short(collection))


@define("butlast")
def butlast(collection: Value) -> Cell | None:
    """All but the last item, or nil."""
    return sequence_of(realize(collection)[:-1]).cell()


@define("split-at")
def split_at(n: Value, collection: Value) -> Vector:
    """`[(take n xs) (drop n xs)]`."""
    return Vector((take(n, collection), drop(n, collection)))


@define("concat")
def concat(*collections: Value) -> Seq:
    """The items of each collection in turn."""
    if all(map(_is_short, collections)):
        return sequence_of(tuple(chain.from_iterable(map(realize, collections))))
    joined = as_seq(collections[-1])
    for collection in reversed(collections[:-1]):
        joined = Joined(as_seq(collection), joined)
    return joined


@define("%concat-all")
def concat_all(collections: Value) -> Seq:
    """`(apply concat xs)`, in which xs may be endless."""
    if _is_counted(collections):
        return concat(*iterate(collections))
    return lazily(chain.from_iterable(map(iterate, iterate(collections))))


@define("list*")
def list_with_rest(item: Value, *more: Value) -> Cell | None:
    """The sequence of the arguments, of which the last is a collection of further items."""
    *leading, result = item, *more
    for each in reversed(leading):
        result = cons(each, result)
    return as_seq(result).cell()


@define("repeat")
def repeat(n: Value, item: Value = MISSING) -> Seq:
    """`(repeat n? x)` is x, `n` times or without end."""
    if item is MISSING:
        return lazily(itertools.repeat(n))
    count = _how_many(n // 1 if n < maxsize else n)
    return (
        sequence_of((item,) * count) if count <= 1 << 16 else lazily(itertools.repeat(item, count))
    )


@define("cycle")
def cycle(collection: Value) -> Seq:
    """A collection's items over and over."""
    return lazily(itertools.cycle(iterate(collection)))


@define("reverse")
def reverse(collection: Value) -> Seq:
    """The items from last to first."""
    return sequence_of(realize(collection)[::-1])


@define("rseq")
def reverse_sequence(collection: Value) -> Cell | None:
    """The items of a vector or a sorted collection from last to first, or nil."""
    if type(collection) is Vector and not _is_short(collection):
        return lazily(map(collection.__getitem__, reversed(range(len(collection))))).cell()
    if isinstance(collection, Sorted) and not _is_short(collection):
        return lazily(collection.walk(forward=False)).cell()
    return reverse(collection).cell()


@define("interleave")
def interleave(*collections: Value) -> Seq:
    """The first item of each collection, then the second of each, until one ends."""
    rows = zip(*map(iterate, collections), strict=False)
    return _sequence(chain.from_iterable(rows), all(map(_is_short, collections)))


@define("interpose")
def interpose(separator: Value, collection: Value) -> Seq:
    """The items with a separator between each two."""
    pairs = zip(itertools.repeat(separator), iterate(collection))
    return _sequence(islice(chain.from_iterable(pairs), 1, None), _is_short(collection))


def _windows(size: int, step: int, items: Iterator[Value]) -> Iterator[tuple[Value, ...]]:
    window = tuple(islice(items, size))
    while window:
        yield window
        gap = max(0, step - size)
        window = window[step:] + tuple(islice(items, gap, gap + min(size, step)))


@define("partition")
def partition(n: Value, *more: Value) -> Seq:
    """`(partition n step? padding? xs)` gives sequences of `n` items, `step` (or `n`) apart.
    A short last one is left out, unless there is padding to fill it from."""
    if not 1 <= len(more) <= 3:
        raise ArityError(f"partition takes 2 to 4 arguments, but was given {len(more) + 1}")
    size, step, padding = _step(n), _step(more[0] if more[1:] else n), more[1:-1]

    if step <= size <= SHORT and not padding and not _is_short(more[-1]):
        # Each column starts one item later than the one before, and zip pulls only what it needs.
        columns = map(
            islice,
            itertools.tee(iterate(more[-1]), size),
            range(size),
            *map(itertools.repeat, (None, step)),
        )
        return lazily(map(Slice, zip(*columns, strict=False)))

    def parts(windows: Iterator[tuple[Value, ...]]) -> Iterator[Seq]:
        for window in windows:
            if len(window) < size:
                if padding:
                    yield sequence_of((*window, *take(size - len(window), padding[0])))
                return
            yield Slice(window)

    return _sequence(parts(_windows(size, step, iterate(more[-1]))), _is_short(more[-1]))


@define("partition-all")
def partition_all(n: Value, step: Value, collection: Value = MISSING) -> Seq:
    """`(partition-all n step? xs)` is like `partition`, but keeps the short ones at the end."""
    if collection is MISSING:
        step, collection = n, step
    windows = _windows(_step(n), _step(step), iterate(collection))
    return _sequence(map(Slice, windows), _is_short(collection))


@define("%partition-by-keys")
def partition_by_keys(keys: Value, collection: Value) -> Seq:
    pairs = zip(map(as_key, iterate(keys)), iterate(collection), strict=False)
    groups = itertools.groupby(pairs, lambda pair: pair[0])
    return _sequence((Slice(tuple(x for _, x in group)) for _, group in groups), _is_short(keys))


@define("distinct")
def distinct(collection: Value) -> Seq:
    """The items without those that have come before."""

    def unseen(items: Iterator[Value]) -> Iterator[Value]:
        seen = set()
        for item in items:
            if (key := as_key(item)) not in seen:
                seen.add(key)
                yield item

    return _sequence(unseen(iterate(collection)), _is_short(collection))


@define("dedupe")
def dedupe(collection: Value) -> Seq:
    """The items without those that equal the one just before."""
    pairs = itertools.pairwise(chain((MISSING,), iterate(collection)))
    return _sequence((b for a, b in pairs if not equal(a, b)), _is_short(collection))


@define("flatten")
def flatten(collection: Value) -> Seq:
    """The leaves of nested lists, vectors and matrices, as one sequence."""

    def leaves(stack: list[Iterator[Value]]) -> Iterator[Value]:
        while stack:
            for item in stack[-1]:
                if isinstance(item, Sequential | np.ndarray):
                    stack.append(iterate(item))
                    break
                yield item
            else:
                stack.pop()

    nested = isinstance(collection, Sequential | np.ndarray)
    return lazily(leaves([iterate(collection)])) if nested else EMPTY


@define("doall")
def doall(n: Value, collection: Value = MISSING) -> Value:
    """`(doall n? xs)` works out all of a lazy sequence now, or `n` items, and returns it."""
    if collection is not MISSING:
        nth(as_seq(collection), n, None)
        return collection
    return sequence_of(realize(n)) if isinstance(n, Seq) and not _is_counted(n) else n


@define("dorun")
def dorun(n: Value, collection: Value = MISSING) -> None:
    """`(dorun n? xs)` works out a lazy sequence for its effects, keeping none of it."""
    items = iterate(n) if collection is MISSING else islice(iterate(collection), _how_many(n + 1))
    del n, collection
    deque(items, 0)


@define("bounded-count")
def bounded_count(n: Value, collection: Value) -> int:
    """The number of items, counting no further than `n` in a lazy sequence."""
    return len(collection if _is_counted(collection) else realize(take(n, collection)))


@define("not-empty")
def not_empty(collection: Value) -> Value:
    """A collection, or nil if it is empty."""
    return None if next(iterate(collection), MISSING) is MISSING else collection
