"""What an editor asks about names: completions, documentation and signatures."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from ...interpreter.builtins.evaluator import Evaluator
from ...interpreter.builtins.help import docstring, signatures
from ...interpreter.syntax.vars import Var
from ..prompt.completion import LispCompleter
from .transport import Message

_CURSOR = "__prefix__"
"""Where CIDER puts the cursor in the form that it sends as context."""


def complete(message: Message, evaluator: Evaluator) -> None:
    before, cursor, _ = message.text("context").partition(_CURSOR)
    text = Document((before if cursor else "") + message.text("prefix", "symbol"))
    found = LispCompleter(evaluator).get_completions(text, CompleteEvent())
    # A file name is completed from the cursor on, which an editor does by itself.
    names = [each.text for each in found if each.start_position]
    message.respond("done", completions=[_candidate(name, evaluator) for name in names])


def _candidate(name: str, evaluator: Evaluator) -> dict[str, str]:
    if var := None if name.startswith(":") else evaluator.namespace.resolve(name):
        return {"candidate": name, "ns": var.namespace, "type": _kind(var)}
    return {"candidate": name, "type": "keyword" if name.startswith(":") else "local"}


def _kind(var: Var) -> str:
    return "macro" if var.macro else "function" if signatures(var) else "var"


def _parameters(var: Var) -> list[str]:
    """Each signature without its head, such as `mean sd`."""
    return [each[1:-1].partition(" ")[2] for each in signatures(var)]


def _facts(var: Var) -> dict[str, Any]:
    lists = [f"[{each}]" for each in _parameters(var)]
    facts: dict[str, Any] = {"name": var.name, "ns": var.namespace, "doc": docstring(var)}
    facts |= {"arglists": f"({' '.join(lists)})", "arglists-str": "\n".join(lists)}
    if (place := var.position) and (file := Path(place.document.name)).is_file():
        facts |= {"file": file.resolve().as_uri(), "line": place.line, "column": place.column}
    return facts | ({"macro": "true"} if var.macro else {})


def _about_a_name(describe: Callable[[Var], dict[str, Any]], missing: str) -> Lookup:
    def answer(message: Message, evaluator: Evaluator) -> None:
        name = message.text("sym", "symbol")
        if name and (var := evaluator.namespace.resolve(name)):
            message.respond("done", **describe(var))
        else:
            message.respond("done", missing)

    return answer


def _eldoc(var: Var) -> dict[str, Any]:
    return {
        "name": var.name,
        "ns": var.namespace,
        "type": "function" if signatures(var) else "variable",
        "docstring": docstring(var),
        "eldoc": [each.split() for each in _parameters(var)],
    }


Lookup = Callable[[Message, Evaluator], None]
LOOKUPS: dict[str, Lookup] = {
    "completions": complete,
    "lookup": _about_a_name(lambda var: {"info": _facts(var)}, "no-info"),
    # CIDER's own names for much the same.
    "complete": complete,
    "info": _about_a_name(_facts, "no-info"),
    "eldoc": _about_a_name(_eldoc, "no-eldoc"),
}
