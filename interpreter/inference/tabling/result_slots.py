"""Slots: stand-ins for values that a query only puts into its result."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ....stdlib import mem_and_store
from ....stdlib.core import associative, collections, control, sequences
from ....stdlib.errors import Unsupported
from ....stdlib.values import Map, Marker, Seq, Set, Value, Vector, map_of, realize, sequence_of
from ...compiler import ir
from ...runtime.loop_support import unlink
from ...syntax.core_tree import Call, Const, Expression, Local
from ...syntax.vars import code_cache

SLOT_COUNT = Marker("slot count")
_BUILDERS = {
    *(collections.vector, collections.make_list, collections.make_map, collections.vec),
    *(collections.assoc, collections.conj, collections.cons, unlink, control.unreduced),
    *(associative.zipmap, associative.into, associative.merge, sequences.concat, sequences.doall),
}
"""These put their arguments in a collection, and look into none but keys and collections."""


@dataclass(frozen=True)
class Slot:
    """A run numbers its slots in the order in which it fills them."""

    number: int


@code_cache
def unread_variables(function: ir.BlockFunction) -> frozenset[Local]:
    """The variables whose values are only built into what the function returns or predicts."""
    flows = [flow for block in function.blocks for flow in _flows(block)]
    read = {variable for variable, target in flows if target is _READ}
    while more := {variable for variable, target in flows if target in read} - read:
        read |= more
    return frozenset(variable for variable, _ in flows) - read


_READ = Local("read")


def _flows(block: ir.BasicBlock) -> Iterator[tuple[Local, Local | None]]:
    """Each use of a variable, with the variable that its value is built into, or `_READ`."""
    for step in (*block.instructions, block.terminator):
        uses: list[tuple[Expression, Local | None]] = [(each, _READ) for each in step.operands()]
        match step:
            case ir.Assign(target, Local() as value) | ir.Append(target, value):
                uses = [(value, target)]
            case ir.Assign(target, Call(Const(callee), arguments, spread=False)):
                if callee is mem_and_store.predict:
                    uses = [(arguments[0], _READ), (arguments[1], None)]
                elif callee is control.is_reduced:
                    uses = []
                elif any(callee is each for each in _BUILDERS):
                    uses = [(each, target) for each in arguments]
            case ir.Jump(header, arguments):
                uses = [*zip(arguments, header.parameters, strict=True)]
            case ir.Return(value):
                uses = [(value, None)]
        yield from ((variable, target) for node, target in uses for variable in node.free)


def with_slots_filled(value: Value, value_of: Callable[[Slot], Value]) -> Value:
    """A result with a value in place of each of its slots."""
    if type(value) is Slot:
        return value_of(value)
    if type(value) is Vector or isinstance(value, Seq):
        items = tuple(with_slots_filled(each, value_of) for each in realize(value))
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return Vector(items) if type(value) is Vector else sequence_of(items)
    if isinstance(value, Map | Set):
        for key in value.flat():
            with_slots_filled(key, _refuse_key)
    if isinstance(value, Map):
        entries = [(key, with_slots_filled(item, value_of)) for key, item in value.items()]
        return value if all(item is value.lookup(key) for key, item in entries) else map_of(entries)
    return value


def _refuse_key(_: Slot) -> Value:
    raise Unsupported("exact cannot write a random key as logic; use enumerate or smc")


def slots_in(value: Value) -> list[Slot]:
    found: dict[Slot, None] = {}
    with_slots_filled(value, lambda slot: found.setdefault(slot))
    return [*found]
