"""The compiler's entry points: evaluating a tree, and compiling a query for trace inference."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ...stdlib.distributions.continuous import Flat
from ...stdlib.distributions.positive import HalfFlat
from ...stdlib.errors import BlowUp, Position
from ...stdlib.registry import Effect, Primitive, primitive_of
from ...stdlib.run_state import EMPTY_MEMORY, Run, current_run
from ...stdlib.values import Table, Value, sequence_of
from ..runtime.error_positions import locate
from ..runtime.functions import Closure, Query, node_of
from ..runtime.pauses import RESULT, Mode, Pause, catching, dead
from ..runtime.python_values import Foreign
from ..runtime.stack_depth import HANDLERS, recover, seldom_collecting
from ..syntax.core_tree import Call, Clause, Const, Expression, Fn, Let, Local, Site
from ..syntax.vars import Var, code_cache
from .analysis.effects import Effects, EffectSummary
from .analysis.escape_analysis import Escapes, is_plain_data
from .analysis.suspension import SuspensionAnalysis
from .cps import convert_function
from .noise_choices import with_noise_chosen
from .optimiser.inlining import simplify
from .optimiser.invariant_hoisting import hoist_invariants
from .optimiser.pipeline import optimise
from .python.ast_builder import PythonModule, define, stamp
from .python.block_layout import Label
from .python.blocks import BlockEmitter
from .python.closures import Closures
from .python.deferred_functions import DeferredFactory
from .python.direct_style import DirectEmitter
from .underflow_in_callees import with_callees_watched

_DEFINING = ("%assign", "%memo-table")


def evaluate(node: Expression, position: Position) -> Value:
    """Run a top-level form's tree."""
    node = simplify(node)
    if _only_defines(node):
        return _value_of(node, {})
    module = PythonModule()
    emitter = DirectEmitter(module, "top level", Closures(module, descend))
    body = emitter.body(optimise(node))
    module.statements.append(stamp(define("@form", [], body), emitter.line(position)))
    module.run()
    return module.unit.scope.pop("@form")()


def _only_defines(node: Expression) -> bool:
    """Whether a form only makes functions and names them, which is not worth compiling."""
    match node:
        case Call(Const(function), spread=False) if primitive := primitive_of(function):
            return primitive.name in _DEFINING and all(map(_only_defines, node.arguments))
        case Let():
            return all(map(_only_defines, node.children()))
    return isinstance(node, Const | Local | Fn)


def _value_of(node: Any, scope: dict[Any, Value]) -> Value:
    match node:
        case Const():
            return node.value
        case Local():
            return scope[node]
        case Fn():
            captured = tuple(scope[each] for each in node.captures)
            return Query(Closure(node, captured)) if node.is_query else factory_of(node)(*captured)
        case Let():
            for local, value in node.bindings:
                scope[local] = _value_of(value, scope)
            return _value_of(node.body, scope)
    return node.callee.value(*[_value_of(each, scope) for each in node.arguments])


@code_cache
def factory_of(node: Fn) -> Callable[..., Value]:
    """The function that makes a closure from the values of a tree's captures."""
    return DeferredFactory(node, descend)


class CPSProgram:
    """A query's code in block form, for one mode. Each function is compiled when first needed."""

    def __init__(self, mode: Mode, unknown: Effect, registers: list[str]) -> None:
        self.analysis = SuspensionAnalysis(mode, unknown)
        self.registers = registers
        self.module = PythonModule()
        self.closures = Closures(self.module, descend)
        self._names: dict[Clause, str] = {}
        self._pending: list[tuple[Fn, Clause]] = []
        self._entries: dict[tuple[Fn, int], Any] = {}
        self._lock = threading.RLock()

    def entry(self, node: Fn, clause: Clause) -> str:
        if clause not in self._names:
            self._names[clause] = self.module.fresh(f"@{node.name}")
            self._pending.append((node, clause))
        return self._names[clause]

    def link(self, node: Fn, clause: Clause) -> Callable[..., Pause]:
        with self._lock, seldom_collecting():
            name, labels = self.entry(node, clause), []
            while self._pending:
                labels += self._compile(*self._pending.pop())
            self.module.run()
            scope = self.module.unit.scope
            for label in labels:
                if function := scope.get(label.name):
                    function.place = self.module.unit.places[label.line]
                    if label.site:
                        function.site, function.is_last = label.site, label.is_last
            return scope[name]  # type: ignore[no-any-return]

    def _compile(self, node: Fn, clause: Clause) -> list[Label]:
        body = optimise(self.analysis.body_of(node, clause), self.analysis.may_suspend)
        function = convert_function(node, replace(clause, body=body), self.analysis)
        return BlockEmitter(self, function, node.is_query).emit(self._names[clause])

    def call(
        self, run: Run, caller: Any, depth: int, function: Value, arguments: tuple[Value, ...]
    ) -> Pause:
        """Call a value that the compiler did not know."""
        if isinstance(function, Var):
            function = function.value
        if node := node_of(function):
            key = node, len(arguments)
            if key not in self._entries:
                self._entries[key] = self._entry_for(*key)
            if entry := self._entries[key]:
                return entry(run, caller, depth, function, *arguments)  # type: ignore[no-any-return]
        return caller[0](run, caller, function(*arguments))  # type: ignore[no-any-return]

    def _entry_for(self, node: Fn, given: int) -> Callable[..., Pause] | None:
        clause = node.clause_for(given)
        if clause is None:
            return None
        with self._lock:
            if not self.analysis.needs_cps(clause):
                return None
        entry = self.link(node, clause)
        if clause.rest is None:
            return entry
        fixed = 4 + len(clause.parameters)
        return lambda *given: entry(*given[:fixed], sequence_of(given[fixed:]).cell())


