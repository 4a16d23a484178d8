"""The forms that make a program probabilistic."""

from __future__ import annotations

from ...stdlib.core import control
from ...stdlib.numeric import INF
from ...stdlib.registry import Library
from ...stdlib.values import MISSING, Keyword, Symbol, Value, Vector
from ..syntax import core_tree
from ..syntax.core_tree import NIL, Binding, Clause, Const, Expression, Local, Site
from .base_measures import unify_measures
from .call_rewrites import rewrite_flip_weight
from .destructuring import parameter
from .expander import Expander, form, gensym, special
from .macros import defn, flagged_name, split_doc
from .special_forms import expand_test, family_of

EMIT = "anglican.emit"
define = Library(EMIT)


def _expand_with_id(
    expander: Expander, forms: tuple[Value, ...], count: int
) -> tuple[Expression, ...]:
    """The nodes of a form's arguments, led by its id. Its own position stands in for one."""
    nodes = expander.all(each for each in forms if each is not MISSING)
    return nodes if len(nodes) > count else (Const(str(expander.position)), *nodes)


def _label(first: Value, last: Value) -> str | None:
    """The keyword at the front of a form's id. There is no id if the `last` part is missing."""
    head = next(iter(first), None) if type(first) is Vector else first
    return head.text if last is not MISSING and type(head) is Keyword else None


@special(EMIT, "sample", as_function=(1, 2))
def sample(expander: Expander, first: Value, second: Value = MISSING) -> Expression:
    """`(sample id? distribution)` is a random choice."""
    site = Site("sample", expander.position, expander.name, label=_label(first, second))
    identifier, distribution = _expand_with_id(expander, (first, second), 1)
    return core_tree.Sample(site, identifier, distribution)


@special(EMIT, "observe", as_function=(2, 3))
def observe(expander: Expander, first: Value, second: Value, third: Value = MISSING) -> Expression:
    """`(observe id? distribution value)` weighs the run by the value's density, and is nil."""
    observed = second if third is MISSING else third
    name, position = observed.text if type(observed) is Symbol else None, expander.position
    identifier, distribution, value = _expand_with_id(expander, (first, second, third), 2)
    site = Site("observe", position, name, family_of(distribution), _label(first, third))
    return unify_measures(
        core_tree.Observe(site, identifier, rewrite_flip_weight(distribution, value), value)
    )


@special(EMIT, "factor", as_function=(1,))
def factor(expander: Expander, log_weight: Value) -> Expression:
    """`(factor log-weight)` adds to the run's log weight, and is nil."""
    return core_tree.Factor(Site("factor", expander.position), expander.expand(log_weight))


@special(EMIT, "condition", as_function=(1,))
def condition(expander: Expander, test: Value) -> Expression:
    """`(condition test)` keeps only the runs in which the test is true, and is nil."""
    reject = core_tree.Factor(Site("condition", expander.position), Const(-INF))
    return core_tree.If(expand_test(expander, test), NIL, reject, expander.position)


@define("predict", macro=True)
def predict(_: Expander, first: Value, second: Value = MISSING) -> Value:
    """`(predict label? value)` records a value beside the result. The default label is the form.

    Outside a query, `(predict posterior arguments?)` is the posterior predictive distribution.
    """
    labelled = (form("quote", first), first) if second is MISSING else (first, second)
    return form("anglican.emit/%predict", *labelled)


@special(EMIT, "query")
def query(expander: Expander, *forms: Value) -> Expression:
    """`(query [parameters]? body ...)` is a model. One name for the vector takes all arguments."""
    name, source = expander.name or "query", expander.form
    if len(forms) > 2 and type(forms[0]) is Symbol and type(forms[1]) in (Vector, Symbol):
        name, forms = forms[0].text, forms[1:]  # Anglican lets a query name itself.
    has_parameters = len(forms) > 1 and type(forms[0]) in (Vector, Symbol)
    pattern, *body = forms if has_parameters else (Vector(), *forms)
    steps: list[Binding] = []
    with expander.scope():
        expander.loop = None
        argument = parameter(expander, pattern, steps)
        clause = Clause((argument,), None, core_tree.let(steps, expander.body(body)))
    return core_tree.Fn(name, (clause,), None, expander.position, source, is_query=True)


@define("defquery", macro=True)
def defquery(expander: Expander, name: Value, *forms: Value) -> Value:
    """`(defquery name doc? [parameters]? body ...)` defines a model."""
    doc, forms = split_doc(forms)
    return form("def", flagged_name(expander, name), *doc, form("anglican.emit/query", *forms))


@define("defm", macro=True)
def defm(expander: Expander, name: Value, *forms: Value) -> Value:
    """`(defm name doc? [parameters] body ...)` is `defn`: any function may sample and observe."""
    return defn(expander, name, *forms)


@define("fm", macro=True)
def fm(_: Expander, *forms: Value) -> Value:
    """`(fm name? [parameters] body ...)` is `fn`: any function may sample and observe."""
    return form("fn", *forms)


@define("with-primitive-procedures", macro=True)
def with_primitive_procedures(_: Expander, names: Value, *body: Value) -> Value:
    """`(with-primitive-procedures [name ...] body ...)` is `do`: nothing needs declaring."""
    return form("do", *body)


@special(EMIT, "catch")
def catch(expander: Expander, tag: Value, *body: Value) -> Expression:
    """`(catch tag body ...)` is the body's value, or that of a `(throw tag value)` within it."""
    label, error = Local("tag"), Local("error")
    steps: list[Binding] = [(label, expander.expand(tag))]
    handler = expander.call(control.thrown_value, error, label)
    return core_tree.let(steps, core_tree.Try(expander.body(body), error, handler))


@special("clojure.core", "throw")
def throw(expander: Expander, first: Value, value: Value = MISSING) -> Expression:
    """`(throw exception)` raises it. `(throw tag value)` leaves the nearest `(catch tag ...)`."""
    if value is MISSING:
        return expander.call(control.throw, expander.expand(first))
    return expander.call(control.throw_to, *expander.all((first, value)))


@define("%remembered", macro=True)
def memoized_call(_: Expander, key: Value, call: Value) -> Value:
    name, known = gensym("key"), gensym("known")
    enter = form("anglican.emit/%enter-memo", name)
    first_time = form("anglican.emit/%remember", name, enter, call)
    bindings = Vector((name, key, known, form("anglican.emit/%recall", name)))
    return form("let", bindings, form("if", form("%missing?", known), first_time, known))
