"""Distributions as records. METHODS is the first of three slots: draw, log density and score.

A scalar family's are compiled from its own source. Any distribution that has no record of its own
is a Python object, whose methods call Python.
"""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from ....stdlib import random_processes
from ....stdlib.distributions import Scalar, as_distribution, primitives, underflow_checks
from ....stdlib.distributions.logit_families import BY_ODDS
from ....stdlib.numeric import INF, exp, log
from ...llvm import call
from ..linkage import (
    call_slot,
    in_python,
    new_record,
    rare_routine,
    reserve_slots,
    routine,
)
from ..primitive_table import native
from ..words import (
    EMPTY_NODE,
    FALSE,
    METHODS,
    MIXTURE,
    NIL,
    OBJECT,
    PARAMETERS,
    RESTAURANT,
    SCALAR,
    TRUE,
    ZERO,
    Word,
    at,
    below,
    bits_of,
    box_bool,
    box_float,
    fields_of,
    floats_at,
    inline,
    is_float,
    is_int,
    is_number,
    kind_of,
    size_of,
    source_in,
    to_float,
    unbox_float,
)
from .arithmetic import ratio_or_nan

_DRAW, _DENSITY, _SCORE = range(3)
TOTAL, GIVEN, RUNNING, PARTS = range(3, 7)
"""Of a DISCRETE, CATEGORICAL or MIXTURE: its first argument, its raw weights followed by their
running totals, and a map whose keys are its values or the flat vector of its components."""
ALPHA, SEATS = 4, 5
"""Of a RESTAURANT, whose tables are numbered from 0."""


def family_code(family: object) -> int:
    """The FAMILY of a distribution. MH never keeps the value of one whose code is 0."""
    return 0 if family is None else hash(family) or 1


def draw(machine: int, distribution: Word) -> Word:
    return call_slot(machine, at(distribution)[METHODS] + _DRAW, distribution)


def log_density(machine: int, distribution: Word, x: Word) -> float:
    """The log mass or density of an observed value."""
    slot = at(distribution)[METHODS] + _DENSITY
    return float(bits_of(call_slot(machine, slot, distribution, x)))


def score(machine: int, distribution: Word, x: Word) -> float:
    """The log mass or density with which `draw` gives this very value."""
    slot = at(distribution)[METHODS] + _SCORE
    return float(bits_of(call_slot(machine, slot, distribution, x)))


def check_distribution(machine: int, x: Word) -> None:
    if kind_of(x) < OBJECT or at(x)[METHODS] == 0:
        in_python(machine, as_distribution, x)


def _python_draw(machine: int, distribution: Word) -> Word:
    return in_python(machine, primitives.draw, distribution)


def python_density(machine: int, distribution: Word, x: Word) -> float:
    return unbox_float(in_python(machine, "weigh", distribution, x, 1))


def python_score(machine: int, distribution: Word, x: Word) -> float:
    return unbox_float(in_python(machine, "weigh", distribution, x, 0))


PYTHON_METHODS = reserve_slots(_python_draw, python_density, python_score)


def parameter(machine: int, x: Word) -> float:
    """A parameter as a float, or NaN, which no family finds valid."""
    return to_float(x) if is_number(x) else ratio_or_nan(machine, x)


@rare_routine
def huge_draw(machine: int) -> None:
    in_python(machine, "draw_too_large")


@inline
def box_drawn(machine: Any, drawn: Any) -> Word:
    if drawn.kind is not int:
        return box_float(drawn) if drawn.kind is float else box_bool(drawn)
    with machine.code.when(~is_int(drawn + ZERO)):
        huge_draw(machine)
    return cast(Word, drawn + ZERO)


class ScalarCode(NamedTuple):
    methods: int
    draw_slot: int
    """That of a routine from the parameters, as floats, to a word."""


FAMILIES: dict[int, type[Scalar]] = {}
"""The scalar families in use, by their METHODS."""
TRAITS = np.zeros(4096, np.int8)
"""By METHODS, what is known of a scalar family, as a sum of these flags."""
REAL, WHOLE, BOOLEAN, BY_CHANCE, FINITE = 1, 2, 4, 8, 16


