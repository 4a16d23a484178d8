"""Comparing values that are known only in part with data."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from itertools import islice
from operator import eq

from ....stdlib.core import collections
from ....stdlib.values import MISSING, Map, Sequential, Value, equal, iterate
from ....stdlib.values.maps import DISGUISED_TYPES, as_key, from_key
from .partial_values import (
    UNKNOWN,
    Awaited,
    Demand,
    Expectation,
    MapSketch,
    Sketch,
    SketchHead,
    Splice,
    Vague,
    View,
    ViewStep,
    items_of,
    viewed,
)

Data = str | tuple[Hashable, ...]
Needs = list[Expectation] | None
"""The awaited result must meet one of these, so an empty list is a mismatch. None asks nothing."""
MOST_STARTS = 3


def meets(expectation: Expectation, value: Value) -> bool:
    """Whether a result may meet an expectation. In any doubt, it may."""
    view, data, start, end, is_prefix = expectation
    try:
        for step in view:
            value = step.function(*step.before, value, *step.after)
        if type(data) is str:
            if type(value) is not str:
                return True
            items: Data = value
        elif value is not None and not isinstance(value, Sequential | str):
            return True
        else:
            items = tuple(islice(iterate(value), len(data) + 1))
            if not DISGUISED_TYPES.isdisjoint(map(type, items)):
                items = tuple(map(as_key, items))
    except Exception:  # The program itself reports the fault, if it comes to it.
        return True
    size = len(items)
    if is_prefix:
        return all(map(eq, data[start:], items))
    if end is not None:
        return start in (None, end - size) and size <= end and data[end - size : end] == items
    starts = range(len(data) - size + 1) if start is None else [start]
    return any(data[each : each + size] == items for each in starts)


class DataMatcher:
    """Gathers the expectations under which some comparisons can succeed."""

    def __init__(self) -> None:
        self._starts: dict[tuple[View, Data, int | None, bool], set[int | None]] = {}

    def demand(self) -> Demand:
        return frozenset(
            Expectation(view, data, start, end, is_prefix)
            for (view, data, end, is_prefix), starts in self._starts.items()
            for start in (
                [None]
                if not is_prefix and (None in starts or len(starts) > MOST_STARTS)
                else starts
            )
        )

    def may_equal_freely(self, value: Value, data: Value) -> bool:
        """Whether a value may equal data with no demand on the awaited result."""
        return self._is_free(_needs_to_equal(value, data))

    def may_start_freely(self, value: Value, start: str) -> bool:
        """Whether a text may have a certain start with no demand on the awaited result."""
        return self._is_free(_needs_to_start(value, start, 0))

    def may_meet_freely(self, value: Value, expectation: Expectation) -> bool:
        """Whether a view of a result may meet an expectation with no demand on the awaited one."""
        _, data, start, end, is_prefix = expectation
        if not isinstance(value, Vague):
            return meets(expectation._replace(view=()), value)
        if isinstance(value, Awaited):
            return self._is_free([expectation._replace(view=value.view)])
        if is_prefix:
            return self._is_free(_needs_to_start(value, data, start or 0))
        if isinstance(value, SketchHead) and (start, end) == (0, len(data)):
            return self._is_free(_needs_of_head(value, data))
        if not isinstance(value, Sketch) or (type(value.empty) is str) != (type(data) is str):
            return True
        starts = range(len(data) + 1) if start is None else [start]
        return self._is_free(_needs_to_fit(value.items, data, starts, end))

    def _is_free(self, needs: Needs) -> bool:
        for view, data, start, end, is_prefix in needs or ():
            self._starts.setdefault((view, data, end, is_prefix), set()).add(start)
        return needs is None


def _needs_to_equal(value: Value, other: Value) -> Needs:
    if not isinstance(value, Vague):
        return None if equal(value, other) else []
    if isinstance(value, MapSketch) and type(other) is Map:
        found = [_needs_to_equal(x, other.lookup(key, MISSING)) for key, x in value.entries.items()]
        return min((each for each in found if each is not None), key=len, default=None)
    if not isinstance(other, Sequential | str):
        return None
    data: Data = other if type(other) is str else tuple(map(as_key, items_of(other)))
    if isinstance(value, Awaited):
        return [Expectation(value.view, data, 0, len(data))]
    if isinstance(value, SketchHead):
        return _needs_of_head(value, data)
    if not isinstance(value, Sketch):
        return None
    if (type(value.empty) is str) != (type(data) is str):
        return []
    return _needs_to_fit(value.items, data, [0], len(data))


def _needs_of_head(head: SketchHead, data: Data) -> Needs:
    return _needs_to_start(head.whole, data, 0) if head.count >= len(data) else None


def _needs_to_start(value: Vague, data: Data, place: int) -> Needs:
    """What it takes for a value to agree with data from some place on, until either ends."""
    if isinstance(value, Awaited):
        return [Expectation(value.view, data, place, None, True)] if place < len(data) else None
    if not isinstance(value, Sketch) or (type(value.empty) is str) != (type(data) is str):
        return None
    for at, item in zip(range(place, len(data)), value.items, strict=False):
        if type(item) is Splice:
            return _needs_to_start(item.source, data, at)
        if not isinstance(item, Vague) and as_key(item) != data[at]:
            return []
    return None


def _needs_to_fit(
    items: tuple[Value, ...], data: Data, starts: Iterable[int], end: int | None
) -> Needs:
    """What it takes for some items to lie in data, from one of some places to an end, if given."""
    places, size = [*starts], len(data) if end is None else end
    needs: Needs = None
    for at, item in enumerate(items):
        if not places:
            return []
        if type(item) is Splice:
            if needs is None and isinstance(item.source, Awaited):
                later = items[at + 1 :]
                last = None if end is None or Splice in map(type, later) else end - len(later)
                needs = [Expectation(item.source.view, data, place, last) for place in places]
            places = [*range(places[0], size + 1)]
        elif item is UNKNOWN or not isinstance(item, Vague):
            key = as_key(item)
            places = [x + 1 for x in places if x < size and (item is UNKNOWN or data[x] == key)]
        else:
            found = {x: _needs_of_item(item, data, x) for x in places if x < size}
            places = [x + 1 for x, each in found.items() if each != []]
            if needs is None and None not in found.values():
                needs = [each for part in found.values() for each in part or ()]
    return needs if places and (end is None or end in places) else []


def _needs_of_item(item: Vague, data: Data, place: int) -> Needs:
    needs = _needs_to_equal(item, from_key(data[place]))
    if needs is None and isinstance(alone := viewed(item, ViewStep(collections.vector)), Awaited):
        return [Expectation(alone.view, data, place, None)]
    return needs
