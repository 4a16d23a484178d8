"""What a pilot run records of the values that a query tests, compares and looks into.

Each watch is a function that gives back its argument, and can say if what it saw is a mistake.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import islice

from ...stdlib.errors import Position
from ...stdlib.registry import DeclaresEffect, Effect
from ...stdlib.values import MISSING, Keyword, Map, Sequential, TextMap, Value, Vector, brief

SCALARS = (bool, int, float, str, Keyword)
_FALSE_TEXT = {"0", "no", "n", "false", "f"}
_FLAG_TEXT = _FALSE_TEXT | {"1", "yes", "y", "true", "t"}
_MOST_VALUES = 200
_LABELS = re.compile(r"\d|\b[a-z]\b")
"""What tells `:x1` from `:x2`, and "group a" from "group b", on purpose."""


@dataclass(eq=False)
class Watch(DeclaresEffect):
    position: Position
    constant: Value = None
    """The key that is looked up, or the value that is compared with."""
    effect = Effect.PURE
    seen: dict[tuple[type, Value], None] = field(default_factory=dict)
    is_cleared: bool = False
    """Whether it has seen a value that shows its form to be sound."""

    def forget(self) -> None:
        self.seen, self.is_cleared = {}, False

    def __call__(self, value: Value) -> Value:
        if not self.is_cleared:
            self.note(value)
        return value

    def keep(self, value: Value) -> None:
        if type(value) in SCALARS and len(self.seen) < _MOST_VALUES:
            self.seen[type(value), value] = None

    def note(self, value: Value) -> None:
        raise NotImplementedError

    def mistakes(self, watches: list[Watch]) -> Iterable[str]:
        raise NotImplementedError

    @classmethod
    def found_by(cls, watches: list[Watch]) -> set[Value]:
        """The spellings of the constants that watches of its kind have found."""
        return {_spelling(w.constant) for w in watches if w.is_cleared and isinstance(w, cls)}


class TruthWatch(Watch):
    """A test of flags that are all true. It may guard other lookups of its `constant` from nil."""

    def note(self, value: Value) -> None:
        is_number = type(value) in (int, float) and value in (0, 1)
        self.is_cleared = not (is_number or (type(value) is str and value.lower() in _FLAG_TEXT))
        self.keep(value)

    def mistakes(self, watches: list[Watch]) -> Iterator[str]:
        false = [
            brief(each) for _, each in self.seen if each == 0 or str(each).lower() in _FALSE_TEXT
        ]
        if false and sum(type(w) is KeyWatch and w.constant is self.constant for w in watches) < 2:
            yield (
                f"The test at {self.position} is true for all the data, even for {false[0]}: "
                f"only nil and false are false. Write (not= x {false[0]}) to test x."
            )


class EqualityWatch(Watch):
    """A comparison with a constant that the data only resemble."""

    def note(self, value: Value) -> None:
        self.is_cleared = type(value) is type(self.constant) and value == self.constant
        self.keep(value)

    def mistakes(self, watches: list[Watch]) -> Iterator[str]:
        spelling = _spelling(self.constant)
        held = {_spelling(each): each for _, each in self.seen}
        if type(self.constant) is bool and not held.keys() <= {0, 1}:
            return  # Among measurements, false may mark one that is missing.
        # A program may allow for several types, as in (or (= x 1) (= x true)).
        matched = EqualityWatch.found_by(watches)
        if spelling in matched:
            return
        meant = _nearest(spelling, held, matched)
        if meant is None and (meant := _of_same_stem(spelling, held, matched)) is None:
            return
        why = "" if type(meant) is type(self.constant) else ", which is of another type"
        yield self.complaint(brief(self.constant), brief(meant), why)

    def complaint(self, constant: str, meant: str, why: str) -> str:
        return (
            f"The data compared at {self.position} never equal {constant}: they "
            f"hold {meant}{why}. Write {meant} there."
        )


class MemberWatch(EqualityWatch):
    """A lookup in a known map or set, which has the constant. Either side may have the slip."""

    def complaint(self, constant: str, meant: str, why: str) -> str:
        return (
            f"The lookup at {self.position} never finds the key {constant}: it is given "
            f"{meant}{why}. Write the two alike."
        )


class LabelWatch(Watch):
    """A comparison in a helper, to which calls give labels. Its argument is the pair compared."""

    labels: set[Value]
    """The strings and keywords that are written out in calls of the user's functions."""

    def note(self, value: Value) -> None:
        label, datum = value
        is_label = type(label) in (str, Keyword) and type(datum) is type(label)
        if is_label and label in self.labels and (label == datum or len(self.seen) < _MOST_VALUES):
            self.seen[type(label), (label, datum)] = None

    def mistakes(self, watches: list[Watch]) -> Iterator[str]:
        pairs = [pair for each in watches if type(each) is LabelWatch for _, pair in each.seen]
        found = {label for label, datum in pairs if label == datum}
        own = [pair for _, pair in self.seen]
        held = sorted({brief(datum) for _, datum in own})
        # Labels that are only compared with other labels are the program's own cases.
        if any(datum not in self.labels for _, datum in own):
            for label in {label for label, _ in own} - found:
                yield (
                    f"The data compared at {self.position} never equal {brief(label)}: they hold "
                    f"{' '.join(held[:20])}."
                )


