"""evaluate forms at a prompt, or from piped input"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from ...stdlib.errors import Document
from ..terminal import Terminal
from .options import add_common, start


def configure(parser: ArgumentParser) -> None:
    add_common(parser)


def execute(options: Namespace, terminal: Terminal) -> None:
    evaluator = start(options)
    with evaluator.active():
        for form, position in evaluator.read(Document("<stdin>", sys.stdin.read())):
            terminal.show(evaluator.evaluate(form, position))
