"""The macros that nearly every program uses. They are in Python so that start-up is quick."""

from __future__ import annotations

from ...stdlib.errors import LambethError
from ...stdlib.registry import Library
from ...stdlib.values import (
    Collection,
    Keyword,
    Map,
    Seq,
    Symbol,
    Value,
    Vector,
    brief,
    list_of,
    realize,
    vector_of,
)
from .destructuring import pairs
from .expander import SEES_CALL, Expander, form, gensym

define = Library("clojure.core")
_OF_THE_CALL = Vector((Symbol("&form"), Symbol("&env")))


def flagged_name(expander: Expander, name: Value, *flags: str) -> Symbol:
    """A definition's name with flags in its metadata."""
    if type(name) is not Symbol:
        raise expander.fault(f"a definition needs a name, not {brief(name)}")
    meta = name.meta or Map({})
    for flag in flags:
        meta = meta.assoc(Keyword(flag), True)
    return Symbol(name.text, name.position, meta)


def split_doc(forms: tuple[Value, ...]) -> tuple[tuple[str, ...], tuple[Value, ...]]:
    """A leading docstring, if more follows it, and the rest."""
    count = len(forms) > 1 and type(forms[0]) is str
    return forms[:count], forms[count:]


@define("defn", macro=True)
def defn(expander: Expander, name: Value, *forms: Value) -> Value:
    """`(defn name doc? [parameters] body ...)` defines a function. It may sample and observe."""
    doc, forms = split_doc(forms)
    name = flagged_name(expander, name)
    if forms and isinstance(forms[0], Map):
        name.meta, forms = name.meta.conj(forms[0]), forms[1:]
    return form("def", name, *doc, form("fn", *forms))


@define("defn-", macro=True)
def defn_private(expander: Expander, name: Value, *forms: Value) -> Value:
    """`(defn- name doc? [parameters] body ...)` defines a function for this namespace's own use."""
    return defn(expander, flagged_name(expander, name, "private"), *forms)


@define("defmacro", macro=True)
def defmacro(expander: Expander, name: Value, *forms: Value) -> Value:
    """`(defmacro name doc? [parameters] body ...)` defines a function from forms to a form.
    In it, `&form` is the whole call, and `&env` a map whose keys are the locals there, or nil."""
    name = flagged_name(expander, name, "macro")
    if not any(map(_mentions_call, forms)):
        return defn(expander, name, *forms)
    *definition, function = defn(expander, flagged_name(expander, name, SEES_CALL.text), *forms)
    return form(*definition, form("fn", _OF_THE_CALL, function))


def _mentions_call(code: Value) -> bool:
    if isinstance(code, Collection):
        return any(map(_mentions_call, code))
    return type(code) is Symbol and code in _OF_THE_CALL.items()


@define("declare", macro=True)
def declare(_: Expander, *names: Value) -> Value:
    """`(declare name ...)` lets names be used before they are defined."""
    if names and type(names[0]) is Keyword:
        return None  # Anglican's (declare :primitive f): nothing needs declaring.
    return form("do", *(form("def", name) for name in names))


@define("letfn", macro=True)
def letfn(expander: Expander, functions: Value, *body: Value) -> Value:
    """`(letfn [(name [parameters] body ...) ...] body ...)` binds functions that see each other."""
    if type(functions) is not Vector or not all(isinstance(each, Seq) for each in functions):
        raise expander.fault("letfn takes a vector of (name [parameters] body) forms")
    # Closures capture values, so one maker gives any of them, and each asks it for the others.
    make, index, arguments = gensym("functions"), gensym("index"), gensym("arguments")
    definitions = [realize(each) or (None,) for each in functions]
    siblings: list[Value] = []
    for number, (name, *_) in enumerate(definitions):
        forward = form("%apply", form(make, number), arguments)
        siblings += name, form("fn", Vector((Symbol("&"), arguments)), forward)
    arms = [part for n, each in enumerate(definitions) for part in (n, form("fn", *each))]
    choice = form("let", vector_of(siblings), form("case", index, *arms))
    if len(definitions) == 1:
        return form("let", Vector((definitions[0][0], arms[1])), *body)
    maker = form("fn", make, Vector((index,)), choice)
    return form("let", Vector((make, maker, *siblings)), *body)


