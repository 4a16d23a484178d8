"""clojure.repl: `doc`, `source`, `apropos`, `find-doc` and `dir`."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from ...stdlib.core.output import output
from ...stdlib.errors import LambethError, Position, suggestion
from ...stdlib.registry import NAMESPACES, Effect, Library, primitive_of
from ...stdlib.values import (
    Keyword,
    Seq,
    Symbol,
    Value,
    Vector,
    brief,
    list_of,
    realize,
    show,
)
from ..expander.bootstrap import BUILTINS
from ..expander.builtin_names import MODULES
from ..expander.expander import Expander, form
from ..expander.namespaces import Namespace
from ..runtime.functions import Query, node_of
from ..runtime.python_values import Foreign
from ..syntax.core_tree import Fn
from ..syntax.reader import Reader
from ..syntax.vars import Var
from .evaluator import EVALUATOR

define = Library("clojure.repl", cheap=False)
_CLUTTER = re.compile(r"^\[|\]$|__\d+#|\d*__auto__")
"""What a signature leaves out of a vector of parameters: its brackets, and gensyms' serials."""


def builtin_namespaces() -> list[Namespace]:
    for name in MODULES:
        # Importing a namespace's modules may register further namespaces.
        (BUILTINS.find(name) or BUILTINS.create(name)).names()
    names = sorted({*MODULES, *NAMESPACES, *BUILTINS.folders})
    return [*filter(None, map(BUILTINS.find, names))]


def public_names(namespace: Namespace) -> list[str]:
    return sorted({name for name in namespace.names() if not name.startswith("%")})


def public_vars(namespace: Namespace) -> Iterator[Var]:
    return (var for var in map(namespace.find, public_names(namespace)) if var and not var.private)


def docstring(var: Var) -> str:
    value = getattr(var, "value", None)
    return inspect.cleandoc(
        var.doc or (isinstance(value, Foreign) and value.function.__doc__) or ""
    )


PAGER: ContextVar[Callable[[str], object]] = ContextVar("pager", default=print)
"""Shows help."""


def signatures(var: Var) -> list[str]:
    """The ways to call a definition, such as `(normal mean sd)`."""
    value: Value = getattr(var, "value", None)
    if var.name.startswith("%"):
        return []
    if usage := re.match(rf"`(\({re.escape(var.name)}[ )][^`]*)`", var.doc):
        return [" ".join(usage[1].split())]
    if node := value.closure.node if isinstance(value, Query) else node_of(value):
        lists = [_CLUTTER.sub("", show(each)) for each in parameters(node)]
    elif isinstance(value, Foreign):
        lists = _python_parameters(value.function, 0)
    elif isinstance(value, type) and getattr(value, "fields", None):
        lists = [" ".join(value.fields)]  # type: ignore[attr-defined]
    else:
        lists = _python_parameters(value, var.macro) if primitive_of(value) else []
    return [f"({f'{var.name} {each}'.strip()})" for each in lists]


def parameters(node: Fn) -> list[Value]:
    """Each arity's parameters, as they were written."""
    _, *parts = realize(node.form) or (None,)
    if node.is_query:
        return [parts[0] if len(parts) > 1 and type(parts[0]) in (Vector, Symbol) else Vector()]
    parts = parts[1:] if parts and type(parts[0]) is Symbol else parts
    return parts[:1] if parts and type(parts[0]) is Vector else [realize(p)[0] for p in parts]


def _python_parameters(function: Callable[..., Value], skipped: int) -> list[str]:
    try:
        given = list(inspect.signature(function).parameters.values())[skipped:]
    except ValueError:
        return []
    words = []
    for each in given:
        name = each.name.strip("_").replace("_", "-") or "_"
        if each.kind is each.VAR_POSITIONAL:
            words.append(f"& {name}")
        elif each.kind is not each.KEYWORD_ONLY and each.kind is not each.VAR_KEYWORD:
            words.append(name if each.default is each.empty else f"{name}?")
    return [" ".join(words)]


def _var(expander: Expander, name: Value) -> Var:
    if type(name) is not Symbol:
        raise expander.fault(f"expected a name, not {brief(name)}")
    return expander.var(name)


