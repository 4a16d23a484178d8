"""The chain of `rjmcmc` in machine code. Its fields are one block of words, which Python fills
before each call and reads after it."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.distributions.integers import Bernoulli, UniformDiscrete
from ...llvm import FLOATS, INTS, Ints
from ...native import words as w
from ...native.arenas import ArraysFull
from ...native.linkage import call_slot, in_python, reserve_slots, routine
from ...native.machine import Machine
from ...native.runtime import calls, distributions
from ...native.runtime.distributions import BOOLEAN, PARTS, REAL, RUNNING, SEATS, TRAITS, parameter
from ...native.runtime.equality import hash_of
from ...native.runtime.gaussians import SIZE, count_items, read_numbers
from ...native.runtime.memory import KEY_ARGUMENTS
from ...native.runtime.vectors import blank_vector, flat, is_sequential, tree_item
from ...native.words import Word, array_at, at, floats_at, items_of, kind_of, size_of
from ...syntax.core_tree import Site
from ..structural import sweeps
from ..structural.array_values import count_shares
from ..structural.chain import MOST_ARGUMENTS
from ..structural.chain_arrays import FIELD_TYPES, HostedChain
from ..structural.dirichlet_atoms import atom_site
from ..structural.replay import replay
from ..tempering.ladder import Ladder
from . import trace as t
from .chains import is_continuous_law
from .runner import outcome_of
from .seated_atoms import ATOM_FORMS, FURNISHING, INNER, SEATING, atom_at, atom_pause, seating_pause

_UNIFORM, _BERNOULLI = map(distributions.family_code, (UniformDiscrete, Bernoulli))
_UNKNOWN = -1
_ARRAYS = [name for name, kind in FIELD_TYPES.items() if kind.startswith("list")]
_ARRAYS.append("site_numbers")
_SCALARS = [name for name in FIELD_TYPES if name not in _ARRAYS]
_SCALAR_BLOCK = struct.Struct("".join("d" if FIELD_TYPES[x] == "float" else "q" for x in _SCALARS))


def _law(pause: Word) -> Word:
    return at(pause)[w.DISTRIBUTION]


class ChainCode(NamedTuple):
    """A chain as machine code sees it. Each of its fields is added below, as a property."""

    machine: int
    block: int

    nothing = w.NIL  # type: ignore[misc]

    @property
    def source(self) -> Any:
        return w.source_in(self.machine)

    def start(self: Any) -> Word:
        pause = calls.start(self.machine)
        return _seated(self.machine, self.block, pause) if self.has_atoms else pause

    def resume(self: Any, pause: Word, value: Word) -> Word:
        if self.has_atoms:
            return _resume_seated(self.machine, self.block, pause, value)
        return calls.resume(self.machine, pause, value)

    def is_seating(self, pause: Word) -> bool:
        return at(pause)[w.CODE] == SEATING

    def atom_at(self, pause: Word, table: Word) -> Word:
        return atom_at(pause, table)

    def has_ended(self, pause: Word) -> bool:
        return calls.has_ended(pause)

    def outcome_of(self, end: Word) -> Word:
        return outcome_of(end)

    def weight_of(self, pause: Word) -> float:
        return floats_at(pause)[w.LOG_WEIGHT]

    def hits_of(self, pause: Word, earlier: int) -> int:
        return calls.hits_at(pause)

    def address_of(self, pause: Word) -> int:
        return at(pause)[w.ADDRESS]

    def site_of(self: Any, pause: Word) -> int:
        site: int = self.site_numbers[w.form_of(pause)]
        return (
            site if site != _UNKNOWN else in_python(self.machine, "number_site", w.form_of(pause))
        )

    def is_memoised(self, pause: Word) -> bool:
        return at(at(pause)[w.STATE])[w.SCOPE] != w.NIL

    def read_arguments(self, pause: Word) -> int:
        return _read_arguments(self.machine, self.block, at(at(pause)[w.STATE])[w.SCOPE])

    def is_within(self, pause: Word, node: Word) -> bool:
        frame, goal = at(pause)[w.WAITING], at(node)[w.WAITING]
        while (frame != goal) & (frame != w.NIL):
            frame = at(frame)[w.CALLER]
        return frame == goal

    def has_same_state(self, pause: Word, other: Word) -> bool:
        return t.same_records(self.machine, pause, other, w.WAITING, 4)

    def has_same_law(self, pause: Word, other: Word) -> bool:
        return t.has_same_parameters(_law(pause), _law(other))

    def has_same_family(self, pause: Word, other: Word) -> bool:
        return t.is_kept(pause, other)

    def draw(self, pause: Word) -> Word:
        return distributions.draw(self.machine, _law(pause))

    def score(self, pause: Word, value: Word) -> float:
        return distributions.score(self.machine, _law(pause), value)

    def count_hits(self, pause: Word, value: Word) -> int:
        return t.hits_by_choice(self.machine, _law(pause), value)

    def has_density(self, pause: Word) -> bool:
        kind, traits = at(_law(pause))[0] & 255, TRAITS[at(_law(pause))[w.METHODS]]
        return bool((kind == w.MIXTURE) | ((kind == w.SCALAR) & (traits & REAL != 0)))

    def can_step(self, pause: Word, value: Word) -> bool:
        kind = at(_law(pause))[0] & 255
        if (kind == w.OBJECT) & w.is_float(value) & (at(_law(pause))[w.FAMILY] != 0):
            is_continuous = in_python(self.machine, is_continuous_law, _law(pause)) == w.TRUE
            return is_continuous and self.count_hits(pause, value) == 0
        return w.is_number(value) & (
            (kind == w.SCALAR) | (kind == w.DISCRETE) | (kind == w.MIXTURE)
        )

    def count_labels(self, pause: Word) -> int:
        law = _law(pause)
        kind = at(law)[0] & 255
        if (kind == w.DISCRETE) | (kind == w.CATEGORICAL):
            return size_of(at(law)[RUNNING]) >> 1
        if kind == w.RESTAURANT:
            return size_of(at(law)[SEATS])
        if kind != w.SCALAR:
            return 0
        if at(law)[w.FAMILY] == _UNIFORM:
            high = parameter(self.machine, at(law)[w.PARAMETERS + 1])
            return int(high - parameter(self.machine, at(law)[w.PARAMETERS]))
        is_binary = (TRAITS[at(law)[w.METHODS]] & BOOLEAN != 0) | (at(law)[w.FAMILY] == _BERNOULLI)
        return 2 if is_binary else 0

    def label_at(self, pause: Word, place: int) -> Word:
        law = _law(pause)
        if at(law)[0] & 255 == w.CATEGORICAL:
            return tree_item(self.machine, at(at(law)[PARTS])[w.KEYS], place)
        if at(law)[w.FAMILY] == _UNIFORM:
            return int(parameter(self.machine, at(law)[w.PARAMETERS])) + place + w.ZERO
        return place + (w.FALSE if TRAITS[at(law)[w.METHODS]] & BOOLEAN != 0 else w.ZERO)

    def count_shares(self, pause: Word) -> int:
        kind = at(_law(pause))[0] & 255
        if kind == w.OBJECT:
            return in_python(self.machine, count_shares, _law(pause)) - w.ZERO
        return at(_law(pause))[SIZE] if kind == w.DIRICHLET else 0

    def read_shares(self: Any, value: Word) -> int:
        count, address = count_items(value), w.address_of(self.portions)
        fits = count <= len(self.portions) and read_numbers(self.machine, value, count, address)
        return count if fits else 0

    def from_shares(self: Any, count: int) -> Word:
        shares = blank_vector(self.machine, count)
        for place in range(count):
            items_of(shares)[place] = w.box_float(self.portions[place])
        return shares

    def is_float(self, value: Word) -> bool:
        return w.is_float(value)

    def is_int(self, value: Word) -> bool:
        return w.is_int(value)

    def is_compound(self, value: Word) -> bool:
        return w.is_record(value)

    def is_same(self, value: Word, other: Word) -> bool:
        return value == other

    def float_of(self, value: Word) -> float:
        return w.unbox_float(value)

    def int_of(self, value: Word) -> int:
        return value - w.ZERO

    def from_float(self, number: float) -> Word:
        return w.box_float(number)

    def from_int(self, number: int) -> Word:
        return max(min(number, w.LARGEST_INT), -w.LARGEST_INT) + w.ZERO

    def call_on_law(self, function: Any, pause: Word, value: Word, other: Word) -> Word:
        return in_python(self.machine, function, _law(pause), value, other)

    def start_tape(self: Any) -> None:
        at(self.machine)[w.TAPE] = w.address_of(self.tape)
        at(self.machine)[w.TAPE_END] = w.address_of(self.tape) + 8 * len(self.tape)

    def stop_tape(self: Any) -> int:
        at(self.machine)[w.TAPE_END] = 0
        return (at(self.machine)[w.TAPE] - w.address_of(self.tape)) >> 3

    def checkpoint(self) -> None:
        at(self.machine)[w.TAPE_END] = 0
        calls.checkpoint(self.machine)
        calls.burn_fuel(self.machine, 0, 0)

    def mark_memory(self) -> int:
        return at(self.machine)[w.TOP]

    def free_memory(self, mark: int) -> None:
        at(self.machine)[w.TOP] = mark

    def grow(self) -> None:
        in_python(self.machine, "grow_arrays")

    def replay(self, first: int) -> float:
        return _replay(self.machine, self.block, first)

    def run_kernel(self, kernel: int, subject: int) -> bool:
        return call_slot(self.machine, _FIRST_KERNEL + kernel, self.block, subject) != 0


def _scalar_field(place: int, kind: str) -> property:
    def words(chain: ChainCode) -> Any:
        return (floats_at if kind == "float" else at)(chain.block)

    def read(chain: ChainCode) -> Any:
        return words(chain)[place].to(bool) if kind == "bool" else words(chain)[place]

    return property(read, lambda chain, value: words(chain).store(place, value))


def _array_field(place: int, kind: str | None) -> property:
    def read(chain: ChainCode) -> Any:
        address, length = at(chain.block)[place], at(chain.block)[place + 1]
        return array_at(address, FLOATS if kind == "list[float]" else INTS, length)

    return property(read)


for _place, _name in enumerate(_SCALARS):
    setattr(ChainCode, _name, _scalar_field(_place, FIELD_TYPES[_name]))
for _place, _name in enumerate(_ARRAYS):
    setattr(ChainCode, _name, _array_field(len(_SCALARS) + 2 * _place, FIELD_TYPES.get(_name)))
_view: Any = ChainCode


@routine
def _seated(machine: int, block: int, pause: Word) -> Word:
    chain = _view(machine, block)
    is_draw = not chain.has_ended(pause) and chain.is_seated[chain.site_of(pause)] != 0
    return seating_pause(machine, pause) if is_draw else pause


@routine
def _resume_seated(machine: int, block: int, pause: Word, value: Word) -> Word:
    code = at(pause)[w.CODE]
    if code == SEATING:
        value = atom_at(pause, value)
        if value == w.NIL:
            return atom_pause(machine, at(pause)[INNER])
    inner = at(pause)[INNER] if (code == SEATING) | (code == FURNISHING) else pause
    return _seated(machine, block, calls.resume(machine, inner, value))


def _add_leaf(machine: int, block: int, count: int, leaf: Word) -> int:
    if count == MOST_ARGUMENTS:
        return count
    is_natural = w.is_int(leaf) & (leaf >= w.ZERO)
    arguments = _view(machine, block).arguments
    arguments[count] = leaf - w.ZERO if is_natural else hash_of(machine, leaf) | -1 << 63
    return count + 1


@routine
def _read_arguments(machine: int, block: int, scope: Word) -> int:
    count = 0
    for place in range(KEY_ARGUMENTS, size_of(scope) if scope != w.NIL else 0):
        argument = at(scope)[place]
        if is_sequential(kind_of(argument)) and at(argument)[w.COUNT] <= MOST_ARGUMENTS:
            for leaf in items_of(flat(machine, argument)):
                count = _add_leaf(machine, block, count, leaf)
        else:
            count = _add_leaf(machine, block, count, argument)
    return count


@routine
def _replay(machine: int, block: int, first: int) -> float:
    return replay(_view(machine, block), first)


def _as_routine(kernel: Callable[..., bool]) -> Callable[..., bool]:
    def run_kernel(machine: int, block: int, subject: int) -> bool:
        return kernel(_view(machine, block), subject)

    return run_kernel


_FIRST_KERNEL = reserve_slots(*map(_as_routine, sweeps.KERNELS))


def _perform(machine: int, block: int, kernel: int, subject: int) -> int:
    return int(sweeps.perform(_view(machine, block), kernel, subject))


def _take_sweeps(machine: int, block: int, ladder: Ladder) -> None:
    sweeps.take_sweeps(_view(machine, block), ladder)


class ChainMachine(Machine):
    """A machine that also tells its chain the number of each form's site, when first asked."""

    numbered_sites: Mapping[Site, int]
    site_numbers: Ints

    def number_site(self, form: int) -> int:
        site = self.program.sites[form % ATOM_FORMS]
        site = atom_site(site) if form >= ATOM_FORMS else site
        number = self.site_numbers[form] = self.numbered_sites.get(site, 0)
        return number