@cache
def scalar_code(family: type[Scalar]) -> ScalarCode:
    count, is_boolean = len(family.fields), family.kind is bool

    @inline
    def parameters(machine: Any, record: Any) -> Any:
        fields = at(record)
        return tuple(
            call(machine.code, parameter, machine, fields[PARAMETERS + n]) for n in range(count)
        )

    @inline
    def drawn(machine: Any, given: Any) -> Any:
        value = call(machine.code, family.draw, source_in(machine), *given[:count])
        return box_drawn(machine, value.to(family.kind))

    @inline
    def density(x: Any, given: Any) -> Any:
        return call(x.code, family.density, x, *given)

    def draw_from(machine: int, a: float, b: float, c: float, d: float) -> Word:
        return int(drawn(machine, (a, b, c, d)))

    def draw_scalar(machine: int, record: Word) -> Word:
        return int(drawn(machine, parameters(machine, record)))

    def density_of(machine: int, record: Word, x: Word) -> float:
        if is_boolean:
            if below(x - FALSE, 2):
                return float(density(x == TRUE, parameters(machine, record)))
        elif is_number(x):
            return float(density(to_float(x), parameters(machine, record)))
        return python_density(machine, record, x)

    methods = reserve_slots(draw_scalar, density_of, density_of, draw_from)
    FAMILIES[methods] = family
    traits = {float: REAL, int: WHOLE, bool: BOOLEAN}[family.kind]
    TRAITS[methods] = traits + BY_CHANCE * (family in BY_ODDS) + FINITE * bool(family.finite)
    return ScalarCode(methods, methods + 3)


def has_native_form(family: object) -> bool:
    is_scalar = isinstance(family, type) and issubclass(family, Scalar)
    return is_scalar and cast(Any, family).proper and len(cast(Any, family).fields) <= 4


def _draw_table(machine: int, record: Word) -> Word:
    seats = fields_of(at(record)[SEATS])
    left = source_in(machine).uniform() * floats_at(record)[TOTAL]
    table = ZERO
    for seated in seats:  # To leave the loop early would be a branch that cannot be predicted.
        left -= seated - ZERO
        table += int(left >= 0.0)
    return table


def _table_density(machine: int, record: Word, x: Word) -> float:
    seats = fields_of(at(record)[SEATS])
    share = to_float(seats[x - ZERO] if below(x - ZERO, len(seats)) else at(record)[ALPHA])
    return log(share / floats_at(record)[TOTAL])


def _table_score(machine: int, record: Word, x: Word) -> float:
    is_possible = below(x - ZERO, size_of(at(record)[SEATS]))
    return _table_density(machine, record, x) if is_possible else -INF


TABLE_METHODS = reserve_slots(_draw_table, _table_density, _table_score)
_RESTAURANT = family_code(random_processes.Restaurant)


@native(random_processes.Restaurant)
@routine
def restaurant(machine: int, alpha: Word) -> Word:
    if is_number(alpha) and 0.0 < to_float(alpha) < INF:
        total = to_float(alpha)
        return new_record(
            machine, RESTAURANT, 3, _RESTAURANT, TABLE_METHODS, total, alpha, EMPTY_NODE
        )
    return in_python(machine, random_processes.Restaurant, alpha)


@native(primitives.draw)
def untraced_draw(machine: int, distribution: Word) -> Word:
    check_distribution(machine, distribution)
    return draw(machine, distribution)


@native(primitives.log_density)
def untraced_density(machine: int, distribution: Word, x: Word) -> float:
    if kind_of(distribution) <= OBJECT or at(distribution)[METHODS] == 0:
        return unbox_float(in_python(machine, primitives.log_density, distribution, x))
    return log_density(machine, distribution, x)


@native(primitives.pdf)
def pdf(machine: int, distribution: Word, x: Word) -> float:
    return exp(untraced_density(machine, distribution, x))


@native(underflow_checks.is_extreme)
def is_extreme(machine: int, p: Word) -> bool:
    tiny = underflow_checks.TINY_CHANCE
    return is_float(p) & (not tiny < unbox_float(p) < 1.0 - tiny)


@native(underflow_checks.has_tiny_chance)
@routine
def has_tiny_chance(machine: int, record: Word) -> bool:
    kind = kind_of(record)
    if kind == SCALAR:
        last = at(record)[size_of(record) - 1]
        return TRAITS[at(record)[METHODS]] & BY_CHANCE != 0 and is_extreme(machine, last)
    if kind <= OBJECT:
        return in_python(machine, underflow_checks.has_tiny_chance, record) == TRUE
    if (kind != RESTAURANT) & (kind <= MIXTURE):
        least = underflow_checks.TINY_CHANCE * floats_at(record)[TOTAL]
        for place in range(size_of(at(record)[RUNNING]) >> 1):
            if floats_at(at(record)[RUNNING])[1 + place] < least:
                return True
    return False


@native(underflow_checks.mark_rounding)
def mark_rounding(machine: int, position: Word, value: Word, log_weight: Word) -> Word:
    if is_number(log_weight) and to_float(log_weight) >= underflow_checks.LOG_TINY:
        return NIL
    return in_python(machine, underflow_checks.mark_rounding, position, value, log_weight)
