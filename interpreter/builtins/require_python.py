"""Python and Hy from the language: their modules, their objects, and a generator to give them."""

from __future__ import annotations

import importlib
import sys
import threading
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

import numpy as np

from ...stdlib.errors import LambethError, suggestion
from ...stdlib.keyword_options import read_options
from ...stdlib.python_objects import adopt
from ...stdlib.registry import Effect, Library
from ...stdlib.run_state import current_run
from ...stdlib.values import Keyword, Sequential, Symbol, Value, brief, iterate, realize, truthy
from ..expander.namespaces import Namespace, Namespaces
from ..runtime.python_values import named
from ..syntax.vars import Var
from .evaluator import EVALUATOR
from .inference import check_seed

define = Library("lambeth.core", cheap=False)
_IMPORTING = threading.RLock()


class PythonNamespace(Namespace):
    """A module's attributes, each brought over when a program first names it."""

    def __init__(self, module: ModuleType, world: Namespaces, *, pure: bool) -> None:
        super().__init__(module.__name__, world)
        self.module = module
        self.pure = pure

    def find(self, name: str, *, seldom: bool = False) -> Var | None:
        if name not in self.vars and hasattr(self.module, spelled := python_name(name)):
            value = getattr(self.module, spelled)
            var = self.intern(name).bind(named(value, f"{self.name}/{name}", pure=self.pure))
            var.doc = (value.__doc__ or "") if callable(value) else ""
        return self.vars.get(name)

    def names(self) -> list[str]:
        return [name.replace("_", "-") for name in dir(self.module) if not name.startswith("_")]


def python_name(name: str) -> str:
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
            _import_module(name.text), current.world, pure=truthy(options.get("pure"))
        )
        current.aliases[name.text] = current.aliases[options.get("as", name).text] = module
        wanted = options.get("refer")
        for text in (
            module.names() if wanted is Keyword("all") else (s.text for s in iterate(wanted))
        ):
            if (var := module.find(text)) is None:
                raise LambethError(f"{name} has no {text}{suggestion(text, module.names())}")
            current.referred[text] = var


def _import_module(name: str) -> ModuleType:
    spelled = ".".join(map(python_name, name.split(".")))
    top = spelled.partition(".")[0]
    beside = (file.parent for file in reversed(EVALUATOR.get().files))
    folders = [str(each.resolve()) for each in (*beside, Path())]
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
    """A NumPy generator to hand to a simulator. In a query its draws are choices, unless it has a
    seed."""
    if seed is None:
        return current_run().random.generator
    return adopt(np.random.default_rng(check_seed(seed)))  # type: ignore[no-any-return]
