"""Partial evaluation of the core tree: what is known just runs, and what is random makes nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from ...stdlib.core import collections, numbers
from ...stdlib.errors import Position, arity_error
from ...stdlib.mem_and_store import predicts_of
from ...stdlib.registry import primitive_of
from ...stdlib.values import Keyword, List, Map, Set, Slice, Table, Value, Vector, sequence_of
from ..graph.nodes import Constant
from ..graph.result_layout import ResultLayout
from ..graph.statements import Check, Graph, Weighting, statements
from ..graph.symbolic_values import (
    Function,
    GuardedUnion,
    MaskedMap,
    MaskedSequence,
    Refusal,
    Staged,
    SymbolicSequence,
    Unknown,
    is_known,
    noted,
    unknown,
)
from ..runtime.functions import NestedQuery, accepted_counts, source_of
from ..runtime.pauses import as_log_weight
from ..syntax import core_tree
from ..syntax.core_tree import Call, Const, Fn, Local
from ..syntax.vars import Var
from . import sample_and_observe
from .branch_merging import as_real, truth
from .constant_evaluation import Purity, uses_memory
from .context import Context, Diverged, Segment, raising
from .deferred_faults import attach_checks, insert_deferred_checks
from .linear_recursion import LinearRecursion, RecursionStager
from .loops import LoopStager
from .nested_queries import call_nested
from .plate_search import SHORT, Environment
from .primitives import call_primitive
from .recurrences import prune_statements
from .rules import strings
from .rules.arithmetic import number_kind
from .rules.matrices import as_array
from .rules.memory import Lookup, recalled
from .rules.sequences import call_vector
from .symbolic_sequences import as_column, expanded, items_of, sequence_from
from .tail_positions import Recurring, join
from .variable_names import name_of, name_stores


class _Callback(NamedTuple):
    function: Callable[[Value], Value]


class Stager(Context):
    def __init__(self, position: Position, steps: int, patience: int, memory: Table) -> None:
        super().__init__(position, steps, patience, memory)
        self.purity = Purity()
        self.may_defer = self.has_deferred = False
        self.recursions = RecursionStager(self, self.evaluate, self.collect)

    def graph(self, query: Function, argument: Value) -> Graph:
        memory = self.memory
        self.predicts += (Segment(each, self.path.guard) for each in predicts_of(memory))
        try:
            result = self.call(query, (argument,))
        except Diverged:
            result = None
        if self.memory is not memory and uses_memory(result):
            raise Refusal("it returns a function that uses the run's memory")
        strings.settle(self)
        predicts = sequence_from(self.predicts, "vector")
        outputs = [each.element for each in ResultLayout((result, predicts)).outputs]
        graph = Graph(query.node.name, prune_statements(self.body, outputs), result, predicts)
        graph = insert_deferred_checks(graph) if self.has_deferred else graph
        graph.refitted = frozenset(self.refitted)
        return graph

    def place(self, position: Position, within: tuple[core_tree.Inlined, ...] = ()) -> None:
        if not position.document.library:
            self.position = position
            return
        for _, called_at in within:
            if not called_at.document.library:
                self.position = called_at

    def evaluate(self, node: core_tree.Expression, environment: Environment) -> Value:
        """Calls in tail position go round the loop, so that they do not use Python's stack."""
        position = self.position
        while True:
            if type(node) is Local:
                value = environment[node]
            elif type(node) is Const:
                value = node.value
            elif type(node) is Call:
                callee = self.evaluate(node.callee, environment)
                arguments = [self.evaluate(each, environment) for each in node.arguments]
                self.place(node.position, node.within)
                if node.spread:
                    value = self.apply(callee, arguments[:-1], arguments[-1])
                elif entered := self.enter(callee, arguments):
                    node, environment = entered
                    continue
                elif self.lazy:
                    value = self.defer_checks(partial(self.call_leaf, callee, arguments))
                else:
                    value = self.call_leaf(callee, arguments)
            elif type(node) is core_tree.Let:
                for local, step in node.bindings:
                    value = self.evaluate(step, environment)
                    if local is not None:
                        environment[local] = value
                        name_stores(name_of(local), value)
                node = node.body
                continue
            elif type(node) is core_tree.If:
                value = self.evaluate(node.test, environment)
                if type(value) is Lookup:
                    work = partial(self.first_call, node.then, dict(environment), value)
                    value = recalled(self, value, work)
                    self.position = position
                    return value
                test = truth(value)
                test = environment[node](test) if node in environment else test
                if type(test) is Constant:
                    node = node.then if test.value else node.otherwise
                    continue
                self.place(node.position)
                arms = (
                    partial(self.evaluate, arm, environment) for arm in (node.then, node.otherwise)
                )
                value = self.fork(test, next(arms), next(arms), join)
            else:
                value = self.rarer(node, environment)
            self.position = position
            return value

    def rarer(self, node: core_tree.Expression, environment: Environment) -> Value:
        evaluate = partial(self.evaluate, environment=environment)
        match node:
            case core_tree.Global(var, position):
                self.place(position)
                return self.value_of(var)
            case Fn():
                return Function(node, tuple(environment[each] for each in node.captures))
            case core_tree.Recur(arguments):
                return Recurring(tuple(map(evaluate, arguments)))
            case core_tree.Yield(item):
                self.yields.append(
                    Segment(self.lazy_item(partial(evaluate, item)), self.since(self.collecting))
                )
                return None
            case core_tree.Loop() | core_tree.Collect():
                self.place(node.position, node.within)
                if compiled := self.purity.compiled(node, environment):
                    return noted(self.run(compiled))
                if isinstance(node, core_tree.Collect):
                    lazy = (
                        self.may_defer and not node.eager and self.purity.is_pure(node, environment)
                    )
                    return self.collect(partial(evaluate, node.body), lazy=lazy)
                self.purity.note_staged(node)
                state, sources = (
                    [evaluate(each) for _, each in part] for part in (node.state, node.sources)
                )
                return LoopStager(self, self.evaluate, node, environment).stage(state, sources)
            case LinearRecursion():
                return self.recursions.stage(node, environment)
            case core_tree.Try(body):
                return self.stage_try(partial(evaluate, body))
        assert isinstance(node, core_tree.Sample | core_tree.Observe | core_tree.Factor)
        parts = [*map(evaluate, node.children())]
        self.place(node.site.position, node.within)
        self.spend(1)
        if isinstance(node, core_tree.Sample):
            return sample_and_observe.sample(self, node.site, parts[1])
        if isinstance(node, core_tree.Observe):
            return sample_and_observe.observe(self, node.site, *parts[1:])
        return self.factor(node.site, parts[0])

    def first_call(
        self,
        call: core_tree.Expression,
        environment: Environment,
        lookup: Lookup,
        arguments: Sequence[Value],
    ) -> Value:
        """The call inside a `mem` function, which may have been inlined, on other arguments."""
        others = {
            id(old): new
            for old, new in zip(lookup.arguments, arguments, strict=True)
            if not is_known(old)
        }

        def changed(value: Value) -> Value:
            if type(value) in (Slice, List) and id(value) not in others and not is_known(value):
                return sequence_of(tuple(map(changed, value)))
            return others.get(id(value), value)

        return self.evaluate(call, {each: changed(environment[each]) for each in call.free})

    def value_of(self, var: Var) -> Value:
        return noted(self.run(getattr, var, "value"))

    def factor(self, site: core_tree.Site, value: Value) -> None:
        if type(value) is GuardedUnion:
            return self.cases(value, partial(self.factor, site))  # type: ignore[no-any-return]
        log_weight = as_real(value)
        if log_weight is None or number_kind(value) is bool:
            self.fault(as_log_weight, value)
        self.body.append(Weighting(site, self.path.guard, log_weight))
        return None

    def collect(self, body: Callable[[], Value], *, lazy: bool = False) -> Value:
        outer = self.yields, self.collecting, self.lazy
        self.lazy = (self.lazy or lazy) and not self.drawing
        self.yields, self.collecting = [], len(self.path.tests)
        try:
            body()
            return sequence_from(self.yields)
        finally:
            self.yields, self.collecting, self.lazy = outer

    def defer_checks(self, work: Callable[[], Value]) -> Value:
        start, checked = len(self.body), self.checked
        value = work()
        if (tied := attach_checks(value, self.body[start:])) is None:
            return value
        del self.body[start:]
        self.checked, self.has_deferred = checked, True
        return tied

    def lazy_item(self, work: Callable[[], Value]) -> Value:
        """Stage a lazy item. For one that always fails, attach its checks to the item before."""
        before = self.yields[-1] if self.lazy and self.yields else None
        if not before or before.axes or type(before.item) is not Unknown:
            return work()
        start = len(self.body)

        def attempt() -> Value:
            try:
                return work()
            except Diverged:
                if not all(isinstance(each, Check) for each in self.body[start:]):
                    raise
                return before.item

        return self.defer_checks(attempt)

    def stage_try(self, body: Callable[[], Value]) -> Value:
        """Stage the body of a `try`, and refuse if any check in it could fail."""
        start, outer = len(self.body), (self.may_defer, self.lazy)
        self.may_defer = self.lazy = False
        try:
            value = body()
        except Diverged:
            value = None
        finally:
            self.may_defer, self.lazy = outer
        if any(isinstance(each, Check) for each, _ in statements(self.body[start:])):
            raise Refusal("an exception may be caught here")
        return value

    def call(self, function: Value, arguments: Sequence[Value]) -> Value:
        entered = self.enter(function, arguments)
        return self.evaluate(*entered) if entered else self.call_leaf(function, arguments)

    def enter(
        self, callee: Value, arguments: Sequence[Value]
    ) -> tuple[core_tree.Expression, Environment] | None:
        """The body that a call runs and its variables, if it has to be staged form by form."""
        self.spend(1)
        if type(callee) is Function:
            function = callee
        elif closure := source_of(callee):
            if self.purity.can_run_on_data(callee, arguments):
                return None
            function = Function(*closure)
        else:
            return None
        node, count = function.node, len(arguments)
        clause = node.clause_for(count)
        if clause is None:
            self.fault(partial(raising, arity_error(node.name, count, accepted_counts(node))))
        environment: Environment = dict(zip(node.captures, function.captured, strict=True))
        environment.update(zip(clause.parameters, arguments, strict=False))
        if clause.rest:
            environment[clause.rest] = sequence_of(
                tuple(arguments[len(clause.parameters) :])
            ).cell()
        if node.itself:
            environment[node.itself] = callee
        return self.recursions.body_of(node, clause), environment

    def call_leaf(self, callee: Value, arguments: Sequence[Value]) -> Value:
        if primitive := primitive_of(callee):
            if primitive.calls:
                arguments = [
                    self.purity.callback(each) if at in primitive.calls else each
                    for at, each in enumerate(arguments)
                ]
            return call_primitive(self, primitive, arguments)
        kind = type(callee)
        if kind is _Callback:
            return callee.function(*arguments)
        if isinstance(callee, NestedQuery):
            return call_nested(self, callee, arguments)
        if kind is Var:
            return self.call(self.value_of(callee), arguments)
        if kind is Keyword and len(arguments) in (1, 2):
            return self.call(collections.get, (arguments[0], callee, *arguments[1:]))
        if isinstance(callee, Map | MaskedMap | Set) and len(arguments) in (1, 2):
            return self.call(collections.get, (callee, *arguments))
        if kind is GuardedUnion and all(isinstance(each, Map) for each in callee.options):
            return self.call(collections.get, (callee, *arguments))
        if len(arguments) == 1 and _is_vector(callee):
            return call_vector(self, callee, arguments[0])
        if kind is GuardedUnion:
            return self.cases(callee, lambda each: self.call(each, arguments))
        can_run = self.purity.can_run_on_data if source_of(callee) else self.purity.can_run
        if isinstance(callee, Staged) or not can_run(callee, arguments):
            raise Refusal("it calls a function from outside the language")
        return noted(self.run(callee, *arguments))

    def apply(self, callee: Value, first: Sequence[Value], others: Value) -> Value:
        others = self.narrowed(others)
        if type(others) is SymbolicSequence and callee is numbers.add and not first:
            array = as_array(self, others)
            if array and len(array.axes) == 1 and number_kind(others.item) in (float, int):
                return unknown(array.total())
        if type(others) is SymbolicSequence or type(others) is MaskedSequence:
            others = expanded(self, others)
        if type(others) is GuardedUnion and len(others.options) <= SHORT:
            return self.cases(others, partial(self.apply, callee, first))
        return self.call(callee, (*first, *self.spread(others)))

    def spread(self, items: Value) -> tuple[Value, ...]:
        if type(items) is GuardedUnion and (rows := as_column(self, items)) is not None:
            items = rows
        if type(items) is SymbolicSequence:
            items = expanded(self, items)
        if isinstance(items, Staged):
            raise Refusal("the length of this sequence is random")
        return items_of(self, items)

    def each(self, function: Callable[[Value], Value], items: Value) -> Value:
        item, here = Local("item"), self.position
        call = Call(Const(_Callback(function)), (item,), here)
        body = core_tree.Let(((None, core_tree.Yield(call)),), core_tree.Recur(()))
        loop = core_tree.Loop((), ((item, Const(items)),), body, core_tree.NIL, here)
        return self.collect(partial(LoopStager(self, self.evaluate, loop, {}).stage, (), (items,)))


def _is_vector(value: Value) -> bool:
    if type(value) is GuardedUnion:
        return all(type(each) is Vector for each in value.options)
    return type(value) is Vector or (type(value) is SymbolicSequence and value.form == "vector")
