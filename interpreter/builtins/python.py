"""Python and Hy from the language: their modules, their objects, and a generator to give them."""

from __future__ import annotations

import importlib
import sys
import threading
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ...stdlib.context import current_run
from ...stdlib.errors import LambethError, suggestion
from ...stdlib.options import read_options
from ...stdlib.registry import Effect, Library
from ...stdlib.values import (
    Keyword,
    Seq,
    Sequential,
    Symbol,
    Value,
    brief,
    iterate,
    realize,
    truthy,
)
from ..expander.expander import Expander, form
from ..expander.namespaces import Namespace, Namespaces
from ..runtime.boundary import Foreign, from_python, named, to_python
from ..syntax.vars import Var
from .evaluator import EVALUATOR

define = Library("lambeth.core", cheap=False)
_IMPORTING = threading.RLock()


class PythonNamespace(Namespace):
    """A module's attributes, each brought over when a program first names it."""

    def __init__(self, module: ModuleType, world: Namespaces, *, pure: bool) -> None:
        super().__init__(module.__name__, world)
        self.module = module
        self.pure = pure

    def find(self, name: str, *, seldom: bool = False) -> Var | None:
        if name not in self.vars and hasattr(self.module, spelled := _spelled(name)):
            value = getattr(self.module, spelled)
            var = self.intern(name).bind(named(value, f"{self.name}/{name}", pure=self.pure))
            var.doc = (value.__doc__ or "") if callable(value) else ""
        return self.vars.get(name)

    def names(self) -> list[str]:
        return [name.replace("_", "-") for name in dir(self.module) if not name.startswith("_")]


def _spelled(name: str) -> str:
    """A name as Hy spells it in Python: `run-model` is `run_model`."""
    from hy import mangle

    return str(mangle(name))


@define("require-python", effect=Effect.EFFECTFUL)
def require_python(*specs: Value) -> None:
    """`(require-python '[package.module :as m :refer [f]])` imports Python or Hy, looking beside
    the program first. `:pure true` declares that its functions have no randomness or effects."""
    current = EVALUATOR.get().namespace
    for spec in specs:
        name, *rest = (realize(spec) or (None,)) if isinstance(spec, Sequential) else (spec,)
        if type(name) is not Symbol:
            raise LambethError(f"{brief(spec)} does not name a module; write '[numpy :as np]")
        options = read_options(rest, ("as", "refer", "pure"))
        module = PythonNamespace(
            _imported(name.text), current.world, pure=truthy(options.get("pure"))
        )
        current.aliases[name.text] = current.aliases[options.get("as", name).text] = module
        wanted = options.get("refer")
        for text in (
            module.names() if wanted is Keyword("all") else (s.text for s in iterate(wanted))
        ):
            if (var := module.find(text)) is None:
                raise LambethError(f"{name} has no {text}{suggestion(text, module.names())}")
            current.referred[text] = var


def _imported(name: str) -> ModuleType:
    spelled = ".".join(map(_spelled, name.split(".")))
    top = spelled.partition(".")[0]
    folders = [str(each.resolve()) for each in (*reversed(EVALUATOR.get().folders), Path())]
    with _IMPORTING:
        importlib.invalidate_caches()
        local, known = PathFinder.find_spec(top, folders), sys.modules.get(top)
        origin = local and local.origin
        if origin and known and getattr(known, "__file__", None) != origin:
            raise LambethError(f"{origin} has the name of a module that is in use; rename it")
        sys.path[:0] = folders
        try:
            return importlib.import_module(spelled)
        except Exception as error:
            if isinstance(error, ModuleNotFoundError) and f"{spelled}.".startswith(
                f"{error.name}."
            ):
                message = f"there is no Python or Hy module {name}, installed or beside the program"
                raise LambethError(message) from None
            raise LambethError(
                f"importing {name} raised {type(error).__name__}: {error}"
            ) from error
        finally:
            for folder in folders:
                sys.path.remove(folder)
            # A program's own file is read afresh each time, and hides no other program's.
            if local and not known and local.submodule_search_locations is None:
                sys.modules.pop(top, None)


@define("rng", effect=Effect.RANDOM)
def rng(seed: Value = None) -> np.random.Generator:
    """A NumPy generator to hand to a simulator: the run's own, or a new one from a seed."""
    if seed is None:
        return current_run().random.generator
    if type(seed) is not int or seed < 0:
        raise LambethError(f"a seed is a whole number that is not negative, not {brief(seed)}")
    return np.random.default_rng(seed)


@Library("clojure.core")(".", macro=True)
def dot(_: Expander, target: Value, member: Value, *arguments: Value) -> Value:
    """`(. object method arguments ...)` calls a Python method, as `(.method object ...)` does, and
    `(. object -name)` or `(.-name object)` reads an attribute."""
    if isinstance(member, Seq) and member.cell() and not arguments:
        member, arguments = realize(member)[0], realize(member)[1:]
    if type(member) is not Symbol:
        raise LambethError(f"{brief(member)} is not the name of a method or an attribute")
    if member.text.startswith("-"):
        return form("lambeth.core/%attribute", target, _spelled(member.text[1:]), *arguments)
    return form("lambeth.core/%method", target, _spelled(member.text), *arguments)


def _member(target: Value, name: str) -> Any:
    owner = to_python(target)
    try:
        return getattr(owner, name)
    except AttributeError:
        hint = suggestion(name, dir(owner))
        raise LambethError(f"this {type(owner).__name__} has no {name}{hint}") from None


@define("%attribute", effect=Effect.EFFECTFUL)
def attribute(target: Value, name: str) -> Value:
    """A Python object's attribute."""
    return from_python(_member(target, name))


@define("%method", effect=Effect.RANDOM)
def method(target: Value, name: str, *arguments: Value) -> Value:
    """Calls a Python object's method. As in Clojure, what is not a method is simply read."""
    member = _member(target, name)
    return (
        Foreign(member, name)(*arguments) if callable(member) or arguments else from_python(member)
    )
