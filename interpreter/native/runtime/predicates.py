"""Questions about one value or two, and sorting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ....stdlib.core import control, conversions, numbers, ordering, predicates
from ....stdlib.values import Keyword, Symbol
from ..linkage import allocate, in_python, new_record, routine
from ..primitive_table import Held, NativeForm, add_form, builtin, native
from ..words import (
    ABSENT,
    BAND,
    CLOSURE,
    CONS,
    DESCRIPTOR,
    FALSE,
    IDENTITY,
    LIST,
    MAP,
    NAMED,
    NIL,
    NUMBERS,
    OBJECT,
    PRIMITIVE,
    RANGE,
    RATIO,
    REDUCED,
    SET,
    SLICE,
    TRUE,
    VECTOR,
    Word,
    at,
    below,
    floats_at,
    inline,
    is_float,
    is_int,
    is_number,
    items_of,
    kind_of,
    named,
    to_float,
)
from .equality import equal
from .vectors import as_slice, blank_vector, flat


def _test(primitive: Any, write: Any, *parameters: Held, when: Any = None) -> None:
    held = parameters or (Held.WORD,)
    add_form(primitive, NativeForm(inline(write), held, Held.BOOL, when, takes_machine=False))


def _has_one_word(operands: Sequence[Held]) -> bool:
    return Held.INT in operands or Held.BOOL in operands


_test(numbers.negation, lambda truth: ~truth, Held.BOOL)
_test(conversions.as_boolean, lambda truth: truth, Held.BOOL)
_test(numbers.is_nil, lambda x: x.equals(NIL))
_test(predicates.is_something, lambda x: x.differs(NIL))
_test(predicates.is_true, lambda x: x.equals(TRUE))
_test(predicates.is_false, lambda x: x.equals(FALSE))
_test(control.is_missing, lambda x: x.equals(ABSENT))
_test(control.is_reduced, lambda x: kind_of(x).equals(REDUCED))  # type: ignore[attr-defined]
_test(builtin("float?"), is_float)
_test(builtin("boolean?"), lambda x: below(x - FALSE, 2))
_test(builtin("="), lambda a, b: a.equals(b), Held.WORD, Held.WORD, when=_has_one_word)
_test(numbers.not_equal, lambda a, b: a.differs(b), Held.WORD, Held.WORD, when=_has_one_word)
native(builtin("="))(equal)


@native(numbers.not_equal)
def differ(machine: int, a: Word, b: Word) -> bool:
    return not equal(machine, a, b)


@native(predicates.is_identical)
def is_identical(machine: int, a: Word, b: Word) -> bool:
    if (kind_of(a) == OBJECT) & (kind_of(b) == OBJECT):
        return in_python(machine, predicates.is_identical, a, b) == TRUE
    return equal(machine, a, b) if kind_of(a) == CLOSURE else a == b


def is_string(x: Word) -> bool:
    return kind_of(x) == OBJECT and at(at(x)[IDENTITY])[_TYPE] == _STRING


def _of_kinds(name: str, *kinds: int, words: Callable[[Word], bool] | None = None) -> None:
    """A predicate that holds for some kinds of record and some other words."""
    primitive, mask = builtin(name), sum(1 << kind for kind in kinds)
    other, of_strings = words or inline(lambda x: False), bool(primitive(""))

    @native(primitive)
    def test(machine: int, x: Word) -> bool:
        if kind_of(x) == OBJECT:
            return of_strings if is_string(x) else in_python(machine, primitive, x) == TRUE
        return (mask >> kind_of(x) & 1 == 1) | other(x)


_SEQUENCES = SLICE, RANGE, LIST, CONS
_of_kinds("vector?", VECTOR)
_of_kinds("list?", LIST)
_of_kinds("map?", MAP)
_of_kinds("set?", SET)
_of_kinds("seq?", *_SEQUENCES)
_of_kinds("sequential?", VECTOR, *_SEQUENCES)
_of_kinds("coll?", VECTOR, MAP, SET, *_SEQUENCES)
_of_kinds("fn?", CLOSURE)
_of_kinds("string?")
_of_kinds("record?")
_of_kinds("number?", RATIO, words=is_number)
_of_kinds("integer?", words=is_int)


def _of_class(name: str, kind: type) -> Callable[[int, Word], bool]:
    address = id(kind)

    @native(builtin(name))
    def test(machine: int, x: Word) -> bool:
        return below(x - NAMED, BAND) and at(x - NAMED)[_TYPE] == address

    return test


_TYPE = object.__basicsize__ // 8 - 1
"""A Python object's header ends with the address of its class."""
_STRING = id(str)
is_keyword = _of_class("keyword?", Keyword)
_of_class("symbol?", Symbol)


