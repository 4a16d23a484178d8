"""The `%%lambeth` and `%lambeth` magics of IPython and Jupyter."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand
from IPython.core.magic_arguments import MagicArgumentParser
from IPython.display import display

from ..interpreter.runtime.python_values import to_python
from ..interpreter.session import Interpreter
from ..stdlib.errors import Document, LambethError
from ..stdlib.random import Source
from ..stdlib.values import Value
from .commands.options import at_least
from .display import displays_in, is_display
from .error_display import describe
from .terminal import Terminal, escape_controls
from .value_text import wrapped_text

WIDTH = 100


class Magic:
    """Evaluate Lambeth, in one interpreter that lasts as long as the kernel.

    `%%lambeth [-i NAME]... [-o NAME]... [--seed N]` evaluates a cell and shows its last value.
    `-i` brings a Python variable in first, and `-o` takes a definition out afterwards.

    `%lambeth FORM` gives a form's value to Python, and `%lambeth` alone gives the Interpreter.
    """

    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables = variables
        self.lisp = Interpreter()
        self.numbers = count(1)
        self.parser: Any = MagicArgumentParser("%%lambeth")  # type: ignore[no-untyped-call]
        self.parser.add_argument("-i", "--input", action="extend", nargs="+", default=[])
        self.parser.add_argument("-o", "--output", action="extend", nargs="+", default=[])
        self.parser.add_argument("--seed", type=at_least(0))

    def __call__(self, line: str, cell: str | None = None) -> Any:
        if cell is None and not line.strip():
            return self.lisp
        options = self.parser.parse_argstring("" if cell is None else line)
        self._prepare(options.input, options.seed)
        with _plain_errors(), Terminal().showing_warnings(), self.lisp.evaluator.active():
            if cell is None:
                return to_python(self._evaluate(line))
            value = self._evaluate(cell)
            for name in options.output:
                self.variables[name.replace("-", "_")] = self.lisp.eval(name)
            return _display_value(value)

    def _prepare(self, names: list[str], seed: int | None) -> None:
        for name in names:
            if (variable := name.replace("-", "_")) not in self.variables:
                raise UsageError(f"there is no Python variable {variable}")
            self.lisp.define(name, self.variables[variable])
        if seed is not None:
            self.lisp.evaluator.run.random = Source(seed)

    def _evaluate(self, text: str) -> Value:
        return self.lisp.evaluator.evaluate_text(Document(f"<cell {next(self.numbers)}>", text))


class _PlainText(str):
    """A value's printed form, which a notebook shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _display_value(value: Value) -> Any:
    if value is None or is_display(value):
        return value
    for each in displays_in(value):
        display(each)  # type: ignore[no-untyped-call]
    return _PlainText(escape_controls(wrapped_text(value, WIDTH)))


@contextmanager
def _plain_errors() -> Iterator[None]:
    """The cell still fails, but shows the language's error in place of Python's traceback."""
    try:
        yield
    except LambethError as error:
        lines = [escape_controls(line) for line in (str(error), *describe(error))]
        error._render_traceback_ = lines.copy  # type: ignore[attr-defined]
        raise


def register(shell: Any) -> None:
    magic = Magic(shell.user_ns)

    def lambeth(line: str, cell: str | None = None) -> Any:
        return magic(line, cell)

    lambeth.__doc__ = Magic.__doc__
    # IPython would otherwise read a map in the line as a Python expression to fill in.
    shell.register_magic_function(no_var_expand(lambeth), "line_cell")
