"""The block IR: a function in continuation-passing style, as flat blocks for any back end.

`cps.py` makes the IR from the core tree. A `BlockFunction` is a list of `BasicBlock`s, each of
which runs its instructions in order and leaves by its terminator:

    (fn [n] (if (sample (flip 0.5)) n (inc (f n))))

    entry:             SamplePoint (flip 0.5) -> drawn       frame: n f
    drawn(heads):      Branch heads -> then, otherwise
    then:              Return n
    otherwise:         NonTailCall (f n) -> returned         frame: empty
    returned(value):   Return (inc value)

**Variables** are the core tree's `Local`s, and may be assigned more than once. A block reads only
its `parameters`, its `live` variables and what it assigns. So a back end may make each block a
function of those, or copy the block to where it is jumped to.

**Frames.** No stack is needed. A function is given its caller's frame, which is in scope in all
its blocks. A frame is an immutable record of a block, the caller's frame and that block's `live`
variables. Resuming a frame with a value runs the block with the value as its one parameter, and
may be done any number of times. Each `Suspension` makes a frame, and `Return` resumes the
caller's. `DEPTH` is the variable that counts calls, so that endless recursion can be stopped.

**Expressions** are core trees that always come back to their block. The analysis given to the
transform decides how large they are (`analysis/suspension.py`):

- Selective form makes blocks only where a run may pause. An expression is any tree that cannot
  pause, with its own branches, loops, calls and in-line draws. The Python back end takes this.
- Complete form leaves no control flow in expressions. Every operand is an atom, which is a `Const`
  or a `Local`, except that a scalar distribution written in place stays a call on atoms, so that
  no object need be made. The value of an `Assign` is an atom or one of:

      Global          the var's value
      Call            a constant that is not a function of the language, called on atoms
      Fn              a closure of its `captures`; `convert_function` gives a clause's blocks
      Collect         a lazy sequence of its `free` variables; `convert_generator` gives blocks

  Every sample, observe and factor is a terminator, where the back end pauses or goes straight on.

`mem`, the store, `catch` and the sequence functions are written in the language over primitives,
so they need nothing more. The transform itself calls two runtime functions: `unlink` makes the
sequence of what `Append` has gathered, and `must_call_eagerly` tests a function's effects.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from ...stdlib.errors import Position
from ..syntax import core_tree
from ..syntax.core_tree import Clause, Expression, Fn, Inlined, Local, in_order

DEPTH = Local("depth")
"""How many calls deep a function runs. Every function is given it, and a call passes one more."""


@dataclass(eq=False)
class BasicBlock:
    """Straight-line code. `live` holds the variables needed on entry, beside the parameters."""

    position: Position
    within: tuple[Inlined, ...] = ()
    parameters: tuple[Local, ...] = ()
    is_loop_header: bool = False
    instructions: list[Instruction] = field(default_factory=list)
    terminator: Terminator = field(init=False)
    live: tuple[Local, ...] = ()


@dataclass(eq=False)
class BlockFunction:
    """One clause of a function or query, or the generator of a lazy sequence.

    `closure` are the variables taken from the function's own value. A rest parameter is given its
    sequence ready made. The first block is the entry, and each block comes after all its
    predecessors, except those that go back to a loop header.
    """

    name: str
    parameters: tuple[Local, ...]
    closure: tuple[Local, ...]
    blocks: list[BasicBlock]


class BlockStep:
    """An instruction or a terminator."""

    def operands(self) -> Iterable[Expression]:
        """The expressions and variables that the step reads, in order."""
        return ()

    def results(self) -> tuple[Local, ...]:
        """The variables that the step assigns."""
        return ()


class Instruction(BlockStep):
    """A step that stays in its block."""


@dataclass(eq=False)
class Assign(Instruction):
    """Evaluates an expression. With no target, the value is dropped."""

    target: Local | None
    value: Expression

    def operands(self) -> Iterable[Expression]:
        return (self.value,)

    def results(self) -> tuple[Local, ...]:
        return (self.target,) if self.target else ()


@dataclass(eq=False)
class OpenCursor(Instruction):
    """Starts a walk over collections in lockstep. Only `NextRow` reads a cursor.

    Frames hold cursors, so advancing one must leave its copies where they were.
    """

    cursor: Local
    sources: tuple[Expression, ...]
    position: Position
    within: tuple[Inlined, ...]

    def operands(self) -> Iterable[Expression]:
        return self.sources

    def results(self) -> tuple[Local, ...]:
        return (self.cursor,)


@dataclass(eq=False)
class Append(Instruction):
    """Sets `items`, which starts as nil, to the pair of a value and the earlier `items`."""

    items: Local
    value: Expression

    def operands(self) -> Iterable[Expression]:
        return self.value, self.items


class LeaveTry(Instruction):
    """Pops the handler that the matching `EnterTry` pushed."""


class Terminator(BlockStep):
    """The end of a block."""

    def successors(self) -> tuple[BasicBlock, ...]:
        return ()


@dataclass(eq=False)
class Jump(Terminator):
    """Goes to a block, whose parameters take the arguments all at once."""

    target: BasicBlock
    arguments: tuple[Expression, ...] = ()

    def operands(self) -> Iterable[Expression]:
        return self.arguments

    def successors(self) -> tuple[BasicBlock, ...]:
        return (self.target,)


@dataclass(eq=False)
class Branch(Terminator):
    """Goes to `otherwise` if the test is nil or false. Neither arm has another predecessor."""

    test: Expression
    then: BasicBlock
    otherwise: BasicBlock

    def operands(self) -> Iterable[Expression]:
        return (self.test,)

    def successors(self) -> tuple[BasicBlock, ...]:
        return self.then, self.otherwise


@dataclass(eq=False)
class NextRow(Terminator):
    """Advances a cursor and gives `body` an item of each source, or goes to `done` at the end.

    Neither block has another predecessor.
    """

    cursor: Local
    body: BasicBlock
    done: BasicBlock

    def operands(self) -> Iterable[Expression]:
        return (self.cursor,)

    def successors(self) -> tuple[BasicBlock, ...]:
        return self.body, self.done


@dataclass(eq=False)
class EnterTry(Terminator):
    """Pushes the frame of `handler` on a stack in the run's memory, and goes to `body`.

    An exception, in this function or any that it calls, pops that frame and resumes it.
    """

    body: BasicBlock
    handler: BasicBlock

    def successors(self) -> tuple[BasicBlock, ...]:
        return self.body, self.handler


@dataclass(eq=False)
class Return(Terminator):
    """Resumes the caller's frame. In a query this ends the run, and in a generator the sequence."""

    value: Expression

    def operands(self) -> Iterable[Expression]:
        return (self.value,)


