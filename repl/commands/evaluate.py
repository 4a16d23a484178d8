"""print an expression's value"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ...stdlib.errors import Document
from ..terminal import Terminal
from .options import add_common, start


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("expression", metavar="EXPR", help="one form or several")
    add_common(parser)


def execute(options: Namespace, terminal: Terminal) -> None:
    evaluator, value = start(options), None
    with evaluator.active():
        for form, position in evaluator.read(Document("<eval>", options.expression)):
            terminal.stop_if_interrupted()
            value = evaluator.evaluate(form, position)
        terminal.show(value, in_full=True)
    terminal.stop_if_interrupted()