def _finish(run: Run, _: Any, result: Value) -> Pause:
    return None, result, run.memory, run.log_weight, run.history, run.log_joint


_BOTTOM = (_finish, None)


@code_cache
def _deep_program(redefinitions: int) -> CPSProgram:
    return CPSProgram(Mode.DEEP, Effect.PURE, [])


def descend(function: Value, *arguments: Value) -> Value:
    """Go on with a call on the heap, since Python's stack is nearly full."""
    run = current_run()
    bouncing, handlers = run.bouncing, run.memory.find(HANDLERS, None)
    run.bouncing = False
    if handlers:
        run.memory = run.memory.put(HANDLERS, None)
    try:
        return _deep_program(Var.redefinitions).call(run, _BOTTOM, 0, function, arguments)[RESULT]
    except Exception as error:
        return recover(run, error)[RESULT]
    finally:
        run.bouncing = bouncing
        if handlers:
            run.memory = run.memory.put(HANDLERS, handlers)


@code_cache
def _link_query(node: Fn, redefinitions: int) -> tuple[Fn, EffectSummary, Effect]:
    """A query against the current definitions, what it does, and what escapes from it."""
    (clause,) = node.clauses
    body = with_callees_watched(simplify(clause.body, snapshot=True), factory_of)
    escaping = (search := Escapes()).search(bodies=[body])
    if any(type(each) is Primitive and each.name == "rng" for each in search.reached()):
        body = with_noise_chosen(body, factory_of)
        escaping = Escapes().search(bodies=[body])
    summary = Effects().of(body)
    body = hoist_invariants(body, {*clause.parameters, *node.captures})
    clauses = (Clause(clause.parameters, None, body),)
    linked = Fn(node.name, clauses, None, node.position, is_query=True)
    linked.captures = node.captures
    return linked, summary, escaping


@code_cache
def _compile_query(
    node: Fn,
    mode: Mode,
    unknown: Effect,
    remembers: bool,
    scored: bool,
    has_objects: bool,
    recording: bool,
) -> Callable[..., Pause]:
    registers = ["memory", "scope"] * remembers + ["log_joint"] * (mode.draws and scored)
    registers += ["new_stretch"] * has_objects + ["history"] * recording
    return CPSProgram(mode, unknown, registers).link(node, node.clauses[0])


def _may_make_objects(value: object) -> bool:
    if isinstance(value, Primitive):
        return value.name in ("%call-member", "rng")
    return isinstance(value, Foreign) and bool(value.effect)


class QueryTraits(NamedTuple):
    linked: Fn
    escaping: Effect
    """What the functions that the query handles as values may do."""
    effect: Effect
    has_objects: bool
    """Whether a run may make Python objects, whose versions are kept in its memory."""
    remembers: bool
    solves_odes: bool
    calls_out: bool
    has_flat_priors: bool
    has_noise: bool


