"""A bounded cache for the answers of nested queries."""

from __future__ import annotations

from typing import Any

from ...stdlib.run_state import Run
from ..syntax.vars import code_cache

CAPACITY = 500_000
"""About how many results the answers in one generation of a cache may hold."""
_ENTRY_SIZE = 8


class AnswerCache:
    """When the young generation is full it replaces the old, so what is still in use survives."""

    def __init__(self) -> None:
        self.young: dict[Any, Any] = {}
        self.old: dict[Any, tuple[Any, int]] = {}
        self.sizes: dict[Any, int] = {}
        self.size = 0

    def find(self, key: Any) -> Any:
        """The answer, or None."""
        if (answer := self.young.get(key)) is None and self.old and (aged := self.old.get(key)):
            self.put(key, *aged)
            return aged[0]
        return answer

    def put(self, key: Any, answer: Any, size: int) -> None:
        if self.size > CAPACITY:
            young, sizes = self.young, self.sizes
            self.young, self.sizes, self.size = {}, {}, 0
            self.old = {each: (young[each], sizes.get(each, 0)) for each in [*young]}
        self.young[key], self.sizes[key] = answer, size
        self.size += size + _ENTRY_SIZE


@code_cache
def shared_answers() -> AnswerCache:
    """The cache for answers that depend only on a query, its arguments and the definitions."""
    return AnswerCache()


def answers_of(run: Run) -> AnswerCache:
    """The cache for answers that are drawn, or that depend on a run's memory."""
    if AnswerCache not in run.cache:
        run.cache[AnswerCache] = AnswerCache()
    return run.cache[AnswerCache]  # type: ignore[no-any-return]
