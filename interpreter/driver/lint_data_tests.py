"""Tests on data that can only go one way, because of the data's type."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...stdlib.errors import Position
from ...stdlib.values import Keyword, List, Map, Value, Vector, iterate

_FALSE_TEXT = {"0", "no", "n", "false", "f"}
_FLAG_TEXT = _FALSE_TEXT | {"1", "yes", "y", "true", "t"}
_SCALARS = (bool, int, float, str, Keyword)


class Cells(NamedTuple):
    """The items of a column, which is known by its `id`, or what some keys select in each."""

    column: int
    keys: tuple[Value, ...] = ()


class DataTests:
    """Records how data are tested and used. Only data that are tested are ever read."""

    def __init__(self) -> None:
        self.truth_tests: dict[Cells, Position] = {}
        self.comparisons: dict[Cells, dict[tuple[type, Value], Position]] = {}
        self.used: set[Cells] = set()
        """Those that go anywhere but to a truth test, which may then be a guard against nil."""
        self._columns: dict[int, Value] = {}

    def cells_of(self, value: Value) -> frozenset[Cells]:
        """The items of a value, if the value is a column."""
        if not (isinstance(value, Vector | List) or (type(value) is np.ndarray and value.ndim)):
            return frozenset()
        self._columns[id(value)] = value
        return frozenset({Cells(id(value))})

    def note_truth_test(self, tested: Iterable[Cells], position: Position | None) -> None:
        if position and not position.document.library:
            for cells in tested:
                self.truth_tests.setdefault(cells, position)

    def note_comparison(self, tested: Iterable[Cells], constant: Value, position: Position) -> None:
        if type(constant) in _SCALARS and not position.document.library:
            for cells in tested:
                self.comparisons.setdefault(cells, {})[type(constant), constant] = position

    def mistakes(self) -> Iterator[str]:
        """A message for each test that goes one way on all the data."""
        for cells, position in self.truth_tests.items():
            wholes = (Cells(cells.column, cells.keys[:n]) for n in range(len(cells.keys) + 1))
            if self.used.isdisjoint(wholes) and (false := self._false_flag(cells)) is not None:
                yield (
                    f"The test at {position} is true for all the data, even for {_written(false)}: "
                    f"only nil and false are false. Write (not= x {_written(false)}) to test x."
                )
        for cells, constants in self.comparisons.items():
            values = {(type(each), each) for each in self._read(cells) if type(each) in _SCALARS}
            alike = {_spelling(each): each for _, each in values}
            # A program may allow for several types, as in (or (= x 1) (= x true)).
            matched = {_spelling(each) for kind, each in constants if (kind, each) in values}
            for (kind, constant), position in constants.items():
                if kind is bool and not alike.keys() <= {0, 1}:
                    continue  # Among measurements, false may mark one that is missing.
                if (spelling := _spelling(constant)) in alike and spelling not in matched:
                    meant = _written(alike[spelling])
                    yield (
                        f"The data compared at {position} never equal {_written(constant)}: they "
                        f"hold {meant}, which is of another type. Write {meant} there."
                    )

    def _false_flag(self, cells: Cells) -> Value:
        """The value that stands for false, if the data are flags that all count as true."""
        false = None
        for value in self._read(cells):
            if type(value) in (int, float) and value in (0, 1):
                false = value if value == 0 else false
            elif type(value) is str and value.lower() in _FLAG_TEXT:
                false = value if value.lower() in _FALSE_TEXT else false
            else:
                return None
        return false

    def _read(self, cells: Cells) -> Iterator[Value]:
        for row in iterate(self._columns[cells.column]):
            value = row
            for key in cells.keys:
                value = _select(value, key)
            yield value


def _select(row: Value, key: Value) -> Value:
    if isinstance(row, Map):
        return row.flat().get(key)
    if type(key) is int and isinstance(row, Vector) and 0 <= key < len(row):
        return row[key]
    return None


def _spelling(value: Value) -> Value:
    """What values that look alike share: 1, 1.0, true and "1" do, and so do :a and "a"."""
    if type(value) not in (str, Keyword):
        return value
    text = value if type(value) is str else str(value)[1:]
    try:
        return float(text)
    except ValueError:
        return {"true": 1, "false": 0}.get(text.lower(), text)


def _written(value: Value) -> str:
    if type(value) is str:
        return f'"{value}"'
    return str(value).lower() if type(value) is bool else str(value)