@native(control.reduced)
def reduced(machine: int, x: Word) -> Word:
    return new_record(machine, REDUCED, 0, x)


@native(control.unreduced)
def unreduced(machine: int, x: Word) -> Word:
    return at(x)[1] if kind_of(x) == REDUCED else x


_FEW_TO_SORT = 12


def _sort_by_counting(machine: int, ranks: list[Word], items: list[Word], sign: float) -> Word:
    """Put each item after as many as come before it, which takes no branch on their order."""
    ordered, keys = blank_vector(machine, len(items)), allocate(machine, NUMBERS, 0, 1 + len(items))
    reals = floats_at(keys + 8)
    for place in range(len(items)):
        reals[place] = sign * to_float(ranks[place])
        if not is_number(ranks[place]) or reals[place] != reals[place]:
            return NIL
    for place in range(len(items)):
        before, key = 0, reals[place]
        for other in range(len(items)):
            before += int((reals[other] < key) | ((reals[other] == key) & (other < place)))
        items_of(ordered)[before] = items[place]
    return as_slice(machine, ordered)


@routine
def sort_by_numbers(machine: int, keys: Word, x: Word, sign: float) -> Word:
    """A stable merge sort by keys times a sign, or nil unless all the keys are numbers."""
    ranks, items = items_of(flat(machine, keys)), items_of(flat(machine, x))
    count = len(items)
    if len(ranks) != count:
        return NIL
    if count <= _FEW_TO_SORT:
        return _sort_by_counting(machine, ranks, items, sign)
    order, spare = blank_vector(machine, count), blank_vector(machine, count)
    for place in range(count):
        items_of(order)[place] = place
        if not is_number(ranks[place]) or to_float(ranks[place]) != to_float(ranks[place]):
            return NIL
    width = 1
    while width < count:
        old, new, start = items_of(order), items_of(spare), 0
        while start < count:
            left, middle, end = start, min(start + width, count), min(start + 2 * width, count)
            right = middle
            for place in range(start, end):
                if left < middle and (
                    right == end
                    or sign * to_float(ranks[old[left]]) <= sign * to_float(ranks[old[right]])
                ):
                    new[place], left = old[left], left + 1
                else:
                    new[place], right = old[right], right + 1
            start = end
        order, spare, width = spare, order, 2 * width
    for place in range(count):
        items_of(order)[place] = items[items_of(order)[place]]
    return as_slice(machine, order)


@native(ordering.sort_by_keys)
@routine
def sort_by_keys(machine: int, keys: Word, comparator: Word, x: Word) -> Word:
    direction = _direction(comparator)
    made = sort_by_numbers(machine, keys, x, direction) if direction != 0 else NIL
    return in_python(machine, ordering.sort_by_keys, keys, comparator, x) if made == NIL else made


def _direction(comparator: Word) -> int:
    if kind_of(comparator) != CLOSURE:
        return 0
    primitive = at(at(comparator)[DESCRIPTOR])[PRIMITIVE]
    return -1 if primitive == _GREATER else int((primitive == _LESS) | (primitive == _COMPARE))


_LESS, _GREATER, _COMPARE = (named(builtin(name)) for name in ("<", ">", "compare"))


@native(ordering.is_natural)
def is_natural(machine: int, comparator: Word) -> bool:
    return _direction(comparator) != 0
