"""Reading forms from strings, readers and EDN files. Nothing that is read is evaluated."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TextIO
from weakref import WeakKeyDictionary

from ...stdlib.core.conversions import text
from ...stdlib.core.output import as_stream, standard_input
from ...stdlib.data import read_text
from ...stdlib.data.file_records import with_checked_keys
from ...stdlib.errors import Document, LambethError
from ...stdlib.registry import Effect, Library
from ...stdlib.values import MISSING, Keyword, Map, Value
from ..syntax.reader import Reader
from .evaluator import EVALUATOR

core, edn = Library("clojure.core", cheap=False), Library("clojure.edn", cheap=False)
_EOF = Keyword("eof")
_UNREAD: WeakKeyDictionary[TextIO, Iterator[Value]] = WeakKeyDictionary()


def _forms(document: Document) -> Iterator[Value]:
    evaluator = EVALUATOR.get(None)
    return (
        form for form, _ in (evaluator.read(document) if evaluator else Reader(document).forms())
    )


def _next_form(forms: Iterator[Value], options: Value) -> Value:
    if (form := next(forms, _EOF(options, MISSING))) is MISSING:
        raise LambethError("there is no form to read")
    return form


@core("read-string")
def read_string(first: Value, string: Value = MISSING) -> Value:
    """`(read-string options? string)` is the first form in a string."""
    options, string = (None, first) if string is MISSING else (first, string)
    return _next_form(_forms(Document("<string>", text(string))), options)


@edn("read-string")
def read_edn_string(first: Value, string: Value = MISSING) -> Value:
    """`(read-string options? string)` is the first value in a string, or nil if it has none."""
    if string is MISSING:
        return None if first is None else read_string(Map({_EOF: None}), first)
    return read_string(first, string)


@edn("read", effect=Effect.EFFECTFUL)
@core("read", effect=Effect.EFFECTFUL)
def read(*arguments: Value) -> Value:
    """`(read options? reader?)` is the next form from a reader. At the end it is the `:eof` option,
    or with `(read reader false x)` it is x. The first call takes in all of the reader's text."""
    options = None
    if arguments and isinstance(arguments[0], Map):
        options, arguments = arguments[0], arguments[1:]
    elif len(arguments) > 2 and arguments[1] in (False, None):
        options = Map({_EOF: arguments[2]})
    stream = as_stream(arguments[0]) if arguments else standard_input()
    if stream not in _UNREAD:
        _UNREAD[stream] = _forms(Document(str(getattr(stream, "name", "<input>")), stream.read()))
    return _next_form(_UNREAD[stream], options)


@Library("lambeth.data", cheap=False)("read-edn", effect=Effect.EFFECTFUL)
def read_edn(path: Value) -> Value:
    """The value in an EDN file. Nothing in it is evaluated."""
    forms = list(Reader(read_text(path)).forms())
    if not forms:
        raise LambethError(f"{path} holds no value")
    if len(forms) > 1:
        raise LambethError("an EDN file holds one value; put several in a vector", forms[1][1])
    return with_checked_keys(forms[0][0])