def _traits_of(node: Fn, values: tuple[Value, ...]) -> QueryTraits:
    linked, summary, escaping = _link_query(node, Var.redefinitions)
    escaping |= Escapes().search(values=values)
    calls_them = summary.called or summary.effect & Effect.UNKNOWN
    # Primitives may call them too, though never so as to pause.
    hidden = escaping & ~(Effect.SAMPLE | Effect.OBSERVE)
    effect = summary.effect & ~Effect.UNKNOWN | (escaping if calls_them else hidden)
    (search := Escapes()).search(node.children(), values)
    reached = search.reached()
    if has_objects := bool(effect & Effect.RANDOM) and any(map(_may_make_objects, reached)):
        effect |= Effect.MEMORY
    solves_odes = any(type(each) is Primitive and each.name == "solve-ode" for each in reached)
    remembers = bool(effect & Effect.MEMORY)
    calls_out = any(
        isinstance(each, Foreign) or (type(each) is Primitive and each.simulator)
        for each in reached
    )
    is_flat = any(
        (each.value if type(each) is Primitive else type(each)) in (Flat, HalfFlat)
        for each in reached
    )
    has_noise = any(type(each) is Primitive and each.name == "rng" for each in reached)
    return QueryTraits(
        linked, escaping, effect, has_objects, remembers, solves_odes, calls_out, is_flat, has_noise
    )


@code_cache
def _traits_with_plain_data(node: Fn, redefinitions: int) -> QueryTraits:
    return _traits_of(node, ())


def reached_by(query: Query, argument: Value = None) -> list[object]:
    node, captured = query.closure
    (search := Escapes()).search(node.children(), (argument, *captured))
    return [*search.reached()]


_REACHED: WeakKeyDictionary[Model, tuple[Value, list[object]]] = WeakKeyDictionary()


class Model:
    """A query with its argument, against the definitions of the moment it was made.

    `effect` is everything that a run may do. Runs start with `memory`.
    """

    scored = True
    """Whether runs that draw their own choices add up their log joint density."""
    keeps = False
    """Whether inference keeps the choices of its draws, for predictions."""
    refits = False
    """Whether staging replaces a draw from a sampled fit by the query that made the fit."""

    def __init__(self, query: Query, argument: Value, memory: Table = EMPTY_MEMORY) -> None:
        self.query = query = query.given(argument)
        self.argument = argument
        self.memory = memory
        node, captured = query.closure
        self.has_plain_data = is_plain_data(argument) and (
            not captured or all(map(is_plain_data, captured))
        )
        """Whether its argument and captured values hold no functions or distributions."""
        if self.has_plain_data:
            self._traits = _traits_with_plain_data(node, Var.redefinitions)
        else:
            self._traits = _traits_of(node, (argument, *captured))
        self._node, self.escaping, self.effect, self.has_objects = self._traits[:4]
        self.solves_odes = self._traits.solves_odes
        self.has_flat_priors = self._traits.has_flat_priors
        self.has_noise = self._traits.has_noise
        """Whether a run may choose the noise of a simulator, by `(rng)`."""
        self.calls_out = self._traits.calls_out or self.has_noise
        """Whether a run may call Python or a built-in simulator."""

    @property
    def allows_pilots(self) -> bool:
        """Whether extra runs may be made to measure it: they go unseen, and call no simulator."""
        return not (self.effect & Effect.EFFECTFUL or self.calls_out)

    def reached(self) -> Iterable[object]:
        """The functions and other values that a run may meet."""
        if self not in _REACHED or _REACHED[self][0] is not self.argument:
            _REACHED[self] = self.argument, reached_by(self.query, self.argument)
        return _REACHED[self][1]

    @property
    def closure(self) -> Closure:
        """The query's function, with small functions inlined and constants folded."""
        return Closure(self._node, self.query.closure.captured)

    def entry(self, mode: Mode) -> Callable[[Run, Value], Pause]:
        """A function that starts a new run on any argument that holds the same functions."""
        traits = self._traits.remembers, False, self.has_objects, False
        entry = _compile_query(self._node, mode, self.escaping, *traits)
        captured = self.query.closure.captured
        return lambda run, argument: entry(run, _BOTTOM, 0, *captured, argument)

    def starter(self, mode: Mode, recording: bool = False) -> Callable[[Run], Pause]:
        """A function that starts a run and gives its first pause. `run` must be the current run.

        With `recording`, the run ends with the history of its choices.
        """
        traits = self._traits.remembers, self.scored, self.has_objects, recording
        entry = _compile_query(self._node, mode, self.escaping, *traits)
        history = () if recording else None
        captured, argument, memory = self.query.closure.captured, self.argument, self.memory

        def start(run: Run) -> Pause:
            run.memory, run.scope, run.history = memory, None, history
            run.log_weight = run.log_joint = 0.0
            if captured:
                return entry(run, _BOTTOM, 0, *captured, argument)
            return entry(run, _BOTTOM, 0, argument)  # A call without * is much quicker.

        return catching(start, (BlowUp,), self._blown_up) if self.solves_odes else start

    def _blown_up(self, error: Exception) -> Pause:
        return dead(Site("condition", locate(error).position or self.query.position), -inf)