class NativeChain(HostedChain):
    def __init__(self, machine: ChainMachine, sites: Mapping[Site, int], replicas: int) -> None:
        self.block = np.zeros(len(_SCALARS) + 2 * len(_ARRAYS), np.int64)
        super().__init__(replicas)
        self.machine, machine.numbered_sites = machine, sites
        self.site_numbers = machine.site_numbers = np.full(w.MOST_FORMS, _UNKNOWN)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if type(value) is np.ndarray and name in _ARRAYS:
            place = len(_SCALARS) + 2 * _ARRAYS.index(name)
            self.block[place : place + 2] = value.ctypes.data, len(value)

    def new_array(self, kind: str, length: int) -> Any:
        return np.zeros(length, np.float64 if kind == "list[float]" else np.int64)

    def _read_block(self) -> None:
        vars(self).update(zip(_SCALARS, _SCALAR_BLOCK.unpack_from(self.block.data), strict=True))

    def _roots(self) -> list[Any]:
        self._read_block()
        spans = [slice(at * self.room, at * self.room + count) for at, count in self.spans()]
        entries = [held[span] for span in spans for held in (self.pauses, self.values)]
        return [*entries, self.outcomes, self.histories[: self.written], self.best_ends]

    def _drive(self, driver: Callable[..., Any], *arguments: Any) -> int:
        self.machine.roots = self._roots
        try:
            while True:
                _SCALAR_BLOCK.pack_into(self.block.data, 0, *map(vars(self).get, _SCALARS))
                try:
                    return self.machine.call(driver, self.block.ctypes.data, *arguments)
                except ArraysFull:
                    self._read_block()
                    self.grow_arrays()
        finally:
            self.machine.roots = tuple
            self._read_block()

    def perform(self, kernel: int, subject: int = 0) -> bool:
        return bool(self._drive(_perform, kernel, subject))

    def take_sweeps(self, ladder: Ladder) -> None:
        self._drive(_take_sweeps, ladder)
