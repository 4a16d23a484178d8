"""Clearing dead variables in Python code, so that the head of a long sequence is freed."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .ast_builder import Block, stamp, store

Names = frozenset[str]
NONE: Names = frozenset()


@dataclass(eq=False)
class Exit(ast.stmt):
    """A statement that leaves a block for another; `needs` gives the names that it takes along."""

    needs: Callable[[], Names]


class Release(ast.Assign):
    """Clears those `candidates` that are not needed again. `live_before` fills in which."""

    candidates: Names


def release(candidates: Names) -> Release:
    statement = Release([store("_")], ast.Constant(None))
    statement.candidates = candidates
    return statement


def _has_release(block: Block) -> bool:
    return any(
        isinstance(each, Release)
        or any(_has_release(vars(each).get(part, [])) for part in ("body", "orelse", "handlers"))
        for each in block
    )


def is_variable(name: str) -> bool:
    return name[0] != "@" and ("#" in name or "$" in name)


def reads(node: ast.AST) -> Names:
    """The variables in an expression, or in a statement with no others inside it."""
    if "reads" not in node.__dict__:
        names = set()
        pending: list[Any] = [node]
        while pending:  # Several times faster than ast.walk.
            part = pending.pop()
            if type(part) is ast.Name and type(part.ctx) is ast.Load:
                names.add(part.id)
            elif type(part) is list:
                pending += part
            elif isinstance(part, ast.AST) and type(part) is not ast.Constant:
                pending += [getattr(part, field, None) for field in part._fields]
        node.__dict__["reads"] = frozenset(filter(is_variable, names))
    return node.__dict__["reads"]  # type: ignore[no-any-return]


def _written(target: ast.expr) -> set[str]:
    targets = target.elts if isinstance(target, ast.Tuple) else [target]
    return {each.id for each in targets if isinstance(each, ast.Name)}


def live_before(
    block: Block, live: Names, on_break: Names = NONE, on_repeat: Names = NONE, final: bool = True
) -> Names:
    """The variables needed on entering a block, given those needed after it."""
    around = on_break, on_repeat, final
    for statement in reversed(block):
        match statement:
            case Exit(needs):
                live = needs()
            case ast.Return() | ast.Raise():
                live = reads(statement)
            case ast.Break():
                live = on_break
            case ast.Continue():
                live = on_repeat
            case Release():
                names = sorted(statement.candidates - live) or ["_"]
                statement.targets = [stamp(store(name), statement.lineno) for name in names]
            case ast.Assign([target]):
                live = live.difference(_written(target)) | reads(statement)
            case ast.If(test, then, otherwise):
                arms = (live_before(arm, live, *around) for arm in (then, otherwise))
                live = reads(test).union(*arms)
            case ast.For() | ast.While():
                live = _live_at_loop(statement, live, *around)
            case ast.Try(body, [handler]):
                caught = live_before(handler.body, live, *around) - {handler.name}
                live = live_before(body, live | caught, *around) | caught
            case _:
                live |= reads(statement)
    return live


def _live_at_loop(
    loop: ast.For | ast.While, live: Names, on_break: Names, on_repeat: Names, final: bool
) -> Names:
    head = live_before(loop.orelse, live, on_break, on_repeat, final) if loop.orelse else NONE
    items = _written(loop.target) if isinstance(loop, ast.For) else set()
    # The second pass changes nothing at the head, but tells inner releases what the loop needs.
    # Only the final look at a loop has one, or nested loops would take exponential time.
    for last in (False, True) if final and _has_release(loop.body) else (final,):
        head |= live_before(loop.body, head, live, head, last) - items
    return head | reads(loop.iter) if isinstance(loop, ast.For) else head
