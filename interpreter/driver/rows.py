"""The arguments of a prediction, beside those that were fitted."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import zip_longest
from math import nan

from ...stdlib.values import Map, Sequential, Value, Vector, equal, realize, vector_of
from ..results.sampled import has_end


def completed(new: Value, old: Value) -> Value:
    """New arguments or columns. One that is left out stays as it was, unless it has rows."""
    if isinstance(new, Map) and isinstance(old, Map):
        rows = _rows(item for _, item in new.items())
        for key, item in old.items():
            new = new.assoc(key, _column(new.lookup(key), item, rows))
    elif has_end(new) and has_end(old):
        pairs = zip_longest(realize(new), realize(old))
        return vector_of(_column(item, before, _rows(realize(new))) for item, before in pairs)
    return new


def _column(new: Value, old: Value, rows: int | None) -> Value:
    """What is to be drawn is NaN, which cannot pass for data: a distribution refuses it."""
    if new is None:
        return Vector((nan,) * rows) if rows is not None and has_end(old) else old
    if isinstance(new, Sequential):
        return vector_of(nan if item is None else item for item in realize(new))
    return completed(new, old) if isinstance(new, Map) else new


def _rows(columns: Iterable[Value]) -> int | None:
    return next((len(realize(each)) for each in columns if has_end(each)), None)


def replaced_lengths(new: Value, old: Value, depth: int = 0) -> set[int]:
    """The lengths of the fitted sequences that the new arguments do not merely add to."""
    if isinstance(new, Map) and isinstance(old, Map):
        pairs = [(new.lookup(key), item) for key, item in old.items()]
    elif new is old or not (has_end(new) and has_end(old)):
        return set()
    else:
        pairs = list(zip(realize(new), realize(old), strict=False))
        if depth:
            same = all(a is nan or equal(a, b) for a, b in pairs)
            return set() if same and len(pairs) == len(realize(old)) else {len(realize(old))}
    return {length for a, b in pairs for length in replaced_lengths(a, b, depth + 1)}
