"""The options that every command takes."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

from ...interpreter.builtins.evaluator import Evaluator
from ...interpreter.syntax.reader import read_all
from ...stdlib.errors import LambethError
from ...stdlib.values import Symbol


class Usage(LambethError):
    """The command line is at fault, rather than the program."""


def add_common(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        action="append",
        default=[],
        type=_binding,
        metavar="NAME=FILE",
        help="bind NAME to a JSON or EDN file's value, or to a CSV or TSV file's columns",
    )
    parser.add_argument("--seed", type=at_least(0), metavar="N", help="make the run repeatable")
    parser.add_argument(
        "-d", "--debug", action="store_true", help="show Python's traceback with an error"
    )


def add_plot(add: Callable[..., object]) -> None:
    add("--plot", type=_picture, metavar="FILE", help="save a picture, as .png, .svg or .pdf")


def _picture(name: str) -> Path:
    if Path(name).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ArgumentTypeError("a picture's file name must end in .png, .svg, .pdf")
    return Path(name)


def at_least(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.replace("_", "").isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"expected a whole number of at least {least}, not {text!r}")
        return int(text)

    return count


def _binding(text: str) -> tuple[str, Path]:
    name, _, file = text.partition("=")
    try:
        is_name = read_all(name) == [Symbol(name)] and "/" not in name
    except LambethError:
        is_name = False
    if not (is_name and file):
        raise ArgumentTypeError(f"expected NAME=FILE, such as cases=cases.csv, not {text!r}")
    return name, Path(file)


def start(options: Namespace) -> Evaluator:
    """An evaluator with the seed and the data that the command line gives."""
    evaluator = Evaluator(options.seed)
    evaluator.give("*command-line-args*", None)
    with evaluator.active():
        for name, path in options.data:
            reader = evaluator.resolve("read-edn" if path.suffix.lower() == ".edn" else "read-data")
            evaluator.give(name, reader(str(path)))
    return evaluator
