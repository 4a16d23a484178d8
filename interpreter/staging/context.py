"""Where staging has got to: the path through random branches, and what has been emitted."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from math import prod
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from ...stdlib.errors import LambethError, Position
from ...stdlib.values import MISSING, Table, Value
from ..graph.evaluation import computer, grid
from ..graph.nodes import FALSE, TRUE, Apply, Axis, Constant, Node, all_of, constant, operands_of
from ..graph.result_layout import ResultLayout
from ..graph.rewrite import REWRITTEN, replacement
from ..graph.statements import Check, Statement
from ..graph.symbolic_values import GuardedUnion, Refusal, mapped, nodes_of
from ..runtime.error_positions import locate
from ..syntax.core_tree import Site
from .branch_merging import choose, merge
from .nested_enumeration import ListedChoices

STEPS = 4000
"""About how many calls staging may make, beyond one for each form of the query."""
MOST_DISCOUNT = 32
"""So many calls in a long plate count as one."""
SHALLOW_PATH = 3
DEEPEST_PATH = 100
"""So many random branches, one inside another, are taken for a recursion without a bound."""
DEEPEST_PATIENT_PATH = 2000
LARGEST_SEARCH = 4_000_000
_REMEDY = "work out what the data alone decide outside the query"
REWRITES_A_STEP = 50
"""One step may rebuild any number of nodes, so those have a budget too."""

Kept = TypeVar("Kept")


class Diverged(BaseException):
    """Every run that comes this way ends in a fault, and the `Check` for it has been emitted."""


class Exhausted(Refusal):
    """A refusal that no other way of staging a loop would avoid."""


class PathCondition(NamedTuple):
    """The tests that hold here, their conjunction, and the facts that they imply."""

    tests: tuple[Node, ...] = ()
    guard: Node = TRUE
    facts: frozenset[Node] = frozenset()


class Segment(NamedTuple):
    """Items of a sequence being made: one for each value of the axes at which `present` holds."""

    item: Value
    present: Node
    axes: tuple[Axis, ...] = ()


class Context:
    def __init__(self, position: Position, steps: int, patience: int, memory: Table) -> None:
        self.position = position
        """The innermost form in progress that is not in the library."""
        self.steps: float = steps
        self.most_rewrites: float = REWRITTEN.nodes + REWRITES_A_STEP * steps
        self.patience = patience
        self.path = PathCondition()
        self.plates: tuple[Axis, ...] = ()
        self.body: list[Statement] = []
        self.checked = Table({})
        self.memory = memory
        self.predicts: list[Segment] = []
        self.yields: list[Segment] = []
        self.collecting = 0
        """The length of the path where the sequence that `yields` is for was begun."""
        self.drawing: Site | None = None
        """The `sample` whose `defdist` is being drawn from. There, `sample*` makes a choice."""
        self.listing: ListedChoices | None = None
        """The choices of the nested query whose runs are being listed."""
        self.watches_writes = False
        """Whether the memory notes each write other than that of a pure `mem` call."""
        self.refits = False
        """Whether a draw from a sampled fit is staged as the fit's query."""
        self.refitted: set[Position] = set()
        """The positions of the queries that have been staged so."""
        self.lazy = False
        """Whether this is work for a lazy sequence, whose checks may be put off."""
        self.preparing = False
        """Whether a `mem` table is being filled ahead of a loop."""
        self.unrolls = False
        """Whether every loop is written out, as there is no place for a plate."""
        self._kept: dict[object, tuple[Value, Any]] = {}

    def call(self, function: Value, arguments: Sequence[Value]) -> Value:
        raise NotImplementedError

    def each(self, function: Callable[[Value], Value], items: Value) -> Value:
        """The sequence of what a Python function stages for each item, as `map` would give."""
        raise NotImplementedError

    def spread(self, items: Value) -> tuple[Value, ...]:
        """The items of a collection whose length is known."""
        raise NotImplementedError

    def allow(self, steps: float) -> None:
        self.steps += steps
        self.most_rewrites += REWRITES_A_STEP * steps

    def spend(self, steps: float) -> None:
        if self.plates and self.patience == 1:
            self.allow(steps - steps / self._discount())
        self.steps -= steps
        if REWRITTEN.nodes > self.most_rewrites:
            raise Exhausted(f"the graph would be too large; {_REMEDY}")
        if self.steps < 0:
            size = f"the graph would be too large, at over {STEPS * self.patience:,} calls"
            remedy = "ask for the graph engine to allow more" if self.patience == 1 else _REMEDY
            raise Exhausted(f"{size}; {remedy}")

    def _discount(self) -> int:
        """Work that a run does for each row of the data is worth more staging. What lies under
        many random branches is seldom done, and may multiply without end."""
        if sum(not test.fixed for test in self.path.tests) > SHALLOW_PATH:
            return 1
        sizes = (
            axis.size for axis in self.plates if MOST_DISCOUNT / 2 < axis.size < LARGEST_SEARCH
        )
        return min(prod(sizes), MOST_DISCOUNT)

    def kept(self, purpose: object, subject: Value, make: Callable[[], Kept]) -> Kept:
        """Work on a known object that is done once, however often a loop's body is staged."""
        key = purpose, id(subject)
        if key not in self._kept:
            self._kept[key] = subject, make()
        return self._kept[key][1]  # type: ignore[no-any-return]

    def checkpoint(self) -> Callable[[], None]:
        """A function that undoes all that is staged from now on."""
        lists: list[list[Any]] = [self.body, self.predicts, self.yields]
        lengths, state = [*map(len, lists)], (self.checked, self.memory, self.position)

        def undo() -> None:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            self.checked, self.memory, self.position = state

        return undo

    def assume(self, test: Node) -> None:
        if test is TRUE:
            return
        tests, guard, facts = self.path
        if len(tests) >= (most := min(DEEPEST_PATH * self.patience, DEEPEST_PATIENT_PATH)):
            raise Exhausted(f"how often this recurs is random and has no bound under {most:,}")
        self.path = PathCondition((*tests, test), guard & test, facts.union(_implied(test)))

    @contextmanager
    def given(self, test: Node) -> Iterator[None]:
        outer = self.path
        try:
            self.assume(test)
            yield
        finally:
            self.path = outer

    def since(self, depth: int) -> Node:
        """The condition for getting here from where the path had this length."""
        return all_of(self.path.tests[depth:])

    def decided(self, test: Node) -> Node:
        """TRUE or FALSE if the path or the data settle a test, and otherwise the test."""
        if type(test) is Constant:
            return test
        facts = self.path.facts
        if facts and (settled := _settled(test, facts, 3)) is not None:
            return constant(settled)
        if test.fixed:
            reached = all_of(fact for fact in facts if fact.fixed)
            axes = tuple(test.axes | reached.axes)
            if prod(axis.size for axis in axes) <= LARGEST_SEARCH:
                value = computer(grid(axes), {})
                if not (value(reached) & ~value(test)).any():
                    return TRUE
                if not (value(reached) & value(test)).any():
                    return FALSE
        return test

    def attempt(self, test: Node, stage: Callable[[], Value]) -> Value:
        """The value of an arm, or `_DEAD` if every run that takes it ends in a fault."""
        outer, position = self.path, self.position
        try:
            self.assume(test)
            return self.narrowed(stage())
        except Diverged:
            self.position = position
            return _DEAD
        finally:
            self.path = outer

    def fork(
        self,
        test: Node,
        then: Callable[[], Value],
        otherwise: Callable[[], Value],
        join: Callable[[Node, Value, Value], Value] = merge,
    ) -> Value:
        test = self.decided(test)
        if type(test) is Constant:
            return then() if test.value else otherwise()
        self.spend(1)
        first, second = self.attempt(test, then), self.attempt(~test, otherwise)
        if first is _DEAD and second is _DEAD:
            raise Diverged
        return second if first is _DEAD else first if second is _DEAD else join(test, first, second)

    def possible(self, value: GuardedUnion) -> list[int]:
        """The options that the path has not ruled out."""
        place = value.place
        places = range(int(max(place.low, 0)), int(min(place.high + 1, len(value.options))))
        self.spend(len(places) / 2)
        facts = [fact for fact in self.path.facts if fact.serial > place.serial]
        return [
            at
            for at in places
            if self.decided(place.equals(at)) is not FALSE and not _refuted(facts, place, at)
        ]

    def reached(self, value: GuardedUnion) -> list[int]:
        """As `possible`, but quick for an option that the data choose among very many."""
        reached = all_of(fact for fact in self.path.facts if fact.fixed)
        axes = tuple(value.place.axes | reached.axes)
        if not value.place.fixed or prod(axis.size for axis in axes) > LARGEST_SEARCH:
            return self.possible(value)
        places, kept = np.broadcast_arrays(*map(computer(grid(axes), {}), (value.place, reached)))
        return [at for at in dict.fromkeys(places[kept].tolist()) if 0 <= at < len(value.options)]

    def narrowed(self, value: Value) -> Value:
        """A value's only possible option, if it has just one."""
        while (
            type(value) is GuardedUnion and self.path.tests and len(value.options) <= DEEPEST_PATH
        ):
            left = self.possible(value)
            if len(left) != 1:
                break
            value = value.options[left[0]]
        return value

    def cases(self, value: GuardedUnion, stage: Callable[[Value], Value]) -> Value:
        """Stage something for each option of a value."""
        left = self.possible(value)
        if len(left) == 1:
            return stage(value.options[left[0]])
        results = {
            at: self.attempt(value.place.equals(at), partial(stage, value.options[at]))
            for at in left
        }
        live = {at: result for at, result in results.items() if result is not _DEAD}
        if not live:
            raise Diverged
        first = next(iter(live.values()))
        return choose(value.place, tuple(live.get(at, first) for at in range(len(value.options))))

    def require(self, holds: Node, fail: Callable[..., Value], *arguments: Value) -> None:
        """A fault unless a test holds. The error is the one that `fail` raises on the arguments."""
        key = self.path.guard, holds
        if holds is TRUE or (holds is not FALSE and self.checked.find(key) is not MISSING):
            return
        holds = self.decided(holds)
        if holds is not TRUE:
            shown = tuple(nodes_of(arguments))
            error = partial(_error, self.position, fail, arguments, shown)
            self.body.append(Check(self.position, self.path.guard, holds, shown, error))
        if holds is FALSE:
            raise Diverged
        self.checked = self.checked.put(key, True)

    def fault(self, fail: Callable[..., Value], *arguments: Value) -> NoReturn:
        self.require(FALSE, fail, *arguments)
        raise AssertionError

    def run(self, function: Callable[..., Value], *arguments: Value) -> Value:
        """Call pure code now. Its error is a fault of the runs that come this way."""
        try:
            return function(*arguments)
        except RecursionError:
            raise
        except Exception as error:
            self.fault(partial(raising, error))


