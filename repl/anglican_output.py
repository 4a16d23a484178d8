"""Anglican's three output formats: a line for each predict of each draw."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import islice

from ..interpreter.compiler.query_compiler import Model
from ..interpreter.driver.infer import Batch, Request
from ..interpreter.runtime.clock import now
from ..stdlib.data.json_text import json_text
from ..stdlib.errors import LambethError
from ..stdlib.values import Keyword, Symbol, Value, Vector, brief, map_of, show
from .terminal import Terminal
from .value_text import full_text


def _json_line(label: Value, value: Value, log_weight: float) -> str:
    name = show(label, readably=False)
    try:
        return json_text(Vector((name, value, log_weight)))
    except LambethError:  # A function or an infinity is given as its printed form.
        return json_text(Vector((name, full_text(value), log_weight)))


_LINES: dict[str, Callable[[Value, Value, float], str]] = {
    "anglican": lambda *parts: ",".join(map(full_text, parts)),
    "clojure": lambda *parts: f"[{' '.join(map(full_text, parts))}]",
    "json": _json_line,
}
_RESULT = Symbol("result")


def print_stream(
    batches: Iterator[Batch], model: Model, request: Request, format: str, terminal: Terminal
) -> None:
    """A query that predicts nothing has its result printed, under the label `result`."""
    line, left = _LINES[format], request.samples
    deadline = now() + (request.timeout or math.inf)
    terminal.write(_header(model, request, format))
    for batch in batches:
        draws = list(islice(batch, left))
        left = left and left - len(draws)
        lines = (
            line(label, value, log_weight) + "\n"
            for result, log_weight, predicts in draws
            for label, value in (map_of(predicts) if predicts else [(_RESULT, result)])
        )
        terminal.write("".join(lines))
        if left == 0 or now() > deadline:
            break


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
