"""Python's view of words: the fields of records, and the values that need no record."""

from __future__ import annotations

import ctypes
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stdlib.values import MISSING, Char, Keyword, Symbol, Value
from . import words as w
from .words import LARGEST_INT, NAMED_OBJECTS, REALS, ZERO, Word

MEMORY = memoryview((ctypes.c_char * (1 << 48)).from_address(8)).cast("B").cast("q")
"""The process's words, from address 8 on."""
_DOUBLE, _LONG = struct.Struct("d"), struct.Struct("q")
SPECIALS = None, False, True, MISSING
_FEW_WORDS = 200
_SYMBOLS: dict[str, Symbol] = {}


def read_record(record: Word) -> list[int]:
    """A record's words, its header first."""
    first = (record >> 3) - 1
    return MEMORY[first : first + (MEMORY[first] >> 32)].tolist()


def write_field(record: Word, field: int, word: int) -> None:
    MEMORY[(record >> 3) - 1 + field] = word


def leaves(root: Word, start: int, count: int) -> list[Word]:
    """Some of the items of a tree."""
    first = (root >> 3) + start
    if not (shift := MEMORY[(root >> 3) - 1] >> 16 & 255):
        return MEMORY[first : first + count].tolist()
    found: list[Word] = []
    while count:
        offset = start & (1 << shift) - 1
        taken = min(count, (1 << shift) - offset)
        found += leaves(MEMORY[(root >> 3) + (start >> shift)], offset, taken)
        start, count = start + taken, count - taken
    return found


def raw_float(bits: int) -> float:
    return float(_DOUBLE.unpack(_LONG.pack(bits))[0])


def float_word(number: float) -> Word:
    bits: int = _LONG.unpack(_DOUBLE.pack(number if number == number else np.nan))[0]
    return bits + REALS - (1 << 64) * (bits + REALS >= 1 << 63)


def immediate_word(value: Value) -> Word | None:
    """The word of a value that needs no record."""
    kind = type(value)
    if kind is float:
        return float_word(value)
    if kind is int:
        return value + ZERO if abs(value) <= LARGEST_INT else None
    if value is None or kind is bool or value is MISSING:
        return w.NIL if value is None else w.ABSENT if value is MISSING else w.FALSE + value
    if kind is Symbol and value.meta is None:
        return w.named(_SYMBOLS.setdefault(value.text, Symbol(value.text)))
    return w.named(value) if kind is Keyword or kind is Char else None


def uniform_column(column: NDArray[np.int64]) -> NDArray[Any] | None:
    """Words as an array of floats, of integers or of booleans, if they are all of one such type."""
    low, high = int(column.view(np.uint64).min()), int(column.view(np.uint64).max())
    if low >= REALS:
        return (column - REALS).view(np.float64)
    if low >= w.INTEGERS and high < REALS:
        return column - ZERO
    return np.asarray(column == w.TRUE) if low >= w.FALSE and high <= w.TRUE else None


def plain_values(words: NDArray[np.int64]) -> list[Value]:
    """The values of some words, none of which is a record or a `mem` table."""
    if len(words) > _FEW_WORDS and (bands := words.view(np.uint64)).min() >= w.INTEGERS:
        numbers, is_real = np.empty(len(words), object), bands >= REALS
        numbers[is_real] = (words[is_real] - REALS).view(np.float64)
        numbers[~is_real] = words[~is_real] - ZERO
        mixed: list[Value] = numbers.tolist()
        return mixed
    reals = (words - REALS).view(np.float64).tolist()
    return [
        real if not 0 <= word < REALS
        else word - ZERO if word >= w.INTEGERS
        else SPECIALS[word] if word < w.NAMED
        else NAMED_OBJECTS[word]
        for word, real in zip(words.tolist(), reals, strict=True)
    ]  # fmt: skip


def are_plain(words: NDArray[np.int64]) -> bool:
    bands = words >> 48
    return not ((bands == 2) | ((bands == 0) & (words >= w.LEAST_ADDRESS))).any()
