"""The parts of a result, and the records from which their values are made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ....stdlib.distributions.categorical import Categorical
from ....stdlib.errors import Unsupported
from ....stdlib.values import List, Map, Slice, Value, Vector, from_key
from ...graph.nodes import Constant
from ...graph.result_layout import ResultLayout
from ...graph.rewrite import Rewrite
from ...graph.statements import Graph
from ...graph.symbolic_values import Staged, Unknown, is_known
from ...posterior.draws import Path
from .diagram import Marginal
from .problem import Record, Values

_SEQUENCES = (Vector, List, Slice)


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
    """The smallest parts that every result has, and the last value predicted under each label."""
    predicted = {(label,): value for label, value in labelled(graph.predicts)}
    roots = predicted if predicted and graph.result is None else {(): graph.result} | predicted
    return {
        path: SymbolicPart(leaf, rewrite)
        for start, root in roots.items()
        for path, leaf in _leaves(start, root)
    }


def labelled(predicts: Value) -> list[tuple[Value, Value]]:
    if predicts is None:
        return []
    if type(predicts) in _SEQUENCES:
        pairs = [tuple(each) for each in predicts if type(each) is Vector]
        if len(pairs) == len(predicts) and all(is_known(label) for label, _ in pairs):
            return pairs
    raise Unsupported("which predicts a run makes is random here; use enumerate or smc")


def _leaves(path: Path, value: Value) -> Iterator[tuple[Path, Value]]:
    if isinstance(value, Map) and len(value):
        for key, item in value.flat().items():
            yield from _leaves((*path, from_key(key)), item)
    elif not isinstance(value, Staged) and type(value) in _SEQUENCES and len(value):
        for at, item in enumerate(value):
            yield from _leaves((*path, at), item)
    else:
        yield path, value
