"""The built-in namespaces, ready for use."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

from ...stdlib.errors import Position
from ...stdlib.values import Value
from ..compiler.programs import evaluate
from . import cross_run_state, macros, probabilistic_forms, special_forms, syntax_quote
from .expander import Expander
from .namespaces import Builtins, Namespace

__all__ = [
    "BUILTINS",
    "EVALUATOR",
    "cross_run_state",
    "macros",
    "probabilistic_forms",
    "special_forms",
    "syntax_quote",
]


def _evaluate(form: Value, position: Position, namespace: Namespace) -> Value:
    return evaluate(Expander(namespace, position).expand(form), position)


BUILTINS = Builtins(_evaluate)
EVALUATOR: ContextVar[Any] = ContextVar("evaluator")
"""The evaluator now active. It lies here so that the driver can send it to workers."""
