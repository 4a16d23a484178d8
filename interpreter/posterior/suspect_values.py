"""Findings about the numbers in an answer's results, however well they were sampled."""

from __future__ import annotations

from collections.abc import Iterator
from math import log

import numpy as np

from ...stdlib.distributions.sampling import HUGE
from ...stdlib.numeric import TINY
from ...stdlib.values import Map, Value, Vector
from .algorithm_output import Answer
from .draws import Columns
from .findings import Doubt, Finding
from .result_parts import Array

_READ_DRAWS = 200
_CLAMPED_LOGS = -log(TINY), log(HUGE)


def value_doubts(answer: Answer) -> Iterator[Finding]:
    columns = (each for chain in answer.chains for each in (chain.values, chain.predicts))
    blocks = [block for column in filter(None, columns) for block in _floats_in(column)]
    if any(np.isnan(block.max(initial=0)) for block in blocks):
        yield Finding(
            Doubt.NOT_A_NUMBER,
            "Some results hold NaN, so those parts have no mean. Look for the log or the root "
            "of a negative number, 0.0 / 0.0, or a difference of infinities.",
        )
    # A share of clamped draws that could bias an estimate shows among a few hundred.
    thinned = (block[:: len(block) // _READ_DRAWS + 1] for block in blocks)
    if any(np.equal.outer(np.abs(block), _CLAMPED_LOGS).any() for block in thinned):
        yield Finding(
            Doubt.ROUNDED,
            "Some results are the log of the least or the greatest float. A draw beyond those, "
            "as from a gamma of tiny shape, is moved to them, so its log is wrong. For the log "
            "of a (gamma a b) draw, add that of a (gamma (+ a 1) b) draw to that of a uniform "
            "draw divided by a.",
        )


def _floats_in(value: Value) -> list[Array]:
    """The floats in a value, or in a column of them. Of many collections, only some are read."""
    if isinstance(value, np.ndarray):
        return [np.atleast_1d(value)] if value.dtype.kind == "f" else []
    if isinstance(value, Columns):
        return [block for leaf in value.leaves.values() for block in _floats_in(leaf)]
    if type(value) is list and set(map(type, value)) == {float}:
        return [np.array(value)]
    pending = value[:: len(value) // _READ_DRAWS + 1] if type(value) is list else [value]
    numbers, blocks = [], []
    while pending:
        if type(item := pending.pop()) is float:
            numbers.append(item)
        elif isinstance(item, Map):
            pending += (each for _, each in item.items())
        elif type(item) is Vector:
            pending += item
        elif isinstance(item, np.ndarray):
            blocks += _floats_in(item)
    return [np.array([numbers]), *blocks]
