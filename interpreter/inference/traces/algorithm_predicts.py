"""What an algorithm says of itself among the predicts of its draws."""

from __future__ import annotations

from ....stdlib.values import Keyword, Value, Vector
from ...posterior.draws import Draws


def with_metadata(predicts: Value, **notes: Value) -> Vector:
    """A run's predicts, or None, and then more: `move_rate=1` is `[:move-rate 1]`."""
    pairs = (Vector((Keyword(name.replace("_", "-")), value)) for name, value in notes.items())
    return Vector((*(predicts or ()), *pairs))


def add_predicts(draws: Draws, **notes: Value) -> None:
    draws.predicts = [
        with_metadata(each, **notes) for each in draws.predicts or [None] * len(draws)
    ]
