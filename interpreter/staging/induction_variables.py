"""Guesses at how a loop's state changes from pass to pass.

The body is staged once, for a pass whose number is a counter, with the state that the guesses
give. If what it recurs with is what they give for the next pass, they are right, by induction.
Otherwise each that failed is replaced by a more general one, and the body is staged again.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ...stdlib.core import collections
from ...stdlib.numeric import INF
from ...stdlib.values import Map, Seq, Value, Vector
from ..graph.nodes import TRUE, Axis, Constant, Node, Recurrence, apply, index, read
from ..graph.rewrite import Rewrite, replacement, shifted_counter, substitution
from ..graph.symbolic_values import (
    Form,
    GuardedUnion,
    MapBuilder,
    Refusal,
    SymbolicSequence,
    column,
    map_shape,
    mapped,
    nodes_of,
    parts_of,
    unknown,
)
from .branch_merging import MOST_SHAPES, as_fraction, choose, merge, same
from .context import Context
from .rules.arithmetic import number_kind
from .rules.sequences import dropped, or_nil
from .symbolic_sequences import as_column, expanded, form_of, items_of, written_out

MOST_STATE = 128


class Guess:
    """The guess that a loop variable does not change, and the base class of the other guesses."""

    limit: float = INF
    """The most passes for which the guess can be right."""

    def __init__(self, context: Context, initial: Value) -> None:
        self.context = context
        self.initial = initial

    def before(self, passes: Node, axes: tuple[Axis, ...]) -> Value:
        """The state after so many passes of the plate that is the last of `axes`."""
        return self.initial

    def revise(self, given: Value, new: Value) -> Guess | None:
        """A more general guess, or None if a pass's given and new states confirm this one."""
        return None if same(new, given) else _from_change(self.context, self.initial, new)

    def recurrences(self) -> Iterator[Recurrence]:
        return iter(())

    def final(self, passes: Node, axes: tuple[Axis, ...], solve: Rewrite) -> Value:
        """The state at the end. `solve` removes reads of the recurrences that were not needed."""
        return mapped(self.before(passes, axes), solve)


def first_guess(context: Context, initial: Value, *, filling: bool) -> Guess:
    return (MapBuilderGuess if filling and is_empty_map(initial) else Guess)(context, initial)


def is_empty_map(value: Value) -> bool:
    return isinstance(value, Map) and not len(value)


def _from_change(context: Context, initial: Value, new: Value) -> Guess:
    if type(initial) is int and type(new) is int:
        return CounterGuess(context, initial, new - initial)
    if type(new) is SymbolicSequence and new.replaced and new.replaced[0] is initial:
        return FillGuess(context, initial, *new.replaced[1:])
    ending = new.options[-1] if type(new) is GuardedUnion else new
    sizes = [_length(context, each) for each in (initial, ending)]
    if sizes[0] is not None and sizes[1] is not None and sizes[0] != sizes[1]:
        vectors = form_of(initial) == "vector", form_of(ending) == "vector"
        if sizes[1] < sizes[0] and not vectors[1]:
            return SuffixGuess(context, initial, sizes[0] - sizes[1])
        if sizes[1] > sizes[0] and vectors[0] == vectors[1] and type(new) is not GuardedUnion:
            return AppendGuess(context, initial, new, sizes[1] - sizes[0])
    if _same_parts(initial, new):
        parts = [Guess(context, each) for each in _parts(initial)]
        return StructureGuess(context, initial, parts).revise(initial, new) or Guess(
            context, initial
        )
    return RecurrenceGuess(context, initial, StateTemplate(context, new))


def _length(context: Context, value: Value) -> int | None:
    if type(value) is SymbolicSequence:
        return value.size.value if type(value.size) is Constant else None
    if type(value) is Vector:
        return len(value)
    return len(items_of(context, value)) if isinstance(value, Seq | np.ndarray) else None


def _parts(value: Value) -> tuple[Value, ...]:
    return taken[0] if (taken := parts_of(value)) else ()


def _same_parts(left: Value, right: Value) -> bool:
    if type(left) is not type(right) or not isinstance(left, Vector | Map):
        return False
    keys_agree = not isinstance(left, Map) or map_shape(left) == map_shape(right)
    return keys_agree and len(left) == len(right) <= MOST_SHAPES


