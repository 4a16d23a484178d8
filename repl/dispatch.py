"""From a command line to the command that it names."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

from ..stdlib.errors import LambethError
from .commands import continualize, evaluate, graph, infer, interact, learn, nrepl, run
from .commands.options import Usage
from .terminal import Terminal

COMMANDS = {
    "repl": interact,
    "run": run,
    "eval": evaluate,
    "infer": infer,
    "learn": learn,
    "graph": graph,
    "continualize": continualize,
    "nrepl": nrepl,
}
"""Each module has `configure(parser)` and `execute(options, terminal)`, and a docstring as help."""

FAULT, BROKEN_PIPE = 1, 141


def dispatch(arguments: Sequence[str] | None) -> int:
    """Carry out a command line, and give its exit status."""
    options = _parse(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # As programs and data are, whatever the locale.
    try:
        with Terminal(debug=options.debug).attached() as terminal:
            status = _execute(options, terminal)
            terminal.results.flush()
        return status
    except OSError as error:
        # Python flushes once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return BROKEN_PIPE
        print(f"error: cannot write the results: {error.strerror}", file=sys.stderr)
        return FAULT


def _execute(options: argparse.Namespace, terminal: Terminal) -> int:
    try:
        options.command.execute(options, terminal)
    except KeyboardInterrupt:
        terminal.note("interrupted")
        raise
    except Usage as error:
        options.parser.error(error.message)
    except LambethError as error:
        terminal.report(error)
    return FAULT if terminal.failed else 0


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "lambeth",
        description="A Lisp for probabilistic programming. With no command, it starts the REPL.",
        epilog="`lambeth COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, module in COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        command.set_defaults(command=module, parser=command)
        module.configure(command)
    name, *rest = words = _with_command_first(list(arguments))
    if name not in COMMANDS:
        return parser.parse_args(words)
    if name != "run":
        return commands.choices[name].parse_intermixed_args(rest)
    # Whatever is not one of our options is the program's, and so is everything after `--`.
    end = rest.index("--") if "--" in rest else len(rest)
    options, others = commands.choices[name].parse_known_args(rest[:end])
    options.arguments = others + rest[end + 1 :]
    return options


def _with_command_first(words: list[str]) -> list[str]:
    """Options may stand before the command. A file alone is run, as a `#!` line needs."""
    if words and os.path.isfile(words[0]) and words[0] not in COMMANDS:
        return ["run", *words]
    if words and (words[0] in ("-h", "--help", "--version") or not words[0].startswith("-")):
        return words
    index = next((index for index, word in enumerate(words) if word in COMMANDS), None)
    return ["repl" if index is None else words.pop(index), *words]


class _Version(argparse.Action):
    """Looks the version up only when asked, since that is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"lambeth {version('lambeth')}")
        parser.exit()
