"""Interacting particle MCMC (Rainforth and others, 2016).

A step is one sweep on each node. Some are conditional on a retained run and the rest are not, and
each retained run is then replaced from its own node or a free one, in proportion to their
estimates of the evidence. A node's draws are weighted by its chance of being picked.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from math import exp, log
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ....stdlib.keyword_options import real, whole
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.run_state import RUN
from ....stdlib.values import Value, truthy
from ....stdlib.weights import LogWeight, Weights, resample_list
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws, concatenate
from ...posterior.kept_choices import chosen_in
from ...runtime.pauses import HISTORY, LOG_JOINT, RESULT, Mode, Pause
from ..core.initial_values import by_name
from ..core.particles import Sweep
from ..core.sampler import Control, Steps
from ..traces.backend import new_paths
from ..traces.initial_runs import initial_path
from ..traces.populations import RunPopulation
from ..traces.runner import Runner
from .particle_mcmc import ParticleChain
from .sweep_sampler import equally_weighted

Piece = tuple[int, bytearray]
"""A node's number, and whether it was conditional at each step up to the one wanted."""


class NodeSweep(NamedTuple):
    """What one node's sweep gave. `shares` add up to one, and are empty if it died out."""

    log_evidence: LogWeight
    ends: list[Pause]
    shares: list[float]

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling would recurse down each history's links.
        ends = [
            (*end[:HISTORY], chosen_in(end[HISTORY] or ()), end[LOG_JOINT]) for end in self.ends
        ]
        return NodeSweep, (self.log_evidence, ends, self.shares)


class SMCNode(Runner):
    def __init__(self, model: Model, source: Source) -> None:
        super().__init__(model, source, Mode.WEIGHTS)
        self.search.found = True  # It is for the chain to give up, when every node fails.
        self.last: RunPopulation | None = None
        """The population of its last sweep, unless that died out."""
        self.steps = 0

    def first_path(self, initial: Value) -> list[Pause]:
        return initial_path(self, by_name(initial), Mode.WEIGHTS)


class SMCNodes:
    """Calling it does a piece. Nodes swap roles and never runs, so each can stay on one worker,
    and one that is lost is made again from its seed and its roles."""

    def __init__(
        self,
        kind: type[SMCNode],
        model: Model,
        seed: int,
        size: int,
        all_particles: bool,
        initial: Value,
    ) -> None:
        self.settings = kind, model, seed, size, all_particles, initial
        self.nodes: dict[int, SMCNode] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return SMCNodes, self.settings

    def __call__(self, piece: Piece) -> NodeSweep:
        (number, roles), (kind, model, seed, size, all_particles, initial) = piece, self.settings
        node = self.nodes.pop(number, None)
        if node is None or node.steps >= len(roles):
            node = kind(model, Source(np.random.SeedSequence(seed, spawn_key=(number,))))
        token = RUN.set(node.run)
        try:
            for conditional in roles[node.steps :]:
                path = node.last.drawn_path() if conditional and node.last else ()
                if initial and conditional and not path:
                    path = node.first_path(initial)
                paths = new_paths(node, size, path)
                sweep = Sweep(paths, node.source.uniform, node.search)
                node.last = paths if sweep.complete() else None
                if node.last and not all_particles:
                    ends, shares = paths.drawn_ends(1), [1.0]
                else:
                    ends = paths.ends_at(range(size))
                    shares = [*map(float, paths.weights.shares())] if node.last else []
        finally:
            RUN.reset(token)
        node.steps, self.nodes[number] = len(roles), node
        return NodeSweep(sweep.log_evidence, ends, shares)


class IPMCMC(ParticleChain):
    uses_map = True
    control: Control
    node_class: ClassVar[type[SMCNode]] = SMCNode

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
        initial: Value = None,
    ) -> None:
        """`pool` is Anglican's choice of threads, which changes nothing here."""
        super().__init__(model, source, Mode.WEIGHTS)
        self.size = int(real(number_of_particles, "number_of_particles", 2))
        self.nodes = int(real(number_of_nodes, "number_of_nodes", 2))
        conditional = number_of_csmc_nodes or self.nodes // 2
        conditional = whole(conditional, "number_of_csmc_nodes", 1, self.nodes - 1)
        self.conditional = list(range(conditional))
        self.free = list(range(conditional, self.nodes))
        self.pieces = [(node, bytearray()) for node in range(self.nodes)]
        self.sweep = SMCNodes(
            self.node_class,
            model,
            source.below(1 << 127),
            self.size,
            truthy(all_particles),
            initial,
        )

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return {**super().default_options(draws // 2), "number_of_nodes": 4}

    def stream(self, control: Control) -> Steps:
        self.control = control
        return super().stream(control)

    def sweeps(self) -> list[NodeSweep]:
        """One sweep on each node. They do not depend on each other."""
        for nodes, role in ((self.conditional, True), (self.free, False)):
            for node in nodes:
                self.pieces[node][1].append(role)
        sweeps = [*chain.from_iterable(self.control.map(self.sweep, self.pieces, resident=True))]
        if any(sweep.shares for sweep in sweeps):
            self.search.found = True
        else:
            self.search.failed(sweeps[0].ends[0][RESULT], self.size * self.nodes)
        return sweeps

    def interact(self, sweeps: Sequence[NodeSweep]) -> list[float]:
        """Pick each conditional node in turn. Gives each node's mean chance of being picked."""
        count, chances = len(self.conditional), [0.0] * self.nodes
        for place, own in enumerate(self.conditional):
            nodes = [*self.free, own]
            logs = Weights.of([sweeps[node].log_evidence for node in nodes]).dominant()[1].tolist()
            if (top := max(logs)) == -INF:
                continue
            total = sum(shares := [exp(each - top) for each in logs])
            for node, share in zip(nodes, shares, strict=True):
                chances[node] += share / total / count
            self.conditional[place] = nodes.pop(resample_list(shares, 1, self.source.uniform())[0])
            self.free = nodes
        return chances

    def weighted_step(self) -> list[tuple[Pause, float]]:
        sweeps = self.sweeps()
        draws: list[tuple[Pause, float]] = []
        for sweep, chance in zip(sweeps, self.interact(sweeps), strict=True):
            if chance:
                scale = log(chance)
                pairs = zip(sweep.ends, sweep.shares, strict=True)
                draws += [(end, scale + log(share)) for end, share in pairs if share]
        return draws

    def advance(self, count: int, thin: int = 1) -> Draws:
        steps: list[Draws] = []
        while count > 0:
            if weighted := [self.weighted_step() for _ in range(thin)][-1]:
                ends, log_weights = zip(*weighted, strict=True)
                draws = self.weighted(ends, Weights.of(log_weights), 0)
                steps.append(equally_weighted(draws, self.control.resampler))
                count -= len(draws)
        return concatenate(steps)
