"""A result as a tree of parts, each with its own distribution."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from ...stdlib.data import plain_text
from ...stdlib.distributions import Distribution
from ...stdlib.errors import LambethError, suggestion
from ...stdlib.values import Keyword, Marker, Symbol, Value
from .draws import Path

Array = NDArray[Any]
COUNT = Marker("count")
"""The last key of the part that stands for the length of a sequence."""


class Part:
    """A whole result or a piece of one. Its estimates are for parts that are `numeric`."""

    path: Path
    share = 1.0
    """The probability that a result has this part."""

    @cached_property
    def children(self) -> Mapping[Value, Part]:
        raise NotImplementedError

    @cached_property
    def numeric(self) -> bool:
        """Whether it is a number, a boolean, or an array of them."""
        raise NotImplementedError

    @property
    def is_vector(self) -> bool:
        keys = list(self.children)
        return keys == list(range(len(keys))) and all(type(key) is int for key in keys)

    @property
    def name(self) -> str:
        return name_of(self.path)

    def mean(self) -> Any:
        raise NotImplementedError

    def sd(self) -> Any:
        raise NotImplementedError

    def variance(self) -> Any:
        return self.sd() ** 2

    def quantile(self, levels: Array) -> Array:
        """The least values with at least these probabilities at or below them."""
        raise NotImplementedError

    def masses(self, edges: Array) -> Array:
        """The probability between each two edges."""
        raise NotImplementedError

    def table(self) -> list[tuple[Value, float]] | None:
        """Each value with its probability, likeliest first, or None if they cannot be listed."""
        raise NotImplementedError

    def distribution(self) -> Distribution:
        raise NotImplementedError

    def leaves(self) -> Iterator[Part]:
        """The parts that a report shows, in order."""
        raise NotImplementedError

    def child(self, key: Value) -> Part | None:
        """Text finds a keyword, a symbol or a predicted expression, and -1 the last item."""
        if type(key) is int and key < 0 and self.is_vector:
            key += len(self.children)
        return self.children.get(key) or self._by_text.get(plain_text(key))

    @cached_property
    def _by_text(self) -> dict[str, Part]:
        return {plain_text(key): part for key, part in self.children.items()}


def name_of(path: Path) -> str:
    """A path as it is shown, such as `schools[2].effect`."""
    if path and path[-1] is COUNT:
        return f"count({name_of(path[:-1])})"
    name = "" if path and type(path[0]) is not int else "result"
    for key in path:
        if not name or type(key) in (Keyword, Symbol, str):
            name += f".{plain_text(key)}" if name else plain_text(key)
        else:
            name += f"[{plain_text(key)}]"
    return name


def find(roots: list[Part], path: Path) -> Part:
    """The part at a path, in the first of some trees that has it."""
    nearest: list[Part] = []
    for depth in range(len(path)):
        nearest, roots = roots, [part for root in roots if (part := root.child(path[depth]))]
        if not roots:
            raise _no_part(nearest, path[depth])
    return roots[0]


def _no_part(parents: list[Part], key: Value) -> LambethError:
    parent, text = parents[0], plain_text(key)
    known = list(dict.fromkeys(plain_text(name) for each in parents for name in each.children))
    hint = f"; its parts are {', '.join(known[:12])}{', ...' * (len(known) > 12)}"
    if not known:
        hint = "; it has no parts, so give no key for it"
    elif parent.is_vector and len(known) == len(parent.children):
        hint = f"; its indices run from 0 to {len(known) - 1}"
    elif type(key) is not int:
        hint = suggestion(text, known) or hint
    return LambethError(f"{parent.name if parent.path else 'the result'} has no part {text}{hint}")
