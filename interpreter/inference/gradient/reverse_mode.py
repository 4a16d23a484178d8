"""Reverse-mode derivatives of steps: each store gets a twin that adds up the slopes along it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...graph.derivatives import Adjoint, Overflows, backpropagate
from ...graph.nodes import Axis, Node, Read, Store, Sum, constant, index, read
from ...graph.rewrite import least, substitution
from ...llvm.lapack import Lapack
from ...llvm.loop_ir import Buffer, LoopStep, MatrixStep, Step, Write, flattened, nested


class Frozen(Buffer):
    """A store through which no slope passes."""


class ReversePass:
    def __init__(self, inputs: Sequence[Store], definitions: Sequence[Step]) -> None:
        stores = [*inputs, *_in_order(definitions)]
        self.slopes = {
            each: Buffer(float, each.shape)
            for each in stores
            if each.kind is float and not isinstance(each, Frozen)
        }
        self._overflows = Overflows()
        for step in flattened(definitions):
            if isinstance(step, Write) and step.value in self._overflows:
                self._overflows.stores.add(step.store)

    def cleared(self) -> list[Step]:
        return [step for cell in self.slopes.values() for step in _zeroed(cell)]

    def fused(self, additions: Sequence[Step], total: Store) -> list[Step]:
        """Additions, in which those to `total` pass their slopes on in the same loop."""
        steps: list[Step] = []
        for step in additions:
            if isinstance(step, LoopStep):
                steps.append(replace(step, body=self.fused(step.body, total)))
            elif isinstance(step, Write) and step.store is total:
                steps += [step, *self._passed_on(step.value, Adjoint(constant(1.0)))]
            else:
                steps.append(step)
        return steps

    def backwards(self, definitions: Sequence[Step]) -> list[Step]:
        steps: list[Step] = []
        for step in reversed(definitions):
            if isinstance(step, LoopStep) and (body := self.backwards(step.body)):
                steps.append(replace(step, body=body, reverse=not step.reverse))
            elif isinstance(step, MatrixStep):
                steps += self._matrix_adjoints(step)
            elif isinstance(step, Write) and step.store in self.slopes:
                # An entry that nothing used may be NaN.
                slope = read(self.slopes[step.store], *step.indices)
                steps += self._passed_on(step.value, Adjoint(slope, ~slope.equals(0.0)))
        return steps

    def _matrix_adjoints(self, step: MatrixStep) -> Iterator[Step]:
        results = (read(each, *step.indices) for each in (self.slopes[step.store], step.store))
        operands = (*results, *step.operands)
        for at, each in enumerate(step.operands):
            if type(each) is Read and (adjoint := Lapack.adjoint(step.operation, at)):
                yield MatrixStep(
                    self.slopes[each.store], each.operands, adjoint, operands, step.size
                )

    def _passed_on(self, node: Node, slope: Adjoint) -> list[Step]:
        steps: list[Step] = []
        for leaf, share in backpropagate([(node, slope)], self._overflows):
            if type(leaf) is Sum:
                # A fresh axis, since the share may hold this very sum.
                axis, (term, count) = Axis(leaf.axis.size), leaf.operands
                body = self._passed_on(substitution({leaf.axis: index(axis)})(term), share)
                whole = constant(axis.size)
                steps.append(
                    LoopStep(axis, body, stop=None if count is whole else least(count, whole))
                )
            elif type(leaf) is Read and leaf.store in self.slopes:
                steps.append(Write(self.slopes[leaf.store], leaf.operands, share.masked, add=True))
        return steps


def _in_order(steps: Sequence[Step]) -> list[Store]:
    return [step.store for step in flattened(steps) if isinstance(step, Write | MatrixStep)]


def _zeroed(cell: Buffer) -> Sequence[Step]:
    axes = [Axis(size) for size in cell.shape]
    return nested(axes, [Write(cell, tuple(map(index, axes)), constant(0.0))])
