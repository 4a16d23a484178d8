"""The source of the Python functions that are written once and translated for other engines."""

from __future__ import annotations

import ast
import linecache
from contextlib import suppress
from functools import cache
from types import FunctionType


def definition_of(function: FunctionType) -> ast.FunctionDef | None:
    code = function.__code__
    if code.co_name == "<lambda>":
        return _lambdas(code.co_filename).get((code.co_firstlineno, code.co_varnames))
    definition = _definition_at(code.co_filename, code.co_firstlineno)
    # An upgrade may have replaced the file since it was imported.
    return definition if definition and definition.name == code.co_name else None


@cache
def _definition_at(file: str, first: int) -> ast.FunctionDef | None:
    """Parse only the function's own lines, which is quicker than the file or `inspect`."""
    lines = linecache.getlines(file)[first - 1 :]
    indent = len(lines[0]) - len(lines[0].lstrip()) if lines else 0
    opening = "\n" * (first - 2) + "if True:\n" if indent else "\n" * (first - 1)
    for end, line in enumerate([*lines[1:], "end"], 1):
        if line[: indent + 1].strip() and line.lstrip()[0] not in ")#":
            with suppress(SyntaxError):  # The line is within a string, or follows a decorator.
                found, *_ = ast.parse(opening + "".join(lines[:end])).body or [ast.Pass()]
                found = found.body[0] if indent and isinstance(found, ast.If) else found
                return found if isinstance(found, ast.FunctionDef) else None
    return None


@cache
def _lambdas(file: str) -> dict[tuple[int, tuple[str, ...]], ast.FunctionDef]:
    """A file's lambdas as definitions, by first line and parameters."""
    found = {}
    for each in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        if isinstance(each, ast.Lambda):
            key = each.lineno, tuple(parameter.arg for parameter in each.args.args)
            found[key] = ast.FunctionDef("<lambda>", each.args, [ast.Return(each.body)], [])
    return found
