"""From results with their weights to an answer."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ....stdlib.errors import Unsupported
from ....stdlib.values import Value, Vector
from ....stdlib.weights import log_sum
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...posterior.sampled_parts import is_data


def tabulated(weighted: Iterable[tuple[Vector, float]]) -> Answer:
    """The exact answer for some pairs of a result and its predicts, each with a log weight."""
    rows: dict[Value, list[float]] = {}
    for pair, log in weighted:
        if not is_data(pair):
            raise Unsupported("exact needs a result that is plain data here; use enumerate or smc")
        rows.setdefault(pair, []).append(log)
    results, predicts = map(list, zip(*rows, strict=True))
    logs = np.array([*map(log_sum, rows.values())])
    best = float(logs.max()), results[int(logs.argmax())]
    table = Draws(results, logs, 1, 0, predicts if any(predicts) else None, best)
    return Answer([table], exact=True, log_evidence=log_sum(logs.tolist()))
