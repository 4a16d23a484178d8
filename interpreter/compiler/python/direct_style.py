"""The core tree as ordinary Python: calls, `if`s and loops that cannot pause."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ....stdlib.registry import Primitive, primitive_of
from ....stdlib.run_state import current_run
from ....stdlib.values import Slice, Value, Vector, iterate, lazily, realize, sequence_of
from ...runtime.functions import Closure, Query, python_name
from ...runtime.loop_support import at_once, bounded, held_items
from ...runtime.pauses import refuse_to_weigh
from ...syntax import core_tree
from ...syntax.core_tree import Const, Expression, Local, in_order
from ..analysis.effects import NOTHING, Effects, must_be_eager
from ..analysis.type_inference import alternatives, is_stream, kind_of
from ..optimiser.tree_rewriting import yields
from .ast_builder import Block, PythonModule, assign, call, define, load, pack, stamp, store
from .constant_folding import Holds, holds, holds_of, is_atom, known, marked
from .dead_variables import NONE, live_before, release
from .distribution_code import check_parameters, draw, emit_distribution
from .emitter import Destination, PythonEmitter


class DirectEmitter(PythonEmitter):
    """Emits one Python function's body. `closure` emits the expression that makes a function."""

    scores_runs = True

    def __init__(
        self, module: PythonModule, function: str, closure: Callable[[core_tree.Fn], ast.expr]
    ) -> None:
        super().__init__(module, function)
        self.closure = closure
        self.recur: Callable[[list[ast.expr]], None]
        self.emit_item: Destination
        self.limited = False
        """Whether this code fills an eager sequence, which endless input must not hang."""
        self.releases = False
        self.captured: frozenset[Local] = frozenset()
        """Variables of an enclosing function, which this one must not assign."""

    def body(self, node: Expression, destination: Destination | None = None) -> Block:
        self.into(node, destination or self.returned)
        if self.releases:
            live_before(self.block, NONE)
        return self.block

    def nested(self, node: Expression, destination: Destination) -> Block:
        block: Block = []
        with self.setting(block=block):
            self.into(node, destination)
        return block or [ast.Pass()]

    def value(self, node: Expression) -> ast.expr:
        match node:
            case Const(constant):
                return self.module.constant(constant)
            case Local():
                value = self.module.variable(python_name(node))
            case core_tree.Global(var, position):
                return stamp(self.module.expression("var.value", var=var), self.line(position))  # type: ignore[no-any-return]
            case core_tree.Fn(is_query=True):
                captured = pack([self.value(local) for local in node.captures])
                parts = {"Query": Query, "Closure": Closure, "node": node, "captured": captured}
                return self.module.expression("Query(Closure(node, captured))", **parts)
            case core_tree.Fn():
                return self.closure(node)
            case core_tree.Call():
                value = self.call(node)
            case core_tree.Sample():
                value = self.sample(node)
            case core_tree.Collect():
                return self.collect(node, wanted=True)
            case core_tree.Let(bindings, body):
                self.bind(bindings)
                return self.value(body)
            case core_tree.Observe() | core_tree.Factor():
                self.weigh(node)
                return ast.Constant(None)
            case core_tree.Yield(item):
                if self.emit_item == self.discarded:
                    self.into(item, self.discarded)
                else:
                    self.emit_item(self.value(item))
                return ast.Constant(None)
            case _:
                self.into(node, self.assigned(name := self.module.fresh("value")))
                return self.module.variable(name)
        return marked(value, Holds.NUMBER) if kind_of(node) is float else value

    def into(self, node: Expression, destination: Destination) -> None:
        match node:
            case core_tree.Let(bindings, body):
                self.bind(bindings)
                self.into(body, destination)
            case core_tree.If():
                self.branch(node, destination)
            case core_tree.Loop():
                self.loop(node, destination)
            case core_tree.Recur(arguments):
                self.recur(self.operands(arguments))
            case core_tree.Try():
                self.try_form(node, destination)
            case core_tree.Collect() if destination == self.discarded:
                self.discarded(self.collect(node, wanted=False))
            case _:
                destination(self.value(node))

    def bind(self, bindings: tuple[core_tree.Binding, ...]) -> None:
        for local, value in bindings:
            self.into(value, self.assigned(python_name(local)) if local else self.discarded)

    def test(self, node: Expression) -> ast.expr:
        match node:
            case core_tree.If(first, Const(True), second):
                return self.either(ast.Or(), first, second)
            case core_tree.If(first, second, Const(False | None)):
                return self.either(ast.And(), first, second)
        value = self.value(node)
        if kind_of(node) is bool:
            return value
        value = self.atom(value)
        return self.module.expression("value is not None and value is not False", value=value)

    def either(self, op: ast.boolop, first: Expression, second: Expression) -> ast.expr:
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

    def branch(self, node: core_tree.If, destination: Destination) -> None:
        test = self.test(node.test)
        arms = self.nested(node.then, destination), self.nested(node.otherwise, destination)
        self.block.append(ast.If(test, *arms))

    def try_form(self, node: core_tree.Try, destination: Destination) -> None:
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

    def call(self, node: core_tree.Call) -> ast.expr:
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
            elif not primitive and (options := _inlinable(node.callee, len(arguments))):
                return stamp(self.one_of(options, callee, arguments), line)  # type: ignore[no-any-return]
            if isinstance(callee, ast.Constant):
                callee = self.module.reference(callee.value)
            elif isinstance(callee, ast.Attribute):
                # Python would take it for a method call, which is slower and has the name's line.
                callee = ast.NamedExpr(ast.Name("callee", ast.Store()), callee)
            return stamp(call(callee, *arguments), line)  # type: ignore[no-any-return]

    def one_of(self, options: list[Primitive], callee: ast.expr, given: list[ast.expr]) -> ast.expr:
        """A call to what a branch has picked among some primitives."""
        callee, *given = map(self.atom, (callee, *given))
        result, cases = self.module.fresh("value"), self.block
        for option in options:
            body: Block = []
            with self.setting(block=body):
                self.assigned(result)(self.inline(option.inline[len(given)], *given))
            if option is options[-1]:
                cases += body
            else:
                test = self.module.expression("callee is it", callee=callee, it=option.value)
                cases.append(branch := ast.If(test, body, []))
                cases = branch.orelse
        return self.module.variable(result)

    def bind_loop_state(self, state: Sequence[Local], values: Sequence[ast.expr]) -> None:
        for local, value in zip(state, values, strict=True):
            self.block.append(assign(python_name(local), value))
            if holds(value) is Holds.FLOAT:
                self.module.marks[python_name(local)] = Holds.LIKELY_FLOAT

    def mark_items(self, local: Local, items: tuple[Value, ...]) -> None:
        """Note what a loop's variable holds, given the items of a constant source."""
        if items:
            self.module.marks[python_name(local)] = min(map(holds_of, items))

    def rebind(self, state: Sequence[Local], values: list[ast.expr]) -> None:
        names = [*map(python_name, state)]
        if names:
            self.block.append(
                assign(names, pack(values)) if len(names) > 1 else assign(names[0], values[0])
            )

    def loop(self, node: core_tree.Loop, destination: Destination) -> None:
        state, starts = [local for local, _ in node.state], self.operands(node.children()[:-2])
        self.bind_loop_state(state, starts[: len(state)])
        sources = starts[len(state) :]
        for (local, _), source in zip(node.sources, sources, strict=True):
            self.mark_items(local, constant_items(source))
        result = self.module.fresh("value")

        def recur(values: list[ast.expr]) -> None:
            self.rebind(state, values)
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
        with self.setting(recur=recur):
            loop.body = self.nested(node.body, leave)
        self.block.append(stamp(loop, line))
        destination(load(result))

    def rows(self, sources: list[ast.expr], limited: bool) -> ast.expr:
        if all(constants := [constant_items(source) for source in sources]):
            table = constants[0] if len(sources) == 1 else zip(*constants, strict=False)
            return self.module.constant(tuple(table))
        walk = self.module.constant(bounded if limited else iterate)
        if len(sources) > 1:
            iterators = [call(walk, source) for source in sources]
            return call(walk, *sources) if limited else call(load("zip"), *iterators)
        rows = call(walk, sources[0])
        # Naming a stream that has no name would keep all that the loop has passed.
        return (
            ast.BoolOp(ast.Or(), [self.inline(held_items, *sources), rows])
            if is_atom(sources[0])
            else rows
        )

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

    def collect(self, node: core_tree.Collect, *, wanted: bool) -> ast.expr:
        if node.eager:
            return self.gather(node, wanted=wanted)
        names = in_order(node.free)
        inner = DirectEmitter(self.module, self.function, self.closure)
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
            asked = [*map(self.module.constant, (must_be_eager, node.body, names)), pack(values)]
            parts |= {"eager": self.atom(call(*asked)), "at_once": at_once}
            sequence = self.module.expression("at_once(items) if eager else lazily(items)", **parts)
        self.release(node.free, line)
        return stamp(sequence, line)  # type: ignore[no-any-return]

    def gather(self, node: core_tree.Collect, *, wanted: bool) -> ast.expr:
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

    def sample(self, node: core_tree.Sample) -> ast.expr:
        """Draw in line."""
        self.into(node.identifier, self.discarded)
        dist = emit_distribution(self, node)
        check_parameters(self, node, dist)
        with self.at(node.site.position, node.within):
            run = self.run()
            value, score = draw(self, dist, run)
            if self.scores_runs:
                self.add("run.log_joint += score", run=run, score=score)
            self.record(run, value)
        return value

    def record(self, run: ast.expr, value: ast.expr) -> None:
        """Add a choice to the run's history, if it has one."""
        step = "if run.history is not None: run.history = value, run.history"
        self.add(step, run=run, value=value)

    def weigh(self, node: core_tree.Observe | core_tree.Factor) -> None:
        with self.at(node.site.position, node.within):
            self.add("refuse(kind)", refuse=refuse_to_weigh, kind=node.site.kind)


def constant_items(source: ast.expr) -> tuple[Value, ...]:
    """The items of a loop's source, if it is a short constant."""
    items = known(source)
    return tuple(items) if isinstance(items, Vector | Slice) and len(items) <= 10_000 else ()


def _inlinable(callee: Expression, count: int) -> list[Primitive]:
    """All that a callee can be, if each is a primitive whose source is copied. Else none."""
    options = {}
    for each in alternatives(callee):
        primitive = primitive_of(each.value) if isinstance(each, Const) else None
        if not primitive or count not in primitive.inline:
            return []
        options[id(primitive)] = primitive
    return [*options.values()]


def _has_globals(node: Expression) -> bool:
    return any(isinstance(each, core_tree.Global) for each in node.walk())
