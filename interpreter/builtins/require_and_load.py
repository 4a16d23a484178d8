"""Namespaces and files: `ns`, `require`, `use`, `load-file`, `eval`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ...stdlib.errors import Document, LambethError, Position, suggestion
from ...stdlib.keyword_options import read_options
from ...stdlib.registry import Effect, Library
from ...stdlib.values import Keyword, Map, Sequential, Symbol, Value, brief, iterate, realize
from ..expander.builtin_names import MODULES
from ..expander.expander import Expander, form
from ..expander.namespaces import Namespace
from .evaluator import current_evaluator

define = Library("clojure.core", cheap=False)
_EVERYTHING = Keyword("all")
_OPTIONS = (
    "as",
    "as_alias",
    "refer",
    "only",
    "exclude",
    "rename",
    "refer_macros",
    "include_macros",
)
_CALLED = ("require", "use", "require-python", "refer", "load")
_IGNORED = ("gen-class", "refer-clojure", "require-macros")
_TEMPLATES = {"anglican-user.program": {}, "anglican-user.worksheet": {"plot": "gorilla-plot.core"}}
"""The aliases that `ns+` takes from each. What they refer is referred everywhere already."""
_OLD_NAMESPACES = {"embang": "anglican", "mrepl": "anglican", "angsrc": "anglib"}


def symbol_text(name: Value) -> str:
    if type(name) is not Symbol:
        raise LambethError(f"expected a symbol, not {brief(name)}")
    return name.text


@define("ns", "ns+", macro=True)
def ns(expander: Expander, name: Value, *clauses: Value) -> Value:
    """`(ns name (:require ...) (:use ...))` makes a namespace current, and loads others.
    `(:like other)` takes on another's aliases and referred names."""
    steps = [form("in-ns", form("quote", name))]
    for clause in clauses:
        if isinstance(clause, str | Map):
            continue
        kind, *specs = realize(clause) if isinstance(clause, Sequential) and clause else (clause,)
        word, quoted = getattr(kind, "text", ""), [form("quote", spec) for spec in specs]
        if word in _CALLED:
            steps.append(form(Symbol(word), *quoted))
        elif word in ("like", "clone", "import"):
            steps.append(form("import" if word == "import" else "%like", *quoted))
        elif word not in _IGNORED:
            hint = suggestion(repr(kind), [f":{each}" for each in (*_CALLED, "import", "like")])
            raise expander.fault(f"ns has no clause {brief(kind)}{hint}", clause)
    return form("do", *steps, None)


@define("%like", effect=Effect.EFFECTFUL)
def like(name: Value) -> None:
    current = current_evaluator().namespace
    if symbol_text(name) in _TEMPLATES:
        current.aliases |= {
            alias: _load_namespace(each) for alias, each in _TEMPLATES[name.text].items()
        }
        current.used += [(_load_namespace("clojure.repl"), frozenset())] * (
            name.text.endswith("worksheet")
        )
        if not _file_of(name.text):
            return
    other = _load_namespace(name.text)
    current.aliases |= other.aliases
    current.referred |= other.referred
    current.used += [*other.used, (other, frozenset())]


@define("in-ns", effect=Effect.EFFECTFUL)
def in_ns(name: Value) -> Namespace:
    """Makes the namespace that a symbol names current, creating it if need be."""
    evaluator = current_evaluator()
    evaluator.namespace = evaluator.namespaces.create(symbol_text(name))
    return evaluator.namespace


@define("the-ns", effect=Effect.EFFECTFUL)
def the_ns(name: Value) -> Namespace:
    """The namespace that a symbol names, or a namespace itself."""
    if isinstance(name, Namespace):
        return name
    if namespace := current_evaluator().namespaces.find(symbol_text(name)):
        return namespace
    raise LambethError(f"there is no namespace {name}; require it first")


