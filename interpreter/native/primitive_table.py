"""The native forms of primitives. A call that has none is made in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, NamedTuple

from ...stdlib.registry import primitive_of
from ..expander.bootstrap import builtin_value
from .words import Function


class Held(Enum):
    """How compiled code holds a value, by the annotation that stands for it."""

    WORD = "Word"
    FLOAT = "float"
    INT = "int"
    """An integer that is known to fit a word."""
    BOOL = "bool"


Condition = Callable[[Sequence[Held]], bool]


class NativeForm(NamedTuple):
    function: Callable[..., Any]
    """It is in the typed subset, or `inline`, or a `routine`."""
    parameters: tuple[Held, ...]
    result: Held
    when: Condition | None = None
    packed: bool = False
    """Whether it takes one flat vector of all the arguments, however many there are."""
    takes_machine: bool = True


_FORMS: dict[int, list[NativeForm]] = {}


def builtin(name: str, namespace: str = "clojure.core") -> Any:
    """A primitive's Python function."""
    return builtin_value(namespace, name)


def add_form(primitive: Any, form: NativeForm) -> None:
    _FORMS.setdefault(id(primitive), []).append(form)


def native(
    *primitives: Any, when: Condition | None = None, packed: bool = False
) -> Callable[[Function], Function]:
    """A decorator that makes a function the native form of some primitives, for its number of
    arguments. Its annotations say how it takes them. The first form that fits a call is used."""

    def register(function: Function) -> Function:
        _, *parameters, result = function.__annotations__.values()
        form = NativeForm(function, tuple(map(Held, parameters)), Held(result), when, packed)
        for each in primitives:
            add_form(each, form)
        return function

    return register


def form_for(function: Any, operands: Sequence[Held] | None) -> NativeForm | None:
    """The form for a call on such operands, or with None for a call by `apply`."""
    forms = _FORMS.get(id(function), ())
    if operands is not None:
        for form in forms:
            fits = len(form.parameters) == len(operands) and not form.packed
            if fits and (form.when is None or form.when(operands)):
                return form
        primitive = primitive_of(function)
        if primitive and primitive.real and (source := primitive.inline.get(len(operands))):
            is_test = source.__annotations__.get("return") == "bool"
            result = Held.BOOL if is_test else Held.FLOAT
            return NativeForm(source, (Held.FLOAT,) * len(operands), result, takes_machine=False)
    return next((form for form in forms if form.packed), None)
