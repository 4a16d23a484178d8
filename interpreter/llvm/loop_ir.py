"""Loops and assignments over graph nodes: what an `Emitter` turns into machine code."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph.matrix_loops import MatrixResult
from ..graph.nodes import ZERO, Axis, Node, Read, Store, index, read
from ..graph.rewrite import Rewrite, random_nodes
from ..graph.statements import Law, nodes_in, rewritten
from .arrays_and_types import Floats


class Buffer(Store):
    """An array that is no part of the graph, such as a total or a gradient."""

    def __init__(
        self, kind: type = float, shape: tuple[int, ...] = (), name: str | None = None
    ) -> None:
        self.kind = kind
        self.shape = shape
        self.name = name


@dataclass(frozen=True, eq=False)
class Write:
    """Set an entry to a value, or add the value to it. Indices are clamped, as a read's are."""

    store: Store
    indices: tuple[Node, ...]
    value: Node
    add: bool = False


@dataclass(frozen=True, eq=False)
class DrawStep:
    """Set an entry to a draw from a `Family`, `Discrete` or `Truncated` law."""

    store: Store
    indices: tuple[Node, ...]
    law: Law


@dataclass(frozen=True, eq=False)
class MatrixStep:
    """An operation of `lapack` on matrices of one `size`. The `indices` give the first entry of its
    result, and each operand reads the first entry of an array."""

    store: Store
    indices: tuple[Node, ...]
    operation: str
    operands: tuple[Node, ...]
    size: int


@dataclass(frozen=True, eq=False)
class LoopStep:
    """Run `body` for each value of `axis`, or for those from `start` up to `stop`.

    Passes that do not read each other's writes run side by side in vectors, unless the `typical`
    number of them is very small. The body may change what `stop` reads, and so move it.
    """

    axis: Axis
    body: Sequence[Step]
    reverse: bool = False
    start: Node = ZERO
    stop: Node | None = None
    typical: float | None = None


@dataclass(frozen=True, eq=False)
class When:
    """A branch. It keeps the loops around it out of vectors, which `select` does not."""

    test: Node
    body: Sequence[Step]


Step = Write | DrawStep | MatrixStep | LoopStep | When


def nested(axes: Sequence[Axis], body: Sequence[Step]) -> Sequence[Step]:
    """Loops over some axes, outermost first."""
    for axis in reversed(axes):
        body = [LoopStep(axis, body)]
    return body


def flattened(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, LoopStep | When):
            yield from flattened(step.body)


def roots(steps: Iterable[Step]) -> Iterator[Node]:
    """The nodes that some steps hold."""
    for step in flattened(steps):
        match step:
            case Write(_, indices, value):
                yield from (*indices, value)
            case DrawStep(_, indices, law):
                yield from (*indices, *nodes_in(law))
            case MatrixStep(_, indices, _, operands):
                yield from (*indices, *operands)
            case LoopStep(start=start, stop=stop):
                yield from (start,) if stop is None else (start, stop)
            case When(test):
                yield test


def written(steps: Iterable[Step]) -> set[Store]:
    return {step.store for step in flattened(steps) if not isinstance(step, LoopStep | When)}


def rewritten_steps(steps: Iterable[Step], rewrite: Rewrite) -> list[Step]:
    def one(step: Step) -> Step:
        if isinstance(step, When):
            return When(rewrite(step.test), rewritten_steps(step.body, rewrite))
        if isinstance(step, LoopStep):
            start, stop = rewritten((step.start, step.stop), rewrite)
            return replace(step, body=rewritten_steps(step.body, rewrite), start=start, stop=stop)
        indices = rewritten(step.indices, rewrite)
        if isinstance(step, DrawStep):
            return DrawStep(step.store, indices, rewritten(step.law, rewrite))
        if isinstance(step, MatrixStep):
            return replace(step, indices=indices, operands=rewritten(step.operands, rewrite))
        return Write(step.store, indices, rewrite(step.value), step.add)

    return [*map(one, steps)]


def _as_matrix_step(loop: LoopStep | When, rewrite: Rewrite) -> MatrixStep | None:
    """The one step that does the same, if a loop only fills the whole of a `MatrixResult`."""
    *loops, write = flattened([loop])
    if not isinstance(write, Write) or not isinstance(store := write.store, MatrixResult):
        return None
    whole = [
        x.axis for x in loops if isinstance(x, LoopStep) and x.start is ZERO and x.stop is None
    ]
    if len(whole) < len(loops) or write.indices[store.depth :] != tuple(map(index, whole)):
        return None
    outer = write.indices[: store.depth]
    operands = tuple(rewrite(read(each, *outer, 0, 0)) for each in store.operands)
    first = (*outer, *(ZERO for _ in whole))
    return MatrixStep(store, first, store.operation, operands, store.operands[0].shape[-1])


def with_matrix_steps(steps: Iterable[Step], rewrite: Rewrite = lambda node: node) -> list[Step]:
    """Steps that leave linear algebra to LAPACK. `rewrite` is what the steps have been through."""
    return [
        _as_matrix_step(step, rewrite) or replace(step, body=with_matrix_steps(step.body, rewrite))
        if isinstance(step, LoopStep | When)
        else step
        for step in steps
    ]


def independent(loop: LoopStep) -> bool:
    """Whether the passes of a loop may run side by side."""
    counter = index(loop.axis)
    touched: dict[Store, list[Write | Read]] = {}
    for step in flattened(loop.body):
        if isinstance(step, Write):
            touched.setdefault(step.store, []).append(step)
        elif not isinstance(step, LoopStep) or any(
            loop.axis in end.axes for end in roots([replace(step, body=())])
        ):
            return False
    for node in random_nodes(roots(loop.body)):
        if type(node) is Read and node.store in touched:
            touched[node.store].append(node)

    def own_entries(uses: list[Write | Read]) -> bool:
        places = (use.indices if isinstance(use, Write) else use.operands for use in uses)
        return any(all(at is counter for at in column) for column in zip(*places, strict=True))

    return all(
        all(isinstance(use, Write) and use.add for use in uses) or own_entries(uses)
        for uses in touched.values()
    )


class Workspace:
    """Where stores lie in one flat array of floats. An int or a bool is kept as an int64's bits.

    A store gets its place when it is first asked for, so `allocate` after all code is written.
    """

    def __init__(self, stores: Iterable[Store] = ()) -> None:
        self.offsets: dict[Store, int] = {}
        self.size = 0
        for store in stores:
            self.offset(store)

    def offset(self, store: Store) -> int:
        if store not in self.offsets:
            self.offsets[store] = self.size
            self.size += prod(store.shape)
        return self.offsets[store]

    def allocate(self) -> Floats:
        return np.zeros(max(self.size, 1))

    def view(self, memory: Floats, store: Store) -> NDArray[Any]:
        """A store's entries, in place, in each row of `memory`. Bools appear as 0 and 1."""
        start = self.offsets[store]
        entries = memory[..., start : start + prod(store.shape)]
        entries = entries.reshape(memory.shape[:-1] + store.shape)
        return entries if store.kind is float else entries.view(np.int64)

    def contents(self, memory: Floats) -> dict[Store, NDArray[Any]]:
        """Every store's entries, as `graph.compute` takes them."""
        return {store: self.view(memory, store).astype(store.kind) for store in self.offsets}
