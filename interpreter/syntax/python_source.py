"""The source of the Python functions that are written once and translated for other engines."""

from __future__ import annotations

import ast
import linecache
from functools import cache
from types import FunctionType


def definition_of(function: FunctionType) -> ast.FunctionDef | None:
    code = function.__code__
    if code.co_name == "<lambda>":
        return _lambdas(code.co_filename).get((code.co_firstlineno, code.co_varnames))
    definition = _definitions(code.co_filename).get(code.co_firstlineno)
    # An upgrade may have replaced the file since it was imported.
    return definition if definition and definition.name == code.co_name else None


@cache
def _definitions(file: str) -> dict[int, ast.FunctionDef]:
    """A file's functions and methods by first line. Parsing once beats `inspect.getsource`."""
    found = {}
    pending = ast.parse("".join(linecache.getlines(file))).body
    while pending:
        each = pending.pop()
        pending += getattr(each, "body", ())
        if isinstance(each, ast.FunctionDef):
            found[min([each.lineno, *(line.lineno for line in each.decorator_list)])] = each
    return found


@cache
def _lambdas(file: str) -> dict[tuple[int, tuple[str, ...]], ast.FunctionDef]:
    """A file's lambdas as definitions, by first line and parameters."""
    found = {}
    for each in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        if isinstance(each, ast.Lambda):
            key = each.lineno, tuple(parameter.arg for parameter in each.args.args)
            found[key] = ast.FunctionDef("<lambda>", each.args, [ast.Return(each.body)], [])
    return found
