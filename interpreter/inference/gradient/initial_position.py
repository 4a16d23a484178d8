"""The free numbers at which choices have given values.

They are found by least squares on the code that works out the values, so that every bijector and
every change of parameters is inverted alike.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....stdlib.distributions.base import scipy_module
from ...llvm import Floats


def solve_for(wanted: NDArray[Any], free: Floats, values: Callable[[], Floats]) -> bool:
    """Change `free` in place until `values` gives the wanted ones, and say whether it does."""
    unit = np.where(wanted == 0, 1, np.minimum(abs(wanted), 1))

    def errors(numbers: Floats) -> Floats:
        free[...] = numbers.reshape(free.shape)
        with np.errstate(over="ignore"):
            return np.asarray(np.arcsinh(values() / unit) - np.arcsinh(wanted / unit)).ravel()

    start = np.zeros(free.size)
    if not np.isfinite(errors(start)).all():
        return False
    # Many numbers are moved at once, as if each decided one value, and then again if they did not.
    alone = [scipy_module("sparse").eye(free.size)] if 1 < free.size == wanted.size else []
    solve = scipy_module("optimize").least_squares
    for sparsity in (*alone, None):
        start = solve(errors, start, jac_sparsity=sparsity, max_nfev=200, gtol=1e-12).x
        if abs(errors(start)).max() < 1e-4:
            return True
    return False