@define("when", macro=True)
def when(_: Expander, test: Value, *body: Value) -> Value:
    """`(when test body ...)` evaluates the body if the test is true, and is otherwise nil."""
    return form("if", test, form("do", *body))


@define("and", macro=True)
def and_(_: Expander, *forms: Value) -> Value:
    """`(and form ...)` is the first false value, or else the last. It evaluates no further."""
    *tests, result = forms or (True,)
    for test in reversed(tests):
        name = gensym("and")
        result = form("let", Vector((name, test)), form("if", name, result, name))
    return result


@define("or", macro=True)
def or_(_: Expander, *forms: Value) -> Value:
    """`(or form ...)` is the first true value, or else the last. It evaluates no further."""
    *tests, result = forms or (None,)
    for test in reversed(tests):
        name = gensym("or")
        result = form("let", Vector((name, test)), form("if", name, name, result))
    return result


@define("cond", macro=True)
def cond(expander: Expander, *clauses: Value) -> Value:
    """`(cond test value ...)` is the value after the first true test, or nil."""
    if len(clauses) % 2:
        raise expander.fault("cond needs a value for each test")
    result = None
    for test, value in reversed(pairs(expander, Vector(clauses))):
        result = form("if", test, value, result)
    return result


@define("case", macro=True)
def case(expander: Expander, value: Value, *clauses: Value) -> Value:
    """`(case x constant value ... default?)` chooses by equality. A list gives several."""
    name, paired = gensym("case"), len(clauses) & ~1
    tests: list[Value] = []
    for constants, result in pairs(expander, Vector(clauses[:paired])):
        options = constants if isinstance(constants, Seq) else [constants]
        tests += form("or", *(form("=", name, form("quote", each)) for each in options)), result
    default = clauses[-1] if len(clauses) % 2 else form("%no-match", name)
    return form("let", Vector((name, value)), form("cond", *tests, True, default))


def _thread_forms(value: Value, steps: tuple[Value, ...], *, last: bool) -> Value:
    for step in steps:
        head, *rest = realize(step) if isinstance(step, Seq) and step.cell() else (step,)
        parts = (head, *rest, value) if last else (head, value, *rest)
        value = list_of(parts, getattr(step, "position", None))
    return value


@define("->", macro=True)
def thread_first(_: Expander, value: Value, *steps: Value) -> Value:
    """`(-> x (f a) g)` is `(g (f x a))`: each value becomes the next form's first argument."""
    return _thread_forms(value, steps, last=False)


@define("->>", macro=True)
def thread_last(_: Expander, value: Value, *steps: Value) -> Value:
    """`(->> x (f a) g)` is `(g (f a x))`: each value becomes the next form's last argument."""
    return _thread_forms(value, steps, last=True)


def _comprehension(expander: Expander, bindings: Value, innermost: Value) -> Value:
    """Nested walks. Each clause's form is true if the walk around it is to go on."""
    body, stops = form("do", innermost, True), False
    for pattern, value in reversed(pairs(expander, bindings)):
        if pattern is Keyword("let"):
            body = form("let", value, body)
        elif pattern is Keyword("when") or pattern is Keyword("while"):
            body = form("if", value, body, pattern is Keyword("when"))
            stops |= pattern is Keyword("while")
        else:
            step = form("when", body, form("recur")) if stops else form("do", body, form("recur"))
            body = form("do", form("%walk", Vector((pattern, value)), Vector(), step, None), True)
            stops = False
    return body


@define("for", macro=True)
def for_(expander: Expander, bindings: Value, body: Value) -> Value:
    """`(for [x xs y ys :let [..] :when test :while test] value)` is the sequence of the values."""
    return form("%collect", _comprehension(expander, bindings, form("%yield", body)))


@define("doseq", macro=True)
def doseq(expander: Expander, bindings: Value, *body: Value) -> Value:
    """`(doseq [x xs ...] body ...)` runs the body as `for` would, at once, and gives nil."""
    return form("do", _comprehension(expander, bindings, form("do", *body)), None)


@define("%one-binding")
def one_binding(binding: Value) -> Value:
    if type(binding) is not Vector or len(binding) != 2:
        raise LambethError(f"this takes a vector of one name and one value, not {brief(binding)}")
    return binding
