"""Lambeth: a Lisp for probabilistic programming."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .interpreter.session import Draw, Interpreter
from .stdlib.errors import LambethError, LambethWarning, Unsupported

if TYPE_CHECKING:
    from .interpreter.report.posterior import Posterior

__all__ = ["Draw", "Interpreter", "LambethError", "LambethWarning", "Posterior", "Unsupported"]


def __getattr__(name: str) -> Any:
    """Import the reporting code only when it is asked for."""
    if name != "Posterior":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .interpreter.report.posterior import Posterior

    return Posterior
