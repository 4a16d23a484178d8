"""An adaptive solver of ordinary differential equations, which CPython runs and LLVM compiles.

It steps by Dormand and Prince's 5(4) pair. While the system is stiff, it extrapolates the linearly
implicit Euler method instead (Hairer and Wanner, "Solving Ordinary Differential Equations II",
IV.2 and IV.9). That keeps its order with any approximation to the Jacobian.

A state is a flat table with a row for each of `size` variables. The first column holds their
values, and alone decides the steps. Any others hold sensitivities.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

from ..numeric import INF, NAN, power

Numbers = Any
"""A flat array of floats whose slices are views."""

MOST_STEPS = 100_000
"""Between two neighbouring times."""
_STAGES = 7
_NEAR = 1e-13
_STABLE = 3.25
"""The explicit pair is stable while the step times the largest eigenvalue is below about this."""
_PATIENCE = 8
"""So many steps at the edge of stability show that a system is stiff."""

_SECOND = (1 / 5,)
_THIRD = (3 / 40, 9 / 40)
_FOURTH = (44 / 45, -56 / 15, 32 / 9)
_FIFTH = (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729)
_SIXTH = (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656)
_RESULT = (35 / 384, 0.0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84)
_ERROR = (71 / 57600, 0.0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)


def _extrapolation(counts: Sequence[int]) -> list[float]:
    """The weights that take results from so many substeps to the limit of infinitely many."""
    return [prod(n / (n - other) for other in counts if other != n) for n in counts]


_DIVISIONS = 5
# The leading zero passes over the first stage, which holds the slopes at the start of the step.
_LIMIT = (0.0, *_extrapolation(range(1, _DIVISIONS + 1)))
_ROUGHER = (0.0, 0.0, *_extrapolation(range(2, _DIVISIONS + 1)))
_LIMIT_ERROR = tuple(fine - rough for fine, rough in zip(_LIMIT, _ROUGHER, strict=True))


class OdeProblem(NamedTuple):
    """`slopes(time, state, parameters, out)` writes the derivative of `width` numbers, and
    `horizon(time, parameters, out)` writes how long it is until the slopes next switch."""

    slopes: Callable[..., None]
    parameters: Numbers
    size: int
    width: int
    tolerance: float
    horizon: Callable[..., None]


def work_size(size: int, width: int) -> int:
    """How many numbers of working space `advance` needs."""
    return (_STAGES + 2) * width + 3 * size * size


def advance(
    problem: OdeProblem, state: Numbers, time: float, end: float, step: float, work: Numbers
) -> float:
    """Move a state on to the time `end`, and give the step to go on with, or NaN on failure.

    A step is 0 at first, and is negative while the system is stiff.
    """
    width = problem.width
    trial, stages = work[:width], work[2 * width :]
    stiff, step, strained = step < 0.0, abs(step) if step != 0.0 else (end - time) / 16.0, 0
    if not time < end:
        return -step if stiff else step
    problem.slopes(time, state, problem.parameters, stages)
    # An implicit step inverts matrices, so it must go as far as this many explicit ones to pay.
    dearness = max(0.1 * problem.size * problem.size, 1.0)
    for _ in range(MOST_STEPS):
        left, shortest = end - time, 1e-15 * abs(time) + 1e-300
        taken = left if left < 1.05 * step else 0.5 * left if left < 2.0 * step else step
        # It stops just short of a switch, and then crosses that by a step too small to matter.
        problem.horizon(time, problem.parameters, trial)
        margin = _NEAR * max(abs(time), abs(end))
        taken = min(taken, max(trial[0] - margin, 3.0 * margin))
        is_crossing = trial[0] < taken
        if stiff:
            strain = _implicit_step(problem, state, time, taken, work)
            error = taken * _relative_error(problem, state, trial, _LIMIT_ERROR, stages)
        else:
            strain = _explicit_step(problem, state, time, taken, work)
            error = taken * _relative_error(problem, state, trial, _ERROR, stages)
        if not error < INF and not taken > shortest:
            break
        wanted = taken * min(0.9 * power(error, -0.2), 6.0) if error < 5e4 else 0.1 * taken
        # The shortest step is always taken, which gets past a jump in the derivative.
        accepted = error <= 1.0 or taken <= shortest or (is_crossing and error < INF)
        keeps_step = error < 0.1 or (is_crossing and accepted)
        step = max(max(step, wanted) if keeps_step else wanted, shortest)
        if accepted:
            state[:] = trial
            time += taken
            if stiff:
                problem.slopes(time, state, problem.parameters, stages)
                stiff, strained = strain * step > (1.0 if error < 0.01 else dearness), 0
            else:
                stages[:width] = stages[6 * width : 7 * width]
                strained += strain * taken > 0.8 * _STABLE
                stiff = strained >= _PATIENCE * dearness
            if taken == left:
                return -step if stiff else step
    return NAN


def _weighted(weights: Sequence[float], stages: Numbers, at: int, width: int) -> float:
    total = 0.0
    for weight in weights:
        total += weight * stages[at]
        at += width
    return total


def _combine(
    out: Numbers, state: Numbers, step: float, weights: Sequence[float], stages: Numbers
) -> None:
    width = len(state)
    for at in range(width):
        out[at] = state[at] + step * _weighted(weights, stages, at, width)


def _relative_error(
    problem: OdeProblem, old: Numbers, new: Numbers, weights: Sequence[float], stages: Numbers
) -> float:
    """The worst variable's error in a unit of time, as a share of what the tolerance allows."""
    columns, largest, worst = problem.width // problem.size, 1e-30, 0.0
    for row in range(problem.size):
        if not abs(new[row * columns]) < INF:
            return INF
        largest = max(largest, abs(new[row * columns]))
    negligible = 1e-4 * min(largest, 1.0)
    for row in range(problem.size):
        at = row * columns
        error = abs(_weighted(weights, stages, at, problem.width))
        if not error < INF:
            return INF
        worst = max(worst, error / (max(abs(old[at]), abs(new[at])) + negligible))
    return worst / problem.tolerance


