"""Draws as rows of numbers, which become values only when someone asks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....stdlib.values import Value, Vector
from ...graph.model import Graph
from ...graph.nodes import index
from ...graph.results import Layout
from ...native import Floats
from ...native.steps import Cell, Step, Workspace, Write, nested
from ...results.draws import Columns, Draws


class Recorder:
    """`steps` write what a run returns and predicts into a row that is laid out as `row` says."""

    def __init__(self, graph: Graph) -> None:
        silent = graph.predicts is None or (type(graph.predicts) is Vector and not graph.predicts)
        values = [graph.result] if silent else [graph.result, graph.predicts]
        self.steps: list[Step] = []
        self._parts: list[tuple[Layout, list[Cell]]] = []
        for layout in map(Layout, values):
            cells = [Cell(output.element.kind, output.shape) for output in layout.outputs]
            for cell, output in zip(cells, layout.outputs, strict=True):
                entry = tuple(map(index, output.axes))
                self.steps += nested(output.axes, [Write(cell, entry, output.element)])
            self._parts.append((layout, cells))
        self.row = Workspace(cell for _, cells in self._parts for cell in cells)

    def draws(self, rows: Floats) -> Draws:
        values, *predicts = (self._columns(rows, *part) for part in self._parts)
        return Draws(values, predicts=predicts[0] if predicts else None)

    def _columns(self, rows: Floats, layout: Layout, cells: list[Cell]) -> Columns:
        arrays: list[NDArray[Any]] = [
            self.row.view(rows, cell).astype(cell.kind, copy=False) for cell in cells
        ]
        leaves = {path: arrays[slot] for path, slot in layout.paths.items()}
        build_all = partial(_values, layout.rebuild, arrays) if arrays else None
        return Columns(len(rows), leaves, partial(_value, layout.rebuild, arrays), build_all)


def _value(rebuild: Callable[[Any], Value], arrays: Sequence[NDArray[Any]], row: int) -> Value:
    return rebuild([array[row].tolist() for array in arrays])


def _values(rebuild: Callable[[Any], Value], arrays: Sequence[NDArray[Any]]) -> Iterator[Value]:
    columns = (each.tolist() if each.ndim == 1 else map(np.ndarray.tolist, each) for each in arrays)
    return map(rebuild, zip(*columns, strict=True))
