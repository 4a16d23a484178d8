"""How one run works out the goals of a `tabled` predicate. A goal is a call with its arguments.

A goal that is met again while it is open is assumed to be false. A goal that comes out true is
final. One that comes out false is final only when the goals that it assumed false have closed as
false too. If one of those comes out true instead, it is forgotten, and worked out again when next
asked for. That gives the least fixed point.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

from .errors import LambethError
from .registry import Effect, Library
from .run_state import current_run
from .values import MISSING, Marker, Value, as_key, truthy

define = Library("anglican.emit")
SEARCH = Marker("goal search")


class GoalSearch(NamedTuple):
    """The state of the search inside one open goal. A goal's number is its place in `unsettled`."""

    number: int
    lowest: int
    """The least number of a goal that this one has assumed to be false."""
    unsettled: Any
    """The goals that are open or only assumed false, last first, as (number, key, earlier)."""
    outer: GoalSearch | None


class Unsettled(NamedTuple):
    number: int
    assumed: bool = False


@define("%open-goal", effect=Effect.MEMORY)
def open_goal(key: Hashable) -> Value:
    """The truth of a goal, as far as it is known. If that is %missing, the goal is now open."""
    run = current_run()
    known, search = run.memory.find(key), run.memory.find(SEARCH, None)
    if type(known) is bool:
        return known
    if known is MISSING:
        earlier = search and search.unsettled
        number = earlier[0] + 1 if earlier else 0
        search = GoalSearch(number, number, (number, key, earlier), search)
        run.memory = run.memory.put(key, Unsettled(number)).put(SEARCH, search)
        return MISSING
    search = search._replace(lowest=min(search.lowest, known.number))
    run.memory = run.memory.put(key, Unsettled(known.number, True)).put(SEARCH, search)
    return False


@define("%goal-assumed?", effect=Effect.MEMORY)
def was_assumed(key: Hashable) -> bool:
    """Whether an open goal has been assumed to be false."""
    return current_run().memory.find(key).assumed  # type: ignore[no-any-return]


@define("%close-goal", effect=Effect.MEMORY)
def close_goal(key: Hashable, value: Value) -> bool:
    """Note the value of the goal that was opened last, and give it as a boolean."""
    run, holds = current_run(), truthy(value)
    memory = run.memory
    number, lowest, unsettled, outer = memory.find(SEARCH)
    if holds or lowest == number:
        while unsettled and unsettled[0] >= number:
            _, other, unsettled = unsettled
            memory = memory.remove(other) if holds else memory.put(other, False)
        memory, lowest = memory.put(key, holds), number
    outer = outer and outer._replace(lowest=min(outer.lowest, lowest), unsettled=unsettled)
    run.memory = memory.put(SEARCH, outer)
    return holds


@define("%confirm-goal")
def confirm_goal(value: Value) -> None:
    """Check a true goal's value, worked out again now that it is no longer assumed false."""
    if not truthy(value):
        raise LambethError("this tabled predicate depends on its own negation, so has no meaning")


@define("%choice-key")
def choice_key(goal: tuple[Hashable, ...], place: str, *items: Value) -> Hashable:
    """The key under which a goal remembers the choice at one place, for some items of its loops."""
    return *goal, place, *map(as_key, items)
