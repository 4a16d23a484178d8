"""Interacting particle MCMC (Rainforth and others, 2016).

A step is one sweep on each node. Some are conditional on a retained run and the rest are not, and
each retained run is then replaced from its own node or a free one, in proportion to their
estimates of the evidence. A node's draws are weighted by its chance of being picked.
"""

from __future__ import annotations

from math import exp, log
from typing import Any

from ....stdlib.numeric import INF
from ....stdlib.options import real, whole
from ....stdlib.random import Source
from ....stdlib.values import Value, truthy
from ....stdlib.weights import dominant
from ...compiler.programs import Model
from ...results.draws import Draws
from ...runtime.pauses import Mode, Pause
from .sweeps import ParticleChain, Sweep, evenly


class IPMCMC(ParticleChain):
    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_particles: int = 2,
        number_of_nodes: int = 32,
        number_of_csmc_nodes: int | None = None,
        all_particles: bool = True,
        pool: Value = None,
    ) -> None:
        """`pool` is Anglican's choice of threads, which changes nothing here."""
        super().__init__(model, source, Mode.WEIGHTS)
        self.size = int(real(number_of_particles, "number_of_particles", 2))
        self.nodes = int(real(number_of_nodes, "number_of_nodes", 2))
        conditional = number_of_csmc_nodes or self.nodes // 2
        conditional = whole(conditional, "number_of_csmc_nodes", 1, self.nodes - 1)
        self.retained: list[list[Pause]] = [[] for _ in range(conditional)]
        self.all_particles = truthy(all_particles)

    @classmethod
    def suggested(cls, draws: int) -> dict[str, Any]:
        return {**super().suggested(draws // 2), "number_of_nodes": 4}

    def sweeps(self) -> list[Sweep]:
        """One sweep for each node, the conditional ones first. They do not depend on each other."""
        free: list[list[Pause]] = [[]] * (self.nodes - len(self.retained))
        return [Sweep(self, self.size, path).complete() for path in self.retained + free]

    def interact(self, sweeps: list[Sweep]) -> list[float]:
        """Replace each retained run in turn. Gives each node's mean chance of being picked."""
        count, chances = len(self.retained), [0.0] * self.nodes
        free = list(range(count, self.nodes))
        for own in range(count):
            nodes = [*free, own]
            logs = dominant([sweeps[node].log_evidence for node in nodes])[1].tolist()
            if (top := max(logs)) == -INF:
                continue
            total = sum(shares := [exp(each - top) for each in logs])
            for node, share in zip(nodes, shares, strict=True):
                chances[node] += share / total / count
            self.retained[own] = sweeps[nodes.pop(evenly(shares, 1, self.source)[0])].path()
            free = nodes
        return chances

    def weighted_step(self) -> list[tuple[Pause, float]]:
        sweeps = self.sweeps()
        draws: list[tuple[Pause, float]] = []
        for sweep, chance in zip(sweeps, self.interact(sweeps), strict=True):
            if chance and self.all_particles:
                scale = log(chance) - log(sum(sweep.shares))
                pairs = zip(sweep.lineages, sweep.shares, strict=True)
                draws += [(lineage[0], scale + log(share)) for lineage, share in pairs if share]
            elif chance:
                draws.append((sweep.ends(1)[0], log(chance)))
        return draws

    def advance(self, count: int, thin: int = 1) -> Draws:
        draws: list[tuple[Pause, float]] = []
        with self.running():
            while len(draws) < count:
                draws += [self.weighted_step() for _ in range(thin)][-1]
            ends, log_weights = zip(*draws, strict=True)
            return self.weighted(ends, log_weights, 0)
