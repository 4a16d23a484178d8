"""show a query's graphical model"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from ...stdlib.data.files import atomic_write
from ..terminal import Terminal
from .options import add_plot, start
from .query_lookup import add_program, load_model


def configure(parser: ArgumentParser) -> None:
    add_program(parser)
    add = parser.add_argument
    add("-f", "--format", choices=("text", "dot"), default="text", help="dot is for Graphviz")
    add_plot(add)


def execute(options: Namespace, terminal: Terminal) -> None:
    from ...interpreter.graph.display.diagram import PlateDiagram
    from ...interpreter.staging import stage

    evaluator = start(options)
    # What the program prints must not land in the model's text.
    with evaluator.active(), redirect_stdout(sys.stderr):
        model = load_model(evaluator, options)
        diagram = PlateDiagram(stage(model.query, model.argument, model.memory, patient=True))
    terminal.write(diagram.dot() if options.format == "dot" else diagram.text())
    if options.plot:
        from ...interpreter.graph.display.drawing import draw
        from ...stdlib.plots.matplotlib_figures import encode_figure

        contents = encode_figure(draw(diagram), options.plot.suffix.lower()[1:])
        with atomic_write(options.plot, binary=True) as file:
            file.write(contents)
