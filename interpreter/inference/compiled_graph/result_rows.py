"""Draws as rows of numbers, which become values only when someone asks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....stdlib.values import Value, Vector
from ...graph.factors import flatten
from ...graph.nodes import index
from ...graph.result_layout import ResultLayout
from ...graph.statements import Graph
from ...llvm import FLOATS, Floats, LLVMModule
from ...llvm.graph_emitter import GraphEmitter, laid_out
from ...llvm.loop_ir import Buffer, Step, Workspace, Write, nested
from ...posterior.draws import Columns, Draws
from ...posterior.kept_choices import Keeper
from .lowering import lower_factors, recurrence_steps


class Recorder:
    """`steps` write what a run returns and predicts into a row that is laid out as `row` says."""

    def __init__(self, graph: Graph, *, choices: bool = False) -> None:
        """With `choices`, the row ends with the run's choices."""
        silent = graph.predicts is None or (type(graph.predicts) is Vector and not graph.predicts)
        values = [graph.result] if silent else [graph.result, graph.predicts]
        self.steps: list[Step] = []
        self._parts: list[tuple[ResultLayout, list[Buffer]]] = []
        for layout in map(ResultLayout, values):
            cells = [Buffer(output.element.kind, output.shape) for output in layout.outputs]
            for cell, output in zip(cells, layout.outputs, strict=True):
                entry = tuple(map(index, output.axes))
                self.steps += nested(output.axes, [Write(cell, entry, output.element)])
            self._parts.append((layout, cells))
        self.row = Workspace(cell for _, cells in self._parts for cell in cells)
        self.first_choice = self.row.size
        for choice in graph.choices if choices else ():
            axes = (*choice.plates, *choice.event)
            self.row.offset(cell := Buffer(choice.kind, choice.shape))
            self.steps += nested(axes, [Write(cell, tuple(map(index, axes)), choice.entry)])

    def draws(self, rows: Floats, keeper: Keeper | None = None) -> Draws:
        kept = keeper.select(len(rows), self.row.size - self.first_choice) if keeper else None
        if kept:
            kept.choices = rows[kept.rows, self.first_choice :]
            rows = rows[:, : self.first_choice].copy()  # A view would hold on to all the choices.
        values, *predicts = (self._columns(rows, *part) for part in self._parts)
        return Draws(values, predicts=predicts[0] if predicts else None, kept=kept)

    def _columns(self, rows: Floats, layout: ResultLayout, cells: list[Buffer]) -> Columns:
        arrays: list[NDArray[Any]] = [
            self.row.view(rows, cell).astype(cell.kind, copy=False) for cell in cells
        ]
        leaves = {path: arrays[slot] for path, slot in layout.paths.items()}
        build_all = partial(_values, layout.rebuild, arrays) if arrays else None
        return Columns(len(rows), leaves, partial(_value, layout.rebuild, arrays), build_all)


def results_of_choices(graph: Graph, choices: Floats) -> Draws:
    """A graph's results and predicts, in the runs that begin these rows of kept choices."""
    recorder, state, module = Recorder(graph), Workspace(graph.choices), LLVMModule()
    code = module.function("record", (FLOATS, FLOATS), bool)
    arrays = laid_out(code, recorder.row, code.parameters[1])
    steps = [*lower_factors(flatten(graph.body), recurrence_steps), *recorder.steps]
    GraphEmitter(code, state, code.parameters[0], arrays=arrays).run(steps)
    code.returns(True)
    record, memory, width = module.compile()["record"], state.allocate(), graph.width
    rows = np.zeros((len(choices), max(recorder.row.size, 1)))
    for chosen, row in zip(choices, rows, strict=True):
        memory[:width] = chosen[:width]
        record(memory, row)
    return recorder.draws(rows)


def _value(rebuild: Callable[[Any], Value], arrays: Sequence[NDArray[Any]], row: int) -> Value:
    return rebuild([array[row].tolist() for array in arrays])


def _values(rebuild: Callable[[Any], Value], arrays: Sequence[NDArray[Any]]) -> Iterator[Value]:
    columns = (each.tolist() if each.ndim == 1 else map(np.ndarray.tolist, each) for each in arrays)
    return map(rebuild, zip(*columns, strict=True))
