"""A query's log density and its gradient, for other samplers and optimisers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ...graph.statements import Graph
from ...llvm import Floats, NativeSource
from ...runtime.python_values import to_python
from . import many_positions
from .log_density_code import LogDensityCode


class LogDensity:
    """A function from a position, of `size` free numbers, to the log density and its gradient.

    It includes the Jacobians and every constant, and discrete choices are summed out.
    """

    def __init__(self, graph: Graph, source: Source) -> None:
        self._target = target = LogDensityCode(graph)
        target.refuse_steps("a log density")
        self.size = target.size
        self._source, self._memory = NativeSource(source.below(1 << 127)), target.memory()
        self._position, self._gradient = np.zeros(self.size), np.zeros(self.size)
        self._evaluate = target.density.bind(self._position, self._gradient, self._memory)

    def __call__(self, position: ArrayLike) -> tuple[float, Floats]:
        self._position[:] = self._checked(position)
        value = self._evaluate()
        return (value, self._gradient.copy()) if value > -INF else (-INF, np.zeros(self.size))

    @property
    def names(self) -> list[str]:
        """Each free number's choice, and its indices there."""
        return [*self._target.names()]

    def start(self) -> Floats:
        """A random position at which the density is finite."""
        return self._target.start(self._source, self._memory)

    def result(self, position: ArrayLike) -> Any:
        """What the query returns at a position, with any discrete choices drawn given it."""
        positions, value = self._checked(position)[None], self(position)[0]
        if value == -INF:
            raise LambethError("the density is zero at this position, so it has no result")
        draws = many_positions.draws(
            self._target, positions, np.array([value]), self._memory, self._source
        )
        return to_python(draws.values[0])

    def _checked(self, position: ArrayLike) -> Floats:
        numbers = np.asarray(position, float)
        if numbers.shape != (self.size,):
            raise LambethError(f"a position has the shape ({self.size},), not {numbers.shape}")
        return numbers
