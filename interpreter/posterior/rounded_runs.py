"""Whether runs that a rounded probability has ended border on an answer's draws."""

from __future__ import annotations

from ...stdlib.numeric import INF
from .algorithm_output import Answer
from .findings import Notes, rounding_finding

_NEGLIGIBLE = 10.0
"""How far below the best log weight a draw no longer matters."""
_LAST_STEPS = 3.0
"""How far above the lowest log probability a draw still borders on the runs that died."""


def report_rounding(notes: Notes, answer: Answer) -> None:
    if not notes.rounded:
        return
    weights = (chain.log_weights for chain in answer.chains if chain)
    best = max((each.max() for each in weights if each is not None), default=-INF)
    cliffs = [
        outcome[0]
        for (outcome, log), log_weight in notes.rounded.items()
        if log_weight > best - _NEGLIGIBLE
        and (outcome, False) in notes.lowest
        and log < notes.lowest.get((outcome, True), log) + _LAST_STEPS
    ]
    if cliffs:
        answer.doubt(*rounding_finding(min(cliffs)))
