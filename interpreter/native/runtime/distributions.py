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
from ....stdlib.distributions.categorical import Categorical, Discrete
from ....stdlib.distributions.logit_families import BY_ODDS
from ....stdlib.distributions.mixture import Mixture
from ....stdlib.numeric import INF, exp, log
from ...llvm import call
from ..forms import native
from ..linkage import (
    allocate,
    call_slot,
    in_python,
    new_record,
    rare_routine,
    reserve_slots,
    routine,
)
from ..words import (
    BY_IDENTITY,
    CATEGORICAL,
    COUNT,
    DISCRETE,
    EMPTY_NODE,
    EQUALITY,
    FALSE,
    FAMILY,
    FLEETING,
    KEYS,
    MAP,
    METHODS,
    MIXTURE,
    NIL,
    NUMBERS,
    OBJECT,
    PARAMETERS,
    RESTAURANT,
    SCALAR,
    TRUE,
    USED,
    VALUES,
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
    is_record,
    items_of,
    kind_of,
    size_of,
    source_in,
    to_float,
    unbox_float,
)
from .arithmetic import add, ratio_or_nan
from .equality import hash_of, place_in
from .maps import empty_table, get_or, table_with
from .vectors import (
    column,
    flat,
    is_finite,
    is_sequential,
    new_node,
    new_vector,
    seen_as_vector,
    tree_item,
)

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


def _python_density(machine: int, distribution: Word, x: Word) -> float:
    return unbox_float(in_python(machine, "weigh", distribution, x, 1))


def _python_score(machine: int, distribution: Word, x: Word) -> float:
    return unbox_float(in_python(machine, "weigh", distribution, x, 0))


PYTHON_METHODS = reserve_slots(_python_draw, _python_density, _python_score)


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
REAL, WHOLE, BY_CHANCE = 1, 2, 4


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
        return _python_density(machine, record, x)

    methods = reserve_slots(draw_scalar, density_of, density_of, draw_from)
    FAMILIES[methods] = family
    TRAITS[methods] = {float: REAL, int: WHOLE}.get(family.kind, 0) + BY_CHANCE * (
        family in BY_ODDS
    )
    return ScalarCode(methods, methods + 3)


def has_native_form(family: object) -> bool:
    is_scalar = isinstance(family, type) and issubclass(family, Scalar)
    return is_scalar and cast(Any, family).proper and len(cast(Any, family).fields) <= 4


@routine
def _weighted(machine: int, kind: int, weights: Word, given: Word, parts: Word) -> Word:
    """A record that lacks its FAMILY and METHODS, or nil if the weights are not plainly valid."""
    items = items_of(weights)
    count, total = len(items), 0.0
    numbers = allocate(machine, NUMBERS, 0, 1 + 2 * count)
    for place in range(count):
        weight = parameter(machine, items[place])
        if not weight >= 0.0:
            return NIL
        total += weight
        floats_at(numbers)[1 + place], floats_at(numbers)[1 + count + place] = weight, total
    if not 1e-290 < total < INF:
        return NIL
    made = new_record(machine, DISCRETE, 3, 0, 0, total, given, numbers, parts)
    at(made)[0] += kind - DISCRETE
    return made


def _draw_place(machine: int, record: Word) -> int:
    count = size_of(at(record)[RUNNING]) >> 1
    totals = floats_at(at(record)[RUNNING] + 8 * (1 + count))
    point, low = source_in(machine).uniform() * floats_at(record)[TOTAL], 0
    while count > 1:
        half = count >> 1
        low += half * int(totals[low + half - 1] <= point)
        count -= half
    return low


def _log_share(record: Word, place: int) -> float:
    if not below(place, size_of(at(record)[RUNNING]) >> 1):
        return -INF
    weight, total = floats_at(at(record)[RUNNING])[1 + place], floats_at(record)[TOTAL]
    return log(weight / total) if weight > 1e-290 * total else log(weight) - log(total)


def _draw_index(machine: int, record: Word) -> Word:
    return _draw_place(machine, record) + ZERO


def _index_density(machine: int, record: Word, x: Word) -> float:
    return _log_share(record, x - ZERO) if is_int(x) else _python_density(machine, record, x)


def _draw_category(machine: int, record: Word) -> Word:
    return tree_item(machine, at(at(record)[PARTS])[KEYS], _draw_place(machine, record))


def _category_density(machine: int, record: Word, x: Word) -> float:
    return _log_share(record, place_in(machine, at(record)[PARTS], x))


def _draw_component(machine: int, record: Word) -> Word:
    return draw(machine, items_of(at(record)[PARTS])[_draw_place(machine, record)])


def _mixture_density(machine: int, record: Word, x: Word) -> float:
    if not is_float(x):
        return _python_density(machine, record, x)
    components, top, total = items_of(at(record)[PARTS]), -INF, 0.0
    for place in range(len(components)):
        weight = floats_at(at(record)[RUNNING])[1 + place]
        term = log_density(machine, components[place], x) if weight > 0.0 else -INF
        if term > top:
            top, total = term, (total * exp(top - term) if total > 0.0 else 0.0) + weight
        elif term > -INF:
            total += weight * exp(term - top)
        elif term != term:
            return term
    return top + log(total / floats_at(record)[TOTAL]) if abs(top) < INF else top


def _mixture_score(machine: int, record: Word, x: Word) -> float:
    return _mixture_density(machine, record, x) if is_float(x) else -INF


