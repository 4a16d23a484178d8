"""What runs may share of a `memoize` cache, a delay or an atom that was made outside them.

That turns on what a function may do, so these parts of the library need the compiler.
"""

from __future__ import annotations

from typing import NamedTuple

from ...stdlib.core.state import STATEFUL, Delay, Pending, Place, is_shared
from ...stdlib.errors import LambethError
from ...stdlib.mem_and_store import retrieve, store
from ...stdlib.registry import Effect, Library, primitive_of
from ...stdlib.run_state import RUN, Run, current_run
from ...stdlib.values import MISSING, Collection, Keyword, Value, is_lazy, iterate
from ...stdlib.values.interfaces import Stateful
from ...stdlib.values.sequences import is_range
from ..compiler.analysis.effects import Effects
from ..compiler.analysis.escape_analysis import Escapes, is_plain_data
from ..syntax.core_tree import Const
from ..syntax.vars import Var

define = Library("clojure.core")
_MOST_KNOWN = 1000
_CHOOSES = Effect.SAMPLE | Effect.OBSERVE


def _effect_of_calling(function: Value) -> Effect:
    effect = Effects().of_calling(Const(function)).effect
    return effect | Escapes().search(values=[function]) if effect & Effect.UNKNOWN else effect


@define("%pending", effect=STATEFUL)
def pending(place: Value) -> Value:
    """The function that a delay has yet to call, or nil.

    All runs share a delay that was made outside them, so that one is forced here, outside them too.
    """
    if type(place) is not Delay or type(state := place.read()) is not Pending:
        return None
    if place.in_run or not current_run().inferring:
        return state.value
    if Effects().of_calling(Const(state.value)).effect & _CHOOSES:
        raise LambethError(
            "this delay was made outside the query, so all runs would share the one choice that it "
            "makes; for a choice in each run, write (mem (fn [] ...)), and for fixed data, deref "
            "it before the query"
        )
    token = RUN.set(Run(current_run().random, inferring=False))
    try:
        return place.write(state.value())
    finally:
        RUN.reset(token)


@define("%passed-on", effect=STATEFUL)
def passed_on(place: Value, function: Value, *arguments: Value) -> Value:
    """What a `swap!` makes of an atom's other value, or %missing.

    In a run that is the value outside inference, and outside it is the one that runs start from.
    """
    if type(place) is not Place or place.in_run:
        return MISSING
    if (other := place.value if is_shared(place) else place.initial) is place.read():
        return MISSING
    given = other, *arguments
    if Effects().of_calling(Const(function), tuple(map(Const, given))).effect:
        return MISSING
    try:
        return function(*given)
    except LambethError:  # Such as one pop too many, which no single run has made.
        return MISSING


class Dependence(NamedTuple):
    """How the value of a call may depend on the run that makes it."""

    always: bool
    places: list[Place]
    """Those that it may read, which a run may have changed."""

    def holds_in(self, run: Run) -> bool:
        return self.always or any(run.memory.find(each) is not MISSING for each in self.places)


def _dependence(function: Value) -> Dependence:
    (search := Escapes()).search(values=[function])
    reached = {id(each): each for each in search.reached()}
    uses_store, derefs = (
        any(id(primitive_of(each)) in reached for each in group)
        for group in ((store, retrieve), (pending,))
    )
    is_random = bool(_effect_of_calling(function) & (_CHOOSES | Effect.RANDOM))
    places = [each for each in reached.values() if derefs and type(each) is Place]
    return Dependence(is_random or uses_store, places)


def _belongs_to_run(function: Value, run: Run) -> bool:
    """A function that a run makes is new each time, so only so many answers are kept."""
    known = run.cache.setdefault((Dependence, Var.redefinitions), {})
    if id(function) not in known:
        if len(known) >= _MOST_KNOWN:
            known.clear()
        known[id(function)] = function, _dependence(function)
    return known[id(function)][1].holds_in(run)  # type: ignore[no-any-return]


def _may_vary(value: Value, run: Run, *, is_key: bool) -> bool:
    """Whether a value is or holds state, or a function that depends on the run.

    A key's lazy parts have been realised by hashing it. Any other may be endless.
    """
    if is_range(value) or is_plain_data(value) or (is_lazy(value) and not is_key):
        return False
    if isinstance(value, Collection):
        return any(_may_vary(each, run, is_key=is_key) for each in iterate(value))
    if callable(value) and not isinstance(value, Keyword):
        return _belongs_to_run(value, run)
    return isinstance(value, Stateful)


@define("%cached", effect=STATEFUL)
def cache_lookup(table: Place, function: Value, arguments: Value) -> Value:
    """What `memoize` has kept for some arguments, or %missing."""
    if not is_shared(table):
        return table.read().lookup(arguments, MISSING)
    run = current_run()
    is_own = _belongs_to_run(function, run)
    known = MISSING if is_own else table.value.lookup(arguments, MISSING)
    return run.memory.find((table, arguments)) if known is MISSING else known


@define("%cache", effect=STATEFUL)
def cache(table: Place, function: Value, arguments: Value, value: Value) -> Value:
    """Keeps a value for all runs, unless another run might have got another."""
    run = current_run()
    if not is_shared(table):
        table.write(table.read().assoc(arguments, value))
    elif (
        _belongs_to_run(function, run)
        or _may_vary(arguments, run, is_key=True)
        or _may_vary(value, run, is_key=False)
    ):
        run.memory = run.memory.put((table, arguments), value)
    else:
        table.value = table.value.assoc(arguments, value)
    return value