def _explicit_step(
    problem: OdeProblem, state: Numbers, time: float, step: float, work: Numbers
) -> float:
    """Write the new state at the front of `work`, and estimate the largest eigenvalue."""
    slopes, parameters, size, width, _, _horizon = problem
    new, inner, stages = work[:width], work[width : 2 * width], work[2 * width :]
    _combine(inner, state, step, _SECOND, stages)
    slopes(time + step / 5.0, inner, parameters, stages[width:])
    _combine(inner, state, step, _THIRD, stages)
    slopes(time + 0.3 * step, inner, parameters, stages[2 * width :])
    _combine(inner, state, step, _FOURTH, stages)
    slopes(time + 0.8 * step, inner, parameters, stages[3 * width :])
    _combine(inner, state, step, _FIFTH, stages)
    slopes(time + 8 / 9 * step, inner, parameters, stages[4 * width :])
    _combine(inner, state, step, _SIXTH, stages)
    slopes(time + step, inner, parameters, stages[5 * width :])
    _combine(new, state, step, _RESULT, stages)
    slopes(time + step, new, parameters, stages[6 * width :])
    rise, run = 0.0, 1e-300
    for row in range(size):
        at = row * (width // size)
        rise += abs(stages[6 * width + at] - stages[5 * width + at])
        run += abs(new[at] - inner[at])
    return rise / run


def _implicit_step(
    problem: OdeProblem, state: Numbers, time: float, step: float, work: Numbers
) -> float:
    """As `_explicit_step`. Stage n gets the mean slope that n substeps find."""
    slopes, parameters, size, width, _, _horizon = problem
    inner, rates, stages = work[:width], work[width : 2 * width], work[2 * width :]
    jacobian, pair = stages[_STAGES * width :], stages[_STAGES * width + size * size :]
    norm, columns = _estimate_jacobian(problem, state, time, step, work), width // size
    for count in range(1, _DIVISIONS + 1):
        _invert_shifted(jacobian, size, step / count, pair)
        mean = stages[count * width :]
        inner[:] = state
        for at in range(width):
            mean[at] = 0.0
        for substep in range(1, count + 1):
            # The sensitivities follow the values, since a stiff system would magnify their lag.
            for first in range(min(columns, 2)):
                slopes(time + step * substep / count, inner, parameters, rates)
                for row in range(size):
                    inverse = pair[(2 * row + 1) * size :]
                    for column in range(first, columns if first else 1):
                        total, at = 0.0, row * columns + column
                        for other in range(size):
                            total += inverse[other] * rates[other * columns + column]
                        mean[at] += total / count
                        inner[at] = state[at] + step * mean[at]
    _combine(inner, state, step, _LIMIT, stages)
    return norm


def _estimate_jacobian(
    problem: OdeProblem, state: Numbers, time: float, step: float, work: Numbers
) -> float:
    """Write the Jacobian after the stages, by differences, and give a bound on its eigenvalues."""
    slopes, parameters, size, width, _, _horizon = problem
    moved, rates, stages = work[:width], work[width : 2 * width], work[2 * width :]
    jacobian, columns, norm = stages[_STAGES * width :], width // size, 0.0
    moved[:] = state
    for column in range(size):
        at, total = column * columns, 0.0
        nudge = 1e-8 * max(abs(state[at]), 1e-4 * abs(step * stages[at]))
        nudge = nudge if nudge > 1e-300 else 1e-12
        moved[at] += nudge
        slopes(time, moved, parameters, rates)
        moved[at] = state[at]
        for row in range(size):
            jacobian[row * size + column] = (rates[row * columns] - stages[row * columns]) / nudge
            total += abs(jacobian[row * size + column])
        norm = max(norm, total)
    return norm


def _invert_shifted(jacobian: Numbers, size: int, step: float, pair: Numbers) -> None:
    """Leave the inverse of I - step J in the right half of `pair`, by Gauss-Jordan elimination."""
    wide = 2 * size
    for row in range(size):
        for column in range(size):
            unit = 1.0 if row == column else 0.0
            pair[row * wide + column] = unit - step * jacobian[row * size + column]
            pair[row * wide + size + column] = unit
    for lead in range(size):
        best = lead
        for row in range(lead + 1, size):
            if abs(pair[row * wide + lead]) > abs(pair[best * wide + lead]):
                best = row
        pivot = pair[best * wide + lead] if pair[best * wide + lead] != 0.0 else NAN
        for column in range(lead, wide):
            entry = pair[best * wide + column] / pivot
            pair[best * wide + column] = pair[lead * wide + column]
            pair[lead * wide + column] = entry
        for row in range(size):
            factor = pair[row * wide + lead]
            if row != lead and factor != 0.0:
                for column in range(lead, wide):
                    pair[row * wide + column] -= factor * pair[lead * wide + column]
