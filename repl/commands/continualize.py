"""print the continuous version of a query"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from ...interpreter.builtins.continualize import continualize_query
from ...stdlib.values import MISSING
from ..terminal import Terminal
from .options import Usage, add_plot, start
from .query_lookup import add_program, load_model


def configure(parser: ArgumentParser) -> None:
    add_program(parser)
    add = parser.add_argument
    add("--beta", type=float, default=0.1, metavar="WIDTH", help="the smoothing width, 0.1")
    add(
        "--method",
        choices=("corrected", "textbook", "smoothed"),
        default="corrected",
        help="textbook fits nothing, and smoothed changes only the observations",
    )
    add_plot(add)


def execute(options: Namespace, terminal: Terminal) -> None:
    if not 0 < options.beta < float("inf"):
        raise Usage(f"--beta must be a positive number, not {options.beta}")
    evaluator = start(options)
    with evaluator.active():
        # What the program prints must not land in the new program's text.
        with redirect_stdout(sys.stderr):
            model = load_model(evaluator, options, needs_value=False)
        argument = MISSING if options.value is None else model.argument
        query = continualize_query(model.query, argument, beta=options.beta, method=options.method)
        terminal.write(query.source)
        if options.plot:
            query.plot().save(options.plot)
