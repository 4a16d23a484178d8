"""Arithmetic on whole arrays, for the native subset. Every length is a multiple of `LANES`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...llvm import LANES, Array, Value
from ...llvm.python_subset import intrinsic


def padded(size: int) -> int:
    return -(-size // LANES) * LANES


def _each(
    arrays: Sequence[Array], work: Callable[..., Sequence[Value]], totals: int = 0
) -> tuple[Value, ...]:
    """One pass. `work` takes a place and the arrays' entries there, and gives terms to add up."""
    code, width = arrays[0].code, LANES
    sums = [code.variable(code.constant(0.0).broadcast(width)) for _ in range(totals)]
    flags, code.flags = code.flags, " contract"
    with code.loop(0, arrays[0].length, width) as at:
        terms = work(at, *(array.load(at, width) for array in arrays))
        for total, term in zip(sums, terms, strict=True):
            total.set(total.get() + term)
    code.flags = flags
    return tuple(total.get().sum() for total in sums)


def _assigned(target: Array, sources: Sequence[Array], work: Callable[..., Value]) -> None:
    def assign(at: Value, _: Value, *entries: Value) -> list[Value]:
        target.store(at, work(*entries))
        return []

    _each([target, *sources], assign)


@intrinsic
def copy(target: Array, source: Array) -> None:
    _assigned(target, [source], lambda x: x)


@intrinsic
def multiply(target: Array, left: Array, right: Array) -> None:
    _assigned(target, [left, right], Value.__mul__)


@intrinsic
def add_scaled(target: Array, factor: Any, source: Array) -> None:
    _assigned(target, [target, source], lambda x, y: x + y * factor)


@intrinsic
def dot(left: Array, right: Array) -> Value:
    return _each([left, right], lambda _, x, y: [x * y], 1)[0]


@intrinsic
def joined_straight(old: tuple[Array, Array, Array], new: tuple[Array, Array, Array]) -> Value:
    """Join two stretches of a trajectory, each given as its first, last and total momentum, and
    leave the total in `old`. False if the whole turns back, or either with the other's near end."""

    def terms(at: Value, *entries: Value) -> list[Value]:
        first, near, before, start, last, after = entries
        whole, early, late = before + after, before + start, near + after
        old[2].store(at, whole)
        return [first * whole, last * whole, first * early, start * early, near * late, last * late]

    straight, *others = (total > 0.0 for total in _each([*old, *new], terms, 6))
    for other in others:
        straight &= other
    return straight
