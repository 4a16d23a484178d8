"""The distributions that have a weight for each of some values or components."""

from __future__ import annotations

from ....stdlib.distributions.categorical import Categorical, Discrete
from ....stdlib.distributions.mixture import Mixture
from ....stdlib.numeric import INF, exp, log
from ..linkage import (
    allocate,
    in_python,
    new_record,
    reserve_slots,
    routine,
)
from ..primitive_table import native
from ..words import (
    BY_IDENTITY,
    CATEGORICAL,
    COUNT,
    DISCRETE,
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
    RESTAURANT,
    SCALAR,
    USED,
    VALUES,
    ZERO,
    Word,
    at,
    below,
    floats_at,
    is_float,
    is_int,
    is_record,
    items_of,
    kind_of,
    size_of,
    source_in,
)
from .arithmetic import add
from .distributions import (
    BOOLEAN,
    PARTS,
    REAL,
    RUNNING,
    SEATS,
    TOTAL,
    TRAITS,
    draw,
    family_code,
    log_density,
    parameter,
    python_density,
)
from .equality import hash_of, place_in
from .maps import empty_table, get_or, table_with
from .vectors import (
    column,
    flat,
    is_finite,
    is_sequential,
    new_vector,
    seen_as_vector,
    tree_item,
)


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
    return _log_share(record, x - ZERO) if is_int(x) else python_density(machine, record, x)


def _draw_category(machine: int, record: Word) -> Word:
    return tree_item(machine, at(at(record)[PARTS])[KEYS], _draw_place(machine, record))


def _category_density(machine: int, record: Word, x: Word) -> float:
    return _log_share(record, place_in(machine, at(record)[PARTS], x))


def count_values(record: Word) -> int:
    """How many values a distribution has, if `value_at` can list them, and otherwise 0."""
    kind = at(record)[0] & 255
    if kind == SCALAR:
        return 2 if TRAITS[at(record)[METHODS]] & BOOLEAN != 0 else 0
    if kind == RESTAURANT:
        return size_of(at(record)[SEATS])
    return size_of(at(record)[RUNNING]) >> 1 if (kind == DISCRETE) | (kind == CATEGORICAL) else 0


def value_at(machine: int, record: Word, place: int) -> Word:
    if at(record)[0] & 255 == CATEGORICAL:
        return tree_item(machine, at(at(record)[PARTS])[KEYS], place)
    return place + (FALSE if at(record)[0] & 255 == SCALAR else ZERO)


def has_same_weights(one: Word, other: Word) -> bool:
    """Whether two weighted distributions, or two restaurants, weigh their places alike."""
    mine, theirs = at(one)[RUNNING], at(other)[RUNNING]  # A restaurant's SEATS are there.
    for place in range(size_of(mine)):
        if at(mine)[place] != at(theirs)[place]:
            return False
    return at(one)[TOTAL] == at(other)[TOTAL]


def _draw_component(machine: int, record: Word) -> Word:
    return draw(machine, items_of(at(record)[PARTS])[_draw_place(machine, record)])


def _mixture_density(machine: int, record: Word, x: Word) -> float:
    if not is_float(x):
        return python_density(machine, record, x)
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
