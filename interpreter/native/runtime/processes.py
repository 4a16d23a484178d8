"""Random processes as records: a restaurant, and a Dirichlet process whose base is a density."""

from __future__ import annotations

from ....stdlib import random_processes
from ....stdlib.numeric import INF
from ..linkage import in_python, new_record, reserve_slots, routine
from ..primitive_table import native
from ..words import (
    ATOM_DRAW,
    ATOM_PROCESS,
    EMPTY_NODE,
    FAMILY,
    METHODS,
    NIL,
    RESTAURANT,
    SCALAR,
    ZERO,
    Word,
    at,
    below,
    fields_of,
    floats_at,
    is_float,
    is_number,
    kind_of,
    size_of,
    to_float,
    unbox_float,
)
from .distributions import (
    ALPHA,
    REAL,
    SEATS,
    TABLE_METHODS,
    TOTAL,
    TRAITS,
    draw,
    python_density,
    python_score,
    restaurant,
)
from .equality import mixed
from .vectors import new_node

TABLES, ATOMS, BASE = range(3, 6)
"""Of an ATOM_PROCESS, or the ATOM_DRAW that it produces: a restaurant, and each table's atom."""


@routine
def try_dirichlet_process(machine: int, alpha: Word, base: Word) -> Word:
    if kind_of(base) != SCALAR or TRAITS[at(base)[METHODS]] != REAL:
        return NIL
    if not (is_number(alpha) and 0.0 < to_float(alpha) < INF):
        return NIL
    tables = restaurant(machine, alpha)
    return new_record(machine, ATOM_PROCESS, 2, at(base)[FAMILY], 0, tables, EMPTY_NODE, base)


@native(random_processes.DirichletProcess)
def dirichlet_process(machine: int, alpha: Word, base: Word) -> Word:
    made = try_dirichlet_process(machine, alpha, base)
    return (
        made if made != NIL else in_python(machine, random_processes.DirichletProcess, alpha, base)
    )


def _draw_atom(machine: int, record: Word) -> Word:
    table, atoms = draw(machine, at(record)[TABLES]) - ZERO, fields_of(at(record)[ATOMS])
    return atoms[table] if table < len(atoms) else draw(machine, at(record)[BASE])


_ATOM_METHODS = reserve_slots(_draw_atom, python_density, python_score)


@routine
def _produce_other(machine: int, process: Word) -> Word:
    if kind_of(process) != ATOM_PROCESS:
        return in_python(machine, random_processes.produce, process)
    fields = at(process)
    if size_of(fields[ATOMS]) == 1:
        return fields[BASE]
    family = fields[FAMILY] | 1
    return new_record(
        machine, ATOM_DRAW, 2, family, _ATOM_METHODS, fields[TABLES], fields[ATOMS], fields[BASE]
    )


@native(random_processes.produce)
def produce(machine: int, process: Word) -> Word:
    return process if kind_of(process) == RESTAURANT else _produce_other(machine, process)


def _lengthened(machine: int, node: Word, place: int, item: Word) -> Word:
    """A copy of a node, with an item added if a place is the one after its last."""
    old = fields_of(node)
    new = new_node(machine, max(len(old), place + 1))
    at(new)[1 + place] = item
    for each in range(len(old)):
        at(new)[1 + each] = old[each]
    return new


def _seated(machine: int, tables: Word, table: int) -> Word:
    seats = _lengthened(machine, at(tables)[SEATS], table, ZERO)
    at(seats)[1 + table] += 1
    family, total, alpha = at(tables)[FAMILY], floats_at(tables)[TOTAL] + 1.0, at(tables)[ALPHA]
    return new_record(machine, RESTAURANT, 3, family, TABLE_METHODS, total, alpha, seats)


@native(random_processes.absorb)
@routine
def absorb(machine: int, process: Word, x: Word) -> Word:
    fields = at(process)
    if kind_of(process) == RESTAURANT and below(x - ZERO, size_of(fields[SEATS])):
        return _seated(machine, process, x - ZERO)
    if (kind_of(process) != ATOM_PROCESS) | (not (is_float(x) and abs(unbox_float(x)) > 0.0)):
        return in_python(machine, random_processes.absorb, process, x)
    table, atoms, family = 0, fields[ATOMS], fields[FAMILY]
    while table < size_of(atoms) - 1 and at(atoms)[1 + table] != x:
        table += 1
    if table == size_of(atoms) - 1:
        atoms, family = _lengthened(machine, atoms, table, x), family + mixed(x)
    tables = _seated(machine, fields[TABLES], table)
    return new_record(machine, ATOM_PROCESS, 2, family, 0, tables, atoms, fields[BASE])
