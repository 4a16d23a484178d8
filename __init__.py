"""Lambeth: a Lisp for probabilistic programming."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .interpreter.session import Draw, Interpreter
from .stdlib.errors import LambethError, LambethWarning, Unsupported

if TYPE_CHECKING:
    from os import PathLike

    from .interpreter.report.posterior import Posterior

__all__ = [
    "Draw",
    "Interpreter",
    "LambethError",
    "LambethWarning",
    "Posterior",
    "Unsupported",
    "load",
]


def load(path: str | PathLike[str]) -> Posterior:
    """The posterior in a file that `Posterior.save` wrote."""
    from .interpreter.driver import loaded

    return loaded.load(path)


def __getattr__(name: str) -> Any:
    """Import the reporting code only when it is asked for."""
    if name != "Posterior":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .interpreter.report.posterior import Posterior

    return Posterior


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext lambeth` adds the `%%lambeth` magic."""
    from .repl.notebook import register

    register(shell)


def _read_embedded(reader: Any, _: str) -> Any:
    """`#lambeth FORM` embeds a query in a Hy program."""
    from .repl.embedding import read_embedded

    return read_embedded(reader)


_hy_reader_macros = {"lambeth": _read_embedded}
"""What Hy's `(require lambeth :readers [lambeth])` looks in."""
