"""A Dirichlet process with a continuous base, seen as a restaurant.

Each draw becomes a choice of table, and for a new table a choice of its atom from the base. So the
draws that are equal take the moves of any restaurant.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import replace
from functools import cache
from typing import Any

from ....stdlib.distributions.categorical import Categorical
from ....stdlib.distributions.mixture import Mixture
from ....stdlib.random_processes import Restaurant
from ....stdlib.run_state import Run
from ....stdlib.values import Value, as_key
from ...runtime.pauses import ADDRESS, CALLER, DISTRIBUTION, LOG_WEIGHT, RESUME, Pause
from ...syntax.core_tree import Site

_INNER, ATOMS, _BASE = range(CALLER + 1, CALLER + 4)


def atom_site(site: Site) -> Site:
    """The site that stands for the choice of a new atom."""
    return replace(site, family="atom")


def is_atoms_or_base(law: Any) -> bool:
    """Whether a distribution is like a later draw of such a process."""
    if type(law) is not Mixture or len(law.components) != 2:
        return False
    atoms, base = law.components
    return type(atoms) is Categorical and not base.discrete and type(base) is not Mixture


def _as_restaurant(law: Any) -> tuple[Restaurant, list[Value], Any]:
    if not is_atoms_or_base(law) or not min(law.index.weights) > 0:
        return Restaurant(1.0), [], law
    (atoms, base), (seen, alpha) = law.components, law.index.weights
    tables = Restaurant(alpha)
    tables.seats = [seen * each / atoms.index.total for each in atoms.index.weights if each]
    tables.unused, tables.total = len(tables.seats), float(seen + alpha)
    return tables, [*atoms.support()], base


class SeatedAtoms:
    """A starter whose runs make the draws at some sites in that way."""

    def __init__(self, start: Callable[[Run], Pause], sites: Set[Site]) -> None:
        self.start, self.sites = start, sites
        self.resumers = cache(self._resumers)

    def __call__(self, run: Run) -> Pause:
        return self._outer(self.start(run))

    def _outer(self, inner: Pause) -> Pause:
        if not inner[RESUME]:
            return inner
        go_on, seat = self.resumers(inner[RESUME])
        if not seat:
            return go_on, *inner[ADDRESS : CALLER + 1], inner
        tables, atoms, base = _as_restaurant(inner[DISTRIBUTION])
        return seat, inner[ADDRESS], tables, inner[LOG_WEIGHT], inner[CALLER], inner, atoms, base

    def _resumers(self, resume: Any) -> tuple[Any, Any]:
        def go_on(run: Run, pause: Pause, value: Value) -> Pause:
            return self._outer(resume(run, pause[_INNER], value))

        def seat(run: Run, pause: Pause, table: int) -> Pause:
            if table < len(pause[ATOMS]):
                return go_on(run, pause, pause[ATOMS][table])
            return go_on, f"atom {pause[ADDRESS]}", pause[_BASE], 0.0, pause[CALLER], pause[_INNER]

        is_seated = resume.site in self.sites
        vars(go_on)["site"] = atom_site(resume.site) if is_seated else resume.site
        vars(seat)["site"] = resume.site
        return go_on, seat if is_seated else None

    def seated(self, run: Run, values: Iterable[Value]) -> Iterator[Value]:
        """The choices that stand for those of a run of the program itself."""
        pause = self(run)
        for value in values:
            if len(pause) > ATOMS:
                keys = [*map(as_key, pause[ATOMS]), as_key(value)]
                yield (table := keys.index(as_key(value)))
                pause = pause[RESUME](run, pause, table)
                if table < len(keys) - 1:
                    continue
            yield value
            pause = pause[RESUME](run, pause, value)