@dataclass(eq=False)
class TailCall(Terminator):
    """Calls any value, passing on the caller's frame.

    `known` is the function and clause that the callee is sure to run, where that can be told.
    """

    call: core_tree.Call
    known: tuple[Fn, Clause] | None

    def operands(self) -> Iterable[Expression]:
        return *self.call.children(), DEPTH


@dataclass(eq=False)
class Suspension(Terminator):
    """A terminator that makes the frame of `resume`, a block with no other predecessor."""

    resume: BasicBlock

    def successors(self) -> tuple[BasicBlock, ...]:
        return (self.resume,)


@dataclass(eq=False)
class NonTailCall(Suspension):
    """Calls any value, passing the new frame. `known` is as for `TailCall`."""

    call: core_tree.Call
    known: tuple[Fn, Clause] | None

    def operands(self) -> Iterable[Expression]:
        return *self.call.children(), DEPTH


@dataclass(eq=False)
class SamplePoint(Suspension):
    """Makes a random choice, and is resumed with the value chosen."""

    form: core_tree.Sample

    def operands(self) -> Iterable[Expression]:
        return self.form.children()


@dataclass(eq=False)
class ObservePoint(Suspension):
    """Scores a value, and is resumed with nil. With `is_last`, SMC does not pause."""

    form: core_tree.Observe
    is_last: bool

    def operands(self) -> Iterable[Expression]:
        return self.form.children()


@dataclass(eq=False)
class FactorPoint(Suspension):
    """Adds a log weight, and is resumed with nil. With `is_last`, SMC does not pause."""

    form: core_tree.Factor
    is_last: bool

    def operands(self) -> Iterable[Expression]:
        return self.form.children()


@dataclass(eq=False)
class YieldPoint(Suspension):
    """Gives a generator's next item, and is resumed with nil when another is wanted."""

    value: Expression

    def operands(self) -> Iterable[Expression]:
        return (self.value,)


def compute_liveness(blocks: list[BasicBlock]) -> None:
    """Set each block's `live`, by backward data flow until nothing changes."""
    live: dict[BasicBlock, set[Local]] = {block: set() for block in blocks}
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            needed = set[Local]().union(*(live[each] for each in block.terminator.successors()))
            for step in (block.terminator, *reversed(block.instructions)):
                needed.difference_update(step.results())
                needed.update(*(operand.free for operand in step.operands()))
            needed.difference_update(block.parameters)
            changed |= needed != live[block]
            live[block] = needed
    for block in blocks:
        block.live = in_order(live[block])
