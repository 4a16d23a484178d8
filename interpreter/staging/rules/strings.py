"""Strings from `any-string`, which may be joined by `str` and compared with known strings.

Such a string is an int: its place in a list of all that any comparison has asked about. Place 0
stands for every other string, and a run that is left there is a fault, since those have no end.
So once staging has seen all the comparisons, the choice is an ordinary discrete one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from math import log

import numpy as np

from ....stdlib.core.text import join_texts
from ....stdlib.errors import LambethError
from ....stdlib.values import Value, brief, vector_of
from ...graph.linear_algebra import known_array
from ...graph.nodes import FALSE, Node, Store, any_of, constant
from ...graph.rewrite import pick, stores_read
from ...graph.statements import Check, Choice, DiscreteLaw, Weighting
from ...graph.symbolic_values import GuardedUnion, Refusal, SymbolicDistribution, Unknown, is_known
from ...syntax.core_tree import Site
from ..context import Context
from ..primitives import rule
from ..variable_names import own_name

MOST_STRINGS = 9000


class Spellings:
    """The strings that have been asked about, by their places."""

    def __init__(self) -> None:
        self.places: dict[str | None, int] = {None: 0}

    def __repr__(self) -> str:
        return brief(vector_of(self.places))


class StringJoin:
    """The constructor of a string from pieces, which are strings or places among the spellings."""

    name = "str"
    proper = False

    def __new__(cls, spellings: Spellings, *pieces: str | int) -> str:  # type: ignore[misc]
        known = [*spellings.places]
        return "".join(each if isinstance(each, str) else known[each] or "" for each in pieces)


def is_text(value: Value) -> bool:
    return type(value) is SymbolicDistribution and value.constructor is StringJoin


def _spellings(context: Context) -> Spellings:
    return context.kept("spellings", Spellings, Spellings)


def _asked(context: Context) -> dict[Store, set[int]]:
    """The places that each string has been compared with."""
    return context.kept("asked", Spellings, dict)


def any_string(context: Context, site: Site) -> SymbolicDistribution:
    if context.plates:
        raise Refusal("any-string is sampled in a long loop")
    choice = Choice(site, context.path.guard, DiscreteLaw(known_array(np.ones(1))), int)
    choice.name, choice.low, choice.high = own_name(site.name), 0, MOST_STRINGS
    context.body.append(choice)
    _asked(context)[choice] = {0}
    return SymbolicDistribution(StringJoin, (_spellings(context), Unknown(choice.entry)))


@rule("str")
def _joined(context: Context, *values: Value) -> Value:
    if not any(map(is_text, values)):
        return NotImplemented
    pieces: list[Value] = []
    for value in values:
        piece = value if is_text(value) else context.call(join_texts, (value,))
        pieces += piece.arguments[1:] if is_text(piece) else [piece]
    return SymbolicDistribution(StringJoin, (_spellings(context), *pieces))


def spells(context: Context, text: SymbolicDistribution, other: Value) -> Node:
    """Whether some pieces, run together, are a known value."""
    if not is_known(other):
        raise Refusal("a string from any-string can be compared only with a known one")
    if type(other) is not str:
        return FALSE
    pieces = text.arguments[1:]

    @cache
    def rest(first: int, start: int) -> Node:
        """Whether the pieces from `first` on are the string from `start` on."""
        if first == len(pieces):
            return constant(start == len(other))
        piece, ends = pieces[first], range(start, len(other) + 1)
        if type(piece) is str:
            return rest(first + 1, start + len(piece)) if other.startswith(piece, start) else FALSE
        context.spend(len(ends) / 4)
        possible = (end for end in ends if rest(first + 1, end) is not FALSE)
        return any_of(
            _is(context, piece, other[start:end]) & rest(first + 1, end) for end in possible
        )

    return rest(0, 0)


def _is(context: Context, piece: Value, string: str) -> Node:
    if type(piece) is GuardedUnion:
        return pick(piece.place, [_is(context, each, string) for each in piece.options])
    if is_text(piece):
        return spells(context, piece, string)
    if type(piece) is not Unknown:
        return constant(piece == string)
    places = _spellings(context).places
    place = places.setdefault(string, len(places))
    if place > MOST_STRINGS:
        raise Refusal("these strings can be split in too many ways")
    for store in stores_read([piece.node]):
        _asked(context).get(store, set()).add(place)
    return piece.node.equals(place)


def settle(context: Context) -> None:
    """Give each string its law, with a weight of 1 for each value."""
    for choice, places in _asked(context).items():
        if isinstance(choice, Choice) and choice in context.body:
            weights = np.bincount([*places], minlength=len(_spellings(context).places))
            choice.law, choice.high = DiscreteLaw(known_array(weights * 1.0)), len(weights) - 1
            site, guard = choice.site, choice.guard
            context.body.append(Weighting(site, guard, constant(log(len(places)))))
            context.body.append(Check(site.position, guard, choice.entry > 0, (), _endless(site)))


def _endless(site: Site) -> Callable[[Sequence[Value]], LambethError]:
    message = "the evidence leaves endlessly many values for this string, so it has no posterior"
    return lambda _: LambethError(message, site.position)
