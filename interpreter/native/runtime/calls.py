"""Calls of functions that the compiler did not know, and starting and resuming runs."""

from __future__ import annotations

from ....stdlib.numeric import INF
from ...compiler.analysis.effects import must_call_eagerly
from ..linkage import in_python, new_record, rare_routine, routine, run_code, set_jump
from ..primitive_table import builtin, native
from ..words import (
    ABSENT,
    ANSWER,
    ARGUMENTS,
    BOTTOM,
    CALLING,
    CAPTURES,
    CATCHER,
    CATCHES,
    CHOICES,
    CLOSURE,
    CODE,
    COUNT,
    DESCRIPTOR,
    EAGER,
    EAGERNESS,
    END,
    FLEETING,
    FRAME,
    FRESH_STATE,
    FUEL,
    HITS,
    JOINT,
    LIKE_CAPTURES,
    MANY,
    MAP,
    MARK,
    MOST_ARGUMENTS,
    NESTING,
    NIL,
    OBJECT,
    QUERY,
    QUERY_ARGUMENT,
    QUERY_CODE,
    RUN,
    SAVED_SOURCE,
    SET,
    SOFT_LIMIT,
    STATE,
    THROWN,
    TOP,
    TRUE,
    VECTOR,
    VIEW,
    WEIGHT,
    ZERO,
    Word,
    at,
    below,
    box_float,
    fields_of,
    floats_at,
    is_int,
    items_of,
    kind_of,
)
from .equality import descend
from .maps import look_up
from .memory import leave_try
from .predicates import is_keyword
from .vectors import blank_vector, flat


@routine
def spread(machine: int, leading: Word, others: Word) -> Word:
    """The flat vector of the arguments of a call by `apply`."""
    given, more = items_of(leading), items_of(flat(machine, others))
    whole = blank_vector(machine, len(given) + len(more))
    items_of(whole)[: len(given)] = given
    items_of(whole)[len(given) :] = more
    return whole


@routine
def pass_arguments(machine: int, arguments: Word) -> int:
    """Put a flat vector's items where a function looks for them, and return their number."""
    count = at(arguments)[COUNT]
    if count > MOST_ARGUMENTS:
        at(machine)[ARGUMENTS] = arguments
        return MANY
    at(machine)[ARGUMENTS : ARGUMENTS + count] = items_of(arguments)
    return count


def known_code(callee: Word, count: int) -> int:
    """A function's code for so many arguments, or 0 if `find_code` must be asked."""
    return at(at(callee)[DESCRIPTOR])[count] if kind_of(callee) == CLOSURE else 0


@routine
def find_code(machine: int, callee: Word, count: int) -> int:
    """The code to run with the function in ANSWER, or 0 if ANSWER is the call's value."""
    if kind_of(callee) == CLOSURE:
        code = known_code(callee, count)
        if code == 0:
            code = in_python(machine, "link_function", callee, count)
        at(machine)[ANSWER] = callee
        return code
    found, first = END, at(machine)[ARGUMENTS]
    if below(count - 1, 2):
        kind = kind_of(callee)
        if (kind == MAP) | (kind == SET) | ((kind == VECTOR) & (count == 1)):
            found = look_up(machine, callee, first)
            found = END if (kind == VECTOR) & (found == ABSENT) else found
        elif is_keyword(machine, callee) and (kind_of(first) != OBJECT or _is_map(first)):
            found = look_up(machine, first, callee)
    if found == END:
        function = in_python(machine, "call_object", callee, count)
        if at(machine)[FLEETING] == REDIRECTED:
            at(machine)[FLEETING] = 0
            return find_code(machine, function, count)
        found = function
    elif found == ABSENT:
        found = at(machine)[ARGUMENTS + 1] if count == 2 else NIL
    at(machine)[ANSWER] = found
    return 0


REDIRECTED = -1
"""In FLEETING, says that Python has given a function to call in place of an object."""


def _is_map(x: Word) -> bool:
    return kind_of(at(x)[VIEW]) == MAP


