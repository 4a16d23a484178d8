"""A copy of a query and of its helpers, with watches on their tests, comparisons and lookups."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from ...stdlib.core import collections, control
from ...stdlib.errors import Position
from ...stdlib.registry import primitive_of
from ...stdlib.values import Keyword, Map, Set, TextMap, Value, Vector, truthy
from ..compiler.analysis.type_inference import alternatives, kind_of
from ..compiler.optimiser.inlining import Renaming, Simplifier
from ..compiler.query_compiler import factory_of
from ..expander.bootstrap import library_name
from ..runtime.functions import Closure, source_of
from ..syntax.core_tree import NIL, Call, Const, Expression, Fn, Global, If, Local, Loop, let
from ..syntax.vars import Var
from .lint_watches import (
    SCALARS,
    EqualityWatch,
    IndexWatch,
    KeyWatch,
    LabelledKeyWatch,
    LabelWatch,
    MemberWatch,
    TruthWatch,
    Watch,
)

_FILTERS = ("filter", "filterv", "remove")
_MOST_KEYS = 12
_PRINTERS = ("print", "println", "pr", "prn", "printf", "pprint", "print-table", "newline")


class BranchWatch(Watch):
    """A branch as it was written, with the types and the truth that its test has had."""

    node: If

    def note(self, value: Value) -> None:
        self.seen[type(value), truthy(value)] = None

    def mistakes(self, watches: list[Watch]) -> list[str]:
        return []

    @property
    def is_switch(self) -> bool:
        """Whether its test only reads a flag that the user has set."""
        test = self.node.test
        while _name_of(test) == "not":
            test = test.children()[1]
        is_read = isinstance(test, Const | Local | Global) or _name_of(test) in ("get", "nth")
        return is_read and {kind for kind, _ in self.seen} == {bool}

    @property
    def arms_taken(self) -> set[Expression]:
        return {self.node.then if holds else self.node.otherwise for _, holds in self.seen}


class WatchedQuery(Simplifier):
    """The copy prints nothing."""

    def __init__(self, node: Fn) -> None:
        super().__init__(snapshot=False)
        self.watches: list[Watch] = []
        self.branches: list[BranchWatch] = []
        self._vars: dict[Var, Var] = {}
        self._functions: dict[int, Value] = {}
        self._labels: set[Value] = set()
        self._filter: Position | None = None
        self._guarded: tuple[Expression, ...] = ()
        """The arms of the branches whose tests are being copied."""
        self._original, self._copy = node, self.function(node, {})
        if not self._labels:  # Watches that are never cleared would keep a pilot running.
            kinds = LabelWatch, LabelledKeyWatch
            self.watches = [each for each in self.watches if not isinstance(each, kinds)]

    def closure(self, captured: tuple[Value, ...]) -> Closure:
        """The copy, for the values that the original has captured."""
        return Closure(self._copy, _captured_by(self._copy, self._original, captured))

    def node(self, node: Expression, names: Renaming) -> Expression:
        match node:
            case Global(var) if var.bound and not (var.builtin or var.dynamic):
                return replace(node, var=self._watched_var(var))
            case Fn(is_query=True):  # A nested query's data are its own.
                return Simplifier(snapshot=False).node(node, names)
            case If():
                return self._branch(node, names)
            case Loop():
                outer = self._filter
                self._filter = next((p for name, p in node.within[-1:] if name in _FILTERS), None)
                copy, self._filter = super().node(node, names), outer
                return copy
            case Call(spread=False) if name := _name_of(node):
                arguments = self.all(node.arguments, names)
                if name in _PRINTERS:
                    return let([(None, each) for each in arguments], NIL)
                return replace(node, arguments=self._operands(node, name, arguments))
            case Call(Global(Var(value=Map())) as table, (Const(Keyword() | str() as key),)):
                watched = self._watch(KeyWatch(node.position, key), self.node(table, names))
                return replace(node, callee=watched)
            case Call(Global(Var(value=Map())) as table, (Local() as key,), spread=False):
                copies = self.node(table, names), self.node(key, names)
                operand = self._compared(copies[1], table, node.position)
                callee = self._paired(LabelledKeyWatch(node.position), copies[1], copies[0])
                return replace(node, callee=callee, arguments=(operand,))
            case Call(Global(var), arguments) if var.bound and source_of(var.value):
                given = (each.value for each in arguments if isinstance(each, Const))
                self._labels.update(each for each in given if type(each) in (str, Keyword))
            case Call(callee, (operand,), spread=False) if _written_keys(callee):
                operand = self._compared(self.node(operand, names), callee, node.position)
                return replace(node, callee=self.node(callee, names), arguments=(operand,))
        return super().node(node, names)

    def _watched_var(self, var: Var) -> Var:
        if source_of(var.value) and var not in self._vars:
            self._vars[var] = copy = Var(var.namespace, var.name)
            copy.value = self._watched_function(var.value)
        return self._vars.get(var, var)

    def _watched_function(self, value: Value) -> Value:
        if (closure := source_of(value)) and not (
            id(value) in self._functions or library_name(value)
        ):
            self._functions[id(value)] = value
            node, captured = closure.node, tuple(map(self._watched_function, closure.captured))
            outer, self._filter, self._guarded = (self._filter, self._guarded), None, ()
            copy = self.function(node, {})
            self._filter, self._guarded = outer
            self._functions[id(value)] = factory_of(copy)(*_captured_by(copy, node, captured))
        return self._functions.get(id(value), value)

    def _branch(self, node: If, names: Renaming) -> Expression:
        outer = self._guarded
        self._guarded += node.then, node.otherwise
        test = self.node(node.test, names)
        self._guarded = outer
        if node.otherwise is not node.test:
            test = self._tested(node.test, test, node.position, (node.then, *outer), node.otherwise)
        elif outer:  # It is an `and`, which guards what its own value guards.
            test = self._tested(node.test, test, node.position, (node.then, *outer))
        if not node.position.document.library:
            self.branches.append(watch := BranchWatch(node.position))
            watch.node, test = node, Call(Const(watch), (test,), node.position)
        return If(
            test, self.node(node.then, names), self.node(node.otherwise, names), node.position
        )

    def _tested(
        self,
        test: Expression,
        copy: Expression,
        position: Position,
        arms: tuple[Expression, ...],
        otherwise: Expression = NIL,
    ) -> Expression:
        """A test's copy, watched unless the test may be there to keep nil out of some arms."""
        place = self._filter if position.document.library else position
        if not place or kind_of(test) is bool:
            return copy
        leaves = [*alternatives(test)]
        key = next(filter(None, map(_key_of, leaves)), None)
        tested = {_signature(each) for each in leaves if not isinstance(each, Const)}
        inside = [each for arm in arms for each in arm.walk() if isinstance(each, Local | Call)]
        if (
            any(_signature(each) in tested for each in inside)
            or any(map(_is_membership, leaves))
            or any(type(each) is Const and each.value is control.throw for each in otherwise.walk())
        ):
            return copy
        # A filter or a helper is given the whole row, in which the key may be looked up again.
        hands_on = place is not position or any(type(e) is Call and not _name_of(e) for e in inside)
        return self._watch(TruthWatch(place, key if hands_on else None), copy)

    def _operands(
        self, node: Call, name: str, copies: tuple[Expression, ...]
    ) -> tuple[Expression, ...]:
        places = node.position, *(position for _, position in reversed(node.within))
        if name == "not" and len(copies) == 1:
            return (self._tested(node.arguments[0], copies[0], node.position, self._guarded),)
        if (key := _key_of(node)) and (place := next(filter(_is_users, places), None)):
            (watch := KeyWatch(place, key)).has_default = len(copies) > 2
            return self._watch(watch, copies[0]), *copies[1:]
        match name, copies:
            case "=" | "not=", (Const(value), other) | (other, Const(value)):
                if type(value) in SCALARS and _is_users(node.position):
                    return self._watch(EqualityWatch(node.position, value), other), Const(value)
            case "=", (Local() as label, other) | (other, Local() as label) if (
                _is_users(node.position) and _name_of(other) == "get"
            ):
                return label, self._paired(LabelWatch(node.position), label, other)
            case "get-in", (whole, Const(Vector() as path), *rest) if _is_users(node.position):
                for depth, key in enumerate(path):
                    if type(key) in (Keyword, str):
                        (watch := KeyWatch(node.position, key)).has_default = bool(rest)
                        watch.path, whole = (*path,)[:depth], self._watch(watch, whole)
                return whole, Const(path), *rest
            case "select-keys", (whole, Const(Vector() as keys)) if _is_users(node.position):
                for key in keys:
                    whole = self._with_optional_key(whole, key, node.position)
                return whole, Const(keys)
            case "get" | "contains?", (whole, key, *rest) if _is_users(node.position):
                whole = whole if rest else self._searched(name, whole, key, node.position)
                return whole, self._compared(key, node.arguments[0], node.position), *rest
        return copies

    def _searched(
        self, name: str, whole: Expression, key: Expression, position: Position
    ) -> Expression:
        """The collection in a `get` or a `contains?`. A watched key is worked out twice."""
        if name == "get":
            is_label = type(key) is Local
            return self._paired(LabelledKeyWatch(position), key, whole) if is_label else whole
        if type(key) is Const:
            whole = self._with_optional_key(whole, key.value, position)
        is_plain = isinstance(key, Local | Const) or _name_of(key) in ("get", "nth")
        return self._paired(IndexWatch(position), key, whole) if is_plain else whole

    def _with_optional_key(self, whole: Expression, key: Value, position: Position) -> Expression:
        """A map, watched for a name that it need not have."""
        if type(key) not in (Keyword, str):
            return whole
        (watch := KeyWatch(position, key)).has_default = True
        return self._watch(watch, whole)

    def _compared(self, key: Expression, table: Expression, position: Position) -> Expression:
        """A key, watched as it is compared with those of a map or a set that is written out."""
        for each in _written_keys(table) if _is_users(position) else ():
            key = self._watch(MemberWatch(position, each), key)
        return key

    def _paired(self, watch: Watch, label: Expression, other: Expression) -> Expression:
        """An operand, watched together with the one that may hold a label."""
        if isinstance(watch, LabelWatch | LabelledKeyWatch):
            watch.labels = self._labels
        position = watch.position
        pair = self._watch(watch, Call(Const(collections.vector), (label, other), position))
        return Call(Const(collections.nth), (pair, Const(1)), position)

    def _watch(self, watch: Watch, node: Expression) -> Expression:
        self.watches.append(watch)
        return Call(Const(watch), (node,), watch.position)


