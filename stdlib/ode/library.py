"""`solve-ode` on Python's numbers, and the errors that every engine gives for it."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn

from ..errors import BlowUp, LambethError
from ..keyword_options import read_options, real
from ..matrix.arrays import WrongShape, floats
from ..numeric import INF
from ..values import Value, Vector, brief, realize
from .solver import MOST_STEPS, Numbers, OdeProblem, advance, work_size


def solve(
    f: Value,
    horizon: Callable[..., None],
    state: list[float],
    start: Value,
    times: Value,
    tolerance: float,
) -> Value:
    time, current = real(start, "the start of solve-ode"), as_numbers(state)

    def slopes(time: float, values: Numbers, _: None, out: Numbers) -> None:
        rates = f(time, Vector(tuple(values)))
        try:
            out[: len(values)] = array("d", realize(rates))
        except (TypeError, ValueError, LambethError):
            refuse_slopes(len(values), rates)

    problem, work = interpreted(slopes, horizon, len(current), tolerance)
    states, step = [], 0.0
    for each in realize(times):
        end = next_time(time, each)
        step, time = advance(problem, current, time, end, step, work), end
        if step != step:
            raise BlowUp(
                f"solve-ode cannot follow this solution to the time {end:g}: it stops being "
                f"finite, or needs over {MOST_STEPS:,} steps between two times"
            )
        states.append(Vector(tuple(current)))
    return Vector(tuple(states))


def no_switch(time: float, parameters: None, out: Numbers) -> None:
    out[0] = INF


def as_numbers(numbers: Iterable[float]) -> Numbers:
    return memoryview(array("d", numbers))


def interpreted(
    slopes: Callable[..., None], horizon: Callable[..., None], size: int, tolerance: float
) -> tuple[OdeProblem, Numbers]:
    """A problem with no sensitivities for CPython to solve, and its working space."""
    work = as_numbers([0.0] * work_size(size, size))
    return OdeProblem(slopes, None, size, size, tolerance, horizon), work


def tolerance_of(options: Sequence[Value]) -> float:
    given = read_options(options, ("tolerance",)).get("tolerance", 1e-6)
    return real(given, ":tolerance", 1e-13, 0.1)


def initial_state(state: Value) -> list[float]:
    try:
        numbers = floats(state)
    except WrongShape:
        numbers = None
    if numbers is None or numbers.ndim != 1 or not numbers.size:
        raise LambethError(f"solve-ode needs a vector of numbers as its state, not {brief(state)}")
    return [*map(float, numbers)]


def next_time(before: float, time: Value) -> float:
    if (end := real(time, "a time of solve-ode")) < before:
        raise LambethError(
            f"the times of solve-ode must rise from its start, but {end:g} comes after {before:g}"
        )
    return end


def refuse_slopes(size: int, rates: Value) -> NoReturn:
    raise LambethError(
        f"the function of solve-ode must give a vector of {size} number{'s' * (size > 1)}, "
        f"one for each in the state, not {brief(rates)}"
    )
