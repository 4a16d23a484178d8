"""The cells into which a choice's range is cut."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil, floor, inf, log, log2

import numpy as np

from ...graph.nodes import Node, apply, constant
from ..exact.counting_problem import Values

FEWEST_BITS = 4
"""A grid has at most 2 ** 4 cells at first. Each further bit halves every cell."""
_FIRST_CELLS = 1 << FEWEST_BITS
_NEARLY = 3
"""A window that ends within so many cells of a bound goes on to it."""


@dataclass(frozen=True)
class Scale:
    """A coordinate, along which cells are equal, for values from `least` to `most`.

    Here it is the value itself, as in a fixed-point number. Widths are powers of two where the
    bounds allow, so that sums of different choices fall on one grid.
    """

    least: float = -inf
    most: float = inf

    @property
    def limits(self) -> tuple[float, float]:
        return self.least, self.most

    def value(self, coordinates: Values) -> Values:
        return coordinates

    def coordinate(self, values: Values) -> Values:
        return values

    def stretch(self, value: Node) -> Node:
        """The derivative of the value by the coordinate."""
        return constant(1.0)

    def grid(self, low: float, high: float) -> Grid:
        """A grid that covers a window, as far as that is within the limits."""
        least, most = self.limits
        low, high = max(low, least), min(high, most)
        width = 2.0 ** ceil(log2(max(high - low, abs(low) * 1e-11, 1e-290) / _FIRST_CELLS))
        while True:
            reaches = low - least < _NEARLY * width, most - high < _NEARLY * width
            if all(reaches):
                count = (most - least) / width
                whole = count % 1 == 0 and count <= _FIRST_CELLS
                return Grid(self, least, most, int(count) if whole else _FIRST_CELLS)
            anchor = least if reaches[0] else most if reaches[1] else 0.0
            first = 0 if reaches[0] else floor((low - anchor) / width)
            last = 0 if reaches[1] else max(ceil((high - anchor) / width), first + 1)
            if last - first <= _FIRST_CELLS:
                return Grid(self, anchor + first * width, anchor + last * width, last - first)
            width *= 2


@dataclass(frozen=True)
class Integers(Scale):
    """The integer n has the cell from n to n + 1, which is never split."""

    @property
    def limits(self) -> tuple[float, float]:
        return self.least, self.most + 1

    def grid(self, low: float, high: float) -> Grid:
        first, last = floor(max(low, self.least)), ceil(min(high, self.most + 1))
        return Grid(self, first, max(last, first + 1), max(last - first, 1))


@dataclass(frozen=True)
class Warped(Scale):
    """For heavy tails and for densities that are infinite at a bound: in this coordinate they are
    smooth, and fall off exponentially. Its limits are where floats run out."""

    def grid(self, low: float, high: float) -> Grid:
        least, most = self.limits
        near = _NEARLY * (high - low) / _FIRST_CELLS
        low, high = least if low < least + near else low, most if high > most - near else high
        return Grid(self, low, high, _FIRST_CELLS)


_FARTHEST = 340.0
"""The square of e to this power is still a float."""


def _nearest(bound: float, unit: float = 1.0) -> float:
    """The log of the least distance from a bound that floats tell well, in some unit."""
    return log(max(abs(bound) * 1e-14 / unit, 1e-300))


@dataclass(frozen=True)
class Hyperbolic(Warped):
    centre: float = 0.0
    spread: float = 1.0

    @property
    def limits(self) -> tuple[float, float]:
        low, high = self.coordinate(np.array([self.least, self.most])).clip(-_FARTHEST, _FARTHEST)
        return float(low), float(high)

    def value(self, coordinates: Values) -> Values:
        return np.asarray(self.centre + self.spread * np.sinh(coordinates))

    def coordinate(self, values: Values) -> Values:
        return np.asarray(np.arcsinh((values - self.centre) / self.spread))

    def stretch(self, value: Node) -> Node:
        return apply("sqrt", (value - self.centre) * (value - self.centre) + self.spread**2)


@dataclass(frozen=True)
class Logarithmic(Warped):
    """For values with one bound."""

    @property
    def _bound(self) -> tuple[float, float]:
        return (self.least, 1.0) if self.least > -inf else (self.most, -1.0)

    @property
    def limits(self) -> tuple[float, float]:
        bound, side = self._bound
        return (_nearest(bound), _FARTHEST) if side > 0 else (-_FARTHEST, -_nearest(bound))

    def value(self, coordinates: Values) -> Values:
        bound, side = self._bound
        return np.asarray(bound + side * np.exp(side * coordinates))

    def coordinate(self, values: Values) -> Values:
        bound, side = self._bound
        return np.asarray(side * np.log(side * (values - bound)))

    def stretch(self, value: Node) -> Node:
        bound, side = self._bound
        return side * (value - bound)


@dataclass(frozen=True)
class Logit(Warped):
    """For values with two bounds."""

    @property
    def limits(self) -> tuple[float, float]:
        span = self.most - self.least
        return _nearest(self.least, span), -_nearest(self.most, span)

    def value(self, coordinates: Values) -> Values:
        return np.asarray(self.least + (self.most - self.least) / (1 + np.exp(-coordinates)))

    def coordinate(self, values: Values) -> Values:
        return np.asarray(np.log(values - self.least) - np.log(self.most - values))

    def stretch(self, value: Node) -> Node:
        return (value - self.least) * (self.most - value) / (self.most - self.least)


@dataclass(frozen=True)
class Grid:
    """A window along a scale, in `count` cells at the fewest bits."""

    scale: Scale
    low: float
    high: float
    count: int

    @property
    def is_continuous(self) -> bool:
        return not isinstance(self.scale, Integers)

    def cells(self, bits: int) -> int:
        return self.count << (bits - FEWEST_BITS) if self.is_continuous else self.count

    def step(self, bits: int) -> float:
        return (self.high - self.low) / self.cells(bits)

    def values(self, bits: int) -> Values:
        """The value that stands for each cell: its midpoint."""
        places = np.arange(self.cells(bits))
        if not self.is_continuous:
            return int(self.low) + places
        return self.scale.value(self.low + (places + 0.5) * self.step(bits))

    def edges(self, bits: int) -> Values:
        return self.scale.value(np.linspace(self.low, self.high, self.cells(bits) + 1))

    def width(self, value: Node, bits: int) -> Node:
        """The width of the cell that a value stands for."""
        return self.step(bits) * self.scale.stretch(value)

    @property
    def open_ends(self) -> list[int]:
        """The end cells of a warped grid that may have mass beyond them, where floats run out."""
        scale = self.scale
        if isinstance(scale, Hyperbolic):
            ends = zip((0, -1), (self.low, self.high), scale.limits, strict=True)
            return [cell for cell, end, limit in ends if end != limit or abs(end) == _FARTHEST]
        return [0, -1] if isinstance(scale, Warped) else []

    def padded(self) -> Grid:
        """The grid with more cells of the same size at each end that has room."""
        step, (least, most) = self.step(FEWEST_BITS), self.scale.limits
        extra = max(self.count // 6, 2)
        below, above = (
            int(min(extra, room / step)) for room in (self.low - least, most - self.high)
        )
        low, high = self.low - below * step, self.high + above * step
        return replace(self, low=low, high=high, count=self.count + below + above)
