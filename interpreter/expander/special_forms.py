"""Clojure's special forms, and the few that the library's own source needs."""

from __future__ import annotations

from collections.abc import Iterator

from ...stdlib.core import control
from ...stdlib.errors import warn
from ...stdlib.registry import Effect, Library
from ...stdlib.values import Keyword, Map, Seq, Symbol, Value, Vector, brief, realize, split_name
from ..compiler.analysis.effects import must_call_eagerly
from ..compiler.analysis.type_inference import scalar_parts
from ..compiler.optimiser.tree_rewriting import with_tails
from ..syntax import core_tree
from ..syntax.core_tree import NIL, Binding, Clause, Const, Expression, Fn, Local
from ..syntax.vars import Var
from .base_measures import unify_branch_measures
from .call_rewrites import origin_of
from .destructuring import AMPERSAND, bind, name_in, pairs, parameter
from .expander import Expander, form, special
from .logs_of_draws import offer_depths, with_depths

CORE = "clojure.core"
define = Library(CORE)
_COINS = ("flip", "bernoulli", "bernoulli-logit")


@special(CORE, "quote")
def quote(_: Expander, quoted: Value) -> Expression:
    """`(quote form)`, or `'form`, is the form itself, unevaluated."""
    return Const(quoted)


@special(CORE, "do")
def do(expander: Expander, *body: Value) -> Expression:
    """`(do form ...)` evaluates the forms in order, and gives the last one's value."""
    return expander.body(body)


@special(CORE, "if")
def if_(expander: Expander, test: Value, then: Value, otherwise: Value = None) -> Expression:
    """`(if test then else?)`. Only nil and false are false."""
    name, condition = expander.name, expand_test(expander, test)
    arms = expander.expand(then, name), expander.expand(otherwise, name)
    return unify_branch_measures(core_tree.If(condition, *arms, expander.position))


def expand_test(expander: Expander, test: Value) -> Expression:
    """Expand a test, catching a coin or a 0-or-1 draw, which are always true."""
    origin = origin_of(condition := expander.expand(test))
    if (name := family_of(origin)) in _COINS:
        message = f"({name} ...) is a distribution, so as a test it is always true"
        raise expander.fault(f"{message}; toss it with (sample (flip ...))", test)
    if (
        isinstance(origin, core_tree.Sample)
        and (name := family_of(origin.distribution)) in _COINS[1:]
    ):
        message = f"{name} gives 0 or 1, and both are true; use flip for a test"
        warn(f"{expander.position}: {message}")
    return condition


def family_of(distribution: Expression) -> str | None:
    scalar = scalar_parts(distribution)
    return scalar[0].name if scalar else None


@special(CORE, "let", "let*")
def let(expander: Expander, bindings: Value, *body: Value) -> Expression:
    """`(let [pattern value ...] body ...)` binds names in turn, then evaluates the body."""
    steps: list[Binding] = []
    with expander.scope():
        for pattern, value in pairs(expander, bindings):
            bind(expander, pattern, node := expander.expand(value, name_in(pattern)), steps)
            offer_depths(node)
        last = expander.body(body)
        return core_tree.let(with_depths(steps), last)


@special(CORE, "fn", "fn*")
def fn(expander: Expander, *forms: Value) -> Expression:
    """`(fn name? [parameters] body ...)`, or several `([parameters] body ...)`, is a function."""
    name, source = expander.name or "fn", expander.form
    with expander.scope():
        itself = None
        if forms and type(forms[0]) is Symbol:
            name, itself, forms = forms[0].text, expander.declare(forms[0]), forms[1:]
        single = not forms or not all(isinstance(each, Seq) and each.cell() for each in forms)
        clauses = [_clause(expander, *each) for each in ([forms or [None]] if single else forms)]
    clauses.sort(key=lambda clause: (clause.rest is not None, len(clause.parameters)))
    counts = {len(each.parameters) if each.rest is None else -1 for each in clauses}
    if len(counts) < len(clauses):
        raise expander.fault("two arities of this function take the same number of arguments")
    function = Fn(name, tuple(clauses), itself, expander.position, source)
    # Anglican's name for the state marks a function that is written in its calling convention.
    if [each.name for each in clauses[0].parameters[1:2]] == ["$state"]:
        return expander.library_call("%without-continuation", function)
    return function