_DEAD = object()


def raising(error: Exception) -> NoReturn:
    raise error


def _error(
    position: Position,
    fail: Callable[..., Value],
    arguments: tuple[Value, ...],
    shown: tuple[Node, ...],
    values: Sequence[Any],
) -> LambethError:
    known = {node: constant(node.kind(value)) for node, value in zip(shown, values, strict=True)}
    fault = LambethError("a parameter here is invalid, by no more than rounding", position)
    try:
        fail(*ResultLayout(mapped(arguments, known.__getitem__)).rebuild(()))
    except Exception as error:
        fault = locate(error, position)
    fault.position, fault.unconfirmed = fault.position or position, True
    return fault


def _implied(test: Node) -> Iterator[Node]:
    pending = [test]
    while pending:
        yield (fact := pending.pop())
        pending += operands_of("and", fact)
        for negated in operands_of("not", fact):
            pending += (~each for each in operands_of("or", negated))


def _settled(test: Node, facts: frozenset[Node], depth: int) -> bool | None:
    if test in facts or ~test in facts:
        return test in facts
    if not depth or type(test) is not Apply or test.op not in ("and", "or", "not"):
        return None
    parts = {_settled(each, facts, depth - 1) for each in test.operands}
    if test.op == "not":
        return None if None in parts else not parts.pop()
    decisive = test.op == "or"
    return decisive if decisive in parts else None if None in parts else not decisive


def _refuted(facts: list[Node], place: Node, at: int) -> bool:
    rewrite = replacement({place: constant(at)})
    return any(rewrite(fact) is FALSE for fact in facts)
