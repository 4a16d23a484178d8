"""`rjmcmc` in machine code."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ....stdlib.distributions import Scalar
from ....stdlib.values import Value
from ...native.refusals import cannot_run
from ...posterior.draws import Draws
from ...runtime.pauses import DISTRIBUTION, Pause
from ...syntax.core_tree import Site
from ..core.sampler import Control
from ..structural.chain import Held
from ..structural.dirichlet_atoms import atom_site
from ..structural.rjmcmc import RJMCMC
from .derived_chain import ChainMachine, NativeChain
from .runner import NativeRunner, histories_of


class NativeRJMCMC(RJMCMC, NativeRunner):
    shortest_burn, longest_burn = 250, 5000
    most_seeking_runs = 10 * RJMCMC.most_seeking_runs

    def crossings_a_run(self, runs: int) -> float:
        """Less what the kernels would cost under CPython, which is about three for each choice."""
        return max(super().crossings_a_run(runs) - 3 * self.outline.choices - 10, 0)

    def new_chain(self, replicas: int) -> NativeChain:
        outline = self.outline
        atoms = (outline.numbers.get(atom_site(site), 0) for site in outline.atoms)
        bases = (pause for site in atoms for run in outline.runs for pause in run.pauses_at(site))
        if not all(isinstance(pause[DISTRIBUTION], Scalar) for pause in bases):
            raise cannot_run("the moves of a Dirichlet process with such a base")
        self.machine = ChainMachine(self.code, self.run, self.native_source)
        return NativeChain(self.machine, self.outline.numbers, replicas)

    def count_work(self) -> float:
        """A replay runs the simplest code, and a kernel's call into Python is worth many events."""
        return 0.7 * self.chain.total_work + 15 * self.machine.crossings

    def held_values(self, values: Iterable[Value]) -> list[Held]:
        return [*map(self.code.constants.keep, values)]

    def failed_site(self, end: Held) -> Site:
        return self.failure(end)

    def read_draws(self, outcomes: Any) -> Draws:
        return self.native_draws(self.machine, outcomes)

    def read_histories(self, values: Any, stops: Any) -> list[Any]:
        return histories_of(self.machine, np.array(values), stops.tolist())

    def read_end(self, end: Held) -> Pause:
        return self.machine.python_end(int(end), with_memos=self.lends_memory)

    def interim(self, control: Control) -> Draws:
        return super().interim(control) if self.machine.is_intact else Draws([])
