"""The value model: every value is one 64-bit word, which may point to a record of more words.

Read as unsigned, a word lies in one of these bands, each some multiples of `BAND` wide:

    0      nil, false, true and two markers, and from `LEAST_ADDRESS` up the addresses of records
    1      a keyword, symbol, character or other lasting Python object, by its `id`
    2      a `mem` table, by its serial number in the run
    3-6    an integer of 50 bits. A larger one is a Python object
    7-     a float's bits, plus 7 bands. The NaNs that would wrap round never arise

A record's first word is its header. Its first few fields are raw numbers, which the collector
skips, and the rest are words. A record never changes once it is complete.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from ..llvm import FLOATS, INTS, SOURCE, Array, NativeSource, Value
from ..llvm.arrays_and_types import ArrayType
from ..llvm.python_subset import intrinsic
from ..llvm.registers import Pointer

Word: TypeAlias = int
Function = TypeVar("Function", bound=Callable[..., Any])

NIL, FALSE, TRUE, ABSENT, END = range(5)
"""`ABSENT` is the language's %missing. `END` is never a value."""
LEAST_ADDRESS = 64
BAND = 1 << 48
NAMED, TABLES, INTEGERS, ZERO, REALS = (band * BAND for band in (1, 2, 3, 5, 7))
LARGEST_INT = 2 * BAND - 1
ENDLESS = 1 << 40
"""The count of a sequence that has no end."""

# The kinds of record. Those up to CONS are sequential, and those up to SET have a COUNT.
VECTOR, SLICE, RANGE, LIST, CONS, MAP, SET = range(1, 8)
RATIO, CLOSURE, REDUCED, UNREAD, NODE, NUMBERS, ENTRY, KEY, FRAME, RUN_STATE = range(8, 18)
# Those from OBJECT up have a FAMILY and METHODS, which is 0 unless they are distributions.
OBJECT, SCALAR, DISCRETE, CATEGORICAL, RESTAURANT, MIXTURE = range(18, 24)
GAUSSIAN, DIRICHLET, ATOM_PROCESS, ATOM_DRAW = range(24, 28)

COUNT = 1
START, ROOT = 2, 3
"""Of a VECTOR or SLICE: its items are those of the tree of NODEs at ROOT, from START on."""
STEP, ORIGIN = 2, 3
"""Of a RANGE: item i is the word ORIGIN + i STEP. With a STEP of 0 it repeats any value."""
FIRST, REST = 2, 3
"""Of a LIST or CONS."""
USED, KEYS, VALUES, INDEX = 2, 3, 4, 5
"""Of a MAP or SET: two trees of USED items in order of insertion, and a trie of their places."""
NUMERATOR, DENOMINATOR = 1, 2
DESCRIPTOR, TWIN, CAPTURES = 1, 2, 3
"""Of a CLOSURE. TWIN is 0 until the function has a Python form, and then is that form's `id`, so
that a function which has been to Python and back is still equal to itself."""
FAMILY, METHODS, PARAMETERS = 1, 2, 3
IDENTITY, HASH, EQUALITY, VIEW = 3, 4, 5, 6
"""Of an OBJECT, which is a Python value. VIEW is nil, or a native collection of its items."""
BY_IDENTITY, BY_HASH, BY_ITEMS = range(3)
CODE, CALLER = 1, 2
"""Of a FRAME, whose live variables follow."""
LOG_WEIGHT, ADDRESS, WAITING, STATE, DISTRIBUTION, LIVE = range(2, 8)
LOG_JOINT, RESULT, HISTORY = ADDRESS, WAITING, DISTRIBUTION
"""Of a paused run, which is a FRAME too. See the package's docstring."""
MOST_FORMS = 1 << 16
"""The header of a pause at a `sample` has the number of that form where a NODE's has its shift."""
MEMOS, SCOPE, HANDLERS, STORE, PREDICTS, PYTHON_MEMORY, HITS, SERIAL = range(1, 9)
"""Of a RUN_STATE. HITS counts the point masses that the run has observed."""

# A machine's registers. The first four are its generator's state.
TOP, LIMIT, FUEL, WEIGHT, JOINT, RUN, CHOICES, POOL, PLACE, CALLING = range(4, 14)
SOFT_LIMIT, MARK, INVARIANTS, SPECULATIONS, CATCHES, CATCHER, THROWN, ESCAPE = range(14, 22)
SERVER, ANSWER, ARENA, FLEETING, NESTING, QUERY, QUERY_CODE, QUERY_ARGUMENT = range(22, 30)
BOTTOM, CHOSEN_HITS, SAVED_SOURCE, REQUEST, TAPE, TAPE_END, ARGUMENTS = 30, 31, 32, 36, 40, 41, 42
"""CHOSEN_HITS is 1 once any choice has been at a point mass among densities. In mode SAMPLES, each
observation's weight is written at TAPE while that is below TAPE_END."""
MOST_ARGUMENTS = 12
"""A call with more passes one vector of them all."""
MOST_LIVE = 2000
"""A jump passes its variables in the same registers."""
REGISTERS = ARGUMENTS + MOST_LIVE
MANY, EAGERNESS, PRIMITIVE = range(MOST_ARGUMENTS + 1, MOST_ARGUMENTS + 4)
"""Of a function's descriptor, which begins with its code for each number of arguments, or 0."""
PURE, EAGER, LIKE_CAPTURES = range(3)


