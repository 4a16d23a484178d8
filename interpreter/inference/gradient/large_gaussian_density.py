"""The density of one long normal vector, as in a Gaussian process, by the sweep operator.

Sweeping the covariance K, with the residual r as one more column, gives -inv(K), inv(K) r and the
determinant, in whole rows that suit vectors. The slopes then have a closed form, which is several
times faster than running a Cholesky factorisation in reverse.
"""

from __future__ import annotations

from ....stdlib.distributions.multivariate import MultivariateNormal
from ....stdlib.numeric import LOG_SQRT_2PI
from ...graph.nodes import TRUE, Axis, Node, Read, Recurrence, apply, constant, index, read, select
from ...graph.rewrite import NodeArray
from ...graph.statements import Choice, Law, Observation, Statement, parameters_of
from ...llvm.loop_ir import Buffer, LoopStep, Step, Write, nested
from .reverse_mode import Frozen
from .simd_vectors import padded


def unneeded_cholesky(statement: Statement) -> Recurrence | None:
    """The looped Cholesky factor of an unguarded `mvn`, which a sweep makes unnecessary."""
    if not isinstance(statement, Choice | Observation) or statement.guard is not TRUE:
        return None
    if not (parameters := parameters_of(statement.law, MultivariateNormal)):
        return None
    entry = parameters[1].lower.element
    return entry.store if type(entry) is Read and isinstance(entry.store, Recurrence) else None


def sweep_density(law: Law, value: NodeArray) -> tuple[list[Step], Node, NodeArray]:
    """The steps of the sweep, the log density of an `mvn`, and a surrogate for its gradient.

    The surrogate's elements are all zero, but their sum has the gradient that the density lacks.
    """
    mean, covariance = parameters_of(law, MultivariateNormal)
    size = value.shape[0]
    pivots, rows, columns = Axis(size), Axis(size), Axis(padded(size + 1))
    k, i, j = map(index, (pivots, rows, columns))
    shape = (size, columns.size)
    given, copy, work = Buffer(float, shape), Frozen(float, shape), Frozen(float, shape)
    pivot_row, solution, total = Frozen(float, shape[1:]), Frozen(float, shape[1:]), Frozen()

    residual = select(j.equals(size), value.at(i) - mean.at(i), 0.0)
    entry = select(j < size, covariance.matrix.at(i, j), residual)
    pivot, last = read(pivot_row, k), read(pivot_row, size)
    share = select(i.equals(k), -1.0, read(pivot_row, i)) / pivot
    rest = select(i.equals(k), 0.0, read(work, i, j)) - share * read(pivot_row, j)
    sweep = [
        LoopStep(columns, [Write(pivot_row, (j,), read(work, k, j))]),
        Write(total, (), apply("log", pivot) + last * last / pivot, add=True),
        *nested((rows, columns), [Write(work, (i, j), select(j.equals(k), share, rest))]),
    ]
    copies = [Write(each, (i, j), read(given, i, j)) for each in (copy, work)]
    steps = [
        *nested((rows, columns), [Write(given, (i, j), entry)]),
        *nested((rows, columns), copies),
        Write(total, (), constant(2 * size * LOG_SQRT_2PI)),
        LoopStep(pivots, sweep),
        LoopStep(rows, [Write(solution, (i,), read(work, i, size))]),
    ]
    along_matrix = 0.5 * (read(solution, i) * read(solution, j) + read(work, i, j))
    slope = select(j < size, along_matrix, -read(solution, i))
    zeros = NodeArray(slope * (read(given, i, j) - read(copy, i, j)), (rows, columns))
    return steps, -0.5 * read(total), zeros
