"""EDN files, which the language's own reader reads."""

from __future__ import annotations

from ...stdlib.errors import LambethError
from ...stdlib.registry import Effect, Library
from ...stdlib.values import Value
from ..syntax.reader import Reader


@Library("lambeth.data", cheap=False)("read-edn", effect=Effect.EFFECTFUL)
def read_edn(path: Value) -> Value:
    """The value in an EDN file. Nothing in it is evaluated."""
    from ...stdlib.data import read_text

    forms = list(Reader(read_text(path)).forms())
    if not forms:
        raise LambethError(f"{path} holds no value")
    if len(forms) > 1:
        raise LambethError("an EDN file holds one value; put several in a vector", forms[1][1])
    return forms[0][0]
