"""Exceptions as a program sees them: with Java's class names, messages and `ex-info`'s data."""

from __future__ import annotations

from ..errors import ArityError, LambethError, OutOfRange
from ..python_errors import type_fault
from ..registry import Library
from ..values import Map, Value, brief, show
from .conversions import text

define = Library("clojure.core", cheap=False)

PARENTS = {
    "java.lang.Throwable": "java.lang.Object",
    "java.lang.Error": "java.lang.Throwable",
    "java.lang.AssertionError": "java.lang.Error",
    "java.lang.StackOverflowError": "java.lang.Error",
    "java.lang.Exception": "java.lang.Throwable",
    "java.io.IOException": "java.lang.Exception",
    "java.io.FileNotFoundException": "java.io.IOException",
    "java.lang.RuntimeException": "java.lang.Exception",
    "clojure.lang.ExceptionInfo": "java.lang.RuntimeException",
    "java.lang.ArithmeticException": "java.lang.RuntimeException",
    "java.lang.ClassCastException": "java.lang.RuntimeException",
    "java.lang.IllegalArgumentException": "java.lang.RuntimeException",
    "java.lang.IllegalStateException": "java.lang.RuntimeException",
    "java.lang.IndexOutOfBoundsException": "java.lang.RuntimeException",
    "java.lang.NullPointerException": "java.lang.RuntimeException",
    "java.lang.UnsupportedOperationException": "java.lang.RuntimeException",
    "java.lang.NumberFormatException": "java.lang.IllegalArgumentException",
    "clojure.lang.ArityException": "java.lang.IllegalArgumentException",
}
"""Each exception class's superclass."""

_CLASSES = (
    (ArithmeticError, "", "java.lang.ArithmeticException"),
    (FileNotFoundError, "", "java.io.FileNotFoundException"),
    (OSError, "", "java.io.IOException"),
    (RecursionError, "", "java.lang.StackOverflowError"),
    (TypeError, "positional argument", "clojure.lang.ArityException"),
    (TypeError, "NoneType", "java.lang.NullPointerException"),
    (TypeError, "", "java.lang.ClassCastException"),
    (ArityError, "", "clojure.lang.ArityException"),
    (OutOfRange, "", "java.lang.IndexOutOfBoundsException"),
    (LambethError, "", "java.lang.IllegalArgumentException"),
)
"""The Java class of each kind of error. Only their words tell Python's TypeErrors apart."""


class JavaException(LambethError):
    """An exception that a program made."""

    def __init__(
        self, java_class: str, given: str | None, data: Map | None = None, cause: Value = None
    ) -> None:
        message = given or java_class.rpartition(".")[2]
        super().__init__(f"{message} {brief(data)}" if data else message)
        self.java_class = java_class
        self.given = given
        self.data = data
        self.cause = cause

    def __reduce__(self) -> tuple[Value, ...]:
        return JavaException, (self.java_class, self.given), self.__dict__


def lineage(error: Exception) -> list[str]:
    """The name of an exception's class, then those of its superclasses."""
    matching = (
        name for kind, words, name in _CLASSES if isinstance(error, kind) and words in str(error)
    )
    names = [
        error.java_class
        if isinstance(error, JavaException)
        else next(matching, "java.lang.RuntimeException")
    ]
    while names[-1] in PARENTS:
        names.append(PARENTS[names[-1]])
    return names


def describe(error: Exception) -> str:
    data = (
        f" {show(error.data)}"
        if isinstance(error, JavaException) and error.data is not None
        else ""
    )
    message = message_of(error)
    return lineage(error)[0] + ("" if message is None else f": {message}") + data


@define("ex-info")
def ex_info(message: Value, data: Value, cause: Value = None) -> JavaException:
    """An exception that carries a map of data."""
    if not isinstance(data, Map):
        raise LambethError(f"ex-info takes a message and a map, not {brief(data)}")
    return JavaException("clojure.lang.ExceptionInfo", message and text(message), data, cause)


@define("ex-message")
def message_of(error: Value) -> str | None:
    """An exception's message, or nil."""
    if isinstance(error, LambethError):
        return error.given if isinstance(error, JavaException) else error.message
    if isinstance(error, ZeroDivisionError):
        return "Divide by zero"
    if isinstance(error, TypeError) and (fault := type_fault(str(error))):
        return fault.message
    return str(error) if isinstance(error, Exception) else None


@define("ex-data")
def data_of(error: Value) -> Map | None:
    """The map that `ex-info` was given, or nil."""
    return error.data if isinstance(error, JavaException) else None


@define("ex-cause")
def cause_of(error: Value) -> Value:
    """The exception that was given as the cause of this one, or nil."""
    return error.cause if isinstance(error, JavaException) else None


@define("%assertion-failed")
def assertion_failed(test: Value, message: Value = None) -> Value:
    reason = "" if message is None else f"{show(message, readably=False)}\n"
    raise JavaException("java.lang.AssertionError", f"Assert failed: {reason}{show(test)}")
