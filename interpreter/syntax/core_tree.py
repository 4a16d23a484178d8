"""The core tree: what is left of a program when its macros are expanded.

Nodes are never changed once built. Evaluation is from left to right.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Literal

from ...stdlib.errors import Position
from ...stdlib.values import Value
from .vars import Var

_serials = count()


class Expression:
    def children(self) -> tuple[Expression, ...]:
        return ()

    def binds(self) -> tuple[Local, ...]:
        """The locals that this node itself introduces."""
        return ()

    @cached_property
    def free(self) -> frozenset[Local]:
        """The locals that it uses and does not bind."""
        used = frozenset[Local]().union(*(child.free for child in self.children()))
        return used.difference(self.binds())

    @cached_property
    def size(self) -> int:
        return 1 + sum(child.size for child in self.children())

    def walk(self) -> Iterator[Expression]:
        """This node and all below it, in the order of the source."""
        pending: list[Expression] = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children())


@dataclass(eq=False)
class Const(Expression):
    value: Value


class Local(Expression):
    """A variable. One object is both its binding and each of its uses.

    `definition` is the node whose value it always has, where there is one.
    """

    def __init__(self, name: str, definition: Expression | None = None) -> None:
        self.name = name
        self.definition = definition
        self.serial = next(_serials)

    def __setstate__(self, state: dict[str, Value]) -> None:
        self.__dict__.update(state, serial=next(_serials))  # Another process has its own serials.

    @property
    def free(self) -> frozenset[Local]:
        return frozenset({self})

    def __repr__(self) -> str:
        return f"{self.name}#{self.serial}"


@dataclass(eq=False)
class Global(Expression):
    """A definition of the user's, looked up when it is reached. Built-in names are constants."""

    var: Var
    position: Position


@dataclass(eq=False)
class If(Expression):
    test: Expression
    then: Expression
    otherwise: Expression
    position: Position

    def children(self) -> tuple[Expression, ...]:
        return self.test, self.then, self.otherwise


Binding = tuple[Local | None, Expression]


@dataclass(eq=False)
class Let(Expression):
    """`let` and `do`: a step bound to None is run for its effect. Long bodies stay flat."""

    bindings: tuple[Binding, ...]
    body: Expression

    def children(self) -> tuple[Expression, ...]:
        return *(value for _, value in self.bindings), self.body

    def binds(self) -> tuple[Local, ...]:
        return tuple(local for local, _ in self.bindings if local is not None)


@dataclass(eq=False)
class Clause:
    """One arity of a function. `rest` is bound to the remaining arguments, or nil."""

    parameters: tuple[Local, ...]
    rest: Local | None
    body: Expression

    def binds(self) -> tuple[Local, ...]:
        return self.parameters if self.rest is None else (*self.parameters, self.rest)


@dataclass(eq=False)
class Fn(Expression):
    """A function, or with `is_query` a query, whose one parameter is its whole argument.

    `itself` is the name by which it calls itself, and `form` is its source.
    """

    name: str
    clauses: tuple[Clause, ...]
    itself: Local | None
    position: Position
    form: Value = None
    is_query: bool = False

    def children(self) -> tuple[Expression, ...]:
        return tuple(clause.body for clause in self.clauses)

    def binds(self) -> tuple[Local, ...]:
        parameters = tuple(local for clause in self.clauses for local in clause.binds())
        return parameters if self.itself is None else (*parameters, self.itself)

    @cached_property
    def captures(self) -> tuple[Local, ...]:
        return in_order(self.free)

    def clause_for(self, arguments: int) -> Clause | None:
        """The clause that takes so many arguments. Clauses are sorted, a variadic one last."""
        for clause in self.clauses:
            fixed = len(clause.parameters)
            if fixed == arguments or (clause.rest is not None and fixed <= arguments):
                return clause
        return None


@dataclass(eq=False)
class Call(Expression):
    """With `spread`, the last argument is a collection of further arguments, as in `apply`.

    `within` holds the calls that were inlined to bring it here, outermost first.
    """

    callee: Expression
    arguments: tuple[Expression, ...]
    position: Position
    spread: bool = False
    within: tuple[Inlined, ...] = ()

    def children(self) -> tuple[Expression, ...]:
        return self.callee, *self.arguments


