"""evaluate forms at a prompt, or from piped input"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from ..terminal import Terminal
from .options import add_common, start


def configure(parser: ArgumentParser) -> None:
    add_common(parser)


def execute(options: Namespace, terminal: Terminal) -> None:
    from ..loop import ReadEvalPrintLoop

    loop = ReadEvalPrintLoop(start(options), terminal)
    if sys.stdin.isatty():
        loop.at_prompt()
        terminal.start_afresh()
    else:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as sys.stdin:
            loop.over_pipe(sys.stdin)
