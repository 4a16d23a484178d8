"""Finding by experiment the items whose log likelihoods give those of all a mixture's items."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ....stdlib.matrix.arrays import Array
from .chain_arrays import HostedChain

LARGEST_BASIS, BATCH = 64, 6
_TOLERANCE = 1e-9


def _first_spanning(rows: Array) -> list[int]:
    """The earliest columns that span all."""
    rest, basis = rows.copy(), list[int]()
    while len(basis) < len(rows) and (apart := np.abs(rest).max(0) > _TOLERANCE).any():
        basis.append(int(apart.argmax()))
        column = rest[:, basis[-1]].copy()
        rest -= np.outer(column, rest[(pivot := np.abs(column).argmax())] / column[pivot])
    return basis


def find_basis(chain: HostedChain, try_dishes: Callable[[int], list[Array]], reach: int) -> bool:
    """Give a chain a basis among its first `reach` items. `try_dishes` gives all the items' log
    likelihoods under each of so many dishes. A basis must explain fresh dishes too."""
    rows, basis, loadings = list[Array](), list[int](), np.zeros(0)
    for _ in range(LARGEST_BASIS // BATCH + 2):
        fresh = [row / np.abs(row).max() for row in try_dishes(BATCH)]
        if len(fresh) < BATCH or len({*map(len, rows + fresh)}) > 1 or not np.isfinite(fresh).all():
            return False
        if basis and np.abs(np.array(fresh)[:, basis] @ loadings - fresh).max() < _TOLERANCE:
            chain.fill("basis", basis)
            chain.fill("loadings", loadings.ravel().tolist())
            chain.basis_size, chain.basis_reach = len(basis), max(basis) + 1
            for name in ("basis_logs", "basis_constants"):
                chain.allocate(name, len(basis) + 1)
            chain.allocate("slopes", 2 * chain.table_width * (len(basis) + 1))
            return True
        rows += fresh
        basis = _first_spanning(matrix := np.array(rows))
        if max(basis) >= reach:
            return False
        loadings = np.linalg.lstsq(matrix[:, basis], matrix, rcond=None)[0]
    return False