@native(must_call_eagerly, builtin("%must-call-eagerly?"))
@routine
def calls_eagerly(machine: int, function: Word) -> bool:
    if kind_of(function) == OBJECT:
        return in_python(machine, must_call_eagerly, function) == TRUE
    if kind_of(function) != CLOSURE:
        return False
    eagerness = at(at(function)[DESCRIPTOR])[EAGERNESS]
    if eagerness < LIKE_CAPTURES:
        return eagerness == EAGER
    # Its higher bits mark the captured values that it calls.
    descend(machine)
    captures, is_eager = fields_of(function)[CAPTURES - 1 :], False
    for place in range(min(len(captures), 60)):
        if eagerness >> 2 + place & 1 == 1 and not is_eager:
            is_eager = calls_eagerly(machine, captures[place])
    at(machine)[NESTING] -= 1
    return is_eager


def burn_fuel(machine: int, depth: int, place: int) -> None:
    """Now and then, let Python look for Ctrl-C and for endless recursion."""
    fuel = at(machine)[FUEL] - 1
    at(machine)[FUEL] = fuel
    if fuel < 0:
        in_python(machine, "poll", depth, place)


@routine
def finish(machine: int, result: Word, log_weight: float) -> Word:
    """The record of a run that has ended."""
    registers = at(machine)
    joint, state, history = registers[JOINT], registers[RUN], registers[CHOICES]
    return new_record(machine, FRAME, 3, 0, log_weight, joint, result, state, history)


@rare_routine
def die(machine: int, place: Word, log_weight: float) -> Word:
    """The end of a run at a form whose weight is not a positive number."""
    if log_weight != -INF:
        in_python(machine, "refuse_weight", place, box_float(log_weight))
    at(machine)[RUN], at(machine)[CHOICES] = FRESH_STATE, NIL
    return finish(machine, place, log_weight)


@routine
def _run_catching(machine: int, code: int, frame: Word, value: Word) -> Word:
    outer, nesting = at(machine)[CATCHER], at(machine)[NESTING]
    if set_jump(machine, CATCHER):
        error = at(machine)[THROWN]
        at(machine)[THROWN], at(machine)[NESTING] = NIL, nesting
        if is_int(error):  # Not an error, but the site at which the run has lost all its weight.
            pause = finish(machine, error, -INF)
        else:
            handler = leave_try(machine)
            pause = run_code(machine, at(handler)[CODE], handler, error)
    else:
        pause = run_code(machine, code, frame, value)
    at(machine)[CATCHER] = outer
    return pause


def _run(machine: int, code: int, frame: Word, value: Word) -> Word:
    floats_at(machine)[WEIGHT] = 0.0
    if at(machine)[CATCHES] != 0:
        return _run_catching(machine, code, frame, value)
    return run_code(machine, code, frame, value)


def start(machine: int) -> Word:
    """Begin a run of the machine's model, and return its first pause."""
    registers = at(machine)
    registers[RUN], registers[CHOICES], registers[JOINT] = FRESH_STATE, NIL, 0
    registers[ARGUMENTS] = registers[QUERY_ARGUMENT]
    return _run(machine, registers[QUERY_CODE], registers[BOTTOM], registers[QUERY])


def resume(machine: int, pause: Word, value: Word) -> Word:
    """Go on from a pause, with a choice's value or else nil, and return the next pause."""
    at(machine)[RUN] = at(pause)[STATE]
    return _run(machine, at(pause)[CODE], pause, value)


def has_ended(pause: Word) -> bool:
    return at(pause)[CODE] == 0


def hits_at(pause: Word) -> int:
    """How many point masses a run has observed so far."""
    return at(at(pause)[STATE])[HITS] - ZERO


def checkpoint(machine: int) -> None:
    """Begin a piece of work that can be done again, with the same draws, if memory runs out."""
    registers = at(machine)
    registers[SAVED_SOURCE : SAVED_SOURCE + 4] = registers[:4]
    registers[MARK], registers[RUN], registers[CALLING] = registers[TOP], FRESH_STATE, NIL
    if registers[TOP] > registers[SOFT_LIMIT]:
        in_python(machine, "overflow", 0)


def release(machine: int) -> None:
    """Free all that has been made since the checkpoint."""
    at(machine)[TOP] = at(machine)[MARK]


@routine
def call_value(machine: int, callee: Word, count: int) -> Word:
    """The value of a call of a constant that is not a function of the language."""
    if find_code(machine, callee, count) != 0:
        in_python(machine, "refuse_indirect_call")
    return at(machine)[ANSWER]
