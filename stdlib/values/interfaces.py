"""Base classes by which a value opts in to a primitive, such as `str`, `meta` or `mean`.

They are not abstract base classes, since `isinstance` is several times slower on those.
"""

from __future__ import annotations

from typing import Any, Self


class Stateful:
    """A value, such as an atom, whose contents may lie in a run's memory."""

    __slots__ = ()

    def detach(self, memory: Any) -> Self:
        """A copy for use outside any run, holding what this one holds in a run's memory."""
        raise NotImplementedError


class Associative:
    """A value other than a map or a vector that `assoc` can change."""

    __slots__ = ()

    def assoc(self, key: Any, value: Any) -> Any:
        raise NotImplementedError


class HasText:
    """A value whose `str` differs from its printed form."""

    __slots__ = ()

    def as_text(self) -> Any:
        raise NotImplementedError


class ComputesMetadata:
    """A value whose `meta` is worked out when asked for, and cannot be replaced."""

    __slots__ = ()

    def metadata(self) -> Any:
        raise NotImplementedError


class StrictLookup:
    """A map that a keyword calls in order to read it, so that a missing key can be an error."""

    __slots__ = ()

    def __call__(self, key: Any) -> Any:
        raise NotImplementedError


class ValuePrinter:
    """A class of the language, which may have a `print-method` for its values."""

    def print_value(self, value: Any) -> str | None:
        raise NotImplementedError


class InferenceResult:
    """A posterior, as `mean`, `plot` and `predict` see one."""

    def estimate(self, what: str, key: Any = None) -> Any:
        raise NotImplementedError

    def plot(
        self, key: Any = None, *, kind: str = "density", xs: Any = None, ys: Any = None
    ) -> Any:
        raise NotImplementedError

    def predictive(self, argument: Any) -> Any:
        raise NotImplementedError
