"""The sum and mean of a sequence of numbers."""

from __future__ import annotations

from ....stdlib.matrix import summaries
from ..linkage import in_python, routine
from ..primitive_table import native
from ..words import COUNT, NIL, ZERO, Word, at, is_number, items_of, kind_of
from .arithmetic import add, divide
from .vectors import flat, is_finite, is_sequential


@routine
def _total_or_nil(machine: int, x: Word) -> Word:
    if not (is_sequential(kind_of(x)) and is_finite(x) and at(x)[COUNT] > 0):
        return NIL
    so_far = ZERO
    for item in items_of(flat(machine, x)):
        if not is_number(item):
            return NIL
        so_far = add(machine, so_far, item)
    return so_far


@native(summaries.total)
def total(machine: int, x: Word) -> Word:
    found = _total_or_nil(machine, x)
    return in_python(machine, summaries.total, x) if found == NIL else found


@native(summaries.mean)
def mean(machine: int, x: Word) -> Word:
    found = _total_or_nil(machine, x)
    if found == NIL:
        return in_python(machine, summaries.mean, x)
    return divide(machine, found, at(x)[COUNT] + ZERO)
