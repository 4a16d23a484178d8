"""What `binding` has given to dynamic definitions, by their qualified names.

A binding made in a run is in the run's memory, since the run may pause inside it and be copied.
"""

from __future__ import annotations

from contextvars import ContextVar

from ..run_state import RUN, current_run
from ..values import MISSING, Marker, Value

Bindings = dict[str, Value]

_IN_RUN = Marker("bindings")
_NONE: Bindings = {}
_OUTSIDE: ContextVar[Bindings] = ContextVar("bindings", default=_NONE)


def innermost() -> Bindings:
    """The bindings that a new one would extend. They are replaced, never changed."""
    run = current_run()
    return run.memory.find(_IN_RUN, _NONE) if run.inferring else _OUTSIDE.get()


def establish(bindings: Bindings) -> None:
    run = current_run()
    if run.inferring:
        run.memory = run.memory.put(_IN_RUN, bindings)
    else:
        _OUTSIDE.set(bindings)


def set_in_run(name: str, value: Value) -> None:
    """`set!` of a built-in definition, which interpreters share, lasts in this one's own run."""
    run = current_run()
    run.memory = run.memory.put(_IN_RUN, run.memory.find(_IN_RUN, _NONE) | {name: value})


def bound_value(name: str, default: Value = MISSING) -> Value:
    run, outside = RUN.get(None), _OUTSIDE.get()
    within = run.memory.find(_IN_RUN, _NONE) if run else _NONE
    first, second = (within, outside) if run and run.inferring else (outside, within)
    return first[name] if name in first else second.get(name, default)