class KeyWatch(Watch):
    """A lookup of a key that no map has, in data or in maps that have one much like it."""

    path: tuple[Value, ...] = ()
    """The keys that come before it in a `get-in`."""
    has_default: bool = False
    rows: tuple[Map, ...] = ()
    """Up to two different maps from Python."""
    is_of_groups: bool = False
    """Whether the last map had a sequence under each key, as `group-by` makes."""

    def forget(self) -> None:
        super().forget()
        self.rows = ()

    def note(self, value: Value) -> None:
        for key in self.path:
            value = value.lookup(key) if isinstance(value, Map) else None
        if isinstance(value, Map):
            self.is_cleared = value.lookup(self.constant, MISSING) is not MISSING
            if isinstance(value, TextMap) and all(value is not each for each in self.rows):
                self.rows = *self.rows[-1:], value
            parts = [part for _, part in islice(value.items(), _MOST_VALUES)]
            self.is_of_groups = len(parts) > 1 and all(isinstance(x, Sequential) for x in parts)
            for key, _ in islice(value.items(), _MOST_VALUES - len(self.seen)):
                self.keep(key)

    def mistakes(self, watches: list[Watch]) -> Iterator[str]:
        if any(
            type(w) is KeyWatch and w.is_cleared and w.constant == self.constant for w in watches
        ):
            return
        keys = {_spelling(key): key for _, key in self.seen}
        spelling, taken = _spelling(self.constant), self.found_by(watches)
        if meant := _nearest(spelling, keys, taken) or _of_same_stem(spelling, keys, taken):
            yield (
                f"No map that is read at {self.position} has the key {brief(self.constant)}; "
                f"did you mean {brief(meant)}?"
            )
        elif (len(self.rows) > 1 or self.is_of_groups) and not self.has_default:
            yield (
                f"No map that is read at {self.position} has the key {brief(self.constant)}; they "
                f"have {' '.join(map(brief, [*keys.values()][:20]))}. If it is optional, give a "
                "default, as (get map key nil) does."
            )


class LabelledKeyWatch(Watch):
    """A lookup in a helper, to which calls give labels. Its argument is the key and the map."""

    labels: set[Value]
    lookups: dict[Value, KeyWatch]

    def forget(self) -> None:
        self.lookups = {}

    def note(self, value: Value) -> None:
        key, table = value
        if type(key) in (str, Keyword) and key in self.labels:
            self.lookups.setdefault(key, KeyWatch(self.position, key))(table)

    def mistakes(self, watches: list[Watch]) -> Iterator[str]:
        others = [*watches, *self.lookups.values()]
        for each in self.lookups.values():
            yield from () if each.is_cleared else each.mistakes(others)


class IndexWatch(Watch):
    """A `contains?` that looks for an item of a vector. Its argument is the key and the vector."""

    def note(self, value: Value) -> None:
        key, items = value
        self.is_cleared = not isinstance(items, Vector)
        if type(key) in SCALARS and not self.is_cleared:
            is_index = type(key) is int and 0 <= key < len(items)
            if not is_index and key in islice(items, _MOST_VALUES):
                self.keep(key)

    def mistakes(self, watches: list[Watch]) -> Iterator[str]:
        for _, key in islice(self.seen, 1):
            yield (
                f"The contains? at {self.position} is false for {brief(key)}, which the vector "
                "holds: on a vector it tests indexes. To test items, use a set, as (set xs) gives."
            )


def misreadings(watches: list[Watch]) -> Iterator[str]:
    return (text for each in watches if not each.is_cleared for text in each.mistakes(watches))


def _nearest(spelling: Value, held: dict[Value, Value], taken: set[Value]) -> Value:
    """The value that has a spelling, or one a slip away from it that is not `taken`, or None."""
    if spelling in held or type(spelling) is not str:
        return held.get(spelling)
    others = [
        each
        for each in held.keys() - taken
        if type(each) is str and abs(len(each) - len(spelling)) < 2
        if _LABELS.findall(each) == _LABELS.findall(spelling)
    ]
    return next((held[each] for each in get_close_matches(spelling, others, 1, 0.8)), None)


def _of_same_stem(spelling: Value, held: dict[Value, Value], taken: set[Value]) -> Value:
    """A value that is not `taken` and is another form of one word, as treated is of treatment."""
    names = (each for each in held if each not in taken and type(each) is str)
    for name in names if type(spelling) is str and spelling.isalpha() else ():
        word = re.sub("^(is|has|was) ", "", name)
        stem = max(4, len(word) - 4, len(spelling) - 4)
        if word.isalpha() and len(word) >= stem and word[:stem] == spelling[:stem]:
            return held[name]
    return None


def _spelling(value: Value) -> Value:
    """What values that look alike share: 1, 1.0, true and "1" do, and so do :a-b and "A_b"."""
    if type(value) not in (str, Keyword):
        return value
    text = (value if type(value) is str else value.text).lower()
    try:
        return float(text)
    except ValueError:
        return {"true": 1, "false": 0}.get(text, re.sub(r"[-_ ]+", " ", text).strip(" ?") or text)
