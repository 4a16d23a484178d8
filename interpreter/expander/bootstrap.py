"""The built-in namespaces with their special forms installed, and built-ins by name."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

from ...stdlib.errors import LambethError, Position
from ...stdlib.registry import primitive_of
from ...stdlib.values import Value
from ..compiler.query_compiler import evaluate
from ..runtime.functions import node_of
from ..syntax.vars import Var
from . import cross_run_state, macros, probabilistic_forms, special_forms, syntax_quote  # noqa: F401
from .expander import Expander
from .namespaces import Builtins, Namespace


def _evaluate(form: Value, position: Position, namespace: Namespace) -> Value:
    return evaluate(Expander(namespace, position).expand(form), position)


BUILTINS = Builtins(_evaluate)
EVALUATOR: ContextVar[Any] = ContextVar("evaluator")
"""The evaluator now active. It lies here so that the driver can send it to workers."""


def library_name(value: Value) -> tuple[str, str] | None:
    """The namespace and name of a built-in function that is written in the language."""
    if (node := node_of(value)) and node.position.document.library:
        for namespace in [*BUILTINS.own.values()]:
            if getattr(namespace.vars.get(node.name), "value", None) is value:
                return namespace.name, node.name
    return None


def builtin_var(namespace: str, name: str) -> Var:
    home = BUILTINS.find(namespace)
    if not (var := home and home.find(name)):
        raise LambethError(f"this version of Lambeth has no {namespace}/{name}")
    return var


def builtin_name(value: Value) -> tuple[str, str] | None:
    """The namespace and name under which every process has a function or a class, if it does."""
    primitive = primitive_of(value)
    return (primitive.namespace, primitive.name) if primitive else library_name(value)


def builtin_value(namespace: str, name: str) -> Value:
    return builtin_var(namespace, name).value
