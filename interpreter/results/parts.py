"""Picking parts out of results."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stdlib.core.collections import get, nth
from ...stdlib.errors import LambethError
from ...stdlib.values import MISSING, Keyword, Seq, Value
from .draws import Columns, Draws, Path


def path_of(key: Any) -> Path:
    keys = () if key is None else key if isinstance(key, tuple) else (key,)
    return tuple(Keyword(each) if isinstance(each, str) else each for each in keys)


def part_at(value: Value, path: Path) -> Value:
    for key in path:
        value = nth(value, key, MISSING) if isinstance(value, Seq) else get(value, key, MISSING)
    if value is MISSING:
        raise LambethError(f"a result has no part at {list(path)}")
    return value


def numbers_at(draws: Draws, path: Path) -> NDArray[np.float64]:
    if isinstance(draws.values, Columns) and path in draws.values.leaves:
        return draws.values.leaves[path].astype(np.float64)
    values = [part_at(value, path) for value in draws.values] if path else draws.values
    return np.array(values, dtype=np.float64)
