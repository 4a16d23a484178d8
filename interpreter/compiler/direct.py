"""The core tree as ordinary Python: calls, `if`s and loops that cannot pause."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...stdlib.context import current_run
from ...stdlib.distributions import Distribution, Scalar, as_distribution
from ...stdlib.distributions.base import KINDS
from ...stdlib.errors import Position
from ...stdlib.numeric import INF
from ...stdlib.registry import primitive_of
from ...stdlib.values import Slice, Value, Vector, iterate, lazily, realize, sequence_of
from ..runtime.functions import Closure, Place, Query, python_name
from ..runtime.loops import at_once, bounded
from ..runtime.pauses import refuse_to_weigh
from ..syntax import tree
from ..syntax.tree import Const, Inlined, Local, Node, in_order
from .effects import NOTHING, Effects, must_be_eager
from .folding import Holds, as_float, holds, holds_of, is_atom, known, marked
from .kinds import is_stream, kind_of, scalar_parts
from .liveness import NONE, live_before, release
from .python import (
    Block,
    Module,
    assign,
    call,
    define,
    load,
    pack,
    stamp,
    store,
)
from .rewriting import yields

Destination = Callable[[ast.expr], None]
"""Emits the statement that takes a value where it is wanted."""
Law = ast.expr | tuple[type[Scalar], list[ast.expr]]
"""A distribution, or a scalar family and its parameters."""


class Direct:
    """Emits one Python function's body. `closure` emits the expression that makes a function."""

    resumable = False

    def __init__(
        self, module: Module, function: str, closure: Callable[[tree.Fn], ast.expr]
    ) -> None:
        self.module = module
        self.function = function
        self.closure = closure
        self.block: Block = []
        self.recur: Callable[[list[ast.expr]], None]
        self.emit_item: Destination
        self.limited = False
        """Whether this code fills an eager sequence, which endless input must not hang."""
        self.shortcuts: dict[str, Value] = {}
        self.open_loops: list[ast.stmt] = []
        self.releases = False
        self.captured: frozenset[Local] = frozenset()
        """Variables of an enclosing function, which this one must not assign."""

    def body(self, node: Node, destination: Destination | None = None) -> Block:
        self.into(node, destination or self.returned)
        if self.releases:
            live_before(self.block, NONE)
        return self.block

    # Destinations

    def returned(self, value: ast.expr) -> None:
        self.block.append(ast.Return(value))

    def discarded(self, value: ast.expr) -> None:
        if not is_atom(value):
            self.block.append(ast.Expr(value))

    def assigned(self, name: str) -> Destination:
        def destination(value: ast.expr) -> None:
            marks = self.module.marks
            marks[name] = min(holds(value), marks.get(name, Holds.FLOAT))
            self.block.append(assign(name, value))

        return destination

    # Helpers

    def add(self, text: str, **parts: Value) -> None:
        self.block += self.module.quote(text, **parts)

    def atom(self, value: ast.expr) -> ast.expr:
        return self.module.atom(value, self.block)

    def inline(self, function: Callable[..., Value], *arguments: ast.expr) -> ast.expr:
        return self.module.inline(function, arguments, self.block, **self.shortcuts)

    def line(self, position: Position, within: tuple[Inlined, ...] = ()) -> int:
        return self.module.line(Place(position, self.function, within, self.resumable))

    @contextmanager
    def at(self, position: Position, within: tuple[Inlined, ...]) -> Iterator[int]:
        """Faults in the statements added meanwhile are reported at this position."""
        block, start, line = self.block, len(self.block), self.line(position, within)
        yield line
        stamp(block[start:], line)

    @contextmanager
    def setting(self, **values: Value) -> Iterator[None]:
        before = {name: getattr(self, name, None) for name in values}
        self.__dict__.update(values)
        yield
        self.__dict__.update(before)

    def nested(self, node: Node, destination: Destination) -> Block:
        block: Block = []
        with self.setting(block=block):
            self.into(node, destination)
        return block or [ast.Pass()]

    def operands(self, nodes: Sequence[Node]) -> list[ast.expr]:
        """Expressions to be evaluated in order, after all the statements that any of them needs."""
        placed = [(self.value(node), self.block, len(self.block)) for node in nodes]
        values = []
        for value, block, end in reversed(placed):
            if block is not self.block or end < len(block):
                naming: Block = []
                value = self.module.atom(value, naming)
                block[end:end] = naming
            values.append(value)
        return values[::-1]

    # Nodes

    def value(self, node: Node) -> ast.expr:
        match node:
            case Const(constant):
                return self.module.constant(constant)
            case Local():
                value = self.module.variable(python_name(node))
            case tree.Global(var, position):
                return stamp(self.module.expression("var.value", var=var), self.line(position))  # type: ignore[no-any-return]
            case tree.Fn(is_query=True):
                captured = pack([self.value(local) for local in node.captures])
                parts = {"Query": Query, "Closure": Closure, "node": node, "captured": captured}
                return self.module.expression("Query(Closure(node, captured))", **parts)
            case tree.Fn():
                return self.closure(node)
            case tree.Call():
                value = self.call(node)
            case tree.Sample():
                value = self.sample(node)
            case tree.Collect():
                return self.collect(node, wanted=True)
            case tree.Let(bindings, body):
                self.bind(bindings)
                return self.value(body)
            case tree.Observe() | tree.Factor():
                self.weigh(node)
                return ast.Constant(None)
            case tree.Yield(item):
                if self.emit_item == self.discarded:
                    self.into(item, self.discarded)
                else:
                    self.emit_item(self.value(item))
                return ast.Constant(None)
            case _:
                self.into(node, self.assigned(name := self.module.fresh("value")))
                return self.module.variable(name)
        return marked(value, Holds.NUMBER) if kind_of(node) is float else value

    def into(self, node: Node, destination: Destination) -> None:
        match node:
            case tree.Let(bindings, body):
                self.bind(bindings)
                self.into(body, destination)
            case tree.If():
                self.branch(node, destination)
            case tree.Loop():
                self.loop(node, destination)
            case tree.Recur(arguments):
                self.recur(self.operands(arguments))
            case tree.Try():
                self.attempt(node, destination)
            case tree.Collect() if destination == self.discarded:
                self.discarded(self.collect(node, wanted=False))
            case _:
                destination(self.value(node))

    def bind(self, bindings: tuple[tree.Binding, ...]) -> None:
        for local, value in bindings:
            self.into(value, self.assigned(python_name(local)) if local else self.discarded)

    def test(self, node: Node) -> ast.expr:
        match node:
            case tree.If(first, Const(True), second) if not self.splits(second):
                return self.either(ast.Or(), first, second)
            case tree.If(first, second, Const(False | None)) if not self.splits(second):
                return self.either(ast.And(), first, second)
        value = self.value(node)
        if kind_of(node) is bool:
            return value
        value = self.atom(value)
        return self.module.expression("value is not None and value is not False", value=value)

    def either(self, op: ast.boolop, first: Node, second: Node) -> ast.expr:
        """The test for an `and` or an `or`."""
        left, statements = self.test(first), []  # type: ignore[var-annotated]
        with self.setting(block=statements):
            right = self.test(second)
        if not statements:
            return ast.BoolOp(op, [left, right])
        result = load(self.module.fresh("value"))
        undecided = result if isinstance(op, ast.And) else ast.UnaryOp(ast.Not(), result)
        self.block.append(assign(result.id, left))
        self.block.append(ast.If(undecided, [*statements, assign(result.id, right)], []))
        return result

    def splits(self, node: Node) -> bool:
        """Whether a node's code ends in another block than it starts in."""
        return False

    def branch(self, node: tree.If, destination: Destination) -> None:
        test = self.test(node.test)
        arms = self.nested(node.then, destination), self.nested(node.otherwise, destination)
        self.block.append(ast.If(test, *arms))

    def attempt(self, node: tree.Try, destination: Destination) -> None:
        result, caught = self.module.fresh("value"), self.module.fresh("caught")
        body = self.nested(node.body, self.assigned(result))
        handler = [
            assign(python_name(node.error), load(caught)),
            *self.nested(node.handler, self.assigned(result)),
        ]
        self.block.append(
            ast.Try(body, [ast.ExceptHandler(load("Exception"), caught, handler)], [], [])
        )
        destination(load(result))

    def call(self, node: tree.Call) -> ast.expr:
        callee, *arguments = self.operands(node.children())
        with self.at(node.position, node.within) as line:
            primitive = primitive_of(known(callee))
            copied = primitive.inline.get(len(arguments)) if primitive else None
            if node.spread:
                spread = self.module.expression(
                    "realize(last)", realize=realize, last=arguments[-1]
                )
                arguments[-1] = ast.Starred(spread, ast.Load())
            elif copied and not any(map(is_stream, node.arguments[:1])):
                return stamp(self.inline(copied, *arguments), line)  # type: ignore[no-any-return]
            if isinstance(callee, ast.Constant):
                callee = self.module.reference(callee.value)
            elif isinstance(callee, ast.Attribute):
                # Python would take it for a method call, which is slower and has the name's line.
                callee = ast.NamedExpr(ast.Name("callee", ast.Store()), callee)
            return stamp(call(callee, *arguments), line)  # type: ignore[no-any-return]

    def loop_entry(self, node: tree.Loop) -> list[ast.expr]:
        """Bind a loop's state, and give its sources."""
        values = self.operands(node.children()[:-2])
        for (local, _), value in zip(node.state, values, strict=False):
            self.block.append(assign(python_name(local), value))
            if holds(value) is Holds.FLOAT:
                self.module.marks[python_name(local)] = Holds.LIKELY_FLOAT
        sources = values[len(node.state) :]
        for (local, _), source in zip(node.sources, sources, strict=True):
            if items := listed(source):
                self.module.marks[python_name(local)] = min(map(holds_of, items))
        return sources

    def rebind(self, node: tree.Loop, values: list[ast.expr]) -> None:
        names = [python_name(local) for local, _ in node.state]
        if names:
            self.block.append(
                assign(names, pack(values)) if len(names) > 1 else assign(names[0], values[0])
            )

    def loop(self, node: tree.Loop, destination: Destination) -> None:
        sources = self.loop_entry(node)
        result = self.module.fresh("value")

        def recur(values: list[ast.expr]) -> None:
            self.rebind(node, values)
            self.block.append(ast.Continue())

        def leave(value: ast.expr) -> None:
            self.block += assign(result, value), ast.Break()

        if sources:
            with self.at(node.position, node.within):
                rows = self.atom(self.rows(sources, self.limited and yields(node) > 0))
            items = [python_name(local) for local, _ in node.sources]
            target = store(items if len(items) > 1 else items[0])
            loop: Any = ast.For(target, rows, [], self.nested(node.done, self.assigned(result)))
        else:
            loop = ast.While(ast.Constant(True), [], [])
        line = self.line(node.position, node.within)
        self.release((local for start in node.children()[:-2] for local in start.free), line)
        with self.setting(recur=recur, open_loops=[*self.open_loops, loop]):
            loop.body = self.nested(node.body, leave)
        self.block.append(stamp(loop, line))
        destination(load(result))

    def rows(self, sources: list[ast.expr], limited: bool) -> ast.expr:
        if all(constants := [listed(source) for source in sources]):
            table = constants[0] if len(sources) == 1 else zip(*constants, strict=False)
            return self.module.constant(tuple(table))
        if limited:
            return call(self.module.constant(bounded), *sources)
        iterators = [call(self.module.constant(iterate), source) for source in sources]
        return iterators[0] if len(sources) == 1 else call(load("zip"), *iterators)

    def release(self, starts: Iterable[Local], line: int) -> None:
        """Drop the variables that lead to a sequence's head, so that a long stream is freed."""
        heads: set[Local] = set()
        pending = list(starts)
        while pending and len(heads) < 8:
            if (local := pending.pop()) not in heads and not kind_of(local):
                heads.add(local)
                pending += local.definition.free if local.definition else ()
        if names := frozenset(map(python_name, heads - self.captured)):
            self.block.append(stamp(release(names), line))
            self.releases = True
            for loop in self.open_loops:
                loop.releases = True  # type: ignore[attr-defined]

    def collect(self, node: tree.Collect, *, wanted: bool) -> ast.expr:
        if node.eager:
            return self.gather(node, wanted=wanted)
        names = in_order(node.free)
        inner = Direct(self.module, self.function, self.closure)
        inner.emit_item = lambda item: inner.block.append(ast.Expr(ast.Yield(item)))
        # The unreachable yield makes it a generator even if folding has left no other.
        body = [*inner.body(node.body, inner.discarded), *self.module.quote("return\nyield")]
        name = self.module.fresh("@items")
        line = self.line(node.position, node.within)
        self.module.statements.append(stamp(define(name, [*map(python_name, names)], body), line))
        values = [self.value(local) for local in names]
        parts = {"items": self.atom(call(load(name), *values)), "lazily": lazily}
        if not _has_globals(node) and Effects().of(node.body) is NOTHING:
            sequence = self.module.expression("lazily(items)", **parts)
        else:
            check = [*map(self.module.constant, (must_be_eager, node.body, names)), pack(values)]
            parts |= {"eager": self.atom(call(*check)), "at_once": at_once}
            sequence = self.module.expression("at_once(items) if eager else lazily(items)", **parts)
        self.release(node.free, line)
        return stamp(sequence, line)  # type: ignore[no-any-return]

    def gather(self, node: tree.Collect, *, wanted: bool) -> ast.expr:
        """An eager `Collect`."""
        items = load(self.module.fresh("items"))
        if wanted:
            self.add("items = []", items=items)

        def append(item: ast.expr) -> None:
            self.add("items.append(item)", items=items, item=item)

        with self.setting(emit_item=append if wanted else self.discarded, limited=True):
            self.into(node.body, self.discarded)
        if not wanted:
            return ast.Constant(None)
        return self.module.expression("finish(tuple(items))", finish=sequence_of, items=items)

    def run(self) -> ast.expr:
        return self.atom(call(self.module.constant(current_run)))

    def sample(self, node: tree.Sample) -> ast.expr:
        """Draw in line."""
        self.into(node.identifier, self.discarded)
        law = self.law(node)
        with self.at(node.site.position, node.within):
            run = self.run()
            value, score = self.draw(law, run)
            self.add("run.log_joint += score", run=run, score=score)
        return value

    def draw(self, law: Law, run: ast.expr) -> tuple[ast.expr, ast.expr]:
        """A value, and its log density."""
        source = self.module.expression("run.random", run=run)
        if isinstance(law, ast.expr):
            value = self.atom(self.module.expression("law.sample(source)", law=law, source=source))
            return value, self.module.expression("law.score(value)", law=law, value=value)
        family, parameters = law
        value = marked(self.atom(self.inline(family.draw, source, *parameters)), held_by(family))
        return value, _if_possible(self.inline(family.density, value, *parameters))

    def law(self, node: tree.Sample | tree.Observe) -> Law:
        """A scalar distribution that is written out in place is checked, but never built."""
        scalar = scalar_parts(node.distribution)
        if scalar is None:
            return self.distribution(node)
        family, arguments = scalar
        parameters = [self.atom(value) for value in self.operands(arguments)]
        if isinstance(node.distribution, tree.Call):
            with self.at(node.distribution.position, node.distribution.within):
                valid = self.inline(family.valid, *parameters)
                parts = {"valid": valid, "family": family, "parameters": parameters}
                self.add("if not valid: family(*parameters)", **parts)
        return scalar_law(family, parameters)

    def distribution(self, node: tree.Sample | tree.Observe) -> ast.expr:
        value = self.atom(self.value(node.distribution))
        if not isinstance(known(value), Distribution) and not scalar_parts(node.distribution):
            with self.at(node.site.position, node.within):
                parts = {"value": value, "kinds": KINDS, "check": as_distribution}
                self.add("if type(value) not in kinds: check(value)", **parts)
        return value

    def weigh(self, node: tree.Observe | tree.Factor) -> None:
        with self.at(node.site.position, node.within):
            self.add("refuse(kind)", refuse=refuse_to_weigh, kind=node.site.kind)


def scalar_law(family: type[Scalar], parameters: list[ast.expr]) -> Law:
    return family, parameters if family.discrete else [*map(as_float, parameters)]


def held_by(family: type[Scalar]) -> Holds:
    return holds_of(family.kind())


def _if_possible(density: ast.expr) -> ast.expr:
    """A density without its tests for the support, which a draw is sure to pass."""
    if isinstance(density, ast.IfExp):
        for arm, other in (density.body, density.orelse), (density.orelse, density.body):
            if known(arm) == -INF:
                return _if_possible(other)
        return ast.IfExp(density.test, _if_possible(density.body), _if_possible(density.orelse))
    return density


def listed(source: ast.expr) -> tuple[Value, ...]:
    """The items of a loop's source, if it is a short constant."""
    items = known(source)
    return tuple(items) if isinstance(items, Vector | Slice) and len(items) <= 10_000 else ()


def _has_globals(node: Node) -> bool:
    return any(isinstance(each, tree.Global) for each in node.walk())
