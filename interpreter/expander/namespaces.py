"""Namespaces: which definition a name means."""

from __future__ import annotations

import importlib
import re
import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from ... import stdlib
from ...stdlib.errors import Document, Position
from ...stdlib.random import Source
from ...stdlib.registry import NAMESPACES
from ...stdlib.run_state import RUN, Run
from ...stdlib.values import Value, split_name
from ...stdlib.values.interfaces import HasText
from ..syntax.reader import Reader
from ..syntax.vars import Var
from .builtin_names import JAVA, MODULES, REFERRED, SELDOM, SESSION
from .unsupported_names import is_class_name

LIBRARY = Path(stdlib.__file__).parent / "clj"
_DEFINITION = re.compile(r"^\(def\S* (?:\^\S+ )*([^\s()\[\]]+)", re.MULTILINE)


class Namespace(HasText):
    def __init__(self, name: str, world: Namespaces) -> None:
        self.name = name
        self.world = world
        self.vars: dict[str, Var] = {}
        self.referred: dict[str, Var] = {}
        self.used: list[tuple[Namespace, frozenset[str]]] = []
        """Namespaces whose names are all referred, but for those listed. The last one wins."""
        self.aliases: dict[str, Namespace] = {}

    def find(self, name: str, *, seldom: bool = True) -> Var | None:
        """One of the namespace's own definitions. `seldom` also searches the modules in SELDOM."""
        return self.vars.get(name)

    def find_exported(self, name: str) -> Var | None:
        """What another namespace gets by asking this one for a name."""
        var = self.find(name)
        # Anglican's versions moved names between its namespaces, so each offers them all.
        if var is None and self.name.startswith(("anglican.", "nstools.")):
            return Namespace(self.name, self.world).resolve(name)
        return var

    def names(self) -> list[str]:
        return list(self.vars)

    def intern(self, name: str) -> Var:
        return self.vars.setdefault(name, Var(self.name, name))

    def resolve(self, symbol: str) -> Var | None:
        """The definition that a symbol means in code of this namespace."""
        qualifier, name = split_name(symbol)
        if qualifier:
            other = self.qualified(qualifier)
            return other.find_exported(name) if other else None
        if var := self.find(name) or self.referred.get(name):
            return var
        if "." in name and name.strip("."):
            return self._resolve_dotted(name)
        for seldom in (False, True):
            for each, hidden in self._search_path():
                var = None if name in hidden else each.find(name, seldom=seldom)
                if var and not var.private:
                    return var
        return self.resolve(f"{JAVA}/{name}") if is_class_name(name) else self._class_of(name)

    def _class_of(self, name: str) -> Var | None:
        """In Anglican, what `normal` makes is of the class `normal-distribution`."""
        maker, _, kind = name.rpartition("-")
        if kind not in ("distribution", "process") or not (var := self.find(maker)):
            return None
        from ...stdlib.core.classes import Class

        return Var(self.name, name, builtin=True).bind(Class(f"{var.namespace}.{name}"))

    def _resolve_dotted(self, name: str) -> Var | None:
        """A method, a constructor, or a class with its package."""
        if name.startswith(".") or name.endswith("."):
            return self.resolve("clojure.core/%dotted")
        package, _, short = name.rpartition(".")
        home = self.world.find(package) or self.world.find(package.replace("_", "-"))
        found = home.find(short) or home._class_of(short) if home else None
        return found or (self.resolve(f"{JAVA}/{short}") if is_class_name(name) else None)

    def qualified(self, qualifier: str) -> Namespace | None:
        found = self.aliases.get(qualifier) or self.world.find(qualifier)
        if (
            found is None
            and qualifier.startswith(("java", "clojure.lang."))
            and is_class_name(qualifier)
        ):
            return self.world.find(qualifier.rpartition(".")[2])
        return found

    def visible(self) -> set[str]:
        """The names that its code can use unqualified, but for the library's private ones."""
        names = {*self.names(), *self.referred}
        for namespace, hidden in self._search_path():
            names.update(set(namespace.names()) - hidden)
        return {name for name in names if not name.startswith("%")}

    def _search_path(self) -> Iterator[tuple[Namespace, frozenset[str]]]:
        yield from reversed(self.used)
        for name in REFERRED:
            if namespace := self.world.find(name):
                yield namespace, frozenset()

    def as_text(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"#<namespace {self.name}>"


class Namespaces:
    """One interpreter's namespaces, over the built-in ones that all interpreters share."""

    def __init__(self, builtins: Builtins | None) -> None:
        self.builtins = builtins
        self.own: dict[str, Namespace] = {}

    def find(self, name: str) -> Namespace | None:
        return self.own.get(name) or (self.builtins.find(name) if self.builtins else None)

    def create(self, name: str) -> Namespace:
        return self.own.setdefault(name, Namespace(name, self))


class Builtins(Namespaces):
    """The built-in namespaces, which never change. `evaluate` runs a form of their source."""

    def __init__(self, evaluate: Callable[[Value, Position, Namespace], Value]) -> None:
        super().__init__(None)
        self.evaluate = evaluate
        self.lock = threading.RLock()

    def find(self, name: str) -> Namespace | None:
        if not self.own:
            importlib.import_module(f".{SESSION}", stdlib.__name__)
        if name not in self.own and (name in MODULES or name in NAMESPACES or name in self.folders):
            self.own.setdefault(name, BuiltinNamespace(name, self))
        return self.own.get(name)

    @cached_property
    def folders(self) -> frozenset[str]:
        return frozenset(folder.name for folder in LIBRARY.iterdir())


class BuiltinNamespace(Namespace):
    """A namespace whose definitions are read and compiled at first use, for a quick start-up."""

    world: Builtins

    def find(self, name: str, *, seldom: bool = True) -> Var | None:
        with self.world.lock:
            if name not in self.vars:
                self._load(name, 0 if seldom else len(SELDOM.get(self.name, ())))
            return self.vars.get(name)

    def names(self) -> list[str]:
        while self._unimported:
            self._import_next()
        return [*NAMESPACES.get(self.name, ()), *self._definitions]

    def intern(self, name: str) -> Var:
        return self.vars.setdefault(name, Var(self.name, name, builtin=True))

    def _load(self, name: str, spared: int) -> None:
        if name in self._definitions:
            self._evaluate(name)
            return
        while name not in NAMESPACES.get(self.name, ()) and len(self._unimported) > spared:
            self._import_next()
        if primitive := NAMESPACES.get(self.name, {}).get(name):
            var = self.intern(name).bind(primitive.value)
            var.doc, var.macro = primitive.doc, primitive.macro
            var.dynamic = len(name) > 2 and name[0] == name[-1] == "*"

    def _evaluate(self, name: str) -> None:
        document, start, end = self._definitions[name]
        token = RUN.set(Run(Source(0), inferring=False))
        try:
            self.intern(name)
            self.world.evaluate(*next(Reader(document).forms(start, end)), self)
        except BaseException:
            del self.vars[name]
            raise
        finally:
            RUN.reset(token)

    def _import_next(self) -> None:
        importlib.import_module(f".{self._unimported[0]}", stdlib.__name__)
        del self._unimported[0]

    @cached_property
    def _unimported(self) -> list[str]:
        return [*MODULES.get(self.name, ()), *SELDOM.get(self.name, ())]

    @cached_property
    def _definitions(self) -> dict[str, tuple[Document, int, int | None]]:
        """Where each definition written in the language lies. Each starts a line."""
        definitions = {}
        for path in sorted((LIBRARY / self.name).glob("*.clj")):
            document = Document(f"{self.name}/{path.name}", path.read_text("utf-8"), library=True)
            starts = list(_DEFINITION.finditer(document.text))
            ends = [*(match.start() for match in starts[1:]), None]
            for match, end in zip(starts, ends, strict=False):
                definitions[match[1]] = document, match.start(), end
        return definitions
