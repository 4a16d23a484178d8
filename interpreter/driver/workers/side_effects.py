"""Whether a part of a query can touch anything outside its own run."""

from __future__ import annotations

from collections.abc import Iterator

from ....stdlib.core import state
from ....stdlib.registry import Effect, Primitive, primitive_of
from ....stdlib.values import Value
from ...compiler.analysis.escape_analysis import Escapes
from ...expander import cross_run_state
from ...expander.bootstrap import library_name


def primitives_in(part: Value) -> Iterator[Primitive]:
    """A primitive itself, or those that a function of the library may call."""
    search = Escapes()
    if library_name(part):
        search.search(values=[part])
    for each in (part, *search.reached()):
        if primitive := each if isinstance(each, Primitive) else primitive_of(each):
            yield primitive


def has_effects(primitive: Primitive) -> bool:
    """Throwing stays within a run, and so does changing an atom that the run made."""
    local = primitive.name == "%throw-to" or home_of(primitive) in (
        state.__name__,
        cross_run_state.__name__,
    )
    return bool(primitive.effect & (Effect.EFFECTFUL | Effect.UNKNOWN)) and not local


def home_of(primitive: Primitive) -> str:
    return getattr(primitive.value, "__module__", None) or ""


def reaches_out(part: Value) -> bool:
    return isinstance(part, state.Place) or any(map(has_effects, primitives_in(part)))
