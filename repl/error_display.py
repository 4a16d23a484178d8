"""An error as text: where, the source line with a caret, the cause, and the calls in progress."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..interpreter.runtime.error_positions import STACK_LIMIT
from ..stdlib.data.writing import plain_text
from ..stdlib.errors import Caller, LambethError, Position

LINE_WIDTH = 100
LONGEST_CYCLE = 6
MOST_CALLS = 12


def describe(error: LambethError) -> list[str]:
    """The lines that follow the message."""
    lines = list(_quote_source(error.position)) if error.position else []
    if len(error.stack) > 1:
        calls = list(_collapse_cycles(error.stack))
        if len(calls) > MOST_CALLS:
            calls[MOST_CALLS - 3 : -2] = ["..."]
        calls += ["(and more calls around these)"] * (len(error.stack) == STACK_LIMIT)
        lines += (f"  {call}" for call in calls)
    return lines


def _quote_source(position: Position) -> Iterator[str]:
    from rich.cells import cell_len

    line, index = position.source_line.replace("\t", " "), position.column - 1
    if not line:
        return
    start = max(index - LINE_WIDTH // 2, 0) if len(line) > LINE_WIDTH else 0
    before = "..." * (start > 0) + plain_text(line[start:index])
    after = plain_text(line[index : start + LINE_WIDTH]) + "..." * (len(line) > start + LINE_WIDTH)
    number = f"  {position.line}"
    yield f"{number} | {before}{after}"
    yield f"{' ' * len(number)} | {' ' * cell_len(before)}^"


def _collapse_cycles(stack: Sequence[Caller]) -> Iterator[str]:
    """The calls, innermost first. A cycle of them is given once, with its count."""
    while stack:
        length = max(
            range(1, LONGEST_CYCLE + 1), key=lambda size: _count_repeats(stack, size) * size
        )
        repeats = _count_repeats(stack, length)
        yield from (f"in {each.function} at {each.position}" for each in stack[:length])
        if repeats:
            calls = "that call" if length == 1 else f"those {length} calls"
            yield f"({calls} {repeats} more time{'s' * (repeats > 1)})"
        stack = stack[length * (repeats + 1) :]


def _count_repeats(stack: Sequence[Caller], length: int) -> int:
    count = 0
    while stack[length * (count + 1) : length * (count + 2)] == stack[:length]:
        count += 1
    return count
