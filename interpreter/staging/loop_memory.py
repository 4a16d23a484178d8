"""The atoms and the store that a loop's passes change, as further state of the loop."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from ...stdlib.mem_and_store import STORE
from ...stdlib.values import MISSING, Table, Value
from ..graph.symbolic_values import Atom, AtomKey, Refusal, held_values


class LoopMemory:
    def __init__(self, initial: Table) -> None:
        self.initial = initial
        self.keys: list[Hashable] = []
        """Of the entries that are carried from pass to pass."""

    def holding(self, values: Sequence[Value]) -> Table:
        """The memory from before the loop, with these values in the carried entries."""
        memory = self.initial
        for key, value in zip(self.keys, values, strict=True):
            memory = memory.put(key, value)
        return memory

    def values_in(self, memory: Table) -> list[Value]:
        return [memory.find(key, None) for key in self.keys]

    def carry_changes(self, memory: Table) -> list[Value]:
        """Carry also the other entries that a pass has changed, and give their first values."""
        added = [key for key in self._changed(memory) if self._is_carried(key)]
        self.keys += added
        return [self.initial.find(key, None) for key in added]

    def require_no_other_change(self, memory: Table, outputs: Iterable[Value]) -> None:
        """A pass may also have atoms of its own, if none is in the `outputs` that outlast it."""
        if others := set(self._changed(memory)):
            atoms = (each.key for each in held_values(outputs) if type(each) is Atom)
            own = all(type(key) is AtomKey and not self._is_carried(key) for key in others)
            if not own or not others.isdisjoint(atoms):
                raise Refusal("its passes change what the run remembers")

    def _changed(self, memory: Table) -> list[Hashable]:
        entries = () if memory is self.initial else memory.flat().items()
        changed = (key for key, value in entries if value is not self.initial.find(key))
        return [key for key in changed if key not in self.keys]

    def _is_carried(self, key: Hashable) -> bool:
        return key is STORE or (type(key) is AtomKey and self.initial.find(key) is not MISSING)