Inlined = tuple[str, Position]
"""The name of a function that was inlined, and the position of the call."""


@dataclass(eq=False)
class Loop(Expression):
    """Every kind of iteration: `loop`, `reduce`, `doseq`, `map`.

    `state` is bound first, and anew by each `Recur`. Each pass takes the next item from every
    collection in `sources` and runs `body`, whose value ends the loop unless it recurs. When a
    source has run out, the value is that of `done`, which sees the state. The initial values and
    the collections see none of the loop's own locals.
    """

    state: tuple[tuple[Local, Expression], ...]
    sources: tuple[tuple[Local, Expression], ...]
    body: Expression
    done: Expression
    position: Position
    within: tuple[Inlined, ...] = ()

    def children(self) -> tuple[Expression, ...]:
        return *(value for _, value in (*self.state, *self.sources)), self.body, self.done

    def binds(self) -> tuple[Local, ...]:
        return tuple(local for local, _ in (*self.state, *self.sources))


@dataclass(eq=False)
class Recur(Expression):
    """The next pass of the nearest loop. It stands only in tail position of that loop's body."""

    arguments: tuple[Expression, ...]

    def children(self) -> tuple[Expression, ...]:
        return self.arguments


@dataclass(eq=False)
class Collect(Expression):
    """The sequence of all that `body` yields.

    Unless it is `eager`, it is lazy outside inference, and during inference too when the body
    cannot sample, observe or have effects.
    """

    body: Expression
    position: Position
    eager: bool = False
    within: tuple[Inlined, ...] = ()

    def children(self) -> tuple[Expression, ...]:
        return (self.body,)


@dataclass(eq=False)
class Yield(Expression):
    """Adds an item to the nearest `Collect`, in the same function. Its own value is nil."""

    value: Expression

    def children(self) -> tuple[Expression, ...]:
        return (self.value,)


@dataclass(frozen=True)
class Site:
    """A place that samples or weighs, with the name that its value is bound to, if any."""

    kind: Literal["sample", "observe", "factor", "condition"]
    position: Position
    name: str | None = None
    family: str | None = None
    """That of the distribution observed, if it is written out there."""
    label: str | None = None
    """The keyword that is its id, or that begins an id such as `[:y 3]`."""
    pauses: bool | None = field(default=None, compare=False)
    """Whether a particle stops there, if the alignment analysis has decided that."""


@dataclass(eq=False)
class Sample(Expression):
    """`identifier` is the explicit id, or a constant that stands for the form."""

    site: Site
    identifier: Expression
    distribution: Expression
    within: tuple[Inlined, ...] = ()

    def children(self) -> tuple[Expression, ...]:
        return self.identifier, self.distribution


@dataclass(eq=False)
class Observe(Expression):
    site: Site
    identifier: Expression
    distribution: Expression
    value: Expression
    within: tuple[Inlined, ...] = ()

    def children(self) -> tuple[Expression, ...]:
        return self.identifier, self.distribution, self.value


@dataclass(eq=False)
class Factor(Expression):
    """Adds to the log weight. `(condition test)` is `(if test nil (factor ##-Inf))`."""

    site: Site
    log_weight: Expression
    within: tuple[Inlined, ...] = ()

    def children(self) -> tuple[Expression, ...]:
        return (self.log_weight,)


@dataclass(eq=False)
class Try(Expression):
    """If `body` raises an exception, the value is that of `handler`, with `error` bound to it."""

    body: Expression
    error: Local
    handler: Expression

    def children(self) -> tuple[Expression, ...]:
        return self.body, self.handler

    def binds(self) -> tuple[Local, ...]:
        return (self.error,)


NIL = Const(None)


def in_order(locals_: frozenset[Local] | set[Local]) -> tuple[Local, ...]:
    return tuple(sorted(locals_, key=lambda local: local.serial))


def let(bindings: list[Binding], body: Expression) -> Expression:
    """A `Let`, if there is anything to bind."""
    if isinstance(body, Let):
        return Let((*bindings, *body.bindings), body.body)
    return Let(tuple(bindings), body) if bindings else body
