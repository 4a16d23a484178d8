"""train a proposal on a query's own simulations, for infer --proposal"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...interpreter.builtins.inference import source_for_seed
from ...stdlib.errors import Document
from ..terminal import Terminal
from .infer import check_outputs, seconds
from .options import at_least, start
from .query_lookup import add_program, load_model


def configure(parser: ArgumentParser) -> None:
    add_program(parser)
    add = parser.add_argument_group("training").add_argument
    add("--output", type=Path, required=True, metavar="FILE", help="where to save the proposal")
    add("--examples", metavar="EXPR", help="a sequence of arguments, if they are to vary")
    add("--timeout", type=seconds, metavar="SECONDS", help="stop by then; the default is 300")
    add("-n", "--samples", type=at_least(1), metavar="N", help="the most runs to simulate")
    add("--workers", type=at_least(1), metavar="N", help="local processes to simulate in")
    add("--reject-failures", action="store_true", help="skip a run in which a simulator fails")


def execute(options: Namespace, terminal: Terminal) -> None:
    from ...interpreter.driver.learn import OPTIONS, learn

    check_outputs(options, [options.output])
    evaluator = start(options)
    given = {name: each for name, each in vars(options).items() if name in OPTIONS}
    with evaluator.active():
        model = load_model(evaluator, options, needs_value=not options.examples)
        if options.examples:
            given["examples"] = evaluator.evaluate_text(Document("<examples>", options.examples))
        proposal = learn(model, source_for_seed(options.seed), **given)
        proposal.save(options.output)
        terminal.show(proposal)
    terminal.stop_if_interrupted()
