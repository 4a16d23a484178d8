"""Anglican's three output formats: a line for each predict of each draw."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from itertools import islice

from ..interpreter.compiler.programs import Model
from ..interpreter.driver.infer import Batch, Request
from ..stdlib.data.json_text import json_text
from ..stdlib.values import Keyword, Symbol, Value, Vector, brief, map_of, show
from .terminal import Terminal

_LINES: dict[str, Callable[[Value, Value, float], str]] = {
    "anglican": lambda *parts: ",".join(map(show, parts)),
    "clojure": lambda *parts: show(Vector(parts)),
    "json": lambda label, *rest: json_text(Vector((show(label, readably=False), *rest))),
}
_RESULT = Symbol("result")


def print_stream(
    batches: Iterator[Batch], model: Model, request: Request, format: str, terminal: Terminal
) -> None:
    """A query that predicts nothing has its result printed, under the label `result`."""
    line, left = _LINES[format], request.samples
    deadline = time.monotonic() + (request.timeout or math.inf)
    terminal.write(_header(model, request, format))
    while left != 0 and time.monotonic() < deadline:
        draws = list(islice(next(batches), left))
        left = left and left - len(draws)
        lines = (
            line(label, value, log_weight) + "\n"
            for result, log_weight, predicts in draws
            for label, value in (map_of(predicts) if predicts else [(_RESULT, result)])
        )
        terminal.write("".join(lines))


def _header(model: Model, request: Request, format: str) -> str:
    options = " ".join(
        f"{Keyword(name.replace('_', '-'))} {show(value)}"
        for name, value in request.options.items()
    )
    argument = "" if model.argument is None else f" {brief(model.argument)}"
    return (
        f";; Program: {model.query.name}{argument}\n"
        f";; Inference algorithm: :{request.algorithm} ({options})\n"
        f";; Number of samples: {request.samples or 'endless'} "
        f"(*{request.thin}+{request.burn or 0})\n"
        f";; Output format: :{format}\n"
    )