@define("require", effect=Effect.EFFECTFUL)
def require(*specs: Value) -> None:
    """Loads namespaces, each given as `'name` or `'[name :as alias :refer [names]]`.
    With `:reload`, their files are read again."""
    for name, options in _specs(specs):
        if "as_alias" in options:
            unloaded = Namespace(name, current_evaluator().namespaces)
            alias(options["as_alias"], current_evaluator().namespaces.find(name) or unloaded)
        else:
            _refer(_load_namespace(name, again=_asks_to_reload(specs)), options)


@define("use", effect=Effect.EFFECTFUL)
def use(*specs: Value) -> None:
    """Like `require`, and refers all their names, or `:only` some, or all but `:exclude`."""
    for name, options in _specs(specs):
        _refer(
            _load_namespace(name, again=_asks_to_reload(specs)), {"refer": _EVERYTHING, **options}
        )


@define("refer", effect=Effect.EFFECTFUL)
def refer(name: Value, *options: Value) -> None:
    """Refers the names of a namespace that has been loaded, with the options of `use`."""
    _refer(the_ns(name), {"refer": _EVERYTHING, **read_options(options, _OPTIONS)})


@define("refer-clojure", macro=True)
def refer_clojure(_: Expander, *options: Value) -> None:
    """`(refer-clojure ...)` does nothing: a program's definitions hide built-in ones anyway."""


@define("alias", effect=Effect.EFFECTFUL)
def alias(name: Value, namespace: Value) -> None:
    """Lets a short name stand for a namespace."""
    current_evaluator().namespace.aliases[symbol_text(name)] = the_ns(namespace)


def _asks_to_reload(specs: tuple[Value, ...]) -> bool:
    return Keyword("reload") in specs or Keyword("reload-all") in specs


def _specs(specs: tuple[Value, ...], prefix: str = "") -> Iterator[tuple[str, dict[str, Value]]]:
    for spec in specs:
        name, *rest = (realize(spec) or (None,)) if isinstance(spec, Sequential) else (spec,)
        if type(spec) is Keyword:
            continue
        if type(name) is not Symbol:
            raise LambethError(f"{brief(spec)} does not name a namespace")
        if rest and type(rest[0]) is not Keyword:
            yield from _specs(tuple(rest), f"{prefix}{name.text}.")
        else:
            pairs = [each for each in rest if each is not Keyword("reload")]
            yield prefix + name.text, read_options(pairs, _OPTIONS)


def _roots() -> list[Path]:
    """The folders of the files being loaded, their projects' folders, and the working one."""
    evaluator = current_evaluator()
    roots: list[Path] = []
    depth = evaluator.namespace.name.count(".")
    for folder in (path.absolute().parent for path in reversed(evaluator.files)):
        projects = (
            each
            for each in folder.parents
            if (each / "project.clj").is_file() or (each / "deps.edn").is_file()
        )
        # The file of a.b.c lies two folders below the one that holds the namespaces.
        roots += folder, *folder.parents[max(0, depth - 1) : depth], next(projects, folder)
    return [*roots, Path()]


def _find(*names: str, under: tuple[str, ...] = ("", "src", "programs")) -> Path | None:
    paths = (root / folder / name for root in _roots() for folder in under for name in names)
    return next(filter(Path.is_file, paths), None)


def _file_stem(namespace: str) -> str:
    return namespace.replace("-", "_").replace(".", "/")


def _file_of(namespace: str) -> Path | None:
    stems = dict.fromkeys((_file_stem(namespace), namespace.replace(".", "/")))
    return _find(*(stem + suffix for stem in stems for suffix in (".clj", ".cljc")))


