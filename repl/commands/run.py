"""evaluate a file from top to bottom"""

from __future__ import annotations

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from ...interpreter.builtins.evaluator import Evaluator
from ...interpreter.runtime.error_positions import located
from ...stdlib.errors import Document, Position
from ...stdlib.values import Sequential, Symbol, Value, list_of, split_name
from ..display import displays_in, is_display, is_plot
from ..terminal import Terminal
from .options import add_common, start
from .query_lookup import is_declaration, parameters_of, queries_in

ARGUMENTS = "*command-line-args*"
WORKSHEET = ";; gorilla-repl.fileformat"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a program, or a Gorilla worksheet")
    parser.usage = "%(prog)s FILE [ARG ...] [options] [-- ARG ...]"
    parser.epilog = "Any other words, and all after --, are the program's *command-line-args*."
    parser.add_argument(
        "--plots", metavar="FOLDER", type=Path, help="save the plots there instead of showing them"
    )
    add_common(parser)


def execute(options: Namespace, terminal: Terminal) -> None:
    evaluator, only_declares, numbers = start(options), True, count(1)
    evaluator.give(ARGUMENTS, list_of(options.arguments) if options.arguments else None)
    with evaluator.active(), evaluator.loading(options.file) as document:
        # Gorilla prints every value, and so draws the plots inside a lazy sequence too.
        is_worksheet = document.text.startswith(WORKSHEET)
        for form, position in _forms_then_main(evaluator, document):
            only_declares &= is_declaration(evaluator, form)
            value = evaluator.evaluate(form, position)
            with located(position):
                for each in displays_in(value) if is_worksheet else filter(is_display, [value]):
                    if options.plots and is_plot(each):
                        options.plots.mkdir(parents=True, exist_ok=True)
                        suffix = "gif" if each.frame_seconds else "png"
                        path = options.plots / f"{options.file.stem}-{next(numbers):02}.{suffix}"
                        each.save(path)
                        terminal.note(f"saved {path}")
                    else:
                        terminal.show(each)
            terminal.stop_if_interrupted()
    if only_declares:
        _say_how_to_infer(evaluator, options, terminal)


def _forms_then_main(evaluator: Evaluator, document: Document) -> Iterator[tuple[Value, Position]]:
    """A file's forms, and then a call of its `-main` if it has one that it does not call itself."""
    defined_at, is_called = None, False
    for form, position in evaluator.read(document):
        yield form, position
        if defined_at:
            is_called |= not is_declaration(evaluator, form) and _mentions_main(form)
        elif evaluator.namespace.find("-main"):
            defined_at, main = position, Symbol(f"{evaluator.namespace.name}/-main")
    if defined_at and not is_called:
        yield list_of((Symbol("clojure.core/apply"), main, Symbol(ARGUMENTS))), defined_at


def _mentions_main(form: Value) -> bool:
    if type(form) is Symbol:
        return split_name(form.text)[1] == "-main"
    parts = list(form) if isinstance(form, Sequential) else []
    return parts[:1] != [Symbol("comment")] and any(map(_mentions_main, parts))


def _say_how_to_infer(evaluator: Evaluator, options: Namespace, terminal: Terminal) -> None:
    data = [word for name, path in options.data for word in ("--data", f"{name}={path}")]
    if queries := queries_in(evaluator.namespace):
        terminal.note(f"{options.file} only defines queries. To infer one:")
    for name, query in queries.items():
        value = ["-v", wanted] if (wanted := parameters_of(query)) else []
        terminal.note(
            "  " + shlex.join(["lambeth", "infer", str(options.file), name, *data, *value])
        )
