"""Steps over graph nodes as machine code.

    module, workspace = Module(), Workspace()
    code = module.function("gradient", (FLOATS, FLOATS), float)
    memory, slopes = code.parameters
    emitter = Emitter(code, workspace, memory, arrays={slope_cell: slopes})
    emitter.run([Write(total, (), constant(0.0)), Loop(rows, [Write(total, (), term, add=True)])])
    code.returns(emitter.value(read(total)))

A `LoopStep` is one fused loop. What does not vary in it is worked out before it. Its passes run in
vector lanes where they can, and adding to one entry then becomes an accumulator.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from math import prod

from ...stdlib.registry import OPERATIONS
from ..graph.nodes import ZERO, Apply, Node, Read, Store
from ..graph.ode_systems import OdeEntry
from ..graph.rewrite import stores_read, substitution
from .arrays_and_types import FLOATS, Array, Callee, Variable
from .builder import Builder
from .graph_expressions import UNROLLED, Expressions
from .loop_ir import (
    Buffer,
    DrawStep,
    LoopStep,
    MatrixStep,
    Step,
    When,
    Workspace,
    Write,
    flattened,
    independent,
    rewritten_steps,
    roots,
    written,
)
from .ode_code import solved_entry
from .random_variates import draw
from .registers import Value

WIDE_TOTALS = 512
"""The most entries that each get a vector of partial totals on the stack."""


class GraphEmitter(Expressions):
    def run(self, steps: Iterable[Step]) -> None:
        for step in steps:
            match step:
                case Write(store, indices, value, add):
                    self.write(store, indices, self.value(value), add)
                    self._forget([store])
                case DrawStep(store, indices, law):
                    self.write(store, indices, draw(self, law), False)
                    self._forget([store])
                case When(test, body):
                    with self.code.when(self.value(test).any()), self.scope():
                        self.run(body)
                case MatrixStep():
                    self._operate(step)
                case LoopStep():
                    self._loop(step)

    def _compute(self, node: Node) -> Value:
        if type(node) is Apply and type(table := OPERATIONS[node.op].scalar) is OdeEntry:
            return solved_entry(self.code, table, *map(self.value, node.operands))
        return super()._compute(node)

    def call(self, function: Callee, changed: Iterable[Store]) -> None:
        """Call a function of the memory, which writes to some stores."""
        self.code.invoke(function, self.memory)
        self._forget(changed)

    def _operate(self, step: MatrixStep) -> None:
        from .lapack import Lapack

        firsts = [(x.store, x.operands) for x in step.operands if type(x) is Read]
        arrays = [
            self.array(store).view(self.position(store.shape, indices))
            for store, indices in [(step.store, step.indices), *firsts]
        ]
        lapack = Lapack(self.code, step.size, lambda length: self.array(Buffer(float, (length,))))
        lapack.run(step.operation, *arrays)
        self._forget([step.store])

    def _loop(self, loop: LoopStep) -> None:
        axis, body = loop.axis, loop.body
        full = loop.start is ZERO and loop.stop is None
        if full and axis.size <= (UNROLLED if self._lanes else 1):
            for at in range(axis.size)[:: -1 if loop.reverse else 1]:
                self.run(rewritten_steps(body, substitution({axis: at})))
            return
        start = self.value(loop.start)
        stop = self.code.constant(axis.size) if loop.stop is None else self.value(loop.stop)
        changing, nodes = written(body), [*roots(body)]
        self._forget(changing)
        self.prepare(nodes, changing)
        if loop.stop is not None and not changing.isdisjoint(stores_read([loop.stop])):
            end = self.code.label()
            with self._passes(axis, start, self.code.constant(axis.size)):
                self.code.jump_unless(self.places[axis] < self.value(loop.stop), end)
                self.run(body)
            self.code.place(end)
            return
        inner = [step.axis.size for step in flattened(body) if isinstance(step, LoopStep)]
        # Over a square matrix the inner loop gets the vectors, since it runs along the rows.
        passes = loop.typical or axis.size
        if (
            self._worth_lanes(passes, nodes)
            and passes > max(inner, default=0)
            and independent(loop)
        ):
            whole = full and axis.size % self.width == 0
            with (
                self._totals(loop) as (totals, wide_totals),
                self._passes(axis, start, stop, vector=True, whole=whole),
            ):
                assert self._lanes is not None
                self._lanes.totals, self._lanes.wide_totals = totals, wide_totals
                self.run(body)
        else:
            with self._passes(axis, start, stop, reverse=loop.reverse):
                self.run(body)

    @contextmanager
    def _totals(
        self, loop: LoopStep
    ) -> Iterator[tuple[dict[tuple[Store, tuple[Node, ...]], Variable], dict[Store, Array]]]:
        """Keep apart each lane's part of what a loop adds to one entry, until it ends."""
        code, width = self.code, self.width
        totals: dict[tuple[Store, tuple[Node, ...]], Variable] = {}
        wide_totals: dict[Store, Array] = {}
        for step in flattened(loop.body):
            if not isinstance(step, Write) or any(loop.axis in at.axes for at in step.indices):
                continue
            store, size = step.store, prod(step.store.shape)
            zeros = code.constant(store.kind(0)).broadcast(width)
            if all(at.axes <= self.places.keys() for at in step.indices):
                totals[store, step.indices] = code.variable(zeros)
            elif size <= WIDE_TOTALS and store.kind is float and store not in wide_totals:
                wide_totals[store] = code.scratch(FLOATS, size * width)
                for at in self._each(size):
                    wide_totals[store].store(at * width, zeros)
        yield totals, wide_totals
        for (store, indices), total in totals.items():
            self.write(store, indices, total.get().sum(), True)
        for store, parts in wide_totals.items():
            array = self.array(store)
            for at in self._each(prod(store.shape)):
                array[at] += parts.load(at * width, width).sum()

    def _each(self, size: int) -> Iterator[Value | int]:
        if size <= UNROLLED:
            yield from range(size)
        else:
            with self.code.loop(0, size) as at:
                yield at


def laid_out(code: Builder, layout: Workspace, array: Array) -> dict[Store, Array]:
    """The parts of an array, for an emitter whose memory is another."""
    emitter = GraphEmitter(code, layout, array)
    return {store: emitter.array(store) for store in layout.offsets}