def header(kind: int, raw: int, size: Any, shift: Any = 0) -> Any:
    """The first word of a record of `size` words in all. `shift` is a NODE's height in bits."""
    return size * (1 << 32) + (shift * (1 << 16) + (raw << 8 | kind))


_FIXED = np.zeros(20, np.int64)
_NO_RECORD, EMPTY_NODE, EMPTY_LIST, EMPTY_VECTOR, FRESH_STATE = (
    _FIXED.ctypes.data + 8 * place for place in (0, 1, 2, 6, 10)
)
_FIXED[1:6] = header(NODE, 0, 1), header(LIST, 1, 4), 0, NIL, EMPTY_LIST
_FIXED[6:11] = header(VECTOR, 2, 4), 0, 0, EMPTY_NODE, header(RUN_STATE, 0, 1 + SERIAL)
_FIXED[10 + HITS], _FIXED[10 + SERIAL] = ZERO, TABLES


def inline(write: Function) -> Function:
    """Mark a function that writes instructions where it is called, and is given `Value`s."""
    return cast(Function, intrinsic(write))


def array_at(address: Any, type: ArrayType, length: Any = 0) -> Any:
    code = address.code
    return Array(type, code.value(f"inttoptr {address} to ptr", Pointer), code.constant(length))


@inline
def at(address: int) -> list[int]:
    """The words of a record, or the registers of a machine."""
    return cast(list[int], array_at(address, INTS))


@inline
def floats_at(address: int) -> list[float]:
    """The same memory as `at`, as raw floats."""
    return cast(list[float], array_at(address, FLOATS))


@inline
def address_of(array: Any) -> int:
    return cast(int, array.code.value(f"ptrtoint {array.pointer} to i64", int))


@inline
def source_in(machine: int) -> NativeSource:
    """A machine's generator."""
    return cast(NativeSource, array_at(machine, SOURCE, 4))


@inline
def items_of(flat: Word) -> list[Word]:
    """The items of a vector or slice whose tree is one leaf."""
    fields = at(flat)
    return cast(list[Word], array_at(fields[ROOT] + 8 + fields[START] * 8, INTS, fields[COUNT]))


@inline
def fields_of(node: Word) -> list[Word]:
    """All the words of a record after its header."""
    return cast(list[Word], array_at(node + 8, INTS, size_of(node) - 1))


@inline
def prefetch(record: Any) -> None:
    """Begin to bring a record into the cache. Any word is safe."""
    code, pointer = record.code, cast(Any, at(record)).pointer
    code.module.declare("void @llvm.prefetch.p0(ptr, i32, i32, i32)")
    code.do(f"call void @llvm.prefetch.p0({pointer}, i32 0, i32 3, i32 1)")


@inline
def below(number: Any, limit: Any) -> bool:
    """Whether 0 <= number < limit, for a limit that is not negative."""
    code = number.code if isinstance(number, Value) else limit.code
    text = f"icmp ult {code.constant(number)}, {code.constant(limit).name}"
    return cast(bool, code.value(text, bool))


@inline
def choose(test: Any, then: Any, otherwise: Any) -> Any:
    """One of two numbers, without a branch."""
    return test.code.select(test, then, otherwise)


@inline
def is_true(word: Word) -> bool:
    return below(FALSE, word)


@inline
def is_int(word: Word) -> bool:
    return below(word - INTEGERS, 4 * BAND)


@inline
def is_float(word: Word) -> bool:
    return below(REALS - 1, word)


@inline
def is_number(word: Word) -> bool:
    """Whether it is an integer of 50 bits or a float."""
    return below(INTEGERS - 1, word)


@inline
def is_record(word: Word) -> bool:
    return below(word - LEAST_ADDRESS, BAND - LEAST_ADDRESS)


@inline
def kind_of(word: Word) -> int:
    """A record's kind, or 0 for any other word."""
    return at(choose(is_record(word), word, _NO_RECORD))[0] & 255


@inline
def size_of(record: Word) -> int:
    return at(record)[0] >> 32


@inline
def shift_of(node: Word) -> int:
    return at(node)[0] >> 16 & 255


@inline
def form_of(pause: Word) -> int:
    return at(pause)[0] >> 16 & MOST_FORMS - 1


@inline
def bits_of(number: Any) -> Any:
    """A float's bits as an int, or an int's as a float."""
    return number.bits()


@inline
def box_float(number: Any) -> Word:
    return cast(Word, number.to(float).bits() + REALS)


@inline
def unbox_float(word: Word) -> float:
    return cast(float, bits_of(word - REALS))


@inline
def box_bool(truth: Any) -> Word:
    return cast(Word, truth.to(int) + FALSE)


@inline
def to_float(word: Any) -> float:
    """The float of a word that `is_number`."""
    return cast(float, choose(is_float(word), unbox_float(word), (word - ZERO).to(float)))


NAMED_OBJECTS: dict[Word, Any] = {}


def named(lasting: object) -> Word:
    """The word of an object that is equal only to itself, and is kept for ever."""
    NAMED_OBJECTS[word := NAMED + id(lasting)] = lasting
    return word
