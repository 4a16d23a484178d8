"""What is worked out about a function's blocks before code is written for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

from ..compiler import ir
from ..compiler.analysis.type_inference import scalar_parts
from ..compiler.ir import BasicBlock, BlockFunction
from ..syntax.core_tree import Call, Const, Expression, Local
from .primitive_table import Held, form_for
from .runtime.distributions import has_native_form
from .words import LARGEST_INT

_OF_KIND = {float: Held.FLOAT, int: Held.INT, bool: Held.BOOL}
_LARGEST_REGION = 150
"""In steps. LLVM's time grows faster than the size of a function."""


def native_scalar(node: Expression) -> tuple[type, tuple[Expression, ...]] | None:
    """The family and parameters of a scalar distribution that is written in place."""
    parts = scalar_parts(node)
    if not (parts and has_native_form(parts[0])):
        return None
    is_plain = all(not isinstance(x, Const) or held_constant(x) is not Held.WORD for x in parts[1])
    return parts if is_plain or isinstance(node, Call) else None


def held_constant(node: Const) -> Held:
    too_large = type(node.value) is int and abs(node.value) > LARGEST_INT
    return Held.WORD if too_large else _OF_KIND.get(type(node.value), Held.WORD)


class RegionLayout:
    """A region is a set of blocks with one way in, and becomes one function of LLVM's.

    `held` says how each variable is held, and `cursors` gives the variables that stand for each
    cursor: its index, then its sources.
    """

    def __init__(self, function: BlockFunction, pauses: Callable[[ir.Terminator], bool]) -> None:
        blocks = self.blocks = function.blocks
        self.entries = {blocks[0]}
        """The heads of regions that are reached by a call or through a frame."""
        for block in blocks:
            if isinstance(last := block.terminator, ir.EnterTry):
                self.entries.add(last.handler)
            elif isinstance(last, ir.Suspension) and pauses(last):
                self.entries.add(last.resume)
        self.head = self._find_heads()
        self.cursors = {
            step.cursor: tuple(Local("cursor") for _ in range(1 + len(step.sources)))
            for block in blocks
            for step in block.instructions
            if isinstance(step, ir.OpenCursor)
        }
        self.held = dict.fromkeys((*function.parameters, *function.closure), Held.WORD)
        self.held[ir.DEPTH] = Held.INT
        self.changing = {index for index, *_ in self.cursors.values()}
        """The variables that are assigned in several places."""
        for index, *sources in self.cursors.values():
            self.held |= {index: Held.INT, **dict.fromkeys(sources, Held.WORD)}
        self._infer()

    def _find_heads(self) -> dict[BasicBlock, BasicBlock]:
        heads = set(self.entries)
        while True:
            head, count, sizes = {each: each for each in heads}, len(heads), Counter[BasicBlock]()
            for block in self.blocks:
                sizes[head[block]] += 1 + len(block.instructions)
                is_full = sizes[head[block]] > _LARGEST_REGION
                for later in block.terminator.successors():
                    if later not in heads and (
                        head.setdefault(later, head[block]) is not head[block]
                        or (is_full and not later.is_loop_header)
                    ):
                        heads.add(later)
                        if later.is_loop_header:
                            break
                        head[later] = later
                else:
                    continue
                break
            if len(heads) == count:
                return head

    def live(self, block: BasicBlock) -> list[Local]:
        return [each for local in block.live for each in self.cursors.get(local, (local,))]

    def held_as(self, node: Expression) -> Held | None:
        """How an expression's value is held, or None if that is not yet known."""
        if isinstance(node, Const | Local):
            return held_constant(node) if isinstance(node, Const) else self.held.get(node)
        if not (isinstance(node, Call) and isinstance(node.callee, Const)):
            return Held.WORD
        operands = [held for each in node.arguments if (held := self.held_as(each))]
        if len(operands) < len(node.arguments):
            return None
        form = form_for(node.callee.value, None if node.spread else operands)
        return form.result if form else Held.WORD

    def _assignments(self) -> Iterator[tuple[Local, Held | None]]:
        for block in self.blocks:
            for step in block.instructions:
                if isinstance(step, ir.Assign) and step.target:
                    yield step.target, self.held_as(step.value)
                elif isinstance(step, ir.Append):
                    yield step.items, Held.WORD
            last = block.terminator
            if isinstance(last, ir.Jump):
                yield from zip(
                    last.target.parameters, map(self.held_as, last.arguments), strict=True
                )
            elif isinstance(last, ir.SamplePoint) and (
                law := native_scalar(last.form.distribution)
            ):
                yield last.resume.parameters[0], _OF_KIND[law[0].kind]  # type: ignore[attr-defined]
            else:
                for later in last.successors():
                    yield from ((local, Held.WORD) for local in later.parameters)

    def _infer(self) -> None:
        changed = True
        while changed:
            changed, counts = False, Counter[Local]()
            for local, held in self._assignments():
                counts[local] += 1
                if held and self.held.get(local) not in (held, Held.WORD):
                    self.held[local], changed = Held.WORD if local in self.held else held, True
        self.changing.update(local for local, count in counts.items() if count > 1)
