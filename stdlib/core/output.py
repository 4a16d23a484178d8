"""Printing."""

from __future__ import annotations

import io
import sys
import time
from typing import TextIO

from ..errors import LambethError
from ..registry import Effect, Library
from ..values import Value, brief, show
from ..values.interfaces import HasText
from .dynamic_bindings import bound_value
from .formatting import format_text
from .text import finite

define = Library("clojure.core", cheap=False)


class StandardStream:
    """A standard stream. It is looked up at each use, since a REPL or a notebook replaces it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"#<{self.name}>"


_STDIN, _STDOUT = StandardStream("stdin"), StandardStream("stdout")
define.constant("*out*", _STDOUT, "Where printing goes. `binding` can change it.")
define.constant("*err*", StandardStream("stderr"), "The standard error stream.")
define.constant("*in*", _STDIN, "Where `read-line` reads. `binding` can change it.")
define.constant("*print-length*", None, "How many items of a collection are printed, or nil.")


def as_stream(value: Value) -> TextIO:
    stream = getattr(sys, value.name) if type(value) is StandardStream else value
    if not hasattr(stream, "write"):
        raise LambethError(f"{brief(value)} is not a reader or a writer")
    return stream  # type: ignore[no-any-return]


def output() -> TextIO:
    """The stream that `*out*` stands for now."""
    return as_stream(bound_value("clojure.core/*out*", _STDOUT))


def standard_input() -> TextIO:
    """The stream that `*in*` stands for now."""
    return as_stream(bound_value("clojure.core/*in*", _STDIN))


def _print_text(values: tuple[Value, ...], *, readably: bool) -> str:
    limit = bound_value("clojure.core/*print-length*", None)
    whole = values if limit is not None else map(finite, values)
    return " ".join(show(value, readably=readably, limit=limit) for value in whole)


def _define_printers(name: str, ending: str, doc: str, *, readably: bool) -> None:
    def as_string(*values: Value) -> str:
        return _print_text(values, readably=readably) + ending

    def write(*values: Value) -> None:
        output().write(as_string(*values))

    write.__doc__, as_string.__doc__ = doc, f"The string that `{name}` would write."
    define(name, effect=Effect.EFFECTFUL)(write)
    define(f"{name}-str")(as_string)


_define_printers("print", "", "Writes the values for people, with spaces between.", readably=False)
_define_printers("println", "\n", "Like `print`, then ends the line.", readably=False)
_define_printers("pr", "", "Writes the values as the reader would read them.", readably=True)
_define_printers("prn", "\n", "Like `pr`, then ends the line.", readably=True)


@define("printf", effect=Effect.EFFECTFUL)
def printf(template: Value, *arguments: Value) -> None:
    """Writes what `format` gives."""
    output().write(format_text(template, *arguments))


@define("newline", effect=Effect.EFFECTFUL)
def newline() -> None:
    """Ends the line."""
    output().write("\n")


@define("flush", effect=Effect.EFFECTFUL)
def flush() -> None:
    """Sends on what has been written."""
    output().flush()


class StringStream(io.StringIO, HasText):
    """A reader or a writer of a string. What it holds outlasts its closing."""

    def close(self) -> None:
        pass

    def as_text(self) -> str:
        return self.getvalue()


@define("%string-stream", effect=Effect.EFFECTFUL)
def string_stream(contents: str = "") -> io.StringIO:
    return StringStream(contents)


@define("print-method", effect=Effect.EFFECTFUL)
def print_method(value: Value, writer: Value) -> None:
    """Writes a value as `pr` does. `(defmethod print-method Class [x writer] ...)` says how the
    values of a `defrecord` or a `deftype` print."""
    as_stream(writer).write(_print_text((value,), readably=True))


@define("%milliseconds", effect=Effect.EFFECTFUL)
def milliseconds() -> float:
    return time.perf_counter() * 1000
