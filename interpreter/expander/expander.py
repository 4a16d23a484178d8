"""Expanding a form into the core tree."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count

from ...stdlib.core import collections
from ...stdlib.errors import LambethError, Position, suggestion
from ...stdlib.registry import Library, primitive_of
from ...stdlib.values import (
    Keyword,
    Map,
    Seq,
    Set,
    Symbol,
    Value,
    Vector,
    keyword_map,
    list_of,
    realize,
    split_name,
)
from ..runtime.error_positions import locate
from ..syntax import core_tree
from ..syntax.core_tree import NIL, Const, Expression, Local
from ..syntax.vars import Var
from .call_rewrites import rewrite_call
from .logs_of_draws import rewrite_log
from .namespaces import Namespace
from .unsupported_names import explanation, is_static_field

EXPANSION_LIMIT = 1000
"""How many times over one form may turn out to be a macro call."""

SPECIAL: set[Callable[..., Value]] = set()
"""The built-in macros that give nodes rather than forms."""
RESERVED = frozenset(
    {"def", "do", "fn*", "if", "let*", "loop*", "quote", "recur", "var", "syntax-quote"}
)
"""Names that no local or definition hides."""
AS_FUNCTION: dict[Callable[..., Value], tuple[int, ...]] = {}
"""Special forms that may also be passed as functions, with their argument counts."""
SEES_CALL = Keyword("sees-call")
"""Marks a macro whose value takes `&form` and `&env`, and gives the function of its arguments."""

_serials = count(1)


def special(
    namespace: str, *names: str, as_function: tuple[int, ...] = ()
) -> Callable[[Callable[..., Expression]], Callable[..., Expression]]:
    def define(function: Callable[..., Expression]) -> Callable[..., Expression]:
        SPECIAL.add(function)
        if as_function:
            AS_FUNCTION[function] = as_function
        return Library(namespace)(*names, macro=True)(function)

    return define


def gensym(stem: str = "G__") -> Symbol:
    return Symbol(f"{stem}{next(_serials)}__auto__")


def form(*items: Value) -> Value:
    """A list for a macro to return. A string at its head is a name in clojure.core."""
    head = items[0]
    if type(head) is str:
        head = Symbol(head if "/" in head or head in RESERVED else f"clojure.core/{head}")
    return list_of((head, *items[1:]))


class Expander:
    """The state of expansion: the namespace, the locals in scope and the nearest position."""

    def __init__(self, namespace: Namespace, position: Position) -> None:
        self.namespace = namespace
        self.position = position
        self.form: Value = None
        """The macro call being expanded."""
        self.locals: dict[str, Local] = {}
        self.name: str | None = None
        """The name that the form being expanded is about to be bound to."""
        self.loop: tuple[int, Local] | None = None
        """How many values `recur` takes, and a stand-in for the loop that it calls."""

    @contextmanager
    def scope(self) -> Iterator[None]:
        before = self.locals, self.loop
        self.locals = dict(self.locals)
        yield
        self.locals, self.loop = before

    def declare(self, symbol: Value, definition: Expression | None = None) -> Local:
        if type(symbol) is not Symbol or split_name(symbol.text)[0]:
            raise self.fault(f"{symbol!r} cannot be the name of a local", symbol)
        local = self.locals[symbol.text] = Local(symbol.text, definition)
        return local

    def fault(self, message: str, near: Value = None) -> LambethError:
        return LambethError(message, getattr(near, "position", None) or self.position)

    def call(self, function: Callable[..., Value], *arguments: Expression) -> Expression:
        return core_tree.Call(Const(function), arguments, self.position)

    def library_call(self, name: str, *arguments: Expression) -> Expression:
        return self.call(self.var(Symbol(f"clojure.core/{name}")).value, *arguments)

    def all(self, forms: Iterable[Value]) -> tuple[Expression, ...]:
        return tuple(map(self.expand, forms))

    def body(self, forms: Iterable[Value]) -> Expression:
        *steps, last = self.all(forms) or (NIL,)
        return core_tree.let([(None, step) for step in steps], last)

    def expand(self, form: Value, name: str | None = None) -> Expression:
        if type(form) is Symbol:
            return self.symbol(form)
        if isinstance(form, Seq) and form.cell():
            outer = self.position
            try:
                return self.compound(form, name)
            finally:
                self.position = outer
        if type(form) is Vector:
            return self.literal(collections.vector, form)
        if type(form) is Map:
            return self.literal(collections.make_map, (part for entry in form for part in entry))
        return self.literal(collections.make_set, form) if type(form) is Set else Const(form)

    def literal(self, make: Callable[..., Value], forms: Iterable[Value]) -> Expression:
        items = self.all(forms)
        values = [item.value for item in items if isinstance(item, Const)]
        return Const(make(*values)) if len(values) == len(items) else self.call(make, *items)

    def symbol(self, symbol: Symbol) -> Expression:
        if local := self.locals.get(symbol.text):
            return local
        var = self.var(symbol)
        if var.macro and var.value in AS_FUNCTION:
            arities = ([gensym() for _ in range(each)] for each in AS_FUNCTION[var.value])
            clauses = (form(Vector(tuple(names)), form(symbol, *names)) for names in arities)
            return self.expand(form("fn", *clauses), var.name)
        if var.macro:
            raise self.fault(f"{symbol} is a macro, so it has no value; wrap it in a fn", symbol)
        if var.builtin and var.bound and not var.dynamic:
            return Const(var.value)
        return core_tree.Global(var, symbol.position or self.position)

    def var(self, symbol: Symbol) -> Var:
        if var := self.namespace.resolve(symbol.text):
            return var
        qualifier, name = split_name(symbol.text)
        other = self.namespace.qualified(qualifier) if qualifier else None
        if why := explanation(symbol.text, other.names() if other else []):
            raise self.fault(why, symbol)
        if qualifier is None and (line := _line_of_later_definition(symbol)):
            raise self.fault(
                f"{symbol} is not defined until line {line}; move that definition above this "
                f"one, or write (declare {symbol}) first",
                symbol,
            )
        if qualifier is None:
            known = {*self.namespace.visible(), *self.locals}
            raise self.fault(f"{symbol} is not defined{suggestion(name, known)}", symbol)
        if other:
            raise self.fault(f"{other.name} has no {name}{suggestion(name, other.names())}", symbol)
        raise self.fault(f"there is no namespace or alias {qualifier}; require it first", symbol)

    def macro_at(self, form: Value) -> Var | None:
        """The macro or special form that a form calls."""
        cell = form.cell() if isinstance(form, Seq) else None
        if cell is None or type(cell.first) is not Symbol:
            return None
        name = cell.first.text
        if name in RESERVED:
            name = f"clojure.core/{name}"
        var = None if name in self.locals else self.namespace.resolve(name)
        return var if var and var.macro else None

    def expand_once(self, form: Value) -> Value:
        """What a macro call stands for. Any other form is returned as it is."""
        macro = self.macro_at(form)
        return form if macro is None or macro.value in SPECIAL else self.apply(macro, form)

    def expand_fully(self, form: Value) -> Value:
        """Expand a form until it is not a macro call. Its parts are left as they are."""
        for _ in range(EXPANSION_LIMIT):
            self.position = getattr(form, "position", None) or self.position
            if (macro := self.macro_at(form)) is None or macro.value in SPECIAL:
                return form
            form = self.apply(macro, form)
        raise self.fault("this macro call never stops expanding")

    def compound(self, form: Value, name: str | None) -> Expression:
        form = self.expand_fully(form)
        if not isinstance(form, Seq) or not form.cell():
            return self.expand(form, name)
        if special_form := self.macro_at(form):
            self.name = name
            return self.apply(special_form, form)  # type: ignore[no-any-return]
        callee, *arguments = self.all(realize(form))
        if isinstance(callee, Const) and not arguments and is_static_field(form, callee.value):
            return callee
        call = core_tree.Call(callee, tuple(arguments), self.position)
        return rewrite_log(call) or rewrite_call(call, self.library_call)

    def apply(self, macro: Var, form: Value) -> Value:
        self.form, position = form, self.position
        arguments = realize(form)[1:]
        if primitive_of(macro.value):
            arguments = (self, *arguments)
        try:
            if macro.meta and macro.meta.lookup(SEES_CALL):
                return macro.value(*self.call_and_locals())(*arguments)
            return macro.value(*arguments)
        except Exception as error:
            if macro.value in SPECIAL and getattr(error, "position", None):
                raise  # To locate it again in each form around it would take quadratic time.
            if isinstance(error, TypeError) and primitive_of(macro.value):
                _check_shape(macro, arguments, position)
            fault = locate(error, position)
            raise fault from (fault.__cause__ if fault is error else error)

    def call_and_locals(self) -> tuple[Value, Map | None]:
        """A macro's `&form` and `&env`."""
        call = list_of(realize(self.form), self.position)
        call.meta = keyword_map(line=self.position.line, column=self.position.column)
        return call, Map({Symbol(name): Symbol(name) for name in self.locals}) or None


def _line_of_later_definition(symbol: Symbol) -> int | None:
    if not symbol.position:
        return None
    document, line, column = symbol.position
    later = "\n".join(document.text.split("\n")[line - 1 :])[column:]
    pattern = rf"^[^;\n]*?\(def\S*\s+(?:\^\S+\s+)*{re.escape(symbol.text)}[\s)\[]"
    found = re.search(pattern, later, re.MULTILINE)
    return line + later.count("\n", 0, found.start()) if found else None


def _check_shape(macro: Var, arguments: tuple[Value, ...], position: Position) -> None:
    try:
        inspect.signature(macro.value).bind(*arguments)
    except TypeError:
        usage = macro.doc.partition("\n")[0]
        raise LambethError(f"wrong number of forms in {macro.name}. {usage}", position) from None