class StateTemplate:
    """The shape of a value that each pass makes, with a recurrence for each node in it."""

    def __init__(
        self, context: Context, example: Value, earlier: StateTemplate | None = None
    ) -> None:
        self.context = context
        self.example = written_out(context, example)
        self.widenings: int = earlier.widenings + 1 if earlier else 0
        self.bounds = [(node.low, node.high) for node in self._leaves(self.example)]
        if len(self.bounds) > MOST_STATE:
            raise Refusal("its passes change too many numbers")
        self.stores: list[Recurrence] = []
        self.shape: Value = None
        self.axes: tuple[Axis, ...] = ()

    @staticmethod
    def _leaves(value: Value) -> list[Node]:
        return [node for node in nodes_of(value) if type(node) is not Constant]

    @staticmethod
    def _with_leaves(value: Value, nodes: Sequence[Node]) -> Value:
        supply = iter(nodes)
        return mapped(value, lambda node: node if type(node) is Constant else next(supply))

    def at(self, place: Node, axes: tuple[Axis, ...]) -> Value:
        """The value that the pass at a place made."""
        if axes != self.axes:
            self.axes, self.stores = axes, []
            for node, bounds in zip(self._leaves(self.example), self.bounds, strict=True):
                self.stores.append(store := Recurrence(node.kind, axes))
                store.low, store.high = bounds
            entries = [read(store, *map(index, axes)) for store in self.stores]
            self.shape = self._with_leaves(self.example, entries)
        return mapped(self.shape, substitution({axes[-1]: place}))

    def revise(self, new: Value) -> StateTemplate | None:
        """A wider template, or None if the value fits, when its nodes become the steps."""
        flag = read(Recurrence(bool, ()))
        joint = merge(flag, written_out(self.context, new), self.shape)
        leaves, entries = self._leaves(joint), self._leaves(self.shape)
        if [each.kind for each in leaves] != [each.kind for each in entries] or not same(
            self._with_leaves(joint, entries), self.shape
        ):
            return StateTemplate(self.context, joint, self)
        steps = [*map(replacement({flag: TRUE}), leaves)]
        pairs = [*zip(self.stores, steps, strict=True)]
        if all(store.low <= step.low and step.high <= store.high for store, step in pairs):
            for store, step in pairs:
                store.step = step
            return None
        wider = StateTemplate(self.context, joint, self)
        if self.widenings:
            wider.bounds = [
                (
                    store.low if step.low >= store.low else -INF,
                    store.high if step.high <= store.high else INF,
                )
                for store, step in pairs
            ]
        return wider


class RecurrenceGuess(Guess):
    """Each pass makes a value of one shape."""

    def __init__(self, context: Context, initial: Value, template: StateTemplate) -> None:
        super().__init__(context, written_out(context, initial))
        self.template = template

    def before(self, passes: Node, axes: tuple[Axis, ...]) -> Value:
        return merge(passes.equals(0), self.initial, self.template.at(passes - 1, axes))

    def revise(self, given: Value, new: Value) -> Guess | None:
        template = self.template.revise(new)
        return RecurrenceGuess(self.context, self.initial, template) if template else None

    def recurrences(self) -> Iterator[Recurrence]:
        return iter(self.template.stores)


class CounterGuess(Guess):
    def __init__(self, context: Context, initial: int, step: int) -> None:
        super().__init__(context, initial)
        self.step = as_fraction(step)[0]

    def before(self, passes: Node, axes: tuple[Axis, ...]) -> Value:
        return unknown(passes * self.step + as_fraction(self.initial)[0])

    def revise(self, given: Value, new: Value) -> Guess | None:
        if number_kind(new) is int and as_fraction(new)[0] is as_fraction(given)[0] + self.step:
            return None
        return RecurrenceGuess(self.context, self.initial, StateTemplate(self.context, new))


def _lineage(given: Value, new: Value) -> list[SymbolicSequence] | None:
    """The sequences that lead from `given` to `new`, each made from the one before."""
    steps = []
    while new is not given:
        if type(new) is not SymbolicSequence or new.parent is None:
            return None
        steps.append(new)
        new = new.parent
    return steps[::-1]


