"""Top-level definitions."""

from __future__ import annotations

from typing import ClassVar

from ...stdlib.errors import LambethError, Position
from ...stdlib.values import Value


class Var:
    """A name in a namespace. Reading `value` before it is set raises AttributeError."""

    __slots__ = (
        "builtin",
        "doc",
        "dynamic",
        "macro",
        "meta",
        "name",
        "namespace",
        "position",
        "value",
    )
    value: Value

    redefinitions: ClassVar[int] = 0
    """Goes up whenever code compiled against the current definitions may have gone stale."""

    def __init__(self, namespace: str, name: str, *, builtin: bool = False) -> None:
        self.namespace = namespace
        self.name = name
        self.builtin = builtin
        self.macro = False
        self.dynamic = False
        self.doc = ""
        self.meta: Value = None
        self.position: Position | None = None

    @property
    def bound(self) -> bool:
        return hasattr(self, "value")

    def bind(self, value: Value) -> Var:
        if self.builtin and self.bound:
            raise LambethError(f"{self.name} is built in; define your own with def")
        self.value = value
        if not self.builtin:
            Var.redefinitions += 1
        return self

    def __call__(self, *arguments: Value) -> Value:
        return self.value(*arguments)

    def __repr__(self) -> str:
        return f"#'{self.namespace}/{self.name}"