def _load_namespace(name: str, *, again: bool = False) -> Namespace:
    namespaces = current_evaluator().namespaces
    known = namespaces.find(name)
    if (not known or (again and name in namespaces.own)) and (path := _file_of(name)):
        try:
            load_file(str(path))
        except BaseException:
            if not known:
                namespaces.own.pop(name, None)  # Or the next require would take it as loaded.
            raise
        if not namespaces.find(name):
            raise LambethError(f"{path} does not define {name}; begin it with (ns {name})")
    if namespace := namespaces.find(name):
        return namespace
    if name in _TEMPLATES:
        return Namespace(name, namespaces)
    old, dot, rest = name.partition(".")
    if old in _OLD_NAMESPACES:
        raise LambethError(
            f"{name} is from before Anglican 1.0; write {_OLD_NAMESPACES[old]}{dot}{rest}"
        )
    hint = suggestion(name, [each for each in MODULES if _initials(each) == _initials(name)])
    raise LambethError(
        f"there is no namespace {name}, and no {_file_stem(name)}.clj beside the program or under "
        f"src/{hint or '; in place of a Java or Clojure library, use require-python'}"
    )


def _initials(namespace: str) -> list[str]:
    """The first letter of each word, as shared whole words make unrelated namespaces seem alike."""
    return [word[:1] for word in namespace.split(".")]


def _refer(other: Namespace, options: dict[str, Value]) -> None:
    current = current_evaluator().namespace
    if "as" in options:
        alias(options["as"], other)
    renamed = dict((options.get("rename") or Map({})).items())
    chosen = options.get("only", options.get("refer"))
    if chosen is _EVERYTHING:
        hidden = frozenset(map(symbol_text, (*iterate(options.get("exclude")), *renamed)))
        current.used = [each for each in current.used if each != (other, hidden)]
        current.used.append((other, hidden))
    for symbol in renamed if chosen is _EVERYTHING else iterate(chosen):
        var = other.find_exported(symbol_text(symbol))
        if var is None:
            hint = suggestion(symbol.text, other.names())
            raise LambethError(f"{other.name} has no {symbol}{hint}", symbol.position)
        current.referred[symbol_text(renamed.get(symbol, symbol))] = var


@Library("clojure.java.io", cheap=False)("resource", effect=Effect.EFFECTFUL)
def resource(name: Value) -> Value:
    """The file of that name beside the program or under resources/, src/ or programs/, or nil."""
    from ...stdlib.core.conversions import text
    from ...stdlib.core.files import File

    path = _find(text(name), under=("", "resources", "src", "programs"))
    return path and File(str(path))


@define("load-file", effect=Effect.EFFECTFUL)
def load_file(path: Value) -> Value:
    """Evaluates a file's forms, and gives the last one's value. The current namespace is kept."""
    from ...stdlib.core.files import local_path

    evaluator = current_evaluator()
    namespace = evaluator.namespace
    try:
        return evaluator.load(local_path(path))
    finally:
        evaluator.namespace = namespace


@define("load", effect=Effect.EFFECTFUL)
def load(*names: Value) -> None:
    """Evaluates files, named without `.clj`, that lie where `require` would look."""
    for name in names:
        load_file(str(_find(f"{name}.clj".lstrip("/")) or f"{name}.clj"))


@define("load-string", effect=Effect.EFFECTFUL | Effect.UNKNOWN)
def load_string(code: Value) -> Value:
    """Evaluates the forms in a string, and gives the last one's value."""
    if not isinstance(code, str):
        raise LambethError(f"expected a string, but got {brief(code)}")
    return current_evaluator().evaluate_text(Document("<string>", code))


@define("eval", effect=Effect.EFFECTFUL | Effect.UNKNOWN)
def evaluate(code: Value) -> Value:
    """The value of a form, in the current namespace."""
    return current_evaluator().evaluate(code, _position(code))


@define("macroexpand-1", effect=Effect.EFFECTFUL)
def macroexpand_once(code: Value) -> Value:
    """What a macro call stands for, or any other form as it is."""
    return Expander(current_evaluator().namespace, _position(code)).expand_once(code)


@define("macroexpand", effect=Effect.EFFECTFUL)
def macroexpand(code: Value) -> Value:
    """A form expanded until it is not a macro call."""
    return Expander(current_evaluator().namespace, _position(code)).expand_fully(code)


def _position(code: Value) -> Position:
    return getattr(code, "position", None) or Position(Document("<eval>", "", library=True), 1, 1)