class SuffixGuess(Guess):
    """Each pass drops so many items, as `rest` and `next` do."""

    def __init__(self, context: Context, initial: Value, step: int) -> None:
        super().__init__(context, initial)
        items = as_column(context, initial)
        assert items is not None
        self.items, self.step, self.ends_in_nil = items, step, False
        self.limit = -(-items.axis.size // step)

    def before(self, passes: Node, axes: tuple[Axis, ...]) -> Value:
        return dropped(self.items, passes * self.step, "rest")

    def revise(self, given: Value, new: Value) -> Guess | None:
        last = new.options[-1] if type(new) is GuardedUnion else new
        self.ends_in_nil = last is not new
        steps = _lineage(given, last)
        if (
            steps is None
            or any(each.added for each in steps)
            or sum(each.dropped for each in steps) != self.step
            or (self.ends_in_nil and not same(new, merge(last.size > 0, last, None)))
        ):
            raise Refusal("the passes of this loop do not all drop the same number of items")
        return None

    def final(self, passes: Node, axes: tuple[Axis, ...], solve: Rewrite) -> Value:
        left = dropped(self.items, passes * self.step)
        if type(passes) is not Constant:
            raise Refusal("how much of a sequence this loop leaves is random")
        return or_nil(self.context, left) if self.ends_in_nil else left


class AppendGuess(Guess):
    """Each pass adds so many items, as `conj` and `cons` do."""

    def __init__(self, context: Context, initial: Value, example: Value, count: int) -> None:
        super().__init__(context, initial)
        start, items = as_column(context, initial), as_column(context, example)
        assert start is not None and items is not None
        self.start, self.count = start, count
        self.form: Form = form_of(example)
        places = range(count - 1, -1, -1)
        if self.form == "vector":
            places = range(items.axis.size - count, items.axis.size)
        plain = None if type(example) is SymbolicSequence else items_of(context, example)
        self.template = StateTemplate(
            context, tuple(plain[at] if plain else items.at(at) for at in places)
        )

    def before(self, passes: Node, axes: tuple[Axis, ...]) -> Value:
        start, grown = self.start, passes * self.count

        def added(at: Node) -> Value:
            made = self.template.at(apply("floordiv", at, self.count), axes)
            return choose(apply("mod", at, self.count), made)

        def item(at: Node) -> Value:
            if self.form == "vector":
                return merge(at < start.size, start.at(at), added(at - start.size))
            if start.size.high == 0:
                return added(grown - 1 - at)
            return merge(at < grown, added(grown - 1 - at), start.at(at - grown))

        return column(grown + start.size, item, self.form)

    def revise(self, given: Value, new: Value) -> Guess | None:
        steps = _lineage(given, new)
        if (
            steps is None
            or [(len(each.added), each.form) for each in steps] != [(1, self.form)] * self.count
        ):
            raise Refusal("the passes of this loop do not all add the same number of items")
        template = self.template.revise(tuple(each.added[0] for each in steps))
        self.template = template or self.template
        return self if template else None

    def recurrences(self) -> Iterator[Recurrence]:
        return iter(self.template.stores)


class FillGuess(Guess):
    """Each pass replaces the next item of a long vector, as `(assoc xs i x)` does."""

    def __init__(self, context: Context, initial: Value, place: Node, example: Value) -> None:
        super().__init__(context, initial)
        items = as_column(context, initial)
        assert items is not None
        self.items, self.first = items, shifted_counter(place)[1]
        self.template = StateTemplate(context, example)

    def before(self, passes: Node, axes: tuple[Axis, ...]) -> Value:
        def item(at: Node) -> Value:
            filled = (at >= self.first) & (at < passes + self.first)
            return merge(filled, self.template.at(at - self.first, axes), self.items.at(at))

        return column(self.items.size, item, "vector")

    def revise(self, given: Value, new: Value) -> Guess | None:
        change = new.replaced if type(new) is SymbolicSequence else None
        expected = index(self.template.axes[-1]) + self.first
        if change is None or change[0] is not given or change[1] is not expected:
            raise Refusal("the passes of this loop do not each replace the next item")
        template = self.template.revise(change[2])
        self.template = template or self.template
        return self if template else None

    def recurrences(self) -> Iterator[Recurrence]:
        return iter(self.template.stores)


class MapBuilderGuess(Guess):
    """Each pass adds entries to a map, and none reads it."""

    added: Value = ()

    def before(self, passes: Node, axes: tuple[Axis, ...]) -> Value:
        return MapBuilder()

    def revise(self, given: Value, new: Value) -> Guess | None:
        if type(new) is not MapBuilder or (new is not given and new.start is not given):
            raise Refusal("the passes of this loop do not all add to its map")
        self.added = new.added
        return None

    def final(self, passes: Node, axes: tuple[Axis, ...], solve: Rewrite) -> Value:
        if type(passes) is not Constant:
            raise Refusal("which keys this map has is random")
        made = SymbolicSequence(axes[-1], mapped(self.added, solve), passes, "vector")
        entries = (
            part for pairs in expanded(self.context, made) for pair in pairs for part in pair
        )
        flat = (self.initial, *entries)
        return self.context.call(collections.assoc, flat) if self.added else self.initial


class StructureGuess(Guess):
    """A short vector or a map, with a guess for each thing in it."""

    def __init__(self, context: Context, initial: Value, parts: list[Guess]) -> None:
        super().__init__(context, initial)
        self.parts = parts
        self.limit = min((each.limit for each in parts), default=INF)

    def _assemble(self, parts: list[Value]) -> Value:
        taken = parts_of(self.initial)
        assert taken is not None
        return taken[1](parts)

    def before(self, passes: Node, axes: tuple[Axis, ...]) -> Value:
        return self._assemble([each.before(passes, axes) for each in self.parts])

    def revise(self, given: Value, new: Value) -> Guess | None:
        if type(new) is SymbolicSequence and form_of(new) == "vector":
            new = expanded(self.context, new)
        if not _same_parts(given, new):
            return RecurrenceGuess(self.context, self.initial, StateTemplate(self.context, new))
        revised = revisions(self.parts, _parts(given), _parts(new))
        return StructureGuess(self.context, self.initial, revised) if revised else None

    def recurrences(self) -> Iterator[Recurrence]:
        return (store for each in self.parts for store in each.recurrences())

    def final(self, passes: Node, axes: tuple[Axis, ...], solve: Rewrite) -> Value:
        return self._assemble([each.final(passes, axes, solve) for each in self.parts])


def revisions(
    guesses: list[Guess], given: Sequence[Value], new: Sequence[Value]
) -> list[Guess] | None:
    """The next guesses to try, or None if all of these are confirmed."""
    revised = [each.revise(*states) for each, *states in zip(guesses, given, new, strict=True)]
    return [b or a for a, b in zip(guesses, revised, strict=True)] if any(revised) else None
