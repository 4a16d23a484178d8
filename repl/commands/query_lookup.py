"""Finding the query that `FILE [QUERY] -v VALUE` names."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...interpreter.builtins.evaluator import Evaluator
from ...interpreter.builtins.help import parameters
from ...interpreter.builtins.inference import model_of
from ...interpreter.builtins.require_and_load import require
from ...interpreter.compiler.query_compiler import Model
from ...interpreter.expander.namespaces import Namespace as Definitions
from ...interpreter.runtime.functions import Query
from ...stdlib.errors import Document, LambethError, suggestion, warn
from ...stdlib.values import Seq, Symbol, Value, show, split_name
from .options import add_common

_DECLARING = re.compile(r"ns\+?|in-ns|require.*|use|import|alias|declare|load-file|query")
_NAMESPACE = re.compile(r"[\w-]+(\.[\w-]+)*(?<!\.clj)")


def add_program(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a program's file, or its namespace")
    parser.add_argument("query", metavar="QUERY", nargs="?", help="by default, the last one")
    parser.add_argument(
        "-v", "--value", metavar="EXPR", help="the query's arguments, such as '[xs (:y table)]'"
    )
    add_common(parser)


def load_model(evaluator: Evaluator, options: Namespace, *, needs_value: bool = True) -> Model:
    """Load the program, and give its query with the argument. The evaluator must be active."""
    path, name = Path(options.file), options.query
    if not path.is_file() and _NAMESPACE.fullmatch(options.file):
        try:
            require(Symbol(options.file))
        except LambethError as error:
            if error.position or error.__cause__:
                raise
            raise LambethError(f"there is no file or namespace {options.file}") from None
        evaluator.namespace = evaluator.namespaces.create(options.file)
        queries = queries_in(evaluator.namespace)
        query = queries.get(options.file.rpartition(".")[2], evaluator.last_query)
    else:
        query = _load_file(evaluator, path, may_be_body=name is None)
    if name:
        query = _find_query(evaluator, name, options.file)
    if query is None:
        raise LambethError(f"{options.file} has no query; define one with defquery")
    for name, _ in options.data:
        if name in evaluator.namespace.vars:
            warn(f"{options.file} defines {name} itself, which hides the {name} of --data")
    if options.value is not None:
        return model_of(query, evaluator.evaluate_text(Document("<value>", options.value)))
    if needs_value and (wanted := parameters_of(query)) and not wanted.startswith("[&"):
        warn(f"{query.name} takes {wanted}, which is nil unless given with -v")
    return Model(query, None)


def _load_file(evaluator: Evaluator, path: Path, *, may_be_body: bool) -> Query | None:
    with evaluator.loading(path) as document:
        waiting = None
        for form, position in evaluator.read(document):
            # An expression waits until it is known not to be the last form.
            if waiting:
                evaluator.evaluate(*waiting)
            waiting = None if is_declaration(evaluator, form) else (form, position)
            if not waiting:
                evaluator.evaluate(form, position)
        query = evaluator.last_query
        if waiting and may_be_body and not (query and query.position.document is document):
            return evaluator.query_of(*waiting)
        if waiting:
            evaluator.evaluate(*waiting)
    return evaluator.last_query


def _find_query(evaluator: Evaluator, name: str, file: str) -> Query:
    value = getattr(evaluator.namespace.resolve(name), "value", None)
    if isinstance(value, Query):
        return value
    known = queries_in(evaluator.namespace)
    hint = suggestion(name, known) or f"; it has {', '.join(known) or 'none'}"
    raise LambethError(f"{file} has no query {name}{hint}")


def queries_in(namespace: Definitions) -> dict[str, Query]:
    values = {name: getattr(var, "value", None) for name, var in namespace.vars.items()}
    return {name: value for name, value in values.items() if isinstance(value, Query)}


def parameters_of(query: Query) -> str:
    """A query's parameters as they were written, or nothing if it has none."""
    [written] = parameters(query.closure.node)
    return "" if show(written) == "[]" else show(written)


def is_declaration(evaluator: Evaluator, form: Value) -> bool:
    """Whether a form loads something, or defines something, however deep inside it."""
    head = next(iter(form), None) if isinstance(form, Seq) else None
    if type(head) is Symbol and _DECLARING.fullmatch(split_name(head.text)[1]):
        return True
    return _defines(evaluator, form)


def _defines(evaluator: Evaluator, form: Value) -> bool:
    if not isinstance(form, Seq):
        return False
    head = next(iter(form), None)
    if type(head) is Symbol and split_name(head.text)[1].startswith("def"):
        var = evaluator.namespace.resolve(head.text)
        return var is not None and var.macro
    return any(_defines(evaluator, part) for part in form)
