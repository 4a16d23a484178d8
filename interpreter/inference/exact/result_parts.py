"""The parts of a result, and the records from which their values are made."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....stdlib.distributions.categorical import Categorical
from ....stdlib.values import Value, Vector
from ...graph.nodes import Constant
from ...graph.result_layout import ResultLayout, result_leaves
from ...graph.rewrite import Rewrite
from ...graph.statements import Graph
from ...graph.symbolic_values import Unknown
from ...posterior.draws import Path
from .counting_problem import Record, Values
from .diagram import Marginal


class SymbolicPart:
    """A value that holds nodes. `record` lists them, and `values` makes it from theirs."""

    def __init__(self, value: Value, rewrite: Rewrite) -> None:
        layout = ResultLayout(value)
        self.rebuild = layout.rebuild
        self.shapes = [output.shape for output in layout.outputs]
        self.record: Record = tuple(
            rewrite(node) for output in layout.outputs for node in output.items()
        )
        self.is_number = type(value) is Unknown and type(value.node) is not Constant

    def values(self, columns: Sequence[Values], count: int) -> list[Value]:
        outputs: list[Any] = []
        remaining = iter(columns)
        for shape in self.shapes:
            block = [next(remaining) for _ in np.ndindex(shape)]
            outputs.append((np.stack(block, 1).reshape(-1, *shape) if shape else block[0]).tolist())
        return [*map(self.rebuild, zip(*outputs, strict=True) if outputs else [()] * count)]

    def distribution(self, marginal: Marginal) -> Categorical:
        values = self.values(marginal.columns, len(marginal.masses))
        pairs = zip(values, marginal.masses.tolist(), strict=True)
        return Categorical(Vector(tuple(map(Vector, pairs))))


def parts_of(graph: Graph, rewrite: Rewrite) -> dict[Path, SymbolicPart]:
    found = result_leaves(graph.result, graph.predicts)
    return {path: SymbolicPart(leaf, rewrite) for path, leaf in found.items()}
