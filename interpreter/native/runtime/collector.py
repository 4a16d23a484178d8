"""A copying collector (Cheney, 1970). It runs between runs, when arrays hold the only roots."""

from __future__ import annotations

from ...llvm import Ints
from ..words import (
    CLOSURE,
    IDENTITY,
    NUMBERS,
    OBJECT,
    TOP,
    TWIN,
    Word,
    address_of,
    at,
    below,
    size_of,
)


def _moved(word: Word, top: int) -> tuple[Word, int]:
    """A record's new address, and the new top. Its old header is left holding that, negated."""
    first = at(word)[0]
    if first < 0:
        return -first, top
    for place in range(first >> 32):
        at(top)[place] = at(word)[place]
    at(word)[0] = -top
    return top, top + 8 * (first >> 32)


def evacuate(machine: int, roots: Ints, start: int, size: int) -> None:
    """Copy all that some words reach, from a space of so many bytes to the top of the arena."""
    top = scan = at(machine)[TOP]
    first, count = address_of(roots), len(roots)
    # Each root's records are finished before the next root, so that they stay together.
    for root in range(count):
        field, end = first + 8 * root, first + 8 * root + 8
        while True:
            while field < end:
                if below(at(field)[0] - start, size):
                    at(field)[0], top = _moved(at(field)[0], top)
                field += 8
            if scan == top:
                break
            header = at(scan)[0]
            end = scan + 8 * (header >> 32)
            field = end if header & 255 == NUMBERS else scan + 8 + 8 * (header >> 8 & 255)
            scan = end
    at(machine)[TOP] = top


def list_objects(machine: int, record: Word, identities: Ints) -> int:
    """Find the Python objects from a record up to the top, and return how many there are."""
    count = 0
    while record < at(machine)[TOP]:
        kind = at(record)[0] & 255
        if kind == OBJECT or (kind == CLOSURE and at(record)[TWIN] != 0):
            if count < len(identities):
                identities[count] = at(record)[IDENTITY if kind == OBJECT else TWIN]
            count += 1
        record += 8 * size_of(record)
    return count
