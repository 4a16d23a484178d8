"""Seeded randomness in machine code.

The words come from Doty-Humphrey's SFC64, seeded by NumPy, and normal draws from the ziggurat of
Marsaglia and Tsang (2000).
"""

from __future__ import annotations

import math

import numpy as np

from ...stdlib.numeric import exp, log
from .arrays_and_types import Array, Floats
from .machine_code import RandomState
from .python_subset import METHODS, intrinsic, jit
from .registers import Value

_LAYERS = 256
_TAIL = 3.654152885361009
"""Where the tail must begin for 256 layers of equal area to reach the top of the curve."""


class NativeSource(RandomState):
    """A stream of draws that one seed fixes. Its whole state is an array, so it pickles."""

    def __init__(self, seed: int | np.random.SeedSequence | None = None) -> None:
        self.state = np.array(np.random.SFC64(seed).state["state"]["state"]).view(np.int64)

    def uniform(self) -> float:
        """Strictly between 0 and 1."""
        return _compiled_uniform(self)

    def normal(self) -> float:
        return _compiled_normal(self)

    def below(self, count: int) -> int:
        return _below(self, count)


@intrinsic
def _word(state: Array) -> Value:
    first, second, third, counter = (state[index] for index in range(4))
    word = first + second + counter
    state[0] = second ^ second.shift_in_zeros(11)
    state[1] = third + (third << 3)
    state[2] = ((third << 24) | third.shift_in_zeros(40)) + word
    state[3] = counter + 1
    return word


def _ziggurat() -> tuple[Floats, Floats]:
    """Each layer's width, from the bottom up, and the height of the curve there."""
    height = math.exp(-_TAIL * _TAIL / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    widths = [area / height, _TAIL]
    while len(widths) < _LAYERS:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    edges = np.array([*widths, 0.0])
    return edges, np.exp(-edges * edges / 2)


_WIDTHS, _HEIGHTS = _ziggurat()


def _uniform(source: NativeSource) -> float:
    word: int = _word(source)
    return ((word >> 12) + 0.5) * 2.0**-52 + 0.5


def _below(source: NativeSource, count: int) -> int:
    return int(source.uniform() * count)


def _propose(source: NativeSource) -> tuple[int, float]:
    word: int = _word(source)
    layer = word & (_LAYERS - 1)
    return layer, (word >> 11) * 2.0**-52 * _WIDTHS[layer]


def _normal(source: NativeSource) -> float:
    layer, x = _propose(source)
    return x if abs(x) < _WIDTHS[layer + 1] else _normal_at_edge(source, layer, x)


def _normal_at_edge(source: NativeSource, layer: int, x: float) -> float:
    while layer > 0:
        low = _HEIGHTS[layer]
        if low + source.uniform() * (_HEIGHTS[layer + 1] - low) < exp(-0.5 * x * x):
            return x
        layer, x = _propose(source)
        if abs(x) < _WIDTHS[layer + 1]:
            return x
    while True:
        beyond = -log(source.uniform()) / _TAIL
        if -2.0 * log(source.uniform()) > beyond * beyond:
            return _TAIL + beyond if x > 0.0 else -_TAIL - beyond


METHODS.update(uniform=_uniform, normal=_normal, below=_below)
_compiled_uniform = jit(_uniform)
_compiled_normal = jit(_normal)
