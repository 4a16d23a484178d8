"""The density of one long normal vector, as in a Gaussian process, as one `MatrixStep`."""

from __future__ import annotations

from ....stdlib.distributions.multivariate import MultivariateNormal
from ...graph.matrix_loops import MatrixResult
from ...graph.nodes import TRUE, ZERO, Axis, Node, Read, index, read
from ...graph.rewrite import NodeArray
from ...graph.statements import Choice, Observation, Statement, parameters_of
from ...llvm.loop_ir import Buffer, LoopStep, MatrixStep, Step, Write


def unneeded_cholesky(statement: Statement) -> MatrixResult | None:
    """The stored Cholesky factor of an `mvn` that is scored once and always."""
    if not isinstance(statement, Choice | Observation) or statement.guard is not TRUE:
        return None
    if not (parameters := parameters_of(statement.law, MultivariateNormal)):
        return None
    entry = parameters[1].lower.element
    store = entry.store if type(entry) is Read else None
    return store if isinstance(store, MatrixResult) and not store.depth else None


def normal_density(statement: Choice | Observation, value: NodeArray) -> tuple[list[Step], Node]:
    """Steps that work out the log density of such an `mvn`, and the node that then holds it."""
    mean, factor = parameters_of(statement.law, MultivariateNormal)[0], unneeded_cholesky(statement)
    assert factor is not None
    (size,) = value.shape
    rows, residual, result = (
        Axis(size),
        Buffer(float, (size,)),
        Buffer(float, (1 + size + size**2,)),
    )
    row, operands = index(rows), (read(factor.operands[0], 0, 0), read(residual, 0))
    steps: list[Step] = [
        LoopStep(rows, [Write(residual, (row,), value.at(row) - mean.at(row))]),
        MatrixStep(result, (ZERO,), "normal-density", operands, size),
    ]
    return steps, read(result, 0)