def _clause(expander: Expander, parameters: Value, *body: Value) -> Clause:
    if type(parameters) is not Vector:
        raise expander.fault(f"a function needs a vector of parameters, not {brief(parameters)}")
    patterns = list(parameters)
    variadic = AMPERSAND in patterns
    if variadic:
        if patterns.index(AMPERSAND) != len(patterns) - 2:
            raise expander.fault("one name or pattern must follow &")
        del patterns[-2]
    if len(body) > 1 and isinstance(body[0], Map):
        body = _with_conditions(body[0], body[1:])
    with expander.scope():
        state, node, again = _expand_loop_body(expander, patterns, body)
    if again in node.free:
        outer = [Local(local.name) for local in state]
        state, node = outer, _loop(expander, again, list(zip(state, outer, strict=True)), node)
    return Clause(tuple(state[: len(state) - variadic]), state[-1] if variadic else None, node)


def _with_conditions(conditions: Map, body: tuple[Value, ...]) -> tuple[Value, ...]:
    before, after = (
        [form("assert", test) for test in conditions.lookup(Keyword(name), ())]
        for name in ("pre", "post")
    )
    if not after:
        return *before, *body
    return *before, form("let", Vector((Symbol("%"), form("do", *body))), *after, Symbol("%"))


def _expand_loop_body(
    expander: Expander, patterns: list[Value], body: tuple[Value, ...]
) -> tuple[list[Local], Expression, Local]:
    """The state's locals, a body in which `recur` is a call, and the local that it calls."""
    steps: list[Binding] = []
    state = [parameter(expander, pattern, steps) for pattern in patterns]
    expander.loop = len(state), (again := Local("loop"))
    return state, core_tree.let(steps, expander.body(body)), again


def _loop(
    expander: Expander, again: Local, state: list[tuple[Local, Expression]], body: Expression
) -> Expression:
    jumping = _with_jumps(body, again)
    if again not in jumping.free:
        return core_tree.Loop(tuple(state), (), jumping, NIL, expander.position)
    # Anglican lets `recur` stand anywhere in a loop, where it is a recursive call.
    clause = Clause(tuple(local for local, _ in state), None, body)
    function = Fn("loop", (clause,), again, expander.position)
    return core_tree.Call(function, tuple(value for _, value in state), expander.position)


def _with_jumps(body: Expression, again: Local) -> Expression:
    """A loop's body with each tail call of `again` turned into a `Recur`."""

    def jump(tail: Expression) -> Expression:
        if isinstance(tail, core_tree.Call) and tail.callee is again:
            return core_tree.Recur(tail.arguments)
        return tail

    return with_tails(body, jump)


@special(CORE, "loop", "loop*")
def loop(expander: Expander, bindings: Value, *body: Value) -> Expression:
    """`(loop [pattern value ...] body ...)` is a `let` that `recur` starts again."""
    steps: list[Binding] = []
    patterns, initial = [], []
    with expander.scope():
        for pattern, given in pairs(expander, bindings):
            value = expander.expand(given, name_in(pattern))
            steps.append((first := Local(name_in(pattern) or "value", value), value))
            bind(expander, pattern, first, steps)
            patterns.append(pattern)
            initial.append(first)
        state, node, again = _expand_loop_body(expander, patterns, body)
    return core_tree.let(
        steps, _loop(expander, again, list(zip(state, initial, strict=True)), node)
    )


@special(CORE, "recur")
def recur(expander: Expander, *values: Value) -> Expression:
    """`(recur value ...)` starts the nearest loop or function again, with new values."""
    if expander.loop is None:
        raise expander.fault("recur is not inside a loop or a function")
    expected, again = expander.loop
    if len(values) != expected:
        raise expander.fault(f"recur needs {expected} values here, but was given {len(values)}")
    return core_tree.Call(again, expander.all(values), expander.position)


@special(CORE, "%walk")
def walk(
    expander: Expander, sources: Value, bindings: Value, body: Value, done: Value
) -> Expression:
    walked, carried = pairs(expander, sources), pairs(expander, bindings)
    initial, collections = (expander.all(part for _, part in each) for each in (carried, walked))
    steps: list[Binding] = []
    with expander.scope():
        state = [expander.declare(name) for name, _ in carried]
        finish = expander.expand(done)
        items = [parameter(expander, pattern, steps) for pattern, _ in walked]
        expander.loop = len(state), (again := Local("loop"))
        step = _with_jumps(core_tree.let(steps, expander.expand(body)), again)
    if again in step.free:
        raise expander.fault("recur cannot be used in the body of this form")
    pairings = tuple(zip(state, initial, strict=True)), tuple(zip(items, collections, strict=True))
    return core_tree.Loop(*pairings, step, finish, expander.position)