def _is_users(position: Position) -> bool:
    return not position.document.library


def _captured_by(copy: Fn, original: Fn, captured: tuple[Value, ...]) -> tuple[Value, ...]:
    values = dict(zip(original.captures, captured, strict=True))
    return tuple(values[each] for each in copy.captures)


def _name_of(node: Expression) -> str:
    """The name of the primitive that a node calls, if it calls one."""
    match node:
        case Call(Const(function)) if primitive := primitive_of(function):
            return primitive.name
    return ""


def _key_of(node: Expression) -> Value:
    match node:
        case Call(_, (_, Const(Keyword() | str() as key), *_)) if _name_of(node) == "get":
            return key
    return None


def _written_keys(node: Expression) -> list[Value]:
    """The names among the keys of a small map or set that is known before the run."""
    keys: list[Value] = []
    match next(alternatives(node)):
        case Const(Map() | Set() as table) | Global(Var(value=Map() | Set() as table)):
            # A keyword finds its entry in a map from Python or JSON, whose keys are text.
            keys = [] if isinstance(table, TextMap) else [*islice(table.flat(), _MOST_KEYS + 1)]
        case Call(Const(collections.make_map), parts):
            keys = [each.value for each in parts[::2] if isinstance(each, Const)]
    return [each for each in keys if type(each) in (Keyword, str) and len(keys) <= _MOST_KEYS]


def _is_membership(node: Expression) -> bool:
    """Whether a node is a search, such as `some` or a set, which gives what it has found."""
    match node:
        case Call(Const(Set())) | Loop():
            return True
    return False


def _signature(node: Expression, depth: int = 4) -> object:
    """What two expressions share if they are written alike."""
    while isinstance(node, Local) and node.definition:
        node = node.definition
    match node:
        case Const(value):
            return (type(value), value) if type(value) in SCALARS else id(value)
        case Global(var):
            return var
        case Call() if depth:
            return tuple(_signature(each, depth - 1) for each in node.children())
    return node