def _describe_var(var: Var) -> str:
    kind = "Macro" if var.macro else "Query" if isinstance(getattr(var, "value", 0), Query) else ""
    usages = [each for each in signatures(var) if not var.doc.startswith(f"`{each}`")]
    text = (f"  {line}".rstrip() for line in docstring(var).splitlines())
    return "\n".join([f"{var.namespace}/{var.name}", *usages, *filter(None, [kind]), *text])


@define("doc", macro=True)
def doc(expander: Expander, name: Value) -> Value:
    """`(doc name)` prints how to call a definition, and its docstring. `(doc :smc)` describes an
    algorithm and its options."""
    text = (
        _describe_algorithm(name.text)
        if type(name) is Keyword
        else _describe_var(_var(expander, name))
    )
    return form("clojure.repl/%say", text)


def _describe_algorithm(name: str) -> str:
    from ..driver.algorithms import all_options, engines_of, implementation

    if name == "auto":
        return ":auto\n  Chooses an algorithm to suit the query."
    made = implementation(name, max(engines_of(name)))
    text = inspect.cleandoc(made.__doc__ or inspect.getmodule(made).__doc__ or "")
    options = (f"{keyword_of(key)} {show(value)}" for key, value in all_options(name).items())
    return "\n".join([f":{name}", *options, *(f"  {line}".rstrip() for line in text.splitlines())])


def keyword_of(option: str) -> str:
    """How the language spells an option's Python name."""
    return ":" + option.replace("_", "-")


@define("source", macro=True)
def source(expander: Expander, name: Value) -> Value:
    """`(source name)` prints a definition as it was written, in the language or in Python."""
    var = _var(expander, name)
    value = getattr(var, "value", None)
    try:
        if var.position:
            text = _form_at(var.position)
        else:
            text = inspect.getsource(value.function if isinstance(value, Foreign) else value)  # type: ignore[arg-type]
    except (OSError, TypeError, StopIteration):
        text = f"{var.name} has no source"
    return form("clojure.repl/%say", text.rstrip())


def _form_at(position: Position) -> str:
    lines = position.document.text.split("\n")
    start = sum(len(line) + 1 for line in lines[: position.line - 1]) + position.column - 1
    reader = Reader(position.document)
    next(reader.forms(start))
    line, column = reader.pos
    *whole, last = position.document.text[start:].split("\n")[:line]
    return "\n".join([*whole, last[:column]])


@define("dir", macro=True)
def dir_(expander: Expander, name: Value) -> Value:
    """`(dir namespace)` prints the public names of a namespace, or of an alias of one."""
    namespace = expander.namespace.qualified(show(name))
    if namespace is None:
        raise LambethError(f"there is no namespace {name}{suggestion(show(name), MODULES)}")
    return form("clojure.repl/%say", "\n".join(var.name for var in public_vars(namespace)))


@define("apropos", effect=Effect.EFFECTFUL)
def apropos(pattern: Value) -> Seq:
    """The qualified names that contain a string, or in which a regular expression is found."""
    found = _finder(pattern)
    names = (f"{n.name}/{name}" for n in _namespaces() for name in public_names(n) if found(name))
    return list_of(map(Symbol, sorted(names)))


@define("find-doc", effect=Effect.EFFECTFUL)
def find_doc(pattern: Value) -> None:
    """Prints the documentation of each definition whose name or docstring has a string, or a
    regular expression, in it."""
    found = _finder(pattern)
    every = (var for namespace in _namespaces() for var in public_vars(namespace))
    say("\n\n".join(_describe_var(var) for var in every if found(var.name) or found(var.doc)))


def _finder(pattern: Value) -> Callable[[str], object]:
    text = pattern if isinstance(pattern, re.Pattern) else re.escape(show(pattern, readably=False))
    return re.compile(text).search


def _namespaces() -> list[Namespace]:
    return [*EVALUATOR.get().namespaces.own.values(), *builtin_namespaces()]


@define("%say", effect=Effect.EFFECTFUL)
def say(text: str) -> None:
    if output() is sys.stdout:
        PAGER.get()(text)
    else:
        print(text, file=output())
