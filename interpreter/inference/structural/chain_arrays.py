"""Making and growing the arrays of a chain, which only Python does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....stdlib.numeric import INF
from .chain import END, MOST_ARGUMENTS, MOST_ITEMS, MOST_LABELS, Chain, ChainFields
from .local_moves import LARGEST_BLOCK, SNAPSHOTS, STRUCTURES
from .mixture_sweeps import SPARES
from .partitions import MOST_COMPONENTS
from .surrogate_fields import SurrogateFields
from .sweeps import NOT_BEGUN

FIELD_TYPES: dict[str, str] = ChainFields.__annotations__ | SurrogateFields.__annotations__
_ENTRIES = "pauses values addresses sites roles hits weights scores surpluses"
_FOR_EACH_ENTRY = """edited wanted skipped kept order ghosts visits links ordinals segments
    customers labels shifts"""
_SLOTS = "slot_stamps slot_keys slot_firsts slot_heads slot_lasts"
_FOR_EACH_TABLE = "numbers old_dishes table_order table_weights table_priors table_fits table_steps"
_FIXED_LENGTHS = dict.fromkeys(_FOR_EACH_TABLE.split(), MOST_ITEMS) | {
    "label_logs": 2 * MOST_LABELS, "arguments": MOST_ARGUMENTS, "origins": 2 * MOST_ITEMS,
    "archive": STRUCTURES * SNAPSHOTS * LARGEST_BLOCK, "archived": STRUCTURES, "spares": SPARES,
    "sizes": 2, "deaths": 2, "parents": 2, "best_ends": 1, "portions": MOST_ITEMS,
    "components": MOST_COMPONENTS, "size_logs": MOST_COMPONENTS, "table_logs": MOST_COMPONENTS,
}  # fmt: skip


class HostedChain(Chain):
    """A chain as Python holds it, with room for so many replicas."""

    def __init__(self, replicas: int) -> None:
        for name, kind in FIELD_TYPES.items():
            if kind.startswith("list"):
                self.allocate(name, _FIXED_LENGTHS.get(name, 0))
            else:
                setattr(self, name, 0.0 if kind == "float" else 0)
        self.replicas = replicas if replicas > 1 else 0
        for name in ("replica_counts", "replica_powers"):
            self.allocate(name, self.replicas)
        self.needed_room, self.power, self.best = 32, 1.0, -INF
        self.rung, self.move = -1, NOT_BEGUN
        self.grow_arrays()
        self.roles[0], self.rung = END, 0

    def new_array(self, kind: str, length: int) -> Any:
        """Zeros of a type that is written as in `ChainFields`."""
        raise NotImplementedError

    def allocate(self, name: str, length: int) -> None:
        setattr(self, name, self.new_array(FIELD_TYPES[name], length))

    def fill(self, name: str, numbers: Sequence[Any]) -> None:
        self.allocate(name, len(numbers))
        getattr(self, name)[:] = numbers

    def _lengthen(self, name: str, length: int) -> None:
        old = getattr(self, name)
        self.allocate(name, length)
        getattr(self, name)[: len(old)] = old

    def spans(self) -> list[tuple[int, int]]:
        """The region and the number of entries of each run that it holds."""
        stored = ((2 + each, self.replica_counts[each] + 1) for each in range(self.replicas))
        return [(0, self.count + 1), *stored]

    def grow_arrays(self) -> None:
        if self.needed_room > self.room:
            room = 2 << self.needed_room.bit_length()
            for name in _ENTRIES.split():
                old = getattr(self, name)
                self.allocate(name, (2 + self.replicas) * room)
                for region, count in self.spans() if self.room else ():
                    entries = old[region * self.room : region * self.room + count]
                    getattr(self, name)[region * room : region * room + count] = entries
            for name in _FOR_EACH_ENTRY.split():
                self._lengthen(name, 2 * room)
            for name in _SLOTS.split():
                self.allocate(name, 4 * room)
            self.room = room
        if self.needed_logs > len(self.item_logs):
            for name in ("item_logs", "likelihoods", "dishes", "dish_pauses", "basis_totals"):
                self.allocate(name, 2 * self.needed_logs)
        if self.needed_histories > len(self.histories):
            self._lengthen("histories", 2 * self.needed_histories)
