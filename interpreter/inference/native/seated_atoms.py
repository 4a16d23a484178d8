"""The draws of a Dirichlet process as choices of a table and an atom, in machine code.

`structural/dirichlet_atoms.py` says why. Each such choice has a pause that holds the real one.
"""

from __future__ import annotations

from ...native import words as w
from ...native.linkage import allocate, routine
from ...native.runtime.distributions import restaurant
from ...native.runtime.processes import ATOMS, BASE, TABLES
from ...native.words import Word, at, below, fields_of, floats_at

SEATING, FURNISHING = 1, 2
"""The CODE of the pauses for a table and for an atom."""
ATOM_FORMS = w.MOST_FORMS // 2
"""Added to the number of a form, for the choice of an atom."""
INNER = w.LIVE


def _pause_around(machine: int, inner: Word, code: int, law: Word) -> Word:
    is_atom = int(code == FURNISHING)
    pause = allocate(machine, w.FRAME, 3, INNER + 1, w.form_of(inner) + ATOM_FORMS * is_atom)
    at(pause)[w.CODE], at(pause)[w.ADDRESS] = code, at(inner)[w.ADDRESS] + is_atom
    floats_at(pause)[w.LOG_WEIGHT] = 0.0 if is_atom else floats_at(inner)[w.LOG_WEIGHT]
    at(pause)[w.WAITING], at(pause)[w.STATE] = at(inner)[w.WAITING], at(inner)[w.STATE]
    at(pause)[w.DISTRIBUTION], at(pause)[INNER] = law, inner
    return pause


@routine
def seating_pause(machine: int, inner: Word) -> Word:
    law = at(inner)[w.DISTRIBUTION]
    is_later = w.kind_of(law) == w.ATOM_DRAW
    tables = at(law)[TABLES] if is_later else restaurant(machine, w.ZERO + 1)
    return _pause_around(machine, inner, SEATING, tables)


@routine
def atom_pause(machine: int, inner: Word) -> Word:
    law = at(inner)[w.DISTRIBUTION]
    base = at(law)[BASE] if w.kind_of(law) == w.ATOM_DRAW else law
    return _pause_around(machine, inner, FURNISHING, base)


def atom_at(seating: Word, table: Word) -> Word:
    """The atom of a table, or nil for a new one."""
    law = at(at(seating)[INNER])[w.DISTRIBUTION]
    if w.kind_of(law) != w.ATOM_DRAW:
        return w.NIL
    atoms = fields_of(at(law)[ATOMS])
    return atoms[table - w.ZERO] if below(table - w.ZERO, len(atoms)) else w.NIL