_INDEX_METHODS = reserve_slots(_draw_index, _index_density, _index_density)
_CATEGORY_METHODS = reserve_slots(_draw_category, _category_density, _category_density)
_MIXTURE_METHODS = reserve_slots(_draw_component, _mixture_density, _mixture_score)
_DISCRETE, _CATEGORICAL, _MIXTURE = map(family_code, (Discrete, Categorical, Mixture))


def _completed(record: Word, family: int, methods: int) -> Word:
    if record != NIL:
        at(record)[FAMILY], at(record)[METHODS] = family, methods
    return record


@routine
def try_discrete(machine: int, weights: Word) -> Word:
    if not is_finite(seen_as_vector(weights)):
        return NIL
    made = _weighted(machine, DISCRETE, flat(machine, weights), weights, NIL)
    return _completed(made, _DISCRETE, _INDEX_METHODS)


@routine
def try_categorical(machine: int, given: Word) -> Word:
    if not is_finite(given):
        return NIL
    table = given
    if kind_of(given) != MAP or at(given)[COUNT] != at(given)[USED]:
        table = empty_table(machine, MAP)
        for pair in items_of(flat(machine, given)):
            if not is_sequential(kind_of(pair)) or at(pair)[COUNT] != 2:
                return NIL
            value, weight = items_of(flat(machine, pair))[0], items_of(flat(machine, pair))[1]
            if not parameter(machine, weight) >= 0.0:
                return NIL
            merged = add(machine, get_or(machine, table, value, ZERO), weight)
            table = table_with(machine, table, value, merged)
    # Values such as floats and functions may be made anew by each run, and never match again.
    at(machine)[FLEETING], is_lasting, code = 0, True, 0
    for value in items_of(column(machine, table, KEYS)):
        is_text = kind_of(value) == OBJECT and at(value)[EQUALITY] == BY_IDENTITY
        is_lasting &= is_text | (not (is_record(value) | is_float(value)))
        code += hash_of(machine, value)
    family = _CATEGORICAL if is_lasting else 0 if at(machine)[FLEETING] != 0 else code | 1
    made = _weighted(machine, CATEGORICAL, column(machine, table, VALUES), given, table)
    return _completed(made, family, _CATEGORY_METHODS)


@routine
def try_mixture(machine: int, weights: Word, given: Word) -> Word:
    """Only a mixture of scalar densities is native, as it has no point masses."""
    if not (is_finite(seen_as_vector(weights)) & is_finite(given)):
        return NIL
    shares, components, families = flat(machine, weights), flat(machine, given), 0
    for each in items_of(components):
        if kind_of(each) != SCALAR or TRAITS[at(each)[METHODS]] != REAL:
            return NIL
        families |= 1 << (at(each)[FAMILY] >> 4) % 61
    if at(shares)[COUNT] != at(components)[COUNT]:
        return NIL
    made = _weighted(machine, MIXTURE, shares, new_vector(machine, weights, given), components)
    return _completed(made, _MIXTURE + families, _MIXTURE_METHODS)


@native(Discrete)
def discrete(machine: int, weights: Word) -> Word:
    made = try_discrete(machine, weights)
    return in_python(machine, Discrete, weights) if made == NIL else made


@native(Categorical)
def categorical(machine: int, given: Word) -> Word:
    made = try_categorical(machine, given)
    return in_python(machine, Categorical, given) if made == NIL else made


@native(Mixture)
def mixture(machine: int, weights: Word, given: Word) -> Word:
    made = try_mixture(machine, weights, given)
    return in_python(machine, Mixture, weights, given) if made == NIL else made


def _draw_table(machine: int, record: Word) -> Word:
    seats = fields_of(at(record)[SEATS])
    left = source_in(machine).uniform() * floats_at(record)[TOTAL]
    for table in range(len(seats)):
        left -= seats[table] - ZERO
        if left < 0.0:
            return table + ZERO
    return len(seats) + ZERO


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


@native(random_processes.produce)
def produce(machine: int, process: Word) -> Word:
    if kind_of(process) == RESTAURANT:
        return process
    return in_python(machine, random_processes.produce, process)


@native(random_processes.absorb)
@routine
def absorb(machine: int, process: Word, x: Word) -> Word:
    if kind_of(process) != RESTAURANT or not below(x - ZERO, size_of(at(process)[SEATS])):
        return in_python(machine, random_processes.absorb, process, x)
    old = fields_of(at(process)[SEATS])
    seats = new_node(machine, max(len(old), x - ZERO + 1))
    at(seats)[1 + x - ZERO] = ZERO
    for table in range(len(old)):
        at(seats)[1 + table] = old[table]
    at(seats)[1 + x - ZERO] += 1
    total, alpha = floats_at(process)[TOTAL] + 1.0, at(process)[ALPHA]
    return new_record(machine, RESTAURANT, 3, _RESTAURANT, TABLE_METHODS, total, alpha, seats)


@native(primitives.draw)
def untraced_draw(machine: int, distribution: Word) -> Word:
    check_distribution(machine, distribution)
    return draw(machine, distribution)


@native(primitives.log_density)
def untraced_density(machine: int, distribution: Word, x: Word) -> float:
    if kind_of(distribution) <= OBJECT:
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
    if kind != RESTAURANT:
        least = underflow_checks.TINY_CHANCE * floats_at(record)[TOTAL]
        for place in range(size_of(at(record)[RUNNING]) >> 1):
            if floats_at(at(record)[RUNNING])[1 + place] < least:
                return True
    return False