@special(CORE, "%collect")
def collect(expander: Expander, body: Value) -> Expression:
    return core_tree.Collect(expander.expand(body), expander.position)


@special(CORE, "%collect-now")
def collect_now(expander: Expander, body: Value) -> Expression:
    return core_tree.Collect(expander.expand(body), expander.position, eager=True)


@special(CORE, "%yield")
def yield_(expander: Expander, item: Value) -> Expression:
    return core_tree.Yield(expander.expand(item))


@special(CORE, "%apply")
def apply(expander: Expander, function: Value, *arguments: Value) -> Expression:
    return core_tree.Call(
        expander.expand(function), expander.all(arguments), expander.position, True
    )


@Library(CORE, cheap=False)("%must-call-eagerly?")
def is_eager(function: Value) -> bool:
    return must_call_eagerly(function)


@special(CORE, "var")
def var(expander: Expander, name: Value) -> Expression:
    """`(var name)`, or `#'name`, is the definition itself rather than its value."""
    if type(name) is not Symbol:
        raise expander.fault(f"var takes a name, not {brief(name)}")
    return Const(expander.var(name))


@special(CORE, "def")
def def_(expander: Expander, name: Value, *rest: Value) -> Expression:
    """`(def name doc? value)` defines a name in the current namespace."""
    if type(name) is not Symbol or split_name(name.text)[0] not in (None, expander.namespace.name):
        raise expander.fault(f"{brief(name)} cannot be the name of a definition")
    if len(rest) > 2 or (len(rest) == 2 and type(rest[0]) is not str):
        raise expander.fault("def takes a name, an optional docstring and one value")
    text, own = split_name(name.text)[1], expander.namespace.vars
    is_new, defined = text not in own, expander.namespace.intern(text)
    if not rest:
        return Const(defined)
    was_macro, defined.macro = defined.macro, False
    try:
        value = expander.expand(rest[-1], text)
    except BaseException:
        if is_new:
            del own[text]  # A definition that fails must not hide a built-in name.
        raise
    finally:
        defined.macro = was_macro
    meta = (name.meta or Map({})).conj(Vector((Keyword("doc"), rest[0])) if rest[1:] else None)
    return expander.call(assign, Const(defined), value, Const(meta), Const(expander.position))


@define("%assign", effect=Effect.EFFECTFUL)
def assign(defined: Var, value: Value, meta: Map, position: Value) -> Var:
    defined.meta, defined.position = meta, position
    defined.doc = meta.lookup(Keyword("doc"), "")
    defined.macro = bool(meta.lookup(Keyword("macro")))
    defined.dynamic = bool(meta.lookup(Keyword("dynamic")))
    return defined.bind(value)


@special(CORE, "try")
def try_(expander: Expander, *forms: Value) -> Expression:
    """`(try body ... (catch Class e handler ...) (finally form ...))` handles exceptions."""
    catches, finals = (list(_clauses(forms, word)) for word in ("catch", "finally"))
    body = forms[: len(forms) - len(catches) - len(finals)]
    if any(_clauses(body, "catch")) or any(_clauses(body, "finally")) or len(finals) > 1:
        raise expander.fault("try takes its body, then any catch clauses, then one finally")
    with expander.scope():
        expander.loop = None
        node = expander.body(body)
        if catches:
            node = core_tree.Try(node, error := Local("error"), _handler(expander, error, catches))
        for final in finals:
            error, result = Local("error"), Local("value")
            failed = core_tree.let(
                [(None, expander.body(final))], expander.call(control.throw, error)
            )
            steps = (result, core_tree.Try(node, error, failed)), (None, expander.body(final))
            node = core_tree.Let(steps, result)
    return node


def _clauses(forms: tuple[Value, ...], word: str) -> Iterator[tuple[Value, ...]]:
    for each in forms:
        parts = realize(each) if isinstance(each, Seq) else ()
        named = parts and type(parts[0]) is Symbol and split_name(parts[0].text)[1] == word
        # Anglican's (catch tag body) may stand in the body.
        if named and (word == "finally" or [*map(type, parts[1:3])] == [Symbol, Symbol]):
            yield parts[1:] or (None,)


def _handler(expander: Expander, error: Local, catches: list[tuple[Value, ...]]) -> Expression:
    if not catches:
        return expander.call(control.throw, error)
    (kind, name, *body), *others = catches
    with expander.scope():
        steps: list[Binding] = [(expander.declare(name), error)]
        handler = core_tree.let(steps, expander.body(body))
    test = expander.call(control.catches, error, Const(kind.text))
    return core_tree.If(test, handler, _handler(expander, error, others), expander.position)
