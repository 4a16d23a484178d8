"""The weights of a chart's items: the least solution of its polynomial equations.

Groups that depend on one another are solved by Newton's method, which rises to the least solution
from zero (Etessami and Yannakakis 2009). A loop or a tail recursion is linear, and takes one step.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF
from ....stdlib.weights import log_sum
from ..exact.budget import DiagramBudget
from .chart import ONE, Item, is_cyclic, strong_components

LARGEST_DENSE = 400
NEWTON_STEPS = 200
ITERATIONS = 400
ROUNDING = 2e-15


class Diverges(Unsupported):
    """The weights of the runs have no finite sum."""

    def __init__(self) -> None:
        super().__init__("the weights of this recursion have no finite sum that exact can find")


def add_log_weights(logs: dict[Item, float], roots: Iterable[Item], budget: DiagramBudget) -> None:
    """Work out the log weight of some items and of all that they depend on, unless it is known."""
    logs[ONE] = 0.0

    def unknown_inputs(item: Item) -> list[Item]:
        return [each for edge in item.edges for each in edge[:2] if each not in logs]

    for component in strong_components(roots, unknown_inputs):
        item = component[0]
        if item in logs:
            continue
        if is_cyclic(component, unknown_inputs):
            budget.check_time()
            logs.update(zip(component, _solve_cycle(component, logs), strict=True))
        else:
            logs[item] = log_sum([logs[a] + logs[b] + weight for a, b, weight in item.edges])


def _solve_cycle(component: list[Item], logs: dict[Item, float]) -> list[float]:
    size = len(component)
    places = {item: place for place, item in enumerate(component)}
    # An input from outside the group is moved into the constant, and stands as a last unknown of 1.
    terms = [
        (place, places.get(a, size), places.get(b, size), w + logs.get(a, 0.0) + logs.get(b, 0.0))
        for item, place in places.items()
        for a, b, w in item.edges
    ]
    targets, lefts, rights, constants = map(np.array, zip(*terms, strict=True))
    scales = np.append(np.full(size, -INF), 0.0)
    while (unreached := scales == -INF).any():
        found = np.full(size + 1, -INF)
        np.maximum.at(found, targets, constants + scales[lefts] + scales[rights])
        if not (found[unreached] > -INF).any():
            raise Diverges
        scales[unreached] = found[unreached]
    # Each unknown is measured against one way to reach it, so that none underflows.
    factors = np.exp(constants + scales[lefts] + scales[rights] - scales[targets])
    x = np.append(np.zeros(size), 1.0)
    for _ in range(NEWTON_STEPS):
        residual = np.bincount(targets, factors * x[lefts] * x[rights], size) - x[:size]
        if (abs(residual) <= ROUNDING * x[:size] * np.sqrt(np.bincount(targets))).all():
            return (np.log(x[:size]) + scales[:size]).tolist()  # type: ignore[no-any-return]
        slopes = np.concatenate([factors * x[rights], factors * x[lefts]])
        step = _newton_step(np.tile(targets, 2), np.concatenate([lefts, rights]), slopes, residual)
        if not np.isfinite(step).all() or (step < -1e-6 * np.maximum(x[:size], 1)).any():
            break
        x[:size] += step
    raise Diverges


def _newton_step(rows: Any, columns: Any, slopes: Any, residual: Any) -> Any:
    """Solve (I - J) step = residual, for a Jacobian J that is given by its entries."""
    size = len(residual)
    inside = columns < size
    rows, columns, slopes = rows[inside], columns[inside], slopes[inside]
    try:
        if size <= LARGEST_DENSE:
            matrix = np.eye(size)
            np.subtract.at(matrix, (rows, columns), slopes)
            return np.linalg.solve(matrix, residual)
        from scipy.sparse import csc_array, eye_array
        from scipy.sparse.linalg import bicgstab, splu

        jacobian = csc_array((slopes, (rows, columns)), shape=(size, size))
        system = eye_array(size, format="csc") - jacobian
        # The factors of a well-connected system fill in, and iteration soon solves just those.
        scale = abs(residual).max()
        step, failed = bicgstab(system, residual / scale, rtol=1e-10, maxiter=ITERATIONS)
        is_close = not failed and abs(system @ step - residual / scale).max() < 1e-8
        return scale * step if is_close else splu(system).solve(residual)
    except (np.linalg.LinAlgError, RuntimeError):  # The matrix is singular.
        raise Diverges from None
