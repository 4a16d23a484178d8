"""Lambeth: a Lisp for probabilistic programming."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Mapping
    from os import PathLike

    from .interpreter.inference.learned.proposal import LearnedProposal
    from .interpreter.posterior.leave_one_out import ModelComparison
    from .interpreter.posterior.posterior import Posterior
    from .interpreter.session import Draw, Interpreter
    from .stdlib.errors import LambethError, LambethWarning, Unsupported

__all__ = [
    "Draw",
    "Interpreter",
    "LambethError",
    "LambethWarning",
    "Posterior",
    "Unsupported",
    "compare_models",
    "load",
    "load_proposal",
]


def load(path: str | PathLike[str]) -> Posterior:
    """The posterior in a file that `Posterior.save` wrote."""
    from .interpreter.driver import load_posterior

    return load_posterior.load(path)


def load_proposal(path: str | PathLike[str]) -> LearnedProposal:
    """The proposal in a file that `LearnedProposal.save` wrote."""
    from .interpreter.inference.learned import proposal

    return proposal.load_proposal(path)


def compare_models(fits: Mapping[Any, Posterior], name: str | None = None) -> ModelComparison:
    """Fits of the same data, ranked by `Posterior.loo`."""
    from .interpreter.builtins import posteriors

    comparison: ModelComparison = posteriors.compare_models(fits, name)
    return comparison


def __getattr__(name: str) -> Any:
    """Import a name when it is asked for, so that the command is ready for Ctrl-C at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = dict.fromkeys(("Draw", "Interpreter"), ".interpreter.session")
    homes["Posterior"] = ".interpreter.posterior.posterior"
    return getattr(import_module(homes.get(name, ".stdlib.errors"), __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext lambeth` adds the `%%lambeth` magic."""
    from .repl.notebook import register

    register(shell)


def _read_embedded(reader: Any, _: str) -> Any:
    """`#lambeth FORM` embeds a query in a Hy program."""
    from .repl.hy_embedding import read_embedded

    return read_embedded(reader)


_hy_reader_macros = {"lambeth": _read_embedded}
"""What Hy's `(require lambeth :readers [lambeth])` looks in."""
