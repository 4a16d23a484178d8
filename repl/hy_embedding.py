"""`#lambeth FORM`: a query, or any other form, inside a Hy program.

The form sees the Hy program's variables and functions, local ones too, as they are when the form
is reached.
"""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any

from hy.models import Dict, Expression, Integer, List, String
from hy.models import Symbol as HySymbol
from hy.reader import read
from hy.reader.exceptions import LexException, PrematureEndOfInput

from ..interpreter.runtime.functions import Query
from ..interpreter.runtime.python_values import to_python
from ..interpreter.session import Draw, Interpreter
from ..interpreter.syntax.reader import Reader
from ..interpreter.syntax.vars import Var
from ..stdlib.errors import Document, Incomplete, LambethError
from ..stdlib.values import Symbol, Value

if TYPE_CHECKING:
    from ..interpreter.posterior.posterior import Posterior

_HY_NAME = re.compile(r"(?!(True|False|None|Inf|NaN)$)[^\W\d][\w?!*<>=+-]*")


@dataclass(frozen=True, eq=False, repr=False)
class EmbeddedQuery(Query):
    """A query that brings its own interpreter."""

    interpreter: Interpreter

    def infer(self, *arguments: Any, **options: Any) -> Posterior:
        """As `Interpreter.infer`."""
        return self.interpreter.infer(self, *arguments, **options)

    def stream(self, *arguments: Any, **options: Any) -> Iterator[Draw]:
        """As `Interpreter.stream`."""
        return self.interpreter.stream(self, *arguments, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return Query, (self.closure,)


class _EmbeddedReader(Reader):
    """Reads from Hy's stream, to find where the form ends and which names it uses."""

    def __init__(self, host: Any) -> None:
        super().__init__(Document("<hy>", ""))
        self.host = host
        self.names: set[str] = set()
        self.getc, self.peekc = host.getc, host.peekc

    @property
    def pos(self) -> Any:
        return self.host.pos

    def read_default(self, key: str) -> Value:
        value = super().read_default(key)
        if type(value) is Symbol and _HY_NAME.fullmatch(value.text):
            self.names.add(value.text)
        return value


def read_embedded(host: Any) -> Any:
    """The Hy form that evaluates the next form of the language."""
    guest, (line, column) = _EmbeddedReader(host), host.pos
    try:
        with host.saving_chars() as characters:
            guest.parse_one_form()
    except LambethError as error:
        kind = PrematureEndOfInput if isinstance(error, Incomplete) else LexException
        raise kind.from_reader(f"{error.message} (line {error.line})", host) from None
    # Each name is fetched by a function, since only Hy's compiler knows which are in scope.
    fetchers = (
        part
        for name in sorted(guest.names)
        for part in (String(name), Expression([HySymbol("fn"), List(), HySymbol(name)]))
    )
    place = read('(.get (hy.I.builtins.globals) "__file__" "<hy>")'), Integer(line), Integer(column)
    callee = read("hy.I.lambeth/repl/hy_embedding.evaluate")
    return Expression([callee, String("".join(characters)), *place, Dict(fetchers)])


def evaluate(
    text: str, file: str, line: int, column: int, fetchers: dict[str, Callable[[], Any]]
) -> Any:
    lisp = Interpreter()
    evaluator = lisp.evaluator
    for name, fetch in fetchers.items():
        with suppress(NameError):
            value, var = fetch(), evaluator.namespace.resolve(name)
            # Python's `map` or `time` is not what a query means, nor is anything else its `sample`.
            is_pythons = isinstance(value, ModuleType) or value is getattr(builtins, name, fetch)
            if not is_pythons and not (var and var.macro):
                lisp.define(name, value)
    with evaluator.active():
        value = evaluator.evaluate_text(Document(file, "\n" * (line - 1) + " " * column + text))
        value = value.value if type(value) is Var else value
        return EmbeddedQuery(value.closure, lisp) if isinstance(value, Query) else to_python(value)
