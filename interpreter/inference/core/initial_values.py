"""The option `initial`: the values, by name, at which a chain's choices start."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ....stdlib.errors import LambethError, Unsupported, suggestion
from ....stdlib.values import Keyword, Map, Symbol, Value, Vector, brief
from ...runtime.python_values import to_python
from ...syntax.core_tree import Site

if TYPE_CHECKING:
    from ...graph.statements import Choice, Graph

INITIAL_TRIES = 10_000


def as_name(value: Value) -> Value:
    """`:mu`, `'mu` and "mu" are one name."""
    if type(value) is Vector:
        return tuple(map(as_name, value))
    return value.text if isinstance(value, Keyword | Symbol) else value


def by_name(initial: Value) -> dict[Value, Value]:
    if initial is None:
        return {}
    if not isinstance(initial, Map):
        raise LambethError(f"initial is a map from names to values, not {brief(initial)}")
    return {as_name(name): value for name, value in initial.items()}


def unknown_name(name: Value, known: Iterable[Value]) -> str:
    hint = suggestion(str(name), (each for each in known if type(each) is str))
    return f"initial has a value for {name}, but no choice has that name{hint}"


def impossible_start(site: Site | None) -> LambethError:
    where = f"got past this {site.kind}" if site else "has any weight"
    return LambethError(f"no run with the initial values {where}", site.position if site else None)


def initial_arrays(graph: Graph, initial: Value) -> dict[Choice, NDArray[Any]]:
    """The entries of each of a graph's choices that is named. One value serves for every pass."""
    arrays = {}
    names = {each: {each.site.label, each.site.name, each.name} for each in graph.choices}
    for name, value in by_name(initial).items():
        named = [each for each in graph.choices if name in names[each]]
        if not named:
            raise Unsupported(unknown_name(name, set().union(*names.values())))
        whole = _as_numbers(value)
        # A short loop is written out, with a choice for each pass.
        by_pass = whole is not None and whole.shape == (len(named), *named[0].shape)
        for at, choice in enumerate(named):
            numbers = np.asarray(whole[at]) if by_pass and whole is not None else whole
            if numbers is None or choice.coded:
                message = f"a graph cannot start {name} at {brief(value)}; use lmh or rmh"
                raise Unsupported(message, choice.site.position)
            event = tuple(axis.size for axis in choice.event)
            if numbers.shape not in (choice.shape, event):
                message = f"initial needs the shape {list(choice.shape)} for {name}"
                raise Unsupported(f"{message}, not {brief(value)}", choice.site.position)
            arrays[choice] = np.broadcast_to(numbers, choice.shape)
            if choice.kind is not float and not _are_possible(choice, numbers):
                raise impossible_start(choice.site)
    return arrays


def _as_numbers(value: Value) -> NDArray[Any] | None:
    try:
        numbers = np.array(to_python(value))
    except ValueError:  # The rows differ in length.
        return None
    return numbers if numbers.dtype.kind in "bif" else None


def _are_possible(choice: Choice, numbers: NDArray[Any]) -> bool:
    if choice.kind is bool or numbers.dtype == bool:
        return choice.kind is bool and numbers.dtype == bool
    return bool(((numbers % 1 == 0) & (choice.low <= numbers) & (numbers <= choice.high)).all())
